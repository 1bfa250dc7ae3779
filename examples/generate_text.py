"""Continues a prompt with DistilGPT2: python examples/generate_text.py "Once upon a time"

One program reads the prompt and another makes each further token. They share one copy of the
weights, and a key-value cache that never leaves the device.

Needs `pip install ".[torch]" transformers`.
"""

from collections.abc import Iterator

import click
import torch
from rich.console import Console
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    Cache,
    PreTrainedModel,
    StaticLayer,
    TextStreamer,
)

import ttmlir_py

TILE_ROWS = 32


class Generator:
    """Greedy generation for prompts of one length."""

    def __init__(self, model: PreTrainedModel, prompt: torch.Tensor, count: int, system: str):
        config, self.count = model.config, count
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        capacity = -(-(prompt.shape[1] + count) // TILE_ROWS) * TILE_ROWS
        # Not a StaticCache, whose layers with a sliding window count in a Python number.
        self.empty_cache = Cache([StaticLayer(capacity) for _ in range(config.num_hidden_layers)])
        self.empty_cache.early_initialization(1, heads, size, model.dtype, model.device)
        first = {"input_ids": prompt, "past_key_values": self.empty_cache, "logits_to_keep": 1}
        further = first | {"input_ids": prompt[:, :1]}
        self.prefill = ttmlir_py.compile(model, first, system=system, frozen_weights=True)
        self.decode = ttmlir_py.compile(
            model, further, device=self.prefill.device, frozen_weights=True
        )

    def __call__(self, prompt: torch.Tensor) -> Iterator[torch.Tensor]:
        cache = self.prefill.to_device(self.empty_cache, "past_key_values")
        program, tokens = self.prefill, prompt
        for _ in range(self.count):
            logits = program(tokens, past_key_values=cache, logits_to_keep=1).logits
            program, tokens = self.decode, logits.argmax(-1)
            yield tokens


@click.command(help=__doc__)
@click.argument("text", default="The best way to learn a language is")
@click.option("--tokens", "count", default=20, type=click.IntRange(1), help="How many to add.")
@click.option("--model", "name", default="distilbert/distilgpt2", help="A hub name or a folder.")
@click.option("--system", default="n150", help="A preset or a descriptor.")
def main(text: str, count: int, name: str, system: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    prompt = tokenizer(text, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(name)
    longest = model.config.max_position_embeddings - count
    if not 0 < prompt.shape[1] <= longest:
        raise click.UsageError(f"the prompt must have 1 to {longest} tokens, not {prompt.shape[1]}")

    with Console(stderr=True).status("Compiling") as status:
        tokens = Generator(model, prompt, count, system)(prompt)
        status.update("Preparing the weights and reading the prompt")
        first = next(tokens)

    streamer = TextStreamer(tokenizer)
    streamer.put(torch.cat([prompt, first], 1))
    for token in tokens:
        streamer.put(token)
    streamer.end()


if __name__ == "__main__":
    main()
