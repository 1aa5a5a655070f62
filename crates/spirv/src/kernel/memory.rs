//! Loads, stores, copies and atomics through a kernel's pointers.

use scoria_ir::{
    Access, Allocation, AtomicOp, Builder, Memory, Op as Ir, Space, Type, Value, Values,
};
use smallvec::SmallVec;
use spirv::{MemoryAccess, Op, StorageClass};

use super::address::{Address, space};
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};
use crate::words::Instruction;

/// The most that one access moves, and the most alignment that it can use.
const MAX_ACCESS_BYTES: u32 = 16;
const MAX_PRIVATE_BYTES: usize = 1 << 24;

/// What the memory operands of an instruction say.
#[derive(Clone, Copy)]
struct Manner {
    align: u32,
    access: Access,
}

impl Manner {
    fn aligned(align: u32) -> Manner {
        Manner { align, access: Access::empty() }
    }

    /// Also gives the operands that follow.
    fn parse(words: &[u32], natural: u32) -> (Manner, &[u32]) {
        let Some((&mask, mut rest)) = words.split_first() else {
            return (Manner::aligned(natural), words);
        };
        let (mask, mut manner) = (MemoryAccess::from_bits_truncate(mask), Manner::aligned(natural));
        if let (true, [align, after @ ..]) = (mask.contains(MemoryAccess::ALIGNED), rest) {
            (manner.align, rest) = (*align, after);
        }
        manner
            .access
            .set(Access::VOLATILE | Access::COHERENT, mask.contains(MemoryAccess::VOLATILE));
        manner.access.set(Access::NON_TEMPORAL, mask.contains(MemoryAccess::NONTEMPORAL));
        (manner, rest)
    }

    /// For an access so many bytes further on.
    fn after(self, bytes: u32) -> Manner {
        Manner {
            align: 1 << (self.align.max(1) | bytes | MAX_ACCESS_BYTES).trailing_zeros(),
            ..self
        }
    }
}

/// The type in memory of a scalar, a vector, a pointer or a handle.
fn stored_type(scalar: Type, count: u32) -> Type {
    match scalar {
        Type::VOID => Type::B64,
        Type::BOOL => Type::vector(8, count),
        _ => scalar.with_components(count),
    }
}

impl Reader<'_> {
    /// Begins the life of a private variable. It ends with the function at the latest.
    pub fn private_variable(&mut self, pointee: TypeRef, align: u32) -> Result<Address> {
        let info = &self.types[pointee];
        ensure(
            info.size as usize <= MAX_PRIVATE_BYTES,
            Problem::Limit("bytes in a private variable", MAX_PRIVATE_BYTES),
        )?;
        let allocation =
            Allocation { size: info.size, align: info.align.max(align).min(1 << 15) as u16 };
        let offset = self.b.op(Ir::Allocate, Type::B32, &[], allocation);
        Ok(self.address_from(StorageClass::Function, pointee, offset))
    }

    /// Builds an access for the space that a pointer leads into, or for each that it may.
    fn in_space(
        &mut self,
        address: Address,
        manner: Manner,
        mut access: impl FnMut(&mut Builder, Memory, Value) -> Values,
    ) -> Values {
        let mut build = |b: &mut Builder, space: Space| {
            let mut memory = Memory { align: manner.after(0).align as u8, ..Memory::new(space) };
            // Nobody else can see a lane's private memory, so nothing in it is volatile.
            if matches!(space, Space::Global | Space::Shared) {
                memory.access = manner.access;
            }
            if address.class == StorageClass::UniformConstant {
                memory.access = Access::READ_ONLY;
            }
            access(b, memory, address.within(space))
        };
        if let Some(space) = space(address.class) {
            return build(&mut self.b, space);
        }
        let mut arms = SmallVec::<[Values; 2]>::new();
        for space in [Space::Scratch, Space::Shared] {
            let is_here = self.leads_into(address, space);
            self.b.begin_if(is_here);
            arms.push(build(&mut self.b, space));
            self.b.begin_else();
        }
        let mut results = build(&mut self.b, Space::Global);
        while let Some(arm) = arms.pop() {
            self.b.end_if();
            results =
                arm.into_iter().zip(results).map(|(then, other)| self.b.phi(then, other)).collect();
        }
        results
    }

    /// Loads a scalar or a vector.
    pub fn load_at(&mut self, address: Address, ty: Type, align: u32) -> Values {
        self.load_vector(address, ty, Manner::aligned(align))
    }

    pub fn store_at(&mut self, address: Address, components: &[Value], align: u32) {
        self.store_vector(address, components, Manner::aligned(align));
    }

    fn load_vector(&mut self, address: Address, ty: Type, manner: Manner) -> Values {
        self.in_space(address, manner, |b, memory, start| {
            let mut components = Values::new();
            for at in (0..ty.bytes()).step_by(MAX_ACCESS_BYTES as usize) {
                let count = (ty.bytes() - at).min(MAX_ACCESS_BYTES) / ty.element().bytes();
                let offset = b.iadd_imm(start, at.into());
                let loaded = b.load(ty.with_components(count), memory, Value::NONE, offset);
                components.extend(b.components(loaded));
            }
            components
        })
    }

    fn store_vector(&mut self, address: Address, components: &[Value], manner: Manner) {
        let count = MAX_ACCESS_BYTES / self.b.ty(components[0]).bytes();
        self.in_space(address, manner, |b, memory, start| {
            for (index, chunk) in (0..).zip(components.chunks(count as usize)) {
                let (offset, value) =
                    (b.iadd_imm(start, index * u64::from(MAX_ACCESS_BYTES)), b.vector(chunk));
                b.store(memory, Value::NONE, offset, value);
            }
            Values::new()
        });
    }

    /// The scalars, vectors, pointers and handles in a type, each with its offset.
    fn leaves(&mut self, ty: TypeRef) -> Result<SmallVec<[(u32, TypeRef); 2]>> {
        self.spend(self.types[ty].parts as usize)?;
        let (mut leaves, mut work) =
            (SmallVec::new(), SmallVec::<[_; 4]>::from_elem((0u32, ty), 1));
        while let Some((offset, ty)) = work.pop() {
            match self.types[ty].kind {
                Kind::Array { .. } | Kind::Struct { .. } => {
                    for index in (0..self.types.part_count(ty)).rev() {
                        let (part, within) = self.types.part_offset(ty, index)?;
                        work.push((offset.saturating_add(within), part));
                    }
                }
                Kind::Scalar | Kind::Vector { .. } | Kind::Address { .. } => {
                    leaves.push((offset, ty))
                }
                Kind::Image(_) | Kind::Sampler | Kind::Event => leaves.push((offset, ty)),
                _ => return Err(MISMATCH),
            }
        }
        Ok(leaves)
    }

    /// What a value is in memory: the components of each leaf, and its offset.
    pub(super) fn stored_parts(
        &mut self,
        ty: TypeRef,
        mut scalars: &[Value],
    ) -> Result<SmallVec<[(u32, Values); 1]>> {
        let mut parts = SmallVec::new();
        for (offset, leaf) in self.leaves(ty)? {
            let own = scalars.split_off(..self.types[leaf].scalars as usize).ok_or(MISMATCH)?;
            let stored = match self.types[leaf] {
                info if info.scalar == Type::BOOL => {
                    own.iter().map(|&it| self.b.bool_to_int(Type::B8, it)).collect()
                }
                info if matches!(info.kind, Kind::Address { .. }) => {
                    let (class, pointee) = self.pointer_type(leaf)?;
                    Values::from_elem(
                        self.address_to_integer(Address::from_scalars(class, pointee, own)),
                        1,
                    )
                }
                _ => Values::from_slice(own),
            };
            parts.push((offset, stored));
        }
        Ok(parts)
    }

    fn load_value(&mut self, address: Address, manner: Manner) -> Result<Values> {
        let mut scalars = Values::new();
        for (offset, leaf) in self.leaves(address.pointee)? {
            let (info, at) = (self.types[leaf], self.advanced_by(address, offset));
            let loaded =
                self.load_vector(at, stored_type(info.scalar, info.scalars), manner.after(offset));
            match self.pointer_type(leaf) {
                Ok((class, pointee)) => {
                    scalars.extend(self.integer_to_address(class, pointee, loaded[0]).scalars())
                }
                _ if info.scalar == Type::BOOL => {
                    scalars.extend(loaded.into_iter().map(|it| self.b.ine_imm(it, 0)))
                }
                _ => scalars.extend(loaded),
            }
        }
        Ok(scalars)
    }

    /// Loads all that a pointer points to.
    pub(super) fn load_pointee(&mut self, address: Address, align: u32) -> Result<Values> {
        self.load_value(address, Manner::aligned(align))
    }

    pub(super) fn store_pointee(
        &mut self,
        address: Address,
        scalars: &[Value],
        operands: &[u32],
    ) -> Result<()> {
        let manner = Manner::parse(operands, self.types[address.pointee].align).0;
        for (offset, components) in self.stored_parts(address.pointee, scalars)? {
            let at = self.advanced_by(address, offset);
            self.store_vector(at, &components, manner.after(offset));
        }
        Ok(())
    }

    pub(super) fn kernel_memory_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let address = self.address_of(inst.word(if inst.op == Op::Load { 2 } else { 0 })?)?;
        let pointee = self.types[address.pointee];
        match inst.op {
            Op::Load => {
                let scalars =
                    self.load_value(address, Manner::parse(inst.from(3), pointee.align).0)?;
                self.set_result(inst, &scalars)
            }
            Op::Store => {
                let item = self.operand(inst.word(1)?)?;
                let scalars = self.scalars_as(item, address.pointee)?;
                self.store_pointee(address, &scalars, inst.from(2))
            }
            _ => {
                let source = self.address_of(inst.word(1)?)?;
                let (size, operands, natural) = match inst.op {
                    Op::CopyMemory => {
                        (self.b.u64(pointee.size.into()), inst.from(2), pointee.align)
                    }
                    _ => (self.integer(inst.word(2)?)?, inst.from(3), 1),
                };
                let (writing, rest) = Manner::parse(operands, natural);
                let reading =
                    if rest.is_empty() { writing } else { Manner::parse(rest, natural).0 };
                self.copy_bytes([(address, writing), (source, reading)], size)
            }
        }
    }

    /// Copies `size` bytes to the first address from the second.
    pub(super) fn copy_aligned(
        &mut self,
        ends: [Address; 2],
        size: Value,
        align: u32,
    ) -> Result<()> {
        self.copy_bytes(ends.map(|end| (end, Manner::aligned(align))), size)
    }

    fn copy_bytes(&mut self, ends: [(Address, Manner); 2], size: Value) -> Result<()> {
        let align = ends[0].1.after(0).align.min(ends[1].1.after(0).align);
        self.copy_in_pieces(size, align, |reader, piece| {
            let [(to, writing), (from, reading)] = ends.map(|(address, manner)| {
                let start = piece.start.get().map_or(address, |it| reader.advanced(address, it));
                (reader.advanced_by(start, piece.offset), manner.after(piece.granule))
            });
            let components = reader.load_vector(from, piece.ty, reading);
            reader.store_vector(to, &components, writing);
        })
    }

    /// Does the access of an atomic instruction, and gives the old value.
    pub fn atomic_at(
        &mut self,
        address: Address,
        op: Op,
        atomic: AtomicOp,
        [value, expected]: [Value; 2],
    ) -> Value {
        let ty = self.b.ty(value);
        let manner = Manner { align: ty.bytes(), access: Access::COHERENT | Access::VOLATILE };
        let old = self.in_space(address, manner, |b, memory, at| {
            let whole = Memory { atomic: AtomicOp::Exchange, ..memory };
            let old = match op {
                Op::AtomicLoad => b.load(ty, whole, Value::NONE, at),
                Op::AtomicStore | Op::AtomicFlagClear => {
                    b.store(whole, Value::NONE, at, value);
                    value
                }
                // OpenCL leaves an atomic on private memory undefined.
                _ if memory.space == Space::Scratch => b.undef(ty),
                _ => b.op(
                    Ir::Atomic,
                    ty,
                    &[Value::NONE, at, value, expected],
                    Memory { atomic, ..memory },
                ),
            };
            Values::from_elem(old, 1)
        });
        old[0]
    }
}
