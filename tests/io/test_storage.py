import io
import zipfile

import numpy as np
import pytest

from selfreid.io import storage


def test_saving_keeps_permissions_and_links(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    storage.write(link, "model", "f", {}, {})
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert storage.Stored(path, "model", "f").field("version", int) == storage.FORMAT_VERSION


def test_an_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere/m\.npz"):
        storage.write(tmp_path / "nowhere" / "m.npz", "model", "", {}, {})


def test_a_declared_size_past_the_files_own_is_refused(tmp_path):
    header = io.BytesIO()
    declared = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, declared)
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        archive.writestr("huge.npy", header.getvalue())
    with pytest.raises(ValueError, match="declares"):
        storage.Stored(tmp_path / "m.npz", "model")


def test_arrays_are_checked_before_they_are_handed_out(tmp_path):
    arrays = {"good": np.ones((2, 3), np.float32), "bad": np.array([np.nan])}
    storage.write(tmp_path / "m.npz", "model", "", {}, arrays)
    stored = storage.Stored(tmp_path / "m.npz", "model")
    assert stored.array("good", np.float32, None, 3).sum() == 6
    for wrong in (
        ("good", np.float32, 2, 4),
        ("good", np.int32, 2, 3),
        ("bad", float, 1),
        ("x", float),
    ):
        with pytest.raises(ValueError, match="damaged"):
            stored.array(*wrong)
