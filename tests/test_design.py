import ast
import tomllib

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


def test_the_wheel_lists_every_package():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in settings["package-dir"].items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert set(settings["packages"]) == found


def test_the_method_needs_no_protobuf():
    for path in (ROOT / "wmmd_caffe_compat/adaptation").rglob("*.py"):
        for first, second, *_ in (parts + [""] for parts in imports(path)):
            assert first != "google", path
            assert first != "wmmd_caffe_compat" or second in ("adaptation", "errors"), path
