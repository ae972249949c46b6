"""Attention under autograd's corners, autocast, checkpointing, threads, streams and graph capture."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.distributed._functional_collectives import AsyncCollectiveTensor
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


@pytest.mark.parametrize("wrapped", [0, 3], ids=["q", "d_out"])
def test_a_tensor_that_only_wraps_its_values(wrapped):
    inputs = make_inputs("cpu")
    given = [AsyncCollectiveTensor(x) if at == wrapped else x for at, x in enumerate(inputs)]
    judge(differentiate(attention, *given), inputs)


def test_a_saved_tensor_that_comes_back_changed_is_refused(device):
    q, k, v, d_out = make_inputs(device)
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.bfloat16, lambda packed: packed):
        out = attention(q.requires_grad_(), k, v)
    with pytest.raises(ckplan.Error, match=r"LSE as .*bfloat16.* needs .*float32"):
        out.backward(d_out)


@pytest.mark.parametrize(("position", "name"), [(3, "O"), (4, "LSE"), (5, "DO")])
def test_the_backward_op_refuses_a_short_tensor(position, name):
    q, k, v, d_out = make_inputs("cpu")
    tensors = [q, k, v, *attention(q, k, v, return_lse=True), d_out]
    tensors[position] = tensors[position][:1]
    with pytest.raises(ckplan.Error, match=rf"got {name} as \[1, .* needs \[2, "):
        torch.ops.ckplan.fmha_bwd(tensors, *_fmha.Options(None, -1, -1, "top_left", None, False))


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


@pytest.fixture
def set_num_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_any_thread_follows_pytorchs_thread_count(set_num_threads):
    x = torch.randn(1, 300, 6, 64)

    def threads_started():
        before = set(Path("/proc/self/task").iterdir())
        attention(x, x, x)
        return len(set(Path("/proc/self/task").iterdir()) - before)

    for count in (1, 3):
        set_num_threads(count)
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(threads_started).result() == count - 1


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
    """The backward plan is made to refuse."""

    def refusing_plan(op, *arguments, **attributes):
        if op == "fmha_bwd" and attributes["is_deterministic"]:
            raise ckplan.Error("no kernel has is_deterministic", "CK_ERROR_UNSUPPORTED")
        return ckplan.Plan(op, *arguments, **attributes)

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
