"""What upstream has and this compiler leaves out, and what to tell someone who uses it."""

from collections.abc import Iterable

from ttmlir_py.spelling import suggestion

LEFT_OUT = {
    "it wraps a hand-written or generated kernel": (
        "tt_lang_op",
        "generic",
        "d2m_subgraph",
        "ttnn_metal_layout_cast",
        "create_global_semaphore",
        "reset_global_semaphore",
    ),
    "it is a mixture-of-experts op": (
        "all_to_all_combine",
        "all_to_all_dispatch",
        "all_to_all_dispatch_metadata",
        "allocate_moe_compute_semaphore",
        "moe_compute",
        "moe_expert_token_remap",
        "moe_gpt",
        "prepare_moe_compute_w0_w1_weights",
        "prepare_moe_compute_w2_weights",
        "selective_reduce_combine",
        "sparse_matmul",
        "topk_router_gpt",
    ),
    "it is a training op": (
        "adamw",
        "batch_norm_training",
        "embedding_backward",
        "embedding_bw",
        "gelu_bw",
        "sdpa_bw",
        "sdpa_fw",
    ),
    "it belongs to upstream's TTMetal back end": ("alloc", "dealloc", "to_layout"),
}
"""For each reason, TTIR and TTNN ops without their dialect. A declared op takes precedence."""

OLD_SYNTAX = "this is tt-mlir's syntax of 2024; export the program again with a current front end"
DESTINATION_OPERAND = f"its last operand looks like a destination: {OLD_SYNTAX}"

_HOISTED = "upstream compiled it for the host; compile with enable-cpu-hoisted-const-eval=false"
_DIALECT_HINTS = {
    "tt": OLD_SYNTAX,
    "tensor": f"where it makes a destination operand, {OLD_SYNTAX}",
    "stablehlo": "convert StableHLO with --stablehlo-to-ttir-pipeline first",
    "llvm": _HOISTED,
    "linalg": _HOISTED,
}


def unknown_op_message(name: str, known: Iterable[str]) -> str:
    dialect, _, mnemonic = name.partition(".")
    if dialect in ("ttir", "ttnn"):
        for reason, mnemonics in LEFT_OUT.items():
            if mnemonic in mnemonics:
                return f"'{name}' op is not supported: {reason}"
    if dialect in _DIALECT_HINTS:
        return f"unknown op '{name}': {_DIALECT_HINTS[dialect]}"
    siblings = [other for other in known if other.startswith(f"{dialect}.")]
    if not siblings:
        return f"unknown op '{name}'{suggestion(name, known)}"
    near = suggestion(mnemonic, [other.partition(".")[2] for other in siblings])
    return f"unknown op '{name}'" + near.replace("'", f"'{dialect}.", 1)
