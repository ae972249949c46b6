"""Inputs for attention, and its results judged by the plain formula. Tensors are [B, S, H, D]."""

import torch

import ckplan.torch
from bench.accuracy import check_attention


def make_inputs(device, dtype=torch.bfloat16, *, batch=2, heads=(4, 2), lengths=(70, 133), hdims=(64, 64)):
    """Q, K, V and DO. Each pair is for queries and keys, but hdims for Q and V."""
    shapes = [
        (batch, lengths[0], heads[0], hdims[0]),
        (batch, lengths[1], heads[1], hdims[0]),
        (batch, lengths[1], heads[1], hdims[1]),
        (batch, lengths[0], heads[0], hdims[1]),
    ]
    return [torch.randn(shape).to(device, dtype) for shape in shapes]


def differentiate(function, q, k, v, d_out, **options):
    leaves = [tensor.detach().requires_grad_() for tensor in (q, k, v)]
    out = function(*leaves, **options)
    results = dict(zip(("out", "lse"), out, strict=True)) if isinstance(out, tuple) else {"out": out}
    gradients = torch.autograd.grad(results["out"], leaves, d_out)
    return results | dict(zip(("dq", "dk", "dv"), gradients, strict=True))


def judge(results, inputs, *, causal=False, window=(-1, -1), align="bottom_right", scale=None):
    check_attention(
        {name: result if name == "lse" else result.transpose(1, 2) for name, result in results.items()},
        *(tensor.transpose(1, 2) for tensor in inputs),
        window=(window[0], 0) if causal else window,
        align=align,
        scale=scale,
    )


def check(inputs, function=ckplan.torch.attention, **options):
    results = differentiate(function, *inputs, return_lse=True, **options)
    judge(results, inputs, **options)
    return results
