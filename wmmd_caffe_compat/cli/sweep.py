"""Train with several settings, and choose one without the target's labels."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .experiments import add_runner_flags, new_runner
from .running import Parser

if TYPE_CHECKING:
    from wmmd_caffe_compat.reproduce.sweeping import Candidate


def configure(parser: Parser) -> None:
    parser.flag("solver", required=True, metavar="PROTOTXT")
    parser.flag("weights", default="", metavar="W[,W]", help="weights to start from")
    parser.flag(
        "vary",
        action="append",
        required=True,
        metavar="KEY=A,B,C",
        help="a field as in --set, and its values; KEY+KEY varies two together",
    )
    add_runner_flags(parser, "runs/sweep")
    parser.set_defaults(command=run_sweep)


def run_sweep(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.formats.locking import locked_folder
    from wmmd_caffe_compat.reproduce.runs import Recipe
    from wmmd_caffe_compat.reproduce.sweeping import sweep
    from wmmd_caffe_compat.solver.spec import read_solver

    runner = new_runner(arguments)  # first, as it imports the modules of --layers
    weights = tuple(filter(None, arguments.weights.split(",")))
    recipe = Recipe(arguments.solver, tuple(arguments.set), weights, arguments.dialect)
    if read_solver(recipe.solver, recipe.settings, dialect=recipe.dialect).param.random_seed < 0:
        recipe = recipe.having("random_seed=1")  # the candidates should differ in nothing else
    with locked_folder(arguments.out):
        _show(sweep(recipe, arguments.vary, runner), arguments.out)


def _show(candidates: list[Candidate], out: Path) -> None:
    from wmmd_caffe_compat.formats.tables import write_csv

    rows, accuracies = [], {}
    for candidate in candidates:
        outcome, name = candidate.outcome, " ".join(candidate.settings)
        if outcome and outcome.accuracy is not None:
            accuracies[name] = 100 * outcome.accuracy
        score = f"{candidate.score:.4f}" if outcome else "diverged"
        rows.append(
            (
                name,
                score,
                f"{accuracies[name]:.1f}" if name in accuracies else "",
                str(outcome.folder) if outcome else "",
            )
        )
    header = ("settings", "consensus", "accuracy", "folder")
    write_csv(out / "sweep.csv", header, rows)
    width = max(len(row[0]) for row in (header, *rows))
    for row in (header, *rows):
        print(f"{row[0]:<{width}}  {row[1]:>9}  {row[2]:>8}  {row[3]}")
    name, _, _, folder = rows[candidates.index(max(candidates, key=lambda x: x.score))]
    print(f"Chosen without target labels: {name}, in {folder}")
    if name in accuracies:
        best = max(accuracies, key=accuracies.__getitem__)
        print(
            f"Best in hindsight: {best}, "
            f"which is {accuracies[best] - accuracies[name]:.1f} points better"
        )
