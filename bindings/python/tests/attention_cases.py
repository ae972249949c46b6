"""Inputs for attention, and its results judged by the plain formula. Tensors are [B, S, H, D]."""

import torch

import ckplan.torch
from bench.accuracy import check_attention
from bench.dropout import kept_scores

SEED = 7
# The arguments that can have a gradient.
LEARNED = ("bias", "attn_mask", "sinks")


def make_inputs(device, dtype=torch.bfloat16, *, batch=2, heads=(4, 2), lengths=(70, 133), hdims=(64, 64)):
    """Q, K, V and DO. Each pair is for queries and keys, but hdims for Q and V."""
    shapes = [
        (batch, lengths[0], heads[0], hdims[0]),
        (batch, lengths[1], heads[1], hdims[0]),
        (batch, lengths[1], heads[1], hdims[1]),
        (batch, lengths[0], heads[0], hdims[1]),
    ]
    return [torch.randn(shape).to(device, dtype) for shape in shapes]


def differentiate(function, q, k, v, d_out, *, d_lse=None, **options):
    leaves = {
        name: x.detach().requires_grad_() for name, x in zip(("dq", "dk", "dv"), (q, k, v), strict=True)
    }
    out = function(*leaves.values(), **options)
    results = dict(zip(("out", "lse"), out, strict=True)) if isinstance(out, tuple) else {"out": out}
    leaves |= {f"d{name}": x for name, x in options.items() if name in LEARNED and x.requires_grad}
    outputs, seeds = (results["out"], d_out) if d_lse is None else (out, (d_out, d_lse))
    gradients = torch.autograd.grad(outputs, list(leaves.values()), seeds)
    return results | dict(zip(leaves, gradients, strict=True))


def judge(results, inputs, *, causal=False, window=(-1, -1), align="bottom_right", **options):
    check_attention(
        {name: x.transpose(1, 2) if name in ("out", "dq", "dk", "dv") else x for name, x in results.items()},
        *(tensor.transpose(1, 2) for tensor in inputs),
        window=(window[0], 0) if causal else window,
        align=align,
        **options,
    )


def check(inputs, function=ckplan.torch.attention, **options):
    torch.manual_seed(SEED)
    results = differentiate(function, *inputs, return_lse=True, **options)
    if "dropout_p" in options:
        options["kept"] = kept_scores(*inputs[:2], SEED, dropout_p=options["dropout_p"])
    judge(results, inputs, **options)
    return results
