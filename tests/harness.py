"""Rows of op tests, and the three tests that each row gets.

    ROWS = [
        Row("relu", [f32(3, 33)], lambda x: torch.relu(x)),
        Row("softmax", [bf16(4, 64)], lambda x: x.softmax(-1), dimension=-1),
    ]
    test_reference, test_model, test_vendor = op_tests(ROWS)

The vendor's environment has neither PyTorch nor JAX, so `torch`, `F`, `jax` and `jnp` here import
on first use: name them only inside a row's function.
"""

import importlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp

import ttmlir_py
from tools.shared_device import SharedDevice
from ttmlir_py.checking import check
from ttmlir_py.dialects import ttcore
from ttmlir_py.dialects.builder import Builder
from ttmlir_py.dialects.op import OPS
from ttmlir_py.dialects.parser import parse_module
from ttmlir_py.dialects.printer import print_module
from ttmlir_py.dialects.types import spec_of, tensor_type
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.tensors import TensorSpec
from ttmlir_py.numerics.comparison import compare, tolerance_for
from ttmlir_py.numerics.dtypes import numpy_dtype
from ttmlir_py.passes.reference import references
from ttmlir_py.runtime.executor import Executor
from ttmlir_py.runtime.vendor.library import Kind
from ttmlir_py.schemas.records import Role

REFERENCE_TOLERANCE = 1e-5
_SIMULATOR = SharedDevice()
"""Opened only in the process that `simulate` starts."""


class _LazyModule:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        # Pytest looks into every global of a test module.
        if attribute.startswith(("_", "pytest")):
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


torch, F = _LazyModule("torch"), _LazyModule("torch.nn.functional")
jax, jnp = _LazyModule("jax"), _LazyModule("jax.numpy")


@dataclass
class Tensor:
    """An operand: `values`, or uniform from `low` to below `high`. Other floats are normal."""

    dtype: DataType
    shape: tuple
    low: float | None = None
    high: float | None = None
    values: object = None
    parameter: bool = False

    def array(self, random):
        stored = numpy_dtype(self.dtype)
        if self.values is not None:
            values = np.asarray(self.values)
            return np.resize(values, self.shape).astype(stored)
        if self.dtype.is_float and self.low is None and self.high is None:
            return np.asarray(random.standard_normal(self.shape)).astype(stored)
        low, high = {"b": (0, 2), "u": (0, 200), "i": (-100, 100)}.get(stored.kind, (-2, 2))
        low, high = (
            (low if self.low is None else self.low),
            (high if self.high is None else self.high),
        )
        draw = random.uniform if self.dtype.is_float else random.integers
        return np.asarray(draw(low, high, self.shape)).astype(stored)

    def __str__(self):
        return str(TensorSpec(self.shape, self.dtype))


def _tensors_of(dtype):
    return lambda *shape, **options: Tensor(DataType(dtype), shape, **options)


f32, bf16, f16, f64 = map(_tensors_of, ["f32", "bf16", "f16", "f64"])
i1, i8, i16, i32, i64 = map(_tensors_of, ["i1", "si8", "si16", "si32", "si64"])
u8, u16, u32, u64 = map(_tensors_of, ["u8", "u16", "u32", "u64"])


class Row:
    """One test of `op`: a TTIR op's name, MLIR text, or a function of a `Builder` and arguments.

    `expected` takes the operands as torch tensors (float64, int64 or bool; None if absent). Without
    it, devices are checked against the reference. `result` gives an element type, as `i32()`, or a
    whole type; or a list of those. `host` says that an op must run on the host, which otherwise
    fails the test. Other keywords are the op's attributes.
    """

    def __init__(
        self,
        op,
        operands,
        expected=None,
        /,
        *,
        result=None,
        tolerance=None,
        options="",
        system="n150",
        host=False,
        id=None,
        **attributes,
    ):
        self.op, self.operands, self.attributes = op, operands, attributes
        self.tolerance, self.system, self.host = tolerance, system, host
        self.options = dict(option.split("=", 1) for option in options.split())
        self.has_expectation = expected is not None
        self._expected = expected
        self._results = [result] if isinstance(result, Tensor) else result
        self._present = [tensor for tensor in operands if tensor is not None]
        name = op if isinstance(op, str) and op.isidentifier() else "program"
        self.id = id or "-".join([name, *map(str, self._present)])

    @cached_property
    def text(self):
        if isinstance(self.op, str) and not self.op.isidentifier():
            return self.op
        types = [tensor_type(TensorSpec(tensor.shape, tensor.dtype)) for tensor in self._present]
        function = FuncOp("main", (types, []))
        roles = [Role.PARAMETER if tensor.parameter else Role.INPUT for tensor in self._present]
        ttcore.set_argument_attributes(function, list(map(ttcore.role_attribute, roles)))
        block = function.body.block
        results = (self.op if callable(self.op) else self._emit)(Builder(block), *block.args)
        block.add_op(ReturnOp(*(results if isinstance(results, tuple | list) else [results])))
        function.update_function_type()
        return print_module(ModuleOp([function]))

    def _emit(self, builder, *arguments):
        given = iter(arguments)
        inputs = [None if tensor is None else next(given) for tensor in self.operands]
        results = self._results or []
        is_whole = any(tensor.shape for tensor in results) or (results and not inputs)
        specs = [TensorSpec(tensor.shape, tensor.dtype) for tensor in results] if is_whole else None
        op = builder.emit(OPS[f"ttir.{self.op}"], inputs, self.attributes, specs)
        if results and not is_whole:
            pairs = zip(op.results, results, strict=True)
            op.retype_results([spec_of(value).with_dtype(tensor.dtype) for value, tensor in pairs])
        return inputs[:1] if op.IN_PLACE else list(op.results)

    def reference(self):
        return next(iter(references(parse_module(self.text)).values()))

    def inputs(self):
        random = np.random.default_rng(0)
        return [tensor.array(random) for tensor in self._present]

    def compile(self, system):
        options = {name.replace("-", "_"): value for name, value in self.options.items()}
        return ttmlir_py.compile(self.text, system=system, **options)

    def expected(self, inputs):
        pytest.importorskip("torch")
        wide = {"b": np.bool_, "i": np.int64, "u": np.int64}
        tensors = (torch.from_numpy(a.astype(wide.get(a.dtype.kind, np.float64))) for a in inputs)
        results = self._expected(
            *(None if each is None else next(tensors) for each in self.operands)
        )
        return list(map(_as_array, results if isinstance(results, tuple | list) else [results]))


def _as_array(value):
    if hasattr(value, "is_floating_point") and value.is_floating_point():
        value = value.detach().double()
    return np.asarray(value)


def _assert_match(results, expected, ports, tolerance):
    assert len(results) == len(expected), "the number of results differs"
    for index, (result, wanted, port) in enumerate(zip(results, expected, ports, strict=True)):
        if port.declared.is_float:
            wanted = wanted.astype(np.float64)
        elif wanted.dtype.kind == "f":
            assert np.array_equal(wanted, np.rint(wanted)), "expected integers"
            wanted = wanted.astype(np.int64)
        comparison = compare(result, wanted, tolerance or tolerance_for(port.declared))
        assert comparison.passed, f"result {index}: {comparison}"


def _assert_agrees_with_reference(row, binary, device, inputs):
    verdict = check(row.reference(), binary, device, inputs, tolerance=row.tolerance)
    assert verdict.passed, str(verdict)


def _check_on_simulator(text, options, inputs, tolerance):
    row = Row(text, [], tolerance=tolerance)
    row.options = options
    binary = row.compile(_SIMULATOR.system).binary
    _assert_agrees_with_reference(row, binary, _SIMULATOR.for_binary(binary), inputs)


def op_tests(rows):
    def over(rows):
        return pytest.mark.parametrize("row", rows, ids=[row.id for row in rows])

    @over([row for row in rows if row.has_expectation])
    def test_reference(row):
        reference, inputs = row.reference(), row.inputs()
        ports = reference.function.outputs
        _assert_match(reference.evaluate(inputs), row.expected(inputs), ports, REFERENCE_TOLERANCE)

    @over(rows)
    def test_model(row):
        with row.compile(row.system) as program:
            function = program.function()
            on_host = [step.call.op for step in program.usage().host_ops]
            assert bool(on_host) == row.host, f"host ops: {on_host}"
            inputs = row.inputs()
            if not row.has_expectation:
                return _assert_agrees_with_reference(row, program.binary, program.device, inputs)
            _assert_match(
                program.run(inputs), row.expected(inputs), function.outputs, row.tolerance
            )
        return None

    @over(rows)
    def test_vendor(row, vendor, vendor_kind, simulate, pytestconfig):
        """The device itself checks each result's type against the plan."""
        if vendor_kind is Kind.SIMULATOR:
            if not pytestconfig.getoption("simulate_ops"):
                pytest.skip("needs --simulate-ops")
            return simulate(_check_on_simulator, row.text, row.options, row.inputs(), row.tolerance)
        binary = row.compile(vendor.system).binary
        with Executor(binary, vendor.for_binary(binary)) as executor:
            shapes = [result.shape for result in executor.run(row.inputs())]
        assert shapes == [port.spec.shape for port in row.reference().function.outputs]
        return None

    return test_reference, test_model, test_vendor
