"""The speed passes against the plain layers."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import wmmd_caffe_compat as caffe
from differential.nets import random_case
from support import build, dense, inputs, layer, metrics, relative_error, wdan_task, weights, write
from wmmd_caffe_compat.formats import caffe_pb2 as pb
from wmmd_caffe_compat.layers import Options
from wmmd_caffe_compat.net.speed import fourier, operators, pieces, products
from wmmd_caffe_compat.net.speed.spectra import LineSpectra, PlaneSpectra

FORMS = [LineSpectra, PlaneSpectra]


@pytest.fixture(params=FORMS)
def spectra(request, monkeypatch):
    """Takes every convolution that can go through spectra that way, and lists their rows."""
    rows = []

    class Counted(request.param):
        def __call__(self, x, *blobs):
            rows.append(len(x))
            return super().__call__(x, *blobs)

    monkeypatch.setattr(fourier, "cheapest", lambda geometry, *_: Counted(*geometry))
    return rows


@pytest.fixture(params=[False, True])
def onednn(request, monkeypatch):
    """Takes every fully connected layer through oneDNN, or none."""
    if request.param and not operators.has_linear():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr(products, "PREFERS_ONEDNN", request.param)
    monkeypatch.setattr(products, "MIN_ONEDNN_MULTIPLICATIONS", 0)


def conv(bottom, top, outputs, more="", bias="type: 'gaussian'"):
    fillers = f"weight_filler {{ type: 'xavier' }} bias_filler {{ {bias} }}"
    body = f"convolution_param {{ num_output: {outputs} kernel_size: 3 {fillers} {more} }}"
    return layer("Convolution", bottom, top, body)


def results(net, x):
    net.zero_grad()
    (y,) = net(x).values()
    if y.requires_grad:
        y.backward(torch.randn(y.shape, generator=torch.Generator().manual_seed(1)))
    return [y.detach(), *(p.grad for p in net.parameters() if p.grad is not None)]


def error_of_passes(text, x, trains=True):
    fast, plain = (build(text, pb.TRAIN).requires_grad_(trains) for _ in range(2))
    plain.passes = ()
    return max(map(relative_error, results(fast, x), results(plain, x), strict=True))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("form", FORMS)
def test_spectra_give_the_direct_convolution_and_its_gradients(form, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(
        "wmmd_caffe_compat.net.speed.spectra.BLOCK_VALUES", int(rng.choice([1, 2000, 1 << 20]))
    )
    rows, groups, ins, outs = rng.integers(1, 4, 4).tolist()
    kernel, pad = rng.integers(1, 8, 2), rng.integers(0, 5, 2)
    size = np.maximum(rng.integers(1, 30, 2), kernel - 2 * pad)
    geometry = [tuple(x.tolist()) for x in (size, kernel, pad)]
    shapes = (rows, groups * ins, *size), (groups * outs, ins, *kernel), (groups * outs,)
    exact = [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes]
    ours = form(groups * ins, groups * outs, groups, *geometry)(*(x.float() for x in exact))
    direct = functional.conv2d(*exact, padding=geometry[2], groups=groups)
    upstream = torch.tensor(rng.normal(size=direct.shape))
    found, expected = (
        [y.detach(), *torch.autograd.grad(y, exact, upstream.to(y))] for y in (ours, direct)
    )
    assert max(map(relative_error, found, expected, strict=True)) < 1e-5


BRANCHING = (
    inputs(x=[150, 4, 12, 12])
    + conv("x", "a", 6, "stride: 2 pad: 1")
    + layer("ReLU", "a", "a", name="relu")
    + layer("LRN", "a", "n", "lrn_param { alpha: 1 }")
    + conv("n", "b", 6, "pad: 1 group: 2")
    + layer("ReLU", "b", "b", name="relu_b")
    + layer("Eltwise", "a b", "sum")
    + conv("sum", "c", 5, "pad: 1")
    + layer("Concat", "c n", "all")
    + layer("Pooling", "all", "pool", "pooling_param { kernel_size: 2 stride: 2 }")
    + dense("pool", "y", 700)
)


@pytest.mark.parametrize("trains", [True, False])
def test_the_passes_change_only_rounding(trains, spectra, monkeypatch):
    monkeypatch.setitem(pieces.PIECE_VALUES, "cpu", 3000)
    torch.manual_seed(0)
    assert error_of_passes(BRANCHING, torch.randn(150, 4, 12, 12), trains) < 1e-5
    assert spectra == ([150] * 2 if trains else [50] * 6)


def test_blank_areas_pass_no_gradient_through_relu(spectra):
    text = inputs(x=[4, 2, 9, 9]) + conv("x", "a", 3, bias="") + layer("ReLU", "a", "y")
    torch.manual_seed(0)
    x = torch.randn(4, 2, 9, 9)
    assert error_of_passes(text, x) < 1e-5
    x[:, :, 3:] = 0
    assert error_of_passes(text, x) < 1e-5
    assert spectra == [4]


def test_bfloat16_is_close_and_gives_float32(spectra, onednn):
    torch.manual_seed(0)
    x, exact, rounded = torch.randn(8, 4, 12, 12), build(BRANCHING), build(BRANCHING)
    rounded.context.options = Options(precision="bfloat16")
    found, expected = results(rounded, x), results(exact, x)
    assert {tensor.dtype for tensor in found} == {torch.float32}
    assert 1e-4 < relative_error(found[0], expected[0]) < 2e-2
    for ours, theirs in zip(found, expected, strict=True):
        assert functional.cosine_similarity(ours.flatten(), theirs.flatten(), 0) > 0.98


def test_precision_is_an_explicit_choice(wmmd):
    train = ["train", "--solver", wdan_task()]
    wmmd(*train, "--out", "exact")
    wmmd(*train, "--out", "rounded", "--precision", "bfloat16")
    exact, rounded = (weights(f"{out}/m_iter_60.caffemodel") for out in ("exact", "rounded"))
    assert 0 < relative_error(rounded["hidden", 0], exact["hidden", 0]) < 0.05
    assert metrics("rounded", "summary")[0]["accuracy"] > 0.95
    assert "only on GPUs" in wmmd(*train, "--precision", "tf32", status=2)


def test_fixed_weights_change_only_rounding():
    normed = (
        inputs(x=[3, 4, 9, 9])
        + conv("x", "a", 6, "bias_term: false group: 2")
        + layer("BatchNorm", "a", "a", name="norm")
        + layer("Scale", "a", "a", "scale_param { bias_term: true }", "scale")
        + conv("a", "b", 2, "stride: 7")
        + layer("Scale", "b", "c")
        + dense("c", "y", 100)
    )

    def outputs(text, is_fixed):
        torch.manual_seed(0)
        net = build(text).requires_grad_(False)
        net.has_fixed_weights, net.passes = is_fixed, net.passes if is_fixed else ()
        for blob in net.parameters():
            blob.uniform_(0.1, 1)
        return net.run({value: torch.rand(net.shapes[value]) for value in net.inputs.values()})

    for text in (normed, *(random_case(seed)["net"] for seed in range(200))):
        torch.testing.assert_close(
            outputs(text, True), outputs(text, False), rtol=1e-3, atol=1e-4, equal_nan=True
        )


@pytest.mark.parametrize("rows", [1, 3, 40])
@pytest.mark.parametrize(("width", "outputs"), [(1, 1), (1, 100), (5, 1), (5, 100), (33, 200)])
def test_every_route_gives_the_same_products(rows, width, outputs, onednn):
    torch.manual_seed(0)
    text = inputs(x=[rows, 1, width]) + dense("x", "a", outputs) + dense("a", "y", 70)
    assert error_of_passes(text, torch.randn(rows, 1, width)) < 1e-5


@pytest.mark.parametrize("axis", [1, 2])
def test_pycaffes_backward_gives_autograds_products(axis, onednn):
    body = (
        f"inner_product_param {{ num_output: 7 axis: {axis} weight_filler {{ type: 'xavier' }} }}"
    )
    text = "force_backward: true\n" + inputs(x=[3, 2, 5]) + layer("InnerProduct", "x", "y", body)
    net, rng = caffe.Net(str(write("net", text)), caffe.TEST), np.random.default_rng(0)
    x, weight, bias = (
        torch.tensor(each, dtype=torch.float32, requires_grad=True)
        for each in (rng.normal(size=(3, 2, 5)), *(blob.data for blob in net.params["y"]))
    )
    y = functional.linear(x.flatten(axis), weight, bias)
    y.backward(seed := torch.tensor(rng.normal(size=y.shape), dtype=torch.float32))
    net.forward(x=x.detach().numpy())
    net.backward(y=seed.numpy())
    for blob, tensor in zip((net.blobs["x"], *net.params["y"]), (x, weight, bias), strict=True):
        np.testing.assert_allclose(blob.diff, tensor.grad, atol=1e-5)


def test_products_have_second_derivatives_and_take_doubles(onednn):
    def curvature(dtype):
        net = build(inputs(x=[3, 5]) + dense("x", "y", 70), pb.TRAIN).to(dtype)
        x = torch.linspace(-1, 1, 15, dtype=dtype).view(3, 5).requires_grad_()
        (slope,) = torch.autograd.grad(net(x)["y"].square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), next(net.parameters()))[0]

    assert relative_error(curvature(torch.float32), curvature(torch.float64)) < 1e-5


def test_compiled_products_have_no_private_operator(onednn):
    graphs = []

    def backend(graph, _):
        graphs.append(graph.print_readable(print_output=False))
        return graph

    x, weight = torch.ones(3, 5), torch.ones(70, 5, requires_grad=True)
    y = torch.compile(products._through_onednn, backend=backend, fullgraph=True)(x, weight)
    assert y.tolist() == [[5] * 70] * 3
    assert graphs
    assert "mkldnn" not in graphs[0]


def test_spectra_are_chosen_only_for_many_channels_and_rows():
    wide, thin = ((ins, 256, 1, (27, 27), (5, 5), (2, 2)) for ins in (96, 1))
    assert fourier.cheapest(wide, 64, True)
    assert not fourier.cheapest(thin, 64, True)
    assert not fourier.cheapest((512, 512, 1, (7, 7), (3, 3), (1, 1)), 1, False)


PROBES = (operators.has_linear, operators.has_packed_convolution)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_this_torch_has_the_private_operators():
    assert all(probe() for probe in PROBES)


@pytest.mark.parametrize("fault", ["missing", "other arguments", "other results"])
@pytest.mark.parametrize(
    "name", ["_linear_pointwise", "_convolution_pointwise", "_reorder_convolution_weight"]
)
def test_a_pass_is_skipped_where_its_private_operator_fails(name, fault, monkeypatch, request):
    real, calls = torch.ops.mkldnn, []

    class Changed:
        def __getattr__(self, wanted):
            if wanted != name:
                return getattr(real, wanted)
            calls.append(wanted)
            if fault == "missing":
                raise AttributeError(wanted)
            if fault == "other arguments":
                return lambda *given: getattr(real, name)(*given[1:])
            return lambda first, *rest: getattr(real, name)(2 * first, *rest)

    for probe in PROBES:
        probe.cache_clear()
        request.addfinalizer(probe.cache_clear)
    monkeypatch.setattr(torch.ops, "mkldnn", Changed())
    monkeypatch.setattr(products, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(products, "MIN_ONEDNN_MULTIPLICATIONS", 0)
    x = torch.randn(2, 4, 12, 12, generator=torch.Generator().manual_seed(0))
    fast, plain = (build(BRANCHING).requires_grad_(False) for _ in range(2))
    fast.has_fixed_weights, plain.passes = True, ()
    assert relative_error(fast(x)["y"], plain(x)["y"]) < 1e-5
    assert len(calls) <= 1


def test_one_switch_turns_the_passes_off(spectra, monkeypatch):
    x = torch.randn(4, 4, 12, 12, generator=torch.Generator().manual_seed(0))
    monkeypatch.setenv("WMMD_SPEED_PASSES", "0")
    assert error_of_passes(BRANCHING, x) == 0
    assert not spectra
    monkeypatch.setenv("WMMD_SPEED_PASSES", "off")
    with pytest.raises(ValueError, match="give 0 for off"):
        build(BRANCHING)(x)


@pytest.mark.parametrize(
    ("settings", "is_rowwise"),
    [
        ("shape { dim: [0, -1] }", True),
        ("shape { dim: [-1, 3, 4] }", True),
        ("axis: 1 shape { dim: [12] }", True),
        ("shape { dim: [4, 12] }", False),
        ("shape { dim: [-1, 6] }", False),
        ("shape { dim: [1, -1] }", False),
        ("num_axes: 0 shape { dim: [-1] }", False),
    ],
)
def test_a_reshape_may_run_in_pieces_only_if_it_keeps_the_rows(settings, is_rowwise):
    net = build(inputs(x=[4, 2, 6]) + layer("Reshape", "x", "y", f"reshape_param {{ {settings} }}"))
    reshape, x = net.layers[-1], torch.arange(48.0).view(4, 2, 6)
    assert reshape.is_rowwise(x.shape) == is_rowwise
    if is_rowwise:
        assert torch.cat([reshape(piece) for piece in x.split(3)]).equal(reshape(x))
