//! The swizzle mode that the driver gives an image.

use crate::block::Block;
use crate::{Description, Dimension, SwizzleMode};

/// What matters about an image's use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// Read by shaders only.
    Texture,
    /// A texture that should fit at any multiple of 4 KiB.
    PackedTexture,
    /// Written by the colour block or by shaders.
    ColorTarget,
    DepthStencil,
}

/// The best mode for an image, whatever mode its description now has.
///
/// Large blocks spread accesses over all pipes but pad small images, so an image takes the largest
/// block that it fills on every axis. A larger image thus never takes a smaller block. The blocks of
/// 256 bytes are left alone: RADV never uses them, so nothing shows how silicon treats them.
pub fn choose_mode(description: &Description, usage: Usage) -> SwizzleMode {
    use SwizzleMode::*;
    let largest_first: &[SwizzleMode] = match (usage, description.dimension) {
        (Usage::DepthStencil, _) => &[Z64KX],
        _ if description.samples > 1 => &[R64KX],
        _ if description.element_bytes == 12 => &[Linear],
        (_, Dimension::D1) => &[Linear],
        (Usage::ColorTarget, Dimension::D2) => &[R64KX, D4KX],
        (Usage::Texture, Dimension::D2) => &[D64KX, D4KX],
        (Usage::PackedTexture, Dimension::D2) => &[D4KX],
        (Usage::PackedTexture, Dimension::D3) => &[S4KX],
        (_, Dimension::D3) => &[S64KX, S4KX],
    };
    let fills = |&mode: &SwizzleMode| {
        let block = Block::of(&Description { mode, ..*description }).extent_log2();
        description.extent.iter().zip(block).all(|(size, log2)| size >> log2 != 0)
    };
    largest_first.iter().copied().find(fills).unwrap_or(largest_first[largest_first.len() - 1])
}
