import io
import os
import zipfile

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from ttmlir_py.api.tensor_files import read_arguments
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.schemas.records import Function, Port

A, B = np.float32([1, 2, 3]), np.array([4, 5, 6], ml_dtypes.bfloat16)
SPEC = TensorSpec((3,), DataType.BF16)
FUNCTION = Function("f", True, (Port(0, SPEC, SPEC.dtype, "x"), Port(1, SPEC, SPEC.dtype)), (), ())


def values_in(path):
    return [array.astype(float).tolist() for array in read_arguments(path, FUNCTION)]


@pytest.mark.parametrize(
    "arrays",
    [{"z": A, "a": B}, {"arg1": B, "unused": A, "x": A}, {"in10": B, "in9": A}],
    ids=["as stored", "by name", "by number"],
)
def test_the_order_of_an_npz(arrays, tmp_path):
    np.savez(tmp_path / "in.npz", **arrays)
    assert values_in(tmp_path / "in.npz") == [[1, 2, 3], [4, 5, 6]]


def test_safetensors_go_by_name(tmp_path):
    save_file({"arg1": B, "other": B, "x": A}, path := tmp_path / "in.safetensors")
    assert values_in(path) == [[1, 2, 3], [4, 5, 6]]
    save_file({"arg1": B, "y": A}, path)
    with pytest.raises(InputError, match="no tensor is named 'x'; the file has 'arg1', 'y'"):
        values_in(path)


def test_nothing_is_unpickled(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.savez(tmp_path / "in.npz", np.array([Marker()] * 3), B)
    with pytest.raises(InputError, match="not a valid"):
        values_in(tmp_path / "in.npz")
    assert not (tmp_path / "ran").exists()


def test_an_array_far_too_large_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr_0.npy", bytes(1 << 22))
        archive.writestr("arr_1.npy", b"")
    with pytest.raises(InputError, match="too large"):
        values_in(tmp_path / "in.npz")


def test_a_header_that_claims_too_much_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (1 << 30,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.writestr("arr_0.npy", stream.getvalue())
        archive.writestr("arr_1.npy", b"")
    with pytest.raises(InputError, match="too large"):
        values_in(tmp_path / "in.npz")


def test_a_damaged_npz_is_refused_or_unchanged(tmp_path):
    np.savez(stream := io.BytesIO(), A, B)
    good, path, refused = stream.getvalue(), tmp_path / "in.npz", 0
    for at in range(len(good)):
        path.write_bytes(good[:at] + bytes([good[at] ^ 2]) + good[at + 1 :])
        try:
            assert values_in(path) == [[1, 2, 3], [4, 5, 6]]
        except InputError:
            refused += 1
    assert refused > len(good) / 2
