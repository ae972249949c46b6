"""Dropout: its results, and where its randomness comes from."""

from functools import partial

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from attention_cases import SEED, check, differentiate, judge, make_inputs
from bench.dropout import kept_scores
from ckplan.torch import attention


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_results_and_rate(device, rate, causal):
    inputs = make_inputs(device, lengths=(150, 200))
    check(inputs, dropout_p=rate, causal=causal)
    dropped = ~kept_scores(*inputs[:2], SEED, dropout_p=rate)
    assert dropped.float().mean().item() == pytest.approx(rate, rel=0.02)


def test_it_follows_the_seed_and_draws_anew(device):
    def two_calls(seed):
        torch.manual_seed(seed)
        return [attention(q, k, v, dropout_p=0.5) for _ in range(2)]

    q, k, v, _ = make_inputs(device)
    first, second = two_calls(1)
    assert not first.equal(second)
    assert not first.equal(two_calls(2)[0])
    torch.testing.assert_close(two_calls(1), [first, second], rtol=0, atol=0)


def test_without_dropout_nothing_is_drawn():
    q, k, v, _ = make_inputs("cpu")
    state = torch.get_rng_state()
    attention(q, k, v, dropout_p=0)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_repeats_the_decisions(device, use_reentrant):
    q, k, v, d_out = inputs = make_inputs(device)
    function = partial(attention, dropout_p=0.5)
    torch.manual_seed(SEED)
    out = checkpoint(function, *(x.requires_grad_() for x in (q, k, v)), use_reentrant=use_reentrant)
    torch.manual_seed(SEED + 1)
    out.backward(d_out)
    results = {"out": out, "dq": q.grad, "dk": k.grad, "dv": v.grad}
    judge(results, inputs, dropout_p=0.5, kept=kept_scores(q, k, SEED, dropout_p=0.5))


def test_a_stream_and_then_a_graph_that_draws_anew(gpu):
    def judged_decisions(results):
        kept = results["out"].transpose(1, 2) != 0
        assert kept.float().mean().item() == pytest.approx(0.5, abs=0.02)
        judge(results, inputs, dropout_p=0.5, kept=kept)
        return kept

    q, k, v, d_out = inputs = make_inputs(gpu, lengths=(150, 64))
    v.copy_(torch.eye(64)[:, None])  # so that O is the weights after dropout
    run = partial(differentiate, attention, dropout_p=0.5)
    run(*inputs)  # a first launch loads the kernel, which may wait for every stream
    late_q = torch.full_like(q, torch.nan)
    torch.cuda.synchronize()

    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
        results = run(late_q.copy_(q), k, v, d_out)
    torch.cuda.synchronize()
    drawn = [judged_decisions(results)]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        results = run(*inputs)
    for _ in range(3):
        graph.replay()
        kept = judged_decisions(results)
        assert not any(map(kept.equal, drawn))
        drawn.append(kept)
