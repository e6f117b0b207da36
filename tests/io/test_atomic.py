import errno
import fcntl
import os
import stat
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from selfreid.io.atomic import replacing

as_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")


def save(path, data=b"new"):
    with replacing(path) as file:
        file.write(data)


def access(path):
    return path.stat().st_uid, path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)


def refusing(code):
    def call(*_):
        raise OSError(code, os.strerror(code))

    return call


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["kept"])


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    code = (
        "import os, sys; from selfreid.io.atomic import replacing\n"
        "with replacing(sys.argv[1]) as file: file.write(b'people'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "site"]).returncode == 9
    (draft,) = tmp_path.iterdir()
    assert access(draft)[2] == 0o600
    (tmp_path / ".site.notes.tmp").touch()
    save(tmp_path / "site")
    assert sorted(os.listdir(tmp_path)) == [".site.notes.tmp", "site"]


def test_saves_that_overlap_leave_each_other_alone(tmp_path):
    with replacing(path := tmp_path / "site") as file:
        file.write(b"outer")
        save(path)
    assert path.read_bytes() == b"outer"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, [path] * 100))
    assert os.listdir(tmp_path) == ["site"]


def test_without_locks_only_an_old_draft_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", refusing(errno.ENOLCK))
    old, recent = (tmp_path / f".site.{digit * 12}.tmp" for digit in "01")
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    save(tmp_path / "site")
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_new_file_is_private_and_an_old_one_keeps_its_mode(tmp_path):
    save(path := tmp_path / "site")
    assert access(path)[2] == 0o600
    path.chmod(0o664)
    save(path)
    assert access(path)[2] == 0o664


@as_root
def test_owner_and_group_are_kept_or_the_new_group_gets_nothing(tmp_path, monkeypatch):
    (path := tmp_path / "site").touch(0o640)
    os.chown(path, 1234, 5678)
    save(path)
    assert access(path) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "fchown", refusing(errno.EPERM))
    save(path)
    assert access(path)[2] == 0o600


def test_an_access_list_is_kept(tmp_path):
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]  # one more reader
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    (path := tmp_path / "site").touch()
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    save(path)
    assert os.getxattr(path, "system.posix_acl_access") == acl


@pytest.mark.parametrize("call", ["fsync", "fchmod", "fchown", "listdir"])
def test_a_folder_that_refuses_a_call_still_takes_the_file(tmp_path, monkeypatch, call):
    (path := tmp_path / "site").touch()
    monkeypatch.setattr(os, call, refusing(errno.EINVAL if call == "fsync" else errno.EPERM))
    save(path)
    assert path.read_bytes() == b"new"


def test_a_disk_that_fails_keeps_the_old_file(tmp_path, monkeypatch):
    save(path := tmp_path / "site", b"old")
    monkeypatch.setattr(os, "fsync", refusing(errno.EIO))
    with pytest.raises(OSError, match="site"):
        save(path)
    assert path.read_bytes() == b"old"
