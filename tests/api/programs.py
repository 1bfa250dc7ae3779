"""Small programs for the tests of the API and of ttrt."""

PARAMETER = "ttcore.argument_type = #ttcore.argument_type<parameter>"


def dense_layer(rows=8, width=64, dtype="f32", name="main"):
    """relu(x @ w), with named arguments."""
    x, w = f"tensor<{rows}x{width}x{dtype}>", f"tensor<{width}x{width}x{dtype}>"
    return f"""
func.func @{name}(%x: {x} {{ttir.name = "x"}}, %w: {w} {{ttir.name = "w", {PARAMETER}}}) -> {x} {{
  %0 = "ttir.matmul"(%x, %w) : ({x}, {w}) -> {x}
  %1 = "ttir.relu"(%0) : ({x}) -> {x}
  return %1 : {x}
}}
"""


def binary_op(op, name="main", type="tensor<4x33xf32>"):
    return f"""
func.func @{name}(%a: {type}, %b: {type}) -> {type} {{
  %0 = "ttir.{op}"(%a, %b) : ({type}, {type}) -> {type}
  return %0 : {type}
}}
"""


CACHE_STEP = """
!cache = tensor<1x2x32x32xbf16>
!token = tensor<1x2x1x32xbf16>
func.func @step(%cache: !cache, %new: !token, %at: tensor<1xi32>) -> !token {
  "ttir.update_cache"(%cache, %new, %at) <{batch_offset = 0 : i32}>
      : (!cache, !token, tensor<1xi32>) -> ()
  %0 = "ttir.sum"(%cache) <{dim_arg = [2 : i32], keep_dim = true}> : (!cache) -> !token
  return %0 : !token
}
"""
