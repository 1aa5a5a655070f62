//! AMD's operations as intrinsics of the shared IR, and the functions that build them.
//!
//! Stage lowering turns inputs, outputs, memory and images into these. The back end takes them
//! together with the IR's arithmetic, control flow, derivatives, subgroup operations, discards and
//! `Barrier`. Set [`INTRINSICS`] on a body before building any.

use scoria_ir::{
    Access, AtomicOp, Builder, Effect, Inst, OpInfo, Signature, Type, Value, Values, immediate,
    named_enum,
};
use scoria_isa::{Dim, Export, ExportTarget, Flags, Message, Opcode, Operation, Parameter};
use smallvec::SmallVec;

use crate::FloatMode;
use crate::abi::{Argument, ArgumentLayout, File};

macro_rules! intrinsics {
    ($($(#[$meta:meta])* $row:ident $name:literal $signature:expr, $effect:ident $(.$with:ident($($arg:expr)?))*;)+) => {
        /// A row of [`INTRINSICS`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Intrinsic { $($(#[$meta])* $row),+ }

        const ROWS: &[Intrinsic] = &[$(Intrinsic::$row),+];

        pub static INTRINSICS: &[OpInfo] = {
            use Signature::*;
            &[$(OpInfo::new($name, $signature, Effect::$effect)$(.$with($($arg)?))*),+]
        };
    };
}

intrinsics! {
    ScalarArgument "scalar_argument" Fixed(0), Pure.fields(Register::FIELDS);
    VectorArgument "vector_argument" Fixed(0), Pure.divergent().fields(Register::FIELDS);
    /// Its operand, on which the active lanes are known to agree.
    AssumeUniform "assume_uniform" Same(1), Fetch.uniform();
    /// Its operand, which nothing may fold or fuse with, since it comes from another float mode.
    Opaque "opaque" Same(1), Pure;
    /// `(x, y, z, w)`: has no code, but what computes these is fused like a position that is exported.
    MarkPosition "mark_position" Fixed(4), Write;
    /// The mode of all float arithmetic up to the next of these. It cannot stand in a loop.
    SetFloatMode "set_float_mode" Fixed(0), Write.fields(FloatMode::FIELDS);
    /// `(word)`: true in as many lanes as its seven bits from the immediate on say.
    FirstLanes "first_lanes" Fixed(1), Pure.divergent();
    /// Tells a checker that a barrier of the source stands here.
    LanesMeet "lanes_meet" Fixed(0), Write;
    /// `(index)`: tells a checker of the lanes whose index of a descriptor is not the first lane's.
    CheckUniform "check_uniform" Fixed(1), Write;
    /// Where the constant data that follows the code is.
    ConstantData "constant_data" Fixed(0), Pure;

    /// `(i, j, primitive mask)`.
    Interpolate "interpolate" Fixed(3), Pure.divergent().fields(Attribute::FIELDS);
    /// `(primitive mask)`.
    LoadAttribute "load_attribute" Fixed(1), Pure.divergent().fields(Attribute::FIELDS);
    Export "export" Fixed(4), Write.fields(ExportFields::FIELDS);
    /// Two colours of four operands each.
    DualExport "dual_export" Fixed(8), Write.fields(ExportFields::FIELDS);
    /// `(operand)`: one of the GDS's operations for transform feedback.
    GlobalShare "global_share" Fixed(1), Write.divergent().fields(Named::FIELDS);
    /// `(m0)`.
    SendMessage "send_message" Fixed(1), Write;
    /// `(operand)`, which may be absent: a scalar instruction with no result, such as `s_sleep`.
    Control "amd_control" Fixed(1), Write.fields(Named::FIELDS);
    /// `(addend)`: that plus the id of the pixel wave that is next to leave its critical section.
    ExitingWave "exiting_wave" Fixed(1), Write.uniform();
    /// `(value)`. The immediate is the register, with VGPRs from 256.
    PassOn "pass_on" Fixed(1), Write;
    /// `(address)`.
    Jump "jump" Fixed(1), Write;
    /// `(address, arguments...)`, all dwords.
    Call "amd_call" Variadic, Write.divergent();
    /// `(next address, results or arguments...)`.
    EndFunction "end_function" Variadic, Write;
    /// Where a function's own scratch memory starts.
    StackPointer "stack_pointer" Fixed(0), Pure.uniform();

    /// `(base, index, offset, scalar offset)`, from memory that never changes.
    Fetch "amd_fetch" Fixed(4), Fetch.fields(Transfer::FIELDS);
    Load "amd_load" Fixed(4), Read.fields(Transfer::FIELDS);
    /// As a load, and then the data.
    Store "amd_store" Fixed(5), Write.fields(Transfer::FIELDS);
    /// As a store, and then the expected value.
    Atomic "amd_atomic" Fixed(6), Write.divergent().fields(Transfer::FIELDS);

    /// `(image, sampler, data, expected, address...)`, here and in the next three.
    ImageSample "amd_image_sample" Variadic, Derivative.divergent().fields(ImageFields::FIELDS);
    ImageFetch "amd_image_fetch" Variadic, Fetch.fields(ImageFields::FIELDS);
    ImageRead "amd_image_read" Variadic, Read.fields(ImageFields::FIELDS);
    ImageWrite "amd_image_write" Variadic, Write.divergent().fields(ImageFields::FIELDS);

    /// `(descriptor, node, extent, origin..., direction..., inverse direction...)`.
    IntersectRay "intersect_ray" Fixed(12), Fetch.divergent();

    /// One vector ALU instruction on dwords. The immediate is its opcode.
    Alu "amd_alu" Variadic, Pure;
}

impl From<Intrinsic> for u8 {
    fn from(row: Intrinsic) -> u8 {
        row as u8
    }
}

impl Intrinsic {
    pub fn of(inst: &Inst) -> Option<Intrinsic> {
        inst.intrinsic().map(|row| ROWS[usize::from(row)])
    }
}

named_enum! {
    /// Which unit moves the data, and so what the base of an [`Address`] is.
    pub enum Target {
        /// Raw bytes through a buffer descriptor.
        Buffer,
        /// One element, converted by the descriptor's format. Components are 32 bits wide.
        Formatted,
        /// One element, converted by [`Transfer::format`]. Components are 32 bits wide.
        Typed,
        /// The base is a 64-bit address, and the offset is unsigned.
        Global,
        /// LDS. There is no base, here and in the next.
        Shared,
        Scratch,
    }
}

immediate! {
    /// The immediate of a load, a store or an atomic.
    pub struct Transfer {
        pub target: Target,
        /// A power of two that divides the whole address.
        pub align: u8,
        /// With `NON_UNIFORM`, the descriptor may differ between lanes.
        pub access: Access,
        pub atomic: AtomicOp,
        /// The hardware's number for the format of [`Target::Typed`].
        pub format: u8,
        /// Bytes to add to the offset.
        pub offset: u16,
        /// With [`Address::scalar_offset`], how many aligned bytes stay together, if more than a dword.
        pub swizzle: u8,
        /// The memory is there even if the shader would not have reached the load.
        pub cannot_fault: bool,
        /// It may reach a sparse buffer, and a scalar load must then read the twin.
        pub may_be_unbound: bool,
        /// A [`Target::Formatted`] load ends with a component that is zero if the memory is bound.
        pub sparse: bool,
    }
}

impl Transfer {
    /// A dword-aligned access.
    pub fn new(target: Target, access: Access) -> Transfer {
        Transfer { target, align: 4, access, ..Transfer::default() }
    }
}

/// The parts of an address. Any may be absent. The back end folds constants out of the offset, and
/// uses the scalar unit where it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Address {
    pub base: Value,
    /// For buffers: the element, which the descriptor's stride scales.
    pub index: Value,
    pub offset: Value,
    /// For buffers: a uniform offset that is neither range-checked nor swizzled. A raw access that
    /// has one may be to a swizzled ring, so it moves one dword at a time, or [`Transfer::swizzle`] bytes.
    pub scalar_offset: Value,
}

impl Address {
    pub fn new(base: Value, offset: Value) -> Address {
        Address { base, offset, ..Address::default() }
    }
}

immediate! {
    pub struct Register {
        pub number: u8,
        /// If not 0, how many of its low bits can be set.
        pub bits: u8,
    }
}

immediate! {
    pub struct Attribute {
        pub attribute: u8,
        pub channel: u8,
        /// A [`Parameter`], for `LoadAttribute`.
        pub parameter: u8,
    }
}

immediate! {
    pub struct ExportFields {
        pub target: u8,
        pub enable: u8,
        pub compressed: bool,
        pub done: bool,
        pub valid_mask: bool,
    }
}

immediate! {
    /// An instruction, and the number that its encoding holds.
    pub struct Named {
        pub opcode: u16,
        pub number: u16,
    }
}

immediate! {
    pub struct ImageFields {
        pub opcode: u16,
        pub dim: u8,
        pub dmask: u8,
        pub access: Access,
        pub sparse: bool,
    }
}

/// An image instruction.
#[derive(Clone, Copy, Debug)]
pub struct ImageOp<'a> {
    pub opcode: Opcode,
    pub dim: Dim,
    /// The channels of a load, of which the back end drops those that are not used; the one channel
    /// of a gather. Stores and atomics take theirs from the data.
    pub dmask: u8,
    /// `READ_ONLY` lets an `image_load` move; `NON_UNIFORM` lets the descriptors differ between lanes.
    pub access: Access,
    /// A read ends with a component that is zero if memory is bound to its texels.
    pub sparse: bool,
    /// Eight dwords.
    pub image: Value,
    /// Four dwords, or absent.
    pub sampler: Value,
    /// Dwords, in the hardware's order.
    pub address: &'a [Value],
    pub data: Value,
    pub expected: Value,
}

/// Reads an argument, as a dword or a vector of dwords.
pub fn argument(b: &mut Builder, layout: &ArgumentLayout, argument: Argument) -> Value {
    let location = layout.get(argument);
    let dwords: SmallVec<[Value; 4]> = (0..location.dwords)
        .map(|dword| register(b, location.file, location.first + dword))
        .collect();
    b.vector(&dwords)
}

/// What a register held when the shader started.
pub fn register(b: &mut Builder, file: File, number: u32) -> Value {
    let row = match file {
        File::Sgpr => Intrinsic::ScalarArgument,
        File::Vgpr => Intrinsic::VectorArgument,
    };
    b.intrinsic(row, Type::B32, &[], number)
}

/// What a VGPR held when the shader started, which is known to be at most `largest`.
pub fn bounded_vgpr(b: &mut Builder, number: u8, largest: u32) -> Value {
    let bits = largest.max(1).ilog2() as u8 + 1;
    b.intrinsic(Intrinsic::VectorArgument, Type::B32, &[], Register { number, bits })
}

/// The index of the lane in its wave.
pub fn lane_index(b: &mut Builder) -> Value {
    let all = b.u64(u64::MAX);
    b.op(scoria_ir::Op::CountBelow, Type::B32, &[all], 0u64)
}

/// Whether the lane's index is below a count, which is the 7 bits at `offset` (at most 10) of a
/// uniform `word`.
pub fn is_among_first_lanes(b: &mut Builder, word: Value, offset: u32) -> Value {
    b.intrinsic(Intrinsic::FirstLanes, Type::BOOL, &[word], offset)
}

/// Promises that the active lanes agree on a scalar, such as the index of a descriptor, so that
/// what is computed from it can be scalar. It costs nothing where analysis already knows.
pub fn assume_uniform(b: &mut Builder, value: Value) -> Value {
    if b.as_const(value).is_some() {
        return value;
    }
    b.intrinsic(Intrinsic::AssumeUniform, b.ty(value), &[value], 0u64)
}

pub fn check_uniform(b: &mut Builder, index: Value) {
    if b.as_const(index).is_none() {
        b.intrinsic(Intrinsic::CheckUniform, Type::VOID, &[index], 0u64);
    }
}

pub fn lanes_meet(b: &mut Builder) {
    b.intrinsic(Intrinsic::LanesMeet, Type::VOID, &[], 0u64);
}

/// Hides how a scalar was computed.
pub fn opaque(b: &mut Builder, value: Value) -> Value {
    b.intrinsic(Intrinsic::Opaque, b.ty(value), &[value], 0u64)
}

/// Makes a position that is not exported come out with the same bits as if it were.
pub fn mark_position(b: &mut Builder, position: [Value; 4]) {
    b.intrinsic(Intrinsic::MarkPosition, Type::VOID, &position, 0u64);
}

/// The caller sees to it that a float computed in one mode reaches arithmetic in the next only
/// through memory, [`opaque`] or [`alu`].
pub fn set_float_mode(b: &mut Builder, mode: FloatMode) {
    b.intrinsic(Intrinsic::SetFloatMode, Type::VOID, &[], mode);
}

/// The 64-bit address of [`Options::constant_data`](crate::backend::Options::constant_data).
pub fn constant_data(b: &mut Builder) -> Value {
    b.intrinsic(Intrinsic::ConstantData, Type::B64, &[], 0u64)
}

/// Interpolates one 32-bit channel of a pixel shader's input.
pub fn interpolate(
    b: &mut Builder,
    [i, j]: [Value; 2],
    primitive_mask: Value,
    attribute: u8,
    channel: u8,
) -> Value {
    let fields = Attribute { attribute, channel, parameter: 0 };
    b.intrinsic(Intrinsic::Interpolate, Type::B32, &[i, j, primitive_mask], fields)
}

/// Reads one channel of a pixel shader's input as it is. A flat input is [`Parameter::P0`].
pub fn load_attribute(
    b: &mut Builder,
    parameter: Parameter,
    primitive_mask: Value,
    attribute: u8,
    channel: u8,
) -> Value {
    let fields = Attribute { attribute, channel, parameter: parameter as u8 };
    b.intrinsic(Intrinsic::LoadAttribute, Type::B32, &[primitive_mask], fields)
}

/// Exports dwords; a compressed export has its two in the first slots. A pixel shader's exports are
/// at the top level, after everything that needs helper lanes.
pub fn export(b: &mut Builder, export: Export, values: [Value; 4]) {
    b.intrinsic(Intrinsic::Export, Type::VOID, &values, ExportFields::from(export));
}

/// Exports the two colours of dual-source blending, on a chip that has [`ExportTarget::DualSource`]. Both have the
/// channels of `export`, whose target is any colour, and only the second is `done`.
pub fn export_dual_source(b: &mut Builder, export: Export, colors: [[Value; 4]; 2]) {
    b.intrinsic(
        Intrinsic::DualExport,
        Type::VOID,
        colors.as_flattened(),
        ExportFields::from(export),
    );
}

impl From<Export> for ExportFields {
    fn from(Export { target, enable, compressed, done, valid_mask }: Export) -> ExportFields {
        ExportFields { target: target.code() as u8, enable, compressed, done, valid_mask }
    }
}

impl From<ExportFields> for Export {
    fn from(fields: ExportFields) -> Export {
        let ExportFields { target, enable, compressed, done, valid_mask } = fields;
        let target = ExportTarget::from_code(target.into()).expect("an export has a real target");
        Export { target, enable, compressed, done, valid_mask }
    }
}

pub fn send_message(b: &mut Builder, isa: scoria_isa::Isa, message: Message, m0: Value) {
    b.intrinsic(Intrinsic::SendMessage, Type::VOID, &[m0], message.immediate(isa));
}

pub fn control(b: &mut Builder, opcode: Opcode, number: u16, operand: Value) {
    b.intrinsic(
        Intrinsic::Control,
        Type::VOID,
        &[operand],
        Named { opcode: opcode as u16, number },
    );
}

pub fn exiting_wave_plus(b: &mut Builder, addend: Value) -> Value {
    b.intrinsic(Intrinsic::ExitingWave, Type::B32, &[addend], 0u64)
}

fn global_share(b: &mut Builder, opcode: Opcode, offset: u16, operand: Value) -> Value {
    let fields = Named { opcode: opcode as u16, number: offset };
    b.intrinsic(Intrinsic::GlobalShare, Type::B32, &[operand], fields)
}

/// Waits for the turn of the NGG group with this id or, with `release`, gives it to the next. One lane
/// of the group runs this, and the function that follows.
pub fn ordered_count(b: &mut Builder, ordered_id: Value, release: bool) {
    const RELEASE_AND_DONE: u16 = 0b11 << 8;
    global_share(b, Opcode::DsOrderedCount, if release { RELEASE_AND_DONE } else { 0 }, ordered_id);
}

/// Gives the low dword of what the register held. `index` counts dwords from `GDS_STRMOUT_DWORDS_WRITTEN_0`.
pub fn add_to_gs_register(b: &mut Builder, index: u16, value: Value) -> Value {
    global_share(b, Opcode::DsAddGsRegRtn, index * 4, value)
}

/// Leaves a dword in a register for the part that [`jump`] goes to. Only at the top level.
pub fn pass_on(b: &mut Builder, file: File, number: u32, value: Value) {
    b.intrinsic(Intrinsic::PassOn, Type::VOID, &[value], file as u32 * 256 + number);
}

/// Ends this part by going to a 64-bit address, with no load in flight. It comes last.
pub fn jump(b: &mut Builder, address: Value) {
    b.intrinsic(Intrinsic::Jump, Type::VOID, &[address], 0u64);
}

/// Runs the function whose address has the first argument as its lower half. That may differ between lanes,
/// but is not zero. The code must have a [`Convention`](crate::backend::Convention).
pub fn call(b: &mut Builder, arguments: &[Value], results: u32) -> Values {
    let ty = if results == 0 { Type::VOID } else { Type::vector(32, results) };
    let all = b.intrinsic(Intrinsic::Call, ty, arguments, 0u64);
    b.components(all)
}

/// Ends a function. In a lane whose first value is zero, the others are its results. In any other, they are
/// the arguments of a call that takes its place. It comes last.
pub fn end_function(b: &mut Builder, values: &[Value]) {
    b.intrinsic(Intrinsic::EndFunction, Type::VOID, values, 0u64);
}

pub fn stack_pointer(b: &mut Builder) -> Value {
    b.intrinsic(Intrinsic::StackPointer, Type::B32, &[], 0u64)
}

/// Tests a ray against the node that 64 bits point to. `line` has the ray's origin, its direction and the
/// inverse of that. Gives four results, and copies of `node` and `line` to use from then on, which saves moving them.
pub fn intersect_ray(
    b: &mut Builder,
    descriptor: Value,
    node: Value,
    extent: Value,
    line: [Value; 9],
) -> (Values, Value, Values) {
    let args = [&[descriptor, node, extent][..], &line].concat();
    let all = b.intrinsic(Intrinsic::IntersectRay, Type::vector(32, 15), &args, 0u64);
    let all = b.components(all);
    (all[..4].into(), b.pack(all[4], all[5]), all[6..].into())
}

/// Loads up to 16 dwords.
pub fn load(b: &mut Builder, ty: Type, transfer: Transfer, at: Address) -> Value {
    let is_constant = transfer.access.contains(Access::READ_ONLY);
    let row = if is_constant { Intrinsic::Fetch } else { Intrinsic::Load };
    b.intrinsic(row, ty, &[at.base, at.index, at.offset, at.scalar_offset], transfer)
}

/// Loads a descriptor, or anything else that the driver wrote, from a 64-bit address.
pub fn load_constant(b: &mut Builder, ty: Type, address: Value, offset: Value) -> Value {
    load(b, ty, Transfer::new(Target::Global, Access::READ_ONLY), Address::new(address, offset))
}

/// The same from a fixed place in a table that is sure to be bound.
pub fn load_fixed(b: &mut Builder, ty: Type, table: Value, offset: u32) -> Value {
    let transfer =
        Transfer { cannot_fault: true, ..Transfer::new(Target::Global, Access::READ_ONLY) };
    let at = Address::new(table, b.u32(offset));
    load(b, ty, transfer, at)
}

pub fn store(b: &mut Builder, transfer: Transfer, at: Address, data: Value) {
    let args = [at.base, at.index, at.offset, at.scalar_offset, data];
    b.intrinsic(Intrinsic::Store, Type::VOID, &args, transfer);
}

/// Gives the old value. Only compare-exchange has `expected`. A texel buffer takes
/// [`Target::Buffer`] with an index.
pub fn atomic(
    b: &mut Builder,
    transfer: Transfer,
    at: Address,
    data: Value,
    expected: Value,
) -> Value {
    let args = [at.base, at.index, at.offset, at.scalar_offset, data, expected];
    b.intrinsic(Intrinsic::Atomic, b.ty(data), &args, transfer)
}

/// Gives one component for each bit of the mask, four for a gather, and none for a store. The
/// components of a float texel may be 16 bits wide.
pub fn image(b: &mut Builder, ty: Type, op: ImageOp<'_>) -> Value {
    let has_level = op.opcode.has(Flags::LOD | Flags::LOD_ZERO | Flags::DERIVATIVES);
    let row = match op.opcode.info().operation {
        Operation::Store(_) | Operation::Atomic(_) => Intrinsic::ImageWrite,
        Operation::Load(_) if !op.access.contains(Access::READ_ONLY) => Intrinsic::ImageRead,
        Operation::Sample | Operation::Gather | Operation::QueryLod if !has_level => {
            Intrinsic::ImageSample
        }
        _ => Intrinsic::ImageFetch,
    };
    let mut args =
        SmallVec::<[Value; 16]>::from_slice(&[op.image, op.sampler, op.data, op.expected]);
    args.extend_from_slice(op.address);
    let (opcode, dim) = (op.opcode as u16, op.dim as u8);
    let ImageOp { dmask, access, sparse, .. } = op;
    b.intrinsic(row, ty, &args, ImageFields { opcode, dim, dmask, access, sparse })
}

/// A vector ALU instruction that the IR has no name for, such as `v_cubeid_f32` or
/// `v_cvt_pkrtz_f16_f32`. Its sources and its result are dwords.
pub fn alu(b: &mut Builder, opcode: Opcode, sources: &[Value]) -> Value {
    b.intrinsic(Intrinsic::Alu, Type::B32, sources, opcode as u16)
}
