"""The gradient of a product, behind an autograd.Function and behind a custom op.

It is made of such products itself, so it can be differentiated again.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ckplan.torch._gemm import Options, Problem, run
from ckplan.torch._launch import Layout
from ckplan.torch._tracing import bare_apply, needs_custom_op

aten = torch.ops.aten
# Each takes the gradient of the activation's output, and that output or the activation's input.
BACKWARD_FROM_OUTPUT: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "relu": lambda d_out, out: aten.threshold_backward(d_out, out, 0),
    "tanh": aten.tanh_backward,
    "sigmoid": aten.sigmoid_backward,
}
BACKWARD_FROM_INPUT: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gelu": aten.gelu_backward,
    "silu": aten.silu_backward,
}


def differentiable_product(inputs: Sequence[Tensor], options: Options) -> Tensor:
    """By the cheapest way that serves the caller."""
    has_backward = torch.is_grad_enabled() and (
        inputs[0].requires_grad or inputs[1].requires_grad or inputs[-1].requires_grad
    )
    out: Tensor
    if has_backward and options.activation in BACKWARD_FROM_INPUT:
        # Fusing would lose the activation's input, and another product costs more than storing it.
        sums = differentiable_product(inputs, Options(False, "none", options.out_dtype))
        out = getattr(torch.nn.functional, options.activation)(sums)
    elif needs_custom_op(inputs):
        out = product_op(list(inputs), *options)
    else:
        out = apply_product(options, *inputs) if has_backward else run(inputs, options)
    return out


def keep_for_backward(ctx: Any, inputs: Sequence[Tensor], out: Tensor, options: Options) -> None:
    ctx.save_for_backward(*inputs, out if options.activation in BACKWARD_FROM_OUTPUT else None)
    ctx.options = options


def gradients(ctx: Any, d_out: Tensor, is_needed: Sequence[bool]) -> list[Tensor | None]:
    *inputs, out = ctx.saved_tensors
    a, b, *extra = inputs
    is_grouped, activation, out_dtype = ctx.options
    if activation in BACKWARD_FROM_OUTPUT:
        d_out = BACKWARD_FROM_OUTPUT[activation](d_out, out)
    elif activation in BACKWARD_FROM_INPUT:  # in a graph that was traced without gradients
        sums = differentiable_product(inputs, Options(False, "none", out_dtype))
        d_out = BACKWARD_FROM_INPUT[activation](d_out, sums)

    found: list[Tensor | None] = [None] * len(inputs)
    if extra and is_needed[2]:
        found[2] = d_out.flatten(0, -2).sum(0, dtype=torch.float32).to(extra[0].dtype)
    if d_out.dtype != a.dtype:
        d_out = d_out.to(a.dtype)
    if 1 not in d_out.stride():  # such as the gradient of a sum, which the fast loads can't take
        d_out = d_out.contiguous()
    offsets = extra if is_grouped else []
    if is_needed[0]:
        found[0] = product_like(a, d_out, b.mT, offsets)
    if is_needed[1]:
        if not is_grouped and a.dim() > b.dim():
            a, d_out = a.flatten(0, -2), d_out.flatten(0, -2)
        found[1] = product_like(b, a.mT, d_out, offsets)
    return found


def product_like(model: Tensor, x: Tensor, y: Tensor, offsets: Sequence[Tensor]) -> Tensor:
    """x y, column-major if `model` is, so that a transposed weight's gradient needs no copy.

    Where one factor is a stack of groups there is no choice: the library takes that one second.
    """
    options = Options(bool(offsets))
    if x.dim() == y.dim():
        is_transposed = model.stride(-1) > 1 and model.stride(-2) == 1
    else:
        is_transposed = options.is_grouped and x.dim() == 3
    if is_transposed:
        return differentiable_product((y.mT, x.mT, *offsets), options).mT
    return differentiable_product((x, y, *offsets), options)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, options: Options, *inputs: Tensor) -> Tensor:
        out = run(inputs, options)
        keep_for_backward(ctx, inputs, out, options)
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return None, *gradients(ctx, d_out, ctx.needs_input_grad[1:])


apply_product = bare_apply(Product)


@torch.library.custom_op(
    "ckplan::gemm",
    mutates_args=(),
    schema="(Tensor[] inputs, bool is_grouped, str activation, ScalarType? out_dtype) -> Tensor",
)
def product_op(inputs: list[Tensor], *options: Any) -> Tensor:
    return run(inputs, Options(*options))


def empty_output(inputs: Sequence[Tensor], *options: Any) -> Tensor:
    return Problem([Layout.of(tensor) for tensor in inputs], Options(*options)).output().empty()


def set_up_op_backward(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    keep_for_backward(ctx, inputs[0], output, Options(*inputs[1:]))


def op_backward(ctx: Any, d_out: Tensor) -> tuple[object, ...]:
    return gradients(ctx, d_out, ctx.needs_input_grad[0]), *[None] * len(ctx.options)


product_op.register_fake(empty_output)
product_op.register_autograd(op_backward, setup_context=set_up_op_backward)
