import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import dusk
import lights
import numpy as np
import pytest

from selfreid import Gallery, Model, synthetic
from selfreid.embedding import adaptation, cameras
from selfreid.embedding.cameras import CameraMeans
from selfreid.io.images import as_crops
from selfreid.state import state

WIDTH = 96
SHIFT = np.full(WIDTH, 1.2 / WIDTH**0.5, np.float32)


def walks(people, crops, seed=0, noise=0.35):
    """Projections (people, crops, WIDTH) about zero, with a spread of about 1."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(people, 1, WIDTH)) + rng.normal(0, noise, (people, crops, WIDTH))
    return (rows / WIDTH**0.5).astype(np.float32)


def door():
    return CameraMeans(["door"], np.zeros((2, WIDTH), np.float32), spread=1)


def watched(means, passes, ids=True, each_frame=False, wait=None):
    """`means` after these passes of the door, each with a new track id if `ids`."""
    for number, rows in enumerate(passes):
        for frame, some in enumerate(rows[:, None] if each_frame else [rows]):
            tracks = np.full(len(some), str(number)) if ids else None
            time = None if wait is None else number * wait + frame / 10
            means = means.adapted("door", some, tracks, time)
    return means


def share(means, towards):
    return means.offsets[-1] @ towards / (towards @ towards)


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("each_frame", [True, False])
def test_the_mean_follows_many_people_but_not_a_few(ids, each_frame):
    passes = walks(60, 6) + SHIFT
    assert share(watched(door(), passes[:2], ids, each_frame), SHIFT) < 0.2
    assert share(watched(door(), passes, ids, each_frame), SHIFT) > 0.9


def test_chance_alone_leaves_the_mean_where_it_was():
    assert not watched(door(), walks(60, 6)).offsets.any()


def test_one_crop_of_each_person_is_enough():
    assert share(door().adapted("door", walks(60, 1)[:, 0] + SHIFT, None, None), SHIFT) > 0.9


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("each_frame", [True, False])
@pytest.mark.parametrize("wait", [None, 3600])
def test_someone_who_lingers_or_keeps_returning_never_becomes_the_mean(ids, each_frame, wait):
    visits = walks(1, 600).reshape(100, 6, WIDTH)
    assert share(watched(door(), visits, ids, each_frame, wait), visits.mean((0, 1))) < 0.25


def test_a_receptionist_between_visitors_counts_for_little():
    visits = walks(1, 3000).reshape(100, 30, WIDTH)
    passes = [rows for pair in zip(walks(100, 4, seed=1), visits, strict=True) for rows in pair]
    assert share(watched(door(), passes), visits.mean((0, 1))) < 0.25


def test_someone_alone_in_view_stays_one_person_whatever_their_crops_show():
    rows = walks(1, 400, noise=1)
    assert share(watched(door(), rows, False, True, wait=0), rows.mean((0, 1))) < 0.25


def test_a_batch_of_one_walkers_noisy_crops_is_not_a_crowd():
    """Each crop is as far from the last as lookalikes are, but nearer than to those before it."""
    rows = walks(1, 200, noise=0.45)[0]
    scenery = walks(200, 1, seed=1)[:, 0] * 0.3
    for frame in range(1, len(rows)):
        scenery[frame] += 0.95 * scenery[frame - 1]
    rows = rows + walks(200, 1, seed=2, noise=0)[:, 0] * 0.55 + scenery
    assert share(watched(door(), [rows], ids=False), rows.mean(axis=0)) < 0.25


def test_visitors_far_apart_in_time_count_for_more():
    passes = walks(8, 4) + SHIFT
    assert share(watched(door(), passes, wait=5), SHIFT) < 0.4
    assert share(watched(door(), passes, wait=1800), SHIFT) > 0.55


def test_memory_is_bounded_and_old_light_is_forgotten():
    early = watched(door(), walks(2 * adaptation.PEOPLE, 2) + SHIFT)
    late = watched(early, walks(1000, 2, seed=1))
    assert len(pickle.dumps(late)) < 1.1 * len(pickle.dumps(early))
    assert abs(share(late, SHIFT)) < 0.1
    assert share(early, SHIFT) > 0.9  # a thread that still holds the old means sees no change


def posters(count, visits, noise=0.15):
    """Visits of three crops, to each of `count` pictures in turn."""
    crops = walks(count, 3 * visits, seed=3, noise=noise) + SHIFT
    return crops.reshape(count, visits, 3, WIDTH).swapaxes(0, 1).reshape(-1, 3, WIDTH)


@pytest.mark.parametrize("count", [1, 6, 30])
@pytest.mark.parametrize("ids", [True, False])
def test_posters_that_are_detected_all_night_leave_no_trace(count, ids):
    assert not watched(door(), posters(count, 8), ids, True, wait=200).offsets.any()


def test_posters_do_not_undo_what_people_have_shown():
    evening = watched(door(), walks(60, 6) - SHIFT)
    night = watched(evening, posters(6, 8), wait=200)
    assert share(night, -SHIFT) == pytest.approx(share(evening, -SHIFT), abs=0.05)


@pytest.mark.parametrize("step, counts", [(0, False), (20, True)])
def test_what_changes_a_little_counts_only_if_its_box_moves(step, counts):
    means = door()
    for frame, rows in enumerate(walks(6, 60, noise=0.45).swapaxes(0, 1) + SHIFT):
        boxes = np.array([[x, 0, x + 40, 100] for x in np.arange(6) * 99 + step * frame])
        means = means.adapted("door", rows, np.arange(6).astype(str), frame, boxes=boxes)
    assert means.offsets.any() == counts


@pytest.mark.parametrize("wrong", [0.0, 4e9])
@pytest.mark.parametrize("frame", [0, 2, 5])
def test_one_frame_with_a_wrong_time_changes_little(wrong, frame):
    def followed(glitch):
        means = door()
        for number, rows in enumerate(walks(12, 6) + SHIFT):
            for step, row in enumerate(rows):
                time = wrong if (number, step) == glitch else 1.8e9 + 5 * number + step / 5
                means = means.adapted("door", row[None], np.array([str(number)]), time)
        return share(means, SHIFT)

    assert followed((6, frame)) == pytest.approx(followed(None), abs=0.08)


def test_a_track_id_that_is_used_again_later_is_someone_else():
    means = door()
    for number, rows in enumerate(walks(60, 4) + SHIFT):
        means = means.adapted("door", rows, np.full(4, "1"), 100.0 * number)
    assert share(means, SHIFT) > 0.9


def test_people_expire_one_by_one_and_leave_the_mean_as_it_was():
    means = watched(watched(door(), walks(20, 4) + SHIFT).aged(50, 60), walks(5, 4, 1) + SHIFT)
    later = means.aged(20, 60)
    assert len(later.followers["door"].passers.people) == 5
    assert not later.aged(50, 60).followers
    assert np.allclose(later.aged(50, 60).offsets, means.offsets, atol=1e-3)


def test_light_is_followed_and_posters_are_not_when_everyone_expires_before_the_next_comes():
    def slowly(passes):
        means = door()
        for rows in passes:
            means = watched(means, [rows]).aged(100, 60)
        return share(means, SHIFT)

    assert slowly(walks(150, 4) + 2 * SHIFT) > 1
    assert slowly(posters(6, 10)) < 0.2


def test_cameras_are_limited(monkeypatch):
    monkeypatch.setattr(cameras, "MAX_CAMERAS", 1)
    with pytest.raises(ValueError, match="cannot add camera 'yard'"):
        door().adapted("yard", walks(1, 1)[0], None, None)


@pytest.fixture(scope="module")
def fitted():
    return Model(dim=32).fit(*synthetic.people(40, images=2), color="rgb", thresholds=False)


@pytest.fixture
def model(fitted):
    return copy.copy(fitted)


@pytest.mark.parametrize("camera", ["1", "added"])
def test_matching_goes_on_at_dusk_with_the_same_gallery(model, camera):
    crops, ids, seen_by = synthetic.people(40, images=2, seed=1)
    gallery = Gallery(model)
    gallery.add(model.embed(crops[seen_by == 0], color="rgb", camera=0), ids[seen_by == 0])
    dim, ids = lights.relit(crops[seen_by == 1], "street lamp", np.random.default_rng(0)), ids[::2]

    def rank_one(camera):
        hits = gallery.search(model.embed(dim, color="rgb", camera=camera), k=1)
        return np.mean(hits.keys[:, 0] == ids)

    before, by_day = rank_one("1"), model.embed(crops[:4], color="rgb", camera=0)
    model.adapt(dim, color="rgb", camera=camera, track_ids=ids)
    assert rank_one(camera) > before + 0.1
    assert np.array_equal(model.embed(crops[:4], color="rgb", camera=0), by_day)


def test_an_empty_frame_adds_a_camera_at_the_mean_of_all(model):
    frame = synthetic.people(1)[0][0]
    model.adapt(frame, [[5, 5, 5, 5]], color="rgb", camera="yard")
    yard, of_all = (model.embed(frame, color="rgb", camera=camera) for camera in ("yard", None))
    assert np.array_equal(yard, of_all)


def test_a_file_keeps_the_means_and_nothing_of_who_passed(model, tmp_path):
    model.save(tmp_path / "before.npz")
    crops, ids, _ = synthetic.people(30, cameras=1, seed=2)
    model.adapt(crops, color="rgb", camera=0, track_ids=ids).save(tmp_path / "after.npz")
    before, after = (np.load(tmp_path / f"{name}.npz") for name in ("before", "after"))
    changed = {name for name in after if not np.array_equal(before[name], after[name])}
    assert changed == {"camera_means", "light_known"}
    loaded = Model.load(tmp_path / "after.npz")
    assert np.array_equal(*(m.embed(crops, color="rgb", camera=0) for m in (model, loaded)))


def test_cameras_may_adapt_from_their_own_threads(model):
    crops, alone = synthetic.people(20, cameras=1, seed=3)[0], copy.copy(model)

    def watch(model, camera):
        for crop in crops:
            model.adapt(crop, color="rgb", camera=camera)
        return model.embed(crops[0], color="rgb", camera=camera)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(watch, [model] * 4, "abcd"))
    expected = watch(alone, "a")
    assert all(np.array_equal(result, expected) for result in results)


def test_ward_recovers_at_dusk_and_loses_nothing_by_day(real_data):
    rank = dusk.ward(real_data("ward") / "manifest.csv", trials=1)
    for (light, way), found in rank.items():
        if way != "not adapted":
            assert found >= rank["day", "not adapted"] - (0.025 if light == "day" else 0.15)


def test_a_real_walker_with_no_track_id_or_time_never_becomes_the_mean(real_data):
    av, folder = pytest.importorskip("av"), real_data("pets2009")
    truth = np.loadtxt(folder / "gt" / "gt.txt", delimiter=",")
    embedder, walkers = state(Model()).embedder, {}
    with av.open(str(folder / "video.mp4")) as video:
        for number, frame in enumerate(video.decode(video=0), 1):
            rows = truth[truth[:, 0] == number]
            boxes = rows[:, 2:6] - (1, 1, 0, 0)
            crops = as_crops(
                frame.to_ndarray(format="rgb24"), boxes, color="rgb", box_format="xywh"
            )
            raw = embedder.projection(
                state(Model()).settings.describer.codes(crops, 0, len(crops))[0]
            )
            for track, row in zip(rows[:, 1], raw, strict=True):
                walkers.setdefault(track, []).append(row)
    usual = np.mean([np.mean(rows, axis=0) for rows in walkers.values()], axis=0)
    start = CameraMeans(["door"], np.zeros((2, len(usual)), np.float32), embedder.means.spread)
    for rows in walkers.values():
        after = watched(start, [rows - usual], ids=False, each_frame=True)
        assert share(after, (rows - usual).mean(axis=0)) < 0.25
