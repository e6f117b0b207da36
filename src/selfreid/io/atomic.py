"""Replacing a file whole, privately, and without leaving a copy behind."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

_ACL = "system.posix_acl_access"
_ABANDONED_AFTER = 600  # seconds without a write, on a file system that has no locks


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole and on disk.

    A new file is readable by its owner alone; an old one keeps its owner, group and mode. The
    draft of an earlier save that was killed is removed.
    """
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError(f"cannot write {os.fspath(path)}: it is not a regular file")
    folder, name = os.path.split(target)
    prefix = f".{name[:40]}."
    _remove_abandoned(folder, prefix)
    draft = os.path.join(folder, f"{prefix}{os.urandom(6).hex()}.tmp")
    try:
        with _locked(draft) as file:
            yield file
            file.flush()
            _copy_access(target, file.fileno())
            try:
                os.fsync(file.fileno())
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
                    raise
            os.replace(draft, target)
    except OSError as error:
        if error.filename == draft or (error.filename is None and error.errno):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.unlink(draft)
    with suppress(OSError), _opened(folder) as directory:  # some shared folders refuse this
        os.fsync(directory)


@contextmanager
def _opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _locked(draft: str) -> Iterator[BinaryIO]:
    """A new private file, whose lock tells other saves that its writer is alive."""
    while True:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            if os.path.exists(draft):  # or another save removed it just before it was locked
                yield file
                return


def _remove_abandoned(folder: str, prefix: str) -> None:
    pattern = re.compile(re.escape(prefix) + r"[0-9a-f]{12}\.tmp")
    with suppress(OSError):
        for name in filter(pattern.fullmatch, os.listdir(folder)):
            draft = os.path.join(folder, name)
            with suppress(OSError), _opened(draft) as descriptor:
                if _is_abandoned(descriptor):
                    os.unlink(draft)


def _is_abandoned(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        return time.time() - os.fstat(descriptor).st_mtime > _ABANDONED_AFTER
    return True


def _copy_access(target: str, descriptor: int) -> None:
    """Let those read the new file who could read the old, as far as the folder allows."""
    with suppress(OSError):
        old = os.stat(target)
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.fchown(descriptor, owner, group)
        with suppress(OSError):
            os.removexattr(descriptor, _ACL)  # the folder's default
        with suppress(OSError):
            os.setxattr(descriptor, _ACL, os.getxattr(target, _ACL))
        same_group = os.fstat(descriptor).st_gid == old.st_gid
        os.fchmod(descriptor, old.st_mode & (0o777 if same_group else 0o707))
