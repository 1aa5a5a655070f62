//! The operations on images.

use scoria_ir::{
    Access, Dimension, Image, ImageOperands, NumberKind, Op as Ir, Stage, Type, Value, Values,
};
use spirv::{ImageOperands as Mask, Op};

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::handles::Handles;
use crate::pointer::{Base, Pointer};
use crate::reader::{Reader, Shape};
use crate::words::{Id, Instruction};

impl Reader<'_> {
    pub fn texel_pointer(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id] = inst.words()?;
        let first = if inst.op == Op::ImageTexelPointer { 2 } else { 3 };
        let (coordinate, sample) = (inst.word(first + 1)?, inst.word(first + 2)?);
        let mut image = self.pointer(inst.word(first)?)?;
        if inst.op == Op::UntypedImageTexelPointerEXT {
            self.reinterpret(&mut image, self.ty(inst.word(2)?)?)?;
        }
        self.leave_heap(&mut image)?;
        let mut texel = self.load_handles(&image)?;
        ensure(texel.is_storage && texel.image.dimension != Dimension::Subpass, MISMATCH)?;
        let coordinate = self.integer_operand(coordinate, texel.texel_coordinates())?;
        texel.operands.coordinate = self.b.vector(&coordinate);
        if texel.image.multisampled {
            texel.operands.sample = self.index(sample)?;
        }
        self.handles.push(texel);
        let (ty, base) = (self.ty(ty)?, Base::Texel(self.handles.len() as u32 - 1));
        let is_untyped = self.types.is_untyped_pointer(ty);
        self.define_pointer(id, Pointer { is_untyped, ..Pointer::new(self.pointee(ty)?, base) })
    }

    pub fn image_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let handles =
            self.handles_of(inst.word(if inst.op == Op::ImageWrite { 0 } else { 2 })?)?;
        self.operate_on_image(inst, handles)
    }

    /// Every sample of an image has its own place, so each is the fragment of its own number.
    pub fn fetch_fragment(&mut self, inst: Instruction<'_>) -> Result<()> {
        if inst.op == Op::FragmentMaskFetchAMD {
            let identity = self.b.u32(0x7654_3210);
            return self.set_result(inst, &[identity]);
        }
        let [ty, id, image, coordinate, fragment] = inst.words()?;
        let operands = [ty, id, image, coordinate, Mask::SAMPLE.bits(), fragment];
        self.image_instruction(Instruction { op: Op::ImageFetch, operands: &operands })
    }

    /// A read that also tells whether memory is bound, or the test of what it tells.
    pub fn sparse_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        let op = match inst.op {
            ImageSparseSampleImplicitLod => ImageSampleImplicitLod,
            ImageSparseSampleExplicitLod => ImageSampleExplicitLod,
            ImageSparseSampleDrefImplicitLod => ImageSampleDrefImplicitLod,
            ImageSparseSampleDrefExplicitLod => ImageSampleDrefExplicitLod,
            ImageSparseFetch => ImageFetch,
            ImageSparseGather => ImageGather,
            ImageSparseDrefGather => ImageDrefGather,
            ImageSparseRead => ImageRead,
            _ => {
                let code = self.integer(inst.word(2)?)?;
                let is_resident = self.b.ieq_imm(code, 0);
                return self.set_result(inst, &[is_resident]);
            }
        };
        let mut handles = self.handles_of(inst.word(2)?)?;
        handles.image.sparse = true;
        self.operate_on_image(Instruction { op, ..inst }, handles)
    }

    pub fn operate_on_image(&mut self, inst: Instruction<'_>, handles: Handles) -> Result<()> {
        ensure(handles.has_image, MISMATCH)?;
        let mut results = match inst.op {
            Op::Image => return self.define_handles(inst.word(1)?, handles.without_sampler()),
            Op::SampledImage => {
                let (mut both, sampler) = (handles, self.handles_of(inst.word(3)?)?);
                ensure(sampler.has_sampler, MISMATCH)?;
                both.image.access |= sampler.image.access & Access::NON_UNIFORM;
                both.named_sampler = sampler.named_sampler;
                return self.define_handles(inst.word(1)?, Handles { has_sampler: true, ..both });
            }
            Op::ImageWrite => return self.write_texel(inst, handles),
            Op::ImageFetch | Op::ImageRead => self.read_texel(inst, handles.without_sampler())?,
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => self.query(inst, handles.without_sampler())?,
            Op::ImageQueryFormat | Op::ImageQueryOrder => return Err(inst.unsupported()),
            _ => self.sample(inst, handles)?,
        };
        let (mut texel_type, mut scalars) = (self.ty(inst.word(0)?)?, Values::new());
        if handles.image.sparse {
            let [code_type, texel] = *self.types.members(texel_type) else { return Err(MISMATCH) };
            let code_type = self.shape(code_type.ty)?.scalar;
            ensure(code_type != Type::BOOL, MISMATCH)?;
            scalars.extend(results.pop().map(|code| self.b.resize_unsigned(code_type, code)));
            texel_type = texel.ty;
        }
        let Shape { scalar, len } = self.shape(texel_type)?;
        let is_float = self.types[texel_type].number == NumberKind::Float;
        ensure(scalar != Type::BOOL, MISMATCH)?;
        // The only formats with 64-bit channels have one, which is read as two of 32 bits.
        if scalar == Type::B64 && !is_float && matches!(inst.op, Op::ImageFetch | Op::ImageRead) {
            let (red, zero) = (self.b.pack(results[0], results[1]), self.b.u64(0));
            // Alpha is one, in either of the other dwords, unless the descriptor is null.
            let alpha = self.b.or(results[2], results[3]);
            results =
                Values::from_slice(&[red, zero, zero, self.b.resize_unsigned(Type::B64, alpha)]);
        }
        let resize = |value| match is_float {
            true => self.b.convert(Ir::FToF, scalar, value),
            false => self.b.resize_unsigned(scalar, value),
        };
        scalars.extend(results.into_iter().take(len).map(resize));
        self.set_result(inst, &scalars)
    }

    /// The first `count` components of a float operand, at 32 bits.
    fn float_operand(&mut self, id: Id, count: u32) -> Result<Values> {
        let values = self.floats(id)?.1;
        let values = values.get(..count as usize).ok_or(MISMATCH)?;
        Ok(values.iter().map(|&value| self.b.convert(Ir::FToF, Type::B32, value)).collect())
    }

    pub fn integer_operand(&mut self, id: Id, count: u32) -> Result<Values> {
        let values = self.integers(id)?.1;
        let values = values.get(..count as usize).ok_or(MISMATCH)?;
        Ok(values.iter().map(|&value| self.b.resize_signed(Type::B32, value)).collect())
    }

    /// Reads the optional operands, and gives the four offsets of a gather that has them.
    fn optional_operands(
        &mut self,
        words: &[u32],
        handles: &mut Handles,
    ) -> Result<Option<Values>> {
        let Some((&mask, ids)) = words.split_first() else { return Ok(None) };
        let mask = Mask::from_bits(mask).ok_or(Problem::Unsupported("image operand mask", mask))?;
        let mut ids = ids.iter().copied();
        let mut next = || ids.next().ok_or(Problem::Truncated);
        let (image, operands) = (&mut handles.image, &mut handles.operands);
        let axes = image.dimension.coordinates();
        let mut gather_offsets = None;
        for operand in mask {
            match operand {
                Mask::BIAS => operands.bias = self.float_operand(next()?, 1)?[0],
                Mask::LOD if handles.has_sampler => {
                    operands.lod = self.float_operand(next()?, 1)?[0]
                }
                Mask::LOD => operands.lod = self.index(next()?)?,
                Mask::GRAD => {
                    let (ddx, ddy) =
                        (self.float_operand(next()?, axes)?, self.float_operand(next()?, axes)?);
                    (operands.ddx, operands.ddy) = (self.b.vector(&ddx), self.b.vector(&ddy));
                }
                Mask::CONST_OFFSET | Mask::OFFSET => {
                    let offset = self.integer_operand(next()?, axes)?;
                    if offset.iter().any(|&part| self.b.as_const(part) != Some(0)) {
                        operands.offset = self.b.vector(&offset);
                    }
                }
                Mask::CONST_OFFSETS | Mask::OFFSETS => {
                    let offsets = self.flat(next()?)?;
                    ensure(
                        offsets.len() == 8
                            && offsets.iter().all(|&part| self.b.ty(part) == Type::B32),
                        MISMATCH,
                    )?;
                    gather_offsets = Some(offsets);
                }
                Mask::SAMPLE => operands.sample = self.index(next()?)?,
                Mask::MIN_LOD => operands.min_lod = self.float_operand(next()?, 1)?[0],
                Mask::MAKE_TEXEL_AVAILABLE | Mask::MAKE_TEXEL_VISIBLE => {
                    next()?;
                    self.note_order(scoria_ir::Barrier { images: true, ..Default::default() });
                }
                Mask::NON_PRIVATE_TEXEL => image.access |= Access::COHERENT,
                Mask::VOLATILE_TEXEL => image.access |= Access::COHERENT | Access::VOLATILE,
                Mask::NONTEMPORAL => image.access |= Access::NON_TEMPORAL,
                Mask::SIGN_EXTEND => image.kind = NumberKind::Signed,
                _ => image.kind = NumberKind::Unsigned,
            }
        }
        ensure(
            operands.sample.is_some() == image.multisampled,
            Problem::Invalid("only a multisampled image takes a sample"),
        )?;
        Ok(gather_offsets)
    }

    /// Whether a `NonWritable` image is constant depends on what the shader writes.
    pub fn access_image(&mut self, op: Ir, ty: Type, handles: &Handles) -> Value {
        let access = handles.image.access;
        let image = Image { access: access - Access::READ_ONLY, ..handles.image };
        let mut operands =
            ImageOperands { image: self.handle(handles.named_image), ..handles.operands };
        if op.has_sampler() {
            operands.sampler = self.handle(handles.named_sampler);
        }
        let result = self.b.image(op, ty, image, operands);
        match op {
            Ir::ImageLoad => self.accesses.note_load(result, access, handles.reference()),
            Ir::ImageStore | Ir::ImageAtomic => self.accesses.note_write(handles.reference()),
            _ => {}
        }
        result
    }

    fn build_image(&mut self, op: Ir, components: u32, handles: &Handles) -> Values {
        let components = components + u32::from(handles.image.sparse);
        let result = self.access_image(op, Type::vector(32, components), handles);
        self.b.components(result)
    }

    fn sample(&mut self, inst: Instruction<'_>, mut handles: Handles) -> Result<Values> {
        use Op::*;
        let image = handles.image;
        let is_filtered = !image.multisampled
            && !matches!(image.dimension, Dimension::Buffer | Dimension::Subpass);
        ensure(handles.has_sampler && is_filtered, MISMATCH)?;
        let is_projective = matches!(
            inst.op,
            ImageSampleProjImplicitLod
                | ImageSampleProjExplicitLod
                | ImageSampleProjDrefImplicitLod
                | ImageSampleProjDrefExplicitLod
        );
        let compares = matches!(
            inst.op,
            ImageSampleDrefImplicitLod
                | ImageSampleDrefExplicitLod
                | ImageSampleProjDrefImplicitLod
                | ImageSampleProjDrefExplicitLod
                | ImageDrefGather
        );
        let count =
            image.dimension.coordinates() + u32::from(image.arrayed && inst.op != ImageQueryLod);
        let mut coordinate = match self.whole_coordinates(inst.word(3)?, count)? {
            Some(whole) => whole,
            None => self.float_operand(inst.word(3)?, count + u32::from(is_projective))?,
        };
        let mut compare =
            if compares { self.float_operand(inst.word(4)?, 1)? } else { Values::new() };
        if is_projective && let Some(divisor) = coordinate.pop() {
            self.set_float_flags(inst.word(1)?, Type::B32);
            coordinate
                .iter_mut()
                .chain(&mut compare)
                .for_each(|part| *part = self.b.fdiv(*part, divisor));
        }
        handles.operands.coordinate = self.b.vector(&coordinate);
        handles.operands.compare = compare.first().copied().unwrap_or_default();
        let gather_offsets = self.optional_operands(
            inst.from(if compares || inst.op == ImageGather { 5 } else { 4 }),
            &mut handles,
        )?;
        if matches!(inst.op, ImageGather | ImageDrefGather) {
            ensure(matches!(image.dimension, Dimension::D2 | Dimension::Cube), MISMATCH)?;
            handles.image.component =
                if compares { 0 } else { self.constant(inst.word(4)?)? as u8 & 3 };
            let is_implicit = handles.operands.lod.is_none()
                && self.entry.gathers_find_level
                && self.shader.stage == Stage::Fragment;
            let op = if is_implicit { Ir::ImageGatherImplicit } else { Ir::ImageGather };
            let ImageOperands { bias, min_lod, ddx, .. } = &mut handles.operands;
            ensure(min_lod.is_none() && ddx.is_none(), MISMATCH)?;
            if !is_implicit {
                *bias = Value::NONE;
            }
            let Some(offsets) = gather_offsets else {
                return Ok(self.build_image(op, 4, &handles));
            };
            // The fourth texel of a gather is the one at its offset.
            let (mut texels, mut codes) = (Values::new(), Values::new());
            for offset in offsets.chunks(2) {
                handles.operands.offset = self.b.vector(offset);
                let gathered = self.build_image(op, 4, &handles);
                texels.push(gathered[3]);
                codes.extend(gathered.get(4).copied());
            }
            texels.extend(codes.into_iter().reduce(|all, code| self.b.or(all, code)));
            return Ok(texels);
        }
        let is_explicit = handles.operands.lod.is_some() || handles.operands.ddx.is_some();
        if !is_explicit {
            self.require_quads()?;
        }
        Ok(match inst.op {
            ImageQueryLod => self.build_image(Ir::ImageLod, 2, &handles),
            _ => self.build_image(
                if is_explicit { Ir::ImageSampleLod } else { Ir::ImageSample },
                if compares { 1 } else { 4 },
                &handles,
            ),
        })
    }

    /// Sets the integer coordinate, with any offset added, and the optional operands.
    fn address_texel(
        &mut self,
        coordinate: Id,
        optional: &[u32],
        handles: &mut Handles,
    ) -> Result<()> {
        let mut coordinate = self.integer_operand(coordinate, handles.texel_coordinates())?;
        self.optional_operands(optional, handles)?;
        let offset = self.b.components(std::mem::take(&mut handles.operands.offset));
        for (part, offset) in coordinate.iter_mut().zip(offset) {
            *part = self.b.iadd(*part, offset);
        }
        let ImageOperands { lod, sample, .. } = handles.operands;
        handles.operands = ImageOperands {
            lod,
            sample,
            coordinate: self.b.vector(&coordinate),
            ..Default::default()
        };
        Ok(())
    }

    fn read_texel(&mut self, inst: Instruction<'_>, mut handles: Handles) -> Result<Values> {
        self.address_texel(inst.word(3)?, inst.from(4), &mut handles)?;
        if handles.image.dimension == Dimension::Subpass {
            self.require_stage(Stage::Fragment)?;
        }
        let is_load = handles.is_storage || handles.image.dimension == Dimension::Subpass;
        Ok(self.build_image(if is_load { Ir::ImageLoad } else { Ir::ImageFetch }, 4, &handles))
    }

    fn write_texel(&mut self, inst: Instruction<'_>, mut handles: Handles) -> Result<()> {
        ensure(
            handles.is_storage
                && !handles.has_sampler
                && handles.image.dimension != Dimension::Subpass,
            MISMATCH,
        )?;
        self.address_texel(inst.word(1)?, inst.from(3), &mut handles)?;
        let (shape, mut texel) = self.integers(inst.word(2)?)?;
        ensure(shape.len <= 4 && shape.scalar.bits() >= 16, MISMATCH)?;
        if shape.scalar == Type::B64 && handles.image.kind != NumberKind::Float {
            texel = self.b.regroup(&texel[..1], Type::B32);
        }
        let widen = |value| match handles.image.kind {
            NumberKind::Float => self.b.convert(Ir::FToF, Type::B32, value),
            NumberKind::Signed => self.b.resize_signed(Type::B32, value),
            NumberKind::Unsigned => self.b.resize_unsigned(Type::B32, value),
        };
        let texel: Values = texel.into_iter().map(widen).collect();
        handles.operands.data = self.b.vector(&texel);
        self.access_image(Ir::ImageStore, Type::VOID, &handles);
        Ok(())
    }

    fn query(&mut self, inst: Instruction<'_>, mut handles: Handles) -> Result<Values> {
        if inst.op == Op::ImageQuerySizeLod {
            handles.operands.lod = self.index(inst.word(3)?)?;
        }
        let extents = if handles.image.dimension == Dimension::Cube {
            2
        } else {
            handles.image.dimension.coordinates()
        };
        Ok(match inst.op {
            Op::ImageQueryLevels => self.build_image(Ir::ImageLevels, 1, &handles),
            Op::ImageQuerySamples => self.build_image(Ir::ImageSamples, 1, &handles),
            _ => self.build_image(
                Ir::ImageSize,
                extents + u32::from(handles.image.arrayed),
                &handles,
            ),
        })
    }
}
