"""BERT's forward pass in NumPy, for models that come as safetensors.

The file is mapped rather than read. Most of a multilingual model is its vocabulary, of which the hub's processes
then share one copy, and load only the rows that they use.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, softmax

from memoryhub.llm.errors import ModelUnavailable

Floats = NDArray[np.float32]

_WORDS = "embeddings.word_embeddings.weight"
_ARCHITECTURE = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Bert:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights = _map_tensors(folder / "model.safetensors")
        usual = all(self._config.get(name, value) == value for name, value in _ARCHITECTURE.items())
        if not usual or _WORDS not in self._weights:
            raise ModelUnavailable(
                f"{folder.name} is not a plain BERT with 32-bit weights, so it runs only in ONNX form."
            )

    def __call__(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Floats:
        states = self._weights[_WORDS][ids] + self._weights["embeddings.token_type_embeddings.weight"][0]
        states += self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        states = self._normalise("embeddings", states)
        padding = np.where(mask, 0, -np.inf).astype(np.float32)[:, None, None, :]
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attend(f"{layer}.attention.self", states, padding)
            states = self._add(f"{layer}.attention.output", states, attended)
            wide = self._dense(f"{layer}.intermediate.dense", states)
            states = self._add(f"{layer}.output", states, wide * ndtr(wide))  # GELU
        return states

    def _attend(self, name: str, states: Floats, padding: Floats) -> Floats:
        by_head = (*states.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(f"{name}.{part}", states).reshape(by_head).swapaxes(1, 2) for part in ("query", "key", "value")
        )
        shares = softmax(query @ key.swapaxes(2, 3) * key.shape[-1] ** -0.5 + padding, axis=-1)
        return np.asarray(shares @ value).swapaxes(1, 2).reshape(states.shape)

    def _add(self, name: str, states: Floats, found: Floats) -> Floats:
        return self._normalise(name, states + self._dense(f"{name}.dense", found))

    def _dense(self, name: str, states: Floats) -> Floats:
        flat = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        return (flat + self._weights[f"{name}.bias"]).reshape(*states.shape[:-1], -1)

    def _normalise(self, name: str, states: Floats) -> Floats:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(axis=-1, keepdims=True)) / spread
        return np.asarray(scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"])


def _map_tensors(path: Path) -> dict[str, Floats]:
    """The format is the length of a JSON header, the header, and the data. Its own library would copy the data."""
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    tensors = {}
    for name, about in json.loads(content[8:start].tobytes()).items():
        if about.get("dtype") == "F32":
            first, end = about["data_offsets"]
            tensor = content[start + first : start + end].view("<f4").reshape(about["shape"])
            # In older files the data is not aligned, which BLAS needs.
            tensors[name.removeprefix("bert.")] = tensor if name.endswith(_WORDS) else np.require(tensor, None, "A")
    return tensors
