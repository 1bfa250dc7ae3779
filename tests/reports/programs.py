"""Programs whose memory can be worked out by hand."""

from tests.runtime.programs import Writer, binary, host, tiles
from ttmlir_py.hardware.tensors import L1

HOSTILE = '=1+1</script><img src=x onerror="document.title=1">\x1b[2J,"é\n$data'
TILE_BYTES = 2048


def chain(length, name=""):
    """relu and exp in turn, on one tile for each of n150's 64 cores, all in L1 but the ends."""
    f = Writer()
    x = f.input(tiles(256, 256))
    for index in range(length):
        spec = tiles(256, 256) if index == length - 1 else tiles(256, 256, memory=L1)
        x, previous = f.op("exp" if index % 2 else "relu", [x], spec), x
        if index:
            f.free(previous)
    if name:
        f.instructions[0] = f.instructions[0]._replace(location=name)
    return binary(f.returning(x))


def with_host_op():
    f = Writer()
    on_host = f.op("from_device", [f.input(tiles(32, 32))], host(32, 32))
    return binary(f.returning(f.op("relu", [on_host], host(32, 32))))


def leaking():
    f = Writer()
    first = f.op("relu", [f.input(tiles(32, 32))], tiles(32, 32))
    return binary(f.returning(f.op("relu", [first], tiles(32, 32))))


def identity(shape):
    """Its argument arrives in rows, so it is tilized."""
    return f"""
func.func @main(%x: tensor<{shape}xbf16>) -> tensor<{shape}xbf16> {{
  %0 = "ttir.relu"(%x) : (tensor<{shape}xbf16>) -> tensor<{shape}xbf16>
  return %0 : tensor<{shape}xbf16>
}}"""
