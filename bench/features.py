"""Checks and times one of attention's features, beside the same problem without it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

import ckplan.torch
from bench.accuracy import check_attention
from bench.attention import BACKWARD_TO_FORWARD_FLOPS, make_inputs
from bench.dropout import kept_scores
from bench.shapes import Shape
from bench.timing import Clocks, Work, compare

# Each with the mask that it is timed under.
FEATURES = {
    "dropout": "causal",
    "bias": "full",
    "bias-gradient": "full",
    "alibi": "causal",
    "softcap": "causal",
    "window": "causal",
}
SEED = 0


@dataclass(frozen=True)
class Share:
    """The rates count visible scores, and are operations per second."""

    shape: Shape
    feature: str
    direction: str
    kernel: str
    rate: float
    plain_rate: float

    @property
    def share(self) -> float:
        return self.rate / self.plain_rate


def feature_arguments(feature: str, shape: Shape, q: Tensor) -> dict[str, Any]:
    match feature:
        case "dropout":
            return {"dropout_p": 0.1}
        case "alibi":
            heads = torch.arange(1, shape.heads_q + 1, device=q.device)
            return {"alibi_slopes": 2 ** (-8 * heads / shape.heads_q)}
        case "softcap":
            return {"softcap": 30.0}
        case "window":
            return {"window": (1024, 0)}
    bias = q.new_empty(1, shape.heads_q, shape.seqlen_q, shape.seqlen_k).normal_()
    return {"bias": bias.requires_grad_(feature == "bias-gradient")}


def measure_feature(
    shape: Shape, feature: str, dtype: torch.dtype, clocks: Clocks, seconds: float
) -> list[Share]:
    *operands, d_out = (x.transpose(1, 2) for x in make_inputs(shape, dtype, clocks.cache_filler.device))
    is_causal = FEATURES[feature] == "causal"
    torch.manual_seed(SEED)
    arguments = feature_arguments(feature, shape, d_out)
    learned = [arguments["bias"]] if feature == "bias-gradient" else []
    plain = partial(ckplan.torch.attention, *operands, causal=is_causal, align="top_left")
    featured = partial(plain, **arguments)

    def backward(out: Tensor, leaves: list[Tensor]) -> Callable[[], Sequence[Tensor]]:
        return partial(torch.autograd.grad, out, leaves, d_out, retain_graph=True)

    torch.manual_seed(SEED)
    with ckplan.torch.recorded_kernels() as kernels:
        out = featured()
        featured_backward = backward(out, operands + learned)
        gradients = featured_backward()
    check_last_group(shape, [*operands, d_out], [out, *gradients], is_causal, arguments)

    def timed(direction: str, kernel: str, factor: float, works: list[Work]) -> Share:
        times = compare(clocks.on_gpu if clocks.is_gpu else clocks.through_python, works, seconds)
        rate = factor * shape.forward_flops(is_causal, arguments.get("window", [-1])[0]) / times[0]
        return Share(
            shape, feature, direction, kernel, rate, factor * shape.forward_flops(is_causal) / times[1]
        )

    return [
        timed("forward", kernels[0], 1, [featured, plain]),
        timed(
            "backward",
            kernels[1],
            BACKWARD_TO_FORWARD_FLOPS,
            [featured_backward, backward(plain(), operands)],
        ),
    ]


def check_last_group(
    shape: Shape, inputs: list[Tensor], results: list[Tensor], is_causal: bool, arguments: dict[str, Any]
) -> None:
    """Judges the last key head and its query heads in every sequence, since a bias's gradient sums those."""
    heads = slice(-(shape.heads_q // shape.heads_k), None)

    def part(tensor: Tensor) -> Tensor:
        return tensor[:, :, -(tensor.shape[2] // shape.heads_k) :].transpose(1, 2)

    parts = dict(zip(("out", "dq", "dk", "dv"), map(part, results[:4]), strict=True))
    options: dict[str, Any] = {"window": (-1, 0 if is_causal else -1)} | arguments
    if "dropout_p" in options:
        options["kept"] = kept_scores(inputs[0], inputs[1], SEED, heads, **arguments)
    if "alibi_slopes" in options:
        options["alibi_slopes"] = arguments["alibi_slopes"][heads]
    if "bias" in options:
        options["bias"] = arguments["bias"][:, heads]
        if arguments["bias"].requires_grad:
            parts["dbias"] = results[4][:, heads]
    check_attention(parts, *map(part, inputs), **options)
