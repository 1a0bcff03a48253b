"""pycaffe's module names: `caffe` for this package, and its submodules for ours."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

PACKAGE = __name__.partition(".")[0]
SUBMODULES = {
    "_caffe": "pycaffe.native",
    "classifier": "pycaffe.classifier",
    "coord_map": "pycaffe.coord_map",
    "detector": "pycaffe.detector",
    "draw": "pycaffe.draw",
    "net_spec": "formats.net_spec",
    "proto.caffe_pb2": "formats.caffe_pb2",
}


class _Aliases(MetaPathFinder, Loader):
    """Gives the same module under the other name, and never a second copy of it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        first, _, rest = name.partition(".")
        if name == "caffe":
            home = None if self._finds_real_caffe() else PACKAGE
        elif first == PACKAGE and rest in SUBMODULES:
            home = f"{PACKAGE}.{SUBMODULES[rest]}"
        elif first == "caffe" and sys.modules.get(first) is sys.modules[PACKAGE]:
            home = f"{PACKAGE}.{rest}" if find_spec(f"{PACKAGE}.{rest}") else None
        else:
            home = None
        return ModuleSpec(name, self, loader_state=home) if home else None

    def _finds_real_caffe(self) -> bool:
        """A folder that is merely named caffe, such as a source checkout, has no origin."""
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Aliases))
        specs = (x.find_spec("caffe", None) for x in others if hasattr(x, "find_spec"))
        return any(spec and spec.origin for spec in specs)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)


def install() -> None:
    """From now on `import caffe` gives this package, unless a real Caffe is installed."""
    sys.meta_path.insert(0, _Aliases())


def stand_in_for_caffe() -> None:
    """Even then, if nothing has imported the real one yet."""
    sys.modules.setdefault("caffe", sys.modules[PACKAGE])
