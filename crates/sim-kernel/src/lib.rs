//! The kernel's side of the amdgpu ioctls: objects, scheduler and reset.
//!
//! A [`File`] is one open render node with a simulated card behind it. It checks arguments as
//! Linux 6.12 does (`amdgpu_gem.c`, `amdgpu_cs.c`, `amdgpu_ctx.c`, `drm_syncobj.c`) and answers with
//! the same error numbers. What Linux has and we do not model is refused with a line on standard
//! error. It calls itself amdgpu 3.48, the last version without gang submission.
//!
//! Each ring that a context uses gets a thread, so a submission returns at once. A job that faults
//! is reported on standard error, its fence signals, and its context is lost.

mod context;
mod cs;
mod fence;
mod file;
mod gem;
mod handles;
mod info;
mod options;
mod queue;
mod record;
mod share;
mod syncobj;
mod usage;
mod user;

pub use file::File;
pub use options::{Failure, Options, UnknownWord};
pub use record::Record;
pub use share::dma_buf_size;

/// Writes one report to standard error, in one piece. A closed standard error is not our concern.
pub fn report(message: impl std::fmt::Display) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("scoria-sim: {message}\n").as_bytes());
}

/// Refuses something that Linux would accept.
fn unmodelled(what: impl std::fmt::Display) -> scoria_uapi::Errno {
    report(format_args!("not modelled: {what}"));
    scoria_uapi::Errno::EINVAL
}

/// Fails with `EINVAL` unless `condition` holds.
fn require(condition: bool) -> Result<(), scoria_uapi::Errno> {
    if condition { Ok(()) } else { Err(scoria_uapi::Errno::EINVAL) }
}
