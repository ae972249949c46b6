"""examples/mixture_of_experts.py."""

import pytest
import torch

from mixture_of_experts import MixtureOfExperts, captured, train


def every_expert_on_every_token(layer, x):
    """The same layer in plain PyTorch."""
    scores = layer.router(x)
    weights = scores.where(scores >= scores.topk(layer.top_k).values[:, -1:], -torch.inf).softmax(-1)
    return torch.einsum("te,etw->tw", weights, torch.nn.functional.gelu(x @ layer.up) @ layer.down)


def output_and_gradients(function, layer, x):
    x = x.detach().requires_grad_()
    out = function(layer, x)
    gradients = torch.autograd.grad(out.square().sum() / len(x), [x, *layer.parameters()])
    return torch.cat([each.flatten() for each in (out.detach(), *gradients)])


def assert_plain(found, layer, x):
    torch.testing.assert_close(found, output_and_gradients(every_expert_on_every_token, layer, x))


@pytest.mark.parametrize("tokens", [1, 333])
def test_it_matches_plain_pytorch(device, tokens):
    layer, x = MixtureOfExperts(24, 40, 6, 2).to(device), torch.randn(tokens, 24, device=device)
    assert_plain(output_and_gradients(MixtureOfExperts.forward, layer, x), layer, x)


def test_a_captured_layer_routes_each_batch_anew(gpu):
    layer, x = MixtureOfExperts(24, 40, 6, 2).to(gpu), torch.randn(333, 24, device=gpu)
    replay = captured(lambda: output_and_gradients(MixtureOfExperts.forward, layer, x))
    for _ in range(2):
        x.normal_()
        assert_plain(replay(), layer, x)


def test_the_loss_falls(device):
    losses = train(device, steps=30, tokens=200)
    assert losses[-1] < losses[0] / 2
