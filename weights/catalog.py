"""The manifest of pretrained models, and getting them into the cache."""

import hashlib
import logging
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from wmmd_caffe_compat.errors import InputError, require, suggestion
from wmmd_caffe_compat.formats.files import cache_folder, find

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    name: str
    net: str
    checksum: str
    licence: str
    fetched: bool
    url: str = ""
    repository: str = ""  # on Hugging Face
    revision: str = ""  # its commit
    source_mean: tuple[float, ...] = ()
    source_std: tuple[float, ...] = ()

    @property
    def path(self) -> Path:
        return cache_folder() / "weights" / f"{self.name}.caffemodel"


@cache
def entries() -> dict[str, Entry]:
    import yaml

    listed = yaml.safe_load(Path(__file__).with_name("manifest.yaml").read_text())
    return {name: Entry(name, **fields) for name, fields in listed.items()}


def _entry(name: str) -> Entry | None:
    return next(
        (x for x in entries().values() if name.lower() in (x.name, x.repository or None)), None
    )


def locate(name: str, named_in: Path | None = None, offline: bool = False) -> Path:
    """A weights file, or else the manifest's entry of that name, fetched if need be."""
    try:
        path = find(name, named_in)
    except InputError as error:
        if not _entry(name):
            raise InputError(
                f"{error}, or name one from 'wmmd weights list'{suggestion(name, entries())}"
            ) from None
        return get(name, offline=offline)
    return get(name, offline=offline) if path.is_dir() and _entry(name) else path


def get(name: str, mirror: str | None = None, offline: bool = False) -> Path:
    entry = _entry(name)
    if entry is None:
        raise InputError(f"no weights are named '{name}'; choose from {', '.join(entries())}")
    require(not (mirror and entry.repository), "for a Hugging Face mirror, set HF_ENDPOINT")
    if entry.path.exists():
        return entry.path
    require(
        not offline, f"the {entry.name} weights are missing; run: wmmd weights get {entry.name}"
    )
    log.info(
        "Getting %s from %s. Licence: %s", entry.name, entry.repository or entry.url, entry.licence
    )
    remedy = f"With a copy at hand, give its path, or put it at {entry.path}"
    if entry.repository:
        _convert(entry, _from_hub(entry, remedy))
        return entry.path
    from wmmd_caffe_compat.data.download import download

    url = f"{mirror.rstrip('/')}/{entry.url.rpartition('/')[2]}" if mirror else entry.url
    return download([url], entry.checksum, entry.path, remedy)


def _from_hub(entry: Entry, remedy: str) -> Path:
    from .hub import download

    try:
        path = download(entry.repository, "model.safetensors", entry.revision)
    except Exception as error:  # the hub's and its HTTP client's errors share no narrower base
        raise InputError(f"cannot download {entry.repository}: {error}\n{remedy}") from None
    algorithm, expected = entry.checksum.split(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).hexdigest()
    require(
        found == expected, f"{path}: its checksum is not {entry.checksum}; delete it and try again"
    )
    return path


def _convert(entry: Entry, checkpoint: Path) -> None:
    from wmmd_caffe_compat.converters.from_checkpoint import import_checkpoint

    from wmmd_caffe_compat.data.preprocessing import Preprocessing
    from wmmd_caffe_compat.layers import Context
    from wmmd_caffe_compat.net.inference import deployment, trained_module
    from wmmd_caffe_compat.net.loading import read_net

    context = Context()
    deployed = deployment(read_net(entry.net), context)
    net = trained_module(deployed, context, [])
    source = Preprocessing.standardized(entry.source_mean, entry.source_std)
    import_checkpoint(net, checkpoint, inputs=(source, deployed.preprocessing()))
    net.save_weights(entry.path)
