"""Models for transformers, from the Hugging Face hub or a folder. None runs remote code."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import torch

from wmmd_caffe_compat.errors import InputError, require

from .base import Runtime

log = logging.getLogger(__name__)

REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
# Settings, vocabularies and weights. Never Python files or pickles.
FILES = ["*.json", "vocab.txt", "merges.txt", "*.model", "model*.safetensors"]
OTHER_FORMATS = ["onnx/*", "openvino/*", "coreml/*"]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str | None  # None for a folder of the user's
    folder: Path

    @classmethod
    def find(cls, name: str) -> Self:
        """`name` is a folder, or a repository with an optional @REVISION."""
        folder = Path(name).expanduser()
        if folder.is_dir():
            require((folder / "config.json").is_file(), f"{name}: has no config.json of a model")
            return cls(folder.resolve().name, None, folder)
        require(
            name.count("/") == 1 and not name.startswith((".", "/", "~")) and not folder.exists(),
            f"'{name}' is neither a model's folder nor a Hugging Face name such as "
            "facebook/dinov2-base. Images may also go to lenet, resnet18, resnet50, vgg16, "
            "caffenet or googlenet",
        )
        repository, _, revision = name.partition("@")
        folder = _download(repository, revision or REVISIONS.get(repository))
        return cls(repository, folder.name, folder)

    def json(self, name: str) -> Any:
        """One of its files of settings, or None if it has no such file."""
        path = self.folder / name
        with self.reading():
            return json.loads(path.read_bytes()) if path.is_file() else None

    def identity(self) -> str:
        """Changes whenever the weights or settings do."""
        if self.revision:
            return f"{self.name}@{self.revision}"
        digest = hashlib.sha256()
        for path in sorted(path for pattern in FILES for path in self.folder.glob(pattern)):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # transformers' and its helpers' errors share no narrower base
            reason = " ".join(str(error).split())[:300]
            raise InputError(
                f"{self.name}: cannot be loaded ({reason}). A model must be of a kind that "
                "transformers has built in, with its weights as safetensors"
            ) from error

    def model(self) -> Any:
        with self.reading(), transformers() as library:
            model, report = library.AutoModel.from_pretrained(
                self.folder,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
            )
        # A classifier's checkpoint may lack the pooler, which is then not used.
        missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
        require(
            not missing, f"{self.name}: its weights lack {''.join(missing[:1])} and perhaps more"
        )
        return model.eval().requires_grad_(False)


def _download(repository: str, revision: str | None) -> Path:
    from wmmd_caffe_compat.weights import hub

    fetch = partial(
        hub.huggingface_hub.snapshot_download,
        repository,
        revision=revision,
        allow_patterns=FILES,
        ignore_patterns=OTHER_FORMATS,
    )
    with suppress(OSError):  # a model that is at hand needs no connection
        folder = Path(str(fetch(local_files_only=True)))
        if (folder / "config.json").exists() and any(folder.glob("*.safetensors")):
            return folder
    log.info("Getting %s from Hugging Face", repository)
    try:
        return Path(str(fetch()))
    except Exception as error:  # the hub's and its HTTP client's errors share no narrower base
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot download {repository}: {reason}\nCheck the name. With a copy at hand, give "
            "its folder as --weights"
        ) from None


@contextmanager
def transformers() -> Iterator[Any]:
    """The library, without its progress bars and its reports on unused weights."""
    import_module("wmmd_caffe_compat.weights.hub")  # turns the telemetry off
    import transformers as library

    talk = library.logging
    level, had_bars = talk.get_verbosity(), talk.is_progress_bar_enabled()
    talk.set_verbosity_error()
    talk.disable_progress_bar()
    try:
        yield library
    finally:
        talk.set_verbosity(level)
        if had_bars:
            talk.enable_progress_bar()


def arithmetic(runtime: Runtime, saved: str = "bfloat16") -> str:
    """bfloat16 where the processor has it, unless the user or a saved model says otherwise."""
    if runtime.options.precision == "bfloat16":
        return "bfloat16"
    is_offered = runtime.options.device.type == "cpu" and any(
        has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name
    )
    return saved if is_offered and not runtime.float32 else "float32"


@contextmanager
def computing(runtime: Runtime, precision: str) -> Iterator[None]:
    """Only products are in bfloat16. Sums and normalisations stay in float32."""
    device = runtime.options.device.type
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
        yield
