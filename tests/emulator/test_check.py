"""Runs `ckplan check` on the emulator, sound and broken."""

import json
import os
import pty
import subprocess
import unittest

COMMAND = os.environ["CKPLAN_COMMAND"]
FORWARD = "portable_fmha_fwd_bf16_d64"
BACKWARD = "portable_fmha_bwd_dqdkdv_fp16_d32"
NO_PRODUCT = "portable_fmha_bwd_convert_dq_bf16"


def run(line, stderr=subprocess.PIPE, **settings):
    environment = os.environ | {f"CKPLAN_EMULATOR_{name.upper()}": value for name, value in settings.items()}
    return subprocess.run(
        [COMMAND, *line.split()],
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env=environment,
        check=False,
    )


def results_of(completed):
    return {kernel["kernel"]: kernel["result"] for kernel in json.loads(completed.stdout)["kernels"]}


class CheckTest(unittest.TestCase):
    def test_every_kernel_passes_even_where_products_flush_denormals(self):
        completed = run("check --json", devices="gfx90a:sramecc+:xnack-")
        assert (completed.returncode, completed.stderr) == (0, ""), completed.stdout
        assert json.loads(completed.stdout)["device"] == "hip:0"
        kernels = json.loads(run("kernels --json").stdout)
        assert results_of(completed) == {k["name"]: "passed" for k in kernels if k["backend"] == "hip"}

    def test_wrong_kernels_are_reported(self):
        for defect in ["no_barriers", "transposed_sums"]:
            with self.subTest(defect):
                completed = run(f"check -d hip {FORWARD} {BACKWARD} {NO_PRODUCT} --json", defect=defect)
                assert (completed.returncode, completed.stderr) == (1, "ckplan: 2 of the kernels failed\n")
                assert results_of(completed) == {FORWARD: "failed", BACKWARD: "failed", NO_PRODUCT: "passed"}

    def test_a_failure_says_how_to_repeat_it(self):
        first = run(f"check {FORWARD}", defect="transposed_sums").stdout
        assert "but must be within" in first
        assert "fmha_fwd dtype=bf16 batch=1" in first
        (line,) = [line for line in first.splitlines() if line.startswith("repeat ")]
        assert run(line.partition("ckplan")[2], defect="transposed_sums").stdout == first

    def test_progress_shows_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        assert results_of(run(f"check {NO_PRODUCT} --json", stderr=terminal)) == {NO_PRODUCT: "passed"}
        assert f"kernel 1 of 1: {NO_PRODUCT}".encode() in os.read(screen, 4096)

    def test_refusals(self):
        for line, devices, message in [
            ("check -d hip:0", "", "HIP finds no AMD GPU"),
            ("check -d hip:0", "gfx94", "it is gfx94, and the module was compiled for"),
            ("check -d hip:gfx942", "gfx942", "only plans"),
            ("check cpu_fmha_fwd", "gfx950", "hip:0 has no kernel 'cpu_fmha_fwd'"),
        ]:
            with self.subTest(line):
                completed = run(line, devices=devices)
                assert (completed.returncode, completed.stdout) == (1, "")
                assert message in completed.stderr

    def test_auto_moves_on_to_the_cpu(self):
        for devices in ["", "gfx1100"]:
            answer = json.loads(run("check --json", devices=devices).stdout)
            assert (answer["device"], answer["failed"], answer["skipped"]) == ("cpu", 0, 0)


if __name__ == "__main__":
    unittest.main()
