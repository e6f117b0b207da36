"""Importing a package's names on first use, so that a process that only matches starts quickly."""

import sys
from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, /, **homes: str) -> Callable[[str], object]:
    """A ``__getattr__`` for `package`. `homes` gives each name's module, within selfreid."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"selfreid.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return find
