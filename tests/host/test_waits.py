"""A wait is charged with what the awaited thread or process did, and with nothing else."""

import contextlib
import itertools
import os
import re
import socket
import socketserver
import textwrap
import threading
import time

from harness import ROOT
from host.scoped import FRAMEWORKS, ScopedCase, needs_monitoring
from host.traced import SUBJECTS, into_python
from tracer.scripted import FAKE_CUDA, skip_under_tsan

PROGRAMS = ROOT / "examples" / "programs"
DELAYS = """
import multiprocessing, os, queue, socket, subprocess, sys, threading
from planted import compute, log
fork = multiprocessing.get_context("fork")
def delay(): time.sleep(0.4)
def on_path(): start = time.perf_counter(); delay(); log("on", start)
def off_path():
    while True: compute(None, 0.01); time.sleep(0.02); os.write(chatter, b".")
chatter = socket.socketpair(); _kept, chatter = chatter, chatter[0].fileno()
"""
STEPS = "\nfor _ in range(5): model(); optimizer.step()\n"
BRIEF = "def brief(): time.sleep(0.25)\n"
MODEL = {
    "torch/__init__.py": FRAMEWORKS["torch/__init__.py"]
    + "    bfloat16 = None\n        def tensor(*_, **__): pass\n",
    "transformers/__init__.py": """
        import array, torch
        from transformers.generation.utils import GenerationMixin
        class LlamaForCausalLM:
            def from_pretrained(*_, **__): return LlamaForCausalLM()
            def to(self, device): return self
            def generate(self, *_, **__):
                GenerationMixin().generate(torch.Module())
                return [array.array("q", [1])]
    """,
    "tokenizers.py": """
        class Tokenizer:
            ids = [1, 2]
            def from_file(path): return Tokenizer()
            def encode(self, text): return self
    """,
    # Only the process that launches kernels may start the driver.
    "gpu.py": """
        import ctypes, functools
        @functools.cache
        def driver():
            library = ctypes.CDLL("libcuda.so.1")
            library.cuInit(0)
            library.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)
            return library
        def launch(): driver().cuLaunchKernel(None, 3, 1, 1, 64)
    """,
}


def seconds_under(nodes, name):
    return sum(
        node["wall_ns"] / 1e9 if node["name"] == name else seconds_under(node["children"], name)
        for node in nodes
    )


class WaitsCase(ScopedCase):
    def explain(self, source, steps=STEPS):
        self.write("planted.py", (PROGRAMS / "planted.py").read_text())
        self.output = self.record(DELAYS + textwrap.dedent(source) + steps).stdout
        self.explained = self.report(self.database)

    def under(self, name):
        return seconds_under(self.explained["startup"]["tree"], name)

    def planted(self, label):
        return sum(map(float, re.findall(rf"planted ([\d.]+) s: {label}", self.output)))

    def assert_placed(self, name="delay", label="on"):
        self.assertGreater(self.planted(label), 0)
        self.assertAlmostEqual(
            self.under(name), self.planted(label), delta=self.planted(label) / 10
        )
        self.assertLess(self.under("off_path"), 0.03)

    def assert_brief_is_hidden(self, source):
        self.explain(BRIEF + textwrap.dedent(source))
        self.assert_placed()
        self.assertLess(self.under("brief"), 0.05)

    def stall(self):
        findings = self.explained["findings"] + self.explained["startup"]["findings"]
        return max((f for f in findings if f["cause"] == "host_stall"), key=lambda f: f["ns"])

    def remedies(self):
        return [remedy["id"] for remedy in self.explained["remedies"]]


class SeveralInTurn(WaitsCase):
    def test_threads(self):
        self.assert_brief_is_hidden("""
            from concurrent.futures import ThreadPoolExecutor
            pool = ThreadPoolExecutor()
            for future in [pool.submit(brief), pool.submit(on_path)]: print(future.result())
        """)

    def test_processes_that_report_on_one_queue(self):
        self.assert_brief_is_hidden("""
            ready = fork.Queue()
            for load in (on_path, brief): fork.Process(target=lambda: ready.put(load())).start()
            ready.get(); ready.get()
        """)

    def test_an_event_loop(self):
        self.assert_brief_is_hidden("""
            import asyncio
            async def load(): await asyncio.gather(*map(asyncio.to_thread, (brief, on_path)))
            asyncio.run(load())
        """)

    def test_one_that_waits_its_turn_leaves_the_first_its_time(self):
        self.explain("""
            turn = threading.Event()
            first = threading.Thread(target=on_path)
            second = threading.Thread(target=lambda: (turn.wait(), time.sleep(0.3)))
            first.start(); second.start()
            first.join(); turn.set(); second.join()
        """)
        self.assert_placed()

    def test_so_does_a_busy_one_that_is_only_then_asked(self):
        self.explain("""
            near, far = fork.Pipe()
            def serve():
                while not far.poll(): compute(None, 0.005)
                compute(None, 0.2); far.send(1)
            fork.Process(target=serve).start()
            first = fork.Process(target=on_path); first.start(); first.join()
            near.send(1); near.recv()
        """)
        self.assert_placed()


class HeadStarts(WaitsCase):
    def test_of_a_thread(self):
        self.assert_brief_is_hidden("""
            from concurrent.futures import ThreadPoolExecutor
            def collect(): future.result()
            future = ThreadPoolExecutor().submit(on_path); brief(); collect()
        """)
        self.assert_placed("collect")

    def test_of_a_process_that_is_asked_after_again_and_again(self):
        self.assert_brief_is_hidden("""
            ready = fork.Event()
            fork.Process(target=lambda: (on_path(), ready.set())).start()
            brief()
            while not ready.wait(0.04): pass
        """)

    def test_further_down_a_chain(self):
        self.assert_brief_is_hidden("""
            def engine():
                time.sleep(0.1)  # a fork while threads start can leave ASan's allocator locked
                worker = fork.Process(target=on_path); worker.start(); brief(); worker.join()
            child = fork.Process(target=engine); child.start(); child.join()
        """)

    def test_one_that_ends_first_leaves_the_own_work_its_time(self):
        self.explain(
            BRIEF
            + textwrap.dedent("""
            helper = threading.Thread(target=brief); helper.start(); on_path(); helper.join()
        """)
        )
        self.assert_placed()

    def test_so_does_one_that_needs_that_work(self):
        self.explain("""
            done = threading.Event()
            helper = threading.Thread(target=lambda: (done.wait(), time.sleep(0.3)))
            helper.start(); on_path(); done.set(); helper.join()
        """)
        self.assert_placed()

    def test_and_one_that_is_only_inferred_to_end_the_wait(self):
        self.explain("""
            end = time.perf_counter() + 0.7
            def bystander(): time.sleep(end - time.perf_counter())
            fork.Process(target=bystander, daemon=True).start()
            on_path()
            while time.perf_counter() < end + 0.005: os.sched_yield()
            compute(None, 0.05)
        """)
        self.assert_placed()

    def test_a_remedy_saves_only_the_wait_and_names_its_line(self):
        self.explain("""
            child = subprocess.Popen(["sleep", "1.2"])
            time.sleep(0.7)
            start = time.perf_counter(); child.wait(); log("wait", start)
        """)
        saving = {r["id"]: r["saving_ns"] / 1e9 for r in self.explained["remedies"]}["skip_child"]
        self.assertAlmostEqual(saving, self.planted("wait"), delta=self.planted("wait") / 10)
        self.assertGreater(self.stall()["ns"], 1.1e9)
        self.assertEqual(self.stall()["site"], self.site("child.wait()"))


class Chains(WaitsCase):
    def test_a_queue_leads_to_the_thread_that_filled_it(self):
        self.explain("""
            threading.Thread(target=off_path, daemon=True).start()
            box = queue.Queue()
            threading.Thread(target=lambda: (on_path(), box.put(1)), name="loader").start()
            box.get()
        """)
        self.assert_placed()
        self.assertIn("in thread loader", self.stall()["evidence"])

    def test_a_process_goes_by_the_name_that_it_was_given(self):
        for name, title in (("'indexer'", "indexer"), (None, "python")):
            self.explain(f"""
                child = fork.Process(target=on_path, name={name})
                child.start(); child.join()
            """)
            self.assertIn(f"in process {title}", self.stall()["evidence"])

    def test_a_pipe_and_a_socket_in_turn(self):
        self.explain("""
            fork.Process(target=off_path, daemon=True).start()
            (near, far), (reading, writing) = fork.Pipe(), fork.Pipe(duplex=False)
            fork.Process(target=lambda: far.send(reading.recv())).start()
            fork.Process(target=lambda: (on_path(), writing.send(1))).start()
            near.recv()
        """)
        self.assert_placed()

    def test_a_connection_leads_to_its_other_end(self):
        for family, address in (("AF_INET", "('127.0.0.1', 0)"), ("AF_UNIX", "''")):
            with self.subTest(family):
                self.explain(f"""
                    server = socket.socket(socket.{family}); server.bind({address}); server.listen()
                    def serve():
                        peer = server.accept()[0]
                        peer.recv(1); on_path(); peer.send(b"!")
                    fork.Process(target=off_path, daemon=True).start()
                    fork.Process(target=serve).start()
                    client = socket.socket(socket.{family}); client.connect(server.getsockname())
                    client.send(b"?"); client.recv(1)
                """)
                self.assert_placed()

    def test_a_wait_with_a_time_out_in_a_loop(self):
        self.explain("""
            near, far = fork.Pipe()
            fork.Process(target=lambda: (on_path(), far.send(1))).start()
            while not near.poll(0.05): pass
        """)
        self.assert_placed()

    def test_sleeps_that_check_on_a_child_are_inferred(self):
        self.explain("""
            child = fork.Process(target=on_path)
            child.start()
            while child.is_alive(): time.sleep(0.01)
        """)
        self.assert_placed()
        self.assertTrue(self.stall()["inferred"])

    def test_a_loop_that_now_and_then_reports_progress_goes_on_waiting(self):
        for is_over in ("not child.is_alive() or time.sleep(0.02)", "near.poll(0.02)"):
            with self.subTest(is_over):
                self.explain(f"""
                    near, far = fork.Pipe()
                    child = fork.Process(target=lambda: (on_path(), far.send(1)))
                    child.start()
                    for turn in range(1000):
                        if {is_over}: break
                        if turn in (6, 7): compute(None, 0.008)
                """)
                self.assertGreater(self.under("delay"), 0.75 * self.planted("on"))

    def test_who_waits_for_that_report_does_not_wait_for_what_the_loop_does(self):
        self.explain("""
            near, far = fork.Pipe()
            def watch():
                child = fork.Process(target=delay)
                child.start()
                for turn in range(1000):
                    if not child.is_alive(): break
                    time.sleep(0.02)
                    if turn == 9: compute(None, 0.03); far.send(1)
            fork.Process(target=watch).start()
            near.recv()
        """)
        # The exit does wait for the child, so look only at this wait.
        (wait,) = [n for n in self.explained["startup"]["tree"] if n["name"].endswith("recv")]
        self.assertGreater(seconds_under([wait], "watch"), 0.18)
        self.assertLess(seconds_under([wait], "delay"), 0.03)

    def test_sleeps_on_another_line_are_another_wait(self):
        self.explain("""
            child = fork.Process(target=lambda: (time.sleep(0.3), on_path()))
            child.start()
            def nap():
                for _ in range(15): time.sleep(0.02)
            nap(); compute(None, 0.02)
            while child.is_alive(): time.sleep(0.02)
        """)
        self.assertGreater(self.under("nap"), 0.27)

    def test_a_wait_for_the_gil_between_two_sleeps_does_not_end_them(self):
        self.explain("""
            def hold_gil(): time.sleep(0.2); sum(range(1_000_000)); threading.Event().wait()
            child = fork.Process(target=on_path)
            child.start()
            threading.Thread(target=hold_gil, daemon=True).start()
            while child.is_alive(): time.sleep(0.002)
        """)
        self.assertGreater(self.under("delay"), 0.75 * self.planted("on"))

    def test_sleeps_that_end_with_a_child_lead_to_its_main_thread(self):
        self.explain("""
            def build():
                threading.Thread(target=threading.Event().wait, daemon=True).start()
                for _ in range(40): compute(None, 0.002); time.sleep(0.002)
                on_path()
            child = fork.Process(target=build)
            child.start()
            while child.is_alive(): time.sleep(0.05)
        """)
        self.assert_placed()

    def contend(self, taking, release="file.close()"):
        source = f"""
            import fcntl
            def refused(file):
                try: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError: return True
            def hold():
                file = open("lock", "w")
                fcntl.flock(file, fcntl.LOCK_EX); held.set()
                on_path()
                {release}; compute(None, 0.2)
            def give_up(): held.wait(); refused(open("lock", "w")); tried.set(); off_path()
            held, tried = fork.Event(), fork.Event()
            fork.Process(target=give_up, daemon=True).start()
            fork.Process(target=hold).start()
            tried.wait(); file = open("lock", "w")
        """
        self.explain(textwrap.dedent(source) + taking)

    def test_a_files_lock_leads_to_its_holder_and_not_to_another_who_asked(self):
        takings = "fcntl.flock(file, fcntl.LOCK_EX)", "while refused(file): time.sleep(0.01)"
        releases = "fcntl.flock(file, fcntl.LOCK_UN)", "file.close()"
        for taking, release in itertools.product(takings, releases):
            with self.subTest(taking=taking, release=release):
                self.contend(taking, release)
                self.assert_placed()
                self.assertEqual(self.stall()["inferred"], "close" in release)

    def test_who_was_refused_a_lock_and_gave_up_does_not_wait_for_it(self):
        self.contend("refused(file); threading.Event().wait(0.6)")
        self.assertGreater(self.planted("on"), 0)
        self.assertLess(self.under("delay"), 0.03)

    SERVER = """
            server = socket.socket(); server.bind(("127.0.0.1", 0))
            def answers():
                with socket.socket() as client: return not client.connect_ex(server.getsockname())
            def off_path(): compute(None, 0.2)
            def serve():
                for _ in range(40): compute(None, 0.002); time.sleep(0.002)
                on_path(); server.listen(); off_path()
            if not os.fork(): serve(); os._exit(0)  # a Process would be joined at exit
    """

    def test_attempts_to_connect_lead_to_the_server_until_it_listens(self):
        for nap in ("time.sleep(0.02)", "time.sleep(1.5)", "threading.Event().wait(0.1)"):
            with self.subTest(nap=nap):
                self.explain(textwrap.dedent(self.SERVER) + f"while not answers(): {nap}")
                self.assert_placed()
                self.assertFalse(self.stall()["inferred"])

    def test_a_client_that_gave_up_does_not_wait_for_the_server(self):
        self.explain(textwrap.dedent(self.SERVER) + "answers(); time.sleep(1.5)")
        self.assertGreater(self.planted("on"), 0)
        self.assertEqual(self.under("delay"), 0)

    def test_a_full_pipe_leads_to_the_child_that_is_to_read_it(self):
        self.explain("""
            fork.Process(target=off_path, daemon=True).start(); time.sleep(0.1)
            reading, writing = os.pipe()
            def read(): on_path(); os.fdopen(reading, "rb").read(1 << 20); time.sleep(0.1)
            fork.Process(target=read).start()
            os.write(writing, bytes(1 << 20))
        """)
        self.assert_placed()
        self.assertTrue(self.stall()["inferred"])

    def test_a_full_pipe_leads_to_the_process_whose_input_it_is(self):
        reader = """
            import sys, time
            from planted import log
            def delay(): time.sleep(0.4)
            print(file=sys.stderr, flush=True)
            sys.stdin.buffer.read(1)
            start = time.perf_counter(); delay(); log("on", start)
            sys.stdin.buffer.read((1 << 20) - 1)
        """
        self.write("reader.py", reader)
        self.explain("""
            child = subprocess.Popen([sys.executable, "reader.py"], stdin=-1, stderr=-1)
            child.stderr.readline()
            fork.Process(target=off_path, daemon=True).start()
            child.stdin.write(bytes(1 << 20))
            child.stdin.flush(); child.wait()
        """)
        self.assert_placed()

    def test_a_command_that_times_out_is_named_and_not_others_that_end_meanwhile(self):
        self.explain("""
            def churn():
                while True: subprocess.run("true"); time.sleep(0.005)
            fork.Process(target=churn, daemon=True, name="monitor").start()
            try: subprocess.run(["tail", "-f", os.devnull], capture_output=True, timeout=0.4)
            except subprocess.TimeoutExpired: pass
        """)
        self.assertGreater(self.under("tail"), 0.36)
        self.assertLess(self.under("monitor"), 0.03)

    def test_a_semaphore_leads_only_to_who_released_that_one(self):
        program = """
            import multiprocessing, threading
            def tick(ticks):
                threading.Thread(target=lambda: list(iter(ticks.acquire, 0)), daemon=True).start()
                while True: time.sleep(0.003); ticks.release()
            def load(ready): time.sleep(0.5); ready.release(); time.sleep(9)
            if __name__ == "__main__":
                context = multiprocessing.get_context("%s")
                ticks, ready, never = (context.Semaphore(0) for _ in range(3))
                context.Process(target=tick, args=[ticks], name="ticker", daemon=True).start()
                context.Process(target=load, args=[ready], name="loader", daemon=True).start()
                ready.acquire()
                never.acquire(timeout=0.5)
                for _ in range(5): model(); optimizer.step()
        """
        for method in ("fork", "spawn"):
            with self.subTest(method):
                self.record(program % method)
                self.explained = self.report(self.database)
                self.assertGreater(self.under("loader"), 0.45)
                self.assertLess(self.under("ticker"), 0.03)

    def test_a_spin_leads_to_the_process_that_ends_it(self):
        self.explain("""
            done = fork.RawValue("b")
            fork.Process(target=lambda: (on_path(), setattr(done, "value", 1))).start()
            while not done.value: os.sched_yield()
        """)
        self.assert_placed()

    def stalled_seconds(self):
        """Without waits for a CPU, which the machine's other programs cause."""
        ((queued_ns,),) = self.query(
            self.database,
            "SELECT total(ns) FROM startup_causes JOIN startup_tree USING (process_id, node)"
            " WHERE depth = 0 AND reason = 'no_cpu'",
        )
        return (self.explained["startup"]["causes"].get("host_stall", 0) - queued_ns) / 1e9

    def test_bursts_of_yields_amid_computing_are_no_spin(self):
        self.explain("""
            fork.Process(target=off_path, daemon=True).start()
            for _ in range(100):
                compute(None, 0.004)
                start = time.perf_counter()
                for _ in range(200): os.sched_yield()
                log("yields", start)
        """)
        # On a busy machine, yields really take long.
        self.assertLess(self.stalled_seconds(), 0.1 + 2 * self.planted("yields"))

    @skip_under_tsan
    def test_yielding_to_a_blas_pool_waits_for_no_other_process(self):
        self.explain(f"""
            import ctypes
            fork.Process(target=off_path, daemon=True).start()
            ctypes.CDLL({str(SUBJECTS / "libhost_subject.so")!r}).exec_blas(400)
        """)
        self.assertLess(self.stalled_seconds(), 0.1)

    def test_a_sleep_is_not_charged_with_what_others_do_meanwhile(self):
        self.write("slow_module.py", "import time; time.sleep(0.3)")
        self.explain("""
            threading.Thread(target=__import__, args=["slow_module"]).start()
            threading.Thread(target=off_path, daemon=True).start()
            on_path()
        """)
        self.assert_placed("sleeping")

    def test_a_coroutines_sleep_is_a_sleep(self):
        self.explain("""
            import asyncio
            fork.Process(target=off_path, daemon=True).start()
            start = time.perf_counter(); asyncio.run(asyncio.sleep(0.4)); log("on", start)
        """)
        self.assert_placed("sleeping")

    @needs_monitoring
    def test_an_idle_event_loop_names_the_line_that_awaits(self):
        self.explain(
            """
            import asyncio
            async def beat():
                while True: await asyncio.sleep(0.11)
            async def shards(): yield 0
            async def ready():
                async for _ in shards():
                    await asyncio.sleep(0.9)
            async def main():
                heart, idle = asyncio.create_task(beat()), asyncio.create_task(asyncio.sleep(9))
                await ready()
                for _ in range(5): model(); optimizer.step()
                await asyncio.sleep(0.2)
            asyncio.run(main())
        """,
            steps="",
        )
        self.assertEqual(self.stall()["site"], self.site("sleep(0.9)"))

    @needs_monitoring
    def test_so_does_one_without_frames_of_its_own_such_as_uvloop(self):
        runner = """
            import select
            def run(main):
                for future in main.__await__():
                    select.select([], [], [], 0.6)
                    future.set_result(None)
        """
        self.write("site-packages/native/asyncio/runners.py", runner)
        self.explain("""
            import asyncio
            from native.asyncio.runners import run
            async def main():
                await asyncio.Future(loop=asyncio.new_event_loop())
            run(main())
        """)
        self.assertEqual(self.stall()["site"], self.site("await asyncio.Future"))

    def test_a_thread_too_brief_for_a_sample_leads_to_who_started_it(self):
        self.explain("""
            box = queue.Queue()
            def load(): on_path(); threading.Thread(target=box.put, args=[1]).start()
            threading.Thread(target=load).start()
            box.get()
        """)
        self.assert_placed()

    def test_a_coroutine_that_awaits_a_thread_does_not_sleep(self):
        self.explain("import asyncio; asyncio.run(asyncio.to_thread(compute, 'on', 0.4))")
        self.assertEqual(self.stall()["reason"], "thread")

    def test_many_naps_outweigh_a_longer_sleep_at_another_line(self):
        self.explain("""
            time.sleep(0.2); compute(None, 0.05)
            for _ in range(10): time.sleep(0.05); compute(None, 0.02)
        """)
        self.assertEqual(self.stall()["site"], self.site("range(10)"))

    def test_a_shell_leads_to_its_child_by_name(self):
        self.explain("""
            subprocess.run("tail -f /dev/null & sleep 0.4; kill $!", shell=True)
        """)
        self.assertGreater(self.under("sleep"), 0.36)
        self.assertLess(self.under("tail"), 0.03)
        self.assertEqual(self.stall()["reason"], "child")
        self.assertEqual(self.stall()["site"], self.site("subprocess.run"))
        self.assertEqual(self.remedies()[0], "skip_child")

    def test_an_event_loop_waits_for_its_worker_and_not_for_its_clients(self):
        self.explain("""
            import asyncio
            near, far = fork.Pipe()
            def client():
                while True: time.sleep(0.05); far.send(1)
            fork.Process(target=client, daemon=True).start()
            async def serve():
                asyncio.get_running_loop().add_reader(near, near.recv)
                await asyncio.to_thread(gpu.launch, 3, 0.4)
            asyncio.run(serve())
        """)
        self.assertLess(self.under("sleeping"), 0.06)

    @needs_monitoring
    def test_a_server_that_answers_while_it_loads_waits_for_its_loader(self):
        server = """
            import select, socket, threading, torch
            from planted import compute
            model, server = torch.Module(), socket.socket(fileno=0)
            def handle(): model()
            def serve():
                server.listen()
                loader = threading.Thread(target=compute, args=("on", 0.6), name="loader")
                loader.start()
                while select.select([server], [], [], 1)[0]:
                    with server.accept()[0] as peer:
                        peer.send(b"n" if loader.is_alive() else handle() or b"y")
            serve()
        """
        self.write("server.py", server)
        client = """
            server = socket.socket(); server.bind(("127.0.0.1", 0))
            def ask():
                with socket.socket() as client:
                    return not client.connect_ex(server.getsockname()) and client.recv(1) == b"y"
            child = subprocess.Popen([sys.executable, "server.py"], stdin=server)
            for _ in range(5):
                while not ask(): time.sleep(0.1)
                time.sleep(0.05)
            child.wait()
        """
        self.explain(client, steps="")
        self.assertGreater(self.under("loader"), 0.75 * self.planted("on"))

    @needs_monitoring
    def test_the_thread_that_holds_the_gil(self):
        self.explain(
            """
            hog = threading.Thread(target=compute, args=(None, 0.5), name="indexer")
            def train(step):
                model(); optimizer.step(); gpu.sync()
                if step == 8: hog.start()
                list(map(time.sleep, iter(lambda: hog.is_alive() * 1e-4, 0)))  # hands the GIL over
            for step in range(12): train(step)
            """,
            steps="",
        )
        self.assertEqual((self.stall()["reason"], self.stall()["step"]), ("gil", 8))
        self.assertIn("in thread indexer", self.stall()["evidence"])
        self.assertIn("free_gil", self.remedies())


class Flurries(WaitsCase):
    """Waits that are each too brief to be a stall."""

    def assert_stalled(self, reason):
        self.assertEqual(self.stall()["reason"], reason)
        self.assertGreater(self.stall()["ns"] / 1e9, 0.6 * self.planted("on"))

    def test_round_trips_lead_to_the_process_that_answers(self):
        self.explain("""
            near, far = fork.Pipe()
            def answer():
                while far.recv(): compute(None, 0.001); far.send(1)
            fork.Process(target=answer, name="vocabulary").start()
            start = time.perf_counter()
            for _ in range(600): near.send(1); near.recv()
            log("on", start); near.send(0)
        """)
        self.assert_stalled("child")
        self.assertIn("in process vocabulary", self.stall()["evidence"])

    def test_naps_amid_computing(self):
        self.explain("""
            for _ in range(400):
                compute(None, 0.0005)
                start = time.perf_counter(); time.sleep(0.0015); log("on", start)
        """)
        self.assert_stalled("sleep")


class Bystanders(WaitsCase):
    """Another process keeps doing something that could be mistaken for ending the wait."""

    TICKER = """
        def off_path():
            outlet = {outlet}
            while True: time.sleep(0.004); outlet.send(b".")
        def connected(family, address):
            server = socket.socket(family); server.bind(address); server.listen()
            client = socket.socket(family); client.connect(server.getsockname())
            connected.ends = server, server.accept()[0]
            threading.Thread(target=connected.ends[1].makefile("rb").read, daemon=True).start()
            return client
        {before}
        fork.Process(target=off_path, daemon=True).start()
        {wait}
    """
    LOCAL = "connected(socket.AF_UNIX, '')"
    TCP = "connected(socket.AF_INET, ('127.0.0.1', 0))"

    def wait_beside(self, outlet, before, wait):
        self.explain(self.TICKER.format(outlet=outlet, before=before, wait=wait))
        self.assertLess(self.under("off_path"), 0.03)
        self.assertGreater(self.stall()["ns"], 0.35e9)
        return self.stall()["reason"]

    def test_an_event_loop_beside_a_local_socket(self):
        wait = "asyncio.run(asyncio.sleep(0.4))"
        self.assertEqual(self.wait_beside(self.LOCAL, "import asyncio", wait), "sleep")

    def test_a_pair_beside_the_one_made_next(self):
        before = "(_, silent), (noisy, _kept) = fork.Pipe(), fork.Pipe()"
        self.assertEqual(self.wait_beside("noisy", before, "silent.poll(0.4)"), "poll")

    def test_a_listener_beside_a_connection(self):
        before = "import select; server = socket.create_server(('127.0.0.1', 0))"
        self.wait_beside(self.TCP, before, "select.select([server], [], [], 0.4)")

    def test_a_listener_beside_datagrams(self):
        before = """import select; server = socket.create_server(("127.0.0.1", 0))
        class Metrics(socket.socket):
            def send(self, data): self.sendto(data, self.getsockname())
        metrics = Metrics(type=socket.SOCK_DGRAM); metrics.bind(("127.0.0.1", 0))"""
        self.wait_beside("metrics", before, "select.select([server], [], [], 0.4)")

    def test_a_listener_waits_for_its_own_client_and_not_for_another_servers(self):
        for family, address in (("AF_INET", ("127.0.0.1", 0)), ("AF_UNIX", "")):
            with self.subTest(family):
                self.explain(f"""
                    import select
                    server, other = socket.socket(socket.{family}), socket.socket(socket.{family})
                    for each in server, other: each.bind({address!r}); each.listen()
                    def visit(to): socket.socket(to.family).connect(to.getsockname())
                    def off_path():
                        while True: time.sleep(0.004); visit(other); other.accept()
                    fork.Process(target=off_path, daemon=True).start()
                    select.select([server], [], [], 0.3)
                    fork.Process(target=lambda: (on_path(), visit(server))).start()
                    server.accept()
                """)
                self.assert_placed()

    def test_a_connection_that_another_thread_asked_on(self):
        before = f"import select; client = {self.TCP}"
        wait = "threading.Thread(target=client.send, args=[b'?']).start(); "
        self.wait_beside(self.TCP, before, wait + "select.select([client], [], [], 0.4)")

    def test_naps_beside_another_process_that_naps(self):
        for naps in (1, 4):
            with self.subTest(naps=naps):
                self.explain(f"""
                    def off_path():
                        while True: time.sleep(0.003)
                    def delay():
                        for _ in range({naps}): time.sleep(0.4 / {naps})
                    ready = fork.Semaphore(0)
                    fork.Process(target=off_path, daemon=True).start()
                    load = lambda: (on_path(), ready.release(), time.sleep(9))
                    fork.Process(target=load, daemon=True).start()
                    ready.acquire(); time.sleep(0.3)
                """)
                self.assert_placed()

    def test_a_full_standard_output_leads_to_its_reader_and_not_to_who_shares_it(self):
        self.write(
            "reader.py",
            """
            import sys, time
            from planted import log
            def delay(): time.sleep(0.4)
            sys.stdin.buffer.read(1)
            start = time.perf_counter(); delay(); log("on", start)
            sys.stdin.buffer.read()
        """,
        )
        self.write(
            "printer.py",
            """
            import ctypes
            ctypes.CDLL(None).puts(b"." * (1 << 20))
        """,
        )
        self.explain("""
            reader = subprocess.Popen([sys.executable, "reader.py"], stdin=-1)
            other = subprocess.Popen(["tail", "-f", os.devnull], stdout=reader.stdin)
            subprocess.run([sys.executable, "printer.py"], stdout=reader.stdin)
            other.kill(); reader.communicate()
        """)
        self.assertLess(self.under("tail"), 0.03)
        self.assert_placed()


class UntracedServer(WaitsCase):
    """Its clients wait for nobody that was traced, whoever else writes to a socket meanwhile."""

    CLIENT = """
        import asyncio, select
        def connect(path):
            client = socket.socket({family}); client.connect(path)
            return client
        def off_path():
            server = socket.socket({family}); server.bind({other!r}); server.listen()
            outlets = connect(server.getsockname()), connect({address!r})
            while True:
                compute(None, 0.002); time.sleep(0.002)
                for outlet in outlets: outlet.send(b".")
                os.write(chatter, b"."); _kept[1].recv(1)
        def block(): client.recv(1)
        def choose(): select.select([client], [], []); client.recv(1)
        def run_loop(): loop.run_until_complete(loop.sock_recv(client, 1))
        fork.Process(target=off_path, daemon=True).start()
        client, loop = connect({address!r}), asyncio.new_event_loop()
        client.setblocking({wait} is not run_loop)
        for _ in range({count}): client.send(b"?"); {wait}()
    """

    def ask(self, family, address, other, wait, count):
        class Answer(socketserver.BaseRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError):
                    while question := self.request.recv(1):
                        if question == b"?":
                            time.sleep(0.4 / count)
                            self.request.send(b"!")

        class Server(socketserver.ThreadingTCPServer):
            address_family, daemon_threads = family, True

        with Server(address, Answer) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                where = {"family": int(family), "address": server.server_address, "other": other}
                self.explain(self.CLIENT.format(wait=wait, count=count, **where))
            finally:
                server.shutdown()
        self.assertLess(self.under("off_path"), 0.03)
        self.assertGreater(self.stall()["ns"], 0.25e9)
        return self.stall()["reason"]

    def test_over_tcp(self):
        anywhere = ("127.0.0.1", 0)
        for wait, count in itertools.product(("block", "choose", "run_loop"), (1, 400)):
            with self.subTest(wait=wait, count=count):
                reason = self.ask(socket.AF_INET, anywhere, anywhere, wait, count)
                self.assertEqual(reason, "network")

    def test_over_a_local_socket_whose_name_is_not_kept(self):
        for count in (1, 400):
            with self.subTest(count=count):
                names = (f"\0secret-{os.getpid()}-{count}-{each}" for each in "ab")
                self.assertEqual(self.ask(socket.AF_UNIX, *names, "block", count), "poll")
                self.assertNotIn(b"secret", (self.folder / self.database).read_bytes())


class Network(WaitsCase):
    SERVER = "silent = socket.create_server(('127.0.0.1', 0))\n"
    ASK = """
import contextlib, urllib.request as web
opener = web.build_opener(web.ProxyHandler({}))
def ask(seconds):
    with contextlib.suppress(OSError):
        opener.open("http://127.0.0.1:%d/" % silent.getsockname()[1], timeout=seconds)
"""
    CLIENT = """
import socket
def {}(address):
    with socket.create_connection(address, timeout=0.3) as connection:
        connection.sendall(b"GET /secret-path")
        try: connection.recv(1)
        except OSError: pass
"""

    def ask(self, package, function):
        self.write(f"site-packages/{package}/__init__.py", self.CLIENT.format(function))
        self.explain(f"{self.SERVER}import {package}; {package}.{function}(silent.getsockname())")
        return self.stall()["reason"], "hub_offline" in self.remedies()

    def test_a_time_out_is_the_networks_and_no_address_is_kept(self):
        self.assertEqual(self.ask("telemetry", "get_metadata"), ("network", False))
        self.assertNotIn("skip_web_request", self.remedies())
        stored = (self.folder / self.database).read_bytes()
        self.assertNotIn(b"127.0.0.1", stored)
        self.assertNotIn(b"secret-path", stored)

    def test_a_web_request_can_be_skipped(self):
        self.explain(self.SERVER + self.ASK + "ask(0.5)")
        self.assertAlmostEqual(self.web_saving(), 0.5, delta=0.1)

    def test_so_can_one_that_a_traced_server_is_slow_to_answer(self):
        for start in ("threading.Thread", "fork.Process"):
            with self.subTest(start):
                self.explain(f"""
                    import http.client
                    {self.SERVER}
                    def answer():
                        near, _ = silent.accept(); near.recv(999)
                        near.send(b"HTTP/1.0 200 OK\\r\\n\\r\\n")
                        for _ in range(10): time.sleep(0.06); near.send(b".")
                    def fetch():
                        connection = http.client.HTTPConnection(*silent.getsockname())
                        connection.request("GET", "/"); connection.getresponse().read(10)
                    {start}(target=answer, daemon=True).start()
                    start = time.perf_counter(); fetch(); log("on", start)
                """)
                self.assert_placed("fetch")
                self.assertAlmostEqual(self.web_saving() / self.planted("on"), 1, delta=0.2)
                self.assertNotIn("skip_child", self.remedies())
                line = os.path.basename(self.site("getresponse"))
                self.assertIn(f"web request at {line} ", self.explained["remedies"][0]["action"])

    def web_saving(self):
        savings = {remedy["id"]: remedy["saving_ns"] for remedy in self.explained["remedies"]}
        return savings.get("skip_web_request", 0) / 1e9

    def test_so_can_the_sleeps_between_its_tries(self):
        self.write("site-packages/urllib3/__init__.py", "import time\ndef retry(): time.sleep(0.4)")
        self.explain("import urllib3; urllib3.retry()")
        self.assertEqual(self.stall()["reason"], "network")
        self.assertAlmostEqual(self.web_saving(), 0.4, delta=0.08)

    def test_and_the_programs_own_but_no_other_sleep(self):
        source = """
def fetch():
    for _ in range(2):
        ask(0.3)
        time.sleep(0.3)
def settle(): time.sleep(0.6)
fetch(); gpu.launch(0, 0.05); settle()"""
        self.explain(self.SERVER + self.ASK + source)
        self.assertAlmostEqual(self.web_saving(), 1.2, delta=0.2)

    @needs_monitoring
    def test_requests_in_every_step_can_be_taken_out_of_its_way(self):
        steps = "for _ in range(10): ask(0.1); model(); optimizer.step()"
        self.explain(self.SERVER + self.ASK, steps)
        remedy = self.explained["remedies"][0]
        self.assertEqual(remedy["id"], "fewer_web_requests")
        self.assertAlmostEqual(remedy["saving_ns"] / 1e9, 0.9, delta=0.18)

    def test_so_can_a_coroutines_request_but_not_its_other_waits(self):
        client = """
            import asyncio, contextlib, time
            async def get(address):
                end = time.perf_counter() + 0.03
                while time.perf_counter() < end: pass
                reader, writer = await asyncio.open_connection(*address)
                writer.write(b"GET /")
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(reader.read(), 0.4)
        """
        for package, saving in (("httpx", 0.4), ("rendezvous", 0)):
            self.write(f"site-packages/{package}/__init__.py", client)
            self.explain(
                f"{self.SERVER}import asyncio, {package}\n"
                f"asyncio.run({package}.get(silent.getsockname()))"
            )
            self.assertEqual(self.stall()["reason"], "network")
            self.assertAlmostEqual(self.web_saving(), saving, delta=0.08)

    def test_asking_the_hub_can_be_skipped(self):
        self.assertEqual(self.ask("huggingface_hub", "get_hf_file_metadata"), ("hub", True))

    def test_a_download_from_the_hub_cannot(self):
        self.assertEqual(self.ask("huggingface_hub", "http_get"), ("network", False))

    def test_listening_is_no_wait_for_the_network(self):
        self.explain(f"{self.SERVER}import select; select.select([silent], [], [], 0.3)")
        self.assertEqual(self.stall()["reason"], "poll")


class EngineServer(WaitsCase):
    def serve(self, mode):
        for name, text in {**FRAMEWORKS, **MODEL}.items():
            self.write(f"site-packages/{name}", text)
        env = {**FAKE_CUDA, **into_python(), "PYTHONPATH": self.folder / "site-packages"}
        command = [self.python, "-B", PROGRAMS / "engine_server.py", mode]
        self.output = self.coldspot("run", "-o", "server.db", "--", *command, env=env).stdout
        self.explained = self.report("server.db")

    def test_delays_on_the_critical_path_are_placed(self):
        self.serve("on")
        self.assert_placed("pause", "API server")
        self.assert_placed("compute", "core")
        self.assertGreater(self.under("Demo::EngineCore"), 0.6)
        (launch,) = [phase for phase in self.explained["phases"] if phase["kind"] == "launch"]
        self.assertLess(launch["causes"].get("unexplained", 0), launch["wall_ns"] / 20)

    def test_delays_beside_it_are_not_charged(self):
        self.serve("off")
        self.assertLess(self.under("Demo::Metrics"), 0.03)


class Recorded(WaitsCase):
    def recorded(self, name):
        self.explained = self.report(ROOT / "tests" / "traces" / f"{name}.db.gz")

    def test_too_many_threads(self):
        """With OMP_NUM_THREADS=3 its later steps took 2.08 s less."""
        self.recorded("many_threads")
        remedy = self.explained["remedies"][0]
        self.assertEqual(remedy["id"], "fewer_threads")
        self.assertAlmostEqual(remedy["saving_ns"], 2.08e9, delta=0.2 * 2.08e9)
        self.assertIn("64 threads on 3 CPUs", self.stall()["evidence"])

    def test_the_server_against_its_stopwatch(self):
        """It printed 13.187 s, and planted 1.0 s and 0.5 s of sleep and 0.7 s of computing."""
        self.recorded("engine_server")
        self.assertAlmostEqual(self.explained["first_result_ns"], 13.187e9, delta=0.02 * 13.187e9)
        self.assertAlmostEqual(self.under("pause"), 1.5, delta=0.15)
        self.assertAlmostEqual(self.under("compute"), 0.7, delta=0.07)
