"""Attention's gradient, behind an autograd.Function and behind custom ops.

A tracer can see only the custom ops, but each call of one costs tens of microseconds more.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ckplan._error import UNSUPPORTED, Error
from ckplan.torch._fmha import INPUT_NAMES, Options, output_layouts, run
from ckplan.torch._launch import Layout

OPTIONS_SCHEMA = (
    "float? scale, SymInt window_left, SymInt window_right, str align, bool? deterministic, bool heads_first"
)


def differentiable_attention(q: Tensor, k: Tensor, v: Tensor, options: Options) -> Sequence[Tensor]:
    """Returns O and LSE, by the cheapest way that serves the caller."""
    outputs: Sequence[Tensor]
    if is_traced():
        outputs = forward_op(q, k, v, *options)
    elif torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        raise Error("attention supports neither torch.func's transforms nor forward-mode AD", UNSUPPORTED)
    elif has_subclass((q, k, v)):
        outputs = forward_op(q, k, v, *options)
    elif q.requires_grad or k.requires_grad or v.requires_grad:
        outputs = apply_attention(q, k, v, options)
    else:
        outputs = run("fmha_fwd", (q, k, v), options)
    return outputs


def is_traced() -> bool:
    """A tracer or a dispatch mode would see a direct call allocate its outputs, and never fill them."""
    return torch.compiler.is_compiling() or torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing()


def has_subclass(tensors: Sequence[Tensor]) -> bool:
    """A subclass may only wrap its values, as a pending collective's result does. An op unwraps it."""
    return set(map(type, tensors)) != {Tensor}


def keep_for_backward(ctx: Any, tensors: Sequence[Tensor], options: Options) -> None:
    ctx.save_for_backward(*tensors)
    ctx.set_materialize_grads(False)
    ctx.options = options


def backward_inputs(ctx: Any, d_out: Tensor | None) -> tuple[Tensor, ...]:
    q, k, v, out, lse = ctx.saved_tensors
    return q, k, v, out, lse, torch.zeros_like(out) if d_out is None else d_out


def run_backward(inputs: Sequence[Tensor], d_lse: Tensor | None, options: Options) -> list[Tensor]:
    # A compiled graph that returns LSE passes zeros where nothing used it.
    if d_lse is not None and d_lse.any():
        raise Error(
            "a gradient flows into the LSE from return_lse=True, which is not supported yet; detach it",
            UNSUPPORTED,
        )
    return run("fmha_bwd", inputs, options)


class Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, options: Options) -> tuple[Tensor, Tensor]:
        out, lse = run("fmha_fwd", (q, k, v), options)
        keep_for_backward(ctx, (q, k, v, out, lse), options)
        return out, lse

    @staticmethod
    def backward(ctx: Any, d_out: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
        inputs = backward_inputs(ctx, d_out)
        # Under create_graph the op leaves a node that refuses a second derivative.
        if torch.is_grad_enabled() or is_traced() or has_subclass(inputs):
            return *backward_op(*inputs, d_lse, *ctx.options), None
        return *run_backward(inputs, d_lse, ctx.options), None


# Function.apply only adds the handling of torch.func to this, and takes microseconds for it.
apply_attention: Callable[..., Sequence[Tensor]] = super(torch.autograd.Function, Attention).apply


@torch.library.custom_op(
    "ckplan::fmha_fwd",
    mutates_args=(),
    schema=f"(Tensor q, Tensor k, Tensor v, {OPTIONS_SCHEMA}) -> (Tensor, Tensor)",
)
def forward_op(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> tuple[Tensor, ...]:
    return tuple(run("fmha_fwd", (q, k, v), Options(*options)))


@torch.library.custom_op(
    "ckplan::fmha_bwd",
    mutates_args=(),
    schema="(Tensor q, Tensor k, Tensor v, Tensor out, Tensor lse, Tensor d_out, Tensor? d_lse, "
    f"{OPTIONS_SCHEMA}) -> (Tensor, Tensor, Tensor)",
)
def backward_op(*arguments: Any) -> tuple[Tensor, ...]:
    return tuple(run_backward(arguments[:6], arguments[6], Options(*arguments[7:])))


def empty_outputs(op: str, arguments: Sequence[Any]) -> tuple[Tensor, ...]:
    operands = [Layout.of(tensor) for tensor in arguments[: len(INPUT_NAMES[op])]]
    options = Options(*arguments[-len(Options._fields) :])
    return tuple(layout.empty() for layout in output_layouts(op, operands, options).values())


def set_up_op_backward(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    keep_for_backward(ctx, (*inputs[:3], *output), Options(*inputs[3:]))


def op_backward(ctx: Any, d_out: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
    return *backward_op(*backward_inputs(ctx, d_out), d_lse, *ctx.options), *[None] * len(ctx.options)


def refuse_second_derivative(*_: object) -> NoReturn:
    raise Error("attention can be differentiated only once", UNSUPPORTED)


forward_op.register_fake(lambda *arguments: empty_outputs("fmha_fwd", arguments))
backward_op.register_fake(lambda *arguments: empty_outputs("fmha_bwd", arguments))
forward_op.register_autograd(op_backward, setup_context=set_up_op_backward)
backward_op.register_autograd(refuse_second_derivative)
