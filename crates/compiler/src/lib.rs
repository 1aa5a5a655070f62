//! The back end: IR to RDNA machine code.

#![forbid(unsafe_code)]

pub mod abi;
pub mod amd;
pub mod backend;
mod info;
mod user_data;

pub use info::{
    AttributeInfo, ColorExportInfo, CompilerOptions, ExportFormat, HwStage, IntegerClamp,
    MAX_COLOR_TARGETS, PsEpilogInfo, ShaderInfo, VertexChannels, VertexFormat, VertexRate,
    VsPrologInfo,
};
pub use user_data::{UserData, UserSgpr};
