"""GEMM beside cuBLAS on a GPU, or beside PyTorch's own on the CPU."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from random import Random
from typing import Any

import torch
from torch import Tensor

import ckplan.torch
from bench.bound_plan import BoundPlan
from bench.gemm_accuracy import check_product
from bench.shapes import Sizes, sizes_parser
from bench.study import Case, Race, Study
from ckplan.torch._matmul import ACTIVATIONS

FORM = "[B,]M,N,K"
LAYOUTS = ["nt", "nn", "tn", "tt"]
RANDOM_SEEDS = range(1000, 1050)  # the cost model was fitted to the first 50, among others
TUNING_SECONDS = 0.02


def random_shape(seed: int) -> Sizes:
    """Spread evenly over the orders of magnitude. Most have the multiples of 8 that models have."""
    random = Random(seed)
    step = random.choice([1, 8, 8, 64, 64])
    return Sizes(-(-round(2 ** random.uniform(least, 14)) // step) * step for least in (4, 7, 7))


SUITES: dict[str, list[tuple[int, ...]]] = {
    "large": [(8192, 8192, 8192), (4096, 4096, 4096), (8192, 14336, 4096)],
    "small": [(2048, 2048, 2048), (1024, 1024, 1024), (512, 512, 512), (100, 200, 300)],
    "skinny": [(16, 4096, 14336), (128, 7168, 2048), (256, 256, 65536)],
    "unaligned": [(4095, 4097, 4099), (4096, 50257, 768)],
    "odd": [
        (5000, 3000, 7000),
        (3072, 11008, 4096),
        (12288, 768, 3072),
        (16384, 4096, 128),
        (1536, 1536, 1536),
        (776, 2312, 1048),
        (1, 8192, 8192),
        (48, 12288, 5120),
        (6144, 40, 4096),
        (384, 128, 30000),
        (2001, 3003, 1005),
        (24, 1000, 1000, 256),
    ],
    "random": [random_shape(seed) for seed in RANDOM_SEEDS],
    "cpu": [(2048, 2048, 2048)],
}
DEFAULT_SUITES = {"cuda": ["large", "small", "skinny", "unaligned"], "cpu": ["cpu"]}
LIBRARIES = {"cuda": "cuBLAS", "cpu": "PyTorch"}


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--suite", choices=SUITES, nargs="+", default=[], help="default: the first four on a GPU, else cpu")
    add("--shape", type=sizes_parser(FORM, 3, 4), nargs="+", action="extend", default=[], metavar=FORM)
    add("--layout", choices=LAYOUTS, nargs="+", default=["nt"], help="of A and B: t is stored transposed")
    add(
        "--epilogue",
        choices=["none", "bias", *ACTIVATIONS],
        nargs="+",
        default=["none"],
        help="an activation comes with a bias; the peer has neither",
    )
    add("--tuned", action="store_true", help="hold the cost model's choice against the tuned one instead")


def study(arguments: Namespace) -> Study:
    device = arguments.device
    suites = arguments.suite or ([] if arguments.shape else DEFAULT_SUITES[device])
    shapes = arguments.shape + [Sizes(sizes) for suite in suites for sizes in SUITES[suite]]
    if arguments.tuned and (arguments.family or arguments.epilogue != ["none"]):
        arguments.refuse("--tuned goes with neither --family nor --epilogue")
    problems = list(product(shapes, arguments.layout))
    if arguments.tuned:
        cases = [Case(*each, partial(tuning_races, *each, arguments.dtype, device)) for each in problems]
        return Study("M, N, K", "layout", "tuned", cases, shows_kernels=True)
    cases = [
        Case(
            shape,
            layout if epilogue == "none" else f"{layout}, {epilogue}",
            partial(races, shape, layout, epilogue, arguments.dtype, device),
        )
        for (shape, layout), epilogue in product(problems, arguments.epilogue)
    ]
    return Study("M, N, K", "layout", LIBRARIES[device], cases, shows_python=True, shows_kernels=True)


def races(shape: Sizes, layout: str, epilogue: str, dtype: torch.dtype, device: str) -> Iterator[Race]:
    torch.manual_seed(0)
    a, b = make_operands(shape, layout, dtype, device)
    options: dict[str, Any] = {}
    if epilogue != "none":
        options["bias"] = b.new_empty(b.shape[-1]).normal_()
    if epilogue in ACTIVATIONS:
        options["activation"] = epilogue
    ours = partial(ckplan.torch.matmul, a, b, **options)
    out = ours()
    check_product({"out": out}, a, b, **options)
    peers = {LIBRARIES[device]: partial(torch.matmul, a, b)}
    yield Race("forward", ours, peers, 2 * prod(shape), a.nbytes + b.nbytes + out.nbytes)


def tuning_races(shape: Sizes, layout: str, dtype: torch.dtype, device: str) -> Iterator[Race]:
    """Both are timed anew, since the tuner's own figure for a winner is a lucky one."""
    torch.manual_seed(0)
    a, b = make_operands(shape, layout, dtype, device)
    out = a.new_empty(shape[:-1])
    sizes = dict(zip(("k", "n", "m", "batch"), reversed(shape), strict=False))
    untuned, tuned = (BoundPlan("gemm", [(a, b, out)], **sizes) for _ in range(2))
    report = tuned.plan.tune(seconds=TUNING_SECONDS, dry_run=True)
    tuned.bind_workspace()
    for run in (untuned, tuned):
        out.fill_(torch.nan)
        run()
        check_product({"out": out}, a, b)
    winner = " ".join([report["kernel"], *(f"{name}={value}" for name, value in report["settings"].items())])
    moved = a.nbytes + b.nbytes + out.nbytes
    yield Race("forward", untuned, {winner: tuned}, 2 * prod(shape), moved, kernel=untuned.plan.kernel)


def make_operands(shape: Sizes, layout: str, dtype: torch.dtype, device: str) -> tuple[Tensor, Tensor]:
    def matrix(rows: int, columns: int, order: str) -> Tensor:
        if order == "t":
            return matrix(columns, rows, "n").mT
        return torch.randn(*batch, rows, columns, dtype=dtype, device=device)

    *batch, m, n, k = shape
    return matrix(m, k, layout[0]), matrix(k, n, layout[1])
