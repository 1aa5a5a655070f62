//! From exported vertices to covered samples: clipping, set-up and scan conversion.
//!
//! Only `decode` reads registers.

mod bias;
mod clip;
mod coverage;
mod decode;
mod rate;
pub mod recorded;
mod scan;
mod setup;
mod shape;
mod stipple;
mod viewport;

pub use coverage::{BLOCK, Coverage, IN_BLOCK, MAX_SAMPLES, QUAD_STARTS};
pub use rate::{Rate, RateCoding};
pub use scan::{ScanState, Scanner};
pub use setup::{ProjectedWave, Setup};
pub use shape::{Face, Plane, Rect, Shape};
pub use stipple::StippleCounter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Point,
    Line,
    Triangle,
    Rectangle,
}

impl Kind {
    pub fn vertices(self) -> usize {
        match self {
            Kind::Point => 1,
            Kind::Line => 2,
            Kind::Triangle | Kind::Rectangle => 3,
        }
    }
}

/// What a shader's position exports say about one vertex.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vertex {
    pub position: [f32; 4],
    /// Clip and cull distances.
    pub distances: [f32; 8],
    pub point_size: f32,
    pub layer: u16,
    pub viewport: u8,
}
