"""The seed and golden cases, as paths under ../shared/cases."""

import numpy as np

from ttmlir_py.numerics.comparison import compare

SMALL_SEEDS = ["simple_subtract", "reshape_65536", *(f"max_pool_{n}_tiles" for n in (4, 12, 16))]
SEEDS = [*SMALL_SEEDS, "matmul_2048", "wide_tilize_bfp8"]
GOLDENS = ["mlp_small", "resnet_small", "bert_small", "llama_small"]
GOLDEN_TOLERANCE = 0.02


def seed_path(shared, name):
    return shared / "cases" / "seeds" / f"{name}.mlir"


def golden_path(shared, name, file="ttir.mlir"):
    return shared / "cases" / "goldens" / name / file


def golden_arrays(shared, name, file):
    return list(np.load(golden_path(shared, name, file)).values())


def assert_golden(shared, name, results, tolerance=GOLDEN_TOLERANCE):
    for result, expected in zip(results, golden_arrays(shared, name, "expected.npz"), strict=True):
        comparison = compare(result, expected, tolerance)
        print(f"{name}: {comparison}")
        assert comparison.passed, str(comparison)
