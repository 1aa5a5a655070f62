//! From lowered IR to machine code.

mod options;

pub use options::{Binary, Debug, Error, Options, ScratchArguments, Statistics};
use scoria_ir::Body;

use crate::abi::ArgumentLayout;

/// Compiles a body that holds only what [`amd`](crate::amd) lists.
pub fn compile(_: &Body, _: &ArgumentLayout, _: &Options<'_>) -> Result<Binary, Error> {
    Err(Error::Unsupported("instruction selection".into()))
}
