//! Ray tracing.

pub mod build;
pub mod deferred;
pub mod structure;
