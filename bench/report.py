"""The results as Markdown and as JSON."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from statistics import geometric_mean

import torch

import ckplan
from bench.attention import Result


def describe_setup(device: torch.device, dtype_name: str, peer: str) -> dict[str, str]:
    setup = {"peer": peer, "dtype": dtype_name}
    if device.type == "cuda":
        setup["hardware"] = torch.cuda.get_device_name(device)
        setup["CUDA"] = str(torch.version.cuda)
        setup["cuDNN"] = str(torch.backends.cudnn.version())
    else:
        setup["hardware"] = next(
            each["model"] for each in ckplan.devices()["devices"] if each["name"] == "cpu"
        )
        setup["threads"] = str(torch.get_num_threads())
    return setup | {
        "ckplan": ckplan.version(),
        "PyTorch": torch.__version__,
        "Python": platform.python_version(),
    }


class Table:
    """Made line by line, so that a run that is cut short still shows what it measured."""

    def __init__(self, setup: dict[str, str], is_gpu: bool) -> None:
        self.setup, self.is_gpu = setup, is_gpu
        self.unit, self.flops_per_unit = ("TFLOP/s", 1e12) if is_gpu else ("GFLOP/s", 1e9)

    def head(self) -> str:
        peer = self.setup["peer"]
        columns = ["B, H, S, D", "mask", "pass", "ckplan us", f"{peer} us"]
        columns += [f"ckplan {self.unit}", f"{peer} {self.unit}", "ratio"]
        if self.is_gpu:
            columns += ["ckplan us, Python", f"{peer} us, Python", "ratio, Python"]
        setup = "; ".join(f"{name}: {value}" for name, value in self.setup.items())
        rule = ["---"] * 3 + ["---:"] * (len(columns) - 3)
        return f"{setup}. A ratio above 1 means that ckplan is faster.\n\n{line(columns)}\n{line(rule)}"

    def row(self, result: Result) -> str:
        device, python = (result.device.ours, result.device.peer), (result.python.ours, result.python.peer)
        cells = [str(result.shape), result.mask, result.direction, *map(microseconds, device)]
        cells += [f"{result.flops / seconds / self.flops_per_unit:.0f}" for seconds in device]
        cells.append(f"{result.device.ratio:.3f}")
        if self.is_gpu:
            cells += [*map(microseconds, python), f"{result.python.ratio:.3f}"]
        return line(cells)

    def foot(self, results: Sequence[Result]) -> str:
        lines = [""]
        for direction, ratios in summarise(results).items():
            figures = "geometric mean {geometric_mean:.3f}, minimum {minimum:.3f}"
            if self.is_gpu:
                figures += "; through Python, geometric mean {python_geometric_mean:.3f}"
            lines.append(f"- {direction}: {figures.format_map(ratios)}")
        return "\n".join(lines)


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:.1f}"


def summarise(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    def summary(chosen: list[Result]) -> dict[str, float]:
        return {
            "geometric_mean": geometric_mean(result.device.ratio for result in chosen),
            "minimum": min(result.device.ratio for result in chosen),
            "python_geometric_mean": geometric_mean(result.python.ratio for result in chosen),
        }

    return {
        direction: summary([result for result in results if result.direction == direction])
        for direction in ("forward", "backward")
    }


def as_json(setup: dict[str, str], results: Sequence[Result]) -> str:
    rows = [asdict(result) | {"ratio": result.device.ratio} for result in results]
    return json.dumps({"setup": setup, "results": rows, "summary": summarise(results)}, indent=2) + "\n"
