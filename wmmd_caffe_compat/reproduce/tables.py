"""The YAML files in prototxt/tables: published figures, and how to measure ours."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from wmmd_caffe_compat.errors import InputError, require, suggestion
from wmmd_caffe_compat.formats.files import find, read_text

MAX_TABLE_BYTES = 1 << 20


@dataclass(frozen=True)
class Task:
    name: str
    source: str
    target: str
    set: list[str] = field(default_factory=list)
    dimension: int = 20  # the published subspace size, for the landmark tables
    x: float = 0  # its place on a figure's axis


@dataclass(frozen=True)
class Row:
    name: str
    published: list[float] = field(default_factory=list)
    solver: str = ""
    weights: str = ""
    set: list[str] = field(default_factory=list)
    given_prior: bool = False  # WDAN*, which by definition is told the target's proportions
    classifier: str = ""  # on fixed features: the files', or those of the row's trained net
    show_prior_error: bool = False

    @property
    def is_quoted(self) -> bool:
        return not (self.solver or self.classifier)


@dataclass(frozen=True)
class Check:
    """On a row's mean over the seeds, for one task or else over all of them."""

    row: str
    task: str = ""
    at_least: float = 0
    above: str = ""  # another row
    by: float = 0
    share: float = 0  # of the way from the row `above` to the row `towards`, or else to 100
    towards: str = ""
    prior_error: float = 1  # the largest total variation allowed

    def __str__(self) -> str:
        margin = f" by {self.by:g}" if self.by else ""
        margin += f" by {self.share:.0%} of the way to {self.towards or 100}" * bool(self.share)
        goal = f"is above {self.above}{margin}" if self.above else f"reaches {self.at_least:g}"
        goal += f" with proportions within {self.prior_error:g}" * (self.prior_error < 1)
        return f"{self.row} {goal} on {self.task or 'the mean'}"


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    tasks: list[Task]
    rows: list[Row] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    set: list[str] = field(default_factory=list)
    seeds: int = 3
    departures: list[str] = field(default_factory=list)
    figure: str = ""  # curves, priors or tsne
    x_label: str = ""


@dataclass(frozen=True)
class Suite:
    """A table that `reproduce.shifts` reads and measures by itself."""

    name: str
    title: str
    path: Path


def shipped_tables() -> dict[str, Path]:
    return {path.stem: path for path in sorted(find("prototxt/tables").glob("*.yaml"))}


def read_table(name: str) -> Table | Suite:
    import yaml

    shipped = shipped_tables()
    path = shipped.get(name.lower()) or shipped.get(f"table{name}")
    require(
        path or Path(name).suffix,
        f"there is no table '{name}'{suggestion(name, shipped)}; "
        f"choose from {', '.join(shipped)}, or give a YAML file",
    )
    path = path or find(name)
    try:
        stated: dict[str, Any] = yaml.safe_load(read_text(path, MAX_TABLE_BYTES, "YAML"))
        require(isinstance(stated, dict) and "title" in stated, "it needs a title and tasks")
        if "suite" in stated:
            require(stated["suite"] == "shifts", "the only suite is 'shifts'")
            return Suite(path.stem, str(stated["title"]), path)
        parts = {"tasks": Task, "rows": Row, "checks": Check}
        stated |= {
            key: [kind(**item) for item in stated.get(key, [])] for key, kind in parts.items()
        }
        table = Table(name=path.stem, **stated)
        _check(table)
    except (yaml.YAMLError, TypeError, AttributeError, RecursionError, InputError) as error:
        raise InputError(f"{path}: {error} (docs/reference.md describes the format)") from None
    return table


def _has_type(value: object, kind: Any) -> bool:
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_has_type(x, *get_args(kind)) for x in value)
    return isinstance(value, int | float if kind is float else kind)


def _check(table: Table) -> None:
    parts: list[Any] = [table, *table.tasks, *table.rows, *table.checks]
    for part in parts:
        for key in fields(part):
            value = getattr(part, key.name)
            require(_has_type(value, key.type), f"'{key.name}' cannot be {repr(value)[:60]}")
    rows, tasks = {"", *(x.name for x in table.rows)}, {"", *(x.name for x in table.tasks)}
    require(table.tasks and table.seeds > 0, "it needs tasks, and at least one seed")
    require(table.figure in ("", "curves", "priors", "tsne"), f"unknown figure '{table.figure}'")
    for row in table.rows:
        require(
            len(row.published) in (0, len(table.tasks)),
            f"row '{row.name}' needs a published figure for each task",
        )
    for check in table.checks:
        require(
            {check.row, check.above, check.towards} <= rows and check.task in tasks,
            f"the check '{check}' names no row or task of it",
        )
