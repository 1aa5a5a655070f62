//! Cooperative matrices. A value is the list of the elements that one lane holds, much as a vector is, so arithmetic,
//! conversions and variables need nothing of their own. [`MatrixLayout`](scoria_ir::MatrixLayout) says which those are.

use scoria_ir::{
    Factor, Factors, MATRIX_SIDE, Memory, NumberKind, Op as Ir, Role, Slot, Space, Stage, Type,
    Value, Values,
};
use spirv::{
    CooperativeMatrixLayout as Order, CooperativeMatrixOperands as Operands,
    CooperativeMatrixUse as Use, Op, Scope,
};

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::memory::MAX_ACCESS_BYTES;
use crate::pointer::{Base, Pointer};
use crate::reader::{Reader, Shape};
use crate::types::{Kind, TypeInfo, TypeRef};
use crate::words::{Id, Instruction};

/// The accesses that move a lane's elements, which are all of one type and equally far apart.
struct Accesses {
    first: Pointer,
    step: Value,
    count: u32,
    ty: Type,
}

impl Reader<'_> {
    pub fn matrix_type(&mut self, inst: Instruction<'_>) -> Result<TypeInfo> {
        let [id, element, scope, rows, columns, role] = inst.words()?;
        let (element, scope) = (self.ty(element)?, self.constant(scope)?);
        let part = self.types[element];
        ensure(!self.is_kernel, inst.unsupported())?;
        ensure(matches!(part.kind, Kind::Scalar) && part.scalar != Type::BOOL, MISMATCH)?;
        ensure(
            scope == Scope::Subgroup as u32,
            Problem::Unsupported("cooperative matrix of scope", scope),
        )?;
        for side in [self.constant(rows)?, self.constant(columns)?] {
            ensure(
                side == MATRIX_SIDE,
                Problem::Unsupported("cooperative matrix with a side of", side),
            )?;
        }
        let role = match Use::from_u32(self.constant(role)?).ok_or(MISMATCH)? {
            Use::MatrixAKHR => Role::Left,
            Use::MatrixBKHR => Role::Right,
            Use::MatrixAccumulatorKHR => Role::Sum,
        };
        self.shared.may_hold_matrices = true;
        let len = self.options.matrices.len(role);
        let mut info = part.repeated(id, Kind::Cooperative { element, len, role }, len);
        info.leaves = len;
        Ok(info)
    }

    pub fn matrix_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let problem = Problem::Invalid("only a compute shader has cooperative matrices");
        ensure(self.shader.stage == Stage::Compute, problem)?;
        self.spend(MATRIX_SIDE as usize)?;
        match inst.op {
            Op::CooperativeMatrixLoadKHR => self.load_matrix(inst),
            Op::CooperativeMatrixStoreKHR => self.store_matrix(inst),
            Op::CooperativeMatrixMulAddKHR => self.multiply_matrices(inst),
            _ => self.matrix_length(inst),
        }
    }

    pub fn matrix_length(&mut self, inst: Instruction<'_>) -> Result<()> {
        let len = self.options.matrices.len(self.role(self.ty(inst.word(2)?)?)?);
        let len = self.b.u32(len);
        self.set_result(inst, &[len])
    }

    pub fn is_integer_matrix(&self, id: Id) -> Result<bool> {
        let info = &self.types[self.typed(id)?.0];
        Ok(matches!(info.kind, Kind::Cooperative { .. }) && info.number != NumberKind::Float)
    }

    pub fn scale_integer_matrix(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (shape, elements) = self.integers(inst.word(2)?)?;
        let factor = self.shaped(inst.word(3)?, Shape { len: 1, ..shape })?[0];
        let scaled: Values = elements.into_iter().map(|it| self.b.imul(it, factor)).collect();
        self.set_result(inst, &scaled)
    }

    fn role(&self, ty: TypeRef) -> Result<Role> {
        match self.types[ty].kind {
            Kind::Cooperative { role, .. } => Ok(role),
            _ => Err(MISMATCH),
        }
    }

    fn multiply_matrices(&mut self, inst: Instruction<'_>) -> Result<()> {
        let operand = |index: usize, role: Role| {
            let (ty, elements) = self.typed(inst.word(index)?)?;
            ensure(self.role(ty)? == role, MISMATCH)?;
            let info = &self.types[ty];
            Ok::<_, Problem>((
                (info.number == NumberKind::Float, info.scalar.bits()),
                Values::from_slice(elements),
            ))
        };
        let [(left_kind, left), (right_kind, right), (sum_kind, sum)] =
            [operand(2, Role::Left)?, operand(3, Role::Right)?, operand(4, Role::Sum)?];
        let operands = Operands::from_bits_retain(inst.word(5).unwrap_or(0));
        let byte = |signed| {
            if operands.contains(signed) { Factor::SignedByte } else { Factor::UnsignedByte }
        };
        let factors = match (left_kind, right_kind, sum_kind) {
            ((true, 16), (true, 16), (true, 16 | 32)) => {
                Factors { left: Factor::Half, right: Factor::Half }
            }
            ((false, 8), (false, 8), (false, 32)) => Factors {
                left: byte(Operands::MATRIX_A_SIGNED_COMPONENTS_KHR),
                right: byte(Operands::MATRIX_B_SIGNED_COMPONENTS_KHR),
            },
            _ => {
                return Err(Problem::Invalid("no product of cooperative matrices has those types"));
            }
        };
        if factors.left == Factor::Half || !operands.contains(Operands::SATURATING_ACCUMULATION_KHR)
        {
            let product = self.b.matrix_product(factors, [&left, &right, &sum]);
            return self.set_result(inst, &product);
        }
        // Only the last addition may saturate, whereas the chip's own clamp acts on every partial sum.
        let zeros = Values::from_elem(self.b.u32(0), sum.len());
        let product = self.b.matrix_product(factors, [&left, &right, &zeros]);
        let is_signed = operands.contains(Operands::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
        let add = if is_signed { Ir::IAddSat } else { Ir::UAddSat };
        let sums: Values =
            product.into_iter().zip(sum).map(|(x, y)| self.b.alu(add, &[x, y])).collect();
        self.set_result(inst, &sums)
    }

    fn load_matrix(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.ty(inst.word(0)?)?;
        let accesses = self.matrix_accesses(ty, inst.word(2)?, inst.from(3))?;
        let mut parts = Values::new();
        for index in 0..accesses.count {
            let (pointer, memory) = self.matrix_access(&accesses, index)?;
            let loaded = self.load_once(&pointer, memory, accesses.ty);
            parts.extend(self.b.components(loaded));
        }
        let elements = self.b.regroup(&parts, self.types[ty].scalar);
        self.set_result(inst, &elements)
    }

    fn store_matrix(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, elements) = self.typed(inst.word(1)?)?;
        let elements = Values::from_slice(elements);
        let accesses = self.matrix_accesses(ty, inst.word(0)?, inst.from(2))?;
        let writable = self.writable_memory(&accesses.first, accesses.ty.element())?;
        let writers = self.options.matrices.distinct_lanes(self.role(ty)?);
        if let Some(writers) = writers {
            let lane = self.b.built_in(Slot::SubgroupInvocationId, 0);
            let writes = self.b.ult_imm(lane, writers.into());
            self.b.begin_if(writes);
        }
        let parts = self.b.regroup(&elements, accesses.ty.element());
        for (index, parts) in (0..).zip(parts.chunks(accesses.ty.components() as usize)) {
            let (pointer, Memory { align, .. }) = self.matrix_access(&accesses, index)?;
            let ([element, offset], value) = (self.address(&pointer), self.b.vector(parts));
            self.b.store(Memory { align, ..writable }, element, offset, value);
        }
        if writers.is_some() {
            self.b.begin_else();
            self.b.end_if();
        }
        Ok(())
    }

    /// `operands` are the order of the elements, the stride, and the memory operands.
    fn matrix_accesses(&mut self, ty: TypeRef, pointer: Id, operands: &[u32]) -> Result<Accesses> {
        let &[order, stride, ref memory_operands @ ..] = operands else {
            return Err(Problem::Truncated);
        };
        let (role, element, order) = (self.role(ty)?, self.types[ty].scalar, self.constant(order)?);
        let mut first = self.accessed_pointer(pointer, memory_operands)?;
        let width = match first.base {
            Base::Memory(Space::Global, _) => Type::B64,
            Base::Memory(Space::Buffer | Space::Shared, _) => Type::B32,
            _ => {
                return Err(Problem::Invalid(
                    "a cooperative matrix must be in a buffer or in shared memory",
                ));
            }
        };
        let is_by_rows = order == Order::RowMajorKHR as u32;
        ensure(
            is_by_rows || order == Order::ColumnMajorKHR as u32,
            Problem::Unsupported("cooperative matrix layout", order),
        )?;
        let (stride, unit) =
            (self.integer(stride)?, if first.is_untyped { 1 } else { self.types[first.ty].size });

        let (layout, b) = (self.options.matrices, &mut self.b);
        let (stride, lane) =
            (b.resize_unsigned(width, stride), b.built_in(Slot::SubgroupInvocationId, 0));
        let stride = b.imul_imm(stride, unit.into());
        let [line, start] =
            layout.place(b, role, lane).map(|index| b.resize_unsigned(width, index));
        let is_adjacent = is_by_rows == (role == Role::Left);
        let [across, along] = if is_adjacent { [line, start] } else { [start, line] };
        let (across, along) = (b.imul(across, stride), b.imul_imm(along, element.bytes().into()));
        let offset = b.iadd(across, along);
        self.shift_pointer(&mut first, offset);

        let len = layout.len(role);
        if !is_adjacent {
            return Ok(Accesses { first, step: stride, count: len, ty: element });
        }
        let bytes = (len * element.bytes()).min(MAX_ACCESS_BYTES);
        let step = self.b.constant(width, bytes.into());
        Ok(Accesses {
            first,
            step,
            count: len * element.bytes() / bytes,
            ty: Type::vector(32, bytes / 4),
        })
    }

    fn matrix_access(&mut self, accesses: &Accesses, index: u32) -> Result<(Pointer, Memory)> {
        let (mut pointer, offset) = (accesses.first, self.b.imul_imm(accesses.step, index.into()));
        self.shift_pointer(&mut pointer, offset);
        // The pointer and the stride are multiples of 16 bytes (VUID-RuntimeSpirv-OpCooperativeMatrixLoadKHR-08986).
        let align = accesses.ty.bytes() as u8;
        Ok((pointer, Memory { align, ..self.memory(&pointer, accesses.ty.element())? }))
    }

    /// The bytes have the width of the pointer's offset. A constant stays apart, for an instruction's own offset.
    fn shift_pointer(&mut self, pointer: &mut Pointer, bytes: Value) {
        match (pointer.base, self.b.as_const(bytes)) {
            (Base::Memory(Space::Global, _), _) => {
                pointer.element = self.b.iadd(pointer.element, bytes)
            }
            (_, Some(known)) => pointer.offset = pointer.offset.wrapping_add(known as u32),
            _ => {
                pointer.dynamic = pointer.dynamic.get().map_or(bytes, |sum| self.b.iadd(sum, bytes))
            }
        }
    }
}
