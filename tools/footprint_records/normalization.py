from tools.footprint_records import Record, calls_for
from ttmlir_py.hardware.calls import Call
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.tensors import Layout


def _compute_config(record: Record) -> Config | None:
    given = record.kwargs.get("compute_kernel_config")
    return given and Config(
        "device_compute_kernel_config", fp32_dest_acc_en=given["fp32_dest_acc_en"]
    )


@calls_for("softmax")
def softmax(record: Record) -> Call:
    params = Params(
        dimension=record.kwargs.get("dim", -1),
        numericStable=record.kwargs.get("numeric_stable", True),
        compute_config=_compute_config(record),
    )
    return Call("softmax", record.inputs, (record.like(record.inputs[0]),), params)


@calls_for("layer_norm", "rms_norm")
def norm(record: Record) -> Call:
    params = Params(compute_config=_compute_config(record))
    return Call(record.op, record.inputs, (record.like(record.inputs[0]),), params)


@calls_for("recipe.layer_norm_tile_affine")
def layer_norm_tile_affine(record: Record) -> list[Call]:
    x, stored, _ = record.inputs
    row = stored.with_shape((1, x.width))
    tiles = row.with_layout(Layout.TILE)
    return [
        Call("reshape", (stored,), (row,), Params(shape=row.shape)),
        Call("to_layout", (row,), (tiles,)),
        norm(record._replace(op="layer_norm", inputs=(x, tiles, tiles))),
    ]
