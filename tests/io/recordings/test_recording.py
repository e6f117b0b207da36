import filmed
import numpy as np
import pytest

from selfreid.io.recordings import Recording, mot, recording


@pytest.fixture
def recorded(tmp_path):
    folder = filmed.write_frames(tmp_path / "frames", filmed.greys(25))

    def make(rows, **options):
        np.savetxt(tmp_path / "tracks.txt", rows, "%g", ",")
        return Recording("door", str(folder), mot.read(tmp_path / "tracks.txt"), **options)

    return make


def cropped(one):
    """Each usable row, and the position of the frame that its crop came from."""
    return [
        (int(row), int(crop[0, 0, 0]) // 10)
        for rows, crops in one.crops(range(len(one.boxes.ids)), (8, 4))
        for row, crop in zip(rows, crops, strict=True)
    ]


def test_crops_come_in_order_of_time_in_bounded_batches(recorded, monkeypatch):
    monkeypatch.setattr(recording, "BATCH", 2)
    one = recorded([(f, 9, 5, 5, 9, 20) for f in (9, 7, 5, 3, 1)], fps=2, start=100)
    assert cropped(one) == [(4, 0), (3, 2), (2, 4), (1, 6), (0, 8)]
    assert [len(rows) for rows, _ in one.crops(range(5), (8, 4))] == [2, 2, 1]
    assert one.times().tolist() == [104, 103, 102, 101, 100]
    assert one.own_id(0) == 9
    assert [frame.mean() for frame in one.frames([1, 3])] == [10, 30]
    assert list(one.crops([], (8, 4))) == list(one.frames([])) == []


def test_unusable_boxes_give_no_crops(recorded):
    rows = [(2, 4, 5, 5, 0, 20), (3, 4, 5, 5, 9, 20), (4, 5, 1, 1, 1, 1)]
    assert cropped(recorded(rows)) == [(1, 2)]


@pytest.mark.parametrize(
    ("box", "cause"), [((30, 9, 40, 30), "right and bottom"), ((300, 9, 40, 90), "another size")]
)
def test_boxes_that_do_not_fit_the_frames_are_refused(recorded, box, cause):
    with pytest.raises(ValueError, match=cause):
        cropped(recorded([(f, 1, *box) for f in range(1, 9)]))
