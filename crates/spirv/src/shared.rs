//! The layout of shared memory.
//!
//! Variables are placed when they are first used, so unused ones take no room, and there is never a byte
//! between two of them. One whose size is a multiple of the widest access gets its offset at once. The
//! others follow those, the most aligned first, so their offsets are filled in when reading ends.

use scoria_ir::{Barrier, Body, Memory, Op, Slot, Sources, Space, Type, Value};

use crate::aliasing::Aliasing;
use crate::error::{Problem, Result, ensure};
use crate::memory::MAX_ACCESS_BYTES;
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::TypeRef;

const MAX_SHARED_BYTES: usize = 1 << 20;

/// A variable that waits for its offset.
struct Waiting {
    offset: Value,
    object: u16,
    size: u32,
    align: u32,
    is_zeroed: bool,
}

#[derive(Default)]
pub struct SharedMemory {
    /// Only blocks that are `Aliased` overlap, as in a module with untyped pointers. Otherwise all do.
    pub aliases_are_declared: bool,
    /// The variables are blocks with their own layouts. Those that overlap start at offset 0.
    pub is_explicit: bool,
    /// That is known.
    pub is_settled: bool,
    /// Cooperative matrices move in the widest accesses, so any variable that has room for one is aligned for it.
    pub may_hold_matrices: bool,
    /// The end of the variables that have their offsets, and of those among them that start as zeros.
    placed: u32,
    zeroed: u32,
    waiting: Vec<Waiting>,
    /// Stands for the number of bytes that start as zeros.
    zeroed_bytes: Value,
}

impl SharedMemory {
    /// Fills in what waited, and gives the size of shared memory.
    pub fn finish(mut self, body: &mut Body, sources: &mut Sources) -> u32 {
        let mut fill_in = |unknown: Value, number: u32| {
            if body[unknown].op == Op::LoadLocal {
                body.replace_with_constant(unknown, number.into());
            }
        };
        self.waiting.sort_by_key(|variable| std::cmp::Reverse(variable.align));
        for variable in self.waiting {
            let offset = self.placed.next_multiple_of(variable.align);
            fill_in(variable.offset, offset);
            sources.place_object(variable.object, offset, variable.size);
            self.placed = offset + variable.size;
            self.zeroed = if variable.is_zeroed { self.placed } else { self.zeroed };
        }
        fill_in(self.zeroed_bytes, self.zeroed);
        self.placed.max(self.zeroed.next_multiple_of(4))
    }
}

impl Reader<'_> {
    /// A number that nothing can be folded with until it is filled in.
    fn unknown_number(&mut self) -> Value {
        let local = self.b.local(Type::B32, 1);
        self.b.get(local)
    }

    pub fn shared_variable(
        &mut self,
        ty: TypeRef,
        aliasing: Aliasing,
        object: u16,
        is_zeroed: bool,
    ) -> Result<Pointer> {
        self.require_workgroups()?;
        let info = self.types[ty];
        self.shared.is_explicit |= self.decorations.of(info.id).block;
        self.shared.is_settled = true;
        let size = if self.shared.is_explicit { info.explicit_size } else { info.size };
        let overlaps = self.shared.is_explicit
            && (aliasing == Aliasing::Declared || !self.shared.aliases_are_declared);
        let before = if overlaps { 0 } else { self.shader.shared_size };
        self.shader.shared_size = self.shader.shared_size.max(before.saturating_add(size));
        let fits = self.shader.shared_size as usize <= MAX_SHARED_BYTES;
        ensure(fits, Problem::Limit("bytes of shared memory", MAX_SHARED_BYTES))?;
        let mut pointer = Pointer { object, ..Pointer::new(ty, Base::Memory(Space::Shared, 0)) };
        let mut align = 1 << (size | MAX_ACCESS_BYTES).trailing_zeros();
        if self.shared.is_explicit {
            align = info.align.max(align);
        }
        // A block that stands apart must wait until the size of those that overlap is known.
        if overlaps || (!self.shared.is_explicit && align == MAX_ACCESS_BYTES) {
            pointer.offset = if overlaps { 0 } else { self.shared.placed };
            self.shader.sources.place_object(object, pointer.offset, size);
            let (shared, end) = (&mut self.shared, pointer.offset + size);
            shared.placed = shared.placed.max(end);
            shared.zeroed = shared.zeroed.max(if is_zeroed { end } else { 0 });
        } else {
            if self.shared.may_hold_matrices && size >= MAX_ACCESS_BYTES {
                align = MAX_ACCESS_BYTES;
            }
            (pointer.dynamic, pointer.granule) = (self.unknown_number(), align);
            self.shared.waiting.push(Waiting {
                offset: pointer.dynamic,
                object,
                size,
                align,
                is_zeroed,
            });
        }
        Ok(pointer)
    }

    /// Clears shared memory up to the end of the last variable that will turn out to have an initializer.
    pub fn zero_shared_memory(&mut self) {
        let lanes = self.shader.invocations().expect("a Vulkan shader has a workgroup size");
        self.shared.zeroed_bytes = self.unknown_number();
        let lane = self.b.built_in(Slot::LocalInvocationIndex, 0);
        let first = self.b.imul_imm(lane, 4);
        let offset = self.b.local(Type::B32, 1);
        self.b.set(offset, first);
        self.b.begin_loop();
        let now = self.b.get(offset);
        let done = self.b.uge(now, self.shared.zeroed_bytes);
        self.b.break_if(done);
        let zero = self.b.u32(0);
        self.b.store(Memory::new(Space::Shared), Value::NONE, now, zero);
        let next = self.b.iadd_imm(now, u64::from(lanes) * 4);
        self.b.set(offset, next);
        self.b.end_loop();
        self.b.barrier(Barrier::workgroup());
    }
}
