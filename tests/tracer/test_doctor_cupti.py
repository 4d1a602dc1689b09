"""coldspot doctor with a CUPTI that cannot be asked for its version unless the driver works."""

import shutil

from harness import BUILD, COLDSPOT

from tracer import scripted


class DoctorCupti(scripted.ScriptCase):
    cuda = {"COLDSPOT_CUPTI": scripted.FAKES / "lone" / "libcupti.so.13"}

    def doctor(self, fault, **machine):
        program = shutil.copy(COLDSPOT, self.folder)  # away from the tracer, whose checks are slow
        shutil.copy(BUILD / "tests" / "store" / "doctor_machine.so", self.folder / "libcuda.so.1")
        env = self.environment(FAKE_CUPTI_FAULT=fault, LD_LIBRARY_PATH=self.folder, **machine)
        return self.run_program(program, "doctor", status=1, env=env).stdout

    def test_it_is_not_asked_without_a_driver_that_suits_it(self):
        for machine, verdict in (
            ({"VERSION_RESULT": 34}, "ok +CUPTI .*for CUDA 13\n"),
            ({"INIT_RESULT": 803}, "ok +CUPTI .*for CUDA 13\n"),
            ({"DRIVER": 12040}, "PROBLEM +CUPTI .*for CUDA 13: it is newer than the driver"),
        ):
            self.assertRegex(self.doctor("crash", **machine), verdict)

    def test_an_error_is_not_taken_for_a_version(self):
        self.assertRegex(self.doctor("mute"), "PROBLEM +CUPTI .*for CUDA 13: it does not start")
