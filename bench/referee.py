"""Checks problems and times them, on one device and in one process."""

import gc
import platform
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from itertools import starmap
from math import inf
from typing import Any, TypeVar

import torch
from torch import Tensor

import ckplan.torch
from bench.forcing import forced_kernel
from bench.races import race_of
from bench.races.race import Peer, Race
from bench.results import Entry, Failure, Objections, Outcome, Result, Times
from bench.timing import FLUSH_BYTES, Clock, Clocks, Work, compare, graph_of

Answer = TypeVar("Answer")

# A peer's results may differ from ours by this share of their norm. It only tells one job from another.
DISAGREEMENT = 0.1
# A peer is timed no further once a call takes this many times the best one's time, and these seconds more.
HOPELESS_FACTOR, HOPELESS_SECONDS = 1.5, 100e-6
# Calls so long that four pairs of them take more than this get fewer turns.
LONG_SECONDS = {"cuda": 0.02, "cpu": 2.0}


class Referee:
    """Whatever goes wrong with one problem is its `Failure`, and doesn't end the run."""

    def __init__(self, device: str, seconds: float) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise SystemExit("PyTorch finds no GPU")
        self.device, self.seconds, self.clocks = device, seconds, Clocks(torch.device(device))
        # A graph can't be captured on the default stream, and a backward pass runs where forward did.
        self.stream = torch.cuda.Stream() if device == "cuda" else None

    def setup(self) -> dict[str, str]:
        return describe_machine(self.device)

    def admit(self, entry: Entry, is_alone: bool = False) -> Objections | Failure:
        """Checks ckplan, and finds the peers that run and agree with it. Whatever needs it is compiled.

        A peer that runs out of memory drops out only if no other process was at work.
        """
        return self.with_race(entry, partial(objections_to_peers, entry, is_alone))

    def time(self, entry: Entry, objections: Objections) -> Outcome:
        """Without peers, ckplan races itself."""
        return self.with_race(entry, partial(self.run, entry, objections))

    def with_race(self, entry: Entry, use: Callable[[Race], Answer]) -> Answer | Failure:
        forced = {"split_k": entry.split_k} if entry.split_k else {}
        answer: Answer | Failure
        try:
            with torch.cuda.stream(self.stream), forced_kernel(entry.kernel, **forced):
                answer = use(race_of(entry.problem, self.device))
        except Exception as cause:
            answer = Failure(entry, " ".join(str(cause).split()) or type(cause).__name__)
        self.clocks.wait()  # raises after a fault on the GPU, since nothing more would run in this process
        if self.stream and torch.cuda.memory_allocated() > 3 * FLUSH_BYTES:
            gc.collect()  # slow, but the compiler leaves tensors in cycles
        torch.cuda.empty_cache()  # for the other processes
        return answer

    def run(self, entry: Entry, objections: Objections, race: Race) -> Result:
        with ckplan.torch.recorded_kernels() as recorded:
            race.ours()
        kernels = recorded or [race.kernel]
        if not any(kernel.startswith(entry.kernel) for kernel in kernels):
            raise RuntimeError(f"no kernel whose name starts with {entry.kernel!r} takes this problem")
        peers = {name: race.peers[name] for name, why in objections.items() if not why}
        times: list[tuple[Times, Times]] = []
        for name, peer in (peers or {"itself": Peer(lambda: race.ours)}).items():
            with peer.settings():
                times += self.heat(race.ours, name, peer, min((each.peer for each, _ in times), default=inf))
        device, python = (min(each, key=lambda x: x.ratio) for each in zip(*times, strict=True))
        dropped = {name: why for name, why in objections.items() if why}
        return Result(entry, " + ".join(kernels), device, python, dropped)

    def heat(self, ours: Work, name: str, peer: Peer, best: float) -> list[tuple[Times, Times]]:
        """The times on the device and through Python, or nothing if the peer is far behind the best."""

        def times(clock: Clock, theirs: Work, seconds: float) -> Times:
            own, other = compare(clock, [ours, theirs], seconds, LONG_SECONDS[self.device])
            return Times(own, other / peer.work, name)

        work = peer.make()
        queued = graph_of(work) if peer.has_many_launches and self.stream else work
        if best < inf:
            queued()
            if self.clocks.on_device([queued])[0] > HOPELESS_FACTOR * best + HOPELESS_SECONDS:
                return []
        device = times(self.clocks.on_device, queued, self.seconds)
        python = times(self.clocks.through_python, work, self.seconds / 3) if self.stream else device
        return [(device, python)]


def describe_machine(device: str) -> dict[str, str]:
    if device == "cuda":
        cuda, cudnn = str(torch.version.cuda), str(torch.backends.cudnn.version())
        hardware = {"hardware": torch.cuda.get_device_name(), "CUDA": cuda, "cuDNN": cudnn}
    else:
        model = next(each["model"] for each in ckplan.devices()["devices"] if each["name"] == "cpu")
        hardware = {"hardware": model, "threads": str(torch.get_num_threads())}
    versions = {"ckplan": ckplan.version(), "PyTorch": str(torch.__version__)}
    return hardware | versions | {"Python": platform.python_version()}


def objections_to_peers(entry: Entry, is_alone: bool, race: Race) -> Objections:
    if entry.is_checked:
        race.check()
    if entry.peers == ():
        return {}
    names = entry.peers or [name for name, peer in race.peers.items() if peer.is_usual]
    if unknown := [name for name in names if name not in race.peers]:
        raise ValueError(f"its peers are {', '.join(race.peers)}, and not {unknown[0]}")
    objections = {name: objection_to(race.peers[name], race, is_alone) for name in names}
    if all(objections.values()):
        raise RuntimeError("; ".join(["no peer", *(f"{name}: {why}" for name, why in objections.items())]))
    return objections


def objection_to(peer: Peer, race: Race, is_alone: bool) -> str:
    """Why the peer can't race, or nothing."""
    try:
        with peer.settings(), warnings.catch_warnings(action="ignore"):
            theirs = peer.make()()
    except Exception as cause:  # each back end refuses in its own way
        if isinstance(cause, torch.AcceleratorError) or ("out of memory" in str(cause) and not is_alone):
            raise
        return str(cause).strip().partition("\n")[0] or type(cause).__name__
    if not peer.has_same_results:
        return ""
    ours = race.ours()
    names = list(ours) if isinstance(ours, Mapping) else race.names
    results = zip(names, tensors_in(ours), peer.arrange(tensors_in(theirs)), strict=True)
    return ", and ".join(filter(None, starmap(difference, results)))


def difference(name: str, own: Tensor, other: Tensor) -> str:
    """In words, or nothing if they agree. What is wrong with ours is no objection to a peer."""
    distance, size = norm(own - other), norm(own)
    if distance <= DISAGREEMENT * size < inf:
        return ""
    if flaw := flaw_of(own):
        raise AssertionError(f"ckplan's {name} holds {flaw}")
    if flaw := flaw_of(other):
        return f"its {name} holds {flaw}"
    return f"its {name} differs from ckplan's by {distance / size:.2f} of the norm"


def flaw_of(tensor: Tensor) -> str:
    return "NaN" if tensor.isnan().any() else "infinity" if tensor.isinf().any() else ""


def tensors_in(results: Any) -> list[Tensor]:
    if isinstance(results, Tensor):
        return [results.detach()]
    return [each.detach() for each in (results.values() if isinstance(results, Mapping) else results)]


def norm(tensor: Tensor) -> Any:
    return torch.linalg.vector_norm(tensor, dtype=torch.float32)
