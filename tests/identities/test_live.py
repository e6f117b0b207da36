import contextlib
import copy
import gc
import os
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import selfreid
from selfreid import Identities, synthetic
from selfreid.identities import DriftWarning, spoiled
from selfreid.state import state


@pytest.fixture
def people(model):
    return Identities(model, false_accept=0.001)


def test_a_track_is_pending_and_then_keeps_one_id(people, walk):
    seen = [frame[0] for frame in walk(people, {1: 0}, "a", 0, frames=30)]
    assert seen[0] == (None, "pending", None)
    assert set(seen[9:]) == {(seen[-1].person, "new", None)}
    assert list(people) == [seen[-1].person] and seen[-1].person in people


def test_a_slow_camera_is_decided_within_the_patience(people, crowd):
    rows = people.model.embed(crowd([0] * 3), camera="a")
    seen = [people.update(rows[i], [1], camera="a", time=0.9 * i)[0] for i in range(3)]
    assert [s.status for s in seen] == ["pending", "pending", "new"]


def test_track_1_on_two_cameras_is_two_tracks(people, visit):
    assert visit(people, 0, "a", 0, track=1).person != visit(people, 1, "b", 2, track=1).person


def test_track_ids_are_compared_as_strings(people, walk):
    known = walk(people, {7: 0}, "a", 0)[-1]
    assert walk(people, {"7": 0}, "a", 2, frames=1) == [known]
    others = dict.fromkeys(["07", "+7", "\N{ARABIC-INDIC DIGIT SEVEN}", "7" * 5000], 1)
    assert {s.status for s in walk(people, others, "a", 2.2, frames=1)[0]} == {"pending"}


def test_a_return_has_the_same_id_until_the_ttl(people, visit):
    first, again = visit(people, 0, "a", 0), visit(people, 0, "b", 300)
    assert again[:2] == (first.person, "matched") and again.distance < 0
    late = visit(people, 0, "a", 2200)
    people.update([], [], camera="b", time=2202)  # which shows that a's clock is right
    assert late.status == "new" and list(people) == [late.person] != [first.person]


def test_the_ttl_counts_from_the_last_frame(model, walk, visit):
    people = Identities(model, ttl=10)
    person = walk(people, {1: 0}, "a", 0, frames=100)[-1][0].person
    people.expire(29)
    assert list(people) == [person]
    people.expire(31)
    assert not len(people)


def test_twins_in_one_frame_never_share_an_id(people, walk, visit):
    known = visit(people, 0, "a", 0).person
    twins = walk(people, {1: 0, 2: 0}, "a", 60)[-1]
    assert sorted(s.status for s in twins) == ["matched", "new"]
    assert [s.person for s in twins].count(known) == 1


def test_the_better_claim_wins_even_if_it_entered_later(model, crowd, walk, visit):
    people = Identities(model, max_distance=0.3)
    crowd.looks[1] = crowd.looks[0] + 0.6 * crowd.looks[1]
    known = visit(people, 0, "a", 0).person
    assert visit(copy.deepcopy(people), 1, "a", 60).person == known
    walk(people, {1: 1}, "a", 60, frames=3)
    lookalike, real = walk(people, {1: 1, 2: 0}, "a", 60.6)[-1]
    assert real.person == known != lookalike.person


def test_a_lost_track_that_resumes_does_not_share_its_id(people, walk):
    known = walk(people, {1: 0}, "a", 0)[-1][0].person
    assert walk(people, {2: 0}, "a", 2)[-1][0].person == known
    assert all(a.person != b.person == known for a, b in walk(people, {1: 0, 2: 0}, "a", 4))


@settings(max_examples=60, phases=[Phase.generate])
@given(
    st.lists(
        st.tuples(
            st.sampled_from("ab"),
            st.dictionaries(st.integers(0, 3), st.tuples(st.integers(0, 2), st.integers(0, 3))),
            st.sampled_from([0.2, 0.2, 0.2, 0.5, 1, 0, -1, 7, 5000, -5000]),
            st.sampled_from([None] * 6 + ["end", "merge", "forget", "expire", "save"]),
        ),
        min_size=20,
    ),
    st.sampled_from([0, 2]),
)
@pytest.mark.filterwarnings("ignore::selfreid.identities.ClockWarning")
def test_no_frame_has_an_id_twice_in_any_order_of_calls(tmp_path, steps, patience):
    model, time = selfreid.Model(descriptor=None), 0
    people = Identities(model, max_distance=1, patience=patience, max_people=4, overlapping=True)
    for camera, tracks, step, call in steps:
        time += step
        rows = np.eye(3)[[look for look, _ in tracks.values()]]
        boxes = [[20 * place, 0, 20 * place + 40, 99] for _, place in tracks.values()]
        for frame in range(3):
            seen = people.update(
                rows, list(tracks), camera=camera, time=time + frame / 20, boxes=boxes
            )
            ids = [s.person for s in seen if s.person]
            assert len(set(ids)) == len(ids) and set(ids) <= set(people)
        if call == "end":
            assert people.end_track(1, camera=camera).person in (None, *people)
        elif call == "merge" and len(people) > 1:
            with contextlib.suppress(ValueError):
                people.merge(*list(people)[:2])
        elif call == "forget" and len(people):
            people.forget(next(iter(people)))
        elif call == "expire":
            people.expire(time + 6)
        elif call == "save":
            people.save(tmp_path / "people")
            assert set(Identities.load(tmp_path / "people", model)) <= set(people)


def test_overlapping_boxes_spoil_neither_person(people, crowd, walk, visit):
    apart, crossing = [[0, 0, 40, 99], [50, 0, 90, 99]], [[0, 0, 40, 99], [5, 0, 45, 99]]
    before = walk(people, {1: 0, 2: 1}, "a", 0, boxes=apart)[-1]
    during = walk(people, {1: 2, 2: 2}, "a", 2, frames=200, boxes=crossing)
    assert all(frame == before for frame in during)
    assert visit(people, 2, "b", 100).status == "new"
    assert [visit(people, p, "b", 200).person for p in (0, 1)] == [s.person for s in before]


def test_spoiled_reads_every_box_format_and_ignores_broken_boxes():
    boxes = np.array([[0, 0, 100, 200], [10, 10, 30, 50], [95, 0, 195, 200], [np.nan, 0, 9, 9]])
    sized = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    assert spoiled(boxes).tolist() == spoiled(sized, "xywh").tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("gap", [0, 20])
@pytest.mark.parametrize("fitted", [True, False])
def test_another_person_never_inherits_a_tracks_id(model, walk, visit, gap, fitted):
    plain = Identities(selfreid.Model(descriptor=None), max_distance=0.3)
    people = Identities(model, false_accept=0.001) if fitted else plain
    old = visit(people, 0, "a", 0, track=1).person
    after = [frame[0] for frame in walk(people, {1: 1}, "a", 2 + gap)]
    assert old not in [s.person for s in after] and after[-1].status == "new"
    assert visit(people, 0, "b", 100).person == old
    assert visit(people, 1, "b", 200).person == after[-1].person


def test_ids_follow_the_people_when_two_tracks_swap(people, walk):
    a, b = walk(people, {1: 0, 2: 1}, "a", 0)[-1]
    assert [s.person for s in walk(people, {1: 1, 2: 0}, "a", 2)[-1]] == [b.person, a.person]


def test_a_few_odd_crops_do_not_end_a_track(people, walk, visit):
    first = visit(people, 0, "a", 0, track=1)
    walk(people, {1: 1}, "a", 2, frames=3)
    assert walk(people, {1: 0}, "a", 2.6, frames=1) == [[first]] and len(people) == 1


def test_zero_rows_and_unconfirmed_tracks_are_never_enrolled(people, crowd):
    rows = people.model.embed(crowd([0, 1, 2]), camera="a")
    rows[0] = 0
    for time in range(9):
        seen = people.update(rows, np.array([7.0, -1, -1]), camera="a", time=time)
    assert [s.status for s in seen] == ["unusable", "pending", "pending"] and not len(people)
    assert people.end_track(7, camera="a").status == "unusable"
    assert people.update([], None, camera="a", time=9, boxes=[]) == []


def test_end_track_decides_a_short_track(people, walk, visit):
    known = visit(people, 0, "a", 0).person
    walk(people, {1: 0}, "b", 9, frames=2)
    assert people.end_track("1", camera="b")[:2] == (known, "matched")
    assert people.end_track(1, camera="b").status == "unusable"


@pytest.mark.parametrize(
    ("route", "gap", "status"),
    [("ab", 1, "new"), ("ab", 30, "matched"), ("ab", 90, "new"), ("ba", 90, "matched")],
)
def test_transit_times_are_directed(model, visit, route, gap, status):
    people = Identities(model, transit={("a", "b"): (2, 60)})
    visit(people, 0, route[0], 0)
    assert visit(people, 0, route[1], 1.8 + gap).status == status


@pytest.mark.parametrize(("overlapping", "ids"), [((), 2), ([("a", "b")], 1), (True, 1)])
def test_only_overlapping_cameras_see_one_person_at_once(model, walk, overlapping, ids):
    people = Identities(model, overlapping=overlapping)
    for frame in range(20):
        seen = [walk(people, {1: 0}, camera, frame / 5, frames=1)[0][0] for camera in "ab"]
    assert len({s.person for s in seen} - {None}) == ids == len(people)


def test_a_clock_that_is_behind_still_hands_over(people, walk, visit):
    first = visit(people, 0, "a", 100)
    assert walk(people, {1: 0}, "b", 101.8 - 0.8, frames=11)[-1][0].person == first.person


def test_max_people_drops_whoever_has_been_away_longest(model, walk, visit):
    people = Identities(model, false_accept=0.001, max_people=2)
    ids = [visit(people, person, "a", 10 * i).person for i, person in enumerate([0, 1, 0, 2])]
    assert set(people) == {ids[0], ids[3]}
    crowded = walk(people, {i: 10 + i for i in range(4)}, "a", 50, frames=20)
    assert crowded[9] == crowded[-1] and set(people) == {s.person for s in crowded[-1]}


def test_merge_gives_both_looks_and_live_tracks_one_id(people, walk, visit):
    keep, other = visit(people, 0, "a", 0).person, visit(people, 1, "a", 10, track=1).person
    people.merge(keep, other)
    assert list(people) == [keep] == [walk(people, {1: 1}, "a", 12, frames=1)[0][0].person]
    people.merge(keep, visit(people, 2, "b", 20).person)
    assert {visit(people, p, "b", 100 + 10 * p).person for p in range(3)} == {keep}
    with pytest.raises(KeyError, match="not remembered"):
        people.merge(keep, other)


def test_people_in_one_frame_cannot_be_merged(people, walk):
    a, b = walk(people, {1: 0, 2: 1}, "a", 0)[-1]
    with pytest.raises(ValueError, match="two people"):
        people.merge(a.person, b.person)
    assert len(people) == 2


def test_a_forgotten_person_in_view_starts_again(people, walk, visit):
    gone, kept = walk(people, {1: 0, 2: 1}, "a", 0)[-1]
    people.forget(gone.person)
    after = walk(people, {1: 0}, "a", 2)
    assert after[0][0].status == "pending" and after[-1][0].person not in (None, gone.person)
    assert visit(people, 1, "b", 50).person == kept.person


def test_forget_reaches_the_people_whom_adapt_remembers(model, crowd, visit):
    people, crops = Identities(copy.copy(model)), crowd([0])
    people.model.adapt(crowd(range(100, 160)) + crowd.looks[99], camera="a")
    vector = state(people.model.adapt(crops, camera="a")).embedder.projection(crops).tobytes()
    before = people.model.embed(crops, camera="a")
    assert vector in pickle.dumps(people)
    people.forget(visit(people, 0, "a", 0).person)
    assert vector not in pickle.dumps(people)
    assert np.array_equal(people.model.embed(crops, camera="a"), before)


def test_false_accept_is_counted_for_each_track_however_long(model, walk):
    people = Identities(model, false_accept=0.1)
    tracks = [range(start, start + 10) for start in range(0, 200, 10)]
    seen = [
        walk(people, {p: p for p in t}, "ab"[i % 2], 20 * i, 40)[-1] for i, t in enumerate(tracks)
    ]
    assert np.mean([s.status == "matched" for frame in seen for s in frame]) <= 0.1


def test_drift_warns_once_and_only_for_its_camera(people, crowd, visit):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for person in range(40):
            visit(people, person, "a", 10 * person)
    crowd.looks[100:] += crowd.looks[99]
    with pytest.warns(DriftWarning, match="camera 'b'.*adapt") as caught:
        for person in range(100, 160):
            visit(people, person, "b", 10 * person)
    assert len(caught) == 1


def test_matching_goes_on_after_dusk_and_in_an_added_camera(model, crowd, visit):
    model, dusk = copy.copy(model), 2 * crowd.looks[99]
    people = Identities(model, false_accept=0.001)
    known = visit(people, 0, "a", 0).person
    for start, camera in ((100, "b"), (200, "yard")):
        model.adapt(crowd(range(100, 700)) + dusk, camera=camera)
        for frame, row in enumerate(model.embed(crowd([0] * 10) + dusk, camera=camera)):
            (seen,) = people.update(row, [1], camera=camera, time=start + frame / 5)
        assert seen.person == known


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_crops_are_linked_under_any_model(preset):
    model = selfreid.Model.preset(preset).fit(*synthetic.people(24, 2, 2), color="rgb")
    crops, ids, _ = synthetic.people(3, 1, 20, seed=1)
    rows = model.embed(crops, color="rgb", camera=0).reshape(3, 20, -1)
    people = Identities(model)
    seen = [
        people.update(rows[:, i], ids[::20], camera=0, time=i / 5 + i // 10 * 60) for i in range(20)
    ]
    assert [s.person for s in seen[9]] == [s.person for s in seen[19]]
    assert {s.status for s in seen[19]} == {"matched"}


def test_cameras_in_their_own_threads_and_a_fork(model, crowd):
    people = Identities(model, false_accept=0.001, overlapping=True)
    rows = model.embed(crowd(list(range(5)) * 60), camera=None).reshape(60, 5, -1)

    def watch(camera):
        for frame in range(300):
            seen = people.update(
                rows[frame % 60], range(5), camera=camera, time=frame / 5 + camera / 9
            )
        return tuple(s.person for s in seen)

    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of fork beside threads
        results = pool.map(watch, range(4))
        if not (child := os.fork()):
            try:
                os._exit(len(set(watch(4))) != 5)
            finally:
                os._exit(2)
        assert len(set(results)) == 1 and len(people) == 5
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.resources
def test_memory_is_flat(model, crowd):
    people = Identities(model, ttl=100, patience=0)
    rows, blocks = model.embed(crowd(range(3000)), camera=None), []
    for frame in range(1600):
        track = frame // 2
        people.update(
            rows[[track, track % 3 + 2990]], [track, -2 - track], camera=track % 2, time=frame
        )
        if frame % 800 == 799:
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    assert blocks[1] - blocks[0] < 200 and len(people) < 60


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"false_accept": 0}, "between 0 and 1"),
        ({"max_distance": 900}, "join everyone"),
        ({"max_distance": -900}, "no one"),
        ({"ttl": -1}, "ttl"),
        ({"track_timeout": np.nan}, "track_timeout"),
        ({"max_people": 0}, "max_people"),
        ({"transit": {"ab": (1, 2)}}, "from camera"),
        ({"transit": {("a", "b"): (9, 2)}}, "most time"),
        ({"overlapping": ("a", "b")}, "groups of cameras"),
    ],
)
def test_bad_settings_are_named(model, keywords, message):
    with pytest.raises(ValueError, match=message):
        Identities(model, **keywords)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"track_ids": [1, 1]}, "twice"),
        ({"track_ids": [1]}, "track_ids"),
        ({"time": np.nan}, "time"),
        ({"camera": None}, "camera"),
        ({"camera": ["a", "b"]}, "one label"),
        ({"boxes": [[0, 0, 9, 9]]}, "1 boxes"),
        ({"embeddings": np.ones((2, 3))}, "shape"),
    ],
)
def test_a_bad_frame_is_named_and_changes_nothing(people, crowd, visit, change, message):
    known = visit(people, 0, "a", 0).person
    rows = people.model.embed(crowd([0, 1]), camera="a")
    frame = {"embeddings": rows, "track_ids": [1, 2], "camera": "a", "time": 1e6}
    with pytest.raises(ValueError, match=message):
        people.update(**frame | change)
    assert list(people) == [known]


def test_an_unfitted_or_refitted_model_is_refused(model, crowd):
    with pytest.raises(ValueError, match="max_distance="):
        Identities(selfreid.Model(descriptor=None))
    people = Identities(copy.copy(model))
    people.model.fit(crowd([0, 0, 1, 1]), [0, 0, 1, 1])
    with pytest.raises(ValueError, match="refitted"):
        people.update([], [], camera="a", time=0)


def test_a_sighting_has_a_confidence_and_still_unpacks_as_three(people, visit):
    first, again = visit(people, 0, "a", 0), visit(people, 0, "b", 60)
    person, status, _ = again
    assert (person, status) == (first.person, "matched")
    assert pickle.loads(pickle.dumps(again)).confidence == again.confidence > 0.9


def test_a_pair_who_always_overlap_are_both_named(people, walk):
    a, b = walk(people, {1: 0, 2: 1}, "a", 0, boxes=[[0, 0, 64, 128], [20, 0, 84, 128]])[-1]
    assert None is not a.person != b.person is not None


def test_duplicates_and_flickers_are_not_people(people, walk):
    box = [0, 0, 64, 128]
    walk(people, {1: 0}, "a", 0, frames=20, boxes=[box])
    seen = walk(people, {1: 0, 2: 0}, "a", 4, frames=20, boxes=[box, [4, 0, 68, 120]])
    assert {twin.status for _, twin in seen} == {"pending"}
    walk(people, {3: 1}, "a", 10, frames=2, boxes=[[300, 0, 364, 128]])
    people.expire(60)
    assert list(people) == [seen[-1][0].person]


def test_a_short_track_that_times_out_is_remembered(people, walk, visit):
    walk(people, {1: 0}, "a", 0, frames=2)
    people.expire(60)
    assert visit(people, 0, "b", 100).status == "matched"


def test_end_track_just_after_a_switch_gives_the_new_person(people, walk, visit):
    other = visit(people, 1, "b", 0).person
    walk(people, {1: 0}, "a", 10)
    walk(people, {1: 1}, "a", 12, frames=1)
    assert people.end_track(1, camera="a").person == other


def test_ids_of_64_bits_are_exact_and_the_largest_is_no_track(people, crowd):
    rows, ids = people.model.embed(crowd([0, 1, 2]), camera="a"), [2**63, 2**63 + 1, 2**64 - 1]
    for time in range(4):
        seen = people.update(rows, np.array(ids, np.uint64), camera="a", time=time)
    assert [s.status for s in seen] == ["new", "new", "pending"]
    assert {s.status for s in people.update(rows, None, camera="a", time=5)} == {"pending"}


def test_more_cameras_than_a_model_may_have_are_refused(people):
    for camera in range(1000):
        people.update([], [], camera=camera, time=0)
    with pytest.raises(ValueError, match="1,000 cameras"):
        people.update([], [], camera="one more", time=0)
