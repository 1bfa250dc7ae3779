"""Times the model device, warm, beside the same architecture in PyTorch's float32 on the CPU.

python tools/benchmarks/model_device.py [resnet50] [bert_base] [llama_1b]

Needs `torch`, `transformers`, and the benchmark programs in `../shared/cases/benchmarks`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
import transformers

import ttmlir_py
from ttmlir_py.numerics.arrays import Array, freeze
from ttmlir_py.numerics.dtypes import BFLOAT16
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.model import ModelDevice
from ttmlir_py.schemas.records import Port

CASES = Path(__file__).parents[3] / "shared/cases/benchmarks"

Work = Callable[[], object]


class Timing(NamedTuple):
    name: str
    seconds: float
    pytorch: float


def resnet50() -> Work:
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(num_labels=1000))
    images = torch.randn(8, 3, 224, 224)
    return lambda: model.eval()(images)


def bert_base() -> Work:
    model = transformers.BertModel(transformers.BertConfig())
    return lambda: model.eval()(torch.arange(8 * 128).reshape(8, 128))


def llama_1b() -> Work:
    config = transformers.LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=1,
        num_attention_heads=32,
        num_key_value_heads=8,
        tie_word_embeddings=True,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config)
    # One layer is already far larger than the processor's cache, so repeating it saves only memory.
    config.num_hidden_layers = 16
    model.model.layers = torch.nn.ModuleList([model.model.layers[0]] * 16)
    return lambda: model.eval()(torch.arange(128)[None])


PEERS = {peer.__name__: peer for peer in (resnet50, bert_base, llama_1b)}


def best(work: Work, repeats: int = 3) -> float:
    work()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def arguments(ports: tuple[Port, ...]) -> Iterator[Array]:
    """Weights are different parts of one random array, to save memory."""
    rng = np.random.default_rng(0)
    noise = (rng.standard_normal(1 << 20, np.float32) / 32).astype(BFLOAT16)
    pool = freeze(np.resize(noise, max(port.spec.volume for port in ports) + noise.size))
    for port in ports:
        shape, volume = port.spec.shape, port.spec.volume
        start = rng.integers(pool.size - volume)
        is_float = port.declared.is_float
        yield (
            pool[start : start + volume].reshape(shape) if is_float else rng.integers(0, 99, shape)
        )


def time_model_device(name: str) -> float:
    binary = ttmlir_py.compile(CASES / name / "ttir.mlir", system="p150").binary
    with closing(ModelDevice(binary.system, binary.settings)) as device:
        executor = Executor(binary, device)
        inputs = list(arguments(executor.function().inputs))
        return best(lambda: executor.run(inputs))


def measure(names: list[str]) -> Iterator[Timing]:
    for name in names:
        ours = time_model_device(name)
        with torch.inference_mode():
            yield Timing(name, ours, best(PEERS[name]()))


def main() -> None:
    print(f"{'':12}{'model device':>14}{'PyTorch':>10}{'ratio':>8}")
    for name, seconds, pytorch in measure(sys.argv[1:] or list(PEERS)):
        print(f"{name:12}{seconds:12.2f} s{pytorch:8.2f} s{seconds / pytorch:8.2f}", flush=True)


if __name__ == "__main__":
    main()
