"""The forks' layers, against recordings of the release and the formulas of each fork."""

import math
from pathlib import Path

import numpy as np
import pytest
import torch

from support import DATA, build, dense, inputs, layer, metrics, sets, weights, write, write_images
from wmmd_caffe_compat import InputError
from wmmd_caffe_compat.adaptation import sampling
from wmmd_caffe_compat.adaptation.cem import ClassificationEM
from wmmd_caffe_compat.formats import caffe_pb2 as pb


def gradients(net, **given):
    """The loss's gradient for each floating-point input, and all values."""
    tensors = {name: torch.tensor(np.asarray(x), dtype=torch.float32) for name, x in given.items()}
    for tensor in tensors.values():
        tensor.requires_grad_()
    values = net.run({net.inputs[name]: x for name, x in tensors.items()})
    if (loss := net.loss(values)).requires_grad:
        loss.backward()
    found = {name: torch.zeros_like(x) if x.grad is None else x.grad for name, x in tensors.items()}
    return found, {name: values[value].detach() for name, value in net.graph.outputs.items()}


@pytest.fixture
def draws(monkeypatch):
    """Notes the random draws that the layers make."""
    noted = {"pairs": [], "quadruples": []}
    draw_pairs, draw_quadruples = sampling.draw_pairs, sampling.draw_quadruples

    def pairs(count, among, generator):
        drawn = draw_pairs(count, among, generator)
        if isinstance(among, int):
            noted["pairs"].append(drawn)
        return drawn

    def quadruples(*arguments):
        drawn, shares = draw_quadruples(*arguments)
        noted["quadruples"].append(drawn[shares > 0])
        return drawn, shares

    monkeypatch.setattr(sampling, "draw_pairs", pairs)
    monkeypatch.setattr(sampling, "draw_quadruples", quadruples)
    return noted


def kernel_terms(kernel, quadruples):
    """h for each quadruple, with the kernels along the last axis."""
    return torch.stack(
        [
            kernel(s, s2) + kernel(t, t2) - kernel(s, t2) - kernel(t, s2)
            for s, s2, t, t2 in quadruples
        ]
    )


def gaussians(rows, gamma, count=5, ratio=2.0):
    rates = torch.tensor([gamma * ratio ** (j - count // 2) for j in range(count)])
    return lambda a, b: torch.exp(-rates * (rows[a] - rows[b]).square().sum())


def exact(array):
    return torch.tensor(np.asarray(array), dtype=torch.float64, requires_grad=True)


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


PAIRS = np.array([[-1, 0], [2, -1], [-1, 1], [0, -1], [1, -1], [-1, 2], [999, 1], [1, -1]])


@pytest.mark.parametrize("number", range(6))
def test_the_releases_recorded_gradients(number, monkeypatch):
    recorded = np.load(DATA / "mmd_gradients.npz")
    case = {key.split("/")[1]: recorded[key] for key in recorded if key.startswith(f"case{number}")}
    if len(case["quads"]):
        quads, pairs = (torch.tensor(case[name]).long() for name in ("quads", "bandwidth_pairs"))
        shares = torch.full((len(quads),), 1 / len(quads))
        monkeypatch.setattr(sampling, "draw_quadruples", lambda *_: (quads, shares))
        monkeypatch.setattr(sampling, "draw_pairs", lambda *_: tuple(pairs.T))
    settings = " ".join(f"{x}: {case[x]}" for x in ("num_of_kernel", "mmd_lambda", "kernel_mul"))
    net = build(
        inputs(x=case["features"].shape, y=case["labels"].shape, prior=[10])
        + layer("MMDLoss", "x y prior", "x", f"mmd_param {{ {settings} }}"),
        pb.TRAIN,
    )
    net.context.state.cem = ClassificationEM(range(10), 0)
    net.context.state.cem.source_prior.copy_(torch.tensor(case["source_prior"]))
    found, outputs = gradients(
        net, x=case["features"], y=case["labels"], prior=case["target_prior"]
    )
    tolerance = 1e-5 * np.abs(case["gradient"]).max()
    np.testing.assert_allclose(found["x"], case["gradient"], atol=tolerance, rtol=0)
    assert outputs["x/mmd"] >= 0


def scheduled_net(settings):
    net = build(
        inputs(x=[16, 10], y=[16, 2], prior=[10])
        + layer("MMDLoss", "x y prior", "x", f"mmd_param {{ {settings} }}")
        + layer("Power", "x", "through", "loss_weight: 1"),
        pb.TRAIN,
    )
    net.context.state.cem = ClassificationEM(range(10), 0)
    return net


def test_the_releases_recorded_schedule_and_priors():
    recorded = dict(np.load(DATA / "mmd_schedule.npz"))
    net = scheduled_net(f"entropy_thresh: {recorded['entropy_thresh']}")
    cem = net.context.state.cem
    for step, (logits, labels) in enumerate(
        zip(recorded["logits"], recorded["labels"], strict=True)
    ):
        found, _ = gradients(net, x=logits, y=labels, prior=cem.target_prior.numpy())
        assert (not found["x"].any()) == recorded["gradient_zeroed"][step], step
        np.testing.assert_array_equal(cem.target_prior, recorded["target_prior_after"][step])


def test_without_the_lock_it_counts_first_and_keeps_the_prior_if_no_row_is_sure():
    net = scheduled_net("mmd_lock: 0 entropy_thresh: 0")
    given = {"x": random(16, 10), "y": np.tile([[3, -1], [-1, 3]], (8, 1)), "prior": [0.1] * 10}
    zeroed = [not gradients(net, **given)[0]["x"].any() for _ in range(126)]
    assert zeroed == [True] * 125 + [False]
    assert net.context.state.cem.target_prior.tolist() == pytest.approx([0.1] * 10)


def test_quadruples_are_drawn_as_the_forks_draw_them():
    generator = torch.Generator().manual_seed(0)
    is_source = torch.tensor(PAIRS[:, 0] == -1)
    seen = set()
    for _ in range(300):
        quadruples, shares = sampling.draw_quadruples(is_source, generator)
        assert shares[shares > 0].tolist() == pytest.approx([1 / 5] * 5)
        seen |= set(map(tuple, quadruples[shares > 0].tolist()))
    source, target = np.flatnonzero(is_source), np.flatnonzero(~is_source)
    assert seen == {
        (s, s2, t, t2)
        for s in source
        for s2 in source
        for t in target
        for t2 in target
        if s != s2 and t != t2
    }


def in_place_net(settings, after=""):
    return build(
        inputs(x=[8, 4], y=[8, 2])
        + layer("MMDLoss", "x y", "x", f"mmd_param {{ {settings} }}")
        + after,
        pb.TRAIN,
    )


def pair_gamma(rows, pairs):
    return 1 / (rows[pairs[0]] - rows[pairs[1]]).square().sum(1).mean().item()


def test_the_kernel_sees_later_in_place_layers_and_the_gradient_does_not(draws):
    net = in_place_net("mmd_lambda: 0.3", layer("ReLU", "x", "x"))
    found, _ = gradients(net, x=random(8, 4), y=PAIRS)
    seen = exact(random(8, 4).clip(0))
    kernel = gaussians(seen, pair_gamma(seen, draws["pairs"][0]))
    (32 * 0.3 * kernel_terms(kernel, draws["quadruples"][0]).mean()).backward()
    np.testing.assert_allclose(found["x"], seen.grad, atol=1e-5)
    assert found["x"][random(8, 4) < 0].any()


@pytest.mark.parametrize("method", ["max", "max_ratio", "L2"])
def test_mmd_caffes_kernel_weights(method, draws):
    choice = f"method: '{method}' method_param {{ top_num: 2 i_lambda: 0.01 }}"
    net = in_place_net(f"iter_of_epoch: 3 fix_gamma: true {choice}")
    batches = [random(8, 4, seed=step) + 3 * (PAIRS[:, :1] == -1) for step in range(4)]
    found = [gradients(net, x=batch, y=PAIRS)[0]["x"] for batch in batches]
    rows = [exact(batch) for batch in batches]
    gammas = [pair_gamma(rows[0], draws["pairs"][0])] * 3 + [pair_gamma(rows[3], draws["pairs"][3])]
    terms = [
        kernel_terms(gaussians(*x), q)
        for *x, q in zip(rows, gammas, draws["quadruples"], strict=True)
    ]
    scores = sum(h.sum(0) for h in terms[:3]).detach()
    if method == "max_ratio":
        scores /= (
            (sum((h[0:4:2] - h[1:4:2]).square().sum(0) for h in terms[:3]) + 0.01).sqrt().detach()
        )
    beta = scores * (scores >= scores.sort().values[-2])
    (32 * terms[3].mean(0) @ (beta / beta.sum())).backward()
    np.testing.assert_allclose(found[3], rows[3].grad, atol=1e-4)


def mean_pair_gamma(rows):
    return 1 / torch.pdist(rows.detach()).square().mean().item()


def test_xlearns_mmd(draws):
    settings = "loss_weight: 0.7 mmd_param { kernel_num: 4 kernel_mul: 3 }"
    net = build(inputs(s=[3, 4], t=[5, 4]) + layer("MMDLoss", "s t", "mmd", settings), pb.TRAIN)
    rows = exact(random(8, 4))
    found, outputs = gradients(net, s=random(8, 4)[:3], t=random(8, 4)[3:])
    kernel = gaussians(rows, mean_pair_gamma(rows), 4, 3.0)
    (0.7 * kernel_terms(kernel, draws["quadruples"][0]).sum() / 5).backward()
    np.testing.assert_allclose(torch.cat([found["s"], found["t"]]), rows.grad, atol=1e-6)
    mass = [1 / 3] * 3 + [-1 / 5] * 5
    quadratic = sum(mass[i] * mass[j] * kernel(i, j).sum() for i in range(8) for j in range(8))
    assert outputs["mmd"].item() == pytest.approx(quadratic.item(), abs=1e-5)


@pytest.mark.parametrize("width", ["sigma: 1.68", "auto_sigma: true"])
def test_xlearns_joint_mmd(width, draws):
    settings = f"loss_weight: 0.3 jmmd_param {{ label_kernel_num: 3 label_kernel_mul: 4 {width} }}"
    net = build(
        inputs(s=[4, 4], t=[4, 4], p=[4, 2], q=[4, 2])
        + layer("JMMDLoss", "s t p q", "jmmd", settings),
        pb.TRAIN,
    )
    x, p = random(8, 4), random(8, 2, seed=1)
    found, _ = gradients(net, s=x[:4], t=x[4:], p=p[:4], q=p[4:])
    rows, expected = exact(x), np.zeros_like(p)
    sigma = 1 / pair_gamma(exact(p), draws["pairs"][0]) if draws["pairs"] else 1.68
    features = gaussians(rows, mean_pair_gamma(rows))
    for s, s2, t, t2 in draws["quadruples"][0].tolist():
        for a, b, sign in ((s, s2, 1), (t, t2, 1), (s, t2, -1), (t, s2, -1)):
            label = sum(math.exp(-np.sum((p[a] - p[b]) ** 2) / (sigma * 4**u)) for u in (-1, 0, 1))
            term = sign * 0.3 / 4 * features(a, b).sum() * label
            term.backward()
            expected[a] -= 2 * (p[a] - p[b]) * term.item() / sigma
            expected[b] += 2 * (p[a] - p[b]) * term.item() / sigma
    np.testing.assert_allclose(torch.cat([found["s"], found["t"]]), rows.grad, atol=1e-6)
    np.testing.assert_allclose(torch.cat([found["p"], found["q"]]), expected, atol=1e-6)


@pytest.mark.parametrize("mixed", [False, True])
def test_entropy_losses(mixed):
    settings = "loss_weight: 4 entropy_param { threshold: 0.05 iterations_num: 2 }"
    net = build(
        inputs(p=[8, 3], y=[8, 2]) + layer("EntropyLoss", "p y" if mixed else "p", "h", settings),
        pb.TRAIN,
    )
    p = torch.tensor(2 * random(8, 3)).softmax(1).numpy()
    steps = [gradients(net, p=p, y=PAIRS) for _ in range(3)]
    assert not any(found["p"].any() for found, _ in steps[:2])
    trained, divisor, entropy = p >= 0.05, 8, -(p * np.log(p)).sum()
    if mixed:
        is_target = ~np.isin(PAIRS[:, :1], (-1, 999))
        divisor, trained = (is_target | ~trained).sum() / 3, trained & is_target
    np.testing.assert_allclose(
        steps[2][0]["p"], -4 * (1 + np.log(p)) * trained / divisor, atol=1e-6
    )
    assert steps[2][1]["h"].item() == pytest.approx(4 * entropy if mixed else -entropy, rel=1e-5)


def test_the_target_term_uses_pseudo_labels():
    settings = "loss_param { ignore_label: -1 target_lambda: 0.3 }"
    net = build(
        inputs(x=[8, 3], y=[8, 2]) + layer("SoftmaxWithLoss", "x y", "loss", settings), pb.TRAIN
    )
    x, labelled = random(8, 3), PAIRS[:, 1] >= 0
    residual = (
        torch.tensor(x).softmax(1).numpy() - np.eye(3)[np.where(labelled, PAIRS[:, 1], x.argmax(1))]
    )
    expected = residual * np.where(labelled, 1, 0.3)[:, None] / (4 + 0.3 * 4)
    np.testing.assert_allclose(gradients(net, x=x, y=PAIRS)[0]["x"], expected, atol=1e-6)


def test_gradient_scaler_and_outer_product():
    ramp = "lower_bound: 0.1 upper_bound: 0.9 alpha: 3 max_iter: 20 threshold_iter: 1"
    net = build(
        inputs(a=[2, 3], b=[2, 4])
        + layer("GradientScaler", "a", "scaled", f"gradient_scaler_param {{ {ramp} }}")
        + layer("OuterProduct", "scaled b", "product", "loss_weight: 2"),
        pb.TRAIN,
    )
    a, b = random(2, 3), random(2, 4, seed=1)
    assert not gradients(net, a=a, b=b)[0]["a"].any()
    for net.context.state.iteration in (5, 50):
        found, outputs = gradients(net, a=a, b=b)
        factor = 0.1 + 0.8 * math.tanh(3 * min(1, net.context.state.iteration / 20) / 2)
        np.testing.assert_allclose(
            found["a"], -factor * 2 * b.sum(1, keepdims=True).repeat(3, 1), rtol=1e-5
        )
        np.testing.assert_allclose(
            outputs["product"], np.einsum("na,nb->nab", a, b)[:, None], rtol=1e-5
        )


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (layer("MMDLoss", "x y prior", "x"), "WMMD-Caffe"),
        (layer("MMDLoss", "x y", "x"), "mmd-caffe"),
        (layer("MMDLoss", "x x", "mmd"), "Xlearn"),
        (layer("GradientScaler", "x", "z"), "gradient reversal"),
    ],
)
def test_the_dialect_is_named(text, name, caplog):
    build(inputs(x=[8, 3], y=[8, 2], prior=[3]) + text, pb.TRAIN)
    assert any("dialect of" in line and name in line for line in caplog.messages)


def test_a_conflict_says_why_and_how_to_choose(caplog):
    text = inputs(x=[8, 3], y=[8, 2]) + layer("MMDLoss", "x y", "x", "mmd_param { kernel_num: 2 }")
    with pytest.raises(InputError, match="ambiguous.*in-place top.*kernel_num.*--dialect"):
        build(text, pb.TRAIN)
    build("dialect: 'mmd-caffe' " + text, pb.TRAIN)
    assert "no effect in this dialect: mmd_param.kernel_num" in caplog.text


def test_weights_load_although_a_fork_reuses_field_numbers():
    # Field 132 is mmd_param there and spp_param in stock Caffe; field 3 of loss_param is a string.
    blob = pb.BlobProto(shape={"dim": [1]}, data=[7])
    body = pb.LayerParameter(name="a", blobs=[blob]).SerializeToString()
    body += (
        b"\xa2\x08\x05\x15\x9a\x99\x99\x3e"
        + b"\xaa\x06\x04\x1a\x02/x"
        + b"\xaa\x08\x05\x0d\xff\xff\xff\xff"
    )
    Path("fork.caffemodel").write_bytes(b"\xa2\x06" + bytes([len(body)]) + body)
    assert weights("fork.caffemodel")["a", 0].tolist() == [7]


def release_task(target_labels, classes=31):
    paths, _ = write_images("images", 2 * classes, size=(4, 4))
    source = "".join(f"{path} -1 {label}\n" for label, path in enumerate(paths[:classes]))
    target = "".join(f"{x} {y} -1\n" for x, y in zip(paths[classes:], target_labels, strict=True))
    write("train.txt", source + target)
    write("test.txt", target)
    data = "".join(
        layer(
            "ImageData",
            "",
            "data label prior",
            f"include {{ phase: {phase.upper()} }} transform_param {{ scale: 0.01 mirror: true }} "
            f"image_data_param {{ source: '{phase}.txt' batch_size: 62 "
            f"shuffle: true class_num: {classes} }}",
        )
        for phase in ("train", "test")
    )
    write(
        "net.prototxt",
        data
        + dense("data", "fc", classes)
        + layer(
            "MMDLoss", "fc label prior", "fc", "mmd_param { mmd_lambda: 0.1 mmd_lock: 0 }", "mmd"
        )
        + layer(
            "SoftmaxWithLoss",
            "fc label",
            "",
            "loss_param { target_lambda: 0.5 trainfile: 'train.txt' }",
        )
        + layer("Accuracy", "fc label", "accuracy", "include { phase: TEST }"),
    )
    return write(
        "solver.prototxt",
        "net: 'net.prototxt' base_lr: 0.01 lr_policy: 'fixed' momentum: 0.9 max_iter: 45 "
        "display: 5 "
        "test_iter: 1 test_interval: 45 random_seed: 1 snapshot_prefix: 'm'",
    )


def test_31_classes_train_resume_and_ignore_target_labels(wmmd):
    wmmd("train", "--solver", release_task(range(31)), "--out", "true")
    assert [len(update["alpha"]) for update in metrics("true", "cem")] == [31]
    solver = release_task([5] * 31)
    before = Path("train.txt").read_bytes()
    wmmd("train", "--solver", solver, "--out", "scrambled", *sets("max_iter=20"))
    wmmd("train", "--solver", solver, "--out", "scrambled", "--snapshot", "latest")
    wmmd("train", "--solver", "scrambled/resolved_solver.prototxt", "--out", "again")
    assert (
        len(
            {
                Path(out, "m_iter_45.caffemodel").read_bytes()
                for out in ("true", "scrambled", "again")
            }
        )
        == 1
    )
    assert Path("train.txt").read_bytes() == before
    error = wmmd("train", "--solver", solver, *sets("data.image_data_param.class_num=10"), status=2)
    assert "class_num is 10" in error


def test_benchmark_lists(wmmd):
    for domain in ("Amazon", "webcam"):
        for name in ("mug", "bike"):
            write_images(f"office/{domain}/images/{name}", 1, suffix=".JPG")
    write("office/webcam/images/mug/.DS_Store", "")
    wmmd("data", "office31", "--from", "office", "--out", "lists")

    def ends(name):
        return [line.split("images/")[-1] for line in Path("lists", name).read_text().splitlines()]

    assert ends("webcam.txt") == ["bike/0.JPG 0", "mug/0.JPG 1"]
    assert ends("amazon_to_webcam/train.txt") == [
        "bike/0.JPG -1 0",
        "mug/0.JPG -1 1",
        "bike/0.JPG 0 -1",
        "mug/0.JPG 1 -1",
    ]
    write_images("office/webcam/images/pen", 1)
    assert "amazon lacks the classes pen" in wmmd("data", "office31", "--from", "office", status=2)
