"""Generated from program.fbs by tools/generate_bindings.py. Do not edit."""

from ttmlir_py.schemas import flat

IDENTIFIER = b"TTPY"

CPURole = flat.Enum(
    flat.Scalar("B"),
    Host=0,
    Device=1,
)

CPUDesc = flat.Table(
    role=CPURole,
    target_triple=flat.String(),
)

Dim2d = flat.Struct(
    y=flat.Scalar("i"),
    x=flat.Scalar("i"),
)

ChipChannel = flat.Struct(
    device_id0=flat.Scalar("I"),
    ethernet_core_coord0=Dim2d,
    device_id1=flat.Scalar("I"),
    ethernet_core_coord1=Dim2d,
)

ChipCoord = flat.Struct(
    rack=flat.Scalar("I"),
    shelf=flat.Scalar("I"),
    y=flat.Scalar("I"),
    x=flat.Scalar("I"),
)

Arch = flat.Enum(
    flat.Scalar("I"),
    Wormhole_b0=0,
    Blackhole=1,
    Quasar=2,
)

DataType = flat.Enum(
    flat.Scalar("H"),
    Float32=0,
    Float16=1,
    BFloat16=2,
    BFP_Float8=3,
    BFP_BFloat8=4,
    BFP_Float4=5,
    BFP_BFloat4=6,
    BFP_Float2=7,
    BFP_BFloat2=8,
    UInt32=9,
    UInt16=10,
    UInt8=11,
    Int32=12,
)

ChipDesc = flat.Table(
    arch=Arch,
    grid_size=Dim2d,
    coord_translation_offsets=Dim2d,
    l1_size=flat.Scalar("Q"),
    num_dram_channels=flat.Scalar("I"),
    dram_channel_size=flat.Scalar("Q"),
    noc_l1_address_align_bytes=flat.Scalar("I"),
    pcie_address_align_bytes=flat.Scalar("I"),
    noc_dram_address_align_bytes=flat.Scalar("I"),
    l1_unreserved_base=flat.Scalar("I"),
    erisc_l1_unreserved_base=flat.Scalar("I"),
    dram_unreserved_base=flat.Scalar("I"),
    dram_unreserved_end=flat.Scalar("I"),
    supported_data_types=flat.Vector(DataType),
    supported_tile_sizes=flat.Vector(Dim2d),
    dst_physical_size_tiles=flat.Scalar("I"),
    num_cbs=flat.Scalar("I"),
    num_compute_threads=flat.Scalar("I"),
    num_datamovement_threads=flat.Scalar("I"),
    dram_grid_size=Dim2d,
    dram_bank_to_logical_worker_noc0=flat.Vector(Dim2d),
    dram_bank_to_logical_worker_noc1=flat.Vector(Dim2d),
)

ChipCapability = flat.Enum(
    flat.Scalar("I"),
    HostMMIO=1,
)

SystemDesc = flat.Table(
    cpu_descs=flat.Vector(CPUDesc),
    chip_descs=flat.Vector(ChipDesc),
    chip_desc_indices=flat.Vector(flat.Scalar("I")),
    chip_capabilities=flat.Vector(ChipCapability),
    chip_coords=flat.Vector(ChipCoord),
    chip_channels=flat.Vector(ChipChannel),
)

Version = flat.Struct(
    major=flat.Scalar("H"),
    minor=flat.Scalar("H"),
    patch=flat.Scalar("I"),
)

SystemDescRoot = flat.Table(
    version=Version,
    schema_hash=flat.String(),
    ttmlir_git_hash=flat.String(),
    product_identifier=flat.String(),
    system_desc=SystemDesc,
)

Call = flat.Table(
    op=flat.String(),
    inputs=flat.Vector(flat.Scalar("i")),
    outputs=flat.Vector(flat.Scalar("i")),
    params=flat.Scalar("I"),
    plan=flat.Scalar("I"),
)

Constant = flat.Table(
    spec=flat.Scalar("I"),
    offset=flat.Scalar("Q"),
    size=flat.Scalar("Q"),
    checksum=flat.Scalar("I"),
)

CoreRange = flat.Struct(
    x0=flat.Scalar("I"),
    y0=flat.Scalar("I"),
    x1=flat.Scalar("I"),
    y1=flat.Scalar("I"),
)

Port = flat.Table(
    tensor=flat.Scalar("I"),
    spec=flat.Scalar("I"),
    declared=flat.String(),
    name=flat.String(),
    role=flat.String(),
    attributes=flat.Scalar("I"),
)

Function = flat.Table(
    name=flat.String(),
    is_public=flat.Scalar("?"),
    inputs=flat.Vector(Port),
    outputs=flat.Vector(Port),
    calls=flat.Vector(flat.Scalar("I")),
    tensors=flat.Vector(flat.Scalar("i")),
    locations=flat.Vector(flat.Scalar("I")),
)

Sharding = flat.Table(
    scheme=flat.String(),
    cores=flat.Vector(CoreRange),
    rows=flat.Scalar("Q"),
    columns=flat.Scalar("Q"),
)

Spec = flat.Table(
    shape=flat.Vector(flat.Scalar("q")),
    dtype=flat.String(),
    layout=flat.String(),
    space=flat.String(),
    sharding=Sharding,
)

ValueKind = flat.Enum(
    flat.Scalar("B"),
    Null=0,
    Bool=1,
    Integer=2,
    Unsigned=3,
    Real=4,
    Text=5,
    Constant=6,
    Tuple=7,
    Params=8,
    Config=9,
)

Value = flat.Table(
    kind=ValueKind,
    integer=flat.Scalar("q"),
    real=flat.Scalar("d"),
    text=flat.String(),
    items=flat.Vector(flat.Scalar("I")),
)

Program = flat.Table(
    format_version=flat.Scalar("I"),
    system=SystemDesc,
    specs=flat.Vector(Spec),
    constants=flat.Vector(Constant),
    values=flat.Vector(Value),
    calls=flat.Vector(Call),
    locations=flat.Vector(flat.String()),
    functions=flat.Vector(Function),
    settings=flat.Scalar("I"),
    mlir=flat.String(),
)
