"""Run every benchmark, and rewrite the tables of docs/speed.md and the chart docs/speed.svg.

    SELFREID_ONNX=osnet.onnx python benchmarks/report.py [RESULTS.json ...]

Given files that `pytest benchmarks --benchmark-json` wrote, it reports those and runs nothing.
"""

import json
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from selfreid import _kernels

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
MARK = "<!-- benchmarks/report.py writes everything below this line. -->\n"
# Each test file is a table. These come first, in this order.
ORDER = ("embedding", "search", "gallery", "learning", "evaluation", "linking")
LIBRARIES = ("numpy", "faiss-cpu", "opencv-python-headless", "onnxruntime", "scikit-learn")


def results(paths):
    if paths:
        return [json.loads(Path(path).read_text()) for path in paths]
    with tempfile.NamedTemporaryFile() as file:
        pytest = [sys.executable, "-m", "pytest", HERE, f"--benchmark-json={file.name}"]
        subprocess.run(pytest, check=True)
        return results([file.name])


def duration(seconds):
    unit, name = next(u for u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= u[0])
    return f"{float(f'{seconds / unit:.3g}'):g} {name}" if unit else f"{seconds * 1e9:.0f} ns"


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return f"\n## {title}\n\n" + "".join(f"|{'|'.join(line)}|\n" for line in lines)


def race_row(race):
    seconds = dict(race["seconds"])
    ours = seconds.pop("selfreid")
    plain = min((name for name in seconds if "NumPy" in name), key=seconds.get, default=None)
    cells = {name: f"{float(f'{took / ours:.2g}'):g}x" for name, took in seconds.items()}
    if target := race["target"]:
        cells[race["peer"]] += f" (target {target:g}x{', **missed**' * (race['ratio'] < target)})"
    numpy = cells.pop(plain, "")
    return race["work"], duration(ours), numpy, "; ".join(" ".join(c) for c in cells.items())


def chart(areas):
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "selfreid"})
    figure = Figure((8, 0.45 * len(areas) + 1), layout="constrained")
    axes = figure.subplots()
    for line, races in enumerate(areas.values()):
        for plain, label, colour in ((True, "NumPy", "#2a6fb0"), (False, "Other peers", "#d9822b")):
            ratios = [
                took / race["seconds"]["selfreid"]
                for race in races
                for name, took in race["seconds"].items()
                if name != "selfreid" and ("NumPy" in name) == plain
            ]
            heights = [line + (-0.12 if plain else 0.12)] * len(ratios)
            axes.scatter(ratios, heights, c=colour, alpha=0.7, label=None if line else label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="The peer's time over selfreid's")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50, 100], [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(areas)), list(areas))
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


def main(paths):
    runs = results(paths)
    # A later file's result for a test replaces an earlier one's.
    tests = {test["fullname"]: test["extra_info"] for run in runs for test in run["benchmarks"]}
    found = {name: [] for name in ORDER}
    for name, info in tests.items():
        if "ratio" in info:
            area = Path(name.partition("::")[0]).stem.removeprefix("test_")
            found.setdefault(area, []).append(info)
    areas = {name.replace("_", " ").capitalize(): races for name, races in found.items() if races}
    machine, cpu = runs[-1]["machine_info"], runs[-1]["machine_info"]["cpu"]

    text = (
        f"\nMeasured on {cpu['brand_raw']} (family {cpu.get('family')}, {cpu['count']} cores, "
        f"level `{_kernels.LEVEL}`), with Python {machine['python_version']}, "
        + ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
        + ".\n\n![Each benchmark's ratios to its peers](speed.svg)\n"
    )
    header = "Work", "selfreid", "NumPy", "Other peers"
    text += "".join(table(title, header, map(race_row, races)) for title, races in areas.items())
    page = DOCS / "speed.md"
    page.write_text(page.read_text().partition(MARK)[0] + MARK + text)
    chart(areas)


if __name__ == "__main__":
    main(sys.argv[1:])
