"""The numbered segments of a spool, and what storing does with them."""

import os

from harness import Case
from spools import START, Spool, start_ticks


class Segments(Case):
    def setUp(self):
        super().setUp()
        self.spool = Spool(self.folder / "t.db", os.getpid(), ticks=start_ticks(os.getpid()))

    def store(self):
        """Returns the segments that are left."""
        self.spool.write()
        self.coldspot("store", "t.db")
        return sorted(path.suffix for path in self.folder.glob("t.db.spool/*.records.*"))

    def rows(self, sql):
        return self.query("t.db", sql)

    def test_a_segment_goes_once_it_is_stored_and_has_a_successor(self):
        self.spool.next_segment("d").string("a")
        self.spool.next_segment().span("nvtx", 1, 2, "a")
        self.assertEqual(self.store(), [".d0", ".e0"])
        self.spool.span("nvtx", 3, 4, "a").next_segment().span("nvtx", 5, 6, "a")
        self.assertEqual(self.store(), [".d0", ".e1"])
        self.assertEqual(self.store(), [".d0", ".e1"])
        self.assertEqual(
            self.rows("SELECT start_ns, name FROM spans"), [(1, "a"), (3, "a"), (5, "a")]
        )
        self.assertEqual(self.rows("SELECT end_ns FROM processes"), [(6,)])

    def test_places_outlast_their_segment_and_ids_may_wrap(self):
        spool = self.spool
        place = spool.next_segment("d").place("call", "serve")
        spool.next_segment("d")
        for number, text in ((2**32 - 1, "last"), (1, "first")):
            spool.strings[text] = number
            spool.record("STRING", "I8s", number, text.encode())
        spool.next_segment().moment("FORGET", 1, 1)
        self.assertEqual(self.store(), [".d1", ".e0"])
        spool.scope(place, 2, 9).span("nvtx", 3, 4, "last", "first")
        self.store()
        self.assertEqual(self.rows("SELECT name FROM scopes"), [("serve",)])
        self.assertEqual(self.rows("SELECT name, detail FROM spans"), [("last", "first")])

    def test_damage_costs_only_the_rest_of_its_segment(self):
        self.spool.next_segment().span("nvtx", 1, 2)
        self.spool.pending += bytes(16)
        self.spool.span("nvtx", 3, 4)
        self.store()
        self.spool.next_segment().span("nvtx", 5, 6)
        self.store()
        self.assertEqual(self.rows("SELECT start_ns FROM spans"), [(1,), (5,)])
        self.assertEqual(self.rows("SELECT code FROM notices"), [("damaged",)])

    def test_gaps_that_keep_coming_take_few_rows(self):
        self.spool.next_segment("d")
        for time in range(100, 10_100, 100):
            self.spool.record("NOTICE", "IqQ200s", 1, START + time, 3, b"too slow")
            self.spool.moment("GAP", time + 110, START + time)
        self.store()
        self.assertEqual(self.rows("SELECT count(*), sum(lost_records) FROM notices"), [(16, 300)])
        self.assertEqual(self.rows("SELECT start_ns, end_ns FROM record_holes"), [(100, 10_110)])

    def test_a_spool_from_before_there_were_segments(self):
        Spool(self.folder / "old.db", version=2).everything().write()
        self.assertTrue(self.report("old.db")["trace"]["complete"])
        self.assertEqual(self.query("old.db", "SELECT count(*) FROM kernels"), [(3,)])

    def test_a_header_alone_gives_the_standard_pipes(self):
        spool = Spool(self.folder / "killed.db", pipes=(5, 0, 7))
        spool.write()
        self.coldspot("store", "killed.db")
        self.assertEqual(
            self.query("killed.db", "SELECT name, value FROM spans ORDER BY value"),
            [("input", 5), ("output", 7)],
        )
