"""Judges attention's results against the plain formula in float64. Tensors are [B, H, S, D]."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

# A result may be this many times as far from float64 as the plain formula in the input's type is.
ERROR_FACTORS = {"out": 2, "lse": 2, "dq": 3, "dk": 3, "dv": 3}
# How many float32 rounding steps of a sum's absolute terms are allowed on top, for sums that cancel.
CANCELLATION_STEPS = 4


def visible_keys(q: Tensor, k: Tensor, window: tuple[int, int], align: str) -> Tensor:
    queries, keys = q.shape[2], k.shape[2]
    diagonal = 0 if align == "top_left" else keys - queries
    visible = torch.ones(queries, keys, dtype=torch.bool, device=q.device)
    if window[0] >= 0:
        visible = visible.triu(diagonal - window[0])
    if window[1] >= 0:
        visible = visible.tril(diagonal + window[1])
    return visible


def plain_formula(
    inputs: list[Tensor], visible: Tensor, scale: float, rounded: Callable[[Tensor], Tensor]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The results, and for each the sum of its terms' absolute values."""
    q, k, v, d_out = inputs
    heads_k, group = k.shape[1], q.shape[1] // k.shape[1]
    k, v = k.repeat_interleave(group, 1), v.repeat_interleave(group, 1)

    def products(
        p: Tensor, d_scores: Tensor, q: Tensor, k: Tensor, v: Tensor, d_out: Tensor
    ) -> dict[str, Tensor]:
        return {
            "out": p @ v,
            "dq": d_scores @ k,
            "dk": (d_scores.mT @ q).unflatten(1, (heads_k, group)).sum(2),
            "dv": (p.mT @ d_out).unflatten(1, (heads_k, group)).sum(2),
        }

    scores = rounded(scale * q @ k.mT).masked_fill(~visible, -torch.inf)
    lse = scores.logsumexp(-1)
    p = rounded((scores - lse[..., None]).exp().masked_fill(~visible, 0))
    row_terms = d_out * rounded(p @ v)
    d_scores = scale * rounded(p * (rounded(d_out @ v.mT) - row_terms.sum(-1, keepdim=True)))
    results = {name: rounded(x) for name, x in products(p, d_scores, q, k, v, d_out).items()}

    q, k, v, d_out = q.abs(), k.abs(), v.abs(), d_out.abs()
    d_scores = abs(scale) * p * (d_out @ v.mT + row_terms.abs().sum(-1, keepdim=True))
    lse_terms = 1 + abs(scale) * (q * (p @ k)).sum(-1)
    return results | {"lse": lse}, products(p, d_scores, q, k, v, d_out) | {"lse": lse_terms}


def largest(values: Tensor) -> float:
    return values.abs().max().item() if values.numel() else 0.0


def largest_error(result: Tensor, exact: Tensor) -> float:
    """Equal infinities count as no error, and a NaN as a NaN."""
    return largest((result - exact).masked_fill(result == exact, 0))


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
) -> None:
    """Raises AssertionError unless each of `results`, named as in ERROR_FACTORS, is accurate enough."""
    inputs, dtype = (q, k, v, d_out), q.dtype
    visible = visible_keys(q, k, window, align)
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    exact, terms = plain_formula([x.double() for x in inputs], visible, scale, lambda x: x)
    yardstick, _ = plain_formula([x.float() for x in inputs], visible, scale, lambda x: x.to(dtype).float())
    exponent = max(1, largest(exact["lse"].nan_to_num(neginf=0)))

    for name, result in results.items():
        if result.shape != exact[name].shape:
            raise AssertionError(f"{name} has shape {list(result.shape)}, not {list(exact[name].shape)}")
        error = largest_error(result, exact[name])
        allowed = (
            ERROR_FACTORS[name] * largest_error(yardstick[name], exact[name])
            + torch.finfo(result.dtype).eps * largest(exact[name].nan_to_num(neginf=0))
            + CANCELLATION_STEPS * torch.finfo(torch.float32).eps * largest(terms[name]) * exponent
        )
        if not error <= allowed:
            raise AssertionError(f"{name} is off by {error:.3g}, but may be off by {allowed:.3g} at most")
