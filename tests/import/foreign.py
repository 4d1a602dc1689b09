"""Writes small traces in other profilers' formats.

Run as a program, it writes one of each into FOLDER/kineto and FOLDER/nsys, to seed the fuzzers.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

PID = 4242
MAIN = (1 << 48) | (PID << 24) | PID
WORKER = MAIN + 1
PROCESS = MAIN - PID
BASE_NS = 1_700_000_000_000_000_000
MS = 1_000_000

STRING_COLUMNS = {"nameId", "demangledName", "shortName", "textId", "symbol", "module"}


def event(cat, name, ts, dur, tid=PID, pid=PID, **args):
    return dict(ph="X", cat=cat, name=name, pid=pid, tid=tid, ts=ts, dur=dur, args=args)


def gpu_event(cat, name, ts, dur, **args):
    return event(cat, name, ts, dur, tid=7, pid=0, device=0, context=1, stream=7, **args)


def label(what, tid, name, pid=PID):
    return {"name": what, "ph": "M", "pid": pid, "tid": tid, "args": {"name": name}}


def kineto_document():
    start = 5_000_000_000
    geometry = {"grid": [8, 2, 1], "block": [128, 1, 1], "registers per thread": 32}
    return {
        "schemaVersion": 1,
        "deviceProperties": [
            dict(id=0, name="GPU A", totalGlobalMem=1 << 30, computeMajor=9, numSms=132),
            dict(id=1, name="GPU B"),
        ],
        "distributedInfo": {"backend": "nccl", "rank": 3},
        "traceEvents": [
            event("user_annotation", "ProfilerStep#1", start + 10, 900),
            event("user_annotation", "caf\u00e9 \U0001f525", start + 11, 5),
            event("cpu_op", "aten::mm", start + 100, 200, **{"Input Dims": [[2, 3], [3, 4], []]}),
            event("cuda_runtime", "cudaLaunchKernel", start + 110.5, 20.25, correlation=1),
            gpu_event("kernel", "gemm", start + 140, 30, correlation=1, **geometry),
            event("cuda_runtime", "cudaMemcpyAsync", start + 400, 50, correlation=2),
            gpu_event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", start + 410, 9, bytes=64),
            gpu_event("gpu_memset", "Memset (Device)", start + 430, 1, bytes=16),
            event("overhead", "Lazy Function Loading", start + 112, 8, pid=-1, tid=0),
            {"ph": "s", "id": 1, "pid": PID, "tid": PID, "ts": start + 110, "cat": "ac2g"},
            label("process_name", 0, "python"),
            label("thread_name", PID, f"thread {PID} (main)"),
            label("thread_name", 7, "stream 7", pid=0),
            event("Trace", "PyTorch Profiler (0)", start, 1000, pid="Spans", tid="Profiler"),
        ],
        "traceName": "/home/someone/trace.json",
        "baseTimeNanoseconds": BASE_NS,
    }


def host_row(name, start, end, thread=MAIN, **columns):
    return dict(start=start, end=end, globalTid=thread, nameId=name, **columns)


def gpu_row(start, end, **columns):
    place = dict(globalPid=PROCESS, deviceId=0, contextId=1, streamId=7)
    return {"start": start, "end": end, **place, **columns}


def nvtx_row(start, end, kind=59, **columns):
    return dict(start=start, end=end, eventType=kind, globalTid=MAIN, **columns)


def nsys_tables():
    """Rows by table. A column in STRING_COLUMNS holds the text that its id will stand for."""
    return {
        "META_DATA_EXPORT": [dict(name="EXPORT_PRODUCT_VERSION", value="2026.1")],
        "TARGET_INFO_SESSION_START_TIME": [dict(utcEpochNs=BASE_NS)],
        "TARGET_INFO_SYSTEM_ENV": [dict(name="Hostname", value="secret-host")],
        "TARGET_INFO_GPU": [
            dict(id=0, name="GPU A"),
            dict(id=1, name="GPU B", totalMemory=1 << 30, computeMajor=8, computeMinor=6),
        ],
        "TARGET_INFO_CUDA_DEVICE": [dict(gpuId=1, cudaId=0, pid=PID)],
        "PROCESSES": [
            dict(globalPid=PROCESS, name="/home/secret-user/train --key secret-key"),
            dict(globalPid=1 << 24, name="secret-daemon"),
        ],
        "ThreadNames": [dict(globalTid=MAIN, nameId="main")],
        "MPI_RANKS": [dict(globalTid=MAIN, rank=5)],
        "PROFILER_OVERHEAD": [
            host_row("CUDA profiling data flush on cuInit finished", 320, 330),
            host_row("CUDA profiling initialization", 100, 300),
        ],
        "CUPTI_ACTIVITY_KIND_OVERHEAD": [
            host_row("any name", 1000 + kind, 1010, overheadType=kind) for kind in (2, 3, 6, 7, 8)
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME": [
            host_row("cudaLaunchKernel_v7000", 1000, 1100, correlationId=1, returnValue=0),
            host_row("cuMemAlloc_v2", 1200, 1300, WORKER, correlationId=2, returnValue=2),
        ],
        "CUPTI_ACTIVITY_KIND_KERNEL": [
            gpu_row(1150, 1250, correlationId=1, demangledName="add(int)", gridX=8, blockY=4),
        ],
        "CUPTI_ACTIVITY_KIND_GRAPH_TRACE": [gpu_row(1300, 1350, graphId=9)],
        "CUPTI_ACTIVITY_KIND_MEMCPY": [
            gpu_row(1400, 1410, bytes=64, copyKind=1, srcKind=0, dstKind=2)
        ],
        "CUPTI_ACTIVITY_KIND_MEMSET": [gpu_row(1420, 1430, bytes=16, memKind=2)],
        "CUDA_GPU_MEMORY_USAGE_EVENTS": [
            gpu_row(1210, 0, address=4096, bytes=512, memKind=2, memoryOperationType=0),
            gpu_row(1290, 0, bytes=512, memKind=2, memoryOperationType=1, localMemoryPoolSize=2048),
        ],
        "NVTX_EVENTS": [
            nvtx_row(-50, 2000, text="began early"),
            nvtx_row(900, 1500, 60, textId="registered", domainId=1),
            nvtx_row(950, None, 34, text="mark"),
            nvtx_row(1600, None, text="open"),
            nvtx_row(-900, None, 75, text="NCCL", domainId=1),
        ],
        "OSRT_API": [
            host_row("pthread_cond_wait", 5 * MS, 9 * MS),
            host_row("close", 20 * MS, 21 * MS),
        ],
        "COMPOSITE_EVENTS": [
            dict(id=1, start=at * MS, globalTid=MAIN, cpuCycles=cycles)
            for at, cycles in [(0, 1), (2, 1), (4, 1), (6, 1), (10, 1), (15, 0)]
        ],
        "SAMPLING_CALLCHAINS": [
            dict(id=1, stackDepth=0, symbol="compile", module="/home/secret-user/libnvrtc.so"),
            dict(id=1, stackDepth=1, symbol="0x7f00", module="/usr/bin/train", unresolved=1),
        ],
    }


def write_nsys(path, tables, journal_mode="DELETE"):
    ids = {}

    def stored(column, value):
        is_name = column in STRING_COLUMNS and isinstance(value, str)
        return ids.setdefault(value, len(ids)) if is_name else value

    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF")
        db.execute(f"PRAGMA journal_mode = {journal_mode}")
        for table, rows in tables.items():
            columns = sorted({column for row in rows for column in row})
            db.execute(f"CREATE TABLE {table} ({', '.join(f'[{name}]' for name in columns)})")
            db.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})",
                [[stored(column, row.get(column)) for column in columns] for row in rows],
            )
        db.execute("CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)")
        db.executemany("INSERT INTO StringIds (value, id) VALUES (?, ?)", list(ids.items()))
        db.commit()
    return path


if __name__ == "__main__":
    for name in ("kineto", "nsys"):
        Path(sys.argv[1], name).mkdir(parents=True, exist_ok=True)
    Path(sys.argv[1], "kineto", "seed").write_text(json.dumps(kineto_document()))
    write_nsys(Path(sys.argv[1], "nsys", "seed"), nsys_tables())
