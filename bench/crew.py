"""Races many problems quickly: processes check and compile side by side, and then take turns to time."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, Self

from bench.results import Entry, Failure, Objections, Outcome

# For one problem, its peers' compilation included, and for a process to end.
PROBLEM_SECONDS, EXIT_SECONDS = 300, 5
# Their peers take the longest to compile, so they start first.
SLOW_FAMILIES = ("mhc", "attention")
# Each holds most of a gigabyte of the GPU's memory before it has any problem.
MOST_WORKERS = 16


def usable_cores() -> int:
    return min(len(os.sched_getaffinity(0)), MOST_WORKERS)


class Local:
    """A referee in this process."""

    def __init__(self, device: str, seconds: float) -> None:
        from bench.referee import Referee  # a parent of workers need not wait for PyTorch

        self.referee = Referee(device, seconds)

    def ask(self, method: str, *arguments: object) -> Any:
        return getattr(self.referee, method)(*arguments)

    def close(self) -> None:
        pass


class Worker:
    """A referee in a process of its own, which is replaced if it dies or hangs."""

    def __init__(self, device: str, seconds: float) -> None:
        self.arguments = device, seconds
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(far_end, *self.arguments), daemon=True)
        self.process.start()
        far_end.close()

    def ask(self, method: str, *arguments: Any) -> Any:
        cause = "its process hung"
        try:
            self.pipe.send((method, *arguments))
            if self.pipe.poll(PROBLEM_SECONDS):
                return self.pipe.recv()
        except (EOFError, OSError):
            cause = "its process died"
        self.close()
        if not arguments:
            raise SystemExit("a worker could not start")
        self.start()
        return Failure(arguments[0], cause)

    def close(self) -> None:
        self.pipe.close()
        self.process.join(EXIT_SECONDS)
        self.process.kill()


def serve(pipe: Connection, device: str, seconds: float) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    local = Local(device, seconds)
    with suppress(EOFError):
        while True:
            pipe.send(local.ask(*pipe.recv()))


Member = Local | Worker


class Crew:
    def __init__(self, device: str, seconds: float, size: int) -> None:
        self.members: list[Member] = [(Worker if size > 1 else Local)(device, seconds) for _ in range(size)]

    def setup(self) -> dict[str, str]:
        return dict(self.members[0].ask("setup"))

    def race(self, entries: Sequence[Entry]) -> Iterator[Outcome]:
        """Each is timed by the member that compiled its peers, while the others are idle."""
        verdicts = self.admit(entries)
        verdicts |= self.admit([entry for entry, (_, verdict) in verdicts.items() if lacked_memory(verdict)])
        for entry in entries:
            member, verdict = verdicts[entry]
            if lacked_memory(verdict):
                verdict = member.ask("admit", entry, True)
            yield verdict if isinstance(verdict, Failure) else member.ask("time", entry, verdict)

    def admit(self, entries: Sequence[Entry]) -> dict[Entry, tuple[Member, Objections | Failure]]:
        def turn(entry: Entry) -> int:
            return (*SLOW_FAMILIES, entry.problem.family()).index(entry.problem.family())

        def work_off(member: Member) -> None:
            for entry in waiting:
                verdicts[entry] = member, member.ask("admit", entry)

        waiting = iter(sorted(entries, key=turn))
        verdicts: dict[Entry, tuple[Member, Objections | Failure]] = {}
        if len(self.members) == 1:
            work_off(self.members[0])
        else:
            with ThreadPoolExecutor(len(self.members)) as threads:
                list(threads.map(work_off, self.members))
        return verdicts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with ThreadPoolExecutor(len(self.members)) as threads:
            list(threads.map(lambda member: member.close(), self.members))


def lacked_memory(verdict: Objections | Failure) -> bool:
    """Then it may only have been crowded out by the others."""
    return isinstance(verdict, Failure) and "out of memory" in verdict.cause
