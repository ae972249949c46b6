#!/usr/bin/env python3
"""Fails if a build of libckplan would break programs that were built against the baseline."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import facts
import symbols

HERE = Path(__file__).resolve().parent


def client_breaks(frozen: Path, library: Path, scratch: Path) -> list[str]:
    """Builds the frozen client against the frozen header, and runs it on the library."""
    client = scratch / "client"
    build: list[str | Path] = ["cc", "-std=c99", frozen / "client.c", library, "-lm", "-o", client]
    for command in ([*build, f"-Wl,-rpath,{library.parent}"], [client]):
        step = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )
        if step.returncode != 0:
            return [f"the frozen client fails with status {step.returncode}:\n{step.stdout}"]
    return []


def parse_arguments() -> argparse.Namespace:
    def existing(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} doesn't exist")
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=existing, help="built with CKPLAN_TESTS, for its debug information")
    parser.add_argument("--refresh", action="store_true", help="make this library the baseline")
    parser.add_argument(
        "--header",
        type=existing,
        default=HERE.parent / "include/ckplan/ckplan.h",
        help="the library's header",
    )
    parser.add_argument("--records", type=existing, default=HERE, help="holds baseline/ and frozen/")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    baseline = arguments.records / "baseline"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        new_symbols = symbols.read(arguments.library)
        new_facts = facts.of_header(arguments.header, scratch) | facts.of_ops(arguments.library)
        if arguments.refresh:
            baseline.mkdir(exist_ok=True)
            symbols.save(new_symbols, baseline / "symbols.xml")
            facts.save(new_facts, baseline / "facts.json")
            print(f"Wrote {baseline}")
            return
        breaks = [
            *symbols.breaks(baseline / "symbols.xml", new_symbols, scratch),
            *facts.breaks(baseline / "facts.json", new_facts),
            *client_breaks(arguments.records / "frozen", arguments.library, scratch),
        ]
    if breaks:
        sys.exit("\n".join(f"ABI break: {text}" for text in breaks))
    print(f"{arguments.library.name} keeps the baseline's ABI")


if __name__ == "__main__":
    main()
