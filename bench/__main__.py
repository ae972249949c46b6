"""Times ckplan's attention beside cuDNN or FA2 on a GPU, or beside PyTorch's own on the CPU.

Each problem is first checked against float64 on one group of heads. The two sides then take turns on the
same tensors, each call on a flushed cache, and the medians are printed as a Markdown table.
"""

import argparse
import sys
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch

from bench import report
from bench.attention import PEERS, measure
from bench.family import forced_family
from bench.features import FEATURES, measure_feature
from bench.shapes import SUITES, Shape
from bench.timing import Clocks

DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
MASKS = ["full", "causal"]


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    add("--dtype", choices=DTYPES, help="default: bf16 on a GPU, fp32 on the CPU")
    add("--suite", choices=SUITES, nargs="+", default=[], help="default: main on a GPU, cpu on the CPU")
    add("--shape", type=Shape.parse, nargs="+", action="extend", default=[], metavar="B,H[/Hk],S[/Sk],D")
    add("--mask", choices=MASKS, nargs="+", default=MASKS)
    add("--features", choices=FEATURES, nargs="*", help="time these, or all, beside our own plain kernel")
    add("--peer", help="on a GPU cuDNN (the default) or FA2, PyTorch's FlashAttention-2")
    add("--family", default="", help="use only kernels whose names start with this, such as portable")
    add("--seconds", type=float, default=0.15, help="least time for each comparison (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    arguments = parser.parse_args(argv)

    is_gpu = arguments.device == "cuda"
    if is_gpu and not torch.cuda.is_available():
        parser.error("--device cuda: PyTorch finds no GPU")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"--json: there is no folder {arguments.json.parent}")
    peers = list(PEERS[arguments.device])
    arguments.peer = arguments.peer or peers[0]
    if arguments.peer not in peers:
        parser.error(f"--peer: on {arguments.device} it is {' or '.join(peers)}, not {arguments.peer}")
    arguments.dtype = arguments.dtype or ("bf16" if is_gpu else "fp32")
    if not arguments.suite and not arguments.shape:
        arguments.suite = [("main" if arguments.features is None else "features") if is_gpu else "cpu"]
    arguments.shape += [Shape.parse(text) for suite in arguments.suite for text in SUITES[suite]]
    return arguments


def main(argv: list[str] | None = None) -> None:
    arguments = parse_arguments(argv)
    device = torch.device(arguments.device)
    clocks, dtype = Clocks(device), DTYPES[arguments.dtype]
    setup = report.describe_setup(device, arguments.dtype, arguments.peer)
    table: report.Table | report.FeatureTable
    if arguments.features is None:
        table, variants = report.Table(setup, clocks.is_gpu), arguments.mask
        measure_variant: Any = partial(measure, peer=arguments.peer)
    else:
        table, variants = report.FeatureTable(setup, clocks.is_gpu), arguments.features or list(FEATURES)
        measure_variant = measure_feature
    print(table.head(), flush=True)

    results, failures = [], []
    for shape, variant in product(arguments.shape, variants):
        try:
            with forced_family(arguments.family):
                measured = measure_variant(shape, variant, dtype, clocks=clocks, seconds=arguments.seconds)
        except (AssertionError, RuntimeError) as cause:  # a wrong result, or a refusal by either side
            failures.append(f"{shape}, {variant}: {cause}")
            continue
        print(*map(table.row, measured), sep="\n", flush=True)
        results += measured

    if results:
        print(table.foot(results))
        if arguments.json:
            arguments.json.write_text(table.as_json(results))
    if failures:
        sys.exit("\n".join(["These problems failed, and are in no mean:", *failures]))


if __name__ == "__main__":
    main()
