"""A PyTorch model through the API: its arguments, its weights, what it changes, and its errors."""

import subprocess
import sys
from collections import UserDict, deque, namedtuple
from dataclasses import dataclass
from importlib.metadata import entry_points
from types import SimpleNamespace

import numpy as np
import pytest

import ttmlir_py
from ttmlir_py import CompileError, InputError
from ttmlir_py.dialects import ttir
from ttmlir_py.numerics.arrays import to_array

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
torch.manual_seed(0)
X, Y = torch.randn(2, 4, 8)


def assert_close(result, expected):
    torch.testing.assert_close(result, expected, rtol=5e-3, atol=5e-3)


def ops_of(program):
    return [step.call.op for step in program.function().instructions]


@dataclass(frozen=True, slots=True)
class Batch:
    features: torch.Tensor
    gain: float


Pair = namedtuple("Pair", "sum rest")


def nested(batch, extras, *, bias=None):
    total = batch.features * batch.gain + extras["shifts"][1]
    return Pair(total, {"batch": Batch(total - bias, 3.0), "plain": SimpleNamespace(x=-bias)})


def test_nested_arguments_and_results():
    # One tensor as every example must not make the arguments one.
    examples = {"batch": Batch(X, 2.0), "extras": {"shifts": [None, X]}, "bias": X}
    program = ttmlir_py.compile(nested, examples)
    total, rest = program(Batch(X, 2.0), bias=Y[:1].expand(4, 8), extras={"shifts": [None, Y]})
    assert_close(total, 2 * X + Y)
    assert_close(rest["batch"].features, 2 * X + Y - Y[:1])
    assert_close(rest["plain"].x, -Y[:1].expand(4, 8))
    assert rest["batch"].gain == 3.0
    names = [port.name for port in program.function().inputs]
    assert names == ["batch.features", "extras.shifts.1", "bias"]
    program.check(**examples)

    for change, message in [
        ({"batch": Batch(X, 1.0)}, "batch.gain was fixed as 2.0"),
        ({"extras": {"shifts": [X, X]}}, "extras.shifts.0 was fixed as None"),
        ({"extras": {}}, "extras.shifts is missing"),
        ({"mask": X}, "mask was not among the examples"),
        ({"bias": X[:2]}, r"\(bias\) must have shape \(4, 8\)"),
    ]:
        with pytest.raises(InputError, match=message):
            program(**examples | change)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(10, 8)
        self.head = nn.Sequential(nn.Tanh(), nn.Linear(8, 10, bias=False))
        self.head[1].weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.table(tokens))


def test_weights_are_shared_constants_with_module_paths():
    model, tokens = Tied(), torch.tensor([[1, 9, 4]])
    program = ttmlir_py.compile(model, (tokens,))
    (constant,) = [op for op in program.ttir_module().walk() if isinstance(op, ttir.ConstantOp)]
    assert np.shares_memory(to_array(constant.value), model.table.weight.detach().numpy())
    (product,) = [step for step in program.function().instructions if step.call.op == "matmul"]
    assert "head.1" in product.location and "test_pytorch.py" in product.location
    assert isinstance(program(tokens.numpy()), np.ndarray)

    model.load_state_dict(Tied().state_dict())
    with pytest.raises(InputError, match="weight has changed since the model was compiled"):
        program(tokens)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model[0].weight.mul_(2),
        lambda model: model[0].weight.data[2, 7].add_(1),
        lambda model: model.load_state_dict(
            nn.Sequential(nn.Linear(8, 3)).state_dict(), assign=True
        ),
        lambda model: model.bfloat16(),
        lambda model: model.add_module("0", nn.Linear(8, 3)),
    ],
)
@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
@torch.no_grad()
def test_stale_weights_are_refused(wrap, change):
    model = nn.Sequential(nn.Linear(8, 3))
    program = ttmlir_py.compile(wrap(model), (X,))
    assert_close(program(X), model(X))
    change(model)
    with pytest.raises(InputError, match="has changed since the model was compiled"):
        program(X)


def test_every_use_of_a_program_sees_a_stale_weight(tmp_path):
    model = nn.Linear(8, 3)
    program = ttmlir_py.compile(model, (X,))
    model.bias.detach().numpy()[1] = 5
    for use in (program.check, lambda: program.run([X]), lambda: program.save(tmp_path / "a.ttnn")):
        with pytest.raises(InputError, match="bias has changed"):
            use()


def test_frozen_weights_are_not_read_but_counted_writes_still_show(monkeypatch):
    monkeypatch.delattr("ttmlir_py.api.torch_weights.fingerprint")
    model = nn.Linear(8, 3).requires_grad_(False)
    program = ttmlir_py.compile(model, (X,), frozen_weights=True)
    assert_close(program(X), model(X))
    model.bias.zero_()
    with pytest.raises(InputError, match="bias has changed"):
        program(X)


class Masked(nn.Linear):
    def __init__(self):
        super().__init__(8, 8)
        self.mask = torch.ones(8, 8).tril()

    def forward(self, x):
        self.weight.data *= self.mask
        return super().forward(x)


def test_a_write_through_data_and_a_tensor_that_is_a_plain_attribute():
    model = Masked()
    expected = F.linear(X, model.weight.tril(), model.bias)
    program = ttmlir_py.compile(model, (X,))
    assert_close(program(X), expected)
    model.mask = model.mask.T
    with pytest.raises(InputError, match="mask has changed"):
        program(X)


def test_a_write_to_a_copy_spares_an_argument_that_is_not_contiguous():
    x = X.clone().T
    assert_close(ttmlir_py.compile(lambda x: x.contiguous().add_(1), (x,))(x), X.T + 1)
    assert torch.equal(x, X.T)


def test_a_write_in_place_computes_in_the_wider_type():
    small, wide = torch.tensor([200, 90], dtype=torch.uint8), torch.tensor([258, 7])
    program = ttmlir_py.compile(lambda x, y: (x + 1).remainder_(y), (small, wide))
    assert program(small, wide).tolist() == [201, 0]


def test_a_parameter_that_no_module_holds_is_watched_too():
    weight = nn.Parameter(Y.clone())
    program = ttmlir_py.compile(lambda x: x * weight, (X,))
    weight.detach().zero_()
    with pytest.raises(InputError, match="a tensor that the model closes over has changed"):
        program(X)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


def test_values_that_are_not_tensors_are_those_of_the_compile():
    def scale(held, gains, power=1, shift=None):
        return deque([Slotted(held["x"].value ** power * sum(gains))])

    gains, held = [2, 3], UserDict(x=Slotted(X))
    program = ttmlir_py.compile(scale, (held, gains, 1))
    assert_close(program(UserDict(x=Slotted(Y)), gains, shift=None)[0].value, Y * 5)
    with pytest.raises(InputError, match=r"power was fixed as 1 by the examples, not 1\.0"):
        program(held, gains, 1.0)
    gains[0] = 7
    with pytest.raises(InputError, match=r"gains\.0 was fixed as 2"):
        program(held, gains)


def test_a_token_beyond_its_table_is_refused():
    program = ttmlir_py.compile(Tied(), (torch.tensor([[1, 9]]),))
    for token in (10, -1):
        with pytest.raises(InputError, match=f"tokens holds {token}, but .* embedding of 10 rows"):
            program(torch.tensor([[1, token]]))


def test_an_exported_program_and_examples_that_are_not_torch_tensors():
    model = nn.Linear(8, 8)
    first = ttmlir_py.compile(torch.export.export(model, (X,)))
    kept = first(X, keep_on_device=True)
    assert_close(ttmlir_py.compile(model, (kept,), device=first.device)(kept), model(model(X)))
    assert_close(ttmlir_py.compile(model, (X.numpy()[::-1],))(Y), model(Y))
    with pytest.raises(InputError, match="cannot be read"):
        first(X.to_sparse())


@torch.inference_mode()
def test_inference_mode():
    model, x = nn.Sequential(nn.Linear(8, 3), nn.ReLU(inplace=True)), X.clone()
    assert_close(ttmlir_py.compile(model, (x,))(x), model(x))


def test_a_saved_model_runs_without_torch(tmp_path):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)).eval()
    image = torch.randn(1, 3, 8, 8)
    ttmlir_py.compile(model, (image,)).save(tmp_path / "model.ttnn")
    np.save(tmp_path / "image.npy", image)
    script = (
        "import sys, numpy, ttmlir_py; program = ttmlir_py.load('model.ttnn');"
        "numpy.save('result.npy', program(input=numpy.load('image.npy')));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_close(torch.from_numpy(np.load(tmp_path / "result.npy")), model(image).detach())


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(4, 8))

    def forward(self, x):
        self.total = self.total + x
        x.relu_()
        return self.total * 2, x


def test_changes_to_arguments_and_buffers_are_written_back(tmp_path):
    model, eager = Accumulator(), Accumulator()
    program = ttmlir_py.compile(model, (X,))
    for source in (X, Y):
        x, twin = source.clone(), source.clone()
        doubled, same = program(x)
        assert_close((doubled, x, model.total), (*eager(twin), eager.total))
        assert same is x

    on_device = program.to_device(X, "x")
    program(on_device)
    assert_close(on_device.numpy(), X.relu().numpy())
    with pytest.raises(InputError, match="is changed in place, so must not share memory"):
        program(model.total)

    program.save(tmp_path / "model.ttnn")
    total = np.zeros((4, 8), np.float32)
    assert_close(ttmlir_py.load(tmp_path / "model.ttnn")(X.clone(), total=total), 2 * X)
    assert_close(total, X.numpy())


def test_state_in_a_module_that_a_function_names():
    model, unused = Accumulator(), nn.Linear(2, 2)
    program = ttmlir_py.compile(lambda x: model(x)[0] * unused.in_features, (X,))
    assert_close(program(X.clone()), 4 * (1 + X))
    model.total = Y.clone()
    unused.reset_parameters()
    assert_close(program(X.clone()), 4 * (Y + X))


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(4000, 64), nn.Linear(64, 4000)
        self.norm, self.mix = nn.RMSNorm(64), nn.Linear(64, 192)

    def forward(self, tokens, cache, positions=None):
        positions = torch.arange(tokens.shape[1]) if positions is None else positions
        query, *new = self.mix(self.norm(self.table(tokens))).view(1, -1, 3, 2, 32).unbind(2)
        for held, rows in zip(cache, new, strict=True):
            held.index_copy_(2, positions, rows.transpose(1, 2))
        mask = torch.arange(32) <= positions[:, None]
        mixed = F.scaled_dot_product_attention(query.transpose(1, 2), *cache, mask)
        return self.head(mixed.transpose(1, 2).flatten(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_a_cache_stays_on_the_device_beside_one_copy_of_the_weights(dtype):
    model, tokens = Decoder().to(dtype), torch.tensor([[5, 17, 3, 30, 8]])
    expected = list(torch.zeros(2, 1, 2, 32, 32, dtype=dtype))
    prefill = ttmlir_py.compile(model, (tokens[:, :3], expected))
    decode = ttmlir_py.compile(
        model, (tokens[:, :1], expected, tokens[0, :1]), device=prefill.device
    )
    if dtype is torch.bfloat16:
        assert "fill_cache" in ops_of(prefill) and "paged_update_cache" in ops_of(decode)

    cache = prefill.to_device(expected, "cache")
    steps = [(decode, tokens[:, n : n + 1], torch.tensor([n])) for n in (3, 4)]
    held = []
    for program, new, *position in [(prefill, tokens[:, :3]), *steps]:
        logits, wanted = program(new, cache, *position), model(new, expected, *position)
        torch.testing.assert_close(logits, wanted, rtol=0.03, atol=0.03)
        held.append(sum(block.size for block in prefill.device.memory.buffers.values()))
    for on_device, wanted in zip(cache, expected, strict=True):
        np.testing.assert_allclose(np.asarray(on_device, np.float32), wanted.float(), atol=0.03)
    assert held[-1] < 1.3 * held[0]


def test_a_copy_of_a_cache_keeps_the_old_values():
    def step(cache, new, position):
        view = cache.detach()
        before = view.clone()
        view.index_copy_(2, position, new)
        return before * 2

    cache, new = torch.randn(1, 2, 32, 32).bfloat16(), torch.randn(1, 2, 1, 32).bfloat16()
    expected, position = cache.clone(), torch.tensor([3])
    result = ttmlir_py.compile(step, (cache, new, position))(cache, new, position)
    assert torch.equal(result, step(expected, new, position)) and torch.equal(cache, expected)


def test_every_unsupported_op_is_in_one_error():
    class Odd(nn.Module):
        def forward(self, x):
            return x.digamma().digamma().nonzero(), torch.fft.rfft(x).abs(), x.clamp(x.max().item())

    model = nn.Sequential(nn.ReLU(), Odd())
    with pytest.raises(CompileError) as caught:
        ttmlir_py.compile(model, (X,))
    for part in ("digamma", "1 more", "nonzero", "_fft_r2c", "Python number", ", in 1 at "):
        assert part in str(caught.value)


class Growing(nn.Module):
    def __init__(self, wrap):
        super().__init__()
        self.keys = wrap(X)

    def forward(self, x, cache=None):
        holder = cache or self
        holder.keys = torch.cat([holder.keys, x])
        return holder.keys


@pytest.mark.parametrize(
    ("model", "examples", "error", "message"),
    [
        (nn.Dropout(), (X,), CompileError, "training mode"),
        (nn.Dropout1d(), (X,), CompileError, "training mode"),
        (nn.BatchNorm1d(8), (X,), CompileError, "training mode"),
        (nn.MultiheadAttention(8, 2, 0.1), (X, X, X), CompileError, "training mode"),
        (nn.Linear(3, 3), (X,), CompileError, "cannot trace"),
        (lambda x: x if x.sum() > 0 else -x, (X,), CompileError, r"pytorch.py:\d+.* a branch"),
        (lambda x: x.digamma(), (X,), CompileError, r"digamma at .*test_pytorch.py:\d+"),
        (lambda x: x.sum().item(), (X,), CompileError, "result is a tensor's item"),
        (lambda x: iter([x]), (X,), CompileError, "result is an iterator"),
        (lambda x, seen: seen.append(x), (X, []), CompileError, "changes an object"),
        (lambda x: torch.complex(x, x), (X,), CompileError, "returns a complex tensor"),
        (nn.Linear(8, 3), (X.long(),), CompileError, "si64 by f32"),
        (lambda x: x + X[torch.tensor([9])], (X,), CompileError, "index.* fails: index 9"),
        (lambda x: setattr(x, "data", -x), (X,), CompileError, r"pytorch.py:\d+.*tensor's .data"),
        (nn.ReLU(), (X.to_sparse(),), InputError, "must be a dense tensor"),
        (nn.ReLU, (X,), InputError, "not an instance"),
        (Growing(nn.Buffer), (X, SimpleNamespace(keys=X)), CompileError, "cache.keys is replaced"),
        (Growing(nn.Buffer), (X,), CompileError, "buffer keys another shape"),
        (Growing(torch.clone), (X,), CompileError, "keys, which must be a registered buffer"),
        (nn.ReLU(), None, InputError, "needs examples"),
        (nn.ReLU(), X, InputError, "needs examples"),
        (nn.Identity(), (X.cfloat(),), InputError, "input is torch.complex64"),
    ],
)
def test_refusals(model, examples, error, message):
    with pytest.raises(error, match=message):
        ttmlir_py.compile(model, examples)


def test_torch_compile_follows_shapes_and_weights():
    from ttmlir_py.api.torch_backend import backend

    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.GELU()).eval()
    compiled = torch.compile(model, backend=backend, options={"system": "p150"})
    for x in (X, Y[:3], Y[:2]):
        assert_close(compiled(x), model(x))
    model.load_state_dict({name: value + 1 for name, value in model.state_dict().items()})
    assert_close(compiled(X), model(X))
    with pytest.raises(InputError, match="no gradients"):
        compiled(X).sum().backward()
    torch.compile(lambda: model[0].weight.T, backend=backend)().sum().backward()
    assert torch.equal(model[0].weight.grad, torch.ones(8, 8))


def test_torch_compile_keeps_views_and_strides_across_a_break():
    from ttmlir_py.api.torch_backend import backend

    def broken(x):
        row, doubled, turned = x[1, 2:], x * 2, (x * 3).T
        corner, spread = doubled[1:, 2:], x.sum(0).expand(3, 8)
        torch._dynamo.graph_break()
        row.add_(1)
        corner.zero_()
        torch._dynamo.graph_break()
        return doubled + 1, turned.T.view(-1), spread

    x, twin = X.clone()[1:], X.clone()[1:]
    assert_close((torch.compile(broken, backend=backend)(x), x), (broken(twin), twin))


def test_torch_compile_follows_floats():
    from ttmlir_py.api.torch_backend import backend

    def norm(x, epsilon):
        return F.layer_norm(x, (8,), eps=epsilon) * epsilon

    compiled = torch.compile(norm, backend=backend, mode="reduce-overhead")
    for epsilon in (0.5, 2.0, 3.0):
        assert_close(compiled(X, epsilon), norm(X, epsilon))


def test_torch_compile_keeps_one_copy_of_the_weights_and_the_lines_of_the_model(monkeypatch):
    from ttmlir_py.api.torch_backend import backend
    from ttmlir_py.runtime.model import ModelDevice

    uploads, upload = [], ModelDevice.upload
    monkeypatch.setattr(ModelDevice, "upload", lambda *a: uploads.append(a[2].volume) or upload(*a))
    model = nn.Linear(8, 100, bias=False)
    compiled = torch.compile(lambda x: model(x), backend=backend)
    for x in (X, Y[:3], Y[:2]):
        assert_close(compiled(x), model(x))
    assert uploads.count(800) == 1
    with pytest.raises(CompileError, match=r"digamma.* at .*test_pytorch.py:\d+"):
        torch.compile(lambda x: x.digamma(), backend=backend)(X)


def test_the_backend_is_registered():
    (entry,) = entry_points(group="torch_dynamo_backends", name="ttmlir")
    assert entry.load().__module__ == "ttmlir_py.api.torch_backend"
