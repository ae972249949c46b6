"""Starts the `ckplan` command, a native program inside the package."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "ckplan"
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execv(program, ["ckplan", *sys.argv[1:]])
    except OSError as cause:
        sys.exit(
            f"ckplan: can't start {program}: {cause.strerror}. Run `pip install .` in the source folder."
        )


if __name__ == "__main__":
    main()
