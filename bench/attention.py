"""Checks one attention problem, and races it against the peer on the same tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import ckplan.torch
from bench.accuracy import check_attention
from bench.shapes import Shape
from bench.study import Race

MASKS = ["full", "causal"]
# By device, the default first.
PEERS = {
    "cuda": {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FA2": SDPBackend.FLASH_ATTENTION},
    "cpu": {"PyTorch": SDPBackend.FLASH_ATTENTION},
}
# Ours comes first.
CONTENDERS = (ckplan.torch.scaled_dot_product_attention, torch.nn.functional.scaled_dot_product_attention)
BACKWARD_TO_FORWARD_FLOPS = 2.5

Check = Callable[[dict[str, Tensor]], None]


class Passes:
    """An attention function on Q, K, V and DO, with the operations that its forward pass counts for."""

    def __init__(
        self, function: Callable[..., Tensor], inputs: Sequence[Tensor], flops: int, **options: Any
    ) -> None:
        *self.operands, self.d_out = inputs
        self.forward = partial(function, *self.operands, **options)
        self.leaves = dict(zip(("dq", "dk", "dv"), self.operands, strict=True))
        if "bias" in options and options["bias"].requires_grad:
            self.leaves["dbias"] = options["bias"]
        self.flops = flops

    @cached_property
    def out(self) -> Tensor:
        return self.forward()

    def backward(self) -> Sequence[Tensor]:
        return torch.autograd.grad(self.out, [*self.leaves.values()], self.d_out, retain_graph=True)

    @property
    def bytes(self) -> int:
        """What forward must move. Backward moves each of these tensors and its gradient."""
        return sum(tensor.nbytes for tensor in (*self.operands, self.d_out))


def forward_race(ours: Passes, peer: Passes, peer_name: str, check: Check) -> Race:
    check({"out": ours.out})
    return Race("forward", ours.forward, {peer_name: peer.forward}, ours.flops, ours.bytes, peer.flops)


def backward_race(ours: Passes, peer: Passes, peer_name: str, check: Check) -> Race:
    check(dict(zip(ours.leaves, ours.backward(), strict=True)))
    flops, peer_flops = (BACKWARD_TO_FORWARD_FLOPS * side.flops for side in (ours, peer))
    return Race("backward", ours.backward, {peer_name: peer.backward}, flops, 2 * ours.bytes, peer_flops)


def attention_races(
    shape: Shape, mask: str, peer_name: str, dtype: torch.dtype, device: str
) -> Iterator[Race]:
    inputs = make_inputs(shape, dtype, device, needs_grad=not shape.is_decoding)
    is_causal = mask == "causal"
    options = {"is_causal": is_causal, "enable_gqa": shape.heads_q != shape.heads_k}
    heads_first = [x.transpose(1, 2) for x in inputs]
    ours, peer = (Passes(each, heads_first, shape.forward_flops(is_causal), **options) for each in CONTENDERS)

    def check(results: dict[str, Tensor]) -> None:
        last_sequence = {name: x[-1:].transpose(1, 2) for name, x in results.items()}
        check_last_group(last_sequence, [x[-1:] for x in inputs], window=(-1, 0 if is_causal else -1))

    with sdpa_kernel(PEERS[device][peer_name]):
        yield forward_race(ours, peer, peer_name, check)
        if not shape.is_decoding:
            yield backward_race(ours, peer, peer_name, check)


def make_inputs(shape: Shape, dtype: torch.dtype, device: str, needs_grad: bool = True) -> list[Tensor]:
    """Q, K, V and DO as a model has them in memory: [B, S, H, D]."""
    generator = torch.Generator(device).manual_seed(0)
    queries, keys = (shape.seqlen_q, shape.heads_q), (shape.seqlen_k, shape.heads_k)
    sizes = (*queries, shape.hdim_q), (*keys, shape.hdim_q), (*keys, shape.hdim_v), (*queries, shape.hdim_v)
    *operands, d_out = (
        torch.randn(shape.batch, *size, generator=generator, dtype=dtype, device=device) for size in sizes
    )
    return [*(x.requires_grad_(needs_grad) for x in operands), d_out]


def check_last_group(results: Mapping[str, Tensor], inputs: Sequence[Tensor], **options: Any) -> None:
    """Judges the last key head and its query heads, which depend on no others. A bias is theirs alone."""

    def part(tensor: Tensor) -> Tensor:
        return tensor[:, :, -(tensor.shape[2] // inputs[1].shape[2]) :].transpose(1, 2)

    parts = {name: x if name == "dbias" else part(x) for name, x in results.items()}
    check_attention(parts, *map(part, inputs), **options)
