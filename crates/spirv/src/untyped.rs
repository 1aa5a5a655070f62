//! Untyped pointers, where each instruction says what the memory holds.
//!
//! Such a pointer keeps the type that it was last given, and takes another wherever an instruction names one.
//! Only memory with an explicit layout can be seen as two types, and there an access is just bytes at an offset.

use scoria_ir::{Memory, Space, Type, Value};

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};

/// One side of a copy of bytes, as the operands of its first access.
#[derive(Clone, Copy)]
struct Bytes {
    memory: Memory,
    element: Value,
    offset: Value,
}

impl Pointer {
    fn has_explicit_layout(&self) -> bool {
        use Space::*;
        matches!(self.base, Base::Memory(Buffer | PushConstant | Shared | Global, _))
    }
}

impl Reader<'_> {
    /// Makes a pointer point at another type.
    pub fn reinterpret(&self, pointer: &mut Pointer, ty: TypeRef) -> Result<()> {
        if pointer.ty == ty {
            return Ok(());
        }
        let may_differ = pointer.has_explicit_layout() || matches!(pointer.base, Base::Texel(_));
        ensure(may_differ, Problem::Invalid("that memory has only one type"))?;
        let is_vector = |ty| matches!(self.types[ty].kind, Kind::Vector { .. });
        pointer.row_major &=
            self.types[ty].holds_matrices || (is_vector(ty) && is_vector(pointer.ty));
        pointer.ty = ty;
        Ok(())
    }

    /// Gives an untyped pointer the type of what is loaded or stored through it.
    #[inline]
    pub fn settle_type(&self, pointer: &mut Pointer, ty: TypeRef) -> Result<()> {
        if pointer.is_untyped { self.reinterpret(pointer, ty) } else { Ok(()) }
    }

    /// `OpCopyMemorySized`, whose two ranges do not overlap.
    pub fn copy_sized(
        &mut self,
        mut target: Pointer,
        mut source: Pointer,
        size: Value,
    ) -> Result<()> {
        let known = self.b.as_const(size).map(|size| size as u32);
        if !(target.has_explicit_layout() && source.has_explicit_layout()) {
            // A variable with no layout has no bytes to tell apart, so it can only be copied whole.
            let ty = if target.has_explicit_layout() { source.ty } else { target.ty };
            let info = &self.types[ty];
            ensure(known == Some(info.size) || known == Some(info.explicit_size), MISMATCH)?;
            self.reinterpret(&mut target, ty)?;
            self.reinterpret(&mut source, ty)?;
            let item = self.load_item(source)?;
            return self.store_item(target, item);
        }
        let ends = [self.bytes_at(&target, true)?, self.bytes_at(&source, false)?];
        let align = ends[0].memory.align.min(ends[1].memory.align);
        self.copy_in_pieces(size, align.into(), |reader, piece| {
            let b = &mut reader.b;
            let [to, from] = ends.map(|Bytes { memory, element, mut offset }| {
                if piece.start.is_some() {
                    let start = b.resize_unsigned(b.ty(offset), piece.start);
                    offset = b.iadd(offset, start);
                }
                let align = 1 << (u32::from(memory.align) | piece.granule).trailing_zeros();
                let offset = b.iadd_imm(offset, piece.offset.into());
                Bytes { memory: Memory { align, ..memory }, element, offset }
            });
            let value = b.load(piece.ty, from.memory, from.element, from.offset);
            b.store(to.memory, to.element, to.offset, value);
        })
    }

    fn bytes_at(&mut self, pointer: &Pointer, is_written: bool) -> Result<Bytes> {
        // A typed pointer is aligned for its type, whatever is known of its offset.
        let typed = self.types[pointer.ty].scalar;
        let scalar = if pointer.is_untyped || typed.bits() < 8 { Type::B8 } else { typed };
        let memory = match is_written {
            true => self.writable_memory(pointer, scalar)?,
            false => self.memory(pointer, scalar)?,
        };
        let [element, offset] = self.address(pointer);
        Ok(Bytes { memory, element, offset })
    }
}
