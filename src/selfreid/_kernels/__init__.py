"""The compiled kernels, each built once per CPU level.

``from selfreid._kernels import resize`` gives the build for the chosen level. A higher level is
never imported on a CPU that lacks it, since its module initialiser alone can die with SIGILL.

Kernels do long work without the GIL, and check shapes only as a last guard: the errors that users
read come from the Python layer.
"""

import os
from importlib import import_module
from types import ModuleType

from selfreid._kernels.cpu import levels

LEVELS = levels()
LEVEL = os.environ.get("SELFREID_CPU") or LEVELS[-1]
if LEVEL not in LEVELS:
    raise ImportError(f"SELFREID_CPU is {LEVEL!r}, but this CPU runs only {', '.join(LEVELS)}")


def load(kernel: str, level: str = LEVEL) -> ModuleType:
    """Import one level's build of a kernel."""
    return import_module(f"{__name__}.{kernel}_{level}")


def __getattr__(kernel: str) -> ModuleType:
    try:
        module = globals()[kernel] = load(kernel)
    except ModuleNotFoundError:
        raise AttributeError(f"there is no kernel named {kernel!r}") from None
    return module
