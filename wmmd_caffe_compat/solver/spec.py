"""Reading a solver prototxt and the nets that it names."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, located, require
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.formats.files import StrPath, find
from wmmd_caffe_compat.formats.overrides import Override, override_layers, override_solver
from wmmd_caffe_compat.formats.text import read_prototxt
from wmmd_caffe_compat.formats.upgrade import upgrade_solver
from wmmd_caffe_compat.net.loading import NetSource, read_net, upgraded
from wmmd_caffe_compat.net.roles import Roles, settle_roles

from .methods import restrict_to_method
from .rates import check_rate_policy
from .relocating import Relocation
from .rules import check_rule

log = logging.getLogger(__name__)

NET_FIELDS = ("net", "net_param", "train_net", "train_net_param")


@dataclass(frozen=True)
class SolverSpec:
    """A checked solver, with the layers of each of its nets selected."""

    param: pb.SolverParameter
    origin: Path
    train: NetSource
    tests: list[NetSource]
    roles: Roles | None  # None if the train net has no target

    def weights(self, locate: Callable[[str, Path], Path] = find) -> list[Path]:
        """The files in the solver's own `weights` field."""
        entries = ([x] if os.path.isfile(x) else x.split(",") for x in self.param.weights)
        names = [name.strip() for entry in entries for name in entry]
        with located(self.origin):
            return [locate(name, self.origin) for name in names]


def read_solver(
    path: StrPath,
    settings: Iterable[str] = (),
    train_state: pb.NetState | None = None,
    dialect: str = "",
) -> SolverSpec:
    """`settings` are `KEY=VALUE` texts, as `--set` takes them."""
    origin = find(path)
    param = read_prototxt(origin, pb.SolverParameter)
    return solver_spec(param, None, settings, origin, train_state, dialect)


def solver_spec(
    param: pb.SolverParameter,
    net: pb.NetParameter | None,
    settings: Iterable[str] = (),
    origin: Path = Path("solver.prototxt"),
    train_state: pb.NetState | None = None,
    dialect: str = "",
) -> SolverSpec:
    """From messages, which are left as they are. `net` stands in for the one that `param` names.

    `origin` need not exist. Messages name it, and relative paths also resolve from its folder.
    """
    param, overrides = deepcopy(param), [Override.parse(text) for text in settings]
    for override in overrides:
        require(
            net is None or override.key.partition(".")[0] not in NET_FIELDS,
            f"{override}: the net is already chosen; change its layers with LAYER.FIELD=value",
        )
    with located(origin):
        upgrade_solver(param)
    relocation = Relocation.of(param, origin) if net is None else None
    if relocation:
        relocation.move_solver(param)
    override_solver(param, (item for item in overrides if item.is_for_solver))
    if train_state:
        param.train_state.MergeFrom(train_state)
    with located(origin):
        _check(param, has_net=net is not None)
    train, tests = _read_nets(param, origin, net)
    sources = {id(source): source for source in (train, *tests)}.values()
    if relocation:
        relocation.move_layers(layer for source in sources for layer in source.param.layer)
    override_layers([x.param for x in sources], (x for x in overrides if not x.is_for_solver))
    for source in sources:
        source.param.dialect = dialect or source.param.dialect
    train = _select(train, pb.TRAIN, param.train_state)
    states = param.test_state or [pb.NetState()] * len(tests)
    tests = [_select(test, pb.TEST, state) for test, state in zip(tests, states, strict=True)]
    with located(train):
        roles = settle_roles(train.param, param.cem_param.scores)
        restrict_to_method(train.param, param)
    return SolverSpec(param, origin, train, tests, roles)


def _check(param: pb.SolverParameter, has_net: bool) -> None:
    require(
        has_net or sum(param.HasField(name) for name in NET_FIELDS) == 1,
        f"name the train net with exactly one of {', '.join(NET_FIELDS)}",
    )
    for field, value in param.ListFields():
        require(not isinstance(value, float) or math.isfinite(value), f"{field.name} is {value}")
    for name in ("max_iter", "display", "snapshot", "test_interval", "base_lr", "weight_decay"):
        require(getattr(param, name) >= 0, f"{name} must not be negative")
    for name in ("iter_size", "average_loss"):
        require(getattr(param, name) >= 1, f"{name} must be at least 1")
    listed, counts = len(param.test_net_param) + len(param.test_net), len(param.test_iter)
    generic = not (param.HasField("train_net") or param.HasField("train_net_param"))
    require(
        counts >= listed if generic else counts == listed, "give one test_iter for each test net"
    )
    require(all(count >= 0 for count in param.test_iter), "test_iter must not be negative")
    require(len(param.test_state) in (0, counts), "give one test_state for each test net, or none")
    if counts and not param.test_interval:
        log.warning("test_interval is 0, so the test nets will not run")
    elif param.test_interval and not counts:
        log.warning("There is no test_iter, so test_interval has no effect")
    check_rate_policy(param)
    check_rule(param)


def _read_nets(
    param: pb.SolverParameter, origin: Path, given: pb.NetParameter | None
) -> tuple[NetSource, list[NetSource]]:
    def named(path: str) -> NetSource:
        try:
            found = find(path, origin)
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        return read_net(found)

    if given is not None:
        train = upgraded(deepcopy(given), origin)
    elif param.HasField("net") or param.HasField("train_net"):
        train = named(param.net or param.train_net)
    else:
        inline = param.net_param if param.HasField("net_param") else param.train_net_param
        train = upgraded(inline, origin)
    tests = [upgraded(net, origin) for net in param.test_net_param]
    tests += map(named, param.test_net)
    return train, tests + [train] * (len(param.test_iter) - len(tests))


def _select(source: NetSource, phase: pb.Phase, stated: pb.NetState) -> NetSource:
    state = pb.NetState(phase=phase)
    state.MergeFrom(source.param.state)
    state.MergeFrom(stated)
    return source.select(state)
