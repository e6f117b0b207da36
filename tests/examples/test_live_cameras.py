"""The live example, on streams of synthetic people that the test serves on loopback."""

import io
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import filmed
import numpy as np
import pytest

from selfreid import synthetic
from selfreid.site import Answers

FPS = 20


def walk(crop):
    """JPEG frames of an empty scene, and then of one person crossing it."""
    from PIL import Image

    for left in [None] * 6 + list(range(0, 240, 8)):
        frame = np.full((200, 320, 3), (0, 255, 255), np.uint8)
        if left is not None:
            frame[30 : 30 + crop.shape[0], left : left + crop.shape[1]] = crop
        Image.fromarray(frame).save(data := io.BytesIO(), "JPEG", quality=90)
        yield data.getvalue()


def serve(server, crops):
    """A connection for each person, which is reset in the middle of a frame while they walk."""
    for crop in crops:
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace\r\n\r\n")
            for jpeg in walk(crop):
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                client.sendall(part := head % len(jpeg) + jpeg + b"\r\n")
                time.sleep(1 / FPS)
            client.sendall(part[: len(part) // 2])
            time.sleep(0.2)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    server.accept()[0].close()  # the example has come back, so it has read all that it could


def test_a_dropped_connection_loses_no_camera_and_mixes_no_people(tmp_path, monkeypatch, capsys):
    for package in ("av", "trackers"):
        pytest.importorskip(package, reason=f"the example needs the package {package}")
    monkeypatch.syspath_prepend(filmed.EXAMPLES)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    import live_cameras

    monkeypatch.setattr(live_cameras, "RETRY", 0.05)
    monkeypatch.setattr(live_cameras, "SILENCE", 3)
    crops, ids, _ = synthetic.people(4)
    people = crops[np.unique(ids, return_index=True)[1]]
    stop, words = threading.Event(), []
    with (
        ThreadPoolExecutor() as threads,
        socket.create_server(("127.0.0.1", 0)) as door,
        socket.create_server(("127.0.0.1", 0)) as hall,
    ):
        for name, server in (("door", door), ("hall", hall)):
            server.settimeout(60)
            words += [name, f"http://ann:secret@127.0.0.1:{server.getsockname()[1]}/"]
        running = threads.submit(live_cameras.main, tmp_path / "site.db", *words, stop=stop)
        try:
            list(threads.map(serve, (door, hall), (people[:2], people[2:])))
        finally:
            stop.set()
            running.result()

    out, err = capsys.readouterr()
    assert err.count("door: ") >= 2 and err.count("hall: ") >= 2 and "secret" not in err
    with Answers(tmp_path / "site.db") as site:
        for name in ("door", "hall"):
            visits = site.visits(camera=name)
            tracks = {visit.track_id for visit in visits}
            assert len(tracks) == 2 and all(track in out for track in tracks)
            assert {track.partition("/")[2] for track in tracks} == {"0"}  # ByteTrack's own id
            assert visits[0].person != visits[-1].person
