import ast

from support import ROOT

# Each may import only those before it.
ORDER = [
    ["errors"],
    ["formats"],
    ["adaptation"],
    ["data"],
    ["layers"],
    ["net"],
    ["drawing"],
    ["solver"],
    ["io", "proto"],
    ["pycaffe"],
    ["converters"],
    ["weights"],
    ["adapting"],
    ["report"],
    ["reproduce"],
    ["cli"],
]
RANK = {name: rank for rank, names in enumerate(ORDER) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_run_one_way():
    checked = 0
    for name, rank in RANK.items():
        for path in (
            *(ROOT / "wmmd_caffe_compat" / name).rglob("*.py"),
            *(ROOT / name).rglob("*.py"),
        ):
            for first, second, *_ in (parts + [""] for parts in imports(path)):
                assert first != "wmmd_caffe_compat" or RANK.get(second, 0) <= rank, (path, second)
                assert (name, first) != ("formats", "torch"), path
                checked += 1
    assert checked > 1000
