"""Attention under torch.compile and other tracers, which go through the custom ops."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import ckplan
from attention_cases import check, differentiate, judge, make_inputs
from ckplan.torch import attention, scaled_dot_product_attention

pytestmark = pytest.mark.compile


@pytest.fixture(autouse=True)
def _fresh_compiler():
    # The cache on disk doesn't notice a change to a custom op's Python code.
    with torch.compiler.config.patch(force_disable_caches=True):
        yield
    torch.compiler.reset()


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
    with pytest.raises(RuntimeError, match="the argument dropout_p is not supported"):
        compiled(*make_inputs("cpu")[:3], dropout_p=0.1)


def test_a_gradient_into_lse_is_refused(device):
    q, k, v, _ = make_inputs(device)
    compiled = torch.compile(attention, fullgraph=True, backend="aot_eager")
    _, lse = compiled(q.requires_grad_(), k, v, return_lse=True)
    with pytest.raises(ckplan.Error, match="LSE from return_lse"):
        lse.sum().backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace.*deprecated")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, inputs: make_fx(function)(*inputs)])
def test_other_tracers_record_the_op(trace):
    traced = trace(lambda q, k, v: attention(q, k, v), make_inputs("cpu")[:3])
    inputs = make_inputs("cpu")
    judge({"out": traced(*inputs[:3])}, inputs)


def test_the_ops_keep_pytorchs_contract():
    q, k, v, d_out = (x.transpose(1, 2) for x in make_inputs("cpu", hdims=(16, 8)))
    options = (None, -1, 0, "top_left", None, True)
    forward, backward = torch.ops.ckplan.fmha_fwd, torch.ops.ckplan.fmha_bwd
    saved = (q, k, v, *forward(q, k, v, *options))
    for op, tensors in ((forward, (q, k, v)), (backward, (*saved, d_out, None))):
        assert set(torch.library.opcheck(op, (*tensors, *options)).values()) == {"SUCCESS"}
