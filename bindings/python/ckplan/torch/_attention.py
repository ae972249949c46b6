"""The public attention functions: they check their arguments and bring them into one form."""

from math import lcm, prod
from numbers import Real
from operator import index
from typing import Any, Literal, NoReturn

import torch
from torch import Tensor

from ckplan._error import UNSUPPORTED, Error
from ckplan.torch._fmha import Options
from ckplan.torch._fmha_autograd import differentiable_attention


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    window: tuple[int, int] = (-1, -1),
    align: Literal["bottom_right", "top_left"] = "bottom_right",
    bias: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    softcap: float = 0.0,
    sinks: Tensor | None = None,
    dropout_p: float = 0.0,
    deterministic: bool | None = None,
    seqstart_q: Tensor | None = None,
    seqstart_k: Tensor | None = None,
    seqlen_q: Tensor | None = None,
    seqlen_k: Tensor | None = None,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention of q [B, Sq, H, D] over k [B, Sk, Hk, D] and v [B, Sk, Hk, Dv], where Hk divides H.

    Returns O [B, Sq, H, Dv], and with `return_lse` the pair of O and the float32 LSE [B, H, Sq].

    A query sees `window[0]` keys before its diagonal and `window[1]` after it; -1 lifts a bound, and `causal`
    hides all after it. The diagonal starts from the corner `align`. A query that sees no key gets zeros.
    `scale` is 1 / sqrt(D) by default. `deterministic=None` follows `torch.use_deterministic_algorithms`.
    The other arguments name features that no kernel has yet, and raise `ckplan.Error` when they are set.
    """
    refuse_given(
        bias=bias,
        alibi_slopes=alibi_slopes,
        softcap=softcap or None,
        sinks=sinks,
        dropout_p=dropout_p or None,
        seqstart_q=seqstart_q,
        seqstart_k=seqstart_k,
        seqlen_q=seqlen_q,
        seqlen_k=seqlen_k,
        max_seqlen_q=max_seqlen_q,
        max_seqlen_k=max_seqlen_k,
    )
    if align not in ("bottom_right", "top_left"):
        raise Error(f"align is {align!r}, but must be 'bottom_right' or 'top_left'")
    left, right = checked_window(window)
    options = Options(checked_scale(scale), left, 0 if causal else right, align, deterministic, False)
    out, lse = differentiable_attention(*operands(q, k, v), options)
    return (out, lse) if return_lse else out


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """PyTorch's function of this name: tensors are [..., H, S, D], and the causal mask is top-left.

    No kernel takes `attn_mask` or `dropout_p` yet, so they raise `ckplan.Error`.
    """
    refuse_given(attn_mask=attn_mask, dropout_p=dropout_p or None)
    options = Options(checked_scale(scale), -1, 0 if is_causal else -1, "top_left", None, True)
    q, k, v = operands(query, key, value)
    q_shape, k_shape, v_shape = q.shape, k.shape, v.shape
    if (
        len(q_shape) == len(k_shape) == len(v_shape) == 4
        and q_shape[0] == k_shape[0] == v_shape[0]
        and k_shape[1] == v_shape[1]
        and (enable_gqa or q_shape[1] == k_shape[1])
    ):
        return differentiable_attention(q, k, v, options)[0]
    leading, (q, k, v) = with_four_dimensions(q, k, v, enable_gqa)
    out = differentiable_attention(q, k, v, options)[0]
    return out.view(*leading, *out.shape[2:])


def refuse_given(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise Error(f"the argument {name} is not supported yet: no kernel has this feature", UNSUPPORTED)


def checked_window(window: tuple[int, int]) -> tuple[int, int]:
    try:
        # Under torch.compile, index() would pin an int to its value, and every window would compile anew.
        left, right = [bound if isinstance(bound, int) else index(bound) for bound in window]
    except (TypeError, ValueError):
        raise Error(f"window is {window!r}, but must be a pair of integers") from None
    if left < -1 or right < -1:
        raise Error(f"window is {window!r}, but each bound must be at least 0, or -1 for none")
    return left, right


def checked_scale(scale: float | None) -> float | None:
    if scale is None:
        return None
    # Not a tensor, whose gradient would be lost.
    if isinstance(scale, bool) or not isinstance(scale, (float, int, Real)):
        raise Error(f"scale must be a number, but is a {type(scale).__name__}")
    return float(scale)


def operands(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Checks that they are plain tensors, and casts them as autocast does for PyTorch's attention."""
    for name, tensor in (("q", q), ("k", k), ("v", v)):
        if not isinstance(tensor, Tensor):
            raise Error(f"{name} must be a torch.Tensor, but is a {type(tensor).__name__}")
        if tensor.is_nested or tensor.layout != torch.strided:
            raise Error(f"{name} is nested or sparse, but must be a dense tensor", UNSUPPORTED)
    device_type = "cuda" if q.is_cuda else "cpu"
    if torch.is_autocast_enabled(device_type):
        dtype = torch.get_autocast_dtype(device_type)
        q, k, v = (
            x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x for x in (q, k, v)
        )
    return q, k, v


def with_four_dimensions(q: Tensor, k: Tensor, v: Tensor, enable_gqa: bool) -> tuple[list[int], list[Tensor]]:
    """Broadcasts the leading dimensions and folds them into batch and heads. Also returns the output's."""

    def refuse(rule: str) -> NoReturn:
        raise Error(f"{rule}, but query is {list(q.shape)}, key {list(k.shape)} and value {list(v.shape)}")

    if min(q.dim(), k.dim(), v.dim()) < 2:
        refuse("query, key and value need at least 2 dimensions")
    rank = max(q.dim(), k.dim(), v.dim())
    tensors = [x[(None,) * (max(rank, 4) - x.dim())] for x in (q, k, v)]
    heads_k, heads_v = tensors[1].shape[-3], tensors[2].shape[-3]
    if enable_gqa and heads_k != heads_v:
        if heads_k == 0 or heads_v == 0:
            refuse("key and value must both have heads, or neither")
        tensors[1:] = [x.repeat_interleave(lcm(heads_k, heads_v) // x.shape[-3], -3) for x in tensors[1:]]

    leading = []
    for axis in range(max(rank, 4) - (3 if enable_gqa else 2)):
        lengths = [x.shape[axis] for x in tensors if x.shape[axis] != 1] or [1]
        if any(length != lengths[0] for length in lengths):
            refuse("leading dimensions must broadcast (grouped heads need enable_gqa=True)")
        leading.append(lengths[0])
    tensors = [x.expand(*leading, *x.shape[len(leading) :]) for x in tensors]
    folded = [x.reshape(prod(x.shape[:-3]), *x.shape[-3:]) for x in tensors]
    return list(tensors[0].shape[-rank:-2]), folded
