"""The settings of `geosid evaluate`. They have no effect on a release."""

from typing import Literal

from pydantic import Field

from geosid.config.section import Section

Resolve = Literal["suffix", "nearness", "random"]


class EvaluationSettings(Section):
    split: Literal["test", "validation"] = "test"
    """Whose targets are scored. Choose settings on `validation`."""
    max_targets: int | None = Field(default=None, ge=1)
    """Score a fixed sample of this many targets. Default: all."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the models' weights and batches."""
    device: str | None = None
    """A torch device, such as `cpu` or `cuda:1`. Default: a GPU if there is one."""


class Decoding(Section):
    beam: int = Field(default=20, ge=1, le=1000)
    """The width of the beam search, and so the length of a ranking."""
    resolve: Resolve = "suffix"
    """Ranks POIs that share three codes: by `suffix`, by `nearness` to the user, or at `random`."""


class GenerativeSettings(Decoding):
    width: int = Field(default=64, ge=8, le=4096, multiple_of=8)
    """The width of the transformer."""
    layers: int = Field(default=2, ge=1, le=64)
    """Its depth."""
    history: int = Field(default=32, ge=1, le=1024)
    """How many check-ins it reads. Its pointer reaches further back."""
    pointer: bool = True
    """Let it point at a place in the user's own past, besides writing any ID."""
    epochs: int = Field(default=12, ge=1)
    """Passes over the examples. The one that does best on validation is kept."""
    learning_rate: float = Field(default=0.004, gt=0)
    """AdamW's peak rate."""
    examples: int = Field(default=500_000, ge=1)
    """Learn from at most this many train check-ins, the latest. Each takes about 2.5 kB."""


class LlmSettings(Decoding):
    model: str = Field(default="Qwen/Qwen2.5-1.5B", min_length=1)
    """A causal language model with safetensors weights: a hub name or a folder."""
    lora_rank: int = Field(default=16, ge=0)
    """The rank of the LoRA adapters. 0 tunes every weight."""
    history: int = Field(default=20, ge=1, le=1024)
    """How many check-ins a prompt lists."""
    epochs: int = Field(default=1, ge=0)
    """Passes over the examples. 0 leaves the model untrained."""
    learning_rate: float = Field(default=0.0005, gt=0)
    """AdamW's peak rate. Pro-GEO has 0.00008, which suits tuning every weight."""
    batch_size: int = Field(default=8, ge=1)
    """Examples per step."""
    examples: int = Field(default=100_000, ge=1)
    """Learn from at most this many train check-ins, the latest."""


class ModelSettings(Section):
    evaluation: EvaluationSettings = EvaluationSettings()
    generative: GenerativeSettings = GenerativeSettings()
    llm: LlmSettings = LlmSettings()
