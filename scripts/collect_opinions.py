"""Form every opinion of the method auto on real shifts, and keep them for tune_auto.py.

usage: collect_opinions.py SHIFTS_FOLDER WORK_FOLDER

Tasks that are in WORK_FOLDER already are passed over, so empty it when an opinion's code changes.
"""

import sys
from pathlib import Path

import numpy as np

from wmmd_caffe_compat.adapting.backbones import choose_backbone
from wmmd_caffe_compat.adapting.encoding import encode_task
from wmmd_caffe_compat.adapting.judging import judge_rows
from wmmd_caffe_compat.adapting.recipes import TEMPLATES, Recipe
from wmmd_caffe_compat.adapting.task import Settings, Task
from wmmd_caffe_compat.data.samples import as_samples
from wmmd_caffe_compat.data.store import FeatureStore
from wmmd_caffe_compat.formats.files import whole_file
from wmmd_caffe_compat.reproduce.shift_tasks import ShiftTask, shift_tasks


def collect(shift: ShiftTask, path: Path) -> None:
    names, classes = np.unique(shift.labels, return_inverse=True)
    task = Task(as_samples(shift.source), classes, names, as_samples(shift.target))
    settings = Settings(overrides=("display=0",))  # with any override, the net always trains
    backbone = choose_backbone(task.source, task.target, store=FeatureStore())
    source, target = encode_task(task, backbone, TEMPLATES["features"].most_rows, settings)
    recipe = Recipe(backbone, classes, None, settings)
    found = judge_rows(source, target, None, recipe, settings, lambda *_, **__: None)
    if "fallback" not in found.opinions:
        found.opinions["fallback"] = found.source_model.usual_regression(found.target.rows)
    truth, familiar = np.searchsorted(names, shift.truth), found.target.places
    is_right = found.source_model.scores(target.rows).argmax(1) == truth
    with whole_file(path) as scratch:
        np.savez(
            scratch,
            name=shift.name,
            evidence=list(vars(found.evidence).values()),
            kinds=list(found.opinions),
            opinions=list(found.opinions.values()),
            points=found.structure.points,
            truth=truth[familiar],
            whole_truth=truth,
            right_elsewhere=np.delete(is_right, familiar).sum(),
        )


if __name__ == "__main__":
    root, work = map(Path, sys.argv[1:])
    for number, shift in enumerate(shift_tasks(root, with_others=True)):
        if not (path := work / f"{number}.npz").exists():
            collect(shift, path)
