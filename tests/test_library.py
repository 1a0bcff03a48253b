"""The method on plain tensors."""

import ast
import re
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from support import ROOT, SHARED, clusters, metrics
from wmmd_caffe_compat import ClassificationEM, InformationLoss, WeightedMMD
from wmmd_caffe_compat.adaptation import estimators, sampling

LOOP, OWN_ESTIMATOR = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL
)
LABELS = torch.tensor([0, 0, 0, 1, 1, 2, 2, 1])


def rows(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_the_library_imports_nothing_of_caffes():
    for path in (ROOT / "wmmd_caffe_compat/adaptation").rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        modules = [x.module or "" for x in nodes if isinstance(x, ast.ImportFrom)]
        assert not [x for x in modules if re.search("protobuf|formats", x)], path


@pytest.mark.parametrize("seed", range(4))
def test_an_update_equals_counting_by_hand(seed):
    rng = np.random.default_rng(seed)
    source, scores = rng.choice([-1, 0, 1, 3], 50), 2 * rows(30, 4, seed=seed)
    chosen, damping = rng.permutation(40)[:30], rng.random()
    cem = ClassificationEM(source, 40, estimator="counts", damping=damping, min_confidence=0.6)
    assert cem.class_weights.tolist() == [1, 1, 0, 1]
    cem.update(scores, rows=chosen)
    expected, counts = [-1] * 40, Counter()
    for row, chances in zip(chosen, scores.softmax(1).tolist(), strict=True):
        counts[best := chances.index(max(chances))] += 1
        expected[row] = best if max(chances) >= 0.6 else -1
    assert cem.pseudo_labels.tolist() == expected
    for label in (0, 1, 3):
        share = np.mean(source[source >= 0] == label)
        estimate = damping * share + (1 - damping) * counts[label] / 30
        assert cem.class_weights[label] == pytest.approx(estimate / share, rel=1e-5)
    fresh = ClassificationEM(source, 40)
    fresh.load_state_dict(cem.state_dict())
    assert fresh.pseudo_labels.tolist() == expected
    assert fresh.class_weights.equal(cem.class_weights)


def test_the_documented_estimator_works_by_name_and_as_a_function(monkeypatch):
    monkeypatch.setattr(estimators.registry, "ESTIMATORS", dict(estimators.ESTIMATORS))
    features, truth = map(torch.tensor, clusters([40, 20, 20]))
    names = {"source_labels": LABELS, "target_features": features}
    exec(OWN_ESTIMATOR, names)
    scores = features[:, :3] + 2 * rows(80, 3)
    assert (scores.argmax(1) != truth).any()
    for cem in (names["cem"], ClassificationEM(LABELS, 80, estimator=names["nearest_centre"])):
        cem.update(scores, features)
        assert cem.pseudo_labels.equal(truth)
    with pytest.raises(ValueError, match="already"):
        estimators.register_estimator("Counts")(names["nearest_centre"])


def mmd(*weights, **named):
    return WeightedMMD()(rows(8, 3), rows(5, 3, seed=1), *weights, **named)


def update(*arguments, estimator="counts", **named):
    ClassificationEM(LABELS, 5, estimator=estimator).update(*arguments, **named)


def test_weights_by_row_and_rows_without_a_class():
    alpha, unknown = torch.tensor([0.2, 3, 0.5]), torch.tensor([-1, *LABELS[1:]])
    assert mmd(LABELS, alpha) == mmd(row_weights=alpha[LABELS]) != mmd()
    assert mmd(unknown, alpha) == mmd(row_weights=torch.tensor([1, *alpha[LABELS[1:]]]))
    as_many_classes_as_rows = torch.arange(8.0)
    assert mmd(LABELS, as_many_classes_as_rows) == mmd(row_weights=LABELS.float())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmd(LABELS, torch.tensor([0.2, 3, 0.5])[LABELS]), "as row_weights"),
        (lambda: mmd(LABELS, torch.ones(2)), "holds 2; give whole numbers from 0 to 1"),
        (lambda: mmd(LABELS + 0.5, torch.ones(4)), "holds 0.5"),
        (lambda: mmd(torch.eye(3)[LABELS], torch.ones(3)), "one class number for each row"),
        (lambda: mmd(LABELS[:4], torch.ones(3)), "for each source row: 8"),
        (lambda: mmd(LABELS, torch.tensor([1, torch.inf, 1])), "finite and not negative"),
        (lambda: mmd(class_weights=torch.ones(3)), "give source_labels"),
        (lambda: ClassificationEM(["cat", "dog"], 5), "number the classes"),
        (lambda: ClassificationEM([-1, -1], 5), "at least one row"),
        (lambda: ClassificationEM([0, -2], 5), "holds -2"),
        (lambda: ClassificationEM(LABELS, rows(5, 3)), r"len\(target\)"),
        (lambda: ClassificationEM(LABELS, 5, damping=1.5), "damping must be from 0 to 1"),
        (lambda: ClassificationEM(LABELS, 5, estimator="best"), "one of .*neighbours"),
        (lambda: ClassificationEM(LABELS, 5).start_from([1, -1, 1]), "each of 3 classes"),
        (lambda: update(rows(4, 3)), "say which with `rows`"),
        (lambda: update(rows(2, 3), rows=[0, 5]), "5 rows by number"),
        (lambda: update(rows(5, 3), rows(4, 2)), "4 rows of features"),
        (lambda: update(rows(5, 3) * torch.nan), "not finite"),
        (lambda: update(rows(5, 3), estimator=lambda x, _: x[0]), "must return posteriors"),
        (lambda: InformationLoss()(rows(5, 3), torch.ones(3)), "must sum to 1"),
        (lambda: InformationLoss()(rows(5)), r"\(rows, classes\)"),
    ],
)
def test_wrong_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError, FloatingPointError), match=message):
        call()


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.seen.append((function.overloadpacket.__name__, getattr(result, "dtype", None)))
        return result


def test_float32_rows_need_no_float64_and_older_states_load():
    module = WeightedMMD(learn_kernel_weights=True)
    assert {x.dtype for x in module.buffers()} == {torch.float32}
    with Operations() as operations:
        module(rows(8, 3), rows(8, 3, seed=1))
    assert torch.float64 not in [dtype for _, dtype in operations.seen]
    older = {name: x.double() for name, x in module.state_dict().items()}
    (fresh := WeightedMMD()).load_state_dict(older)
    assert all(x.equal(y) for x, y in zip(fresh.buffers(), module.buffers(), strict=True))


def test_a_switch_to_rounded_products_reaches_no_distance_or_gradient(request):
    # The CPU's counterpart of CUDA's TF32 switch.
    switch = partial(setattr, torch.backends.mkldnn.matmul, "fp32_precision")
    request.addfinalizer(partial(switch, torch.backends.mkldnn.matmul.fp32_precision))
    switch("bf16")
    source = rows(8, 3).requires_grad_()
    with Operations() as operations:
        WeightedMMD()(source, rows(5, 3, seed=1)).backward()
    assert [dtype for name, dtype in operations.seen if name == "mm"] == [torch.float64] * 3


def test_drawing_pairs_copies_no_number_to_the_device():
    with Operations() as operations:
        sampling.draw_pairs(4, 7, torch.Generator())
    assert not {"lift_fresh", "_to_copy"} & {name for name, _ in operations.seen}


@pytest.mark.slow
@pytest.mark.shared
def test_the_manuals_loop_matches_the_solver_from_mnist_to_usps(wmmd, capsys):
    assert len(LOOP.splitlines()) < 40
    for name in ("mnist", "usps"):
        wmmd("data", name, "--from", SHARED / "data" / name)
    exec(LOOP.replace('"mnist5k"', '"mnist"').replace('"optdigits@skew-a"', '"usps"'), {})
    loop = float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1])
    wmmd("train", "--solver", "prototxt/digits/solver.prototxt", "--out", "run")
    solver = 100 * metrics("run", "summary")[0]["accuracy"]
    with capsys.disabled():
        print(f"MNIST to USPS: the loop {loop:.1f}%, the solver {solver:.1f}%")
    assert abs(loop - solver) < 2
