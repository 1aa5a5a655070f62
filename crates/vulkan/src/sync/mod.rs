//! The objects by which queues and the host wait for each other.

pub mod event;
pub mod fence;
mod payload;
pub mod semaphore;

pub use event::Event;
pub use fence::Fence;
pub use semaphore::Semaphore;
