"""Compares five pretrained models on the model device with PyTorch, and prints a table.

    python -m tools.check_pretrained [NAME...] [--ttrt VENDOR_ENVIRONMENT/bin/ttrt]

It downloads them from Hugging Face. With --ttrt, each binary is also run by that command on the
`ttnn` backend: on the mock, if the vendor's variables select it.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import click
import torch
import transformers

import ttmlir_py
from examples.generate_text import Generator

MOST_F32_ERROR = 0.02
MOST_BF16_RATIO = 2
NEW_TOKENS = 20
TEXTS = ["The best way to learn a language is", "A cheetah runs after its prey, and soon tires."]


class Case(NamedTuple):
    hub_name: str
    loader: Any
    result: str


CASES = {
    "resnet": Case("microsoft/resnet-50", transformers.AutoModelForImageClassification, "logits"),
    "minilm": Case(
        "sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel, "last_hidden_state"
    ),
    "gpt2": Case("distilbert/distilgpt2", transformers.AutoModelForCausalLM, "logits"),
    "bert": Case("google-bert/bert-base-uncased", transformers.AutoModel, "last_hidden_state"),
    "vit": Case(
        "google/vit-base-patch16-224", transformers.AutoModelForImageClassification, "logits"
    ),
}


def inputs_for(case: Case, model: Any) -> Mapping[str, torch.Tensor]:
    if model.main_input_name == "pixel_values":
        coarse = torch.randn(1, 3, 14, 14, generator=torch.Generator().manual_seed(0))
        image = torch.nn.functional.interpolate(coarse, 224, mode="bicubic")
        return {"pixel_values": image.to(model.dtype)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(case.hub_name)
    texts = TEXTS if tokenizer.pad_token else TEXTS[:1]
    return tokenizer(texts, padding=len(texts) > 1, return_tensors="pt")


def relative_error(result: torch.Tensor, exact: torch.Tensor) -> float:
    return float((result.double() - exact).norm() / exact.norm())


def dispatches(program: ttmlir_py.Program, ttrt: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        program.save(Path(folder, "model.ttnn"))
        command = [ttrt, "run", "model.ttnn", "--backend", "ttnn"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if run.returncode:
        print(run.stdout, run.stderr, file=sys.stderr)
    return run.returncode == 0


def report(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def check(case: Case, system: str, ttrt: str | None) -> bool:
    passed, exact = True, None
    for dtype in (torch.float32, torch.bfloat16):
        model = case.loader.from_pretrained(case.hub_name, dtype=dtype)
        inputs = inputs_for(case, model)
        theirs = model(**inputs)[case.result]
        exact = theirs if exact is None else exact
        own_error = relative_error(theirs, exact)
        limit = MOST_F32_ERROR if dtype is torch.float32 else MOST_BF16_RATIO * own_error
        start = time.process_time()
        with ttmlir_py.compile(model, inputs, system=system) as program:
            seconds = time.process_time() - start
            error = relative_error(program(**inputs)[case.result], exact)
        usage, runs = program.usage(), ttrt is None or dispatches(program, ttrt)
        report(
            case.hub_name,
            str(dtype).removeprefix("torch."),
            f"{error:.2%}",
            f"{limit:.2%}",
            usage.device_ops,
            len(usage.host_ops),
            f"{seconds:.1f} s",
            "not run" if ttrt is None else "yes" if runs else "NO",
        )
        passed &= error <= limit and runs
    return passed


def check_generation(case: Case, system: str, ttrt: str | None) -> bool:
    model = case.loader.from_pretrained(case.hub_name)
    inputs = inputs_for(case, model)
    prompt = inputs["input_ids"]
    expected = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
    generator = Generator(model, prompt, NEW_TOKENS, system)
    tokens = torch.cat(list(generator(prompt)), 1)
    agreed = int((tokens == expected[:, prompt.shape[1] :]).cumprod(1).sum())
    print(f"\nGreedy generation gives PyTorch's first {agreed} of {NEW_TOKENS} tokens.")
    if ttrt is None:
        return agreed == NEW_TOKENS
    runs = all(dispatches(program, ttrt) for program in (generator.prefill, generator.decode))
    print(f"Its two programs {'dispatch' if runs else 'DO NOT dispatch'}.")
    return agreed == NEW_TOKENS and runs


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*CASES, "generation"]))
@click.option("--system", default="n150", help="A preset or a descriptor.")
@click.option("--ttrt", type=click.Path(exists=True, resolve_path=True))
@torch.no_grad()
def main(names: tuple[str, ...], system: str, ttrt: str | None) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    columns = ["Model", "Type", "Error", "Limit", "Device ops", "Host ops", "Compile", "Dispatches"]
    report(*columns)
    report(*["---"] * len(columns))
    passed = [check(CASES[name], system, ttrt) for name in names or CASES if name in CASES]
    if not names or "generation" in names:
        passed.append(check_generation(CASES["gpt2"], system, ttrt))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
