"""Adapt by choosing the source rows that look like the target."""

import argparse
from typing import TYPE_CHECKING

from wmmd_caffe_compat.errors import located, require

from .domains import add_domain_flags, read_given_domains
from .predict import add_predictor_flags, new_predictor
from .progress import progress_bar
from .running import Parser, positive, positives
from .signals import interrupted_by_sigterm

if TYPE_CHECKING:
    import numpy as np

    from wmmd_caffe_compat.data.samples import Samples

_NET_FLAGS = "weights blob stage resize input_shape mean_value mean_file scale gpu dialect layers"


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
    arguments: argparse.Namespace, domains: tuple[Samples, Samples]
) -> tuple[list[np.ndarray], list[str]]:
    """Also returns notes on how they were made."""
    import numpy as np

    from wmmd_caffe_compat.adapting.backbones import FeatureStore, choose_backbone

    features = []
    if not arguments.model:
        idle = [name for name in _NET_FLAGS.split() if getattr(arguments, name)]
        idle += ["precision"] * (arguments.precision != "float32")
        require(not idle, f"--{''.join(idle[:1]).replace('_', '-')} needs --model")
        require(
            not any(domain.images for domain in domains),
            "images need a net for their features, such as: "
            "--model prototxt/imagenet/resnet18.prototxt --weights resnet18 --blob pool",
        )
        if domains[0].are_images:  # arrays, whose pixels are the features
            return [np.asarray(domain.rows).reshape(len(domain), -1) for domain in domains], []
        backbone = choose_backbone(*domains, store=FeatureStore())
        for domain in domains:
            with progress_bar(domain.name, len(domain)) as show:
                features.append(backbone.encode(domain, show).astype(float))
        return features, backbone.notes()
    require(
        arguments.weights and arguments.blob, "--model needs --weights, and --blob for the features"
    )
    predictor = new_predictor(arguments)
    for domain in domains:
        with progress_bar(domain.name, len(domain)) as show:
            features.append(predictor(domain, arguments.batch_size, show).reshape(len(domain), -1))
    return features, []


def landmarks(arguments: argparse.Namespace) -> None:
    from scipy.special import softmax

    from wmmd_caffe_compat.adaptation.classifiers import DEFAULT_PENALTY, LandmarkClassifier
    from wmmd_caffe_compat.adapting.folder import whole_result
    from wmmd_caffe_compat.adapting.landmarks import write_landmarks
    from wmmd_caffe_compat.adapting.predictions import PREDICTIONS, prediction_lines, write_lines

    task, out = read_given_domains(arguments), arguments.out
    model = LandmarkClassifier(
        arguments.dimensions,
        arguments.learn_weights,
        None if arguments.learn_weights else DEFAULT_PENALTY,
        "auto" if arguments.normalize_rows == "auto" else arguments.normalize_rows == "yes",
        arguments.max_rows,
        arguments.seed,
    )
    inputs = [*arguments.source, *arguments.targets]
    with interrupted_by_sigterm(), whole_result(out, inputs) as draft:
        (source, target), notes = _features(arguments, (task.source, task.target))
        with located(f"{task.source.name} and {task.target.name}"):
            scores = model.fit(source, task.source_classes, X_target=target).class_scores(target)
        lines = prediction_lines(task.target.ids, task.class_names, softmax(scores, axis=1))
        write_lines(draft / PREDICTIONS, lines)
        write_landmarks(draft, model, task.source)
    chosen = {row for rows in model.landmarks_.values() for row in rows}
    print(
        f"Landmarks: {len(chosen)} of {len(source)} source rows, at {len(model.landmarks_)} scales"
    )
    if (truth := task.target_classes) is not None:
        print(f"Target accuracy: {(scores.argmax(1) == truth)[truth >= 0].mean():.1%}")
    print(*task.notes, *notes, f"Predictions: {out / PREDICTIONS}", sep="\n")
