"""Attention's backward pass as its three ops, called one by one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from bench.attention import Passes
from ckplan import Plan
from ckplan.torch._launch import DTYPE_NAMES, Launch, Layout, device_name

# What each reads, and what it writes. The middle one adds to DQ_ACC.
STAGES = {
    "fmha_bwd_ograd_dot_o": (("O", "DO"), ("D",)),
    "fmha_bwd_dqdkdv": (("Q", "K", "V", "LSE", "DO", "D", "DQ_ACC"), ("DK", "DV")),
    "fmha_bwd_convert_dq": (("DQ_ACC",), ("DQ",)),
}


class StagedPasses(Passes):
    """Of contiguous tensors, and with no feature but a window."""

    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[Tensor], flops: int, **options: Any
    ) -> None:
        super().__init__(function, inputs, flops, **options)
        q, k, v, d_out = inputs
        out, lse = function(q, k, v, return_lse=True, **options)
        self.tensors = {"Q": q, "K": k, "V": v, "O": out, "LSE": lse, "DO": d_out}
        layouts = {"D": Layout.of(lse), "DQ": Layout.of(q), "DK": Layout.of(k), "DV": Layout.of(v)}
        left, right = options["window"]
        attributes: dict[str, Any] = {
            "dtype": DTYPE_NAMES[q.dtype],
            "mask": "top_left" if max(left, right) >= 0 else "none",
            "window_left": left,
            "window_right": right,
        }
        attributes |= zip(("batch", "seqlen_q", "nhead_q", "hdim_q"), q.shape, strict=True)
        attributes |= zip(("seqlen_k", "nhead_k", "hdim_v"), v.shape[1:], strict=True)
        self.launches = [
            Launch(
                Plan(op, device_name(q.device), **attributes), reads, {name: layouts[name] for name in writes}
            )
            for op, (reads, writes) in STAGES.items()
        ]

    def backward(self) -> Sequence[Tensor]:
        tensors = self.tensors | {"DQ_ACC": torch.zeros_like(self.tensors["Q"], dtype=torch.float32)}
        for launch, (reads, writes) in zip(self.launches, STAGES.values(), strict=True):
            tensors |= zip(writes, launch([tensors[name].data_ptr() for name in reads]), strict=True)
        return tensors["DQ"], tensors["DK"], tensors["DV"]
