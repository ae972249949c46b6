"""Attention under torch.compile and other tracers, which go through the custom ops."""

from functools import partial

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

from attention_cases import check, differentiate, judge, make_inputs
from ckplan.torch import attention, scaled_dot_product_attention
from ckplan.torch._fmha import Options

pytestmark = [pytest.mark.compile, pytest.mark.usefixtures("fresh_compiler")]


def test_attention(device):
    compiled = torch.compile(attention, fullgraph=True)
    check(make_inputs(device), compiled, causal=True, window=(20, -1), scale=0.2)


def test_one_graph_serves_every_length(device):
    def heads_last(q, k, v):
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        return scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True).transpose(1, 2)

    compiled = torch.compile(heads_last, fullgraph=True, dynamic=True)
    for stance, lengths in (("default", (40, 50)), ("fail_on_recompile", (77, 31))):
        inputs = make_inputs(device, lengths=lengths)
        with torch.compiler.set_stance(stance):
            judge(differentiate(compiled, *inputs), inputs, causal=True, align="top_left")


def test_autocast_and_leading_dimensions(device):
    def five_dimensions(q, k, v):
        q, k, v = (x.transpose(1, 2)[None] for x in (q, k, v))
        with torch.autocast(device, torch.bfloat16):
            return scaled_dot_product_attention(q, k, v, enable_gqa=True)[0].transpose(1, 2)

    q, k, v, d_out = inputs = make_inputs(device)
    compiled = torch.compile(five_dimensions, fullgraph=True, backend="aot_eager")
    results = differentiate(compiled, q.float(), k.float(), v.float(), d_out)
    assert results["out"].dtype == torch.bfloat16
    judge(results, inputs)


def test_changing_options_recompile_correctly(device):
    compiled = torch.compile(attention, fullgraph=True, backend="aot_eager")
    for left, scale in ((5, 0.1), (9, 0.2), (30, 0.3)):
        check(make_inputs(device), compiled, window=(left, 0), scale=scale)


def test_one_graph_serves_every_window(device):
    compiled = torch.compile(attention, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, left in (("default", 5), ("fail_on_recompile", 9)):
        with torch.compiler.set_stance(stance):
            check(make_inputs(device), compiled, window=(left, 0))


def test_broadcast_keys_of_any_length(device):
    q, k, v, d_out = make_inputs(device)
    compiled = torch.compile(
        lambda q, k, v: attention(q, k[:1].expand_as(k), v), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    results = differentiate(compiled, q, k, v, d_out)
    del results["dk"]  # summed over the batch
    judge(results, [q, k[:1].expand_as(k), v, d_out])


def test_a_refusal_keeps_its_message():
    compiled = torch.compile(attention, fullgraph=True, backend="eager")
    with pytest.raises(RuntimeError, match="dropout_p must be a number"):
        compiled(*make_inputs("cpu")[:3], dropout_p="0.1")


def test_features_with_their_gradients(device):
    compiled = torch.compile(attention, fullgraph=True, backend="aot_eager")
    bias = torch.randn(4, 70, 133, device=device, requires_grad=True)
    sinks = torch.randn(4, device=device, requires_grad=True)
    d_lse = torch.randn(2, 4, 70, device=device)
    check(make_inputs(device), compiled, bias=bias, sinks=sinks, softcap=5.0, dropout_p=0.2, d_lse=d_lse)


@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_compiled_dropout_draws_anew_and_backward_agrees(device, is_checkpointed):
    def twice(q, k, v):
        once = partial(attention, q, k, dropout_p=0.5)
        return [checkpoint(once, v, use_reentrant=False) if is_checkpointed else once(v) for _ in range(2)]

    q, k, _, d_out = make_inputs(device, batch=1, heads=(1, 1), lengths=(64, 64))
    v = torch.eye(64).to(q)[None, :, None].requires_grad_()  # so that O is the weights after dropout
    # Inductor rewrites the draw, and takes long to compile it, so only the harder case uses it.
    backend = "inductor" if is_checkpointed and device == "cpu" else "aot_eager"
    compiled = torch.compile(twice, fullgraph=True, backend=backend)
    runs = [compiled(q, k, v) for _ in range(2)]
    assert len({tuple(out.flatten().tolist()) for outs in runs for out in outs}) == 4
    for out, _ in runs:
        (dv,) = torch.autograd.grad(out, v, d_out)
        judge({"out": out, "dv": dv}, [q, k, v, d_out], dropout_p=0.5, kept=out.transpose(1, 2) != 0)


def test_a_mask_that_only_some_batch_axes_share():
    compiled = torch.compile(scaled_dot_product_attention, fullgraph=True, backend="aot_eager")
    inputs, mask = torch.randn(4, 2, 3, 2, 5, 8), torch.randn(3, 1, 5, 5, requires_grad=True)
    expected = differentiate(torch.nn.functional.scaled_dot_product_attention, *inputs, attn_mask=mask)
    torch.testing.assert_close(differentiate(compiled, *inputs, attn_mask=mask), expected)


def test_one_graph_serves_every_packing():
    def packed(q, k, v, starts, longest):
        sequences = {"seqstart_q": starts, "seqstart_k": starts}
        return attention(q, k, v, causal=True, max_seqlen_q=longest, max_seqlen_k=longest, **sequences)

    compiled = torch.compile(packed, fullgraph=True, dynamic=True, backend="aot_eager")
    for stance, starts, longest in (("default", [0, 9, 20], 11), ("fail_on_recompile", [0, 3, 4, 30], 26)):
        inputs = torch.randn(4, starts[-1], 2, 8).unbind()
        options = {"starts": torch.tensor(starts, dtype=torch.int32), "longest": longest}
        with torch.compiler.set_stance(stance):
            results = differentiate(compiled, *(x.clone() for x in inputs), **options)
        torch.testing.assert_close(results, differentiate(packed, *inputs, **options))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, inputs: make_fx(function)(*inputs)])
def test_other_tracers_record_the_op(trace):
    traced = trace(lambda q, k, v: attention(q, k, v), make_inputs("cpu")[:3])
    inputs = make_inputs("cpu")
    judge({"out": traced(*inputs[:3])}, inputs)


def test_the_ops_keep_pytorchs_contract():
    q, k, v, d_out = (x.transpose(1, 2) for x in make_inputs("cpu", hdims=(16, 8)))
    inputs = [q, k, v, torch.randn(70, 133), torch.randn(4)]
    options = Options(None, -1, 0, "top_left", None, True, features="bias sinks", has_bias_grad=True)
    forward, backward = torch.ops.ckplan.fmha_fwd, torch.ops.ckplan.fmha_bwd
    out, lse = forward(inputs, False, *options)
    learned = [x.detach().requires_grad_() for x in inputs]
    for op, arguments in ((forward, (learned, True)), (backward, ([*inputs, out, lse, d_out],))):
        assert set(torch.library.opcheck(op, (*arguments, *options)).values()) == {"SUCCESS"}
