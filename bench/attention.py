"""Checks and times one attention problem, ours and the peer's, on the same tensors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import ckplan.torch
from bench.accuracy import check_attention
from bench.shapes import Shape
from bench.timing import Clocks, Work, compare

# By device, the default first.
PEERS = {
    "cuda": {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FA2": SDPBackend.FLASH_ATTENTION},
    "cpu": {"PyTorch": SDPBackend.FLASH_ATTENTION},
}
# Ours comes first in every pair.
CONTENDERS = (ckplan.torch.scaled_dot_product_attention, torch.nn.functional.scaled_dot_product_attention)
BACKWARD_TO_FORWARD_FLOPS = 2.5


@dataclass(frozen=True)
class Times:
    """Medians, in seconds."""

    ours: float
    peer: float

    @property
    def ratio(self) -> float:
        """Above 1 where ours is faster."""
        return self.peer / self.ours


@dataclass(frozen=True)
class Result:
    shape: Shape
    mask: str
    direction: str
    kernel: str
    flops: float
    device: Times
    python: Times


def measure(
    shape: Shape, mask: str, dtype: torch.dtype, peer: str, clocks: Clocks, seconds: float
) -> list[Result]:
    device = clocks.cache_filler.device
    q, k, v, d_out = make_inputs(shape, dtype, device)
    is_causal, is_grouped = mask == "causal", shape.heads_q != shape.heads_k
    forwards = [partial(each, q, k, v, is_causal=is_causal, enable_gqa=is_grouped) for each in CONTENDERS]

    def timed(direction: str, kernel: str, flops: float, works: list[Work]) -> Result:
        on_device = Times(*compare(clocks.on_gpu if clocks.is_gpu else clocks.through_python, works, seconds))
        python = Times(*compare(clocks.through_python, works, seconds / 3)) if clocks.is_gpu else on_device
        return Result(shape, mask, direction, kernel, flops, on_device, python)

    with sdpa_kernel(PEERS[device.type][peer]):
        with ckplan.torch.recorded_kernels() as kernels:
            outs = [forward() for forward in forwards]
            backwards = [
                partial(torch.autograd.grad, out, (q, k, v), d_out, retain_graph=True) for out in outs
            ]
            dq, dk, dv = backwards[0]()
        check_last_group(shape, [q, k, v, d_out], {"out": outs[0], "dq": dq, "dk": dk, "dv": dv}, is_causal)
        flops = shape.forward_flops(is_causal)
        return [
            timed("forward", kernels[0], flops, [*forwards]),
            timed("backward", kernels[1], flops * BACKWARD_TO_FORWARD_FLOPS, [*backwards]),
        ]


def make_inputs(shape: Shape, dtype: torch.dtype, device: torch.device) -> Iterator[Tensor]:
    """Q, K, V and DO as a model has them: [B, H, S, D] views of [B, S, H, D] memory."""
    generator = torch.Generator(device).manual_seed(0)
    queries, keys = (shape.seqlen_q, shape.heads_q), (shape.seqlen_k, shape.heads_k)
    for rows, needs_grad in ((queries, True), (keys, True), (keys, True), (queries, False)):
        memory = torch.randn(shape.batch, *rows, shape.hdim, generator=generator, dtype=dtype, device=device)
        yield memory.transpose(1, 2).requires_grad_(needs_grad)


def check_last_group(shape: Shape, inputs: list[Tensor], results: dict[str, Tensor], is_causal: bool) -> None:
    """Judges the last sequence's last key head and its query heads, which depend on nothing else."""

    def part(tensor: Tensor) -> Tensor:
        return tensor[-1:, -(tensor.shape[1] // shape.heads_k) :]

    parts = {name: part(result) for name, result in results.items()}
    check_attention(parts, *map(part, inputs), window=(-1, 0 if is_causal else -1))
