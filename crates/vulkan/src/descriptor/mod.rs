//! Descriptors. A set is a range of GPU memory that holds hardware descriptors at the offsets which
//! `scoria_pipeline` lays out; binding it puts its address in a user-data register.

pub mod buffer;
mod contents;
pub mod heap;
pub mod layout;
pub mod limits;
pub mod mapping;
pub mod pool;
pub mod push;
pub mod set;
pub mod template;
