"""Hyper-connections under autocast, checkpointing, graph capture and the compiler."""

from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ckplan.torch
from bench.mhc_accuracy import check_projection, gradients
from ckplan.torch import mhc_project
from mhc_cases import chain, check, d_outputs_of, inputs_of, layer, only_ours, post_pre
from mixture_of_experts import captured


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_autocast_keeps_the_streams_type_and_the_weights_precision(device, dtype):
    inputs = inputs_of(device, dtype=dtype)
    inputs["y"] = inputs["y"].detach().to(torch.bfloat16 if dtype == torch.float32 else torch.float32)
    formula = only_ours(torch.autocast(device, torch.bfloat16), layer)
    outputs = formula(ckplan.torch, **inputs)
    assert [each.dtype for each in outputs.values()] == [dtype, torch.float32, torch.float32, dtype]
    check(formula, inputs)


def test_autocast_casts_the_projections_operands(device):
    x, phi = torch.randn(9, 32, device=device), torch.randn(32, 8, device=device)
    with torch.autocast(device, torch.bfloat16):
        out = mhc_project(x.bfloat16(), phi, 2)
    check_projection(out, x.bfloat16(), phi.bfloat16(), 2)


def in_stages(wrap):
    """Three layers. The states cross the borders of the middle one, which `wrap` gets."""

    def middle(ops, y, state, *parameters):
        return post_pre(ops, y.tanh(), state, *parameters)

    def formula(ops, x, y, **parameters):
        u, state = ops.mhc_pre(x, **parameters)
        u, state = (wrapped if ops is ckplan.torch else middle)(ops, u, state, *parameters.values())
        return {"out": ops.mhc_post(u * y, state)}

    wrapped = wrap(middle)
    return formula


def test_a_checkpoint_takes_and_returns_a_state(device):
    check(in_stages(lambda middle: partial(checkpoint, middle, use_reentrant=False)), inputs_of(device))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_around_whole_layers(device, use_reentrant):
    def outputs(*inputs):
        return tuple(chain(ckplan.torch, *inputs).values())

    inputs = inputs_of(device)
    d_outputs = d_outputs_of(chain, inputs)
    expected = gradients(chain(ckplan.torch, **inputs), inputs, d_outputs)
    found = checkpoint(outputs, *inputs.values(), use_reentrant=use_reentrant)
    torch.autograd.backward(found, list(d_outputs.values()))
    torch.testing.assert_close({f"d{name}": each.grad for name, each in inputs.items()}, expected)


# On Hopper the larger size takes cooperative launches.
@pytest.mark.parametrize(("tokens", "channels"), [(33, 256), (2051, 4096)])
def test_a_captured_graph_follows_new_inputs(gpu, tokens, channels):
    def results():
        leaves = {name: each.detach().requires_grad_() for name, each in inputs.items()}
        outputs = chain(ckplan.torch, **leaves)
        return [outputs["out"].detach(), *gradients(outputs, leaves, d_outputs).values()]

    inputs = inputs_of(gpu, (tokens,), 4, channels, torch.bfloat16)
    d_outputs = d_outputs_of(chain, inputs)
    replay = captured(results)
    for _ in range(2):
        inputs["x"].detach().normal_()
        assert all(map(torch.equal, replay(), results()))


def test_a_stream_with_few_multiprocessors(gpu):
    """There the teams of Hopper's one-pass kernels don't fit."""
    context = torch.cuda.green_contexts.GreenContext.create(num_sms=16)
    with torch.cuda.stream(context.Stream()):
        inputs = inputs_of(gpu, (2000,), 4, 4096, torch.bfloat16)
        check(chain, inputs)
        with torch.no_grad():
            graph, expected = torch.cuda.CUDAGraph(), chain(ckplan.torch, **inputs)["out"]
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                replayed = chain(ckplan.torch, **inputs)["out"]
        graph.replay()
        torch.testing.assert_close(replayed, expected)


@torch.no_grad()
def test_a_green_context_that_is_current(gpu):
    """PyTorch then works on that context's null stream, which is not the primary context's."""
    context = torch.cuda.green_contexts.GreenContext.create(num_sms=16)
    inputs = inputs_of(gpu, (2000,), 4, 4096, torch.bfloat16)
    late = torch.full_like(inputs["x"], torch.nan)
    torch.cuda.synchronize()
    with torch.cuda.stream(context.Stream()):
        expected = chain(ckplan.torch, **inputs)["out"].cpu()
    context.set_context()
    try:
        chain(ckplan.torch, **inputs)  # loading a kernel and allocating may wait for the device
        torch.cuda._sleep(100_000_000)
        late.copy_(inputs["x"])
        found = chain(ckplan.torch, **inputs | {"x": late})["out"].cpu()
    finally:
        context.pop_context()
    torch.testing.assert_close(found, expected)


@pytest.mark.compile
@pytest.mark.usefixtures("fresh_compiler")
class TestCompiled:
    def test_one_graph_serves_every_length(self, device):
        formula = only_ours(partial(torch.compile, fullgraph=True, dynamic=True, backend="aot_eager"), chain)
        for stance, tokens in (("default", (2, 9)), ("fail_on_recompile", (5, 13))):
            with torch.compiler.set_stance(stance):
                check(formula, inputs_of(device, tokens))

    def test_inductor_under_autocast(self, device):
        def wrap(formula):
            return torch.autocast(device, torch.bfloat16)(torch.compile(formula, fullgraph=True))

        check(only_ours(wrap, layer), inputs_of(device))

    def test_a_graph_takes_and_returns_a_state(self, device):
        check(in_stages(partial(torch.compile, fullgraph=True, backend="aot_eager")), inputs_of(device))

    def test_the_op_keeps_pytorchs_contract(self):
        """As a collapse, since another layer's link holds no values to compare."""
        x, y, *parameters = inputs_of("cpu", is_collapse=True).values()
        operands = [x, y, torch.rand(2, 9, 4), torch.rand(2, 9, 4, 4)]
        report = torch.library.opcheck(torch.ops.ckplan.mhc, (operands, parameters, 1, 1e-6, 1e-6, True))
        assert set(report.values()) == {"SUCCESS"}

    def test_the_projection(self, device):
        x, phi = torch.randn(2, 9, 32, device=device), torch.randn(32, 8, device=device, requires_grad=True)
        out = torch.compile(mhc_project, fullgraph=True, backend="aot_eager")(x, phi, 2, alpha=(1, 2, 3))
        check_projection(out, x, phi, 2, alpha=(1, 2, 3))
