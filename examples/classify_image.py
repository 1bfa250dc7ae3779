"""Classifies an image with ResNet-50: python examples/classify_image.py photo.jpg

Needs `pip install ".[torch]" transformers pillow`.
"""

from pathlib import Path

import click
import torch
from PIL import Image
from rich.console import Console
from transformers import AutoImageProcessor, AutoModelForImageClassification

import ttmlir_py


@click.command(help=__doc__)
@click.argument("image", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", "name", default="microsoft/resnet-50", help="A hub name or a folder.")
@click.option("--system", default="n150", help="A preset or a descriptor.")
def main(image: Path, name: str, system: str) -> None:
    try:
        pixels = Image.open(image).convert("RGB")
    except OSError as error:
        raise click.FileError(str(image), str(error)) from None
    model = AutoModelForImageClassification.from_pretrained(name, dtype=torch.bfloat16)
    inputs = AutoImageProcessor.from_pretrained(name)(pixels, return_tensors="pt").to(model.dtype)

    with Console(stderr=True).status("Compiling") as status:
        program = ttmlir_py.compile(model, inputs, system=system)
        status.update("Preparing the weights and running")
        likeliest = program(**inputs).logits[0].float().softmax(0).topk(5)

    for probability, label in zip(*likeliest, strict=True):
        print(f"{probability:6.1%}  {model.config.id2label[int(label)]}")


if __name__ == "__main__":
    main()
