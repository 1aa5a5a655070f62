//! Images, their formats and their samplers, as the texture unit sees them.

mod fmask;
mod host;
mod keys;
mod metadata;
mod plane;
mod sampler;
mod texel;

pub(crate) use fmask::FMASK_MODE;
pub use host::{MappedCorner, MappedPlane};
pub(crate) use keys::{ColorClear, KeyBits};
pub(crate) use metadata::{COMPRESSED_128_BYTES, UNCOMPRESSED_256_BYTES};
pub use metadata::{Form, Keys, Metadata};
pub use plane::{Plane, PlaneSize, Tiling};
pub use sampler::Sampler;
pub use texel::Texel;
