"""Run a command, and turn what goes wrong into one line."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO, TextIOWrapper
from typing import Any

from mvda.cli._parser import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run `mvda` with these arguments, by default the process's. Returns the exit status."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error always does
    args = parse(argv)
    console = sys.stderr
    from mvda.cli._wording import for_the_shell  # loads NumPy, which --help does not need

    def report(kind: str, message: Any) -> None:
        print(f"mvda: {kind}:", *for_the_shell(message, args).splitlines(), file=console)

    try:
        from mvda.cli._commands import COMMANDS  # slow, and --help does not need it

        with warnings.catch_warnings(), redirect_stderr(StringIO() if args.quiet else console):
            warnings.simplefilter("ignore", DeprecationWarning)  # meant for programmers
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            COMMANDS[args.command](args)
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        report("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, ImportError, MemoryError) as error:
        report("error", error if str(error) else "Out of memory.")
        return 1
    return 0
