"""Loading a language model, with or without an adapter, and putting questions to it."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import PeftModel

from memoryhub.core.errors import Conflict
from memoryhub.judging.prompts import Message

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_one_at_a_time = threading.Lock()


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def has_bfloat16() -> bool:
    return device() == "cuda" and bool(torch.cuda.is_bf16_supported(including_emulation=False))


def _pretrained(name: str, **options: Any) -> tuple[Any, Any]:
    dtype = torch.bfloat16 if has_bfloat16() else torch.float32
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **options)


def _from_cache(name: str) -> tuple[Any, Any] | None:
    """Load from the local cache if it can.

    Transformers would otherwise ask Hugging Face each time, and might change the weights under an adapter.
    """
    try:
        return _pretrained(name, local_files_only=True)
    except (OSError, ValueError):
        return None


@dataclass(frozen=True)
class Model:
    network: Any
    tokenizer: Any

    @classmethod
    def load(cls, name: str, adapter: Path | None = None) -> "Model":
        if adapter and not (adapter / "adapter_config.json").exists():
            raise Conflict(f"The adapter's files are not in {adapter}. Workers need the home that it was tuned in.")
        try:
            tokenizer, network = _from_cache(name) or _pretrained(name)
        except (OSError, ValueError) as error:
            raise Conflict(f"The model {name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error
        if not tokenizer.chat_template:
            raise Conflict(f"The model {name} has no chat template. Use one that is tuned for instructions.")
        if adapter:
            network = PeftModel.from_pretrained(network, adapter).merge_and_unload()
        return cls(network.to(device()).eval(), tokenizer)

    def defused(self, messages: list[Message]) -> list[Message]:
        """The text with the model's special tokens broken up.

        One of those could end the turn, and let the text speak as another role.
        """
        specials = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        safe = []
        for message in messages:
            content = message["content"]
            for special in specials:
                content = content.replace(special, f"{special[0]} {special[1:]}")
            safe.append(message | {"content": content})
        return safe

    def tokens(self, messages: list[Message], *, open_turn: bool = False) -> list[int]:
        found = self.tokenizer.apply_chat_template(
            self.defused(messages), add_generation_prompt=open_turn, return_dict=False
        )
        return list(found)

    @torch.inference_mode()
    def verdict(self, messages: list[Message]) -> bool | None:
        """Whether yes is a likelier first word than no. None if the conversation is too long for the model."""
        prompt = self.tokens(messages, open_turn=True)
        if len(prompt) > getattr(self.network.config, "max_position_embeddings", len(prompt)):
            return None
        logits = self.network(self._tensor(prompt), logits_to_keep=1).logits[0, -1]
        yes, no = (
            logits[
                [self.tokenizer.encode(form, add_special_tokens=False)[0] for form in (word, word.title())]
            ].logsumexp(0)
            for word in ("yes", "no")
        )
        return bool(yes > no)

    @torch.inference_mode()
    def log_likelihood(self, task: str, execution: str) -> float:
        """The mean log likelihood of the execution's tokens, as a reply to the task."""
        asked = [{"role": "user", "content": task}]
        start = len(self.tokens(asked, open_turn=True))
        whole = self._tensor(self.tokens([*asked, {"role": "assistant", "content": execution}]))
        logits = self.network(whole, logits_to_keep=whole.shape[1] - start + 1).logits[0, :-1]
        return -float(torch.nn.functional.cross_entropy(logits.float(), whole[0, start:]))

    @torch.inference_mode()
    def reply(self, messages: list[Message], max_tokens: int) -> str:
        prompt = self._tensor(self.tokens(messages, open_turn=True))
        said = self.network.generate(
            input_ids=prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=max_tokens, do_sample=False
        )
        return str(self.tokenizer.decode(said[0, prompt.shape[1] :], skip_special_tokens=True))

    def _tensor(self, tokens: list[int]) -> Any:
        return torch.tensor([tokens], device=self.network.device)


def shared_verdict(name: str, adapter: Path, messages: list[Message]) -> bool | None:
    """`verdict` for a worker's threads, which keep the last two models loaded between them."""
    with _one_at_a_time:
        verdict: bool | None = _kept(name, adapter).verdict(messages)  # PyTorch's decorator hides the type.
    return verdict


_kept = lru_cache(maxsize=2)(Model.load)
