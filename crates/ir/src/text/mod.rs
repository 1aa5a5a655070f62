//! The text form. Printing what was parsed gives the same text, so a bug report is a test file.
//!
//! ```text
//! stage Compute
//! workgroup_size 64 1 1
//! resource StorageBuffer 0 1 1 none          kind, set, binding, count, input attachment
//! %1 = load_input.b32 _ slot=LocalInvocationIndex
//! %2 = ult.b1 %1, 10
//! if %2
//!   %3 = fmul.b16 undef:b16, 0x3c00:b16 !exact
//! else
//! end_if
//! ```
//!
//! Constants stand where they are used, and are 32 bits wide unless they say otherwise. `_` is an absent
//! operand. Properties and fields that have their default are left out. `#` starts a comment.

mod parse;
mod print;
mod properties;

pub use parse::{ParseError, parse};
pub(crate) use print::print_marked;
