"""Input past a stated limit is refused at once, under a cap on memory."""

import io
import os
import resource
import struct
import time
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import filmed
import numpy as np
import pytest

from selfreid import Dataset, Gallery, Identities, Model
from selfreid.io.recordings import Recording, mot
from selfreid.io.recordings.frames import Video

pytestmark = pytest.mark.resources


@contextmanager
def capped():
    """Allows 256 MB more address space, and a second of CPU time."""
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (256 << 20), limits[1]))
    start = time.process_time()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert time.process_time() - start < 1


def png(width, height):
    """The start of a picture of this size."""
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def npy(dtype, shape, data=b""):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + data


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    "size", [(9000, 9000), (12_000, 12_000), (2**31 - 1, 2**31 - 1), (10**7, 1)]
)
def test_pictures_that_declare_too_many_pixels(tmp_path, size):
    (path := tmp_path / "large.png").write_bytes(png(*size))
    model = Model()
    with capped(), pytest.raises(ValueError, match=r"large\.png.*too large"):
        model.embed([path])


def test_arrays_of_too_many_pixels():
    frame, model = np.broadcast_to(np.uint8(0), (10**5, 10**5, 3)), Model()
    with capped(), pytest.raises(ValueError, match="too large"):
        model.embed(frame, [[0, 0, 10**5, 10**5]], color="rgb")


def test_a_video_that_declares_too_many_pixels(tmp_path):
    pytest.importorskip("av")
    (path := tmp_path / "large.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1\nFRAME\n0000")
    with capped(), pytest.raises(ValueError, match=r"large\.y4m.*too large"):
        list(Video(str(path)).read([0]))


@pytest.mark.parametrize("load", [Model.load, Gallery.load, Identities.load])
@pytest.mark.parametrize(
    ("members", "compression", "cause"),
    [
        ({"rows": npy("<f4", (10**6, 10**6))}, zipfile.ZIP_STORED, "declares"),
        ({"rows": npy("<f4", (2**40, 2**40))}, zipfile.ZIP_STORED, "declares"),
        ({"rows": npy("|u1", (10**6,), bytes(10**6))}, zipfile.ZIP_DEFLATED, "compressed"),
        (dict.fromkeys(range(1001), npy("|u1", (0,))), zipfile.ZIP_STORED, "more than 1000"),
        ({"header": npy("|u1", (10**5,), b"[" * 10**5)}, zipfile.ZIP_STORED, "damaged"),
    ],
)
def test_stored_files_that_declare_too_much(tmp_path, load, members, compression, cause):
    with zipfile.ZipFile(path := tmp_path / "large.npz", "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(f"{name}.npy", data)
    model = () if load == Model.load else (Model(descriptor=None),)
    with capped(), pytest.raises(ValueError, match=cause):
        load(path, *model)


@pytest.mark.parametrize("read", [mot.read, Dataset.open])
@pytest.mark.parametrize("text", ["1," * 10**6, "a title\n" * 10**6, ""], ids=len)
def test_huge_files_that_are_not_tables(tmp_path, read, text):
    (path := tmp_path / "large.csv").write_text(text)
    os.truncate(path, 1 << 29)
    with capped(), pytest.raises(ValueError, match=r"large\.csv"):
        read(path)


def test_a_huge_frame_number_costs_nothing(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(2))
    (path := tmp_path / "tracks.txt").write_text(f"1,1,5,5,9,9\n{10**15},1,5,5,9,9\n")
    with capped(), pytest.raises(ValueError, match="has 2 frames"):
        list(Recording("door", str(folder), mot.read(path)).crops([0, 1], (8, 4)))


def test_huge_settings_reserve_nothing():
    model, rows = Model(descriptor=None), np.eye(3)
    with capped():
        with pytest.raises(ValueError, match="dim"):
            Model(dim=10**9)
        gallery = Gallery(model)
        gallery.add(rows, [1, 2, 3])
        assert gallery.search(rows, k=10**12).keys.shape == (3, 3)
        people = Identities(model, max_distance=1, max_people=10**12)
        assert len(people.update(rows, [1, 2, 3], camera=0, time=0)) == 3
