//! The back end: IR to RDNA machine code.
//!
//! [`compile`] takes the shaders that share a hardware stage. It lowers them into one body of
//! [`amd`] operations, hands that to [`backend`], and describes what launching it takes. It
//! knows no register: see [`StageDescription`].

#![forbid(unsafe_code)]

pub mod abi;
mod abilities;
pub mod amd;
pub mod backend;
mod description;
mod float_mode;
mod info;
mod program;
pub mod rays;
mod sites;
mod stage;
mod user_data;
mod wave_size;

pub use abilities::Ability;
pub use description::*;
pub use float_mode::FloatMode;
pub use info::{
    AttributeInfo, ColorExportInfo, CompilerOptions, CoverageAlpha, HwStage, IntegerClamp,
    MAX_COLOR_TARGETS, ParameterInfo, ParameterSource, Place, PsEpilogInfo, ResourceInfo,
    ShaderInfo, VertexChannels, VertexFormat, VertexRate, VsPrologInfo,
};
pub use program::{Error, Part, Program, compile};
pub use scoria_isa::WaveSize;
pub use sites::SiteTable;
pub use stage::{
    EpilogInputs, PrologOutputs, ShaderPart, TessellationInfo, compile_epilog, compile_launcher,
    compile_prolog, compile_traversal, first_parameter_slot,
};
pub use user_data::{
    CullingTable, MeshCounts, MeshOutputRing, StreamCounts, StreamoutTable, TaskRings, UserData,
    UserSgpr,
};
