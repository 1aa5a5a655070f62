//! Sampling, and loads, stores and atomics on images and texel buffers.

use scoria_hw::descriptor::SamplerDescriptor;
use scoria_ir::{
    Access, AtomicOp, Builder, Dimension, FloatControls, Image, ImageOperands, Inst, NumberKind,
    Op, Shader, Source, Stage, Type, Value, Values,
};
use scoria_isa::{Dim, Opcode};
use smallvec::SmallVec;

use super::arguments::pixel_input;
use super::memory::{NUM_RECORDS, descriptor};
use super::{Context, cube, image_query, pixel};
use crate::amd::{self, Address, ImageOp, Target, Transfer};
use crate::{Part, PixelInput, ResourceInfo};

/// The address operands of an instruction, in the hardware's order.
type Addresses = SmallVec<[Value; 16]>;

/// How a sample finds its level.
#[derive(Clone, Copy)]
enum Level {
    Implicit,
    ImplicitClamped,
    Bias,
    BiasClamped,
    Gradients,
    GradientsClamped,
    Explicit,
    Zero,
}

/// For each [`Level`]: plain, with a comparison, with offsets, and with both.
const SAMPLE_OPCODES: [[Opcode; 4]; 8] = {
    use Opcode::*;
    [
        [ImageSample, ImageSampleC, ImageSampleO, ImageSampleCO],
        [ImageSampleCl, ImageSampleCCl, ImageSampleClO, ImageSampleCClO],
        [ImageSampleB, ImageSampleCB, ImageSampleBO, ImageSampleCBO],
        [ImageSampleBCl, ImageSampleCBCl, ImageSampleBClO, ImageSampleCBClO],
        [ImageSampleD, ImageSampleCD, ImageSampleDO, ImageSampleCDO],
        [ImageSampleDCl, ImageSampleCDCl, ImageSampleDClO, ImageSampleCDClO],
        [ImageSampleL, ImageSampleCL, ImageSampleLO, ImageSampleCLO],
        [ImageSampleLz, ImageSampleCLz, ImageSampleLzO, ImageSampleCLzO],
    ]
};

/// The same for a gather, which has no gradients and no clamp.
fn gather_opcodes(level: Level) -> [Opcode; 4] {
    use Opcode::*;
    match level {
        Level::Implicit => [ImageGather4, ImageGather4C, ImageGather4O, ImageGather4CO],
        Level::Bias => [ImageGather4B, ImageGather4CB, ImageGather4BO, ImageGather4CBO],
        Level::Explicit => [ImageGather4L, ImageGather4CL, ImageGather4LO, ImageGather4CLO],
        _ => [ImageGather4Lz, ImageGather4CLz, ImageGather4LzO, ImageGather4CLzO],
    }
}

/// One image operation of the IR.
struct Request {
    op: Op,
    image: Image,
    /// With the array element in the place of each handle.
    operands: ImageOperands,
    /// The image's or the texel buffer's.
    descriptor: Value,
    /// The type that the hardware gives.
    ty: Type,
}

/// The reads of float texels that a shader only ever converts to half floats, with no wish for how they
/// round. The texture unit can give those itself. The result is empty if there are none.
pub(super) fn read_as_halves(shader: &Shader) -> Vec<bool> {
    let body = &shader.body;
    let narrows =
        |inst: &Inst| inst.op == Op::FToF && inst.ty == Type::B16 && inst.flags().is_empty();
    if shader.float_controls[0] != FloatControls::default() || !body.insts().iter().any(narrows) {
        return Vec::new();
    }
    let mut only_narrowed = vec![true; body.value_count()];
    for value in body.values().rev() {
        let inst = &body[value];
        if !(narrows(inst) || (inst.op == Op::Extract && only_narrowed[value.index()])) {
            body.args(value).iter().for_each(|arg| only_narrowed[arg.index()] = false);
        }
        let image = Image::from(inst.imm);
        only_narrowed[value.index()] &= inst.op.info().reads_texels
            && inst.ty.bits() == 32
            && !image.sparse
            && image.kind == NumberKind::Float
            && image.dimension != Dimension::Buffer;
    }
    only_narrowed
}

/// Replaces any image operation.
pub(super) fn lower(
    context: &Context<'_>,
    b: &mut Builder,
    part: Part<'_>,
    source: Source<'_>,
    as_halves: bool,
) -> Value {
    let (op, ty) = (source.inst.op, source.inst.ty);
    let (mut image, mut operands) =
        (Image::from(source.inst.imm), ImageOperands::from_args(source.args));
    if op == Op::ImageFetch {
        image.access |= Access::READ_ONLY;
    }
    let dwords = if image.dimension == Dimension::Buffer { 4 } else { 8 };
    let handles = ImageOperands::from_args(part.shader.body.args(source.value));
    let descriptor = descriptor(
        context,
        b,
        resource(part, handles.image),
        operands.image,
        image.access,
        0,
        dwords,
    );
    if op == Op::ImageStore {
        let texel: Values = b
            .components(operands.data)
            .into_iter()
            .map(|part| widen(b, part, image.kind))
            .collect();
        operands.data = b.vector(&texel);
    }
    let is_narrow = ty != Type::VOID && ty.bits() < 32;
    let given = if as_halves {
        Type::vector(16, ty.components())
    } else if is_narrow {
        Type::vector(32, ty.components())
    } else {
        ty
    };
    let request = Request { op, image, operands, descriptor, ty: given };
    let result = match op {
        _ if image.dimension == Dimension::Buffer => request.texel_buffer(b),
        Op::ImageSize => image_query::size(b, descriptor, image, operands.lod),
        Op::ImageLevels => image_query::levels(b, descriptor),
        Op::ImageSamples => image_query::samples(b, descriptor),
        _ if op.has_sampler() => {
            let sampler = request.sampler(context, b, resource(part, handles.sampler));
            if op == Op::ImageLod {
                request.query_lod(b, sampler)
            } else {
                request.sample(b, sampler, part.shader)
            }
        }
        _ => request.access(b),
    };
    if given == ty {
        return result;
    }
    let texel: Values = b
        .components(result)
        .into_iter()
        .map(|part| {
            if as_halves {
                widen(b, part, image.kind)
            } else {
                narrow(b, part, ty.element(), image.kind)
            }
        })
        .collect();
    b.vector(&texel)
}

fn resource<'a>(part: Part<'a>, handle: Value) -> &'a ResourceInfo {
    let resource = part.shader.body.handle_resource(handle);
    &part.resources[usize::from(resource.expect("optimisation has resolved every handle"))]
}

/// Values cross to and from images as dwords.
fn widen(b: &mut Builder, value: Value, kind: NumberKind) -> Value {
    let op = match kind {
        NumberKind::Float => Op::FToF,
        NumberKind::Unsigned => Op::ZeroExtend,
        NumberKind::Signed => Op::SignExtend,
    };
    if b.ty(value).bits() < 32 { b.convert(op, Type::B32, value) } else { value }
}

/// Undoes [`widen`].
fn narrow(b: &mut Builder, value: Value, ty: Type, kind: NumberKind) -> Value {
    b.convert(if kind == NumberKind::Float { Op::FToF } else { Op::Truncate }, ty, value)
}

impl Request {
    fn instruction<'a>(&self, opcode: Opcode, dim: Dim, address: &'a [Value]) -> ImageOp<'a> {
        let none = Value::NONE;
        let sparse = self.image.sparse;
        let dmask = ((1u32 << (self.ty.components() - u32::from(sparse))) - 1) as u8;
        ImageOp {
            opcode,
            dim,
            dmask,
            access: self.image.access,
            sparse,
            image: self.descriptor,
            sampler: none,
            address,
            data: none,
            expected: none,
        }
    }

    fn sampler(&self, context: &Context<'_>, b: &mut Builder, resource: &ResourceInfo) -> Value {
        let sampler = match resource.sampler {
            Some(words) => {
                let words = words.map(|word| b.u32(word));
                b.vector(&words)
            }
            None => descriptor(
                context,
                b,
                resource,
                self.operands.sampler,
                self.image.access,
                resource.sampler_offset,
                4,
            ),
        };
        if !self.gathers() {
            return sampler;
        }
        // A gather picks the texels of a linear filter, whichever filter the sampler has.
        let mut words = b.components(sampler);
        words[0] =
            b.and_imm(words[0], (!SamplerDescriptor([0; 4]).with_trunc_coord(true).0[0]).into());
        b.vector(&words)
    }

    fn gathers(&self) -> bool {
        matches!(self.op, Op::ImageGather | Op::ImageGatherImplicit)
    }

    fn dim(&self) -> Dim {
        match (self.image.dimension, self.image.arrayed, self.image.multisampled) {
            (Dimension::D1, false, _) => Dim::D1,
            (Dimension::D1, true, _) => Dim::D1Array,
            (Dimension::D3, ..) => Dim::D3,
            (Dimension::Cube, ..) if self.op.has_sampler() => Dim::Cube,
            (Dimension::D2, false, false) => Dim::D2,
            (Dimension::D2, false, true) => Dim::D2Msaa,
            (_, _, false) => Dim::D2Array,
            (_, _, true) => Dim::D2MsaaArray,
        }
    }

    /// The gradients, if there are any, and then the coordinates.
    fn sample_position(&self, b: &mut Builder, address: &mut Addresses) {
        let mut coordinates = b.components(self.operands.coordinate);
        let mut gradients =
            [self.operands.ddx, self.operands.ddy].map(|gradient| b.components(gradient));
        if let Some(layer) = coordinates.get_mut(self.image.dimension.coordinates() as usize) {
            // The hardware truncates the layer.
            *layer = b.fround_even(*layer);
        }
        if self.image.dimension == Dimension::Cube {
            cube::project(b, &mut coordinates, &mut gradients);
        }
        address.extend(gradients.into_iter().flatten().chain(coordinates));
    }

    fn sample(&self, b: &mut Builder, sampler: Value, shader: &Shader) -> Value {
        let ImageOperands { lod, bias, min_lod, compare, offset, ddx, .. } = self.operands;
        let has_quads = shader.stage == Stage::Fragment || shader.quad_shape.is_some();
        let is_zero = b.as_const(lod).is_some_and(|bits| (bits as u32) << 1 == 0);
        let (level, last) = match (lod.is_some(), ddx.is_some(), bias.is_some(), min_lod.is_some())
        {
            (true, ..) if is_zero => (Level::Zero, Value::NONE),
            (true, ..) => (Level::Explicit, lod),
            (_, true, _, false) => (Level::Gradients, min_lod),
            (_, true, _, true) => (Level::GradientsClamped, min_lod),
            (_, _, true, false) => (Level::Bias, min_lod),
            (_, _, true, true) => (Level::BiasClamped, min_lod),
            _ if !has_quads || self.op == Op::ImageGather => (Level::Zero, Value::NONE),
            (.., false) => (Level::Implicit, min_lod),
            (.., true) => (Level::ImplicitClamped, min_lod),
        };
        let offsets = pack_offsets(b, offset);
        let mut address: Addresses =
            [offsets, bias, compare].into_iter().filter_map(Value::get).collect();
        self.sample_position(b, &mut address);
        address.extend(last.get());

        let variant = usize::from(compare.is_some()) + 2 * usize::from(offsets.is_some());
        let mut op = ImageOp {
            sampler,
            ..self.instruction(SAMPLE_OPCODES[level as usize][variant], self.dim(), &address)
        };
        if self.gathers() {
            op.opcode = gather_opcodes(level)[variant];
            op.dmask = if compare.is_some() { 1 } else { 1 << (self.image.component % 4) };
        }
        amd::image(b, self.ty, op)
    }

    fn query_lod(&self, b: &mut Builder, sampler: Value) -> Value {
        let mut address = Addresses::new();
        self.sample_position(b, &mut address);
        let dim = match self.dim() {
            Dim::D1Array => Dim::D1,
            Dim::D2Array => Dim::D2,
            dim => dim,
        };
        let levels = amd::image(
            b,
            self.ty,
            ImageOp { sampler, ..self.instruction(Opcode::ImageGetLod, dim, &address) },
        );
        // A coordinate that does not move has a level of minus infinity, which the hardware's
        // fixed-point result cannot hold.
        let zero = b.f32(0.0);
        let mut motion = zero;
        for coordinate in b.components(self.operands.coordinate) {
            for derivative in [Op::DdxCoarse, Op::DdyCoarse] {
                let step = b.alu(derivative, &[coordinate]);
                let step = b.fabs(step);
                motion = b.fadd(motion, step);
            }
        }
        let (is_still, lowest) = (b.feq(motion, zero), b.f32(f32::MIN));
        let mut levels = b.components(levels);
        levels[1] = b.select(is_still, lowest, levels[1]);
        b.vector(&levels)
    }

    /// A load, store or atomic.
    fn access(&self, b: &mut Builder) -> Value {
        let ImageOperands { coordinate, lod, sample, data, compare, .. } = self.operands;
        let mut address = Addresses::from_slice(&b.components(coordinate));
        if self.image.dimension == Dimension::Subpass {
            let pixel = pixel_input(b, PixelInput::FixedPosition, 0);
            let (x, y) = (b.and_imm(pixel, 0xffff), b.ushr_imm(pixel, 16));
            address = Addresses::from_slice(&[
                b.iadd(x, address[0]),
                b.iadd(y, address[1]),
                pixel::layer(b),
            ]);
        }
        let level = lod.get().filter(|&lod| !self.image.multisampled && b.as_const(lod) != Some(0));
        address.extend(sample.get().or(level));
        let opcode = match (self.op, level) {
            (Op::ImageAtomic, _) => atomic_opcode(self.image.atomic),
            (Op::ImageStore, None) => Opcode::ImageStore,
            (Op::ImageStore, Some(_)) => Opcode::ImageStoreMip,
            (_, None) => Opcode::ImageLoad,
            (_, Some(_)) => Opcode::ImageLoadMip,
        };
        amd::image(
            b,
            self.ty,
            ImageOp { data, expected: compare, ..self.instruction(opcode, self.dim(), &address) },
        )
    }

    fn texel_buffer(&self, b: &mut Builder) -> Value {
        let at = Address {
            base: self.descriptor,
            index: self.operands.coordinate,
            ..Address::default()
        };
        let transfer = Transfer::new(Target::Formatted, self.image.access);
        match self.op {
            Op::ImageSize => b.extract(self.descriptor, NUM_RECORDS),
            Op::ImageStore => {
                amd::store(b, transfer, at, self.operands.data);
                Value::NONE
            }
            Op::ImageAtomic => {
                let transfer =
                    Transfer { target: Target::Buffer, atomic: self.image.atomic, ..transfer };
                amd::atomic(b, transfer, at, self.operands.data, self.operands.compare)
            }
            _ => amd::load(b, self.ty, Transfer { sparse: self.image.sparse, ..transfer }, at),
        }
    }
}

/// Six bits in each byte, or nothing if the offsets are absent or zero.
fn pack_offsets(b: &mut Builder, offsets: Value) -> Value {
    if offsets.is_none() {
        return Value::NONE;
    }
    let mut packed = b.u32(0);
    for (axis, offset) in b.components(offsets).into_iter().enumerate() {
        let field = b.and_imm(offset, 0x3f);
        let field = b.shl_imm(field, 8 * axis as u64);
        packed = b.or(packed, field);
    }
    if b.as_const(packed) == Some(0) { Value::NONE } else { packed }
}

fn atomic_opcode(op: AtomicOp) -> Opcode {
    match op {
        AtomicOp::Add => Opcode::ImageAtomicAdd,
        AtomicOp::Sub => Opcode::ImageAtomicSub,
        AtomicOp::IMin => Opcode::ImageAtomicSmin,
        AtomicOp::UMin => Opcode::ImageAtomicUmin,
        AtomicOp::IMax => Opcode::ImageAtomicSmax,
        AtomicOp::UMax => Opcode::ImageAtomicUmax,
        AtomicOp::And => Opcode::ImageAtomicAnd,
        AtomicOp::Or => Opcode::ImageAtomicOr,
        AtomicOp::Xor => Opcode::ImageAtomicXor,
        AtomicOp::Exchange => Opcode::ImageAtomicSwap,
        AtomicOp::CompareExchange => Opcode::ImageAtomicCmpswap,
        AtomicOp::FMin => Opcode::ImageAtomicFmin,
        AtomicOp::FMax => Opcode::ImageAtomicFmax,
        AtomicOp::FAdd => unreachable!("`check` refuses float additions to images"),
    }
}

/// Refuses what no instruction can do.
pub(super) fn check(context: &Context<'_>, part: Part<'_>) -> Result<(), crate::Error> {
    for inst in part.shader.body.insts().iter().filter(|inst| inst.op.is_image()) {
        let image = Image::from(inst.imm);
        if inst.op == Op::ImageAtomic && image.atomic == AtomicOp::FAdd {
            return Err(crate::Error::Unsupported("an atomic float addition to an image"));
        }
        if inst.op == Op::ImageAtomic
            && image.dimension != Dimension::Buffer
            && !atomic_opcode(image.atomic).exists_in(context.isa())
        {
            return Err(crate::Error::Unsupported(
                "an atomic float minimum or maximum in an image",
            ));
        }
        if image.dimension == Dimension::Subpass && part.shader.stage != Stage::Fragment {
            return Err(crate::Error::Invalid("only a fragment shader has input attachments"));
        }
    }
    Ok(())
}
