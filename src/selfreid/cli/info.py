"""``selfreid info``"""

import argparse
import platform

import numpy as np

from selfreid import __version__, _kernels
from selfreid.cli.common import report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Set SELFREID_CPU to one of the levels to force it."


def run(args: argparse.Namespace) -> None:
    fields = {
        "version": __version__,
        "machine": platform.machine(),
        "cpu_level": _kernels.LEVEL,
        "cpu_levels": _kernels.LEVELS,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    text = (
        f"selfreid {__version__} on Python {fields['python']} and NumPy {fields['numpy']}\n"
        f"CPU level: {_kernels.LEVEL} (this {fields['machine']} runs {', '.join(_kernels.LEVELS)})"
    )
    report(args, fields, text)
