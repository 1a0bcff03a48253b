"""Hugging Face's client, with its telemetry off. Import this before `transformers`."""

import os
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub.constants

huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was loaded earlier


def download(repository: str, name: str, revision: str) -> Path:
    """`revision` is a commit, so that a publisher's later upload changes nothing here."""
    return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
