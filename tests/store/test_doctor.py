"""coldspot doctor, on made-up machines."""

import shutil

from harness import BUILD, COLDSPOT, Case
from test_run import needs_tracer

MACHINE = BUILD / "tests" / "store" / "doctor_machine.so"


class Doctor(Case):
    def setUp(self):
        super().setUp()
        for name in ("libcuda.so.1", "libcupti.so.13"):
            shutil.copy(MACHINE, self.folder / name)
        (self.folder / "bin").mkdir()
        self.without_tracer = shutil.copy(COLDSPOT, self.folder / "bin")

    def doctor(self, program, status, **env):
        machine = {"LD_LIBRARY_PATH": self.folder, "COLDSPOT_CUPTI": self.folder / "libcupti.so.13"}
        return self.run_program(program, "doctor", status=status, env={**machine, **env}).stdout

    @needs_tracer
    def test_a_machine_that_can_trace(self):
        before = set(self.folder.iterdir())
        text = self.doctor(COLDSPOT, 0, TMPDIR=self.folder)
        for line in (
            "tracer +/.*libcoldspot.so",
            "sampling +works",
            "Python +the hooks work",
            "driver +supports CUDA 13.0",
            "GPU +Test GPU 1, compute capability 9.0",
            "CUPTI +/.*, for CUDA 13",
        ):
            self.assertRegex(text, f"(?m)^ok +{line}")
        self.assertEqual(set(self.folder.iterdir()), before)

    def test_each_fault_comes_with_its_remedy(self):
        for env, fault, remedy in (
            ({}, "no libcoldspot.so", "headers"),
            ({"VERSION_RESULT": 34}, "stub", "NVIDIA driver"),
            ({"DRIVER": 11080}, "supports CUDA 11.8", "CUDA 12 or later"),
            ({"INIT_RESULT": 100}, "sees none", "CUDA_VISIBLE_DEVICES"),
            ({"INIT_RESULT": 803}, "CUDA error 803", "reboot"),
            ({"DRIVER": 12040}, "newer than the driver", "nvidia-cuda-cupti-cu12"),
            ({"CUPTI": 22, "CAPABILITY": 10}, "older than the GPU", "pip install"),
            ({"CUPTI": 16}, "CUPTI 12 and 13", "pip install"),
            ({"COLDSPOT_CUPTI": "/nowhere/libcupti.so"}, "CUPTI ", "COLDSPOT_CUPTI"),
            ({"CUDA_INJECTION64_PATH": "/opt/other.so"}, "/opt/other.so", "Unset"),
        ):
            text = self.doctor(self.without_tracer, 1, **env)
            self.assertRegex(text, f"PROBLEM .*{fault}.*\n +.*{remedy}")
