//! Shaders to binaries: descriptor lowering, stage linking and cache keys.
//!
//! A [`PipelineKey`] holds all that changes a pipeline's code. [`Compiler::compile`] translates its
//! shaders, links them, turns the key into the compiler's plain descriptions, and compiles each
//! hardware stage into a [`Pipeline`].

#![forbid(unsafe_code)]

mod binary;
mod cache;
mod compile;
mod descriptors;
mod info;
mod key;
mod layout;
mod link;
mod separate;
mod statistics;
mod ycbcr;

pub use binary::{Binary, OutputPrimitive, Pipeline, VertexBufferSlot};
pub use cache::{Digest, DiskCache, Entry, Module, build_id};
pub use compile::{Capture, Compiler, Error};
pub use key::{
    ColorFlags, ColorTarget, Half, PipelineKey, PsEpilogKey, Separate, StageKey, StateKey,
    VertexAttribute, VsPrologKey,
};
pub use layout::{
    BUFFER_DESCRIPTOR_BYTES, Binding, BindingDesc, DescriptorKind, IMAGE_DESCRIPTOR_BYTES,
    ImmutableSampler, MAX_PUSH_CONSTANT_BYTES, MAX_SET_BYTES, MAX_SETS, PipelineLayout,
    SAMPLER_DESCRIPTOR_BYTES, SET_ALIGNMENT, SetLayout, SetTooLarge, YcbcrConversion, YcbcrModel,
    YcbcrSource,
};
pub use scoria_compiler::{HwStage, UserData, UserSgpr, VertexChannels, VertexFormat, VertexRate};
pub use scoria_hw::regs::Write as RegisterWrite;
pub use scoria_ir::Stage;
pub use separate::{EpilogKey, Interface, Part, PrologKey, joint_registers};
pub use statistics::{Statistic, Statistics};

/// The upper half of the addresses of code, descriptors and uploads.
pub const ADDRESS_HIGH: u32 = 0xffff_8000;
