//! Chips, registers, PM4 packets, descriptors and formats, as typed data.

#![forbid(unsafe_code)]

pub mod chip;
pub mod descriptor;
pub mod format;
