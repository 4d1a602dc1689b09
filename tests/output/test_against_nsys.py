"""Compares `coldspot stats` with `nsys stats`, cell by cell.

It needs nsys (on PATH, or named in NSYS) and a folder of its SQLite exports, plain or gzipped,
named in COLDSPOT_FOREIGN_TRACES.
"""

import csv
import gzip
import io
import os
import re
import shutil
import unittest
from pathlib import Path

from harness import ROOT, Case

NSYS = os.environ.get("NSYS") or shutil.which("nsys")
FOLDER = Path(os.environ.get("COLDSPOT_FOREIGN_TRACES", ROOT.parent / "shared/traces")).resolve()
EXPORTS = sorted(FOLDER.glob("*.sqlite*"))

# Each report, with the columns that identify a row.
KEYS = {
    "cuda_api_sum": ["Name"],
    "cuda_gpu_kern_sum": ["Name"],
    "cuda_gpu_mem_time_sum": ["Operation"],
    "cuda_gpu_mem_size_sum": ["Operation"],
    "cuda_gpu_trace": ["Start (ns)", "CorrId", "Device", "Strm"],
    "cuda_api_trace": ["Start (ns)", "Tid", "CorrID"],
    "cuda_kern_exec_sum": ["PID", "TID", "DevId", "API Name", "Kernel Name"],
    "nvtx_sum": ["Range", "Style"],
    "nvtx_gpu_proj_sum": ["Range", "Style"],
}
# A trace holds no thread priorities or green contexts, and nsys's throughput is inexact:
# it rounds copies per second down to a whole number.
NOT_COMPARED = {"T-Pri", "GreenCtx", "Throughput (MB/s)"}


def read_rows(text, key):
    rows = list(csv.DictReader(io.StringIO(text)))
    for row in rows:
        for column in ("Name", "API Name"):
            if column in row:
                row[column] = re.sub(r"^(cu\w+?)_v\d{5}$", r"\1", row[column])
    return sorted(rows, key=lambda row: [row[column] for column in key])


def agree(ours, theirs):
    """Whole numbers and text must be equal. Decimals may round differently in the last place."""
    if ours == theirs:
        return True
    if not all(re.fullmatch(r"\d+\.\d+", cell) for cell in (ours, theirs)):
        return False
    return abs(int(ours.replace(".", "")) - int(theirs.replace(".", ""))) <= 1


@unittest.skipUnless(NSYS and EXPORTS, "needs nsys and COLDSPOT_FOREIGN_TRACES")
class AgainstNsys(Case):
    def compare(self, export, report, their_text):
        our_text = self.coldspot("stats", export, "--report", report, "--format", "csv").stdout
        self.assertEqual(our_text.splitlines()[0], their_text.splitlines()[0])
        ours, theirs = (read_rows(text, KEYS[report]) for text in (our_text, their_text))
        self.assertEqual(len(ours), len(theirs))
        differences = [
            (column, our_row[column], their_row[column], our_row[KEYS[report][0]])
            for our_row, their_row in zip(ours, theirs)
            for column in our_row.keys() - NOT_COMPARED
            if not agree(our_row[column], their_row[column])
        ]
        self.assertEqual(differences[:5], [], f"{len(differences)} cells differ")

    def test_every_report_agrees(self):
        compared = 0
        for export in EXPORTS:
            name = export.name.split(".")[0]
            opener = gzip.open if export.suffix == ".gz" else open
            with opener(export, "rb") as source, open(self.folder / "copy.sqlite", "wb") as copy:
                shutil.copyfileobj(source, copy)
            self.run_program(
                NSYS, "stats", "-q", "-r", ",".join(KEYS), "-f", "csv", "-o", name, "copy.sqlite"
            )
            for report in KEYS:
                # Empty where nsys misses a table that it wants.
                their_text = (self.folder / f"{name}_{report}.csv").read_text()
                if their_text:
                    compared += 1
                    with self.subTest(export=name, report=report):
                        self.compare(export, report, their_text)
        self.assertGreater(compared, 0)
