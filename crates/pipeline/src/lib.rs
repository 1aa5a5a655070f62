//! Shaders to binaries: descriptor lowering, stage linking and cache keys.

#![forbid(unsafe_code)]

mod binary;
mod key;
mod layout;

pub use binary::{
    Binary, OutputPrimitive, Pipeline, RegisterWrite, Statistic, Statistics, VertexBufferSlot,
};
pub use key::{
    ColorFlags, ColorTarget, PipelineKey, PsEpilogKey, StageKey, StateKey, VertexAttribute,
    VsPrologKey,
};
pub use layout::{
    BUFFER_DESCRIPTOR_BYTES, Binding, BindingDesc, DescriptorKind, IMAGE_DESCRIPTOR_BYTES,
    ImmutableSampler, MAX_PUSH_CONSTANT_BYTES, MAX_SETS, PipelineLayout, SAMPLER_DESCRIPTOR_BYTES,
    SET_ALIGNMENT, SetLayout, SetTooLarge, YcbcrConversion, YcbcrModel, YcbcrSource,
};
pub use scoria_compiler::{HwStage, UserData, UserSgpr, VertexChannels, VertexFormat, VertexRate};

use scoria_hw::chip::Card;

/// The upper half of the addresses of code, descriptors and uploads.
pub const ADDRESS_HIGH: u32 = 0xffff_8000;

/// A stage of the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Vertex,
    TessControl,
    TessEval,
    Geometry,
    Fragment,
    Compute,
}

/// Why a pipeline did not compile.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not supported: {0}")]
    Unsupported(String),
}

/// What to do besides compiling. None of it changes the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capture {
    pub ir: bool,
    pub disassembly: bool,
    /// Run the validators after every pass.
    pub validate: bool,
}

/// Compiles pipelines for one card. It may be shared between threads.
#[derive(Debug)]
pub struct Compiler {
    card: Card,
}

impl Compiler {
    pub const fn new(card: Card) -> Compiler {
        Compiler { card }
    }

    pub fn compile(&self, _key: &PipelineKey, _capture: Capture) -> Result<Pipeline, Error> {
        Err(Error::Unsupported(format!("compiling for {}", self.card.chip.name())))
    }

    /// Compiles shaders that the driver built for itself.
    pub fn compile_ir(
        &self,
        _shaders: Vec<scoria_ir::Shader>,
        _state: &StateKey,
        _capture: Capture,
    ) -> Result<Pipeline, Error> {
        Err(Error::Unsupported(format!("compiling for {}", self.card.chip.name())))
    }
}
