from typing import Annotated

from pydantic import Field

from memoryhub.core.inputs import Input, Name


class Settings(Input):
    model: Annotated[Name, Field(description="A chat model on Hugging Face, or a folder")] = (
        "HuggingFaceTB/SmolLM2-135M-Instruct"
    )
    epochs: Annotated[float, Field(gt=0, le=1000)] = 3
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 5e-4
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 4  # KTO refuses a batch of one.
    rank: Annotated[int, Field(ge=1, le=1024)] = 16
    max_tokens: Annotated[int, Field(ge=8, le=1_000_000, description="Longer rows are left out, and counted")] = 1024
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
