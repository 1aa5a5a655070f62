//! The shared SSA IR. It knows nothing of AMD, Vulkan or OpenCL.
//!
//! # One flat list
//!
//! A [`Shader`] has one [`Body`]. A front end inlines calls as it reads, or writes a [`Module`] of functions,
//! which is inlined for it; if its control flow is a graph, [`structure`] turns that into ifs and loops.
//! A body is a list of [`Inst`]s in
//! program order, and a [`Value`] is the index of the instruction that computes it, so facts about
//! values live in plain vectors and definitions precede uses. Nothing is edited in place. A pass
//! reads one body and writes the next through a [`Builder`], which folds constants, applies the
//! algebraic rules and numbers values as it goes; [`rewrite`] does that for lowering passes.
//!
//! The control-flow tree is written into the same list, in pre-order, so no pass recurses:
//!
//! ```text
//! if %c              loop
//!   ...                %i = loop_phi %first, %next
//! else                 if %done
//!   ...                  break
//! end_if               else
//! %v = phi %a, %b      end_if
//!                      %next = ...
//!                    end_loop
//!                    %last = exit_phi %i         one operand for each break, in order
//! ```
//!
//! # What a consumer meets after [`optimize`]
//!
//! - **Control flow** is `If`/`Else`/`EndIf` (all three, always) and `Loop`/`EndLoop`. The end of a
//!   loop's body is its only back edge. `Break` leaves the innermost loop, and is the last
//!   instruction of an arm or of a loop's body. There is no continue, return, switch or call: they
//!   have become ifs and flags, and every lane that is not terminated reaches the end of the list.
//! - **Scopes are lexical.** A value is used only inside the arm or loop that defines it, and leaves
//!   through a `Phi` or an `ExitPhi`. The operand for an arm that breaks is `Undef`. Phis are scalar
//!   and come directly after their marker ([`Body::phis`]).
//! - **`Const` and `Undef` have no place.** They may stand anywhere before their first use, even among
//!   phis or after a `Break`, and are valid in every scope. [`Value::NONE`] is an absent operand.
//! - **Types** are only a width (1, 8, 16, 32 or 64) and a count. Arithmetic is scalar. Memory and image
//!   operations take and give vectors, which `Vector` builds and `Extract` takes apart.
//! - **Discard** is `Demote` or `Terminate`, with a condition. Neither is control flow in the list.
//! - **Inputs and outputs** are scalar, 32 bits wide or boolean, and name a constant [`Io`]; only the vertex
//!   index is an operand. Each output is stored once, at the top level, at the end. A geometry shader
//!   stores its outputs directly before each `EmitVertex`. Only tessellation control and mesh
//!   shaders store those of their vertices and primitives anywhere, and read them back.
//! - **Memory** is `Load`, `Store` and `Atomic` at an explicit byte offset in a [`Space`]: never booleans, and
//!   at most 16 bytes, or 64 from constant memory. A buffer is named by an index into
//!   [`Shader::resources`] in the immediate, with the array element as an operand.
//! - **Images and samplers** are operands, and each is directly a `Handle`, which nothing else reads.
//! - **An acceleration structure** is its address. A `Load` of 64 bits from its resource gives that.
//! - **A workgroup's size** is [`Shader::workgroup_size`], or else whatever each launch gives.
//! - **Locals are gone.** They became SSA values, [`Space::Constant`] tables or [`Space::Scratch`].
//!
//! Before `optimize`, a body may also hold `BeginLocals`, `LoadLocal` and `StoreLocal`, and may use a value
//! after the scope that defines it has ended, meaning the one that the lane computed last. Handles may
//! pass through locals, phis, selects and memory, and may name buffers too ([`Memory::BY_HANDLE`]).

#![forbid(unsafe_code)]

mod body;
mod build;
mod dot;
pub mod eval;
pub mod immediate;
mod interpret;
mod io;
mod matrix;
mod memory;
mod module;
mod op;
pub mod opt;
mod ray;
mod rewrite;
mod rounding;
mod shader;
mod site;
pub mod structure;
mod text;
mod types;
mod validate;

pub use body::{Body, Flags, Inst, Local, LocalArray, Locals, Value};
pub use build::{Builder, Values};
pub use dot::PackedDot;
pub use interpret::{Dispatch, InterpretError, interpret};
pub use io::{Interpolation, Io, NumberKind, Sampling, Slot};
pub use matrix::{Factor, Factors, MATRIX_SIDE, MatrixLayout, Role};
pub use memory::{
    Access, AtomicOp, Barrier, Dimension, Image, ImageOperands, Memory, ReduceOp, Reduction, Scope,
    Space,
};
pub use module::{Allocation, Function, Home, InlineError, Module, Variable};
pub use op::{Class, Divergence, Effect, Op, OpInfo, Signature};
pub use opt::{
    MAX_INSTRUCTIONS, SEGMENT_MARGIN, TooLarge, optimize, optimize_kernel, remove_dead_code,
    resolve_handles,
};
pub use ray::{
    BACK_FACE, FRONT_FACE, Found, HIT_ATTRIBUTES, Ray, RayField, RayFlags, RayProperty, Verdict,
};
pub use rewrite::{Source, rewrite};
pub use rounding::{Direction, Rounding};
pub use shader::{
    DepthLayout, FloatControls, FragmentModes, GeometryModes, Interlock, Primitive, QuadShape,
    Resource, ResourceKind, Shader, Spacing, Stage, TessellationModes, XfbOutput,
};
pub use site::{Line, Object, Robustness, Site, SiteLevel, Sources};
pub use text::{ParseError, parse};
pub use types::Type;
pub use validate::{ValidationError, validate};
