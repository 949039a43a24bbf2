"""A sentence-transformers model in ONNX form, with mean pooling. It needs no PyTorch."""

import logging
import os
import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings

from memoryhub.index.embedders.errors import EmbedderDown
from memoryhub.index.vectors import Vector, unit

WEIGHTS = "onnx/model.onnx"  # fp32, because an int8 model's vectors vary with their batch.
TOKENIZER = "tokenizer.json"
MAX_TOKENS = 256
MAX_CHARACTERS = MAX_TOKENS * 16  # Spares the tokenizer the text that would be cut anyway.
BATCH = 32

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_loading = threading.Lock()


def _folder(model: str) -> Path:
    return Path(settings.HOME.cache, "models", model)


def _missing(model: str) -> list[str]:
    return [name for name in (TOKENIZER, WEIGHTS) if not (_folder(model) / name).exists()]


def download(model: str) -> None:
    """Fetch the model's files, unless they are in the cache."""
    if not (missing := _missing(model)):
        return
    import huggingface_hub  # Slow to import, and needed once.

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It logs each retry.
    print(f"Downloading the embedding model {model} to {_folder(model)}", file=sys.stderr)
    try:
        for name in missing:
            huggingface_hub.hf_hub_download(model, name, local_dir=_folder(model))
    except Exception as error:  # The hub's client passes on the errors of several libraries.
        cause = str(error.__cause__ or error).strip().partition("\n")[0] or type(error).__name__
        raise EmbedderDown(f"Could not download {model} from Hugging Face ({cause}).") from error


def embed(model: str, texts: Sequence[str]) -> list[Vector]:
    with _loading:
        tokenizer, session = _load(model)
    encoded = [tokenizer.encode(text[:MAX_CHARACTERS]).ids for text in texts]
    by_length = sorted(range(len(texts)), key=lambda position: len(encoded[position]))
    vectors: dict[int, Vector] = {}
    for start in range(0, len(texts), BATCH):
        positions = by_length[start : start + BATCH]
        vectors.update(zip(positions, _pool(session, [encoded[position] for position in positions]), strict=True))
    return [vectors[position] for position in range(len(texts))]


def _pool(session: Any, rows: list[list[int]]) -> list[Vector]:
    ids = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
    mask = np.zeros_like(ids)
    for position, row in enumerate(rows):
        ids[position, : len(row)] = row
        mask[position, : len(row)] = 1
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    states = session.run(None, {wanted.name: feed[wanted.name] for wanted in session.get_inputs()})[0]
    return [unit(state[: len(row)].sum(axis=0)) for state, row in zip(states, rows, strict=True)]


@cache
def _load(model: str) -> tuple[Any, Any]:
    if _missing(model):
        raise EmbedderDown(f"{model} has not been downloaded yet.")
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    # Idle threads that spin would take the cores of PostgreSQL and of the other web processes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    folder = _folder(model)
    try:
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        session = onnxruntime.InferenceSession(folder / WEIGHTS, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Both libraries raise plain Exceptions.
        raise EmbedderDown(f"The model in {folder} cannot be loaded. Delete it to download it again.") from error
    tokenizer.no_padding()  # The file asks for padding, and for cutting at 128 tokens.
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer, session
