//! Image layout: where each element of an image lies in memory.
//!
//! A [`Description`] goes in and a [`Layout`] comes out, with the sizes that a driver needs. These
//! are the same on every chip. An [`Addresser`] finds single elements, which also depends on the
//! chip's generation and on how many memory pipes it has: its [`Swizzling`].
//!
//! An *element* is a texel, or a block of them in a compressed format. A swizzled image is a grid
//! of *blocks* of 256 bytes, 4, 64 or 256 KiB. Within a block, each bit of the address is an XOR of
//! bits of the coordinates: the *equation*.

#![forbid(unsafe_code)]

mod address;
mod block;
mod choice;
mod equation;
mod generation;
mod layout;
mod metadata;
mod sparse;
mod walk;

pub use address::{Addresser, Axis, Flips, Row};
pub use choice::{Usage, choose_mode};
pub use layout::{Description, Dimension, Layout, Level, MAX_LEVELS};
pub use metadata::{Metadata, MetadataKind};
pub use scoria_hw::chip::Swizzling;
pub use scoria_hw::descriptor::SwizzleMode;
pub use sparse::{MipTail, SPARSE_BLOCK_BYTES, sparse_mode};
pub use walk::{Region, Step, VECTOR_BYTES, Walker};

/// Why an image has no layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the image's {0} is out of range")]
    OutOfRange(&'static str),
    #[error("swizzle mode {0:?} cannot hold {1}")]
    WrongMode(SwizzleMode, &'static str),
    #[error("no equation is known for this image in mode {0:?} with GB_ADDR_CONFIG {1:#x}")]
    UnknownEquation(SwizzleMode, u32),
}
