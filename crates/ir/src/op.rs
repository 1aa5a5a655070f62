//! The operation table. Each row stands under its class, and gives a name, a signature, an effect and
//! whatever else sets it apart. The order of the rows means nothing.
//!
//! Intrinsics are rows of the same kind in a table that a user of the crate supplies
//! ([`Body::intrinsics`](crate::Body::intrinsics)), so every pass handles them without knowing them.

use crate::immediate::FieldInfo;
use crate::{
    Allocation, Barrier, Factors, Image, Io, Locals, Memory, RayField, Reduction, Rounding,
};

/// What may be done with an instruction, from the most freedom to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A function of its operands, which may also run where it would not have.
    Pure,
    /// Reads memory that never changes: merged and moved, but never run where it would not have.
    Fetch,
    /// Reads its quad's other lanes: merged with an earlier copy, but never moved into control flow.
    Derivative,
    /// Depends on which lanes are active: only removed when unused.
    Lanes,
    /// Reads memory that may change: only removed when unused.
    Read,
    /// Has a side effect.
    Write,
    /// A marker or a phi.
    Control,
}

/// Whether the active lanes of a subgroup agree on a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divergence {
    /// They do if they agree on every operand.
    Operands,
    Uniform,
    Divergent,
}

/// The types that an operation takes and gives. `T` is any one scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// So many `T`s give a `T`.
    Same(u8),
    /// Two `T`s give a boolean.
    Compare,
    /// A `T` and a 32-bit integer give a `T`.
    Shift,
    /// A `T` gives a 32-bit integer.
    Count,
    /// A scalar gives a scalar of the instruction's type.
    Convert,
    /// So many operands, with types as the operation documents.
    Fixed(u8),
    /// Any number of operands.
    Variadic,
}

/// What an operation works on. Passes and back ends dispatch on this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Arithmetic on integers and booleans.
    Integer,
    /// Arithmetic on floats.
    Float,
    Comparison,
    /// A change of width, or between integers and floats.
    Conversion,
    Select,
    /// Valid in every scope, wherever it stands.
    Placeless,
    /// Builds a vector or takes one apart.
    Vector,
    Derivative,
    Subgroup,
    /// The inputs, outputs and lanes of a stage.
    Stage,
    /// Has a [`Memory`] as its immediate.
    Memory,
    Barrier,
    Local,
    Handle,
    /// Calls, and the addresses of variables. Only the functions of a [`Module`](crate::Module) have these.
    Module,
    /// Has an [`Image`] as its immediate.
    Image,
    /// Ray queries, and the stages of a ray-tracing pipeline.
    Ray,
    Intrinsic,
    /// Control flow.
    Marker,
    Phi,
}

#[derive(Clone, Copy, Debug)]
pub struct OpInfo {
    /// The name in the text form.
    pub name: &'static str,
    pub signature: Signature,
    pub effect: Effect,
    pub divergence: Divergence,
    /// The layout of the immediate. With none, it prints as a number.
    pub fields: &'static [FieldInfo],
    /// The first two operands may swap. The builder puts a constant second.
    pub commutes: bool,
    /// Arithmetic that reads floats, to which the float [`Flags`](crate::Flags) apply.
    pub reads_floats: bool,
    /// Chips give a result that is near the true one, each its own.
    pub is_approximate: bool,
    /// A [`PackedDot`](crate::PackedDot) describes it.
    pub is_packed_dot: bool,
    pub has_sampler: bool,
    pub reads_texels: bool,
}

impl OpInfo {
    /// The row of an intrinsic with no fields, whose divergence follows its operands.
    pub const fn new(name: &'static str, signature: Signature, effect: Effect) -> OpInfo {
        OpInfo {
            name,
            signature,
            effect,
            divergence: Divergence::Operands,
            fields: &[],
            commutes: false,
            reads_floats: false,
            is_approximate: false,
            is_packed_dot: false,
            has_sampler: false,
            reads_texels: false,
        }
    }

    const fn of(self, class: Class) -> OpInfo {
        OpInfo { reads_floats: matches!(class, Class::Float), ..self }
    }

    pub const fn fields(self, fields: &'static [FieldInfo]) -> OpInfo {
        OpInfo { fields, ..self }
    }

    pub const fn uniform(self) -> OpInfo {
        OpInfo { divergence: Divergence::Uniform, ..self }
    }

    pub const fn divergent(self) -> OpInfo {
        OpInfo { divergence: Divergence::Divergent, ..self }
    }

    const fn commutes(self) -> OpInfo {
        OpInfo { commutes: true, ..self }
    }

    const fn floats(self) -> OpInfo {
        OpInfo { reads_floats: true, ..self }
    }

    const fn approximate(self) -> OpInfo {
        OpInfo { is_approximate: true, ..self }
    }

    const fn dot(self) -> OpInfo {
        OpInfo { is_packed_dot: true, ..self }
    }

    const fn sampler(self) -> OpInfo {
        OpInfo { has_sampler: true, ..self }
    }

    const fn texels(self) -> OpInfo {
        OpInfo { reads_texels: true, ..self }
    }
}

macro_rules! ops {
    ($([$class:ident] $(
        $(#[$meta:meta])* $op:ident $name:literal $signature:expr, $effect:ident $(.$with:ident($($arg:expr)?))*;
    )+)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op { $($($(#[$meta])* $op,)+)+ }

        impl Op {
            pub const ALL: &'static [Op] = &[$($(Op::$op,)+)+];

            /// Apart from the rest of the rows, since every pass asks it of every instruction.
            const CLASSES: &'static [Class; Op::ALL.len()] = &[$($({ _ = Op::$op; Class::$class },)+)+];
        }

        static TABLE: [OpInfo; Op::ALL.len()] = {
            use Signature::*;
            [$($(
                OpInfo::new($name, $signature, Effect::$effect).of(Class::$class)$(.$with($($arg)?))*,
            )+)+]
        };
    };
}

ops! {
    [Placeless]
    /// Instruction 0 of every body, which [`Value::NONE`](crate::Value::NONE) names.
    None "none" Fixed(0), Pure;
    /// Any value of its scalar type.
    Undef "undef" Fixed(0), Pure;
    /// The scalar in the immediate, zero-extended.
    Const "const" Fixed(0), Pure;

    [Integer]
    IAdd "iadd" Same(2), Pure.commutes();
    ISub "isub" Same(2), Pure;
    IMul "imul" Same(2), Pure.commutes();
    /// This and the next are 32 bits wide, and give any value unless both factors fit in 24 bits.
    UMul24 "umul24" Same(2), Pure.commutes();
    IMul24 "imul24" Same(2), Pure.commutes();
    UMulHigh "umul_high" Same(2), Pure.commutes();
    IMulHigh "imul_high" Same(2), Pure.commutes();
    /// Division by zero gives any value, here and in the next four.
    UDiv "udiv" Same(2), Pure;
    IDiv "idiv" Same(2), Pure;
    UMod "umod" Same(2), Pure;
    /// The result has the sign of the dividend.
    IRem "irem" Same(2), Pure;
    /// The result has the sign of the divisor.
    IMod "imod" Same(2), Pure;
    /// Its operand, which as an unsigned number is promised not to exceed the immediate.
    AtMost "at_most" Same(1), Pure;
    IAbs "iabs" Same(1), Pure;
    IMin "imin" Same(2), Pure.commutes();
    IMax "imax" Same(2), Pure.commutes();
    UMin "umin" Same(2), Pure.commutes();
    UMax "umax" Same(2), Pure.commutes();
    UAddSat "uadd_sat" Same(2), Pure.commutes();
    IAddSat "iadd_sat" Same(2), Pure.commutes();
    USubSat "usub_sat" Same(2), Pure;
    /// This and the next three are all the arithmetic that booleans have, besides `Select`.
    And "and" Same(2), Pure.commutes();
    Or "or" Same(2), Pure.commutes();
    Xor "xor" Same(2), Pure.commutes();
    Not "not" Same(1), Pure;
    /// Shifts take their count modulo the width.
    Shl "shl" Shift, Pure;
    UShr "ushr" Shift, Pure;
    IShr "ishr" Shift, Pure;
    /// `(value, offset, count)`, 32 bits only. The offset and count are taken modulo 32.
    UBitfield "ubitfield" Same(3), Pure;
    IBitfield "ibitfield" Same(3), Pure;
    /// `(high, low, count)`, 32 bits only: the low half of the two together, shifted down by the count modulo 32.
    FunnelShift "funnel_shift" Same(3), Pure;
    /// `(mask, where set, where clear)`.
    BitSelect "bit_select" Same(3), Pure;
    BitReverse "bit_reverse" Same(1), Pure;
    BitCount "bit_count" Count, Pure;
    /// The index of the lowest set bit, or -1.
    FindLsb "find_lsb" Count, Pure;
    /// The index of the highest set bit, or -1.
    UFindMsb "ufind_msb" Count, Pure;
    /// The index of the highest bit that differs from the sign, or -1.
    IFindMsb "ifind_msb" Count, Pure;
    /// `(a, b, sum)`, 32 bits only: adds the products of four packed bytes to `sum`, wrapping.
    UDot4x8 "udot4x8" Same(3), Pure.dot().commutes();
    IDot4x8 "idot4x8" Same(3), Pure.dot().commutes();
    /// The bytes of `a` are signed, and those of `b` are not.
    IUDot4x8 "iudot4x8" Same(3), Pure.dot();
    UDot2x16 "udot2x16" Same(3), Pure.dot().commutes();
    IDot2x16 "idot2x16" Same(3), Pure.dot().commutes();
    /// As the last five, but adding `sum` saturates. If the products alone overflow, the result is any value.
    UDot4x8Sat "udot4x8_sat" Same(3), Pure.dot().commutes();
    IDot4x8Sat "idot4x8_sat" Same(3), Pure.dot().commutes();
    IUDot4x8Sat "iudot4x8_sat" Same(3), Pure.dot();
    UDot2x16Sat "udot2x16_sat" Same(3), Pure.dot().commutes();
    IDot2x16Sat "idot2x16_sat" Same(3), Pure.dot().commutes();

    [Float]
    /// Subtraction adds a negation.
    FAdd "fadd" Same(2), Pure.commutes();
    FMul "fmul" Same(2), Pure.commutes();
    /// Fused, at least if it is [exact](crate::Flags::EXACT). Only the source program asks for this: fusing an `FMul` into an `FAdd` is left to the back end.
    FFma "ffma" Same(3), Pure.commutes();
    /// `(a, b, sum)`, 32 bits only: adds the products of two packed half floats to `sum`.
    FDot2x16 "fdot2x16" Same(3), Pure.approximate();
    FNeg "fneg" Same(1), Pure;
    FAbs "fabs" Same(1), Pure;
    /// Clamps to [0, 1]; NaN gives 0.
    FSat "fsat" Same(1), Pure;
    /// If one operand is NaN, gives the other.
    FMin "fmin" Same(2), Pure.commutes();
    FMax "fmax" Same(2), Pure.commutes();
    /// This and the next are correctly rounded. A division that need not be multiplies by a reciprocal.
    FDiv "fdiv" Same(2), Pure;
    FSqrtExact "fsqrt_exact" Same(1), Pure;
    /// This and the next four are within one unit in the last place.
    FRcp "frcp" Same(1), Pure.approximate();
    FRsq "frsq" Same(1), Pure.approximate();
    FSqrt "fsqrt" Same(1), Pure.approximate();
    /// This and the next three are 16 or 32 bits wide.
    FExp2 "fexp2" Same(1), Pure.approximate();
    FLog2 "flog2" Same(1), Pure.approximate();
    /// Takes radians.
    FSin "fsin" Same(1), Pure.approximate();
    FCos "fcos" Same(1), Pure.approximate();
    FFloor "ffloor" Same(1), Pure;
    FCeil "fceil" Same(1), Pure;
    FTrunc "ftrunc" Same(1), Pure;
    FRoundEven "fround_even" Same(1), Pure;
    FFract "ffract" Same(1), Pure;
    FLdexp "fldexp" Shift, Pure;
    /// In [0.5, 1), with the operand's sign.
    FrexpMantissa "frexp_mantissa" Same(1), Pure;
    FrexpExponent "frexp_exponent" Count, Pure;

    [Comparison]
    IEq "ieq" Compare, Pure.commutes();
    INe "ine" Compare, Pure.commutes();
    ILt "ilt" Compare, Pure;
    IGe "ige" Compare, Pure;
    ULt "ult" Compare, Pure;
    UGe "uge" Compare, Pure;
    /// False for NaN, like `FLt` and `FGe`. `Not` makes the unordered comparisons.
    FEq "feq" Compare, Pure.floats().commutes();
    /// True for NaN.
    FNe "fne" Compare, Pure.floats().commutes();
    FLt "flt" Compare, Pure.floats();
    FGe "fge" Compare, Pure.floats();

    [Conversion]
    /// Widens an integer. Booleans convert by `Select` and `INe` instead.
    ZeroExtend "zero_extend" Convert, Pure;
    SignExtend "sign_extend" Convert, Pure;
    /// Keeps the low bits.
    Truncate "truncate" Convert, Pure;
    /// The upper half of a 16-, 32- or 64-bit value.
    High "high" Convert, Pure;
    /// Changes a float's width, rounding to nearest even.
    FToF "ftof" Convert, Pure.floats();
    /// Rounds toward zero. Out of range, the result is any value.
    FToI "ftoi" Convert, Pure.floats();
    FToU "ftou" Convert, Pure.floats();
    /// As the last two, but out of range they give the nearest integer, and NaN gives 0.
    FToISat "ftoi_sat" Convert, Pure.floats();
    FToUSat "ftou_sat" Convert, Pure.floats();
    IToF "itof" Convert, Pure;
    UToF "utof" Convert, Pure;
    /// Narrows a float. This and the next two round as their immediate says.
    FToFDirected "ftof_directed" Convert, Pure.floats().fields(Rounding::FIELDS);
    IToFDirected "itof_directed" Convert, Pure.fields(Rounding::FIELDS);
    UToFDirected "utof_directed" Convert, Pure.fields(Rounding::FIELDS);
    /// `(low, high)` gives a scalar of twice the width.
    Pack "pack" Fixed(2), Pure;

    [Select]
    /// `(condition, if true, if false)`.
    Select "select" Fixed(3), Pure;

    [Vector]
    /// Gathers two or more scalars.
    Vector "vector" Variadic, Pure;
    /// The component of a vector that the immediate names.
    Extract "extract" Fixed(1), Pure;

    [Derivative]
    /// Derivatives of a 32-bit float.
    DdxCoarse "ddx_coarse" Same(1), Derivative.divergent();
    DdyCoarse "ddy_coarse" Same(1), Derivative.divergent();
    DdxFine "ddx_fine" Same(1), Derivative.divergent();
    DdyFine "ddy_fine" Same(1), Derivative.divergent();

    [Subgroup]
    /// True in the first active lane.
    Elect "elect" Fixed(0), Lanes.divergent();
    /// A boolean gives a 64-bit mask, whatever the size of the subgroup.
    Ballot "ballot" Fixed(1), Lanes.uniform();
    Any "any" Same(1), Lanes.uniform();
    All "all" Same(1), Lanes.uniform();
    /// The number of set bits of a 64-bit mask below this lane's own.
    CountBelow "count_below" Count, Pure.divergent();
    /// This and the next five move any scalar but a boolean.
    ReadFirst "read_first" Same(1), Lanes.uniform();
    /// `(value, lane)`, where all active lanes name the same lane.
    ReadLane "read_lane" Shift, Lanes.uniform();
    /// `(value, lane)`.
    Shuffle "shuffle" Shift, Lanes.divergent();
    /// `(value, mask)` reads the lane whose index is this lane's xor the mask.
    ShuffleXor "shuffle_xor" Shift, Lanes.divergent();
    /// `(value, lane of the quad)`. Helper lanes take part in this and the next.
    QuadBroadcast "quad_broadcast" Shift, Lanes.divergent();
    /// Reads the lane whose index is this lane's xor the immediate: 1, 2 or 3.
    QuadSwap "quad_swap" Same(1), Lanes.divergent();
    /// Never on booleans. Uniform when there are no clusters.
    Reduce "reduce" Same(1), Lanes.divergent().fields(Reduction::FIELDS);
    InclusiveScan "inclusive_scan" Same(1), Lanes.divergent().fields(Reduction::FIELDS);
    ExclusiveScan "exclusive_scan" Same(1), Lanes.divergent().fields(Reduction::FIELDS);
    /// `(left, right, sum)`: vectors of what a lane holds of three [matrices](crate::MatrixLayout), with the factors packed in
    /// dwords. All the lanes of the subgroup take part.
    MatrixProduct "matrix_product" Fixed(3), Lanes.divergent().fields(Factors::FIELDS);

    [Stage]
    /// `(vertex)`, which is absent unless the input is an array over vertices.
    LoadInput "load_input" Fixed(1), Pure.divergent().fields(Io::FIELDS);
    /// `(x, y)`: 32-bit floats, in pixels from the centre.
    InterpolateAtOffset "interpolate_at_offset" Fixed(2), Derivative.divergent().fields(Io::FIELDS);
    /// `(sample)`.
    InterpolateAtSample "interpolate_at_sample" Fixed(1), Derivative.divergent().fields(Io::FIELDS);
    /// `(vertex)`, in tessellation control and mesh shaders.
    LoadOutput "load_output" Fixed(1), Read.divergent().fields(Io::FIELDS);
    /// `(vertex, value)`.
    StoreOutput "store_output" Fixed(2), Write.fields(Io::FIELDS);
    /// The immediate is the stream, here and in the next.
    EmitVertex "emit_vertex" Fixed(0), Write;
    EndPrimitive "end_primitive" Fixed(0), Write;
    /// `(condition)`: the lane goes on as a helper.
    Demote "demote" Fixed(1), Write;
    /// `(condition)`: the lane runs nothing more, and has left every loop. With an immediate of 1 it
    /// may instead go on as a helper.
    Terminate "terminate" Fixed(1), Write;
    /// Whether the lane is a helper now.
    IsHelper "is_helper" Fixed(0), Read.divergent();
    /// A 64-bit count of time, which never falls and is the same all over the device.
    Clock "clock" Fixed(0), Read.uniform();
    /// Waits until the earlier fragments that overlap this one have left their critical sections.
    BeginInterlock "begin_interlock" Fixed(0), Write;
    EndInterlock "end_interlock" Fixed(0), Write;

    [Memory]
    /// `(element, offset)`. The element picks from an array of buffers; absent means 0.
    Load "load" Fixed(2), Read.fields(Memory::FIELDS);
    /// `(element, offset, value)`.
    Store "store" Fixed(3), Write.fields(Memory::FIELDS);
    /// `(element, offset, value, expected)` gives the old value. Only compare-exchange has `expected`.
    Atomic "atomic" Fixed(4), Write.divergent().fields(Memory::FIELDS);
    /// `(element)` gives the bound range in bytes.
    BufferSize "buffer_size" Fixed(1), Fetch.fields(Memory::FIELDS);

    [Barrier]
    Barrier "barrier" Fixed(0), Write.fields(Barrier::FIELDS);

    [Local]
    /// `(index)` reads an element of the local that the immediate names.
    LoadLocal "load_local" Fixed(1), Read.divergent();
    /// `(index, value)`.
    StoreLocal "store_local" Fixed(2), Write;
    /// The life of some locals begins, before any access to them: what they held is forgotten.
    BeginLocals "begin_locals" Fixed(0), Write.fields(Locals::FIELDS);

    [Handle]
    /// `(element)` gives a 64-bit name, never 0, for an element of the resource in the immediate. An absent
    /// element means 0. The name may be copied, whole or in parts, and compared with another.
    Handle "handle" Fixed(1), Pure;

    [Module]
    /// The scalar argument that the immediate numbers.
    Parameter "parameter" Fixed(0), Pure;
    /// Calls the function that the immediate names, with scalar arguments.
    Call "call" Variadic, Write;
    /// The scalar result, which the immediate numbers, of the `Call` directly before it.
    CallResult "call_result" Fixed(0), Read;
    /// Takes the function's results, as its last instruction.
    Return "return" Variadic, Write;
    /// Where the variable that the immediate names is: 32 bits in shared memory, and otherwise 64.
    Address "address" Fixed(0), Pure;
    /// Begins the life of a private variable, and gives its offset in [`Space::Scratch`](crate::Space::Scratch).
    Allocate "allocate" Fixed(0), Read.fields(Allocation::FIELDS);
    /// `(offset)` ends the life of that variable, and of all that were allocated after it.
    Release "release" Fixed(1), Write;

    [Image]
    /// Takes its level from the quad's derivatives. Image operations take [`ImageOperands`](crate::ImageOperands).
    /// Sampling gives four components, or one with `compare`.
    ImageSample "image_sample" Fixed(12), Derivative.divergent().fields(Image::FIELDS).sampler().texels();
    /// Has `lod`, or `ddx` and `ddy`.
    ImageSampleLod "image_sample_lod" Fixed(12), Fetch.fields(Image::FIELDS).sampler().texels();
    /// Four texels of the level `lod`, or of level 0.
    ImageGather "image_gather" Fixed(12), Fetch.fields(Image::FIELDS).sampler().texels();
    /// The same from the level that the quad's derivatives and any `bias` give.
    ImageGatherImplicit "image_gather_implicit" Fixed(12), Derivative.divergent().fields(Image::FIELDS).sampler().texels();
    /// Four components of a sampled image or uniform texel buffer, with no sampler. Never has `offset`.
    ImageFetch "image_fetch" Fixed(12), Fetch.fields(Image::FIELDS).texels();
    /// Four components of a storage image, storage texel buffer or input attachment.
    ImageLoad "image_load" Fixed(12), Read.fields(Image::FIELDS).texels();
    ImageStore "image_store" Fixed(12), Write.fields(Image::FIELDS);
    ImageAtomic "image_atomic" Fixed(12), Write.divergent().fields(Image::FIELDS);
    /// The extent at `lod` (absent means 0), then the layers if arrayed. A cube has two extents and counts cubes.
    ImageSize "image_size" Fixed(12), Fetch.fields(Image::FIELDS);
    ImageLevels "image_levels" Fixed(12), Fetch.fields(Image::FIELDS);
    ImageSamples "image_samples" Fixed(12), Fetch.fields(Image::FIELDS);
    /// The clamped and the unclamped level for a coordinate that has no layer.
    ImageLod "image_lod" Fixed(12), Derivative.divergent().fields(Image::FIELDS).sampler();

    [Ray]
    /// A property of the ray that the shader runs for.
    LoadRay "load_ray" Fixed(0), Fetch.divergent().fields(RayField::FIELDS);
    /// A [`Ray`](crate::Ray), then `(group offset, group stride, miss index, payload)`. The payload is an offset
    /// in scratch memory, or absent for the shader's own [`Space::RayPayload`](crate::Space::RayPayload).
    TraceRay "trace_ray" Fixed(15), Write;
    /// `(index, payload)` runs a callable shader.
    CallShader "call_shader" Fixed(2), Write;
    /// `(t, kind, attributes...)` gives the [`Verdict`](crate::Verdict) of the any-hit shader, if there is one.
    TestHit "test_hit" Fixed(10), Write.divergent();
    /// Ends an any-hit shader with `(verdict)`, or an intersection shader with `(verdict, t, kind, attributes...)`.
    EndHit "end_hit" Variadic, Write;
    /// A [`Ray`](crate::Ray). The last operand of this and of the next five is the element of an array of queries.
    StartQuery "start_query" Fixed(12), Write.fields(RayField::FIELDS);
    /// Gives whether there is a candidate for the shader to look at.
    Proceed "proceed" Fixed(1), Write.divergent().fields(RayField::FIELDS);
    /// Accepts a triangle.
    ConfirmHit "confirm_hit" Fixed(1), Write.fields(RayField::FIELDS);
    /// `(t)` accepts a hit in a box.
    GenerateHit "generate_hit" Fixed(2), Write.fields(RayField::FIELDS);
    EndQuery "end_query" Fixed(1), Write.fields(RayField::FIELDS);
    ReadQuery "read_query" Fixed(1), Read.divergent().fields(RayField::FIELDS);

    [Intrinsic]
    /// The row of [`Body::intrinsics`](crate::Body::intrinsics) that [`Inst::intrinsic`](crate::Inst::intrinsic) names.
    Intrinsic "intrinsic" Variadic, Write;

    [Marker]
    /// `(condition)`. [`Inst::link`](crate::Inst::link) is its `Else`.
    If "if" Fixed(1), Control;
    /// Links to its `EndIf`.
    Else "else" Fixed(0), Control;
    /// Links to its `If`.
    EndIf "end_if" Fixed(0), Control;
    /// Links to its `EndLoop`.
    Loop "loop" Fixed(0), Control;
    /// Links to its `Loop`.
    EndLoop "end_loop" Fixed(0), Control;
    /// Links to its `Loop`.
    Break "break" Fixed(0), Control;

    [Phi]
    /// `(from then, from else)`.
    Phi "phi" Fixed(2), Control;
    /// `(first, next)`. `next` is the only operand in the IR that may be defined after its user.
    LoopPhi "loop_phi" Fixed(2), Control;
    /// One operand for each `Break` of the loop, in order.
    ExitPhi "exit_phi" Variadic, Control;
}

impl Op {
    #[inline(always)]
    pub const fn class(self) -> Class {
        Op::CLASSES[self as usize]
    }

    /// The row of a core operation. [`Body::info`](crate::Body::info) also knows intrinsics.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &TABLE[self as usize]
    }

    /// Scalar arithmetic, which constants fold through.
    #[inline]
    pub fn is_alu(self) -> bool {
        use Class::*;
        matches!(self.class(), Integer | Float | Comparison | Conversion | Select)
    }

    #[inline]
    pub fn is_image(self) -> bool {
        self.class() == Class::Image
    }

    #[inline]
    pub fn has_sampler(self) -> bool {
        self.info().has_sampler
    }

    #[inline]
    pub fn is_phi(self) -> bool {
        self.class() == Class::Phi
    }

    /// A marker or a phi.
    #[inline]
    pub fn is_control(self) -> bool {
        matches!(self.class(), Class::Marker | Class::Phi)
    }

    #[inline]
    pub fn is_placeless(self) -> bool {
        self.class() == Class::Placeless
    }

    #[inline]
    pub fn reads_floats(self) -> bool {
        self.info().reads_floats
    }

    #[inline]
    pub fn commutes(self) -> bool {
        self.info().commutes
    }
}
