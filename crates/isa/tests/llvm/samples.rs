//! Random, legal instructions for an opcode, in each form that the table gives it.

use fastrand::Rng;
use scoria_isa::*;

const SAMPLES_PER_FORM: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Shortest,
    Vop3,
    Sdwa,
    Dpp16,
    Dpp8,
    LongDpp,
}

pub fn all(isa: Isa, wave: WaveSize, random: &mut Rng) -> Vec<Instruction> {
    let mut all: Vec<_> = isa.opcodes().flat_map(|opcode| of(opcode, isa, wave, random)).collect();
    if isa.features().dual_issue && wave == WaveSize::Wave32 {
        let short: Vec<_> = all
            .iter()
            .filter(|it| it.fields == Fields::None && it.opcode.format().is_vector_alu())
            .collect();
        let pairs =
            short.iter().flat_map(|x| short.iter().filter_map(|y| Instruction::paired(x, y)));
        let pairs: Vec<_> = pairs.collect();
        assert!(pairs.len() > 500);
        all.extend(pairs);
    }
    all
}

fn of(opcode: Opcode, isa: Isa, wave: WaveSize, random: &mut Rng) -> Vec<Instruction> {
    let long_dpp = isa.features().long_dpp && opcode.has(Flags::LONG_DPP);
    let dpp = opcode.has(Flags::DPP) || long_dpp && opcode.format() == Format::Vopc;
    let forms = [
        (Form::Shortest, true),
        (Form::Vop3, opcode.has(Flags::VOP3)),
        (Form::Sdwa, opcode.has(Flags::SDWA) && isa.features().sdwa),
        (Form::Dpp16, dpp),
        (Form::Dpp8, dpp),
        (Form::LongDpp, long_dpp),
    ];
    let forms = forms.into_iter().filter(|form| form.1).flat_map(|form| [form.0; SAMPLES_PER_FORM]);
    forms
        .map(|form| {
            Sampler { random, isa, wave, out: Instruction::new(opcode, &[], &[]) }.sample(form)
        })
        .collect()
}

struct Sampler<'a> {
    random: &'a mut Rng,
    isa: Isa,
    wave: WaveSize,
    out: Instruction,
}

impl Sampler<'_> {
    fn sample(mut self, form: Form) -> Instruction {
        let format = self.out.opcode.format();
        self.out.fields = match format {
            _ if format.is_scalar_alu() => self.scalar(),
            _ if self.out.opcode.interpolates() => self.interp(form),
            Format::Vinterp => {
                self.fill(|sampler, _| sampler.vgpr());
                let modifiers = Vop3 { abs: 0, ..self.vop3() };
                Fields::Vinterp(Vinterp { modifiers, wait_exp: self.random.u8(..8) })
            }
            Format::Ldsdir => {
                self.fill(|sampler, _| sampler.vgpr());
                let is_named = u8::from(self.out.opcode == Opcode::LdsParamLoad);
                let [attribute, channel] = [33, 4].map(|end| self.random.u8(..end) * is_named);
                Fields::Ldsdir(Ldsdir { attribute, channel, wait_vdst: self.random.u8(..16) })
            }
            _ if self.out.opcode.is_matrix_product() => self.matrix_product(),
            _ if format.is_vector_alu() => self.vector(form),
            Format::Smem => self.smem(),
            Format::Ds => self.ds(),
            Format::Mubuf | Format::Mtbuf => self.buffer(),
            Format::Mimg => self.image(),
            Format::Exp => self.export(),
            _ => self.flat(),
        };
        self.out
    }

    fn info(&self) -> &'static OpcodeInfo {
        self.out.opcode.info()
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.random.choice(choices).unwrap()
    }

    fn maybe(&mut self, allowed: bool) -> bool {
        allowed && self.random.bool()
    }

    fn vgpr(&mut self) -> Operand {
        Operand::vgpr(self.random.u32(..240))
    }

    fn sgpr(&mut self, ty: Type) -> Operand {
        let alignment = ty.dwords(self.wave).clamp(1, 4);
        Operand::sgpr(self.random.u32(..88) / alignment * alignment)
    }

    /// A scalar register or an inline constant.
    fn uniform(&mut self, ty: Type) -> Operand {
        // LLVM's disassembler also shows these as integers.
        let is_shown_as_bits = (self.info().format == Format::Sopc && ty == Type::F16)
            || self.out.opcode.name().starts_with("v_align");
        let takes_floats =
            !matches!(ty, Type::B16 | Type::I16 | Type::PackedB16) && !is_shown_as_bits;
        match self.random.u32(..5) {
            0 => Operand::int(self.random.i64(-16..=64)).unwrap(),
            1 if takes_floats => Operand::from_code(self.random.u32(240..=248)),
            2 if ty.dwords(self.wave) == 2 => self.pick(&[Operand::VCC, Operand::EXEC]),
            2 => self.pick(&[Operand::VCC, Operand::VCC_HI, Operand::M0, Operand::EXEC_HI]),
            _ => self.sgpr(ty),
        }
    }

    fn literal(&mut self) -> Operand {
        // Not an inline constant, whatever the width.
        self.out.literal = self.random.u32(0x100..0x3000);
        Operand::LITERAL
    }

    fn uniform_or_literal(&mut self, ty: Type) -> Operand {
        if self.random.u32(..4) == 0 { self.literal() } else { self.uniform(ty) }
    }

    /// Gives every operand that the opcode has a register.
    fn fill(&mut self, register: impl Fn(&mut Self, Type) -> Operand) {
        let info = self.info();
        let mut each = |ty| if ty == Type::None { Operand::NONE } else { register(self, ty) };
        (self.out.dst, self.out.src) = (info.dst.map(&mut each), info.src.map(&mut each));
    }

    fn scalar(&mut self) -> Fields {
        use Opcode::*;
        self.fill(Self::sgpr);
        let (opcode, info) = (self.out.opcode, self.info());
        if !matches!(info.format, Format::Sopk | Format::Sopp) {
            let registers_only = matches!(opcode, SSetpcB64 | SMovrelsB32 | SMovrelsB64);
            for slot in (0..2).filter(|&slot| info.src[slot] != Type::None && !registers_only) {
                self.out.src[slot] = self.uniform_or_literal(info.src[slot]);
            }
            match opcode {
                SSendmsgRtnB32 | SSendmsgRtnB64 => {
                    self.out.src[0] =
                        Operand::from_code(Message::RealTime.immediate(self.isa).into());
                    self.out.literal = 0;
                }
                SFmaakF32 => self.out.src[2] = self.literal(),
                SFmamkF32 => {
                    self.out.src = [self.out.src[0], self.literal(), self.out.src[2], Operand::NONE]
                }
                _ => {}
            }
            return Fields::None;
        }
        if info.format == Format::Sopk && opcode.name().starts_with("s_waitcnt") {
            self.out.src[0] = Operand::NULL;
        }
        if opcode.has(Flags::LITERAL) {
            self.out.src[0] = self.literal();
        }
        Fields::Immediate(match opcode {
            SEndpgm | SBarrier | SIcacheInv | SEndpgmOrderedPsDone | SCodeEnd => 0,
            SWaitcnt => {
                let (vm, lgkm) = (self.random.u8(..64), self.random.u8(..64));
                WaitCounts { vm, exp: self.random.u8(..8), lgkm }.immediate(self.isa)
            }
            SDelayAlu => {
                self.random.u16(..12) | self.random.u16(..6) << 4 | self.random.u16(..12) << 7
            }
            SSendmsg if !self.isa.features().parameter_exports => self
                .pick(&[Message::TessFactors, Message::FreeVgprs, Message::GsAllocReq])
                .immediate(self.isa),
            SSendmsg => {
                let emit = Message::Gs { emit: true, cut: self.random.bool(), stream: 2 };
                self.pick(&[emit, Message::GsDone, Message::GsAllocReq]).immediate(self.isa)
            }
            SGetregB32 | SSetregB32 | SSetregImm32B32 => {
                let part = HardwareRegister { id: HardwareRegister::MODE, first_bit: 4, bits: 2 };
                let whole = HardwareRegister::whole(HardwareRegister::FLAT_SCRATCH_HI);
                self.pick(&[part, whole]).immediate()
            }
            SWaitcntDepctr => Dependencies { vm_vsrc: 0, ..Dependencies::NONE }.immediate(),
            _ if opcode.has(Flags::BRANCH) || info.format == Format::Sopk => self.random.u16(..),
            _ => self.random.u16(..16),
        })
    }

    /// A random subset of the sources that satisfy a test, as a mask.
    fn sources(&mut self, test: impl Fn(Type) -> bool) -> u8 {
        let types = self.info().src.into_iter().enumerate();
        let allowed = types.filter(|&(_, ty)| ty != Type::None && test(ty));
        allowed.fold(0, |mask, (slot, _)| mask | 1 << slot) & self.random.u8(..)
    }

    /// A random subset of the operands that are halves of VGPRs, as an `opsel`.
    fn halves(&mut self) -> u8 {
        let (info, out) = (self.info(), self.out);
        let operands = out.src[..3].iter().zip(info.src).chain([(&out.dst[0], info.dst[0])]);
        let halves = operands.enumerate().filter(|(_, (it, ty))| it.is_vgpr() && ty.is_16_bit());
        halves.fold(0, |mask, (bit, _)| mask | 1 << bit) & self.random.u8(..)
    }

    fn output_modifiers(&mut self) -> (bool, Omod) {
        let omod = self.pick(&[Omod::Mul2, Omod::Mul4, Omod::Div2]);
        let scales = self.maybe(self.out.opcode.has(Flags::OMOD) && self.info().dst[0].is_float());
        (self.maybe(self.out.opcode.has(Flags::CLAMP)), if scales { omod } else { Omod::None })
    }

    fn vop3(&mut self) -> Vop3 {
        let (clamp, omod) = self.output_modifiers();
        let opsel = match self.out.opcode {
            Opcode::VPermlane16B32 | Opcode::VPermlanex16B32 => self.random.u8(..4),
            _ if self.isa.features().true16 => self.halves(),
            opcode if opcode.has(Flags::OPSEL) => self.sources(|_| true) | self.pick(&[0, 8]),
            _ => 0,
        };
        let one_result = self.info().dst[1] == Type::None;
        let abs = self.sources(|ty| ty.is_float() && one_result);
        Vop3 { abs, neg: self.sources(Type::is_float), opsel, omod, clamp }
    }

    fn vop3p(&mut self) -> Vop3p {
        let packed = |ty| matches!(ty, Type::PackedB16 | Type::PackedF16);
        let selects = packed(self.info().src[0]) || self.info().src[0].is_float();
        Vop3p {
            opsel: self.sources(|_| selects),
            opsel_hi: !self.sources(|_| selects) & 7,
            neg_lo: self.sources(Type::is_float),
            neg_hi: self.sources(Type::is_float),
            clamp: self.random.bool(),
        }
    }

    /// Only the addend may be a constant. On integers, `neg_lo` says which factors are signed.
    fn matrix_product(&mut self) -> Fields {
        self.fill(|sampler, _| sampler.vgpr());
        self.out.src[2] = match self.random.u32(..3) {
            0 => Operand::int(self.random.i64(-16..=64)).unwrap(),
            // LLVM's assembler refuses 1/2π for some of these.
            1 => Operand::from_code(self.random.u32(240..248)),
            _ => self.out.dst[0],
        };
        let is_integer = self.out.opcode.has(Flags::CLAMP);
        Fields::Vop3p(Vop3p {
            opsel: u8::from(self.maybe(self.info().dst[0] == Type::Tile16)) << 2,
            neg_lo: self.random.u8(..if is_integer { 4 } else { 8 }),
            neg_hi: if is_integer { 0 } else { self.random.u8(..8) },
            clamp: self.maybe(is_integer),
            ..Vop3p::default()
        })
    }

    fn sdwa(&mut self) -> Sdwa {
        let info = self.info();
        let mut fields = Sdwa {
            abs: self.sources(Type::is_float),
            neg: self.sources(Type::is_float),
            ..Sdwa::default()
        };
        if self.out.opcode != Opcode::VCndmaskB32 {
            fields.sign_extend = self.sources(|ty| !ty.is_float() && ty != Type::Mask);
        }
        for slot in (0..2).filter(|&slot| info.src[slot] != Type::None) {
            fields.src[slot] = self.pick(&Select::ALL);
        }
        if info.format != Format::Vopc {
            (fields.clamp, fields.omod) = self.output_modifiers();
            fields.dst = self.pick(&Select::ALL);
            fields.unused = self.pick(&[Unused::Pad, Unused::SignExtend, Unused::Preserve]);
        }
        fields
    }

    fn dpp16(&mut self) -> Dpp16 {
        use DppControl::*;
        let (lanes, by) = (self.random.u8(..), self.random.u8(1..16));
        let shifts = [RowShl(by), RowShr(by), RowRor(by), RowShare(by), RowXmask(by)];
        let shift = self.pick(&shifts);
        Dpp16 {
            control: self.pick(&[QuadPerm(lanes), RowMirror, RowHalfMirror, shift, shift]),
            row_mask: self.random.u8(..16),
            bank_mask: self.random.u8(..16),
            bound_control: self.random.bool(),
            fetch_inactive: self.random.bool(),
            abs: self.sources(Type::is_float),
            neg: self.sources(Type::is_float),
        }
    }

    fn vector_operands(&mut self, form: Form, long: bool) {
        use Opcode::*;
        let (opcode, info) = (self.out.opcode, self.info());
        let any_mask = long || form == Form::Sdwa && info.format == Format::Vopc;
        self.fill(|sampler, ty| match ty {
            Type::Mask if any_mask => sampler.sgpr(ty),
            Type::Mask => Operand::VCC,
            _ if ty.is_16_bit() && !long => Operand::vgpr(sampler.random.u32(..128)),
            _ => sampler.vgpr(),
        });
        match opcode {
            VFmamkF32 | VFmamkF16 => self.out.src[1] = self.literal(),
            VFmaakF32 | VFmaakF16 => self.out.src[2] = self.literal(),
            VReadfirstlaneB32 => self.out.dst[0] = self.sgpr(Type::B32),
            VReadlaneB32 => {
                (self.out.dst[0], self.out.src[1]) = (self.sgpr(Type::B32), Operand::M0)
            }
            VWritelaneB32 => {
                (self.out.src[0], self.out.src[1]) = (self.sgpr(Type::B32), Operand::M0)
            }
            VPermlane16B32 | VPermlanex16B32 => {
                (self.out.src[1], self.out.src[2]) = (self.sgpr(Type::B32), self.literal());
            }
            // Its addends are VGPRs, and its result overlaps no source.
            VMqsadU32U8 => {
                self.out.dst[0] = Operand::vgpr(20);
                self.out.src[..3].copy_from_slice(&[2, 5, 8].map(Operand::vgpr));
            }
            VNop | VSwapB32 | VSwapB16 | VPermlane64B32 | VMovrelsB32 | VMovrelsdB32 => {}
            _ if matches!(form, Form::Dpp16 | Form::Dpp8 | Form::LongDpp) || self.random.bool() => {
            }
            _ => {
                let values = info.src.iter().filter(|ty| !matches!(ty, Type::None | Type::Mask));
                let slot = self.random.usize(..values.count());
                match form {
                    Form::Sdwa => self.out.src[slot] = self.sgpr(info.src[slot]),
                    // LLVM cannot read a modifier on a 64-bit literal.
                    _ if long && info.src[slot] == Type::F64 => {
                        self.out.src[slot] = self.uniform(Type::F64);
                    }
                    _ if long => self.out.src[slot] = self.uniform_or_literal(info.src[slot]),
                    _ => self.out.src[0] = self.uniform_or_literal(info.src[0]),
                }
            }
        }
    }

    fn vector(&mut self, form: Form) -> Fields {
        let format = self.info().format;
        let long = matches!(form, Form::Vop3 | Form::LongDpp)
            || matches!(format, Format::Vop3 | Format::Vop3p);
        self.vector_operands(form, long);
        if !long && self.isa.features().true16 {
            self.out.high_halves = self.halves();
        }
        let eights = Dpp8 { lanes: self.random.u32(..1 << 24), fetch_inactive: self.random.bool() };
        let rows = self.dpp16();
        let dpp = self.pick(&[Dpp::Rows(Dpp16 { abs: 0, neg: 0, ..rows }), Dpp::Eights(eights)]);
        match form {
            // LLVM's disassembler misreads the DPP16 of those that keep half of their result.
            Form::LongDpp if format == Format::Vop3p && self.out.opcode.has(Flags::READS_DST) => {
                Fields::Vop3pDpp(self.vop3p(), Dpp::Eights(eights))
            }
            Form::LongDpp if format == Format::Vop3p => Fields::Vop3pDpp(self.vop3p(), dpp),
            Form::LongDpp => Fields::Vop3Dpp(self.vop3(), dpp),
            _ if format == Format::Vop3p => Fields::Vop3p(self.vop3p()),
            _ if long => Fields::Vop3(self.vop3()),
            Form::Sdwa => Fields::Sdwa(self.sdwa()),
            Form::Dpp16 => Fields::Dpp16(rows),
            Form::Dpp8 => Fields::Dpp8(eights),
            _ => Fields::None,
        }
    }

    fn interp(&mut self, form: Form) -> Fields {
        self.fill(|sampler, _| sampler.vgpr());
        let half = self.info().format == Format::Vop3;
        let parameter = self.pick(&[Parameter::P0, Parameter::P10, Parameter::P20]);
        Fields::Interp(Interp {
            attribute: self.random.u8(..33),
            channel: self.random.u8(..4),
            parameter: if self.out.src[0].is_none() { parameter } else { Parameter::default() },
            high: self.maybe(half),
            vop3: (half || form == Form::Vop3).then(|| self.vop3()),
        })
    }

    /// Cache bits for a vector memory instruction; an atomic without `glc` loses its result.
    fn cache(&mut self) -> Cache {
        let operation = self.info().operation;
        let atomic = matches!(operation, Operation::Atomic(_));
        let glc = self.random.bool() || operation == Operation::Atomic(AtomicOp::SubClamp);
        if atomic && !glc {
            self.out.dst[0] = Operand::NONE;
        }
        Cache { glc, slc: self.random.bool(), dlc: self.maybe(!atomic) }
    }

    fn smem(&mut self) -> Fields {
        self.fill(Self::sgpr);
        let least = match self.info().src[0] {
            Type::None => return Fields::Smem(Smem::default()),
            Type::B64 => -1 << 20,
            _ => 0,
        };
        if self.random.bool() {
            self.out.src[1] = Operand::NONE;
        }
        Fields::Smem(Smem {
            offset: if self.random.bool() { self.random.i32(least..1 << 20) } else { 0 },
            cache: Cache { glc: self.random.bool(), slc: false, dlc: self.random.bool() },
        })
    }

    fn ds(&mut self) -> Fields {
        self.fill(|sampler, _| sampler.vgpr());
        let is_stack = self.out.opcode == Opcode::DsBvhStackRtnB32;
        if is_stack {
            self.out.dst[1] = self.out.src[0];
        }
        let is_local =
            is_stack || matches!(self.out.opcode, Opcode::DsPermuteB32 | Opcode::DsBpermuteB32);
        let is_global = matches!(
            self.out.opcode,
            Opcode::DsOrderedCount | Opcode::DsAddGsRegRtn | Opcode::DsSubGsRegRtn
        );
        Fields::Ds(Ds { offset: self.random.u16(..), gds: is_global || self.maybe(!is_local) })
    }

    /// Data and address in VGPRs, the rest in SGPRs.
    fn memory_operands(&mut self, returns_in_data: bool) {
        self.fill(Self::sgpr);
        for slot in (0..2).filter(|&slot| self.out.opcode.info().src[slot] != Type::None) {
            self.out.src[slot] = Operand::vgpr(self.random.u32(..240));
        }
        if !self.out.dst[0].is_none() {
            let shared = returns_in_data && !self.out.src[1].is_none();
            self.out.dst[0] = if shared { self.out.src[1] } else { self.vgpr() };
        }
    }

    fn buffer(&mut self) -> Fields {
        let info = self.info();
        if info.operation == Operation::Other {
            return Fields::Buffer(Buffer::default());
        }
        self.memory_operands(true);
        self.out.src[3] = self.uniform(Type::B16);
        let typed = info.format == Format::Mtbuf;
        let loads = matches!(info.operation, Operation::Load(_));
        let fields = Buffer {
            offset: self.random.u16(..4096),
            offen: self.random.bool(),
            idxen: self.random.bool(),
            tfe: self.maybe(loads && !typed && !self.out.opcode.has(Flags::READS_DST)),
            format: if typed { self.random.u8(2..64) } else { 0 },
            cache: self.cache(),
        };
        if !fields.offen && !fields.idxen {
            self.out.src[0] = Operand::NONE;
        }
        Fields::Buffer(fields)
    }

    fn flat(&mut self) -> Fields {
        self.memory_operands(false);
        let format = self.info().format;
        if self.random.bool() {
            self.out.src[2] = Operand::NONE;
        }
        let features = self.isa.features();
        let has_both = !self.out.src[2].is_none() && !features.scratch_with_both_addresses;
        if format == Format::Scratch && (has_both || self.random.bool()) {
            self.out.src[0] = Operand::NONE;
        }
        let least = if format == Format::Flat { 0 } else { *features.global_offsets.start() };
        Fields::Flat(Flat {
            offset: self.random.i32(least..=*features.global_offsets.end()) as i16,
            cache: self.cache(),
        })
    }

    fn image(&mut self) -> Fields {
        self.memory_operands(true);
        let operation = self.info().operation;
        let dmask = match operation {
            Operation::Atomic(op) if op.compares() => self.pick(&[3, 15]),
            Operation::Atomic(_) => self.pick(&[1, 3]),
            Operation::Gather => self.pick(&[1, 2, 4, 8]),
            _ => self.random.u8(1..16),
        };
        let dims = match operation {
            _ if self.out.opcode == Opcode::ImageMsaaLoad => &Dim::ALL[6..],
            Operation::Load(_) | Operation::Store(_) | Operation::Atomic(_)
                if !self.out.opcode.has(Flags::LOD) =>
            {
                &Dim::ALL[..]
            }
            _ => &Dim::ALL[..6],
        };
        let fetches = matches!(operation, Operation::Load(_) | Operation::Sample);
        let mut fields = Image {
            dmask,
            dim: self.pick(dims),
            unorm: self.random.bool(),
            r128: false,
            a16: self.maybe(!self.out.opcode.has(Flags::DERIVATIVES)),
            d16: self.maybe(fetches || matches!(operation, Operation::Store(_))),
            tfe: self.maybe(fetches),
            lwe: false,
            cache: self.cache(),
            nsa: None,
        };
        fields.lwe = self.maybe(fields.tfe);
        if let Operation::Intersect(_) = operation {
            fields = Image { a16: fields.a16, ..Image::RAY };
        }
        let count = self.out.image_address_dwords(&fields) as usize;
        if self.maybe(count > 1) {
            let scattered = self.out.scattered_addresses(self.isa, &fields);
            let mut last = self.out.src[0].code() as u8;
            for (index, register) in (1..count).zip(fields.nsa.insert([0; 12])) {
                last = if scattered >> index & 1 != 0 { self.random.u8(..240) } else { last + 1 };
                *register = last;
            }
        }
        Fields::Image(fields)
    }

    fn export(&mut self) -> Fields {
        let (isa, is_older) = (self.isa, self.isa.features().compressed_exports);
        let compressed = self.maybe(is_older);
        let fields = Export {
            target: std::iter::repeat_with(|| self.random.u32(..64))
                .find_map(|code| ExportTarget::from_code(code).filter(|it| it.exists_in(isa)))
                .unwrap(),
            enable: if compressed { self.pick(&[3, 12, 15]) } else { self.random.u8(..16) },
            compressed,
            done: self.random.bool(),
            valid_mask: self.maybe(is_older),
        };
        for slot in (0..4).filter(|&slot| fields.reads(slot)) {
            self.out.src[slot] = self.vgpr();
        }
        Fields::Export(fields)
    }
}
