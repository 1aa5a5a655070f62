//! SPIR-V to IR.
//!
//! The reader works on the caller's words. One scan takes in the declarations and notes where blocks
//! start; then the entry point is walked along its structured control flow, straight into a builder.
//! On the way, calls are inlined, specialization constants fold, small aggregates fall apart into scalars,
//! and pointers turn into offsets. Nothing recurses, and a bad module is an [`Error`], never a panic.

#![forbid(unsafe_code)]

mod abort;
mod aggregate;
mod aliasing;
mod alu;
mod amd;
mod atomic;
mod built_in;
mod bytes;
mod composite;
mod copy;
mod debug;
mod declarations;
mod decorations;
mod dot;
mod error;
mod explain;
mod flow;
mod formulas;
mod glsl;
mod grammar;
mod handles;
mod heaps;
mod history;
mod image;
mod integer_functions;
mod interface;
pub mod kernel;
mod linear_algebra;
mod matrices;
mod memberwise;
mod memory;
mod modes;
mod opcodes;
mod pointer;
mod rays;
mod reader;
pub mod reflect;
mod shared;
mod stages;
mod subgroup;
mod types;
mod untyped;
mod variables;
mod words;

use scoria_ir::{MatrixLayout, Shader, SiteLevel, Stage};

pub use abort::AbortRecord;
pub use error::{Category, Error, Problem};
pub use heaps::{IMAGE_DESCRIPTOR_BYTES, SMALL_DESCRIPTOR_BYTES};

/// Which shader to take from a module.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub stage: Stage,
    pub entry_point: &'a str,
    /// Pairs of a specialization constant's id and its bits. An array has a pair for every 8 bytes, in order.
    pub specialization: &'a [(u32, u64)],
    pub sites: SiteLevel,
    /// It must be for the size of subgroup that the shader will have.
    pub matrices: MatrixLayout,
}

impl Options<'_> {
    /// The entry point `main`, with no constant specialized.
    pub fn main(stage: Stage) -> Options<'static> {
        let matrices = MatrixLayout::repeated(64);
        Options { stage, entry_point: "main", specialization: &[], sites: SiteLevel::Off, matrices }
    }
}

/// Where Vulkan binds a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BindingPoint {
    pub set: u32,
    pub binding: u32,
    /// The declaration is `NonWritable`.
    pub is_read_only: bool,
    /// It has no set or binding: it is a whole descriptor heap, whose elements are byte offsets.
    pub is_in_heap: bool,
}

impl BindingPoint {
    pub const HEAP: BindingPoint = BindingPoint { is_in_heap: true, ..BindingPoint::new(0, 0) };
    /// The bytes of each heap, as one uniform buffer that has no descriptor.
    pub const RESOURCE_HEAP_BYTES: BindingPoint = BindingPoint { binding: 1, ..BindingPoint::HEAP };
    pub const SAMPLER_HEAP_BYTES: BindingPoint = BindingPoint { binding: 2, ..BindingPoint::HEAP };

    pub const fn new(set: u32, binding: u32) -> BindingPoint {
        BindingPoint { set, binding, is_read_only: false, is_in_heap: false }
    }
}

/// A Vulkan shader.
#[derive(Clone, Debug)]
pub struct BoundShader {
    pub shader: Shader,
    /// One for each of [`Shader::resources`].
    pub bindings: Vec<BindingPoint>,
}

/// Binds the resources in their order, in set 0.
impl From<Shader> for BoundShader {
    fn from(shader: Shader) -> BoundShader {
        let numbers = 0..shader.resources.len() as u32;
        BoundShader {
            bindings: numbers.map(|binding| BindingPoint::new(0, binding)).collect(),
            shader,
        }
    }
}

/// Reads one entry point and optimises it.
pub fn translate(words: &[u32], options: &Options<'_>) -> Result<BoundShader, Error> {
    let mut bound = read(words, options)?;
    scoria_ir::optimize(&mut bound.shader).map_err(|error| Error::new(words, 0, error.into()))?;
    Ok(bound)
}

/// Reads one entry point. The result still needs [`scoria_ir::optimize`].
pub fn read(words: &[u32], options: &Options<'_>) -> Result<BoundShader, Error> {
    let mut reader =
        reader::Reader::new(words, options).map_err(|problem| Error::new(words, 0, problem))?;
    match reader.read() {
        Ok(()) => Ok(reader.finish()),
        Err(problem) => Err(Error::new(words, reader.position, problem)),
    }
}
