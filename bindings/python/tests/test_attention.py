"""ckplan.torch.attention: its results, layouts and refusals."""

import pytest
import torch

import ckplan
from attention_cases import check, differentiate, judge, make_inputs
from ckplan.torch import attention
from views import shifted


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True},
        {"causal": True, "align": "top_left"},
        {"window": (17, 5)},
        {"window": (30, 9), "causal": True, "align": "top_left"},
        {"scale": 0.3},
        {"scale": -0.2, "causal": True},
        {"scale": 0, "causal": True},
    ],
    ids=str,
)
def test_options(device, dtype, options):
    check(make_inputs(device, dtype), **options)


def test_float32_on_the_cpu():
    check(make_inputs("cpu", torch.float32), causal=True)


@pytest.mark.parametrize(
    "sizes",
    [
        {"lengths": (1, 1)},
        {"lengths": (257, 129)},
        {"hdims": (128, 128), "heads": (3, 3), "lengths": (300, 300)},
        {"hdims": (72, 48), "heads": (9, 3)},
        {"hdims": (1, 1)},
        {"batch": 0},
        {"lengths": (0, 5)},
        {"lengths": (5, 0)},
    ],
    ids=str,
)
def test_sizes(device, sizes):
    check(make_inputs(device, **sizes), causal=True)


VIEWS = {
    "heads first": lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
    "length first": lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
    "channels first": lambda x: x.transpose(1, 3).contiguous().transpose(1, 3),
    "one of three packed": lambda x: torch.stack([x, x, x], 2)[:, :, 1],
    "every other channel": lambda x: x.repeat_interleave(2, -1)[..., ::2],
    "broadcast batch": lambda x: x[:1].expand_as(x),
    "aligned to one element": shifted,
    "lazily negated": torch._neg_view,
}


@pytest.mark.parametrize("view", VIEWS)
def test_views(device, view):
    inputs = make_inputs(device)
    check(inputs)  # its plans must not serve the view
    check([VIEWS[view](tensor) for tensor in inputs])


def test_gradient_of_a_sum_is_one_broadcast_value(device):
    q, k, v, d_out = make_inputs(device)
    check([q, k, v, d_out.new_ones(()).expand_as(d_out)])


@pytest.mark.parametrize("view", ["heads first", "length first"])
def test_results_are_laid_out_like_the_inputs(device, view):
    q, k, v, d_out = (VIEWS[view](tensor) for tensor in make_inputs(device))
    results = differentiate(attention, q, k, v, d_out)
    assert [each.stride() for each in results.values()] == [each.stride() for each in (q, q, k, v)]


def test_views_are_not_copied():
    inputs = [shifted(VIEWS["heads first"](tensor)).transpose(1, 2) for tensor in make_inputs("cpu")]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], acc_events=True) as profile:
        differentiate(ckplan.torch.scaled_dot_product_attention, *inputs, enable_gqa=True)
    names = {event.name for event in profile.events()}
    assert "AttentionBackward" in names
    assert "aten::copy_" not in names


TENSOR = torch.zeros(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q, k, v: attention(q[0], k, v), "4 dimensions"),
        (lambda q, k, v: attention(q[:1], k, v), r"one batch size, but q is \[1, 70, 4, 64\]"),
        (lambda q, k, v: attention(q, k[..., :32], v), "one head dimension"),
        (lambda q, k, v: attention(q, k[:, :9], v), "one length"),
        (lambda q, k, v: attention(q[:, :, :3], k, v), "must divide"),
        (lambda q, k, v: attention(q, k.half(), v), "one dtype, but have torch.bfloat16, torch.float16"),
        (lambda q, k, v: attention(q, k, v.to("meta")), "one device, but .* meta"),
        (lambda q, k, v: attention(q.to("meta"), k.to("meta"), v.to("meta")), "on meta"),
        (lambda q, k, v: attention(q.double(), k.double(), v.double()), "torch.float64"),
        (lambda q, k, v: attention(q, k, v.repeat(1, 1, 1, 5)), "hdim_v.* 320"),
        (lambda q, k, v: attention(q, None, v), "k must be a torch.Tensor"),
        (lambda q, k, v: attention(q, k, v.to_sparse()), "v is nested or sparse"),
        (lambda q, k, v: attention(q, k, v, align="left"), "align is 'left'"),
        (lambda q, k, v: attention(q, k, v, window=5), "pair of integers"),
        (lambda q, k, v: attention(q, k, v, window=(1.5, 0)), "pair of integers"),
        (lambda q, k, v: attention(q, k, v, window=(3, -2), causal=True), "at least 0"),
        (lambda q, k, v: attention(q, k, v, scale=TENSOR), "scale must be a number"),
        (lambda q, k, v: attention(q, k, v, scale=torch.nan), "finite"),
    ],
)
def test_bad_arguments_are_named(device, call, message):
    with pytest.raises(ckplan.Error, match=message):
        call(*make_inputs(device)[:3])


def test_float32_on_a_gpu_is_refused(gpu):
    with pytest.raises(ckplan.Error, match=r"float32 on cuda.*autocast"):
        attention(*make_inputs(gpu, torch.float32)[:3])


@pytest.mark.parametrize("name", ["out", "lse", "dq", "dk", "dv"])
@pytest.mark.parametrize("fault", [0.25, torch.nan])
def test_the_judge_notices_one_wrong_element(name, fault):
    inputs = make_inputs("cpu")
    wrong = check(inputs)[name].detach().clone()
    wrong.view(-1)[-1] += fault
    with pytest.raises(AssertionError, match=f"{name} is off"):
        judge({name: wrong}, inputs)
