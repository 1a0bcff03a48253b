"""Turning the JPEGs in the folder `photos` into rows, with the default backbone already loaded."""

import sys
from collections.abc import Callable
from pathlib import Path

from serving import serve

from wmmd_caffe_compat.cli.process import tune_process

who = sys.argv[1]
if who != "transformers":
    tune_process()

import torch  # noqa: E402
from PIL import Image  # noqa: E402

from wmmd_caffe_compat.adapting.backbones import choose_backbone, pretrained, vision  # noqa: E402
from wmmd_caffe_compat.data.samples import read_samples  # noqa: E402

paths = sorted(Path("photos").glob("*.jpg"))


def ours() -> Callable[[], object]:
    samples = read_samples("photos")
    backbone = choose_backbone(samples, None, float32=who == "float32")  # with no feature store
    return lambda: backbone.encode(samples)


def plain() -> Callable[[], object]:
    folder = pretrained.Checkpoint.find(vision.DEFAULT).folder
    with pretrained.transformers() as library:
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        processor = AutoImageProcessor.from_pretrained(folder)
        model = library.AutoModel.from_pretrained(folder)

    @torch.no_grad()
    def embed(start: int) -> torch.Tensor:
        images = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
        return model(**processor(images, return_tensors="pt")).last_hidden_state[:, 0]

    return lambda: torch.cat([embed(start) for start in range(0, len(paths), 32)])


serve(plain() if who == "transformers" else ours(), per_call=len(paths))
