//! A device for any API: command streams, queues, images and meta operations. Vulkan and OpenCL
//! only translate to it, and no type of theirs is known here.
//!
//! [`discover`] finds devices, and [`Gpu::open`] opens one. A [`Program`] is compiled code that has
//! been loaded on it. A [`Plane`] of [`Texel`]s is an image, which a [`Sampler`] filters.
//!
//! A [`Recorder`] is the hardware half of a command buffer. Binding and setting only note what
//! changed; a draw or dispatch writes the registers that are out of date, then the waits and cache
//! flushes that barriers asked for, then its own packet. It allocates nothing and takes no lock,
//! except to fetch a new chunk, or a ring that no shader has needed before. An API that binds nothing
//! gives all of a dispatch at once, as a [`Launch`].
//!
//! A [`Queue`] submits recorded streams behind a preamble, which sets every register that no
//! recorder writes. [`Gpu`] holds what they share.
//!
//! The application's memory is an [`Allocation`]. A [`Ledger`] tells a checker what lies where.

mod bindings;
mod border_colors;
mod condition;
mod discovery;
mod dispatch;
mod dma;
mod flush;
mod generated;
mod gpu;
mod graphics;
mod heap;
mod image;
mod launch;
mod launch_registers;
mod ledger;
mod marks;
mod meta;
mod pairs;
mod preamble;
mod prefetch;
mod program;
mod query;
mod queue;
mod rays;
mod recorder;
mod rings;
mod sdma;
mod stream;
mod user_data;

pub use bindings::{BindPoint, VertexBuffer};
pub use border_colors::{CustomBorder, MAX_BORDER_COLORS};
pub use discovery::{Source, discover};
pub use flush::Flush;
pub use generated::{
    Action, ExecutionSet, GENERATED_ALIGNMENT, Pushed, SequenceLayout, Sequences, Templates,
};
pub use gpu::{Family, Gpu};
pub use graphics::{
    ColorTarget, DepthTarget, Draw, IndexBuffer, IndirectDraw, MAX_COARSE_SAMPLES, MeshDraw,
    OutputFormats, STREAMOUT_BUFFERS, StreamoutCounters, Surface, Targets, state,
};
pub use heap::{Block, Heap};
pub use image::{
    Form, Keys, MappedCorner, MappedPlane, Metadata, Plane, PlaneSize, Sampler, Texel, Tiling,
};
pub use launch::Launch;
pub use launch_registers::launch_registers;
pub use ledger::{Allocation, Ledger, ObjectId, ObjectKind};
pub use meta::{BlitBox, Corner, RATE_TILE, ResolveMode, Rows, Subresources, TargetClear};
pub use program::{LoadedPart, Piece, Program};
pub use query::{Counters, QueryKind, QueryPool, ResultForm};
pub use queue::Queue;
pub use rays::{MAX_STACK_BYTES, RayCount, RayProgram, RayTables};
pub use recorder::Recorder;
pub use scoria_binary::Descriptor;
