//! The instruction set OpenCL.std.
//!
//! Its functions of floats meet the bounds of "Relative Error as ULPs" and give the results of "Edge Case
//! Behavior" in the OpenCL C specification. Single-precision denormals may be flushed. [`functions`] says
//! which are written out here, and which are calls of libclc.

pub(super) mod exact;
mod exponential;
mod functions;
mod gamma;
mod geometry;
mod library;
mod precision;
pub(super) mod remainder;
mod trigonometry;
mod vectors;

use spirv::OpenclStd100Op as Cl;

use crate::alu::Class;
use crate::error::Result;
use crate::reader::Reader;
use crate::words::Instruction;

/// The word of an extended instruction that holds its first operand.
const FIRST: usize = 4;

impl Reader<'_> {
    pub(super) fn opencl_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        let op = Cl::from_u32(inst.word(3)?).ok_or_else(|| inst.unsupported())?;
        if let Some((arity, compute)) = crate::integer_functions::rule(op) {
            return self.componentwise(inst, FIRST, (Class::Integer, arity, compute));
        }
        let results = match op {
            Cl::printf => return self.printf(inst),
            // A hint, and the chip has no instruction for it.
            Cl::prefetch => return Ok(()),
            Cl::vstoren
            | Cl::vstore_half
            | Cl::vstore_half_r
            | Cl::vstore_halfn
            | Cl::vstore_halfn_r
            | Cl::vstorea_halfn
            | Cl::vstorea_halfn_r => return self.vector_store(inst, op),
            Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => {
                self.vector_load(inst, op)?
            }
            Cl::shuffle => self.shuffle_components(inst, 1)?,
            Cl::shuffle2 => self.shuffle_components(inst, 2)?,
            Cl::select | Cl::bitselect => self.select_components(inst, op)?,
            Cl::cross
            | Cl::distance
            | Cl::length
            | Cl::normalize
            | Cl::fast_distance
            | Cl::fast_length
            | Cl::fast_normalize => self.kernel_geometry(inst, op)?,
            _ => self.float_function(inst, op)?,
        };
        self.set_result(inst, &results)
    }
}
