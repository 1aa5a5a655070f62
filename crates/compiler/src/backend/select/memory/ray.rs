//! The instruction that intersects a ray with a node.

use scoria_ir::Value;
use scoria_isa::Opcode;

use super::Accesses;
use crate::abi::File;
use crate::backend::emit::Dwords;
use crate::backend::mir::{Flags, Op, Operand};

impl Accesses<'_, '_> {
    /// Where the encoding takes the ray's vectors as tuples, they are split again afterwards. The parts stand
    /// for the ray from then on, so a loop can keep it in the same registers with no copy.
    pub fn intersect_ray(&mut self, value: Value, args: &[Value]) {
        let descriptor = self.values.scalar_tuple(self.e, args[0]);
        let dwords: Dwords =
            args[1..].iter().flat_map(|&arg| self.values.dwords(arg)).copied().collect();
        let (pointer, extent, line) = (&dwords[..2], &dwords[2..3], &dwords[3..]);
        let is_grouped = self.e.program.isa.features().ray_address_groups;
        let groups = [pointer, extent].into_iter().chain(line.chunks(3));
        let parts = groups.flat_map(|group| group.chunks(if is_grouped { group.len() } else { 1 }));
        // To take the tuples of an earlier intersection instead would keep those alive beside their parts.
        let collect = |part: &[Operand]| match *part {
            [only] => self.e.in_vgpr(only),
            _ => {
                let tuple = self.e.temp(File::Vgpr, part.len() as u32);
                self.e.push(Op::Collect, &[tuple], part);
                tuple
            }
        };
        let address: Dwords = parts.map(collect).collect();

        let mut sources =
            Dwords::from_slice(&[address[0], Operand::UNDEFINED, descriptor, Operand::UNDEFINED]);
        sources.extend_from_slice(&address[1..]);
        let result = self.e.temp(File::Vgpr, 4);
        self.e.emit(Opcode::ImageBvh64IntersectRay, &[result], &sources).flags = Flags::REORDER;
        let mut results = self.e.split(result);
        address.iter().for_each(|&part| results.extend(self.e.split(part)));
        results.remove(4 + pointer.len());
        self.values.set_dwords(value, &results);
    }
}
