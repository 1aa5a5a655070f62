//! Instructions to machine code.

use crate::layout::*;
use crate::*;

impl Instruction {
    /// Appends the machine code. Operands and fields must be ones that the encoding can hold.
    pub fn encode(&self, isa: Isa, code: &mut Vec<u32>) {
        debug_assert!(self.opcode.exists_in(isa), "{isa:?} lacks {self:?}");
        let (layout, format) = (isa.layout(), self.opcode.format());
        let mut raw = *self;
        if layout.swaps_m0_and_null {
            (raw.dst, raw.src) =
                (raw.dst.map(|it| layout.renamed(it)), raw.src.map(|it| layout.renamed(it)));
        }
        if raw.high_halves != 0 {
            raw.name_high_halves();
        }
        let header = layout.header(format).put(self.opcode.code(isa));
        let long_header = || layout.header(Format::Vop3).put(self.opcode.vop3_code(isa));
        let mut third = None;
        let mut with_dpp = |dpp: Dpp| {
            let (mark, bits) = raw.dpp(dpp);
            third = Some((bits >> 32) as u32);
            Instruction {
                src: [Operand::from_code(mark), raw.src[1], raw.src[2], raw.src[3]],
                ..raw
            }
        };
        let bits = match self.explicit_fields() {
            Fields::None if format.is_scalar_alu() => header | raw.scalar(),
            Fields::None => header | raw.short_vector(raw.src[0].code()),
            Fields::Immediate(immediate) => header | raw.scalar_immediate(immediate),
            Fields::Smem(fields) => header | raw.smem(layout, fields),
            Fields::Vop3(fields) => long_header() | raw.vop3(fields) | raw.sources(&vop3::SRC),
            Fields::Vop3Dpp(fields, dpp) => {
                long_header() | raw.vop3(fields) | with_dpp(dpp).sources(&vop3::SRC)
            }
            Fields::Vop3p(fields) => header | raw.vop3p(fields),
            Fields::Vop3pDpp(fields, dpp) => header | with_dpp(dpp).vop3p(fields),
            Fields::Sdwa(fields) => header | raw.sdwa(fields),
            Fields::Dpp16(fields) => header | raw.short_dpp(Dpp::Rows(fields)),
            Fields::Dpp8(fields) => header | raw.short_dpp(Dpp::Eights(fields)),
            Fields::Dual(_) => self.dual(layout),
            Fields::Interp(fields) if format == Format::Vintrp && fields.vop3.is_none() => {
                header | raw.vintrp(fields)
            }
            Fields::Interp(fields) => long_header() | raw.long_interp(fields),
            Fields::Vinterp(Vinterp { modifiers, wait_exp }) => {
                header
                    | raw.vop3(modifiers)
                    | raw.sources(&vop3::SRC)
                    | vinterp::WAIT_EXP.put(wait_exp)
            }
            Fields::Ldsdir(fields) => header | raw.ldsdir(fields),
            Fields::Ds(fields) => header | raw.ds(fields),
            Fields::Buffer(fields) => header | raw.buffer(&layout.buffer, fields),
            Fields::Flat(fields) => header | raw.flat(isa, fields),
            Fields::Image(fields) => header | raw.image(isa, &fields),
            Fields::Export(fields) => header | raw.export(&layout.export, fields),
        };
        let dwords = self.size_dwords(isa) - u32::from(self.has_literal());
        code.push(bits as u32);
        if dwords > 1 {
            code.push((bits >> 32) as u32);
        }
        code.extend(third);
        if let Fields::Image(image @ Image { nsa: Some(all), .. }) = self.fields {
            let (scattered, mut registers) = (self.scattered_addresses(isa, &image), [0; 12]);
            let named = (1..).zip(all).filter(|(index, _)| scattered >> index & 1 != 0);
            registers.iter_mut().zip(named).for_each(|(byte, (_, register))| *byte = register);
            let words = registers.as_chunks().0.iter().map(|&four| u32::from_le_bytes(four));
            code.extend(words.take(dwords as usize - 2));
        }
        if self.has_literal() {
            code.push(self.literal);
        }
    }

    fn name_high_halves(&mut self) {
        let halves = self.high_halves;
        let named = (0..).zip(self.src[..3].iter_mut().chain(&mut self.dst[..1]));
        named
            .filter(|(bit, _)| halves >> bit & 1 != 0)
            .for_each(|(_, it)| *it = it.offset(vop::HIGH_HALF));
    }

    /// `s_fmamk` and `v_fmamk` have their literal in the middle.
    fn second_source(&self) -> Operand {
        if self.src[1] == Operand::LITERAL && self.opcode.has(Flags::LITERAL) {
            self.src[2]
        } else {
            self.src[1]
        }
    }

    fn scalar(&self) -> u64 {
        sop::DST.put(self.dst[0].code())
            | sop::SRC[0].put(self.src[0].code())
            | sop::SRC[1].put(self.second_source().code())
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

    fn smem(&self, layout: &Layout, fields: Smem) -> u64 {
        let no_offset = self.src[1].is_none() && !self.src[0].is_none();
        smem::BASE.put(self.src[0].code() / 2)
            | smem::DATA.put(self.dst[0].code())
            | layout.scalar_cache.put(fields.cache)
            | smem::OFFSET.put(fields.offset as u32)
            | smem::SOFFSET
                .put(if no_offset { layout.renamed(Operand::NULL) } else { self.src[1] }.code())
    }

    fn short_vector(&self, src0: u32) -> u64 {
        let src1 = self.second_source();
        let dst = if self.opcode.format() == Format::Vopc { Operand::NONE } else { self.dst[0] };
        debug_assert!(
            src1.is_none() || src1.is_vgpr() || src0 == vop::MARK_SDWA,
            "{self:?} needs the VOP3 form"
        );
        vop::SRC0.put(src0) | vop::SRC1.put(src1.code()) | vop::DST.put(dst.code())
    }

    fn sdwa(&self, fields: Sdwa) -> u64 {
        let mut bits = self.short_vector(vop::MARK_SDWA)
            | vop::MOVED_SRC0.put(self.src[0].code())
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

    /// What stands in the place of the first source, and the dword that follows, as the second of two.
    fn dpp(&self, dpp: Dpp) -> (u32, u64) {
        let (mark, bits) = match dpp {
            Dpp::Rows(fields) => (
                vop::MARK_DPP16,
                dpp::CONTROL.put(fields.control.code())
                    | dpp::FETCH_INACTIVE.put(fields.fetch_inactive)
                    | dpp::BOUND_CONTROL.put(fields.bound_control)
                    | put_each(&dpp::NEG, fields.neg)
                    | put_each(&dpp::ABS, fields.abs)
                    | dpp::BANK_MASK.put(fields.bank_mask)
                    | dpp::ROW_MASK.put(fields.row_mask),
            ),
            Dpp::Eights(Dpp8 { lanes, fetch_inactive }) => (
                if fetch_inactive { vop::MARK_DPP8_FETCH_INACTIVE } else { vop::MARK_DPP8 },
                dpp::LANES.put(lanes),
            ),
        };
        (mark, bits | vop::MOVED_SRC0.put(self.src[0].code()))
    }

    fn short_dpp(&self, dpp: Dpp) -> u64 {
        let (mark, bits) = self.dpp(dpp);
        self.short_vector(mark) | bits
    }

    fn dual(&self, layout: &Layout) -> u64 {
        let halves = self.unpaired().into_iter().flatten().enumerate();
        halves.fold(vopd::PREFIX.0.put(vopd::PREFIX.1), |bits, (index, half)| {
            bits | vopd::OPCODE[index]
                .put(half.opcode.dual_code().expect("the opcode can be paired"))
                | vopd::SRC0[index].put(layout.renamed(half.src[0]).code())
                | vopd::SRC1[index].put(half.second_source().code())
                | vopd::DST[index].put(half.dst[0].code() >> index)
        })
    }

    fn ldsdir(&self, fields: Ldsdir) -> u64 {
        ldsdir::DST.put(self.dst[0].code())
            | vintrp::CHANNEL.put(fields.channel)
            | vintrp::ATTRIBUTE.put(fields.attribute)
            | ldsdir::WAIT_VDST.put(fields.wait_vdst)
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

    fn buffer(&self, at: &BufferFields, fields: Buffer) -> u64 {
        let no_offset = self.src[3].is_none() && !self.src[2].is_none();
        let format = if self.opcode.format() == Format::Mtbuf { fields.format } else { 0 };
        self.described_access()
            | buffer::OFFSET.put(fields.offset)
            | at.offen.put(fields.offen)
            | at.idxen.put(fields.idxen)
            | at.cache.put(fields.cache)
            | buffer::FORMAT.put(format)
            | at.tfe.put(fields.tfe)
            | buffer::SOFFSET.put(if no_offset { Operand::ZERO } else { self.src[3] }.code())
    }

    fn flat(&self, isa: Isa, fields: Flat) -> u64 {
        let (layout, at) = (isa.layout(), &isa.layout().flat);
        let scalar_address = match (self.src[0], self.src[2]) {
            (Operand::NONE, Operand::NONE) if !isa.features().scratch_with_both_addresses => {
                flat::NO_ADDRESS
            }
            (_, Operand::NONE) => layout.renamed(Operand::NULL).code(),
            (_, address) => address.code(),
        };
        at.offset.put(fields.offset as u16)
            | at.cache.put(fields.cache)
            | at.has_address.put(self.opcode.format() == Format::Scratch && !self.src[0].is_none())
            | vmem::ADDRESS.put(self.src[0].code())
            | vmem::DATA.put(self.src[1].code())
            | flat::SCALAR_ADDRESS.put(scalar_address)
            | flat::DST.put(self.dst[0].code())
    }

    fn image(&self, isa: Isa, fields: &Image) -> u64 {
        let at = &isa.layout().image;
        self.described_access()
            | at.nsa_dwords.put(self.size_dwords(isa) - 2)
            | at.dim.put(fields.dim as u8)
            | image::DMASK.put(fields.dmask)
            | at.unorm.put(fields.unorm)
            | at.cache.put(fields.cache)
            | image::R128.put(fields.r128)
            | at.tfe.put(fields.tfe)
            | at.lwe.put(fields.lwe)
            | at.sampler.put(self.src[3].code() / 4)
            | at.a16.put(fields.a16)
            | at.d16.put(fields.d16)
    }

    fn export(&self, at: &ExportFields, fields: Export) -> u64 {
        export::ENABLE.put(fields.enable)
            | export::TARGET.put(fields.target.code())
            | at.compressed.put(fields.compressed)
            | export::DONE.put(fields.done)
            | at.valid_mask.put(fields.valid_mask)
            | self.sources(&export::SRC)
    }
}
