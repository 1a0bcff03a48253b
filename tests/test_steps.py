"""What a GPU needs of a training step, as far as a CPU can show it."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest
import torch

from support import relative_error, sets, wdan_task, weights, write, write_images
from test_forks import release_task
from wmmd_caffe_compat.layers import Context, Options
from wmmd_caffe_compat.net import limits
from wmmd_caffe_compat.solver import update
from wmmd_caffe_compat.solver.solver import Solver
from wmmd_caffe_compat.solver.spec import read_solver


def photographs(net):
    paths, _ = write_images("images", 4)
    write("list.txt", "".join(f"{path} {label}\n" for label, path in enumerate(paths)))
    fields = ("source=list.txt", "batch_size=2")
    settings = [f"{x}.image_data_param.{y}" for x in ("source", "target") for y in fields]
    return read_solver("prototxt/photos/plus_solver.prototxt", [f"net={net}.prototxt", *settings])


RECIPES = {
    "quick start": lambda: read_solver("prototxt/quickstart/solver.prototxt"),
    "clipped Adam": lambda: read_solver(wdan_task(solver="type: 'Adam' clip_gradients: 1")),
    "release": lambda: read_solver(release_task(range(31)), ["test_interval=0"]),
    "caffenet": partial(photographs, "caffenet"),
    "googlenet": partial(photographs, "googlenet"),
}


class MetaGenerator(torch.Generator):
    device = torch.device("meta")


def solver_of(recipe, context):
    solver = Solver(RECIPES[recipe](), Path("out"), context=context, keeps_records=False)
    solver.param.display = solver.param.test_interval = 0
    return solver


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_step_reads_no_value_and_mixes_no_devices(recipe, monkeypatch):
    """Tensors on the meta device have no values, so reading one raises."""
    monkeypatch.setattr(Context, "torch_rng", lambda *_, **__: MetaGenerator())
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(limits, "_memory", lambda _: 1 << 40)
    monkeypatch.setattr(update, "sgd", lambda *_, **__: None)  # torch has no meta kernel for it
    with monkeypatch.context() as setting_up:  # which may copy to the host
        setting_up.setattr(torch.Tensor, "cpu", lambda x: torch.zeros_like(x, device="cpu"))
        solver = solver_of(recipe, Context(Options(torch.device("meta"))))
    solver.step()
    solver.step()
    assert all(item.tensor.grad.is_meta for item in solver.updater.trained)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["quick start", "caffenet", "googlenet"])
def test_compiled_stretches_have_no_graph_breaks(recipe, monkeypatch):
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend=backend))
    solver = solver_of(recipe, Context(Options(compiles=True)))
    solver.step()
    first = len(graphs)
    solver.step()
    assert 0 < first == len(graphs) <= 4


@pytest.mark.slow
def test_a_compiled_run_gives_the_same_weights(wmmd):
    train = ["train", "--solver", wdan_task(), *sets("test_interval=0")]
    wmmd(*train, "--out", "eager")
    wmmd(*train, "--out", "compiled", "--compile")
    eager, compiled = (weights(f"{out}/m_iter_60.caffemodel") for out in ("eager", "compiled"))
    assert max(relative_error(compiled[key], eager[key]) for key in eager) < 1e-4
