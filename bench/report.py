"""The results as Markdown and as JSON."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from statistics import geometric_mean

import torch

import ckplan
from bench.attention import Result
from bench.features import FEATURES, Share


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
        self.unit, self.flops_per_unit = rate_unit(is_gpu)

    def head(self) -> str:
        peer = self.setup["peer"]
        columns = ["B, H, S, D", "mask", "pass", "ckplan us", f"{peer} us"]
        columns += [f"ckplan {self.unit}", f"{peer} {self.unit}", "ratio"]
        if self.is_gpu:
            columns += ["ckplan us, Python", f"{peer} us, Python", "ratio, Python"]
        return table_head(self.setup, "A ratio above 1 means that ckplan is faster.", columns)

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

    def as_json(self, results: Sequence[Result]) -> str:
        rows = [asdict(result) | {"ratio": result.device.ratio} for result in results]
        return (
            json.dumps({"setup": self.setup, "results": rows, "summary": summarise(results)}, indent=2) + "\n"
        )


class FeatureTable:
    def __init__(self, setup: dict[str, str], is_gpu: bool) -> None:
        self.setup = {name: value for name, value in setup.items() if name != "peer"}
        self.unit, self.flops_per_unit = rate_unit(is_gpu)

    def head(self) -> str:
        columns = ["B, H, S, D", "feature", "pass", self.unit, f"plain {self.unit}", "share"]
        return table_head(self.setup, "The share is of ckplan's own rate without the feature.", columns)

    def row(self, result: Share) -> str:
        rates = (f"{rate / self.flops_per_unit:.0f}" for rate in (result.rate, result.plain_rate))
        feature = f"{result.feature}, {FEATURES[result.feature]}"
        return line([str(result.shape), feature, result.direction, *rates, f"{result.share:.3f}"])

    def foot(self, results: Sequence[Share]) -> str:
        least = min(results, key=lambda result: result.share)
        return f"\n- least share: {least.share:.3f}, for {least.feature} {least.direction}"

    def as_json(self, results: Sequence[Share]) -> str:
        rows = [asdict(result) | {"share": result.share} for result in results]
        return json.dumps({"setup": self.setup, "results": rows}, indent=2) + "\n"


def rate_unit(is_gpu: bool) -> tuple[str, float]:
    return ("TFLOP/s", 1e12) if is_gpu else ("GFLOP/s", 1e9)


def table_head(setup: dict[str, str], hint: str, columns: Sequence[str]) -> str:
    facts = "; ".join(f"{name}: {value}" for name, value in setup.items())
    rule = ["---"] * 3 + ["---:"] * (len(columns) - 3)
    return f"{facts}. {hint}\n\n{line(columns)}\n{line(rule)}"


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
