"""Format 1 traces hold torch.compile's failed guards word for word. No output repeats them."""

import sqlite3
from contextlib import closing

from harness import RECORDED, Case

GUARD = "0/0: options['S3CRET'] == 'S3CRET'  # return f('S3CRET')"


class OldGuardTest(Case):
    def test_outputs_keep_the_variable_and_drop_the_values(self):
        trace = self.unpacked(RECORDED / "batch_compiled.db.gz")
        with closing(sqlite3.connect(trace)) as db, db:
            name = db.execute("INSERT INTO strings (text) VALUES ('recompile')").lastrowid
            guard = db.execute("INSERT INTO strings (text) VALUES (?)", (GUARD,)).lastrowid
            db.execute(
                """UPDATE span_records SET name_id = ?, detail_id = ?, outcome_id = NULL
                   WHERE kind_id = (SELECT id FROM strings WHERE text = 'compile_note')""",
                (name, guard),
            )
        outputs = {
            "text": self.coldspot("report", trace, "--html", "page.html").stdout,
            "json": self.coldspot("report", trace, "--json").stdout,
            "stats": self.coldspot("stats", trace).stdout,
        }
        self.coldspot("export", trace, "-o", "perfetto.json")
        for name in ("page.html", "perfetto.json"):
            outputs[name] = (self.folder / name).read_text()
        self.assertEqual([name for name, text in outputs.items() if "S3CRET" in text], [])
        for name in ("json", "perfetto.json"):
            self.assertIn("the value of options[...] changed", outputs[name])
