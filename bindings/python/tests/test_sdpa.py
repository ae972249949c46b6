"""ckplan.torch.scaled_dot_product_attention against the meaning of PyTorch's."""

import pytest
import torch

import ckplan
from attention_cases import differentiate
from bench.accuracy import check_attention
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


def test_the_usual_model_code_needs_no_copy(device):
    packed = torch.randn(2, 40, 3, 4, 64, device=device, dtype=torch.bfloat16)
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    assert sdpa(q, k, v).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sdpa(x, x, x, torch.ones(5, 5, dtype=torch.bool)), "attn_mask"),
        (lambda x: sdpa(x, x, x, None, 0.1), "dropout_p"),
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
