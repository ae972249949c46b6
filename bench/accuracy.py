"""Judges attention's results against the plain formula in float64. Tensors are [B, H, S, D]."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

# A result may be this many times as far from float64 as the plain formula in the input's type is.
FORWARD_RESULTS = ("out", "lse")
FORWARD_FACTOR, GRADIENT_FACTOR = 2, 3
# How many float32 rounding steps of a sum's absolute terms are allowed on top, for sums that cancel.
CANCELLATION_STEPS = 4


@dataclass(frozen=True)
class Features:
    """As `ckplan.torch.attention` takes them, with dropout's decisions and the gradient of LSE."""

    bias: Tensor | None = None
    alibi_slopes: Tensor | None = None
    softcap: float = 0.0
    sinks: Tensor | None = None
    dropout_p: float = 0.0
    kept: Tensor | None = None
    d_lse: Tensor | None = None
    lengths: tuple[Tensor, Tensor] | None = None  # of each sequence's queries and keys, in a padded batch


def score_offsets(q: Tensor, k: Tensor, window: tuple[int, int], align: str, features: Features) -> Tensor:
    """What is added to the scores, in float64. It is -inf where a key is hidden."""
    queries, keys = (torch.arange(x.shape[2], device=q.device) for x in (q, k))
    lengths = features.lengths or (queries.new_tensor([len(queries)]), keys.new_tensor([len(keys)]))
    length_q, length_k = (x[:, None, None, None] for x in lengths)
    past_diagonal = keys - queries[:, None] - (0 if align == "top_left" else length_k - length_q)
    offsets = torch.where((queries[:, None] < length_q) & (keys < length_k), 0, -torch.inf).double()
    for bound, distance in zip(window, (-past_diagonal, past_diagonal), strict=True):
        if bound >= 0:
            offsets = offsets.masked_fill(distance > bound, -torch.inf)
    if features.alibi_slopes is not None:
        offsets = offsets - features.alibi_slopes.double()[:, None, None] * past_diagonal.abs()
    if (bias := features.bias) is not None:
        offsets = offsets.where(bias, -torch.inf) if bias.dtype == torch.bool else offsets + bias.double()
    return offsets


def plain_formula(
    inputs: list[Tensor], scale: float, features: Features, rounded: Callable[[Tensor], Tensor]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The results, and for each the sum of its terms' absolute values."""
    q, k, v, d_out, offsets = inputs
    heads_k, group = k.shape[1], q.shape[1] // k.shape[1]
    k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)
    kept = 1 if features.kept is None else features.kept.to(q.dtype) / (1 - features.dropout_p)
    d_lse = q.new_zeros(()) if features.d_lse is None else features.d_lse.to(q.dtype)

    scores = rounded(scale * q @ k.mT)
    cap_slope = q.new_ones(())
    if features.softcap:
        tanh = (scores / features.softcap).tanh()
        scores, cap_slope = rounded(features.softcap * tanh), 1 - tanh**2
    scores = scores + offsets
    lse = scores.logsumexp(-1)
    sinks = None if features.sinks is None else features.sinks.to(q.dtype)[:, None]
    if sinks is not None:
        lse = lse.logaddexp(sinks)
    p = rounded((scores - lse[..., None]).exp().masked_fill(scores == -torch.inf, 0))
    p_kept = rounded(p * kept)

    def sums(
        d_scores: Tensor, d_sinks: Tensor, q: Tensor, k: Tensor, v: Tensor, d_out: Tensor
    ) -> dict[str, Tensor]:
        d_products = cap_slope * d_scores
        found = {
            "out": p_kept @ v,
            "dq": d_products @ k,
            "dk": (d_products.mT @ q).unflatten(1, (heads_k, group)).sum(2),
            "dv": (p_kept.mT @ d_out).unflatten(1, (heads_k, group)).sum(2),
        }
        if features.bias is not None and features.bias.requires_grad:
            found["dbias"] = d_scores.sum_to_size(features.bias.shape)
        if sinks is not None:
            found["dsinks"] = ((sinks - lse).exp() * d_sinks).sum((0, 2))
        return found

    row_terms = d_out * rounded(p_kept @ v)
    row_sums = row_terms.sum(-1) - d_lse
    d_scores = rounded(p * (kept * rounded(d_out @ v.mT) - row_sums[..., None]))
    lse_terms = 1 + (abs(scale) * q.abs() * (p @ k.abs())).sum(-1)
    q, k = scale * q, scale * k
    results = {name: rounded(x) for name, x in sums(d_scores, -row_sums, q, k, v, d_out).items()}

    q, k, v, d_out = q.abs(), k.abs(), v.abs(), d_out.abs()
    row_sums = row_terms.abs().sum(-1) + d_lse.abs()
    d_scores = p * (kept * (d_out @ v.mT) + row_sums[..., None])
    return results | {"lse": lse}, sums(d_scores, row_sums, q, k, v, d_out) | {"lse": lse_terms}


def largest(values: Tensor) -> float:
    return values.abs().max().item() if values.numel() else 0.0


def largest_error(result: Tensor, exact: Tensor) -> float:
    """Equal infinities count as no error, and a NaN as a NaN."""
    return largest((result - exact).masked_fill(result == exact, 0))


def require_accuracy(
    name: str,
    result: Tensor,
    exact: Tensor,
    yardstick: Tensor,
    terms: Tensor,
    rounded_to: torch.dtype | None = None,
) -> None:
    """The rule for every op. `terms` sums the absolute values of what `exact` sums."""
    if result.shape != exact.shape:
        raise AssertionError(f"{name} has shape {list(result.shape)}, not {list(exact.shape)}")
    error = largest_error(result, exact)
    allowed = (
        (FORWARD_FACTOR if name in FORWARD_RESULTS else GRADIENT_FACTOR) * largest_error(yardstick, exact)
        + torch.finfo(rounded_to or result.dtype).eps * largest(exact.nan_to_num(neginf=0))
        + CANCELLATION_STEPS * torch.finfo(torch.float32).eps * largest(terms)
    )
    if not error <= allowed:
        raise AssertionError(f"{name} is off by {error:.3g}, but may be off by {allowed:.3g} at most")


@torch.no_grad()
def check_attention(
    results: Mapping[str, Tensor],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    d_out: Tensor,
    *,
    scale: float | None = None,
    window: tuple[int, int] = (-1, -1),
    align: str = "top_left",
    **features: Any,
) -> None:
    """Raises AssertionError unless each of `results`, named as in `plain_formula`, is accurate enough."""
    given, dtype = Features(**features), q.dtype
    inputs = q, k, v, d_out, score_offsets(q, k, window, align, given)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    exact, terms = plain_formula([x.double() for x in inputs], scale, given, lambda x: x)
    yardstick, _ = plain_formula([x.float() for x in inputs], scale, given, lambda x: x.to(dtype).float())
    exponent = max(1, largest(exact["lse"].nan_to_num(neginf=0)))

    for name, result in results.items():
        # DSINKS is float32, but is summed from O, which has the input's type.
        rounded_to = dtype if name == "dsinks" else None
        require_accuracy(name, result, exact[name], yardstick[name], exponent * terms[name], rounded_to)
