"""The ``selfreid`` command.

Each command is a module with ``add_arguments(parser)`` and ``run(args)``, imported only when it is
chosen. Results go to standard output; progress, warnings and errors to standard error.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from selfreid import __version__

COMMANDS = {
    "demo": "fit, match and score on synthetic people, and draw the matches",
    "evaluate": "score a model on labelled images, by the data set's standard protocol",
    "fit": "learn a model from labelled images",
    "search": "find each probe image's nearest people in a folder or a saved gallery",
    "calibrate": "learn a model from a tracker's output, without labels",
    "link": "give the tracks of one or more cameras lasting person ids",
    "count": "count the different people in a site file: in all, by camera and by interval",
    "visits": "list who was where and when, from a site file",
    "find": "find the person in a picture among those in a site file",
    "score": "score people's ids on boxes against the truth: IDF1, id switches and a count",
    "info": "show the version and the CPU level in use",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say("error", f"{message} (see {self.prog} --help)")
        self.exit(2)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if argv is None:
        # The process is ours. Most of a short command is imports, whose objects are never garbage:
        # looking through them as they load, and again at exit, would add a sixth to its time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be encodable
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # news for developers, not users
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            args = _parse(sys.argv[1:] if argv is None else argv)
            args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        _say("error", str(error) or "out of memory")
        return 1
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="selfreid", description="Person re-identification on CPUs.")
    parser.add_argument("--version", action="version", version=f"selfreid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
            command.set_defaults(run=module.run)
    return parser.parse_args(argv or ["--help"])


def printable(text: object) -> str:
    """`text` on one line, with anything that a terminal would act on spelled out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _say(kind: str, message: object) -> None:
    print(f"selfreid: {kind}: {printable(message)}", file=sys.stderr)
