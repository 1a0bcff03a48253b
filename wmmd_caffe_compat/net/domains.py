"""Checking a net's labels against its classes, before a step can stumble on them."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from wmmd_caffe_compat.errors import InputError, listing, located, require
from wmmd_caffe_compat.formats.hdf5 import read_hdf5
from wmmd_caffe_compat.formats.mixed_batches import NO_LABEL
from wmmd_caffe_compat.layers.adaptation.weighted_mmd import WeightedMMDLoss
from wmmd_caffe_compat.layers.data.array_files import HDF5Data
from wmmd_caffe_compat.layers.data.datasets import DatasetLayer
from wmmd_caffe_compat.layers.labels import Classifying, as_indices
from wmmd_caffe_compat.layers.stock.shaping import Slice

from .graph import Node
from .module import NetModule


def check_labels(net: NetModule) -> None:
    """Refuse labels that a layer reading them has no class for.

    Listed labels are checked now. A layer on a GPU cannot look without stalling, so there the
    others are checked on the host: an HDF5 file's now, and a database's as they are read.
    """
    is_blind = net.context.options.device.type != "cpu"
    for node, labels, classes, ignored in _label_readers(net):
        producer, column = net.graph.producers[labels], None
        if producer.kind is Slice and net.shapes[producer.bottoms[0]][1:] == (len(producer.tops),):
            column = producer.tops.index(labels)  # of a list with several label columns
            labels = producer.bottoms[0]
            producer = net.graph.producers[labels]
        data = net.layers[producer.index]
        with located(f"{net.source}: {node}"):
            if isinstance(data, HDF5Data) and is_blind:
                for path in data.files:
                    with read_hdf5(path, "an HDF5 file") as file:
                        stored = file[net.graph.names[labels]][()].astype(np.int64)
                    with located(path):
                        _check_batch(
                            stored if column is None else stored[:, column], classes, ignored
                        )
            elif not isinstance(data, DatasetLayer):
                continue
            elif data.is_target and labels == producer.tops[1]:
                require(
                    ignored == NO_LABEL,
                    f"pseudo-labels need loss_param {{ ignore_label: {NO_LABEL} }}",
                )
            elif data.dataset.labels_are_listed:
                check_label_range(data, classes, ignored, column)
            elif is_blind:
                data.label_checks.append(partial(_check_batch, classes=classes, ignored=ignored))


def _label_readers(net: NetModule) -> Iterator[tuple[Node, int, int, int | None]]:
    """Each layer that indexes by label, with the labels' value, its classes and what it ignores."""
    for node, layer in zip(net.graph.nodes, net.layers, strict=True):
        if isinstance(layer, Classifying):
            classes = layer.class_count(net.shapes[node.bottoms[0]])
            yield node, node.bottoms[1], classes, layer.ignored
        elif isinstance(layer, WeightedMMDLoss) and node.bottoms[2:] and net.context.state.cem:
            yield node, node.bottoms[2], net.context.state.cem.classes, None


def _check_batch(labels: np.ndarray, classes: int, ignored: int | None) -> None:
    as_indices(torch.from_numpy(labels), classes, ignored)


def check_label_range(
    data: DatasetLayer, classes: int, ignored: int | None, column: int | None = None
) -> np.ndarray:
    """Return the labels that count."""
    stored = data.dataset.labels()
    require(stored is not None, f"{data.dataset.name} has no labels")
    labels = np.asarray(stored).astype(np.int64)
    if column is not None and labels.ndim == 2:
        labels = labels[:, column]
    wrong = np.argwhere(((labels < 0) | (labels >= classes)) & (labels != ignored))
    if len(wrong):
        first = wrong[:1000].tolist()
        places = (f"{data.dataset.place(at[0])}: label {labels[tuple(at)]}" for at in first)
        raise InputError(
            f"{len(wrong)} labels are outside its {classes} classes (0 to {classes - 1}):\n  "
            + listing(places, 5, "\n  ")
            + "\nNumber the classes from 0, or raise the last layer's num_output"
        )
    return labels[labels != ignored]
