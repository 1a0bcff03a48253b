"""The 13 programmes of one landmark task, by block pivoting or by cvxopt at a tight tolerance."""

import sys

import numpy as np
from serving import serve

from wmmd_caffe_compat.adaptation.landmark_qp import landmark_weights
from wmmd_caffe_compat.adaptation.landmark_selection import scale_problems

ROWS, CLASSES, WIDTH = 1100, 10, 40
rng = np.random.default_rng(0)
classes, spread = rng.integers(CLASSES, size=ROWS), 1 / np.arange(1, WIDTH + 1) ** 0.5
centres = rng.normal(size=(CLASSES, WIDTH))
source = (centres[classes] + 2 * rng.normal(size=(ROWS, WIDTH))) * spread
target = (centres[classes] + 1.5 * rng.normal(size=(ROWS, WIDTH)) + rng.normal(size=WIDTH)) * spread
problems = [(kernel.copy(), means) for _, kernel, means in scale_problems(source, target)]


def pivoting() -> None:
    weights = None
    for kernel, means in problems:
        weights = landmark_weights(kernel, means, classes, weights)


def interior_point() -> None:
    from cvxopt import matrix, solvers, spmatrix

    members, bounds = np.eye(CLASSES)[classes].T, spmatrix(-1.0, range(ROWS), range(ROWS))
    options = {"show_progress": False, "abstol": 1e-13, "reltol": 1e-13, "feastol": 1e-13}
    for kernel, means in problems:
        constraints = bounds, matrix(np.zeros(ROWS)), matrix(members), matrix(members.mean(1))
        solvers.qp(matrix(kernel), matrix(-means), *constraints, options=options)


serve(pivoting if sys.argv[1] == "wmmd" else interior_point)
