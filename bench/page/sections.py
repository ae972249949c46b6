"""The tables of the page, by the names of their blocks, in the order in which they are measured."""

from collections.abc import Callable
from functools import partial
from itertools import product

from bench.commands import attention, gemm, grouped, mhc
from bench.commands.attention import DIRECTIONS, MASKS, Shape
from bench.commands.common import Sizes
from bench.page import section as show
from bench.page.section import Cell, Table
from bench.problems import Problem
from bench.results import Entry

PASSES = ("forward", "forward, causal", "backward", "backward, causal")
DENSE_SHAPES = [*attention.SUITES["main"], attention.SUITES["wide"][0], *attention.SUITES["small"]]
FEATURE_LABELS = {
    "dropout": "dropout 0.1, causal",
    "bias": "bias [1, H, S, S]",
    "bias-gradient": "the same with its gradient",
    "boolean": "boolean mask [B, 1, S, S]",
    "alibi": "ALiBi, causal",
    "softcap": "soft cap 30, causal",
    "sinks": "sinks, causal",
    "window": "window 1024, causal",
    "packed": "packed, causal, lengths 37 to 4096",
    "192/128": "D 192 with 128, causal",
    "stages": "backward's three stages, one by one",
}
MHC_LABELS = {
    "pre": "pre",
    "post": "post",
    "post_pre": "post and the next pre, fused",
    "backward": "backward of both",
    "layer": "pre, post and backward",
    "project": "`mhc_project`",
}


def label(sizes: Sizes) -> str:
    return ", ".join(map(str, sizes))


def passes(shape: Shape, *peers: str, kernel: str = "") -> list[Cell]:
    text = show.beside_named_peer if len(peers) > 1 else show.teraflops
    return [
        Cell(Entry(shape.problem(direction=direction, mask=mask), peers, kernel), text)
        for direction, mask in product(DIRECTIONS, MASKS)
    ]


def dense_row(shape: Shape) -> list[Cell]:
    deterministic = (
        shape.problem(feature="deterministic", direction="backward", mask=mask) for mask in MASKS
    )
    shares = (Cell(Entry(each, ("plain",)), show.share) for each in deterministic)
    return [*passes(shape, "cuDNN", "FA3"), *shares]


def feature_row(name: str) -> list[Cell | None]:
    variant, (shape,) = attention.FEATURES[name], attention.SUITES["features"]
    return [
        Cell(
            Entry(shape.problem(direction=direction, mask=variant.masks[0], **variant.settings), peers), text
        )
        if direction in variant.directions
        else None
        for peers, text in ((None, show.beside_named_peer), (("plain",), show.share))
        for direction in DIRECTIONS
    ]


def decode_row(shape: Shape) -> list[Cell]:
    entry = Entry(shape.problem())
    return [Cell(entry, show.microseconds), Cell(entry, show.own_gigabytes)]


def gemm_row(sizes: Sizes) -> list[Cell]:
    problem = partial(gemm.problem_of, sizes)
    others = Entry(problem(dtype="fp16")), Entry(problem(dtype="fp32")), Entry(problem(), kernel="portable")
    cells = [Cell(Entry(problem()), text) for text in (show.microseconds, show.own_teraflops)]
    return cells + [Cell(entry, show.ratio) for entry in others]


def grouped_row(sizes: Sizes) -> list[Cell]:
    problem = partial(grouped.problem_of, sizes)
    return [
        *(Cell(Entry(problem(direction=each)), show.microseconds) for each in ("forward", "weight-gradient")),
        Cell(Entry(problem(form="list")), show.ratio),
        Cell(Entry(problem(), kernel="portable"), show.ratio),
    ]


def mhc_row(direction: str, sizes: Sizes) -> list[Cell | None]:
    problem = mhc.problem_of(sizes, direction=direction)
    limits = [Cell(Entry(problem, ("copy",), kernel), show.share) for kernel in ("", "portable")]
    is_bound_by_memory = sizes[0] > mhc.MOST_DECODING_TOKENS
    return [Cell(Entry(problem), show.microseconds), *(limits if is_bound_by_memory else [None, None])]


def cpu_rows() -> dict[str, Callable[..., Problem]]:
    rows: dict[str, Callable[..., Problem]] = {}
    (usual,), one_head = attention.SUITES["cpu"], Shape.parse("1,1,8192,64")
    for shape, mask, feature in (
        (usual, "full", "none"),
        (usual, "causal", "none"),
        (usual, "causal", "dropout"),
        (one_head, "causal", "none"),
    ):
        for direction in DIRECTIONS:
            words = [word for word in (direction, mask, feature) if word not in ("full", "none")]
            problem = partial(shape.problem, direction=direction, mask=mask, feature=feature)
            rows[f"attention {shape}, {', '.join(words)}"] = problem
    for sizes in (2048, 2048, 2048), (1023, 1025, 1027), (16, 4096, 4096), (1, 4096, 4096):
        rows[f"GEMM {label(sizes)}"] = partial(gemm.problem_of, sizes)
    for sizes in (512, 4, 1024), (16, 4, 4096), (128, 8, 4096):
        rows[f"mHC {label(sizes)}, pre, post and backward"] = partial(
            mhc.problem_of, sizes, direction="layer"
        )
    return rows


TABLES = {
    "dense": Table(
        "B, H, S, D",
        [*PASSES, "deterministic", "causal"],
        {str(shape): dense_row(shape) for shape in DENSE_SHAPES},
        has_means=True,
    ),
    "features": Table(
        "feature",
        [*DIRECTIONS, "share, forward", "backward"],
        {text: feature_row(name) for name, text in FEATURE_LABELS.items()},
    ),
    "decode": Table(
        "B, H, S, D",
        ["microseconds", "GB/s"],
        {str(shape): decode_row(shape) for shape in attention.SUITES["decode"]},
    ),
    "gemm": Table(
        "M, N, K",
        ["microseconds", "TFLOP/s", "fp16", "fp32", "portable"],
        {label(sizes): gemm_row(sizes) for sizes in gemm.SUITES["main"]},
    ),
    "grouped": Table(
        "experts, tokens, N, K",
        ["forward, microseconds", "weight gradient", "forward as a list", "forward, portable"],
        {label(sizes): grouped_row(sizes) for sizes in grouped.SUITES["main"]},
    ),
    "mhc": Table(
        "step",
        ["microseconds", "share of the limit", "portable"],
        {text: mhc_row(name, mhc.SUITES["main"][0]) for name, text in MHC_LABELS.items()}
        | {"pre at 16 tokens": mhc_row("pre", mhc.SUITES["decode"][0])},
    ),
    "portable": Table(
        "B, H, S, D",
        PASSES,
        {str(shape): passes(shape, "FA2", kernel="portable") for shape in attention.SUITES["main"][1::2]},
    ),
    "cpu": Table(
        "problem",
        ["fp32, milliseconds", "bf16"],
        {
            text: [Cell(Entry(problem(dtype=dtype)), show.milliseconds) for dtype in ("fp32", "bf16")]
            for text, problem in cpu_rows().items()
        },
        device="cpu",
    ),
}
# Modules that measure in their own way. Their `section(device)` returns Markdown.
STANDALONE = {"overheads": "bench.overheads", "step": "bench.step"}
