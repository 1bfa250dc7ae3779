import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttmlir_py.dialects.diagnostics import Note
from ttmlir_py.errors import InputError
from ttmlir_py.hardware.formats import DataType
from ttmlir_py.hardware.params import Config, Params
from ttmlir_py.hardware.presets import preset
from ttmlir_py.passes.options import DEFAULTS, Options
from ttmlir_py.passes.registry import pass_classes

NAMES = [name.replace("_", "-") for name in Options._fields]


def test_upstreams_strings():
    options = Options.parse(
        ' system-desc-path="my dir/a.ttsys"  mesh-shape=1,2 enable-trace enable-const-eval=False '
        "argument-types=f=input,parameter;g=constant experimental-weight-dtype=bfp_bf8 "
        "override-output-layout=add_1=1x2:l1:tile:bf16,add_2=row_major "
        "override-conv2d-config={conv1=activation#relu:act_block_h_override#64}"
    )
    relu = Config("unary_with_param", op_type="relu")
    assert options == Options(
        system_desc_path="my dir/a.ttsys",
        mesh_shape=(1, 2),
        enable_trace=True,
        enable_const_eval=False,
        argument_types=Params(f=("input", "parameter"), g=("constant",)),
        experimental_weight_dtype=DataType.BFP8,
        override_output_layout=Params(
            add_1=Params(grid=(1, 2), space="l1", layout="tile", dtype="bf16"),
            add_2=Params(layout="row_major"),
        ),
        override_conv2d_config=Params(
            conv1=Config("conv2d_config", activation=relu, act_block_h_override=64)
        ),
    )


def test_keywords_mean_what_the_text_means():
    keywords = Options.of(
        system=Path("a b.ttsys"),
        mesh_shape=(2, 4),
        optimization_level=0,
        enable_const_eval=False,
        tilize_strategy=None,
        argument_types={"f": ["input", "parameter"], "g": []},
    )
    assert keywords == Options.parse(
        "system='a b.ttsys' mesh-shape=2,4 optimization-level=0 enable-const-eval=0 "
        "argument-types=f=input,parameter;g="
    )
    assert Options.of(system=preset("p150")).system == preset("p150")


@pytest.mark.parametrize(
    ("text", "uses_l1", "uses_sharding"),
    [
        ("", True, True),
        ("optimization-level=0", False, False),
        ("optimization-level=1", True, False),
        ("optimization-level=0 enable-optimizer=true memory-layout-analysis-enabled=1", True, True),
        ("enable-optimizer=false", False, False),
    ],
)
def test_explicit_switches_override_the_level(text, uses_l1, uses_sharding):
    options = Options.parse(text)
    assert (options.uses_l1, options.uses_sharding) == (uses_l1, uses_sharding)


def test_an_internal_option_gets_a_note():
    with pytest.warns(Note, match="max-legal-layouts"):
        assert Options.parse("max-legal-layouts=8 target-bit-width=32") == DEFAULTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimisation-level=1", "did you mean 'optimization-level'?"),
        ("optimization-level=3", "expected one of 0, 1, 2, not '3'"),
        ("tilize-strategy=row", "did you mean 'rows'?"),
        ("mesh-shape=0,2", "expected rows and columns"),
        ("tensor-l1-usage-cap=nan", "above 0 and at most 1"),
        ("override-output-layout=l1", "expected NAME=VALUE"),
        ("override-output-layout=a=l1:dram", "one setting twice"),
        ("target-bit-width=8", "would change results"),
    ],
)
def test_bad_options_are_refused(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Options.parse(text)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(NAMES), st.text("=,;:#x01²-. \"'{}al", max_size=12))
def test_any_text_is_read_or_refused(name, value):
    with suppress(InputError):
        assert isinstance(hash(Options.parse(f"{name}={value}")), int)


def test_passes_have_distinct_names_and_a_description():
    classes = list(pass_classes())
    assert len({cls.name for cls in classes}) == len(classes)
    assert [cls.name for cls in classes if not vars(cls)["__doc__"]] == []


def test_every_option_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/compiler.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in manual] == []
