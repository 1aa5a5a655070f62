//! The simulator's shader cores.
//!
//! A shader is decoded once into a [`Program`]: straight runs of steps, each a function pointer with
//! its operands resolved, that work on a whole wave with the host's vector units. Each host thread
//! keeps a [`Group`], presets the registers of its [`Wave`]s as the hardware's launcher would, runs
//! them, and reads what they exported. The cores know no context register.
//!
//! Every memory access completes at once. What `s_waitcnt` would have had to cover is tracked on
//! the side, and `strict` reports a register that is used too early.

mod alu;
mod chance;
mod constant;
mod control;
mod cores;
mod demand;
mod execute;
mod export;
mod group;
mod hazards;
mod interlock;
mod memory;
mod operands;
mod program;
mod registers;
mod stores;
mod unread;
mod unwaited;
mod waits;
mod watchdog;
mod wave;
mod work;

pub use alu::has_recorded_arithmetic;
pub use cores::{Cores, Options};
pub use export::{Exported, Exports};
pub use group::{Group, Kind, Launch};
pub use interlock::Overlap;
pub use memory::Gds;
pub use program::Program;
pub use scoria_isa::{ExportTarget, Message, WaveSize};
pub use watchdog::Watchdog;
pub use wave::{Attribute, Interpolants, Sent, Wave};
