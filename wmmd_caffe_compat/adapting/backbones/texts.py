"""Embedding texts with a pretrained model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from wmmd_caffe_compat.data.store import key_of
from wmmd_caffe_compat.errors import require

from .base import Progress, Runtime
from .pretrained import Checkpoint, arithmetic, computing, transformers

DEFAULT = "sentence-transformers/all-MiniLM-L6-v2"
FOLDER = "text_model"
MAX_TOKENS = 512
MAX_TOKEN_CHARACTERS = 20  # on average; the rest of a long text is cut off before it is split
BATCH_TOKENS, PADDING = 2048, 8
BLOCK_TEXTS = 4096  # split into tokens and sorted together


class TextModel:
    """A text's row is the mean over its tokens, or the first token where the model says so."""

    def __init__(self, checkpoint: Checkpoint, settings: dict[str, Any], runtime: Runtime) -> None:
        self._model = checkpoint.model().to(runtime.options.device)
        require(
            self._model.main_input_name == "input_ids" and not hasattr(self._model, "vision_model"),
            f"{checkpoint.name} is not a model for texts; leave --net out for {DEFAULT}",
        )
        with checkpoint.reading(), transformers() as library:
            self._tokenizer = library.AutoTokenizer.from_pretrained(
                checkpoint.folder, trust_remote_code=False
            )
        require(
            len(self._tokenizer) > len(self._tokenizer.all_special_tokens),
            f"{checkpoint.name}: has no vocabulary; copy the tokenizer's files beside the model",
        )
        config = self._model.config
        room = getattr(config, "max_position_embeddings", MAX_TOKENS + 2) - 2
        longest = min(settings["max_tokens"], self._tokenizer.model_max_length, room)
        self._settings, self._runtime = settings | {"max_tokens": longest}, runtime
        self._precision = arithmetic(runtime, settings["precision"])
        self.name, self.width = settings["name"], config.hidden_size

    @classmethod
    def named(cls, name: str | None, runtime: Runtime) -> Self:
        checkpoint = Checkpoint.find(name or DEFAULT)
        pooling = checkpoint.json("1_Pooling/config.json") or {}
        sentences = checkpoint.json("sentence_bert_config.json") or {}
        settings = {
            "name": checkpoint.name,
            "revision": checkpoint.revision,
            "identity": checkpoint.identity(),
            "max_tokens": sentences.get("max_seq_length") or MAX_TOKENS,
            "pooling": "first token" if pooling.get("pooling_mode_cls_token") else "mean of tokens",
            "unit_length": True,
            "precision": arithmetic(runtime),
        }
        return cls(checkpoint, settings, runtime)

    @classmethod
    def load(cls, settings: dict[str, Any], folder: Path, runtime: Runtime) -> Self:
        require((folder / FOLDER).is_dir(), f"{folder}: lacks {FOLDER}; copy the whole result")
        return cls(Checkpoint(str(folder / FOLDER), None, folder / FOLDER), settings, runtime)

    def settings(self) -> dict[str, Any]:
        return dict(self._settings)

    def save(self, folder: Path) -> None:
        with transformers():
            self._model.save_pretrained(folder / FOLDER)
            self._tokenizer.init_kwargs.pop("name_or_path", None)
            self._tokenizer.save_pretrained(folder / FOLDER)

    def embed(self, texts: list[str], progress: Progress) -> np.ndarray:
        rows = np.empty((len(texts), self.width), np.float32)
        settings, store, done = self._settings, self._runtime.store, 0
        model = key_of(
            *(settings[x] for x in ("identity", "max_tokens", "pooling")), self._precision
        )
        for start in range(0, len(texts), BLOCK_TEXTS):
            places: dict[str, list[int]] = {}
            for row, text in enumerate(texts[start : start + BLOCK_TEXTS], start):
                text = " ".join(text.split())[: MAX_TOKEN_CHARACTERS * settings["max_tokens"]]
                places.setdefault(text, []).append(row)
            keys = {text: key_of(model, text) for text in places}
            found = store.get(keys.values()) if store else {}
            new = {}
            for text, values in self._computed([x for x in places if keys[x] not in found]):
                new[keys[text]] = values
                progress(done := done + 1)
            if store:
                store.put(new)
            for text, key in keys.items():
                rows[places[text]] = new[key] if key in new else found[key]
            progress(done := min(start + BLOCK_TEXTS, len(texts)))
        return rows

    def _computed(self, texts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """In batches of like length. A text's padding depends on it alone, and so does its row."""
        if not texts:
            return
        most = self._settings["max_tokens"]
        tokens = self._tokenizer(texts, truncation=True, max_length=most)["input_ids"]
        by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens):
            length = min(most, PADDING * math.ceil(max(len(ids), 1) / PADDING))
            by_length.setdefault(length, []).append(row)
        for length, rows in by_length.items():
            size = max(1, BATCH_TOKENS // length)
            for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
                values = self._rows([tokens[row] for row in batch], length)
                yield from zip([texts[row] for row in batch], values, strict=True)

    def _rows(self, tokens: list[list[int]], length: int) -> np.ndarray:
        device, model = self._runtime.options.device, self._model
        pad = self._tokenizer.pad_token_id or 0
        ids = torch.tensor([row + [pad] * (length - len(row)) for row in tokens], device=device)
        mask = (torch.arange(length) < torch.tensor([[len(row) or 1] for row in tokens])).to(device)
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model
        with computing(self._runtime, self._precision):
            states = encoder(input_ids=ids, attention_mask=mask.long())[0].float()
        is_first = self._settings["pooling"] == "first token"
        pooled = states[:, 0] if is_first else (states * mask[..., None]).sum(1)
        return torch.nn.functional.normalize(pooled).cpu().numpy()
