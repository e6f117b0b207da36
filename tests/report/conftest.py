import json
import re
from types import SimpleNamespace

import pytest

from selfreid import synthetic
from selfreid.cli.demo import Drawn
from selfreid.corrections.placed import Corrections
from selfreid.corrections.table import COLUMNS
from selfreid.identities.evidence import Limit
from selfreid.identities.routes import Routes
from selfreid.linked import join, link
from selfreid.recorded import Recorded
from selfreid.report import page
from selfreid.report.album import Album

NAMES = ["</script><b id=run>{{7*7}}", '=HYPERLINK("x";"café, 1")', "007"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A synthetic site that has been linked once, with cameras' names that must stay text."""
    folder, cameras = tmp_path_factory.mktemp("report"), synthetic.site(16)
    recorded = Recorded(list(map(Drawn, NAMES, cameras)))
    album, linked = Album(recorded), link(recorded, None, Limit(), Routes())

    def corrections(rows):
        """Of a file, or of rows that name cameras by their places."""
        if isinstance(rows, list):
            quoted = ['"' + name.replace('"', '""') + '"' for name in NAMES]
            lines = [",".join(COLUMNS), *(row.format(*quoted) for row in rows)]
            (rows := folder / "marks.csv").write_text("\n".join(lines), "utf-8")
        return Corrections(str(rows), recorded, {})

    def corrected(rows):
        return join(recorded, linked.seen, Limit(), Routes(), corrections(rows))

    def written(rows=None, name="page.html"):
        marks = rows and corrections(rows)
        page.write(str(folder / name), corrected(rows) if rows else linked, album, None, marks)
        return folder / name

    def data(path):
        return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text())[1])

    def boxes(camera, track, start=-1e9, end=1e9):
        one, own = recorded.recordings[camera], recorded.boxes.camera == camera
        times = recorded.boxes.start
        own[own] = one.boxes.ids[recorded.own_rows[own]] == int(track)
        return own & (times > start - 1e-3) & (times < end + 1e-3)

    helpers = {one.__name__: one for one in (corrections, corrected, written, data, boxes)}
    return SimpleNamespace(names=NAMES, linked=linked, page=written(name="first.html"), **helpers)
