"""Runs a plan of any op on PyTorch's tensors. All that can be worked out once is kept out of the call."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_void_p, sizeof
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ckplan import _abi
from ckplan._catalog import schemas
from ckplan._error import UNSUPPORTED, Error
from ckplan._library import check, library
from ckplan._plan import Plan

DTYPE_NAMES = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
# No kernel gains from more, and PyTorch's allocators give at least this.
FULL_ALIGNMENT = 16

recordings: dict[object, list[str]] = {}


class Layout(NamedTuple):
    """All that a plan depends on in a tensor, but for its address."""

    shape: Sequence[int]
    strides: Sequence[int]
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: Tensor) -> "Layout":
        return Layout(tensor.shape, tensor.stride(), tensor.dtype, tensor.device)

    def dense(self, shape: Sequence[int]) -> "Layout":
        """A layout without gaps that keeps the last axis innermost and the others in this one's order.

        A result laid out like this undoes the caller's transposes without a copy.
        """
        last = len(shape) - 1
        # Broadcast axes go outermost. Symbolic truth values have no order, hence bool.
        outermost_first = sorted(range(last), key=lambda at: (bool(self.strides[at]), -self.strides[at]))
        return self.in_order(shape, [*outermost_first, last])

    def contiguous(self) -> "Layout":
        return self.in_order(self.shape, range(len(self.shape)))

    def in_order(self, shape: Sequence[int], outermost_first: Sequence[int]) -> "Layout":
        strides, step = [0] * len(shape), 1
        for axis in reversed(outermost_first):
            strides[axis] = step
            step = step * torch.sym_max(shape[axis], 1)
        return Layout(tuple(shape), tuple(strides), self.dtype, self.device)

    def allocator(self) -> Callable[[], Tensor]:
        return partial(torch.empty_strided, self.shape, self.strides, dtype=self.dtype, device=self.device)


# A Layout as a bare tuple, which is several times quicker to make.
LayoutKey = tuple[Sequence[int], Sequence[int], torch.dtype, torch.device]


def describe(tensors: Sequence[Tensor]) -> tuple[tuple[LayoutKey, ...], list[int], int]:
    """Their layouts, their addresses, and the alignment that all of those have."""
    keys, addresses, bits = [], [], FULL_ALIGNMENT
    for tensor in tensors:
        keys.append((tensor.shape, tensor.stride(), tensor.dtype, tensor.device))
        addresses.append(address := tensor.data_ptr())
        bits |= address
    return tuple(keys), addresses, bits & -bits


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return "cpu"
    if device.type == "cuda":
        return f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
    raise Error(f"the tensors are on {device}, but ckplan runs on cpu and cuda", UNSUPPORTED)


class Arguments(threading.local):
    """A ck_arguments for each thread, filled anew by every call."""

    def __init__(self, slot_count: int) -> None:
        tensors = (c_void_p * slot_count)()
        self.parts = tensors, _abi.ck_arguments(sizeof(_abi.ck_arguments), tensors, slot_count)


class Launch:
    """Takes the addresses of a plan's inputs and returns its outputs. Threads may share one."""

    def __init__(self, plan: Plan, inputs: Sequence[str], outputs: dict[str, Layout]) -> None:
        schema = schemas()[plan.op]
        self.plan = plan
        self.input_slots = [schema.slot("tensor", name) for name in inputs]
        self.outputs = {schema.slot("tensor", name): layout.allocator() for name, layout in outputs.items()}
        self.arguments = Arguments(max(*self.input_slots, *self.outputs) + 1)
        self.execute = partial(library().ck_plan_execute_with, _abi.ck_plan(plan.handle))
        device = next(iter(outputs.values())).device
        self.gpu = None if device.type == "cpu" else device

    def __call__(self, addresses: list[int]) -> list[Tensor]:
        plan, (tensors, arguments) = self.plan, self.arguments.parts
        for position, slot in enumerate(self.input_slots):
            tensors[slot] = addresses[position]
        outputs = []
        for slot, allocate in self.outputs.items():
            outputs.append(output := allocate())
            tensors[slot] = output.data_ptr()
        stream = None
        if self.gpu is not None:
            # What compiled PyTorch code calls; torch.cuda.current_stream takes microseconds.
            stream = torch._C._cuda_getCurrentRawStream(self.gpu.index)
            if plan.workspace_bytes:
                # PyTorch's allocator reuses it only in stream order, and knows about graph capture.
                workspace = torch.empty(plan.workspace_bytes, dtype=torch.uint8, device=self.gpu)
                arguments.workspace, arguments.workspace_bytes = workspace.data_ptr(), plan.workspace_bytes
        if status := self.execute(arguments, stream):
            check(status)
        if recordings:
            for kernels in list(recordings.values()):
                kernels.append(plan.kernel)
        return outputs


@contextmanager
def recorded_kernels() -> Iterator[list[str]]:
    """Collects the name of each kernel that `ckplan.torch` runs meanwhile, on any thread."""
    token = object()
    recordings[token] = []
    try:
        yield recordings[token]
    finally:
        del recordings[token]
