"""Writes spool files as schema/spool.h lays them out, for tests that need exact contents."""

import os
import re
import socket
import struct
import subprocess
from pathlib import Path

from harness import ROOT

START = 5_000_000_000
EPOCH_OFFSET = 1_700_000_000_000_000_000
END_EXEC = -2
PID_NAMESPACE = int(os.readlink("/proc/self/ns/pid")[len("pid:[") : -1])

_LAYOUT = (ROOT / "schema" / "spool.h").read_text()
_VOCABULARY = (ROOT / "schema" / "vocabulary.h").read_text()
VERSION = int(re.search(r"SPOOL_VERSION (\d+)", _LAYOUT)[1])
TYPES = re.findall(r"SPOOL_(\w+)", re.search(r"enum spool_type \{(.*?)\}", _LAYOUT, re.S)[1])


def word(prefix, text):
    """The number of a word in the vocabulary: word("SPAN", "nvtx")."""
    return re.findall(rf'X\({prefix}_\w+, "(\w+)"\)', _VOCABULARY).index(text)


def start_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19])


def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


class Spool:
    """One program image's file. Times are relative to START. Its writer is dead by default."""

    def __init__(self, trace, pid=None, start=0, name="program", **header):
        self.pid = pid or dead_pid()
        folder = Path(f"{trace}.spool")
        folder.mkdir(exist_ok=True)
        self.path = folder / f"{self.pid}-{len(os.listdir(folder))}.records"
        self.first_file, self.segments = self.path, {"d": 0, "e": 0}
        self.strings = {None: 0}
        self.frames = self.places = 0
        self.pending = bytearray(
            struct.pack(
                "8sIiiiqqQ64s128s",
                b"coldspot",
                header.get("version", VERSION),
                self.pid,
                header.get("parent", 0),
                header.get("rank", -1),
                START + start,
                header.get("epoch_offset", EPOCH_OFFSET),
                header.get("ticks", 1),
                header.get("host", socket.gethostname()).encode(),
                name.encode(),
            )
        )
        if header.get("version") != 1:
            namespace = header.get("namespace", PID_NAMESPACE)
            places = (namespace, header.get("parent_namespace", namespace))
            device = folder.stat().st_dev if header.get("locks") else 0
            self.pending += struct.pack("4Q", header.get("boot", 0), *places, device)
        if header.get("version", VERSION) >= 4:
            self.pending += struct.pack("3Q", *header.get("pipes", (0, 0, 0)))

    def write(self, size=None):
        """Appends what has been recorded, or only its first bytes, to the file."""
        with self.path.open("ab") as file:
            file.write(self.pending[:size])
        del self.pending[:size]
        return self

    def next_segment(self, lane="e"):
        """Writes what is pending, and begins a segment of "e"vents or of "d"efinitions."""
        self.write()
        self.path = Path(f"{self.first_file}.{lane}{self.segments[lane]}")
        self.segments[lane] += 1
        return self.write()

    def limit(self, size):
        """Sets max_bytes in the shared page, as the first traced process does."""
        (self.path.parent / "shared").write_bytes(
            struct.pack("3q4032x5Q", 0, 0, 0, size, 0, 0, 0, 0)
        )
        return self

    def record(self, kind, layout, *fields):
        size = -(-struct.calcsize("HH" + layout) // 8) * 8
        packed = struct.pack("HH" + layout, TYPES.index(kind) + 1, size, *fields)
        self.pending += packed.ljust(size, b"\0")
        return self

    def string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            encoded = text.encode()
            self.record("STRING", f"I{len(encoded) + 1}s", self.strings[text], encoded)
        return self.strings[text]

    def moment(self, kind, time, value=0):
        return self.record(kind, "Iqq", 0, START + time, value)

    def end(self, time, status=0):
        return self.moment("END", time, status)

    def call(self, name, start, end, correlation=0):
        times = (START + start, START + end)
        return self.record("CALL", "iqqIIiI", 7, *times, self.string(name), correlation, 0, 0)

    def kernel(self, name, start, end, correlation=0):
        place = (0, 1, 13, correlation, 0)
        shape = (4, 2, 1, 128, 1, 1, 32, 256, 512)
        times = (START + start, START + end)
        return self.record("KERNEL", "Iqq8I4HII", self.string(name), *times, *place, *shape)

    def transfer(self, kind, start, end, size):
        kinds = (word("TRANSFER", kind), word("MEMORY", "pageable"), word("MEMORY", "device"), 0)
        times = (START + start, START + end)
        return self.record("TRANSFER", "4BqqQ4I", *kinds, *times, size, 0, 1, 13, 0)

    def memory(self, time, size, address):
        kind = word("MEMORY", "device")
        return self.record("MEMORY", "IqqqQII", kind, START + time, size, -1, address, 0, 0)

    def span(self, kind, start, end, *texts, value=0):
        """The texts are name, detail, site and outcome."""
        ids = [self.string(text) for text in (*texts, None, None, None, None)[:4]]
        times = (START + start, START + end)
        return self.record("SPAN", "iqqq6I", 7, *times, value, word("SPAN", kind), *ids, 0)

    def sample(self, start, end, stack):
        """The stack is (library, address) pairs, outermost first."""
        frame = 0
        for library, address in stack:
            self.frames += 1
            self.record("FRAME", "IIIQ", self.frames, frame, self.string(str(library)), address)
            frame = self.frames
        times = (START + start, START + end)
        return self.record("SAMPLE", "iqqII", 7, *times, word("STATE", "running"), frame)

    def place(self, kind, *texts, parent=0, flags=0):
        """Returns its id. The texts are name, detail and site."""
        ids = [self.string(text) for text in (*texts, None, None, None)[:3]]
        self.places += 1
        self.record("PLACE", "7I", self.places, parent, word("PLACE", kind), *ids, flags)
        return self.places

    def scope(self, place, start, end, number=0, tid=7):
        return self.record("SCOPE", "iqqqII", tid, START + start, START + end, number, place, 0)

    def launches(self, count, start=0):
        for i in range(count):
            time = start + i * 5000
            self.call("cudaLaunchKernel_v7000", time, time + 3500, i + 1)
            self.kernel("_Z4fillPfi", time + 6000, time + 8000, i + 1)
        return self

    def everything(self):
        """At least one record of each type, and three steps of which the first is slow."""
        text = self.string
        self.record("THREAD", "iII", 7, text("main"), 0)
        self.record("PROPERTY", "III", word("PROPERTY", "version"), text("driver"), text("13.0"))
        self.record("DEVICE", "IIHHQ", 0, text("Test GPU"), 90, 132, 1 << 36)
        self.record("USAGE", "i5q", 7, START + 900, 800, 20, 3, 4096)
        self.record("NOTICE", "IqQ200s", word("NOTICE", "blind_spot"), START + 5, 0, b"no samples")
        self.moment("DETAIL", 0, word("DETAIL", "full")).moment("LAUNCH_COUNT", 10, 0)
        self.span("import", 100, 900, "torch", None, "train.py:1")
        self.sample(100, 900, [("/nowhere/python3", 16), ("/nowhere/libtorch.so", 32)])
        self.record("PYTHON_FRAME", "7I", 1, 0, text("<module>"), text("train.py"), 1, 1, 0)
        self.span("python_line", 100, 900, "<module>", None, "train.py:1", value=1)
        self.scope(self.place("call", "load", None, "train.py:2"), 900, 950)
        self.call("cudaMalloc_v3020", 2000, 30_000_000).memory(2500, 4096, 0x7000)
        self.span("module_load", 30_000_000, 31_000_000, value=777)
        self.span("compile", 31_000_000, 39_000_000, "triton", "add", "train.py:9", "miss")
        self.transfer("host_to_device", 39_000_000, 39_000_100, 4096)
        self.transfer("memset", 39_000_200, 39_000_300, 64)
        for step, end in enumerate((40_000_000, 41_000_000, 42_000_000)):
            self.span("nvtx", end - 1_000_000 if step else 1000, end, f"step {step}")
            self.call("cudaLaunchKernel_v7000", end - 9000, end - 8000, step + 1)
            self.kernel("_Z4fillPfi", end - 7000, end - 2000, step + 1)
            self.call("cudaDeviceSynchronize_v3020", end - 7500, end - 1000)
        self.memory(42_000_100, -4096, 0x7000)
        return self.moment("FLUSHED", 42_500_000).end(43_000_000, 3)
