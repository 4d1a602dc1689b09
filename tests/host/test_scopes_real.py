"""The marks fit the real PyTorch, and scopes change nothing that it or JAX compiles."""

import subprocess
import unittest

from host.scoped import has_monitoring, needs_monitoring
from host.traced import PYTHON, TracedCase


def needs(package):
    probe = f"import importlib.util as u; exit(not u.find_spec({package!r}))"
    found = subprocess.run([PYTHON, "-c", probe], check=False).returncode == 0
    return unittest.skipUnless(found, f"{package} is not installed")


class RealFrameworks(TracedCase):
    @needs("torch")
    def test_pytorch(self):
        self.assert_unchanged_by_tracing("""
            import io, logging, torch
            logging.disable()
            graphs = []
            def backend(graph, _):
                graphs.append([node.op for node in graph.graph.nodes])
                return graph
            class Net(torch.nn.Module):
                def __init__(self):
                    super().__init__()
                    self.layers = torch.nn.ModuleList(torch.nn.Linear(4, 4) for _ in range(3))
                def forward(self, x):
                    for layer in self.layers:
                        x = layer(x)
                    if x.sum() > 1e9:
                        print("a graph break")
                    return x.sum()
            net = Net()
            optimizer = torch.optim.SGD(net.parameters(), 0.1)
            compiled = torch.compile(net, backend=backend)
            update = torch.compile(lambda: optimizer.step(), backend=backend)
            for epoch in range(2):
                for batch in torch.utils.data.DataLoader(torch.ones(7, 4), batch_size=2):
                    compiled(batch).backward()
                    optimizer.step()
                torch.save(net.state_dict(), io.BytesIO())
            update()
            print(graphs, sum(torch._dynamo.utils.counters["graph_break"].values()))
        """)
        kinds = {kind for (kind,) in self.rows("SELECT DISTINCT kind FROM scopes")}
        monitored = {"model", "backward", "batch"} if has_monitoring() else set()
        self.assertLessEqual({"optimizer", "checkpoint", *monitored}, kinds)
        if has_monitoring():
            report = self.report(self.database)
            self.assertEqual(
                [step["site"] for step in report["steps"]], [self.site("for batch")] * 8
            )

    @needs_monitoring
    @needs("jax")
    def test_jax(self):
        self.assert_unchanged_by_tracing("""
            import jax, jax.numpy as jnp
            traces = []
            @jax.jit
            def update(x):
                traces.append(x.shape)
                for depth in range(4):
                    x = jnp.tanh(x) + 1
                return x
            for step in range(6):
                update(jnp.ones(3 if step == 4 else 2)).block_until_ready()
            print(traces, update.lower(jnp.ones(2)).as_text())
        """)
        steps = self.report(self.database)["steps"]
        self.assertEqual([step["site"] for step in steps], [self.site("for step")] * 6)
        self.assertEqual([step["index"] for step in steps if step["causes"].get("jit")], [0, 4])

    @needs_monitoring
    @needs("jax")
    def test_a_models_loop_is_no_step_outside_the_compiler_either(self):
        self.trace("""
            import jax, jax.numpy as jnp
            def model(x):
                for _ in range(4):
                    x = jnp.tanh(jnp.tile(x, 2))
                return x
            model(jnp.ones(1))
            for step in range(1):
                jax.jit(model)(jnp.ones(3)).block_until_ready()
        """)
        sites = {step["site"] for step in self.report(self.database)["steps"]}
        self.assertNotIn(self.site("for _"), sites)

    @needs_monitoring
    @needs("jax")
    def test_an_evaluation_that_jits_anew_has_that_remedy(self):
        self.trace("""
            import jax, jax.numpy as jnp
            train = jax.jit(lambda x: jnp.tanh(x @ x))
            def evaluate(x):
                return float(jax.jit(lambda x: jnp.sin(x @ x).std())(x))
            x = jnp.ones((256, 256))
            for step in range(200):
                x = train(x).block_until_ready()
                if step % 20 == 10:
                    evaluate(x)
        """)
        self.assertIn("evaluation", [each["kind"] for each in self.report(self.database)["phases"]])
        self.assertIn("steady_static_arguments", self.remedies())

    @needs_monitoring
    @needs("torch")
    def test_an_evaluation_that_waits_for_its_loader_has_that_remedy(self):
        self.trace("""
            import time, torch
            class Slow(torch.utils.data.Dataset):
                def __len__(self): return 32
                def __getitem__(self, i): time.sleep(0.01); return torch.ones(8)
            net = torch.nn.Linear(8, 8)
            optimizer = torch.optim.SGD(net.parameters(), 0.01)
            def evaluate():
                return [net(x).sum().item() for x in torch.utils.data.DataLoader(Slow(), 4)]
            for epoch in range(4):
                for step in range(20):
                    net(torch.ones(8)).sum().backward(); optimizer.step()
                evaluate()
        """)
        self.assertIsNotNone(self.finding("host_stall")["phase"])
        self.assertGreater(self.remedies()["more_loader_workers"]["saving_ns"], 0.9 * 3 * 32e7)
