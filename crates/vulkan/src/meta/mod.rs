//! The commands that the recorder carries out as meta operations: copies, fills, clears, blits and
//! resolves. Their regions are translated here.

pub mod attachments;
mod blit;
pub mod buffer;
pub mod clear;
pub mod commands;
pub mod copy;
pub mod indirect;
mod resolves;

pub use attachments::{clear_by_keys, clear_on_load, layer_runs};
pub use resolves::{Resolves, resolve_attachments};
