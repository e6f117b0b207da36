from fractions import Fraction

import numpy as np
import pytest

from selfreid.io.recordings import clock
from selfreid.io.recordings.video import Video

av = pytest.importorskip("av")
TENTHS = np.arange(40) / 10


def numbered(position):
    """A frame whose eight stripes spell its position."""
    bits = np.unpackbits(np.uint8([position]))
    return np.broadcast_to(np.repeat(bits * 200 + 20, 8)[:, None], (48, 64, 3)).copy()


def numbers(frames):
    return [int(np.packbits(frame[24, 4::8, 1] > 120)[0]) for frame in frames]


def film(path, times=TENTHS, size=(64, 48), picture=numbered, form=None, x264="", **settings):
    """H.264 with B-frames, at a nominal 10 frames a second."""
    with av.open(str(path), "w", format=form) as file:
        options = {"x264-params": "keyint=10:scenecut=0:b-adapt=0:bframes=2:qp=10" + x264}
        stream = file.add_stream("libx264", 10, options=options)
        codec = stream.codec_context
        codec.width, codec.height, codec.time_base = *size, Fraction(1, 10)
        for name, value in settings.items():
            setattr(codec, name, value)
        colours = {"dst_colorspace": codec.colorspace, "dst_color_range": codec.color_range}
        for position, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(picture(position), format="rgb24")
            frame = frame.reformat(*size, "yuv420p", **(colours if settings else {}))
            frame.pts, frame.time_base = round(time * 10), codec.time_base
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return Video(str(path))


def all_times(video):
    return video.times(np.arange(len(video)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "a.vob", "a.h264"])
def test_each_container_gives_the_right_frames_and_times(tmp_path, name):
    video = Video(str(film(tmp_path / name)))
    assert all_times(video) == pytest.approx(TENTHS, abs=1e-3)
    assert numbers(video.read([0, 7, 8, 39])) == [0, 7, 8, 39]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("x264", ["", ":open-gop=1", ":intra-refresh=1", ":bframes=5"])
def test_skipping_frames_changes_none_of_those_that_are_read(tmp_path, x264, workers):
    video = Video(str(film(tmp_path / "a.mp4", np.arange(90) / 10, x264=x264)), workers)
    with av.open(video.path) as file:
        every = [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)]
    for seed in range(12):
        wanted = sorted(np.random.default_rng(seed).permutation(90)[: 1 + 2 * seed].tolist())
        assert np.array_equal(list(video.read(wanted)), [every[at] for at in wanted])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
def test_a_pause_takes_its_time(tmp_path, name):
    times = TENTHS + 120 * (TENTHS > 1.35)
    assert all_times(Video(str(film(tmp_path / name, times)))) == pytest.approx(times, abs=1e-3)


@pytest.mark.parametrize("second", [0, 100, 103, 5000])
def test_a_clock_that_resets_or_jumps_goes_on_counting(tmp_path, second):
    parts = film(tmp_path / "1.ts", TENTHS + 100), film(tmp_path / "2.ts", TENTHS + second)
    times = all_times(joined(tmp_path / "both.ts", *parts))
    assert times == pytest.approx(np.arange(80) / 10, abs=1e-3)


@pytest.mark.parametrize(
    ("stamps", "may_jump", "expected"),
    [
        ([0, 20, 40, 60], True, [0, 20, 40, 60]),
        ([0, 1, 2, 9000, 4, 5], False, [0, 1, 2, 3, 4, 5]),
        ([7, 7, 8, 8, 9, 9], False, [0, 0.5, 1, 1.5, 2, 2.5]),
        ([0, 0, 0], False, [0, 0.25, 0.5]),
        ([np.nan, 1, np.nan, 3], False, [0, 1, 2, 3]),
    ],
    ids=["slow camera", "one wild stamp", "coarse", "stopped", "some absent"],
)
def test_odd_clocks(stamps, may_jump, expected):
    stamps = np.array(stamps, float)
    assert clock.times(stamps, stamps, 4, may_jump).tolist() == expected


def test_a_stream_that_was_cut_counts_from_its_first_whole_frame(tmp_path):
    times = TENTHS + 5 * (TENTHS > 1.95)
    with av.open(str(film(tmp_path / "whole.ts", times))) as file:
        start = [packet.pos for packet in file.demux(video=0)][4]
    (tmp_path / "cut.ts").write_bytes((tmp_path / "whole.ts").read_bytes()[start:])
    video = Video(str(tmp_path / "cut.ts"))
    assert numbers(video.read([0, 29])) == [10, 39]
    assert all_times(video) == pytest.approx(times[10:] - 1, abs=1e-3)


def test_frames_keep_the_first_size(tmp_path):
    parts = film(tmp_path / "1.ts"), film(tmp_path / "2.ts", TENTHS + 4, (128, 80))
    video = joined(tmp_path / "both.ts", *parts)
    (frame,) = video.read([45])
    assert (video.size, frame.shape, numbers([frame])) == ((64, 48), (48, 64, 3), [5])


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
def test_bt709_colours(tmp_path, color_range):
    green = np.full((48, 64, 3), (30, 180, 40), np.uint8)
    path = film(tmp_path / "a.mp4", picture=lambda _: green, colorspace=1, color_range=color_range)
    (frame,) = Video(str(path)).read([3])
    assert frame[20, 20].tolist() == pytest.approx([30, 180, 40], abs=4)


def test_a_pyav_that_would_crash_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "__version__", "17.0.1")
    with pytest.raises(ImportError, match=r"17\.1 or later"):
        Video(str(tmp_path / "a.mpg"))


def test_a_trimmed_video_starts_where_a_player_starts_it(tmp_path):
    with av.open(str(film(tmp_path / "a.mp4"))) as whole, av.open(tmp_path / "b.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda packet: packet.size, whole.demux(video=0)):
            trim = round(0.4 / packet.time_base)  # frames before zero are kept, but not shown
            packet.pts, packet.dts, packet.stream = packet.pts - trim, packet.dts - trim, stream
            cut.mux(packet)
    video = Video(str(tmp_path / "b.mp4"))
    assert numbers(video.read([0, 1, 35])) == [4, 5, 39]
    assert all_times(video) == pytest.approx(TENTHS[:36], abs=1e-3)
