"""Attention beside cuDNN, FA2 or PyTorch's CPU kernel, or its features beside the plain kernel."""

from argparse import ArgumentParser, Namespace
from functools import partial

from bench.attention import MASKS, PEERS, attention_races
from bench.features import FEATURES, feature_races
from bench.shapes import SUITES, Shape
from bench.study import Case, Study


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--suite", choices=SUITES, nargs="+", default=[], help="default: main on a GPU, cpu on the CPU")
    add("--shape", type=Shape.parse, nargs="+", action="extend", default=[], metavar=Shape.FORM)
    add("--mask", choices=MASKS, nargs="+", default=MASKS)
    add("--features", choices=FEATURES, nargs="*", help="time these, or all, beside our own plain kernel")
    add("--peer", help="on a GPU cuDNN (the default) or FA2, PyTorch's FlashAttention-2")


def study(arguments: Namespace) -> Study:
    device, suites = arguments.device, arguments.suite
    if not suites and not arguments.shape:
        suites = ["cpu" if device == "cpu" else "main" if arguments.features is None else "features"]
    shapes = arguments.shape + [Shape.parse(text) for suite in suites for text in SUITES[suite]]
    return peer_study(shapes, arguments) if arguments.features is None else feature_study(shapes, arguments)


def peer_study(shapes: list[Shape], arguments: Namespace) -> Study:
    device, peers = arguments.device, list(PEERS[arguments.device])
    peer = arguments.peer or peers[0]
    if peer not in peers:
        arguments.refuse(f"--peer: on {device} it is {' or '.join(peers)}, not {peer}")
    cases = [
        Case(shape, mask, partial(attention_races, shape, mask, peer, arguments.dtype, device))
        for shape in shapes
        # PyTorch's causal mask would hide nearly all of a cache.
        for mask in (["full"] if shape.is_decoding else arguments.mask)
    ]
    has_decoding = any(shape.is_decoding for shape in shapes)
    return Study("B, H, S, D", "mask", peer, cases, shows_bandwidth=has_decoding, shows_python=True)


def feature_study(shapes: list[Shape], arguments: Namespace) -> Study:
    cases = [
        Case(
            shape,
            f"{name}, {mask}",
            partial(feature_races, shape, name, mask, arguments.dtype, arguments.device),
        )
        for shape in shapes
        for name in arguments.features or FEATURES
        for mask in FEATURES[name]
        if mask in arguments.mask
    ]
    if not cases:
        arguments.refuse(f"--mask: none of these features is timed under {arguments.mask[0]}")
    return Study("B, H, S, D", "feature", "plain", cases)
