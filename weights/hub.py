"""Hugging Face's client, with its telemetry off. Import this before `transformers`."""

import os
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub
from huggingface_hub import constants

constants.HF_HUB_DISABLE_TELEMETRY = True  # in case it was loaded earlier

# A longer wait, which some set to mean "for ever", overflows poll's 32 bits of milliseconds.
for _name in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    setattr(constants, _name, min(getattr(constants, _name), 2_000_000))


def download(repository: str, name: str, revision: str) -> Path:
    """`revision` is a commit, so that a publisher's later upload changes nothing here."""
    return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
