"""What a GPU needs of a training step, as far as a CPU can show it."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

import pytest
import torch

from support import (
    build,
    dense,
    inputs,
    layer,
    relative_error,
    sets,
    wdan_task,
    weights,
    write,
    write_images,
)
from test_forks import release_task
from wmmd_caffe_compat.formats import caffe_pb2 as pb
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


@pytest.fixture
def graphs(monkeypatch):
    """Those that torch.compile captures. A break in one raises."""
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend=backend))
    return graphs


@pytest.mark.parametrize("statistics", ["", "batch_norm_param { use_global_stats: true }"])
def test_a_residual_block_compiles_as_one_graph(statistics, graphs):
    text = inputs(x=[4, 3]) + dense("x", "a", 3) + layer("BatchNorm", "a", "b", statistics)
    net = build(text + layer("Scale", "b", "c") + layer("Eltwise", "c x", "y"), pb.TRAIN)
    net.context.options = Options(compiles=True)
    net(torch.eye(4, 3))
    assert len(graphs) == 1


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["quick start", "caffenet", "googlenet"])
def test_compiled_stretches_have_no_graph_breaks(recipe, graphs):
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
