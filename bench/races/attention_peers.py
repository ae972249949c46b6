"""The ways in which PyTorch can do an attention problem."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from bench.accuracy import Features, score_offsets
from bench.problems.attention import SCORE_FEATURES, TABLE_FEATURES, Attention
from bench.races.attention_inputs import Inputs
from bench.races.flex import flex_work
from bench.races.race import Peer, compiler_settings
from bench.timing import Work

BACKENDS = {
    "cuda": {
        "cuDNN": SDPBackend.CUDNN_ATTENTION,
        "FA2": SDPBackend.FLASH_ATTENTION,
        "efficient": SDPBackend.EFFICIENT_ATTENTION,
    },
    "cpu": {"PyTorch": SDPBackend.FLASH_ATTENTION, "math": SDPBackend.MATH},
}
# The features that FlashAttention-2 has in PyTorch, where it takes packed sequences too.
FLASH_FEATURES = ("none", "dropout", "deterministic", "window")
FLEX_FEATURES = (*SCORE_FEATURES, *TABLE_FEATURES)
# SDPA can do these only with a table of all scores' offsets, which may have this many.
TABLED_FEATURES, MOST_TABLED = ("alibi", "window"), 1 << 27
HEAD_DIM_STEP = 8


def pytorch_peers(inputs: Inputs) -> dict[str, Peer]:
    problem, feature = inputs.problem, inputs.problem.feature
    peer = partial(Peer, has_same_results=feature != "dropout")
    settings = partial(attention_settings, feature == "deterministic")
    peers, heads_first = {}, inputs.heads_first()
    turned = partial(peer, arrange=heads_second)
    table = problem.queries * problem.keys * (problem.heads if feature == "alibi" else 1)
    lacks_table = feature in TABLED_FEATURES and table > MOST_TABLED and not is_window_of_cache(problem)
    if not (inputs.is_packed or lacks_table or feature in ("softcap", "sinks")):
        for name, backend in BACKENDS[inputs.device].items():
            peers[name] = turned(partial(sdpa_work, heads_first, backend), partial(settings, backend))
    if inputs.device == "cuda":
        if overflows_flash(problem):
            peers.pop("FA2", None)
        if feature == "window" or (inputs.is_packed and feature in FLASH_FEATURES):
            peers["FA2"] = peer(partial(flash_work, inputs), partial(settings, SDPBackend.FLASH_ATTENTION))
        if feature in ("none", "deterministic") and not inputs.is_packed:
            peers["FA3"] = peer(partial(flash3_work, inputs), is_usual=False)  # it doesn't come with PyTorch
        if feature in FLEX_FEATURES or (inputs.is_packed and feature != "dropout"):
            peers = {"FlexAttention": turned(partial(flex_work, heads_first), compiler_settings)} | peers
    return peers


def overflows_flash(problem: Attention) -> bool:
    """PyTorch 2.11's FA2 may index its padded sums of dQ in 32 bits, and a fault ends the process."""
    queries, dim = problem.queries + -problem.queries % 128, problem.dim + -problem.dim % 32
    return problem.direction == "backward" and problem.batch * problem.heads * queries * dim >= 1 << 31


def is_window_of_cache(problem: Attention) -> bool:
    """Then a slice of the cache needs no mask."""
    return problem.feature == "window" and problem.queries == 1 and problem.mask == "full"


def heads_second(results: list[Tensor]) -> list[Tensor]:
    """O, or the gradients of Q, K and V and then a feature's, in ckplan's order of axes."""
    return [x.transpose(-3, -2) for x in results[:3]] + results[3:]


@contextmanager
def attention_settings(is_deterministic: bool, backend: SDPBackend) -> Iterator[None]:
    # Without this, a deterministic peer would also fill every new tensor with NaN.
    torch._C._set_deterministic_fill_uninitialized_memory(not is_deterministic)
    torch._C._set_deterministic_algorithms(is_deterministic)
    try:
        with sdpa_kernel(backend):
            yield
    finally:
        torch._C._set_deterministic_algorithms(False)
        torch._C._set_deterministic_fill_uninitialized_memory(True)


def sdpa_work(inputs: Inputs, backend: SDPBackend) -> Work:
    problem, q, k, v = inputs.problem, inputs.q, inputs.k, inputs.v
    mask, is_causal = inputs.feature.get("bias"), problem.mask == "causal"
    if is_window_of_cache(problem):
        k, v = k[:, :, -problem.window - 1 :], v[:, :, -problem.window - 1 :]
    elif problem.feature == "boolean":  # SDPA would convert it in each call, and a model does so once
        mask = q.new_zeros(()).where(inputs.feature["bias"], -torch.inf)
    elif problem.feature in TABLED_FEATURES:
        mask = score_offsets(q, k, problem.bounds, problem.align, Features(**inputs.feature)).to(q.dtype)
    options: dict[str, Any] = {"attn_mask": mask, "is_causal": is_causal, "scale": problem.dim**-0.5}
    options["dropout_p"] = inputs.feature.get("dropout_p", 0.0)
    group = problem.heads // problem.heads_k
    attend: Callable[..., Tensor] = partial(scaled_dot_product_attention, enable_gqa=group > 1, **options)

    def with_repeated_heads(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k.repeat_interleave(group, 1), v.repeat_interleave(group, 1))

    lacks_groups = backend == SDPBackend.EFFICIENT_ATTENTION and group > 1
    function = with_repeated_heads if lacks_groups else attend
    return inputs.work(padded(function, q, k, v, needs_one_width=backend == SDPBackend.FLASH_ATTENTION))


def flash_work(inputs: Inputs) -> Work:
    """The op behind `varlen_attn`, which also has dropout, and windows for batches."""
    problem, starts = inputs.problem, inputs.starts
    arguments = starts, starts, problem.queries, problem.keys, inputs.feature.get("dropout_p", 0.0)
    options: dict[str, Any] = {"is_causal": problem.mask == "causal", "return_debug_mask": False}
    options["scale"] = problem.dim**-0.5
    if problem.feature == "window":
        options["window_size_left"], options["window_size_right"] = problem.bounds
    flash = torch.ops.aten._flash_attention_forward.default

    def attend(q: Tensor, k: Tensor, v: Tensor) -> Any:
        return flash(q, k, v, *arguments, **options)[0]

    return inputs.work(padded(attend, inputs.q, inputs.k, inputs.v, needs_one_width=True))


def flash3_work(inputs: Inputs) -> Work:
    problem = inputs.problem
    attend = partial(
        import_module("flash_attn_interface").flash_attn_func,
        softmax_scale=problem.dim**-0.5,
        causal=problem.mask == "causal",
        deterministic=problem.feature == "deterministic",
    )
    return inputs.work(padded(attend, inputs.q, inputs.k, inputs.v, needs_one_width=False))


def padded(
    attend: Callable[..., Tensor], q: Tensor, k: Tensor, v: Tensor, needs_one_width: bool
) -> Callable[[], Tensor]:
    """Pads head dimensions that the peer can't take with zeros in each call, as its user would."""
    dim, dim_v = q.shape[-1], v.shape[-1]
    step = HEAD_DIM_STEP if q.is_cuda else 1
    wide, wide_v = dim + -dim % step, dim_v + -dim_v % step
    if needs_one_width:
        wide = wide_v = max(wide, wide_v)
    if (wide, wide_v) == (dim, dim_v):
        return partial(attend, q, k, v)

    def widen(x: Tensor, width: int) -> Tensor:
        return x if x.shape[-1] == width else pad(x, (0, width - x.shape[-1]))

    if not k.requires_grad:  # a cache, which would be kept padded
        k, v = widen(k, wide), widen(v, wide_v)
    return lambda: attend(widen(q, wide), widen(k, wide), widen(v, wide_v))[..., :dim_v]
