"""ckplan.torch.scaled_dot_product_attention against the meaning of PyTorch's."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import ckplan
from attention_cases import SEED, differentiate
from bench.accuracy import check_attention
from bench.dropout import kept_scores
from ckplan.torch import scaled_dot_product_attention as sdpa

torch_sdpa = torch.nn.functional.scaled_dot_product_attention


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("heads_k", [6, 2])
def test_results(device, is_causal, heads_k):
    shapes = [(2, 6, 50, 64), (2, heads_k, 90, 64), (2, heads_k, 90, 64), (2, 6, 50, 64)]
    inputs = [torch.randn(shape).to(device, torch.bfloat16) for shape in shapes]
    results = differentiate(sdpa, *inputs, is_causal=is_causal, scale=0.2, enable_gqa=heads_k != 6)
    check_attention(results, *inputs, window=(-1, 0 if is_causal else -1), scale=0.2)


@pytest.mark.parametrize(
    ("q", "k", "v", "enable_gqa"),
    [
        ((), (), (), False),
        ((3,), (3,), (3,), False),
        ((0,), (0,), (0,), False),
        ((2, 3), (2, 3), (2, 3), False),
        ((2, 2, 3), (2, 2, 3), (2, 2, 3), False),
        ((2, 3), (1, 3), (1, 3), False),
        ((2, 3), (2, 1), (2, 1), False),
        ((1, 1), (2, 3), (2, 3), False),
        ((3,), (2, 1, 3), (), False),
        ((4,), (2,), (2,), True),
        ((2, 3, 4), (2, 1, 2), (2, 1, 2), True),
        ((2, 12), (2, 2), (2, 3), True),
    ],
)
def test_leading_dimensions_mean_what_they_do_in_pytorch(q, k, v, enable_gqa):
    inputs = [torch.randn(*q, 5, 8), torch.randn(*k, 7, 8), torch.randn(*v, 7, 4)]
    options = {"is_causal": True, "enable_gqa": enable_gqa}
    d_out = torch.randn_like(torch_sdpa(*inputs, **options))
    ours, theirs = (differentiate(each, *inputs, d_out, **options) for each in (sdpa, torch_sdpa))
    torch.testing.assert_close(ours, theirs)


def test_a_mask_with_dropout(device):
    inputs = [torch.randn(2, 3, length, 64).to(device, torch.bfloat16) for length in (50, 90, 90, 50)]
    mask = torch.rand(2, 1, 50, 90, device=device) < 0.8
    torch.manual_seed(SEED)
    results = differentiate(sdpa, *inputs, attn_mask=mask, dropout_p=0.2)
    kept = kept_scores(*(x.transpose(1, 2) for x in inputs[:2]), SEED, dropout_p=0.2)
    check_attention(results, *inputs, bias=mask, dropout_p=0.2, kept=kept)


def assert_same_as_pytorch(leading, **options):
    inputs = [torch.randn(*leading, *shape) for shape in ((5, 8), (7, 8), (7, 4), (5, 4))]
    ours = differentiate(sdpa, *inputs, **options)
    with sdpa_kernel(SDPBackend.MATH):
        torch.testing.assert_close(ours, differentiate(torch_sdpa, *inputs, **options))


@pytest.mark.parametrize("kind", ["boolean", "float", "learned", "expanded"])
@pytest.mark.parametrize(
    ("leading", "shape"),
    [
        ((), (5, 7)),
        ((3,), (3, 1, 7)),
        ((2, 3), (7,)),
        ((2, 3), (5, 1)),
        ((2, 3), (2, 1, 1, 7)),
        ((2, 4, 3), (3, 5, 7)),
        ((2, 4, 3), (2, 4, 1, 5, 7)),
        ((2, 4, 3), (2, 1, 3, 5, 7)),
        ((2, 4, 3), (4, 1, 1, 7)),
        ((2, 3, 2, 1), (2, 1, 2, 1, 5, 7)),
    ],
    ids=str,
)
def test_masks_mean_what_they_do_in_pytorch(leading, shape, kind):
    mask = (
        torch.rand(shape) < 0.7 if kind == "boolean" else torch.randn(shape, requires_grad=kind == "learned")
    )
    assert_same_as_pytorch(leading, attn_mask=mask.expand(*leading, 5, 7) if kind == "expanded" else mask)


@pytest.mark.compile
@pytest.mark.parametrize("name", ["causal_upper_left", "causal_lower_right"])
def test_pytorchs_causal_bias(name):
    from torch.nn.attention import bias

    q, k, v = (torch.randn(2, 3, length, 8) for length in (5, 7, 7))
    mask = getattr(bias, name)(5, 7)
    torch.testing.assert_close(sdpa(q, k, v, mask), torch_sdpa(q, k, v, mask))


def test_dropping_everything():
    assert_same_as_pytorch((2, 3), dropout_p=1.0)


def test_an_empty_batch_gives_the_mask_no_gradient():
    x, mask = torch.randn(0, 2, 3, 5, 8), torch.randn(2, 1, 5, 5, requires_grad=True)
    assert not differentiate(sdpa, x, x, x, x, attn_mask=mask)["dattn_mask"].any()


@pytest.mark.parametrize("shape", [(256,), (2, 1, 1, 256, 256), (4, 1, 1, 256)], ids=str)
def test_a_broadcast_mask_is_not_copied_out(shape):
    x = torch.randn(2, 4, 3, 256, 2)
    mask = torch.randn(shape).expand(2, 4, 3, 256, 256)
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True, acc_events=True) as profile:
        sdpa(x, x, x, mask)
    assert max(event.cpu_memory_usage for event in profile.events()) == x.nbytes


def test_the_usual_model_code_needs_no_copy(device):
    packed = torch.randn(2, 40, 3, 4, 64, device=device, dtype=torch.bfloat16)
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    assert sdpa(q, k, v).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sdpa(x, x, x, torch.ones(5, 4) > 0), r"attn_mask has shape \[5, 4\].*\[3, 4, 5, 5\]"),
        (lambda x: sdpa(x[0], x[0], x[0], x[..., :5]), r"attn_mask has shape.*scores' \[4, 5, 5\]"),
        (lambda x: sdpa(x, x, x, torch.ones(5, 5).long()), "attn_mask is torch.int64"),
        (lambda x: sdpa(x, x, x, None, 1.5), "dropout_p is 1.5"),
        (lambda x: sdpa(x, x[:, :2], x[:, :2]), "enable_gqa=True"),
        (lambda x: sdpa(x, x[:, :3], x[:, :3], enable_gqa=True), "must divide"),
        (lambda x: sdpa(x, x[:, :0], x, enable_gqa=True), "both have heads"),
        (lambda x: sdpa(x, x[:2], x[:2]), r"must broadcast.*key \[2, 4, 5, 8\]"),
        (lambda x: sdpa(x, x, x[:, :, :3]), r"one length.*\[batch, heads, length"),
        (lambda x: sdpa(x[0, 0, 0], x, x), "at least 2 dimensions"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ckplan.Error, match=message):
        call(torch.randn(3, 4, 5, 8))
