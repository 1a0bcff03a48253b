"""Train on labelled data from one place, for unlabelled data from another."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .domains import add_domain_flags, read_given_domains
from .logs import held_warnings, log_to_file
from .nets import add_gpu_flag, chosen_device
from .progress import progress_bar
from .running import Parser
from .signals import interrupted_by_sigterm
from .train import add_set_flag

if TYPE_CHECKING:
    from wmmd_caffe_compat.adapting.task import Settings


LOG = "adapt.log"


def configure(parser: Parser) -> None:
    add_domain_flags(parser)
    parser.flag("labelled", metavar="FILE", help="a few target rows' labels: review.csv, filled in")
    parser.flag("proportions", metavar="FILE", help="the target's, if known: label,proportion")
    parser.flag(
        "net",
        help="lenet, mlp, resnet18, resnet50, vgg16, caffenet, googlenet, or a Hugging Face name "
        "or folder (default: by the kind of data)",
    )
    parser.flag("weights", metavar="W", help="a local file or folder with that net's weights")
    parser.flag(
        "method",
        type=str.lower,
        choices=("auto", "source", "dan", "wdan", "wdan-plus"),
        default="auto",
    )
    add_set_flag(parser)
    add_gpu_flag(parser, "any GPU")
    # Unstated, it lets a pretrained backbone take bfloat16 where the processor has it.
    parser.set_defaults(command=adapt, precision=None)


def _settings(arguments: argparse.Namespace) -> Settings:
    from wmmd_caffe_compat.adapting.task import Settings
    from wmmd_caffe_compat.data.store import FeatureStore
    from wmmd_caffe_compat.layers import Options
    from wmmd_caffe_compat.net.devices import default_device
    from wmmd_caffe_compat.net.speed.precision import use_precision

    device = chosen_device(arguments) or default_device()
    use_precision(options := Options(device, arguments.precision or "float32"))
    return Settings(
        arguments.method,
        arguments.net,
        arguments.weights,
        tuple(arguments.set),
        arguments.seed,
        options,
        arguments.precision == "float32",
        FeatureStore(),
        progress_bar,
    )


def adapt(arguments: argparse.Namespace) -> None:
    with interrupted_by_sigterm():
        settings = _settings(arguments)  # whose warning of an unusable GPU should not wait
        with held_warnings() as warnings:
            summary = _adapt(arguments, settings, arguments.out, warnings)
    print(summary)


def _adapt(
    arguments: argparse.Namespace, settings: Settings, out: Path, warnings: list[str]
) -> str:
    from wmmd_caffe_compat.adapting.findings import findings
    from wmmd_caffe_compat.adapting.fitting import fit
    from wmmd_caffe_compat.adapting.folder import whole_result
    from wmmd_caffe_compat.adapting.review import filled_reviews, free_review_name, write_review
    from wmmd_caffe_compat.adapting.task import Task
    from wmmd_caffe_compat.data.samples import read_labelled, read_proportions
    from wmmd_caffe_compat.errors import require
    from wmmd_caffe_compat.formats.files import find
    from wmmd_caffe_compat.report.result import summary_text, write_result

    given = read_given_domains(arguments)
    names, labelled, proportions = given.class_names, None, None
    if arguments.labelled:
        labelled = read_labelled(find(arguments.labelled), given.target.ids, names)
    if arguments.proportions:
        proportions = read_proportions(find(arguments.proportions), names)
    task = Task(given.source, given.source_classes, names, given.target, labelled, proportions)
    inputs = [*arguments.source, *arguments.targets, arguments.labelled, arguments.proportions]
    kept = filled_reviews(out)
    review, notes = free_review_name(kept), list(given.notes)
    if kept and not arguments.labelled:
        notes.append(
            f"{out / kept[-1]} has labels, and is kept. To use them, give it as --labelled."
        )
    with whole_result(out, [*inputs, arguments.weights], kept) as draft, log_to_file(draft / LOG):
        fitted = fit(task, settings)
        predictions = fitted.predict_target()
        require(not predictions.unreadable, "\n  ".join(["cannot read:", *predictions.unreadable]))
        found = findings(fitted, predictions, given.target_classes, notes, str(out / review))
        write_review(draft / review, fitted, predictions)
        reported = replace(found, warnings=[*found.warnings, *warnings])
        write_result(draft, fitted, predictions, reported, given.target_classes)
    return summary_text(replace(found, warnings=[*found.warnings, *warnings]), out)
