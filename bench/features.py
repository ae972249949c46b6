"""Checks one of attention's features, and races it against the plain kernel under the same mask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

import ckplan.torch
from bench.attention import MASKS, Check, Passes, backward_race, check_last_group, forward_race, make_inputs
from bench.dropout import kept_scores
from bench.shapes import Shape
from bench.stages import StagedPasses
from bench.study import Race

# Each with the masks that it is timed under.
FEATURES = {
    "dropout": ["causal"],
    "bias": ["full"],
    "bias-gradient": ["full"],
    "alibi": ["causal"],
    "softcap": ["causal"],
    "window": ["causal"],
    "packed": ["causal"],
    "192/128": ["causal"],
    "stages": MASKS,
    "deterministic": MASKS,
}
BACKWARD_ONLY = ("stages", "deterministic")
# They are scaled so that the longest is the shape's length.
PACKED_LENGTHS = (4096, 37, 1500, 820, 2900, 128, 64, 3333, 511, 1024, 1971)
SEED = 0

attention = partial(ckplan.torch.attention, align="top_left")


def feature_races(shape: Shape, feature: str, mask: str, dtype: torch.dtype, device: str) -> Iterator[Race]:
    is_causal = mask == "causal"
    plain = Passes(
        attention, make_inputs(shape, dtype, device), shape.forward_flops(is_causal), causal=is_causal
    )
    if feature == "packed":
        ours, check = packed_passes(shape, is_causal, dtype, device)
    else:
        ours, check = batch_passes(shape, feature, is_causal, dtype, device)
    torch.manual_seed(SEED)
    if feature not in BACKWARD_ONLY:
        yield forward_race(ours, plain, "plain", check)
    if feature == "deterministic" and not all(map(torch.equal, ours.backward(), ours.backward())):
        raise AssertionError("two runs gave different bits")
    yield backward_race(ours, plain, "plain", check)


def batch_passes(
    shape: Shape, feature: str, is_causal: bool, dtype: torch.dtype, device: str
) -> tuple[Passes, Check]:
    if feature == "192/128":
        shape = replace(shape, hdim_q=192, hdim_v=128)
    inputs = make_inputs(shape, dtype, device)
    options = {"window": (-1, 0 if is_causal else -1)} | feature_options(feature, shape, inputs[0])
    flops = shape.forward_flops(is_causal, window_left=options["window"][0])
    kind = StagedPasses if feature == "stages" else Passes
    ours = kind(attention, inputs, flops, deterministic=feature == "deterministic", **options)
    return ours, partial(check_features, inputs, options)


def feature_options(feature: str, shape: Shape, q: Tensor) -> dict[str, Any]:
    match feature:
        case "dropout":
            return {"dropout_p": 0.1}
        case "bias" | "bias-gradient":
            bias = q.new_empty(1, shape.heads_q, shape.seqlen_q, shape.seqlen_k).normal_()
            return {"bias": bias.requires_grad_(feature == "bias-gradient")}
        case "alibi":
            heads = torch.arange(1, shape.heads_q + 1, device=q.device)
            return {"alibi_slopes": 2 ** (-8 * heads / shape.heads_q)}
        case "softcap":
            return {"softcap": 30.0}
        case "window":
            return {"window": (1024, 0)}
    return {}


def check_features(inputs: Sequence[Tensor], options: dict[str, Any], results: dict[str, Tensor]) -> None:
    """Judges every sequence, since a bias's gradient sums those."""
    q, k, _, _ = inputs
    heads, own = slice(-(q.shape[2] // k.shape[2]), None), {}
    if "dropout_p" in options:
        own["kept"] = kept_scores(q, k, SEED, heads, dropout_p=options["dropout_p"])
    if "alibi_slopes" in options:
        own["alibi_slopes"] = options["alibi_slopes"][heads]
    if "bias" in options:
        own["bias"] = options["bias"][:, heads]
    if "dbias" in results:
        results = results | {"dbias": results["dbias"][:, heads]}
    check_last_group(results, inputs, **options | own)


def packed_passes(shape: Shape, is_causal: bool, dtype: torch.dtype, device: str) -> tuple[Passes, Check]:
    def one_sequence(length: int) -> Shape:
        return replace(shape, batch=1, seqlen_q=length, seqlen_k=length)

    lengths = [max(1, length * shape.seqlen_q // max(PACKED_LENGTHS)) for length in PACKED_LENGTHS]
    starts = [0, *accumulate(lengths)]
    inputs = [x[0] for x in make_inputs(one_sequence(starts[-1]), dtype, device)]
    window = (-1, 0 if is_causal else -1)

    def check(results: dict[str, Tensor]) -> None:
        for first, end in pairwise(starts):
            own = {name: x[None, first:end] for name, x in results.items()}
            check_last_group(own, [x[None, first:end] for x in inputs], window=window)

    flops = sum(one_sequence(length).forward_flops(is_causal) for length in lengths)
    seqstart = torch.tensor(starts, dtype=torch.int32, device=device)
    sequences = dict.fromkeys(("seqstart_q", "seqstart_k"), seqstart)
    longest = dict.fromkeys(("max_seqlen_q", "max_seqlen_k"), max(lengths))
    return Passes(attention, inputs, flops, window=window, **sequences, **longest), check
