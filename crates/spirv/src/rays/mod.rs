//! Ray tracing: acceleration structures and rays here, and what uses them in the modules.

mod queries;
mod stages;

use scoria_ir::{Access, Memory, Ray, Type, Value};

use crate::error::{MISMATCH, Result};
use crate::pointer::{Base, Pointer};
use crate::reader::{Reader, Shape};
use crate::words::{Id, Instruction};
pub use stages::ray_built_in;

#[derive(Default)]
pub struct Rays {
    /// By the local that stands for each variable of queries, its index in the shader's list.
    queries: rustc_hash::FxHashMap<u32, u16>,
    attributes: Option<Pointer>,
    decision: Option<stages::Decision>,
}

impl Reader<'_> {
    /// As a value, an acceleration structure is its address.
    pub fn load_structure(&mut self, pointer: &Pointer) -> Result<Value> {
        let Base::Resource(resource) = pointer.base else { return Err(MISMATCH) };
        // An address can be in each lane's own registers, so this costs nothing.
        let access = Access::READ_ONLY | Access::NON_UNIFORM;
        let (memory, start) = (Memory { access, ..Memory::buffer(resource) }, self.b.u32(0));
        Ok(self.b.load(Type::B64, memory, pointer.element, start))
    }

    pub fn structure_at_address(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (shape, parts) = self.integers(inst.word(2)?)?;
        let address = match (shape.scalar, &parts[..]) {
            (Type::B64, &[address]) => address,
            (Type::B32, &[low, high]) => self.b.pack(low, high),
            _ => return Err(MISMATCH),
        };
        self.set_result(inst, &[address])
    }

    /// Takes the ids of a structure, flags and a mask, and those of an origin, a start, a direction and an end.
    fn ray(&mut self, [structure, flags, mask]: [Id; 3], course: [Id; 4]) -> Result<Ray> {
        let structure = match self.typed(structure)?.1 {
            &[address] if self.b.ty(address) == Type::B64 => address,
            _ => return Err(MISMATCH),
        };
        let vector = |id| self.shaped(id, Shape::of(Type::B32, 3)).map(|it| [it[0], it[1], it[2]]);
        Ok(Ray {
            structure,
            flags: self.scalar(flags, Type::B32)?,
            cull_mask: self.scalar(mask, Type::B32)?,
            origin: vector(course[0])?,
            t_min: self.scalar(course[1], Type::B32)?,
            direction: vector(course[2])?,
            t_max: self.scalar(course[3], Type::B32)?,
        })
    }
}
