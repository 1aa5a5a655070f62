//! Instructions to machine code.

use crate::layout::*;
use crate::*;

impl Instruction {
    /// Appends the machine code. Operands and fields must be ones that the encoding can hold.
    pub fn encode(&self, isa: Isa, code: &mut Vec<u32>) {
        let format = self.opcode.format();
        let header = Header::of(format).put(self.opcode.code(isa));
        let long_header = || Header::of(Format::Vop3).put(self.opcode.vop3_code(isa));
        let bits = match self.explicit_fields() {
            Fields::None if format.is_scalar_alu() => {
                header | sop::DST.put(self.dst[0].code()) | self.sources(&sop::SRC)
            }
            Fields::None => header | self.short_vector(self.src[0].code()),
            Fields::Immediate(immediate) => header | self.scalar_immediate(immediate),
            Fields::Smem(fields) => header | self.smem(fields),
            Fields::Vop3(fields) => long_header() | self.vop3(fields) | self.sources(&vop3::SRC),
            Fields::Vop3p(fields) => header | self.vop3p(fields),
            Fields::Sdwa(fields) => header | self.sdwa(fields),
            Fields::Dpp16(fields) => header | self.dpp16(fields),
            Fields::Dpp8(fields) => header | self.dpp8(fields),
            Fields::Interp(fields) if format == Format::Vintrp && fields.vop3.is_none() => {
                header | self.vintrp(fields)
            }
            Fields::Interp(fields) => long_header() | self.long_interp(fields),
            Fields::Ds(fields) => header | self.ds(fields),
            Fields::Buffer(fields) => header | self.buffer(fields),
            Fields::Flat(fields) => header | self.flat(fields),
            Fields::Image(fields) => header | self.image(&fields),
            Fields::Export(fields) => header | self.export(fields),
        };
        let dwords = self.size_dwords() - u32::from(self.has_literal());
        code.push(bits as u32);
        if dwords > 1 {
            code.push((bits >> 32) as u32);
        }
        if let Fields::Image(Image { nsa: Some(registers), .. }) = self.fields {
            let words = registers.as_chunks().0.iter().map(|&four| u32::from_le_bytes(four));
            code.extend(words.take(dwords as usize - 2));
        }
        if self.has_literal() {
            code.push(self.literal);
        }
    }

    fn sources(&self, fields: &[Field]) -> u64 {
        fields.iter().zip(self.src).fold(0, |bits, (field, source)| bits | field.put(source.code()))
    }

    fn scalar_immediate(&self, immediate: u16) -> u64 {
        let register = match self.src[0] {
            Operand::NONE | Operand::LITERAL => self.dst[0],
            source => source,
        };
        sop::DST.put(register.code()) | sop::IMMEDIATE.put(immediate)
    }

    fn smem(&self, fields: Smem) -> u64 {
        let no_offset = self.src[1].is_none() && !self.src[0].is_none();
        smem::BASE.put(self.src[0].code() / 2)
            | smem::DATA.put(self.dst[0].code())
            | smem::CACHE.put(fields.cache)
            | smem::OFFSET.put(fields.offset as u32)
            | smem::SOFFSET.put(if no_offset { Operand::NULL } else { self.src[1] }.code())
    }

    fn short_vector(&self, src0: u32) -> u64 {
        // `v_fmamk` has its literal in the middle.
        let src1 = if self.src[1] == Operand::LITERAL { self.src[2] } else { self.src[1] };
        let dst = if self.opcode.format() == Format::Vopc { Operand::NONE } else { self.dst[0] };
        debug_assert!(
            src1.is_none() || src1.is_vgpr() || src0 == vop::MARK_SDWA,
            "{self:?} needs the VOP3 form"
        );
        vop::SRC0.put(src0) | vop::SRC1.put(src1.code()) | vop::DST.put(dst.code())
    }

    fn extended_vector(&self, mark: u32) -> u64 {
        self.short_vector(mark) | vop::MOVED_SRC0.put(self.src[0].code())
    }

    fn sdwa(&self, fields: Sdwa) -> u64 {
        let mut bits = self.extended_vector(vop::MARK_SDWA)
            | put_each(&sdwa::SIGN_EXTEND, fields.sign_extend)
            | put_each(&sdwa::NEG, fields.neg)
            | put_each(&sdwa::ABS, fields.abs);
        for slot in (0..2).filter(|&slot| !self.src[slot].is_none()) {
            bits |= sdwa::SELECT[slot].put(fields.src[slot] as u8)
                | sdwa::SCALAR[slot].put(!self.src[slot].is_vgpr());
        }
        bits | match self.dst[0] {
            _ if self.opcode.format() != Format::Vopc => {
                sdwa::DST_SELECT.put(fields.dst as u8)
                    | sdwa::UNUSED.put(fields.unused as u8)
                    | sdwa::CLAMP.put(fields.clamp)
                    | sdwa::OMOD.put(fields.omod as u8)
            }
            Operand::VCC | Operand::NONE => 0,
            mask => sdwa::MASK_DST.put(mask.code()) | sdwa::HAS_MASK_DST.put(true),
        }
    }

    fn dpp16(&self, fields: Dpp16) -> u64 {
        self.extended_vector(vop::MARK_DPP16)
            | dpp::CONTROL.put(fields.control.code())
            | dpp::FETCH_INACTIVE.put(fields.fetch_inactive)
            | dpp::BOUND_CONTROL.put(fields.bound_control)
            | put_each(&dpp::NEG, fields.neg)
            | put_each(&dpp::ABS, fields.abs)
            | dpp::BANK_MASK.put(fields.bank_mask)
            | dpp::ROW_MASK.put(fields.row_mask)
    }

    fn dpp8(&self, fields: Dpp8) -> u64 {
        let mark =
            if fields.fetch_inactive { vop::MARK_DPP8_FETCH_INACTIVE } else { vop::MARK_DPP8 };
        self.extended_vector(mark) | dpp::LANES.put(fields.lanes)
    }

    /// Everything of VOP3 but its sources.
    fn vop3(&self, fields: Vop3) -> u64 {
        let dst = if self.opcode.has(Flags::WRITES_EXEC) { Operand::EXEC } else { self.dst[0] };
        let shared = match self.opcode.info().dst[1] {
            Type::None => vop3::ABS.put(fields.abs) | vop3::OPSEL.put(fields.opsel),
            _ => vop3::MASK_DST.put(self.dst[1].code()),
        };
        shared
            | vop3::DST.put(dst.code())
            | vop3::CLAMP.put(fields.clamp)
            | vop3::OMOD.put(fields.omod as u8)
            | vop3::NEG.put(fields.neg)
    }

    fn vop3p(&self, fields: Vop3p) -> u64 {
        vop3::DST.put(self.dst[0].code())
            | self.sources(&vop3::SRC)
            | vop3::OPSEL_LO.put(fields.opsel)
            | put_each(&vop3::OPSEL_HI, fields.opsel_hi)
            | vop3::NEG.put(fields.neg_lo)
            | vop3::NEG_HI.put(fields.neg_hi)
            | vop3::CLAMP.put(fields.clamp)
    }

    fn interp_source(&self, fields: Interp) -> u32 {
        match self.opcode {
            Opcode::VInterpMovF32 => fields.parameter as u32,
            _ => self.src[0].code(),
        }
    }

    fn vintrp(&self, fields: Interp) -> u64 {
        vintrp::SRC.put(self.interp_source(fields))
            | vintrp::CHANNEL.put(fields.channel)
            | vintrp::ATTRIBUTE.put(fields.attribute)
            | vintrp::DST.put(self.dst[0].code())
    }

    /// The attribute takes the first source's place, so the sources and their modifiers move up.
    fn long_interp(&self, fields: Interp) -> u64 {
        let modifiers = fields.vop3.unwrap_or_default();
        self.vop3(Vop3 { abs: modifiers.abs << 1, neg: modifiers.neg << 1, ..modifiers })
            | vop3::ATTRIBUTE.put(fields.attribute)
            | vop3::CHANNEL.put(fields.channel)
            | vop3::HIGH.put(fields.high)
            | vop3::SRC[1].put(self.interp_source(fields))
            | vop3::SRC[2].put(self.src[1].code())
    }

    fn ds(&self, fields: Ds) -> u64 {
        ds::OFFSET.put(fields.offset)
            | ds::GDS.put(fields.gds)
            | self.sources(&ds::SRC)
            | ds::DST.put(self.dst[0].code())
    }

    /// The operands that buffer and image instructions share.
    fn described_access(&self) -> u64 {
        let data = if self.src[1].is_none() { self.dst[0] } else { self.src[1] };
        debug_assert!(self.dst[0].is_none() || self.dst[0] == data, "{self:?} returns in its data");
        vmem::ADDRESS.put(self.src[0].code())
            | vmem::DATA.put(data.code())
            | vmem::DESCRIPTOR.put(self.src[2].code() / 4)
    }

    fn buffer(&self, fields: Buffer) -> u64 {
        let no_offset = self.src[3].is_none() && !self.src[2].is_none();
        let format = if self.opcode.format() == Format::Mtbuf { fields.format } else { 0 };
        self.described_access()
            | vmem::OFFSET.put(fields.offset)
            | buffer::OFFEN.put(fields.offen)
            | buffer::IDXEN.put(fields.idxen)
            | buffer::CACHE.put(fields.cache)
            | buffer::FORMAT.put(format)
            | buffer::TFE.put(fields.tfe)
            | buffer::SOFFSET.put(if no_offset { Operand::ZERO } else { self.src[3] }.code())
    }

    fn flat(&self, fields: Flat) -> u64 {
        let scalar_address = match (self.src[0], self.src[2]) {
            (Operand::NONE, Operand::NONE) => flat::NO_ADDRESS,
            (_, Operand::NONE) => Operand::NULL.code(),
            (_, address) => address.code(),
        };
        vmem::OFFSET.put(fields.offset as u16)
            | flat::CACHE.put(fields.cache)
            | vmem::ADDRESS.put(self.src[0].code())
            | vmem::DATA.put(self.src[1].code())
            | flat::SCALAR_ADDRESS.put(scalar_address)
            | flat::DST.put(self.dst[0].code())
    }

    fn image(&self, fields: &Image) -> u64 {
        self.described_access()
            | image::NSA_DWORDS.put(self.size_dwords() - 2)
            | image::DIM.put(fields.dim as u8)
            | image::DMASK.put(fields.dmask)
            | image::UNORM.put(fields.unorm)
            | image::CACHE.put(fields.cache)
            | image::R128.put(fields.r128)
            | image::TFE.put(fields.tfe)
            | image::LWE.put(fields.lwe)
            | image::SAMPLER.put(self.src[3].code() / 4)
            | image::A16.put(fields.a16)
            | image::D16.put(fields.d16)
    }

    fn export(&self, fields: Export) -> u64 {
        export::ENABLE.put(fields.enable)
            | export::TARGET.put(fields.target.code())
            | export::COMPRESSED.put(fields.compressed)
            | export::DONE.put(fields.done)
            | export::VALID_MASK.put(fields.valid_mask)
            | self.sources(&export::SRC)
    }
}
