"""Attention under autograd's corners, autocast, checkpointing, threads, streams and graph capture."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import ckplan
from attention_cases import check, differentiate, judge, make_inputs
from ckplan.torch import _fmha, attention, recorded_kernels


def test_a_second_derivative_is_refused(device):
    q, k, v, d_out = inputs = make_inputs(device)
    (dq,) = torch.autograd.grad(attention(q.requires_grad_(), k, v), q, d_out, create_graph=True)
    judge({"dq": dq}, inputs)
    with pytest.raises(ckplan.Error, match="only once"):
        (dq.sum() + q.sum()).backward()


def test_other_kinds_of_differentiation_are_refused():
    q, k, v, _ = make_inputs("cpu")
    with pytest.raises(ckplan.Error, match=r"torch\.func"):
        torch.vmap(attention)(q[None], k[None], v[None])
    with forward_ad.dual_level(), pytest.raises(ckplan.Error, match="forward-mode"):
        attention(torch._make_dual(q, q, 0), k, v)


def test_inference_mode(device):
    with torch.inference_mode():
        inputs = make_inputs(device)
        judge({"out": attention(*inputs[:3])}, inputs)


def test_autocast_casts_mixed_inputs(device):
    q, k, v, d_out = inputs = make_inputs(device)
    function = torch.autocast(device, torch.bfloat16)(attention)
    results = differentiate(function, q.float(), k.float(), v, d_out)
    assert [each.dtype for each in results.values()] == [q.dtype, torch.float32, torch.float32, q.dtype]
    judge(results, inputs)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_runs_forward_again(device, use_reentrant):
    q, k, v, d_out = inputs = make_inputs(device)
    with recorded_kernels() as kernels:
        out = checkpoint(attention, *(x.requires_grad_() for x in (q, k, v)), use_reentrant=use_reentrant)
        out.backward(d_out)
    assert len(kernels) == 3
    assert kernels[0] == kernels[1] != kernels[2]
    judge({"out": out, "dq": q.grad, "dk": k.grad, "dv": v.grad}, inputs)


def test_threads_share_a_plan(device):
    problems = [make_inputs(device) for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda inputs: differentiate(attention, *inputs), problems))
    for results, inputs in zip(answers, problems, strict=True):
        judge(results, inputs)


def test_the_plan_cache_is_used_and_bounded():
    x = torch.ones(1, 1, 1, 1)
    _fmha.prepare.cache_clear()
    for scale in [0, *range(_fmha.CACHED_PLANS + 5)]:
        attention(x, x, x, scale=scale)
    usage = _fmha.prepare.cache_info()
    assert (usage.hits, usage.currsize) == (1, _fmha.CACHED_PLANS)


@pytest.fixture
def use_deterministic_algorithms():
    # The public function also imports the compiler, which takes seconds.
    yield torch._C._set_deterministic_algorithms
    torch._C._set_deterministic_algorithms(False)


def test_the_cpu_is_deterministic(use_deterministic_algorithms):
    inputs = make_inputs("cpu")
    first = differentiate(attention, *inputs, deterministic=True)
    use_deterministic_algorithms(True)
    torch.testing.assert_close(differentiate(attention, *inputs), first, rtol=0, atol=0)


@pytest.fixture
def inputs_without_determinism(device, monkeypatch):
    """On the CPU, the backward plan is made to refuse as Hopper's does."""

    def refusing_plan(op, *arguments, **attributes):
        if op == "fmha_bwd" and attributes["is_deterministic"]:
            raise ckplan.Error("no kernel has is_deterministic", "CK_ERROR_UNSUPPORTED")
        return ckplan.Plan(op, *arguments, **attributes)

    if device == "cpu":
        _fmha.prepare.cache_clear()
        monkeypatch.setattr(_fmha, "Plan", refusing_plan)
    return make_inputs(device)


def test_determinism_that_cannot_be_had(inputs_without_determinism, use_deterministic_algorithms):
    run = partial(differentiate, attention, *inputs_without_determinism)
    use_deterministic_algorithms(True)
    with pytest.raises(ckplan.Error, match=r"use_deterministic_algorithms\(True\) can't be met"):
        run()
    declined = run(deterministic=False)

    use_deterministic_algorithms(True, warn_only=True)
    with pytest.warns(UserWarning, match="can't be met"):
        warned = run()
    with pytest.raises(ckplan.Error, match="deterministic=True can't be met"):
        run(deterministic=True)

    use_deterministic_algorithms(False)
    judge(declined, inputs_without_determinism)
    judge(warned, inputs_without_determinism)


def test_work_is_ordered_with_the_current_stream(gpu):
    inputs = make_inputs(gpu)
    check(inputs)  # a first launch loads the kernel, which may wait for every stream
    late = [torch.full_like(tensor, torch.nan) for tensor in inputs]
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        for target, source in zip(late, inputs, strict=True):
            target.copy_(source)
        results = differentiate(attention, *late)
    torch.cuda.synchronize()
    judge(results, inputs)


def test_graph_capture(gpu):
    static = make_inputs(gpu)
    check(static, causal=True)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = differentiate(attention, *static, causal=True)
    for _ in range(2):
        for tensor in static:
            tensor.normal_()
        graph.replay()
        judge(results, static, causal=True)
