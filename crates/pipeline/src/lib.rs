//! Vulkan's shaders to binaries: descriptor lowering, stage linking and cache keys.
//!
//! A [`PipelineKey`] holds all that changes a pipeline's code. [`Compiler::compile`] translates its
//! shaders, links them, turns the key into the compiler's plain descriptions, and compiles each
//! hardware stage into a [`Pipeline`].

#![forbid(unsafe_code)]

mod compile;
mod descriptors;
mod heaps;
mod info;
mod key;
mod layout;
mod link;
mod module;
mod parts;
mod ycbcr;

pub use compile::{Compiler, Error};
pub use heaps::{Argument, Backing, Heap, HeapDescriptors, HeapRange, Mapping};
pub use key::{
    ColorFlags, Half, PipelineKey, PsEpilogKey, Separate, StageKey, StateKey, VertexAttribute,
    VsPrologKey,
};
pub use layout::{
    BUFFER_DESCRIPTOR_BYTES, Binding, BindingDesc, DescriptorKind, IMAGE_DESCRIPTOR_BYTES,
    ImmutableSampler, MAX_SET_BYTES, PipelineLayout, SAMPLER_DESCRIPTOR_BYTES, SET_ALIGNMENT,
    SetLayout, SetTooLarge, YcbcrConversion, YcbcrModel, YcbcrSource,
};
pub use module::Module;
pub use parts::{EpilogKey, PrologKey};
pub use scoria_binary::{
    Binary, Capture, ColorOutput, MAX_PUSH_CONSTANT_BYTES, MAX_SETS, Pipeline, Stage,
};
pub use scoria_compiler::backend::Processor;
pub use scoria_compiler::{Ability, VertexChannels, VertexFormat, VertexRate};
pub use scoria_ir::MATRIX_SIDE;
pub use scoria_ir::{Robustness, SiteLevel};
pub use scoria_spirv::AbortRecord;
