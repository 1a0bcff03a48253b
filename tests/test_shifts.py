import importlib.util
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import SHARED, clusters, write
from wmmd_caffe_compat.reproduce.shift_tasks import shift_tasks
from wmmd_caffe_compat.reproduce.shifts import calibration_error


@pytest.mark.shared
def test_the_tasks_are_the_suites_own():
    spec = importlib.util.spec_from_file_location("suite", SHARED / "tools/shift_suite.py")
    spec.loader.exec_module(suite := importlib.util.module_from_spec(spec))
    for ours, theirs in zip(shift_tasks(SHARED / "data/shifts"), suite.tasks(), strict=True):
        assert ours.name == theirs.name
        np.testing.assert_array_equal(ours.labels, theirs.labels)
        np.testing.assert_array_equal(ours.truth, theirs.truth)


@pytest.mark.slow
@pytest.mark.shared
def test_a_short_part_of_the_suite(wmmd):
    printed = wmmd("reproduce", "shifts-short", "--data", SHARED / "data", "--out", "out")
    assert printed.count("Check passed") == 3
    means = pd.read_csv("out/shifts-short.csv").groupby("row")["accuracy"].mean()
    assert means["auto with 30 labels"] > means["auto"] > means["Logistic regression"]


def test_a_failed_check_sets_the_status_and_a_missed_goal_does_not(wmmd):
    Path("shifts/toy").mkdir(parents=True)
    for seed, name in enumerate("ab"):
        rows, labels = clusters([60, 60], seed=seed)
        np.savez(f"shifts/toy/{name}", x=rows, y=labels)
    for key, status, word in (("goals", 0, "Goal missed"), ("checks", 1, "Check FAILED")):
        table = write("toy.yaml", f"title: Toy\nsuite: shifts\n{key}: {{auto: {{accuracy: 101}}}}")
        assert word in wmmd("reproduce", table, "--data", ".", status=status)


def test_calibration_error_is_the_gap_within_bins():
    confidence = np.repeat([0.6, 0.9], 50)
    is_right = np.r_[np.tile([1, 1, 1, 0, 0], 10), np.ones(50)]
    confidence += np.arange(100) * 1e-9
    assert calibration_error(confidence, is_right) == pytest.approx(0.05, abs=1e-6)
