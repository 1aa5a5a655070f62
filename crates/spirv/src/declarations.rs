//! The first scan of a module: everything outside functions, and where each function and block starts.

use scoria_ir::Type;
use spirv::{BuiltIn, Op};

use crate::amd::AmdSet;
use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::reader::{Item, Reader, Shape};
use crate::types::Kind;
use crate::words::{HEADER_WORDS, Instruction, newer};

impl<'a> Reader<'a> {
    pub fn read_declarations(&mut self) -> Result<()> {
        self.position = HEADER_WORDS;
        let mut in_functions = false;
        while self.position < self.words.len() {
            let inst = Instruction::at(self.words, self.position)?;
            in_functions |= inst.op == Op::Function;
            if in_functions {
                self.index_function_part(inst)?;
            } else {
                self.declaration(inst)?;
            }
            self.position += inst.word_count();
        }
        Ok(())
    }

    pub fn declaration(&mut self, inst: Instruction<'a>) -> Result<()> {
        use Op::*;
        match inst.op {
            Nop | Source | SourceContinued | SourceExtension | Name | MemberName | String
            | Line | NoLine => Ok(()),
            Capability => inst.word(0).map(|number| self.note_capability(number)),
            Extension | MemoryModel | ModuleProcessed | DecorationGroup => Ok(()),
            DecorateString | MemberDecorateString => Ok(()),
            Decorate | MemberDecorate | DecorateId | MemberDecorateIdEXT => {
                self.spend(1)?;
                self.decorations.declare(inst)
            }
            GroupDecorate | GroupMemberDecorate => self.apply_group(inst),
            EntryPoint | ExecutionMode | ExecutionModeId => self.declare_entry(inst),
            ExtInstImport => match inst.string(1)?.0.as_slice() {
                b"GLSL.std.450" => self.define(inst.word(0)?, Item::Glsl),
                name if name.starts_with(b"NonSemantic.")
                    || name.starts_with(b"OpenCL.DebugInfo") =>
                {
                    self.define(inst.word(0)?, Item::NonSemantic)
                }
                name if let Some(set) = AmdSet::named(name) => {
                    self.define(inst.word(0)?, Item::Amd(set))
                }
                _ => Ok(()),
            },
            ExtInst | ExtInstWithForwardRefsKHR
                if matches!(self.item(inst.word(2)?), Item::NonSemantic) =>
            {
                Ok(())
            }
            TypeVoid
            | TypeBool
            | TypeInt
            | TypeFloat
            | TypeVector
            | TypeMatrix
            | TypeCooperativeMatrixKHR
            | TypeImage
            | TypeSampler
            | TypeSampledImage
            | TypeArray
            | TypeRuntimeArray
            | TypeStruct
            | TypePointer
            | TypeUntypedPointerKHR
            | TypeForwardPointer
            | TypeFunction
            | TypeAccelerationStructureKHR
            | TypeBufferEXT
            | TypeRayQueryKHR => {
                self.spend(inst.word_count())?;
                self.declare_type(inst)
            }
            Variable | UntypedVariableKHR => self.declare_global(inst),
            _ => self.declare_constant(inst),
        }
    }

    /// A few capabilities change what other instructions mean.
    fn note_capability(&mut self, number: u32) {
        match spirv::Capability::from_u32(number) {
            Some(spirv::Capability::UntypedPointersKHR) => self.shared.aliases_are_declared = true,
            Some(spirv::Capability::DescriptorHeapEXT) => {
                (self.heaps.are_declared, self.shared.aliases_are_declared) = (true, true)
            }
            Some(spirv::Capability::ImageGatherBiasLodAMD) => self.entry.gathers_find_level = true,
            _ => {}
        }
    }

    pub fn declare_constant(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Op::*;
        self.spend(1)?;
        match inst.op {
            ConstantTrue | ConstantFalse | SpecConstantTrue | SpecConstantFalse => {
                let default = matches!(inst.op, ConstantTrue | SpecConstantTrue);
                let is_true = self.specialized(inst)?.map_or(default, |bits| bits != 0);
                let value = self.b.bool(is_true);
                self.set_result(inst, &[value])?;
            }
            Constant | SpecConstant => {
                let default = u64::from(inst.word(2)?) | u64::from(inst.word(3).unwrap_or(0)) << 32;
                let bits = self.specialized(inst)?.unwrap_or(default);
                let value = self.b.constant(self.result_shape(inst)?.scalar, bits);
                self.set_result(inst, &[value])?;
            }
            ConstantComposite | SpecConstantComposite => self.construct(inst)?,
            ConstantCompositeReplicateEXT | SpecConstantCompositeReplicateEXT => {
                self.replicate(inst)?
            }
            ConstantNull | Undef => {
                let filled = self.filled(self.ty(inst.word(0)?)?, inst.op == Undef)?;
                self.define(inst.word(1)?, filled)?;
            }
            newer::STAND_IN
                if matches!(
                    self.opcode_number(),
                    newer::CONSTANT_DATA | newer::SPEC_CONSTANT_DATA
                ) =>
            {
                self.constant_data(inst)?
            }
            ConstantSizeOfEXT => self.descriptor_size(inst)?,
            SpecConstantOp => self.fold_specialized(inst)?,
            _ => return Err(inst.unsupported()),
        }
        let id = inst.word(1)?;
        if self.decorations.of(id).built_in == Some(BuiltIn::WorkgroupSize) {
            let sizes = self.shaped(id, Shape::of(Type::B32, 3))?;
            let size =
                |axis: usize| self.b.as_const(sizes[axis]).map(|bits| bits as u32).ok_or(MISMATCH);
            self.entry.workgroup_sizes.push([size(0)?, size(1)?, size(2)?]);
        }
        Ok(())
    }

    /// An array of integers, packed in the instruction or in its specialization.
    fn constant_data(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id] = inst.words()?;
        let ty = self.ty(ty)?;
        let Kind::Array { element, len } = self.types[ty].kind else { return Err(MISMATCH) };
        let Shape { scalar, len: 1 } = self.shape(element)? else { return Err(MISMATCH) };
        ensure(scalar != Type::BOOL, MISMATCH)?;
        self.spend(len as usize + self.options.specialization.len() / 64)?;
        let spec_id = self.decorations.of(id).spec_id;
        let given = self.options.specialization.iter().filter(|pair| Some(pair.0) == spec_id);
        let mut bytes: Vec<u8> = given.flat_map(|pair| pair.1.to_le_bytes()).collect();
        if bytes.is_empty() {
            bytes.extend(inst.from(2).iter().flat_map(|word| word.to_le_bytes()));
        }
        let size = scalar.bytes() as usize;
        let bytes = bytes.get(..len as usize * size).ok_or(Problem::Truncated)?;
        let number =
            |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let scalars: Vec<_> =
            bytes.chunks(size).map(|bytes| self.b.constant(scalar, number(bytes))).collect();
        let array = self.array_of(ty, &scalars)?;
        self.define(id, array)
    }

    fn specialized(&mut self, inst: Instruction<'_>) -> Result<Option<u64>> {
        let Some(spec_id) = self.decorations.of(inst.word(1)?).spec_id else { return Ok(None) };
        self.spend(self.options.specialization.len() / 64)?;
        Ok(self
            .options
            .specialization
            .iter()
            .find(|&&(id, _)| id == spec_id)
            .map(|&(_, bits)| bits))
    }

    /// Builds the operation as if it stood in a function; with constant operands, the builder folds it.
    fn fold_specialized(&mut self, inst: Instruction<'_>) -> Result<()> {
        let [ty, id, opcode] = inst.words()?;
        let op = Op::from_u32(opcode).ok_or(Problem::Missing(Category::Opcode, opcode))?;
        let operands = [&[ty, id], inst.from(3)].concat();
        let inner = Instruction { op, operands: &operands };
        match op {
            Op::Select | Op::VectorShuffle | Op::CompositeExtract | Op::CompositeInsert => {
                self.composite_instruction(inner)?
            }
            Op::CooperativeMatrixLengthKHR => self.matrix_length(inner)?,
            _ => self.alu_instruction(inner)?,
        }
        let folded = matches!(self.item(id), Item::Aggregate(_))
            || self.typed(id)?.1.iter().all(|&value| self.b[value].op.is_placeless());
        ensure(folded, Problem::BadId(id, "a constant"))
    }
}
