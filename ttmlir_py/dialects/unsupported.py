"""What upstream has and this compiler leaves out, and what to tell someone who uses it."""

from collections.abc import Iterable

from ttmlir_py.spelling import suggestion


def _both(*mnemonics: str) -> list[str]:
    return [f"{dialect}.{mnemonic}" for dialect in ("ttir", "ttnn") for mnemonic in mnemonics]


TRACED = "it replays a trace; compile the TTIR with enable-trace instead"

LEFT_OUT = {
    "it wraps a hand-written or generated kernel": [
        *_both("tt_lang_op"),
        "ttnn.create_global_semaphore",
        "ttnn.d2m_subgraph",
        "ttnn.generic",
        "ttnn.reset_global_semaphore",
    ],
    "it is a mixture-of-experts op": [
        *_both("all_to_all_combine", "all_to_all_dispatch", "all_to_all_dispatch_metadata"),
        *_both("moe_compute", "moe_expert_token_remap", "moe_gpt"),
        *_both("selective_reduce_combine", "sparse_matmul", "topk_router_gpt"),
        "ttnn.allocate_moe_compute_semaphore",
        "ttnn.prepare_moe_compute_w0_w1_weights",
        "ttnn.prepare_moe_compute_w2_weights",
    ],
    "it is a training op": [
        *_both("adamw", "sdpa_bw", "sdpa_fw"),
        "ttnn.batch_norm_training",
        "ttnn.embedding_bw",
        "ttnn.gelu_bw",
    ],
    TRACED: [
        "ttnn.begin_trace_capture",
        "ttnn.capture_or_execute_trace",
        "ttnn.end_trace_capture",
        "ttnn.execute_trace",
        "ttnn.write_tensor",
    ],
    "it exists only between upstream's passes; compile the TTIR instead": ["ttnn.to_tensor_spec"],
    "it is one of upstream's fused kernels, with no model here; compile the TTIR instead": [
        "ttnn.distributed_layer_norm",
        "ttnn.distributed_rms_norm",
        "ttnn.indexer_score_dsa",
        "ttnn.layer_norm_post_all_gather",
        "ttnn.layer_norm_pre_all_gather",
        "ttnn.rms_norm_pre_all_gather",
    ],
    "it reads or writes a file": ["ttnn.dump_tensor", "ttnn.load_tensor"],
    "it belongs to upstream's TTMetal back end": [
        "ttir.alloc",
        "ttir.dealloc",
        "ttir.to_layout",
        "ttir.ttnn_metal_layout_cast",
    ],
}
"""For each reason, the ops that are left out for it."""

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
    for reason, names in LEFT_OUT.items():
        if name in names:
            return f"'{name}' op is not supported: {reason}"
    if dialect in _DIALECT_HINTS:
        return f"unknown op '{name}': {_DIALECT_HINTS[dialect]}"
    siblings = [other for other in known if other.startswith(f"{dialect}.")]
    if not siblings:
        return f"unknown op '{name}'{suggestion(name, known)}"
    near = suggestion(mnemonic, [other.partition(".")[2] for other in siblings])
    return f"unknown op '{name}'" + near.replace("'", f"'{dialect}.", 1)
