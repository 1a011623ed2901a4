"""The chart's acceptance benchmark under real PyTorch, on the CPU, with faults put into it."""

import itertools
import json
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch

SCRIPT = Path(__file__).resolve().parents[2] / "charts/andreas/files/acceptance.py"


class AcceptanceTest(unittest.TestCase):
    def check(self, number, fault):
        """The result when `fault` is given the product of this number."""
        script, count = runpy.run_path(str(SCRIPT)), itertools.count()
        matrices = script["operands"](64)

        def multiply(left, right):
            product = torch.matmul(left, right)
            if next(count) == number:
                fault(product)
            return product

        with mock.patch.object(torch.Tensor, "__matmul__", multiply):
            return script["check"]("cpu", matrices, 0.05)

    def test_it_leaves_its_speed_as_the_termination_message(self):
        output = Path(self.enterContext(tempfile.TemporaryDirectory())) / "log"
        flags = ["--cpu", "--size=64", "--seconds=0.1", f"--output={output}"]
        subprocess.run([sys.executable, SCRIPT, *flags], check=True, stdout=subprocess.DEVNULL)
        self.assertGreater(json.loads(output.read_text())["gpus"][0]["tflops"], 0)

    def test_one_wrong_element_fails_the_gpu(self):
        for number, cause in ((0, "is wrong"), (7, "different products")):
            self.assertIn(cause, self.check(number, lambda p: p[3, 5].add_(1))["failure"])

    def test_only_a_hardware_error_is_the_gpus_fault(self):
        ecc = mock.Mock(side_effect=RuntimeError("CUDA error: uncorrectable ECC error\nmore"))
        self.assertEqual(self.check(3, ecc), {"failure": "CUDA error: uncorrectable ECC error"})
        with self.assertRaisesRegex(RuntimeError, "out of memory"):
            self.check(3, mock.Mock(side_effect=RuntimeError("CUDA out of memory")))
