"""Score Adapter on Office photographs, beside logistic regression on the same features.

usage: score_photographs.py closed|open FOLDER [NET]

FOLDER has a subfolder for each domain. With a domain "caltech", the pairs are the six that include
it. "open" leaves ten random classes out of the source, and scores how well `unfamiliar` finds them.
"""

import itertools
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from wmmd_caffe_compat import Adapter
from wmmd_caffe_compat.data.samples import DomainPair, read_domains
from wmmd_caffe_compat.formats.files import cache_folder
from wmmd_caffe_compat.reproduce.shifts import logistic_regression

LEFT_OUT = 10


def closed_set(pair: DomainPair, model: Adapter) -> dict[str, float]:
    model.fit(pair.source, pair.source_classes, pair.target)
    source, target = map(model.model_.backbone.encode, (pair.source, pair.target))
    plain = logistic_regression(source, pair.source_classes, target).argmax(1)
    return {
        "logistic": 100 * np.mean(plain == pair.target_classes),
        "auto": 100 * model.score(pair.target, pair.target_classes),
    }


def open_set(pair: DomainPair, model: Adapter) -> dict[str, float]:
    unknown = np.random.default_rng(0).permutation(len(pair.class_names))[:LEFT_OUT]
    taught, is_new = ~np.isin(pair.source_classes, unknown), np.isin(pair.target_classes, unknown)
    source, classes = pair.source.take(taught), pair.source_classes[taught]
    known, truth = pair.target.take(~is_new), pair.target_classes[~is_new]
    alone = model.fit(source, classes, known).score(known, truth)
    model.fit(source, classes, pair.target)
    return {
        "auroc": roc_auc_score(is_new, model.unfamiliar(pair.target)),
        "known, alone": 100 * alone,
        "known, among unknown": 100 * model.score(known, truth),
        "unknown above 0.9": np.mean(model.predict_proba(pair.target)[is_new].max(1) > 0.9),
    }


if __name__ == "__main__":
    kind, folder, *net = sys.argv[1:]
    domains = sorted(path.name for path in Path(folder).glob("*/"))
    model, found = Adapter(net=next(iter(net), None), cache=cache_folder() / "features"), {}
    for ends in itertools.permutations(domains, 2):
        if "caltech" in ends or "caltech" not in domains:
            pair = read_domains(*(f"{folder}/{name}" for name in ends))
            found[">".join(ends)] = {"closed": closed_set, "open": open_set}[kind](pair, model)
    table = pd.DataFrame(found)
    print(table.assign(mean=table.mean(axis=1)).round(3).to_string())
