"""Teaching one small net to give the committee's probabilities, so that it can be saved.

The student's scores are linear(x) + classifier(relu(hidden(x))).
"""

from collections.abc import Callable

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from .probabilities import logarithm

HIDDEN = 256
MAX_HIDDEN_INPUTS = 128  # wider rows reach the hidden layer through their main components
BATCH_ROWS = 128
RATE, WARM_UP_STEPS = 0.005, 50
RIDGE = 0.02  # relative to the rows' total weight
MAX_EXACT_COLUMNS = 1500

Student = dict[str, list[np.ndarray]]  # each layer's weights and bias


def distilled(
    scaled: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    steps: int,
    seed: int,
    progress: Callable[[int], None],
) -> Student:
    """`weights` say how often each row is to be drawn."""
    generator, (count, classes) = torch.Generator().manual_seed(seed), probabilities.shape
    # Least squares on the scores does most of the work before the first step.
    solver = "sparse_cg" if scaled.shape[1] > MAX_EXACT_COLUMNS else "cholesky"
    line = Ridge(RIDGE * weights.sum(), solver=solver, tol=1e-2)
    line.fit(scaled, logarithm(probabilities).astype(np.float32), weights)
    start = line.predict(scaled)
    # The hidden layer also sees the line's scores, so that it can bend them.
    unit = max(float(start.std()), 1e-3)
    views = np.vstack([_components(scaled, seed), line.coef_ / unit]).astype(np.float32)
    inputs, start, wanted = (
        torch.from_numpy(x.astype(np.float32)) for x in (scaled @ views.T, start, probabilities)
    )
    hidden = [
        torch.randn(HIDDEN, len(views), generator=generator) / len(views) ** 0.5,
        torch.randn(HIDDEN, generator=generator) / 2,
    ]
    classifier = [torch.zeros(classes, HIDDEN), torch.zeros(classes)]
    ends = torch.from_numpy(np.cumsum(weights) / weights.sum())

    def loss() -> Tensor:
        draws = torch.rand(BATCH_ROWS, generator=generator, dtype=ends.dtype)
        batch = torch.searchsorted(ends, draws).clamp_max(count - 1)
        features = functional.linear(inputs[batch], *hidden).relu()
        scores = start[batch] + functional.linear(features, *classifier)
        return functional.cross_entropy(scores, wanted[batch])

    _minimize(loss, [*hidden, *classifier], steps, progress)
    weight, bias, *last = (x.detach().numpy() for x in (*hidden, *classifier))
    return {
        "linear": [line.coef_, line.intercept_],
        "hidden": [weight @ views, bias],
        "classifier": last,
    }


def _components(scaled: np.ndarray, seed: int) -> np.ndarray:
    if scaled.shape[1] <= MAX_HIDDEN_INPUTS:
        return np.eye(scaled.shape[1])
    size = min(MAX_HIDDEN_INPUTS, len(scaled))
    _, spreads, axes = randomized_svd(scaled, size, n_iter=1, random_state=seed)
    return axes / max(np.sqrt(np.square(spreads).mean() / len(scaled)), 1e-6)


@torch.enable_grad()
def _minimize(
    loss: Callable[[], Tensor], tensors: list[Tensor], steps: int, progress: Callable[[int], None]
) -> None:
    """By Adam's function, since its class imports the compiler, which takes as long as all this."""
    means, squares = ([torch.zeros_like(x) for x in tensors] for _ in range(2))
    counts = [torch.zeros(()) for _ in tensors]
    for tensor in tensors:
        tensor.requires_grad_()
    for step in range(steps):
        gradients = list(torch.autograd.grad(loss(), tensors))
        with torch.no_grad():
            adam(
                *(tensors, gradients, means, squares, [], counts),
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=RATE * min((step + 1) / WARM_UP_STEPS, 1) * (1 - step / steps),
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
        progress(step + 1)
