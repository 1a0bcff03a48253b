"""Train on labelled data from one place, for unlabelled data from another."""

import argparse
import json
from pathlib import Path

from .landmarks import add_domain_flags
from .nets import add_gpu_flag, chosen_device
from .running import Parser
from .train import add_set_flag, supervise

NETS = ("lenet", "mlp", "resnet18", "resnet50", "vgg16", "caffenet", "googlenet")


def configure(parser: Parser) -> None:
    add_domain_flags(parser)
    parser.flag("net", type=str.lower, choices=NETS, help="default: by the kind of data")
    parser.flag(
        "method",
        type=str.lower,
        choices=("source", "dan", "wdan", "wdan-plus"),
        default="wdan-plus",
    )
    add_set_flag(parser)
    add_gpu_flag(parser, "any GPU")
    parser.set_defaults(command=adapt)


def adapt(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.adapting.predictions import PREDICTIONS, write_predictions
    from wmmd_caffe_compat.adapting.recipes import choose_net, write_prototxts
    from wmmd_caffe_compat.converters.to_onnx import export_onnx
    from wmmd_caffe_compat.data.samples import read_domains
    from wmmd_caffe_compat.formats.files import cache_folder
    from wmmd_caffe_compat.formats.tables import csv_text
    from wmmd_caffe_compat.layers import Context, Options
    from wmmd_caffe_compat.net.devices import solver_device
    from wmmd_caffe_compat.net.loading import read_net
    from wmmd_caffe_compat.net.predicting import Predictor
    from wmmd_caffe_compat.net.speed.precision import use_precision
    from wmmd_caffe_compat.report.training import conclude
    from wmmd_caffe_compat.solver.folder import RunFolder
    from wmmd_caffe_compat.solver.solver import Solver
    from wmmd_caffe_compat.solver.spec import read_solver
    from wmmd_caffe_compat.solver.summary import DEPLOY
    from wmmd_caffe_compat.weights.catalog import locate

    task, out, device = (
        read_domains(arguments.source, arguments.target),
        arguments.out,
        chosen_device(arguments),
    )
    net, names = choose_net(task, arguments.net), [str(name) for name in task.class_names]
    folder = RunFolder(out / "model")
    folder.protect(map(Path, (arguments.source, arguments.target)))
    folder.check_writable(0)
    results = [folder.claim(out / name) for name in (PREDICTIONS, "model.onnx")]
    spec = read_solver(
        write_prototxts(task, net, arguments.method, arguments.seed, folder), arguments.set
    )
    kept = cache_folder() / "features" if net not in ("lenet", "mlp") else None
    context = Context(
        Options(device or solver_device(spec.param), arguments.precision, feature_folder=kept)
    )
    use_precision(context.options)
    solver = Solver(spec, folder, spec.weights(locate), context)
    if not supervise(solver):
        return
    summary = conclude(solver, class_names=names)
    assert summary.target is not None
    write_predictions(results[0], task.target.ids, task.class_names, summary.target.scores)
    shares = zip(names, (f"{x:.6f}" for x in summary.estimated_prior or ()), strict=True)
    folder.write("proportions.csv", csv_text(("label", "proportion"), shares))
    folder.write("classes.txt", "".join(f"{name}\n" for name in names))
    print(summary.text(names), f"Predictions: {results[0]}", sep="\n")
    if solver.model:
        model = Predictor(read_net(out / DEPLOY), [solver.model], Context())
        outputs, classes = list(model.net.graph.outputs), {"classes": json.dumps(names)}
        export_onnx(model.net, outputs, results[1], model.preprocessing, True, classes)
        print(f"ONNX: {results[1]}")
