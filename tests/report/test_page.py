"""The page in headless Chromium: what it shows, clicks on it, and the file that it saves."""

import json
import re
import shutil

import numpy as np
import pytest

from selfreid.corrections import table


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright, to drive Chromium")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium, as `chromium` on the PATH")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a page, which must raise no error and ask for nothing but itself."""
    tab, trouble = browser.new_page(), []
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("request", lambda one: one.is_navigation_request() or trouble.append(one.url))
    yield lambda path: (tab.goto(path.as_uri()), tab)[1]
    tab.close()
    assert not trouble


def saved(tab, folder):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_the_evidence_adds_up_and_every_box_is_shown_with_its_person(site):
    data, people = site.data(site.page), site.linked.people
    shown = np.zeros(len(people), int)
    evidence = [one["evidence"] for one in data["doubts"]]
    for person in data["people"]:
        parts = [(one, part) for one in person["stretches"] for part in one["parts"]]
        evidence += [part[3] for _, part in parts[1:]]
        for one, (start, end, *_) in parts:
            own = site.boxes(one["camera"], one["track"], start, end)
            shown += own
            assert set(people[own]) <= {person.get("id"), -1}
    assert (shown[people > 0] == 1).all()
    evidence = np.array(evidence)
    np.testing.assert_allclose(evidence[:, 1:].sum(axis=1), evidence[:, 0], atol=0.26)
    usual = {(one["from"], one["to"]): one["seconds"][1] for one in data["routes"]}
    assert abs(usual[site.names[0], site.names[1]] - 8) < 1.5


def test_marks_are_saved_obeyed_and_carried_on(site, opened, tmp_path):
    tab, doubts = opened(site.page), site.data(site.page)["doubts"]
    assert tab.inner_text("#counts b") == str(site.linked.people.max())
    assert tab.locator("#cameras td:first-child").all_inner_texts() == site.names
    assert not tab.locator("#run").count() and tab.is_disabled("#save")
    assert tab.evaluate("[...document.images].every((one) => one.naturalHeight === 128)")

    card = tab.locator("#doubts article").first
    for verdict in ("Different people", "Same person"):  # the second takes the first's place
        card.get_by_text(verdict).click()
    card.get_by_text("Not a person").first.click()
    assert "That contradicts" in tab.inner_text("#notice")
    tab.select_option("#order", "longest")
    tracks = tab.locator("#people article").nth(3).locator(".stretch > button")
    tracks.first.click()
    tracks.last.click()
    tab.locator("#tray").get_by_text("Different people").click()
    tab.locator("#people article").nth(5).locator(".crops button").first.click()
    tab.locator("#tray").get_by_text("Not a person").click()
    assert tab.inner_text("#save") == "Save 3 corrections"

    rows = site.corrections(path := saved(tab, tmp_path)).rows
    assert [one.verdict for one in rows] == list(table.VERDICTS)
    assert [one[2:] for one in rows[0].stretches] == [
        (side["parts"][0][0], side["parts"][-1][1]) for side in doubts[0]["sides"]
    ]
    people = site.corrected(path).people
    same, different, nobody = (
        [people[site.boxes(site.names.index(s.camera), *s[1:])].max() for s in one.stretches]
        for one in rows
    )
    assert same[0] == same[1] > 0 and different[0] != different[1] and nobody == [-1]

    text, tab = path.read_bytes(), opened(site.written(path))
    assert saved(tab, tmp_path).read_bytes() == text
    tab.locator("#marks").get_by_text("Remove").first.click()
    assert [one[1:] for one in site.corrections(saved(tab, tmp_path)).rows] == [
        one[1:] for one in rows[1:]
    ]


def test_names_stay_text_in_the_saved_file(site, opened, tmp_path):
    tab = opened(site.page)
    tab.select_option("#order", "longest")
    tab.locator("#people article").first.get_by_text("Not a person").click()
    path = saved(tab, tmp_path)
    assert {one.stretches[0].camera for one in table.read(path)} == set(site.names)
    text = path.read_text("utf-8-sig")
    assert ',"\'=HYPERLINK(""x"";""café, 1"")",' in text and ',"\'007",' in text


def test_5000_people_are_paged_searched_and_zoomed(site, opened, tmp_path):
    data, crowd = site.data(site.page), []
    some = [one for one in data["people"] if "id" in one]
    for number in range(5000):
        person = json.loads(json.dumps(some[number % len(some)])) | {"id": number + 1}
        for part in (part for one in person["stretches"] for part in one["parts"]):
            part[:2] = np.add(part[:2], number // len(some) * 60).tolist()
        crowd.append(person)
    text = json.dumps(data | {"people": crowd}).replace("<", r"\u003c")
    page = re.sub(
        r'(application/json">).*', lambda m: f"{m[1]}{text}</script>", site.page.read_text()
    )
    (tmp_path / "crowd.html").write_text(page)

    tab = opened(tmp_path / "crowd.html")
    assert tab.locator("*").count() < 10_000
    tab.click("#next")
    assert tab.inner_text("#shown").endswith("40 of 5,000")
    tab.fill("#search", "4321")
    assert tab.locator("#people article b").all_inner_texts() == ["Person 4321"]
    timeline = tab.locator("#timeline")
    timeline.drag_to(
        timeline, source_position={"x": 600, "y": 99}, target_position={"x": 610, "y": 99}
    )
    assert tab.is_visible("#unzoom")
    timeline.click(position={"x": 600, "y": 99})
    assert 2000 < int(tab.inner_text("#people article b").split()[1]) < 3000
