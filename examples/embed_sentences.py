"""Ranks sentences by their likeness to the first: python examples/embed_sentences.py ONE TWO ...

Needs `pip install ".[torch]" transformers`.
"""

import click
import torch
from rich.console import Console
from transformers import AutoModel, AutoTokenizer

import ttmlir_py

SENTENCES = ("A man is eating food.", "A cheetah runs after its prey.", "A man eats some bread.")


class Embedder(torch.nn.Module):
    """The mean of a sentence's tokens, at unit length. That too runs on the device."""

    def __init__(self, encoder: torch.nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, **tokens: torch.Tensor) -> torch.Tensor:
        states = self.encoder(**tokens).last_hidden_state
        return torch.nn.functional.normalize((states * tokens["attention_mask"][..., None]).sum(1))


@click.command(help=__doc__)
@click.argument("sentences", nargs=-1)
@click.option(
    "--model",
    "name",
    default="sentence-transformers/all-MiniLM-L6-v2",
    help="A hub name or a folder.",
)
@click.option("--system", default="n150", help="A preset or a descriptor.")
def main(sentences: tuple[str, ...], name: str, system: str) -> None:
    sentences = sentences or SENTENCES
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokens = tokenizer(list(sentences), padding=True, truncation=True, return_tensors="pt")
    model = Embedder(AutoModel.from_pretrained(name, dtype=torch.bfloat16)).eval()

    with Console(stderr=True).status("Compiling") as status:
        program = ttmlir_py.compile(model, tokens, system=system)
        status.update("Preparing the weights and running")
        embeddings = program(**tokens).float()

    likenesses = (embeddings @ embeddings[0]).tolist()
    for likeness, sentence in sorted(zip(likenesses, sentences, strict=True), reverse=True):
        print(f"{likeness:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
