"""Plans and runs fmha_fwd and fmha_bwd for given tensors, without autograd."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from ckplan._error import UNSUPPORTED, Error
from ckplan._plan import Plan
from ckplan.torch._launch import DTYPE_NAMES, Launch, Layout, LayoutKey, describe, device_name

CACHED_PLANS = 1024
INPUT_NAMES = {"fmha_fwd": ("Q", "K", "V"), "fmha_bwd": ("Q", "K", "V", "O", "LSE", "DO")}


class Options(NamedTuple):
    """The arguments of a call that are no tensors."""

    scale: float | None
    window_left: int
    window_right: int
    align: str
    deterministic: bool | None
    heads_first: bool  # the tensors are [B, H, S, D], and not the library's [B, S, H, D]

    def in_library_order(self, axes: Sequence[int]) -> Sequence[int]:
        """Of a shape or strides. LSE, with its three axes, is [B, H, S] either way."""
        return (axes[0], axes[2], axes[1], axes[3]) if self.heads_first and len(axes) == 4 else axes


def run(op: str, inputs: Sequence[Tensor], options: Options) -> list[Tensor]:
    """Takes the tensors of INPUT_NAMES, and returns O and LSE, or DQ, DK and DV."""
    if any(map(Tensor.is_neg, inputs)):  # a view such as z.conj().imag doesn't hold its values in memory
        inputs = [tensor.resolve_neg() for tensor in inputs]
    keys, addresses, alignment = describe(inputs)
    # A CPU plan is cut for OpenMP's thread count, which PyTorch sets in each thread only once it is asked.
    problem = op, keys, alignment, options, torch.get_num_threads()
    follows_torch = options.deterministic is None
    if not (torch.are_deterministic_algorithms_enabled() if follows_torch else options.deterministic):
        return prepare(*problem, False)(addresses)
    try:
        launch = prepare(*problem, True)
    except Error as refusal:
        launch = prepare(*problem, False)  # fails too, unless determinism was the obstacle
        request = "torch.use_deterministic_algorithms(True)" if follows_torch else "deterministic=True"
        message = f"{request} can't be met: {refusal}"
        if not (follows_torch and torch.is_deterministic_algorithms_warn_only_enabled()):
            raise Error(message, refusal.status) from None
        warnings.warn(message, stacklevel=2)
    return launch(addresses)


@lru_cache(maxsize=CACHED_PLANS)
def prepare(
    op: str,
    keys: tuple[LayoutKey, ...],
    alignment: int,
    options: Options,
    _threads: int,
    is_deterministic: bool,
) -> Launch:
    outputs = output_layouts(op, keys, options)
    layouts = dict(zip(INPUT_NAMES[op], map(Layout._make, keys), strict=True)) | outputs
    q = layouts["Q"]
    batch, seqlen_q, nhead_q, hdim_q = options.in_library_order(q.shape)
    _, seqlen_k, nhead_k, hdim_v = options.in_library_order(layouts["V"].shape)
    if nhead_q == nhead_k == 0:  # the library needs a head, and an empty batch is just as empty
        batch, nhead_q, nhead_k = 0, 1, 1
    plan = Plan(
        op,
        device_name(q.device),
        strides={name: options.in_library_order(layout.strides) for name, layout in layouts.items()},
        dtype=DTYPE_NAMES[q.dtype],
        batch=batch,
        nhead_q=nhead_q,
        nhead_k=nhead_k,
        seqlen_q=seqlen_q,
        seqlen_k=seqlen_k,
        hdim_q=hdim_q,
        hdim_v=hdim_v,
        mask="none" if options.window_left == options.window_right == -1 else options.align,
        window_left=options.window_left,
        window_right=options.window_right,
        is_deterministic=is_deterministic,
        alignment=alignment,
    )
    if options.scale is not None:
        plan.set_scalar("RAW_SCALE", options.scale)
    return Launch(plan, INPUT_NAMES[op], outputs)


def output_layouts(op: str, keys: Sequence[LayoutKey], options: Options) -> dict[str, Layout]:
    q, k, v = map(Layout._make, keys[:3])
    check_types(q, k, v)
    check_shapes(q, k, v, options)
    batch, length, heads, _ = options.in_library_order(q.shape)
    lse = Layout((batch, heads, length), (heads * length, length, 1), torch.float32, q.device)
    out = q.dense((*q.shape[:3], v.shape[3]))
    if op == "fmha_fwd":
        return {"O": out, "LSE": lse}
    for name, key, needed in zip(INPUT_NAMES[op][3:], keys[3:], (out, lse, out), strict=True):
        check_matches(name, Layout._make(key), needed)
    return {"DQ": q.dense(q.shape), "DK": k.dense(k.shape), "DV": v.dense(v.shape)}


def check_matches(name: str, given: Layout, needed: Layout) -> None:
    """A hook on saved tensors, or a direct call of the op, can hand the backward pass anything."""
    if (tuple(given.shape), given.dtype, given.device) != (needed.shape, needed.dtype, needed.device):
        raise Error(
            f"the backward pass got {name} as {list(given.shape)} of {given.dtype} on {given.device}, "
            f"but needs {list(needed.shape)} of {needed.dtype} on {needed.device}"
        )


def check_types(q: Layout, k: Layout, v: Layout) -> None:
    if not q.device == k.device == v.device:
        raise Error(f"q, k and v must be on one device, but are on {q.device}, {k.device} and {v.device}")
    if not q.dtype == k.dtype == v.dtype:
        raise Error(f"q, k and v must have one dtype, but have {q.dtype}, {k.dtype} and {v.dtype}")
    if q.dtype not in DTYPE_NAMES or (q.dtype == torch.float32 and q.device.type == "cuda"):
        raise Error(
            f"q, k and v are {q.dtype} on {q.device}, but attention takes float16 and bfloat16, and float32 "
            "only on the CPU; cast them, or use torch.autocast",
            UNSUPPORTED,
        )


def check_shapes(q: Layout, k: Layout, v: Layout, options: Options) -> None:
    def require(holds: bool, rule: str) -> None:
        if not holds:
            axes = "batch, heads, length" if options.heads_first else "batch, length, heads"
            shapes = f"q is {list(q.shape)}, k is {list(k.shape)} and v is {list(v.shape)}"
            raise Error(f"{rule}, but {shapes}, read as [{axes}, head dimension]")

    require(len(q.shape) == len(k.shape) == len(v.shape) == 4, "q, k and v must have 4 dimensions")
    require(q.shape[0] == k.shape[0] == v.shape[0], "q, k and v must have one batch size")
    require(q.shape[3] == k.shape[3], "q and k must have one head dimension")
    require(k.shape[1:3] == v.shape[1:3], "k and v must have one length and one number of heads")
    heads_q, heads_k = options.in_library_order(q.shape)[2], options.in_library_order(k.shape)[2]
    require(heads_q % heads_k == 0 if heads_k else heads_q == 0, "k's number of heads must divide q's")
