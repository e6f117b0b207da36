"""Writing the page: one file, with its style, script and pictures inside it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from selfreid.corrections.placed import Corrections
from selfreid.io import storage
from selfreid.linked import Linked
from selfreid.report.album import Album
from selfreid.report.contents import contents


def check_name(path: str) -> None:
    """A browser goes by the name. This also keeps the page from replacing any other output."""
    if not path.lower().endswith((".html", ".htm")):
        raise ValueError(f"a report's name must end in .html, unlike {path}")


def write(
    path: str,
    linked: Linked,
    album: Album,
    starts: Mapping[str, float] | None = None,
    corrections: Corrections | None = None,
    title: str = "Who was seen",
) -> None:
    """`album` was made before linking. `starts` has when cameras' footage begins, if not at 0."""
    import jinja2

    album.complete()
    data = contents(linked, album.pictures, starts or {}, corrections.rows if corrections else [])
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("assets"))
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    with storage.replacing(path) as file:
        templates.get_template("page.html").stream(data=data, title=title).dump(file, "utf-8")
