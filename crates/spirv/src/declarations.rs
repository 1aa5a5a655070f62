//! The first scan of a module: everything outside functions, and where each function and block starts.

use scoria_ir::Type;
use spirv::{BuiltIn, Op};

use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::reader::{Item, Reader, Shape};
use crate::words::{HEADER_WORDS, Instruction};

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
            Capability => {
                self.shared.aliases_are_declared |=
                    inst.word(0)? == spirv::Capability::UntypedPointersKHR as u32;
                Ok(())
            }
            Extension | MemoryModel | ModuleProcessed | DecorationGroup => Ok(()),
            DecorateId | DecorateString | MemberDecorateString => Ok(()),
            Decorate | MemberDecorate => {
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
            | TypeRayQueryKHR => {
                self.spend(inst.word_count())?;
                self.declare_type(inst)
            }
            Variable | UntypedVariableKHR => self.declare_global(inst),
            _ => self.declare_constant(inst),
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
            _ => self.alu_instruction(inner)?,
        }
        let folded = matches!(self.item(id), Item::Aggregate(_))
            || self.typed(id)?.1.iter().all(|&value| self.b[value].op.is_placeless());
        ensure(folded, Problem::BadId(id, "a constant"))
    }
}
