"""``selfreid search``"""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreid.arrays import Floats
from selfreid.cli import common, network, sheet
from selfreid.gallery import Gallery
from selfreid.io import images, tables
from selfreid.model import Model

if TYPE_CHECKING:
    from selfreid.evaluation import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("probes", nargs="+", metavar="PROBE", help="an image of one person, or a folder of them")
    add(
        "--gallery",
        required=True,
        help="a saved gallery (.npz), a folder of images, a folder per person, or a manifest",
    )
    add("--model", metavar="FILE", help="a saved model (default: the default model, unfitted)")
    add("-k", type=common.count, default=10, help="matches per probe (default 10)")
    add("--camera", metavar="NAME", help="the probes' camera")
    add("--gallery-camera", metavar="NAME", help="the gallery's camera, in place of a manifest's")
    add("--any-camera", action="store_true", help="use the mean of all cameras where none is named")
    verdict = parser.add_mutually_exclusive_group().add_argument
    verdict("--false-accept", type=float, metavar="RATE", help="also name each probe, or nobody")
    verdict("--max-distance", type=float, metavar="D", help="the same, by a distance")
    add("--csv", action="store_true", help="print the result as CSV")
    add("--picture", metavar="FILE", help="draw each probe beside its matches (.png or .jpg)")
    add("--save-gallery", metavar="FILE", help="keep the gallery for later searches (.npz)")
    common.add_workers(parser)
    network.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    probes = [file for given in args.probes for file in _probe_files(given)]
    data = None if _is_saved(args.gallery) else _gallery_data(args.gallery)
    _check_outputs(args, probes, data)
    model = network.load(args.model, args) if args.model else Model(**network.keywords(args))
    embeddings = _embed(args, model, probes, args.camera, "--camera")
    if data is None:
        gallery = Gallery.load(args.gallery, model)
    else:
        cameras = args.gallery_camera or data.cameras
        entries = _embed(args, model, data.paths, cameras, "--gallery-camera")
        gallery = Gallery(model)
        gallery.add(entries, data.ids.tolist())

    hits = gallery.search(embeddings, k=args.k, workers=args.workers)
    results: list[dict[str, Any]] = [
        {
            "probe": probe,
            "matches": [
                {"key": key, "distance": distance}
                for key, distance in zip(keys, distances, strict=True)
            ],
        }
        for probe, keys, distances in zip(
            probes, hits.keys.tolist(), hits.distances.tolist(), strict=True
        )
    ]
    limit = {name: getattr(args, name) for name in ("false_accept", "max_distance")}
    if limit := {name: value for name, value in limit.items() if value is not None}:
        for result, key in zip(results, gallery.identify(embeddings, **limit), strict=True):
            result["identified"] = key

    if args.save_gallery:
        gallery.save(args.save_gallery)
    if args.picture and data is not None:
        _draw(args.picture, results, model, embeddings, data, entries)
    _print(args, results)


def _probe_files(given: str) -> list[str]:
    if not os.path.isdir(given):
        return [given]
    if not (files := _listing(given)[0]):
        raise ValueError(f"{given} holds no images")
    return files


def _listing(folder: str) -> tuple[list[str], bool]:
    """A folder's images, and whether it has folders too."""
    from pathlib import Path  # one file and a saved gallery need neither import

    from selfreid.evaluation.datasets import listing

    files, folders = listing(Path(folder))
    return [str(file) for file in files], bool(folders)


def _is_saved(gallery: str) -> bool:
    """Whether this is a stored file, which is a zip archive whatever its name."""
    if os.path.isdir(gallery):
        return False
    with open(gallery, "rb") as file:
        return gallery.lower().endswith(".npz") or file.read(4) == b"PK\x03\x04"


def _gallery_data(gallery: str) -> Dataset:
    """A data set, or a plain folder in which each image is keyed by its name."""
    from selfreid.evaluation import Dataset

    if os.path.isdir(gallery) and "manifest.csv" not in map(str.lower, os.listdir(gallery)):
        files, folders = _listing(gallery)
        if files and not folders:
            return Dataset(files, [os.path.basename(file) for file in files])
    return Dataset.open(gallery)


def _check_outputs(args: argparse.Namespace, probes: list[str], data: Dataset | None) -> None:
    if args.csv and args.json:
        raise ValueError("give --csv or --json, not both")
    inputs = [args.model, args.network, args.gallery, *probes]
    inputs += [data.source, *data.paths] if data else []
    if args.save_gallery:
        common.check_writable(args.save_gallery, inputs)
    if args.picture:
        if data is None:
            raise ValueError("a saved gallery holds no pixels: --picture needs the images' folder")
        if len(probes) > sheet.MAX_ROWS or args.k >= sheet.MAX_COLUMNS:
            raise ValueError(
                f"--picture draws at most {sheet.MAX_ROWS} probes with "
                f"{sheet.MAX_COLUMNS - 1} matches each"
            )
        sheet.check(args.picture, inputs)
        if os.path.realpath(args.picture) == os.path.realpath(args.save_gallery or ""):
            raise ValueError("--picture and --save-gallery name one file")


def _embed(
    args: argparse.Namespace, model: Model, paths: list[str], camera: Any, option: str
) -> Floats:
    if camera is None and model.cameras and not args.any_camera:
        raise ValueError(
            f"this model corrects for each camera's light: give {option} "
            f"({', '.join(model.cameras)}), or --any-camera at some cost in accuracy"
        )
    return model.embed(paths, camera=camera, workers=args.workers)


def _draw(
    path: str,
    results: list[dict[str, Any]],
    model: Model,
    embeddings: Floats,
    data: Dataset,
    entries: Floats,
) -> None:
    def tile(file: str, caption: str, colour: str = sheet.PLAIN) -> sheet.Tile:
        return sheet.Tile(sheet.shrunk(images.read(file)), caption, colour)

    rows = []
    for result, embedding in zip(results, embeddings, strict=True):
        rows.append([tile(result["probe"], f"probe\n{os.path.basename(result['probe'])}")])
        for match in result["matches"]:
            own = np.flatnonzero(data.ids == match["key"])
            nearest = own[model.distances(embedding[None], entries[own]).argmin()]
            colour = sheet.RIGHT if match["key"] == result.get("identified") else sheet.PLAIN
            caption = f"{match['distance']:.3f}\n{match['key']}"
            rows[-1].append(tile(data.paths[nearest], caption, colour))
    sheet.write(path, rows)


def _print(args: argparse.Namespace, results: list[dict[str, Any]]) -> None:
    header = ["probe", "rank", "key", "distance"] + ["identified"] * ("identified" in results[0])
    rows = [
        [
            result["probe"],
            rank,
            match["key"],
            round(match["distance"], 6) if args.csv else f"{match['distance']:.4f}",
            "yes" if match["key"] == result.get("identified") else "no",
        ][: len(header)]
        for result in results
        for rank, match in enumerate(result["matches"], 1)
    ]
    if args.csv:
        print(tables.as_csv([header, *rows]), end="")
    else:
        common.report(args, {"results": results}, common.table(header, rows))
