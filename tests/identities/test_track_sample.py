import numpy as np

from selfreid.identities.track_sample import MOST_PER_TRACK, PERIOD, TrackSample
from selfreid.learning import training_set


def test_a_stream_is_held_in_bounded_memory_and_whole_periods_are_kept(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_ROWS", 400)
    sample = TrackSample(None, None, "xyxy", seed=0)
    for track in range(600):
        times = track // 6 * PERIOD + np.arange(10.0)
        sample.add(np.full((10, 2), track + 1.0), track, track % 2, times, None, 1)
        assert len(sample._rows) <= 400
    training, crops = sample.finish()
    assert 200 < training.held[:, 0].mean() < 400
    periods = crops.start[np.unique(training.person, True)[1]] // PERIOD
    assert np.mean(np.unique(periods, return_counts=True)[1] == 6) > 0.8


def test_a_lingering_track_gives_only_a_few_crops():
    sample = TrackSample(None, None, "xyxy", seed=0)
    ids = np.repeat([7, 8, -1], [500, 3, 9])
    sample.add(np.random.default_rng(0).random((len(ids), 4)), ids, "door", None, None, 1)
    assert np.bincount(sample.finish()[0].person).tolist() == [MOST_PER_TRACK, 3]


def test_a_track_id_that_comes_back_hours_later_is_another_track():
    sample, rows = TrackSample(None, None, "xyxy", seed=0), np.eye(6)
    sample.add(rows, 1, "door", [0, 1, 2, 9000, 9001, 9002], None, 1)
    assert sample.finish()[0].person.tolist() == [0, 0, 0, 1, 1, 1]
