"""Imports point one way: a module may import only from the layers before its own."""

import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "selfreid"
LAYERS = """
    _version lazy _kernels arrays pairs threads progress synthetic io embedding settings state
    learning identities model gallery calibration recorded corrections linked reranking site
    report evaluation cli __main__ __init__
""".split()  # noqa: SIM905


def imported(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def at_run_time(node):
    """The nodes under `node`, less those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from at_run_time(child)


def test_imports_point_one_way():
    for path in SOURCE.rglob("*.py"):
        allowed = LAYERS[: LAYERS.index(path.relative_to(SOURCE).parts[0].removesuffix(".py")) + 1]
        for node in at_run_time(ast.parse(path.read_text())):
            for package, _, rest in (name.partition(".") for name in imported(node)):
                if package == "selfreid" and rest not in ("", "__version__"):
                    assert rest.partition(".")[0] in allowed, f"{path} imports {rest}"
