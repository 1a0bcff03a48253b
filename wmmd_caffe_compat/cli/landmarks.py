"""Adapt by choosing the source rows that look like the target."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from wmmd_caffe_compat.errors import located, require

from .predict import add_predictor_flags, new_predictor
from .progress import progress_bar
from .running import Parser, positive, positives, whole

if TYPE_CHECKING:
    import numpy as np

    from wmmd_caffe_compat.data.samples import Samples

_NET_FLAGS = "weights blob stage resize input_shape mean_value mean_file scale gpu dialect layers"


def add_domain_flags(parser: Parser) -> None:
    parser.flag("source", required=True, metavar="S", help="labelled: a folder, list or array file")
    parser.flag("target", required=True, metavar="T", help="any labels in it only score the result")
    parser.flag("out", type=Path, required=True, metavar="DIR")
    parser.flag("seed", type=whole, default=1, metavar="K")


def configure(parser: Parser) -> None:
    add_domain_flags(parser)
    parser.flag(
        "dimensions",
        type=positives,
        default=(10, 20),
        metavar="D[,D]",
        help="subspace sizes (default: 10,20)",
    )
    parser.flag(
        "learn-weights", action="store_true", help="the paper's kernel learning and choice of C"
    )
    parser.flag(
        "normalize-rows",
        choices=("auto", "yes", "no"),
        default="auto",
        help="divide rows by their sums (auto: histograms only)",
    )
    parser.flag(
        "max-rows",
        type=positive,
        default=2500,
        metavar="N",
        help="subsample a larger domain (default: 2500)",
    )
    add_predictor_flags(parser, required=False)
    parser.set_defaults(command=landmarks)


def _features(
    arguments: argparse.Namespace, domains: "tuple[Samples, Samples]"
) -> "list[np.ndarray]":
    import numpy as np

    if not arguments.model:
        idle = [name for name in _NET_FLAGS.split() if getattr(arguments, name)]
        idle += ["precision"] * (arguments.precision != "float32")
        require(not idle, f"--{''.join(idle[:1]).replace('_', '-')} needs --model")
        require(
            not any(domain.images for domain in domains),
            "images need a net for their features, such as: "
            "--model prototxt/imagenet/resnet18.prototxt --weights resnet18 --blob pool",
        )
        return [np.asarray(domain.rows).reshape(len(domain), -1) for domain in domains]
    require(
        arguments.weights and arguments.blob, "--model needs --weights, and --blob for the features"
    )
    predictor, features = new_predictor(arguments), []
    for domain in domains:
        with progress_bar(domain.name, len(domain)) as show:
            features.append(predictor(domain, arguments.batch_size, show).reshape(len(domain), -1))
    return features


def landmarks(arguments: argparse.Namespace) -> None:
    from wmmd_caffe_compat.adaptation.classifiers import DEFAULT_PENALTY, LandmarkClassifier
    from wmmd_caffe_compat.adapting.landmarks import FILES, write_landmarks
    from wmmd_caffe_compat.adapting.predictions import PREDICTIONS, write_predictions
    from wmmd_caffe_compat.data.samples import read_domains
    from wmmd_caffe_compat.solver.folder import RunFolder

    task, out = read_domains(arguments.source, arguments.target), arguments.out
    folder = RunFolder(out / "landmarks")
    folder.protect(map(Path, (arguments.source, arguments.target)))
    folder.check_writable(0)
    source, target = _features(arguments, (task.source, task.target))
    model = LandmarkClassifier(
        arguments.dimensions,
        arguments.learn_weights,
        None if arguments.learn_weights else DEFAULT_PENALTY,
        "auto" if arguments.normalize_rows == "auto" else arguments.normalize_rows == "yes",
        arguments.max_rows,
        arguments.seed,
    )
    with located(f"{arguments.source} and {arguments.target}"):
        scores = model.fit(source, task.source_classes, X_target=target).class_scores(target)
    for name in FILES:
        folder.claim(out / name)
    write_predictions(out / PREDICTIONS, task.target.ids, task.class_names, scores)
    write_landmarks(out, model, task.source)
    chosen = {row for rows in model.landmarks_.values() for row in rows}
    print(
        f"Landmarks: {len(chosen)} of {len(source)} source rows, at {len(model.landmarks_)} scales"
    )
    if task.target_classes is not None:
        print(f"Target accuracy: {(scores.argmax(1) == task.target_classes).mean():.1%}")
    print(f"Predictions: {out / PREDICTIONS}")
