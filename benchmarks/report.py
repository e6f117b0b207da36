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
AREAS = {
    "test_describe": "Resizing and describing",
    "test_embed": "Embedding",
    "test_distances": "Distances",
    "test_search": "Search",
    "test_gallery": "Changing and storing a gallery",
    "test_score": "Scoring",
    "test_evaluate": "Data sets and evaluation",
    "test_fit": "Learning",
    "test_live": "Identities",
    "test_commands": "Commands, from a cold start",
}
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
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def race_row(race):
    seconds = dict(race["seconds"])
    ours, peer = duration(seconds.pop("selfreid")), duration(seconds.pop(race["peer"]))
    others = "; ".join(f"{name} {duration(took)}" for name, took in seconds.items())
    target = f"{race['target']:.3g}x" + ", **missed**" * (race["ratio"] < race["target"])
    return race["work"], ours, f"{race['peer']} {peer}", f"{race['ratio']:.2f}x", target, others


def chart(areas):
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "selfreid"})
    figure = Figure((8, 0.45 * len(areas) + 1), layout="constrained")
    axes = figure.subplots()
    for line, races in enumerate(areas.values()):
        for met, colour, marker in ((True, "#2a6fb0", "o"), (False, "#c8442f", "x")):
            ratios = [r["ratio"] for r in races if (r["ratio"] >= r["target"]) == met]
            label = None if line else "target met" if met else "target missed"
            axes.scatter(
                ratios, [line] * len(ratios), c=colour, marker=marker, alpha=0.7, label=label
            )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(2, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xscale="log", xlabel="Speed over that of the fastest peer; each mark is one row")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], [f"{tick}x" for tick in ticks])
    axes.set_yticks(range(len(areas)), list(areas))
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


def main(paths):
    runs = results(paths)
    # A later file's result for a test replaces an earlier one's.
    tests = {test["fullname"]: test["extra_info"] for run in runs for test in run["benchmarks"]}
    areas = {title: [] for title in AREAS.values()}
    for name, info in tests.items():
        if "ratio" in info:
            areas[AREAS[Path(name.partition("::")[0]).stem]].append(info)
    areas = {title: races for title, races in areas.items() if races}
    machine, cpu = runs[-1]["machine_info"], runs[-1]["machine_info"]["cpu"]

    text = (
        f"\nMeasured on {cpu['brand_raw']} (family {cpu.get('family')}, {cpu['count']} cores, "
        f"level `{_kernels.LEVEL}`), with Python {machine['python_version']}, "
        + ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
        + ".\n\n![Each benchmark's ratio to its fastest peer](speed.svg)\n"
    )
    header = "Work", "selfreid", "Fastest peer", "Ratio", "Target", "Other peers"
    text += "".join(table(title, header, map(race_row, races)) for title, races in areas.items())
    live = [(i["live"], i["result"]) for i in tests.values() if "live" in i]
    text += table("Identities over time", ("Work", "Result"), live)
    text += table(
        "Commands that have no peer",
        ("Command", "Time"),
        [(i["command"], duration(i["took"])) for i in tests.values() if "command" in i],
    )
    text += table(
        "Against the machine's limit",
        ("Work", "Time", "Share of the limit", "The limit"),
        [
            (i["kernel"], duration(i["took"]), f"{i['least'] / i['took']:.0%}", i["bound"])
            for i in tests.values()
            if "kernel" in i
        ],
    )
    page = DOCS / "speed.md"
    page.write_text(page.read_text().partition(MARK)[0] + MARK + text)
    chart(areas)


if __name__ == "__main__":
    main(sys.argv[1:])
