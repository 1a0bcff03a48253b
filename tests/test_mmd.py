import itertools

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from support import build, inputs, layer
from wmmd_caffe_compat import WeightedMMD
from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.adaptation.mmd import COVARIANCE_RIDGE, optimal_kernel_weights

ESTIMATORS = pytest.mark.parametrize("estimator", ["quadratic", "linear"])


def naive(estimator, source, target, a, count, ratio, bandwidth):
    """Equations 8 to 10 of the paper, one pair at a time."""
    if bandwidth is None:
        pairs = itertools.combinations([*source, *target], 2)
        bandwidth = np.mean([np.sum((x - y) ** 2) for x, y in pairs])

    def k(x, y):
        rates = [ratio ** (u - count // 2) / bandwidth for u in range(count)]
        return np.mean([np.exp(-rate * np.sum((x - y) ** 2)) for rate in rates])

    if estimator == "quadratic":
        points = [*zip(a / a.sum(), source, strict=True), *((-1 / len(target), t) for t in target)]
        return sum(v * w * k(x, y) for v, x in points for w, y in points)
    terms = []
    for i in range(0, min(len(source), len(target)) - 1, 2):
        s, s2, t, t2 = source[i], source[i + 1], target[i], target[i + 1]
        terms.append(a[i] * a[i + 1] * k(s, s2) + k(t, t2) - a[i] * k(s, t2) - a[i + 1] * k(s2, t))
    return np.mean(terms)


def problem(seed):
    rng = np.random.default_rng(seed)
    sources, targets, width, classes = rng.integers(2, 9, 4)
    source, target = rng.normal(size=(sources, width)), rng.normal(0.5, size=(targets, width))
    options = (int(rng.integers(1, 7)), rng.uniform(1.2, 3), [None, 3.0][seed % 2])
    return (
        source,
        target,
        rng.integers(classes, size=sources),
        rng.uniform(0.1, 3, classes),
        options,
    )


@ESTIMATORS
@pytest.mark.parametrize("seed", range(8))
def test_matches_the_equations_and_finite_differences(estimator, seed):
    source, target, labels, alpha, options = problem(seed)
    mmd = WeightedMMD(estimator, *options)
    rows = [torch.tensor(x, requires_grad=True) for x in (source, target)]

    def loss(s, t):
        return mmd(s, t, torch.tensor(labels), torch.tensor(alpha))

    expected = naive(estimator, source, target, alpha[labels], *options)
    assert loss(*rows).item() == pytest.approx(expected, abs=1e-12)
    assert torch.autograd.gradcheck(loss, rows)


@ESTIMATORS
def test_the_layer_reports_the_value_and_weighs_the_gradient(estimator):
    source, target, labels, alpha, _ = problem(2)
    settings = f"loss_weight: 0.4 weighted_mmd_param {{ estimator: {estimator.upper()} }}"
    net = build(
        inputs(s=source.shape, t=target.shape, y=labels.shape)
        + layer("WeightedMMDLoss", "s t y", "wmmd", settings)
    )
    net.context.state.cem = ClassificationEM(range(len(alpha)), 0)
    net.context.state.cem.class_weights.copy_(torch.tensor(alpha))
    s = torch.tensor(source, dtype=torch.float32, requires_grad=True)
    values = net.run({0: s, 1: torch.tensor(target).float(), 2: torch.tensor(labels).float()})
    net.loss(values).backward()

    def reference(nudge):
        moved = source.copy()
        moved[0, 0] += nudge
        return naive(estimator, moved, target, alpha[labels], 5, 2, None)

    assert values[3].item() == pytest.approx(reference(0), abs=1e-5)
    assert s.grad[0, 0] == pytest.approx(
        0.4 * (reference(1e-5) - reference(-1e-5)) / 2e-5, abs=1e-5
    )


def test_true_class_weights_cancel_a_shift_in_proportions():
    centres = 5 * torch.eye(2)
    labels, target = torch.tensor([0, 0, 1, 1]), centres[[0, 0, 0, 1]]
    mmd = WeightedMMD()
    assert mmd(centres[labels], target) > 0.05
    assert mmd(centres[labels], target, labels, torch.tensor([1.5, 0.5])).abs() < 1e-6


def test_a_large_offset_costs_no_precision():
    source, target = torch.randn(2, 20, 8, generator=torch.Generator().manual_seed(0))
    mmd = WeightedMMD()
    assert mmd(source + 1000, target + 1000).item() == pytest.approx(
        mmd(source, target).item(), rel=1e-3
    )


@ESTIMATORS
@pytest.mark.parametrize(
    ("sources", "targets", "spread", "alpha"),
    [(4, 4, 0, 1), (4, 4, 1, 0), (1, 1, 1, 1), (0, 4, 1, 1), (4, 0, 1, 1), (4, 4, 1e-12, 1)],
)
def test_degenerate_batches_stay_finite(estimator, sources, targets, spread, alpha):
    rows = torch.randn(sources + targets, 3, generator=torch.Generator().manual_seed(0)) * spread
    rows.requires_grad_()
    loss = WeightedMMD(estimator)(
        rows[:sources], rows[sources:], torch.zeros(sources), torch.tensor([float(alpha)])
    )
    loss.backward()
    assert loss.isfinite()
    assert rows.grad.isfinite().all()


@pytest.mark.parametrize("seed", range(5))
def test_kernel_weights_solve_the_stated_problem(seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(0.2, 1, (5, 40))
    means, covariance = terms.mean(1), np.cov(terms)
    ridged = covariance + COVARIANCE_RIDGE * np.eye(5)
    reference = minimize(
        lambda b: b @ ridged @ b,
        np.ones(5),
        bounds=[(0, None)] * 5,
        constraints={"type": "eq", "fun": lambda b: means @ b - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(
        optimal_kernel_weights(means, covariance), reference / reference.sum(), atol=1e-5
    )
    assert optimal_kernel_weights(-np.abs(means), covariance) is None


def test_learning_drops_kernels_that_see_nothing():
    mmd = WeightedMMD("linear", 3, 1e4, 1.0, learn_kernel_weights=True, kernel_weight_interval=4)
    generator = torch.Generator().manual_seed(0)
    for _ in range(4):
        source, target = torch.randn(2, 400, 1, generator=generator)
        mmd.eval()(source, target + 100)
        assert mmd.kernel_weights.tolist() == pytest.approx([1 / 3] * 3)
        mmd.train()(source, 4 * target)
    assert mmd.kernel_weights[1] > 0.9
    assert mmd.kernel_weights.sum() == pytest.approx(1)
