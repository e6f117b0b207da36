from unittest import mock

import filmed
import numpy as np
import pytest

from selfreid.cli import sampling
from selfreid.io.recordings import Recording, mot, recording


@pytest.fixture
def recorded(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(25))

    def make(rows, keep=0, **options):
        np.savetxt(tmp_path / "tracks.txt", rows, "%g", ",")
        one = Recording("door", str(folder), mot.read(tmp_path / "tracks.txt"), **options)
        return sampling.Sampler(one, keep)

    return make


def sampled(one):
    """Each crop's track and the position of its frame."""
    return [
        (int(track), int(crop[0, 0, 0]) // 10)
        for sample in one.samples((8, 4))
        for crop, track in zip(sample.crops, sample.tracks, strict=True)
    ]


def test_long_tracks_are_sampled_evenly_in_bounded_batches(recorded, monkeypatch):
    monkeypatch.setattr(sampling, "PER_TRACK", 5)
    monkeypatch.setattr(recording, "BATCH", 2)
    one = recorded([(f, 9, 5, 5, 9, 20) for f in range(25, 0, -1)], fps=2, start=100)
    assert sampled(one) == [(0, 2), (0, 7), (0, 12), (0, 17), (0, 22)]
    assert max(len(sample.crops) for sample in one.samples((8, 4))) == 2
    assert one.spans.tolist() == [[100, 112]]


def test_covered_boxes_are_left_out_unless_a_track_has_no_other(recorded):
    one = recorded([(1, 1, 5, 5, 9, 20), (2, 1, 5, 5, 9, 20), (2, 2, 6, 5, 9, 20)])
    assert sampled(one) == [(0, 0), (1, 1)]


def test_an_id_that_comes_back_late_is_another_track(recorded):
    rows = [(f, 1, 5, 5, 9, 20) for f in (1, 2, 6, 20)]
    assert [len(track) for track in recorded(rows, fps=1, track_timeout=5).rows] == [3, 1]


def test_untracked_and_unusable_boxes_give_no_crops(recorded):
    rows = [(1, -1, 5, 5, 9, 20), (2, 4, 5, 5, 0, 20), (3, 4, 5, 5, 9, 20), (4, 5, 1, 1, 1, 1)]
    assert sampled(recorded(rows)) == [(0, 2)]


@pytest.mark.parametrize(("keep", "readings"), [(3, 1), (2, 2)])
def test_a_few_crops_are_decoded_only_once(recorded, keep, readings):
    one = recorded([(f, 1, 5, 5, 9, 20) for f in (1, 2, 3)], keep=keep)
    with mock.patch.object(one.recording.footage, "read", wraps=one.recording.footage.read) as read:
        assert sampled(one) == sampled(one) == [(0, 0), (0, 1), (0, 2)]
    assert read.call_count == readings
