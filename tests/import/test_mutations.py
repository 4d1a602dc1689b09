"""Damaged files are read or refused by name, and never crash the importers or the analysis."""

import json
import random

from foreign import kineto_document, nsys_tables, write_nsys
from import_case import ImportCase

ROUNDS = 60
ODD_VALUES = [None, 0, -1, 1, 2**31, 2**51, 2**62, 2**63 - 1, -(2**63), 1e300, -0.5, "", "x" * 300]


def damage(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at = chance.randrange(len(data))
        data[at] = chance.choice([chance.randrange(256), chance.choice(data), data[at] ^ 1])
    return bytes(data)


def set_odd_values(records, values, chance):
    for record in chance.sample(records, 6):
        if record:
            record[chance.choice(sorted(record))] = chance.choice(values)


class Mutations(ImportCase):
    def survive(self, make):
        statuses = set()
        for seed in range(ROUNDS):
            trace = make(random.Random(seed))
            result = self.coldspot("import", trace, "-o", "out.db", "--force", status=None)
            self.assertIn(result.returncode, (0, 2), f"seed {seed}: {result.stderr}")
            if result.returncode:
                self.assertIn(str(trace), result.stderr, f"seed {seed}")
            statuses.add(result.returncode)
        self.assertIn(0, statuses)

    def test_kineto_bytes(self):
        data = json.dumps(kineto_document()).encode()
        self.survive(lambda chance: self.write(damage(data, chance)))

    def test_kineto_values(self):
        def make(chance):
            document = kineto_document()
            events = document["traceEvents"]
            records = [*events, *(event.get("args") for event in events), document]
            set_odd_values(records, [*ODD_VALUES, [], {}, [[{"name": 1}]], True], chance)
            return self.write(document)

        self.survive(make)

    def test_nsys_bytes(self):
        data = write_nsys(self.folder / "seed", nsys_tables()).read_bytes()
        self.survive(lambda chance: self.write(damage(data, chance)))

    def test_nsys_values(self):
        def make(chance):
            tables = nsys_tables()
            records = [row for rows in tables.values() for row in rows]
            set_odd_values(records, [*ODD_VALUES, b"\xff\x00"], chance)
            return write_nsys(self.folder / "trace", tables)

        self.survive(make)
