"""Makes a large job out of a real one, to time reports on it.

Usage: python3 tests/proof/copy_ranks.py TRACE FOLDER COUNT
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

RANKS_PER_HOST = 8

trace, folder, count = sys.argv[1:]
Path(folder).mkdir()
for rank in range(int(count)):
    copy = shutil.copy(trace, Path(folder) / f"rank-{rank}.db")
    with closing(sqlite3.connect(copy)) as db, db:
        host = f"node{rank // RANKS_PER_HOST}"
        db.execute("UPDATE processes SET rank = ?, host = ?", (rank, host))
