//! From keys to info: the one place where the driver's keys become the compiler's descriptions.

use scoria_binary::VertexBufferSlot;
use scoria_compiler::{
    AttributeInfo, ColorExportInfo, CoverageAlpha, PrologOutputs, PsEpilogInfo, ShaderInfo,
    VsPrologInfo, WaveSize,
};
use scoria_hw::chip::Generation;

use crate::{ColorFlags, PsEpilogKey, StateKey, VertexAttribute, VsPrologKey};

/// All of a [`ShaderInfo`] that follows from the state alone.
pub(crate) fn shader_info(state: &StateKey, generation: Generation) -> ShaderInfo {
    ShaderInfo {
        ps_epilog: ps_epilog_info(&state.ps_epilog, generation),
        has_prolog: state.separate.vs_prolog,
        has_epilog: state.separate.ps_epilog,
        coarse_pixels: state.coarse_pixels,
        multiview: state.multiview,
        sample_shading: state.sample_shading,
        smooth_lines: state.smooth_lines,
        culls_triangles: state.culls_triangles,
        ..ShaderInfo::default()
    }
}

pub(crate) fn wave_size(subgroup_size: u8) -> WaveSize {
    if subgroup_size == 32 { WaveSize::Wave32 } else { WaveSize::Wave64 }
}

/// A bit for each location of which a component is read.
pub(crate) fn locations(outputs: PrologOutputs) -> u64 {
    (0..32)
        .filter(|location| outputs.0 >> (4 * location) & 0xf != 0)
        .map(|location| 1 << location)
        .sum()
}

pub(crate) fn ps_epilog_info(key: &PsEpilogKey, generation: Generation) -> PsEpilogInfo {
    let ColorFlags { dual_source, alpha_to_coverage, alpha_to_one } = key.flags;
    let features = generation.features();
    PsEpilogInfo {
        targets: std::array::from_fn(|target| {
            let (format, clamp) = key.exports[target];
            ColorExportInfo { format, clamp, location: key.moved[target].unwrap_or(target as u8) }
        }),
        dual_source,
        exchanges_sources: dual_source && features.dual_source_targets,
        coverage_alpha: match alpha_to_coverage {
            true if alpha_to_one => CoverageAlpha::Depth,
            true if features.alpha_follows_depth_export => CoverageAlpha::DepthIfExported,
            _ => CoverageAlpha::Color,
        },
        alpha_to_one,
    }
}

/// How to fetch the attributes whose locations are in the mask `read`, and the descriptors that it
/// takes. A binding's attributes share one, unless each needs bounds of its own.
pub(crate) fn vs_prolog_info(
    key: &VsPrologKey,
    read: u64,
    robust: bool,
) -> (VsPrologInfo, Vec<VertexBufferSlot>) {
    let is_read = |attribute: &&VertexAttribute| {
        let locations = (1 << attribute.format.locations()) - 1;
        read.checked_shr(attribute.location).is_some_and(|from_here| from_here & locations != 0)
    };
    let mut slots: Vec<VertexBufferSlot> = Vec::new();
    let mut attributes = Vec::new();
    for attribute in key.attributes().iter().filter(is_read) {
        let &VertexAttribute { location, binding, offset, format, rate } = attribute;
        let slot =
            VertexBufferSlot { binding, element_bytes: offset.saturating_add(format.bytes()) };
        let shared = slots
            .iter()
            .position(|known| if robust { *known == slot } else { known.binding == binding });
        let descriptor = shared.unwrap_or_else(|| {
            slots.push(slot);
            slots.len() - 1
        });
        slots[descriptor].element_bytes = slots[descriptor].element_bytes.min(slot.element_bytes);
        let alignment = alignment(key, attribute);
        attributes.push(AttributeInfo {
            location,
            descriptor: descriptor as u32,
            offset,
            format,
            rate,
            alignment,
        });
    }
    (VsPrologInfo { attributes }, slots)
}

/// Each attribute of a binding is aligned, and so says something of the alignment of the others.
fn alignment(key: &VsPrologKey, attribute: &VertexAttribute) -> u32 {
    if key.unaligned_bindings.checked_shr(attribute.binding).is_some_and(|bits| bits & 1 != 0) {
        return 1;
    }
    let implied_by = |other: &VertexAttribute| {
        1 << (other.alignment() | attribute.offset.abs_diff(other.offset)).trailing_zeros()
    };
    let neighbours = key.attributes().iter().filter(|other| other.binding == attribute.binding);
    neighbours.map(implied_by).max().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use scoria_hw::format::NumberType;

    use super::*;
    use crate::{VertexFormat, VertexRate};

    /// A position and a colour in one binding, and a second colour in another.
    fn key() -> VsPrologKey {
        let position = VertexFormat::array(3, 32, NumberType::Float);
        let color = VertexFormat::array(4, 8, NumberType::Unorm);
        let attribute = |(location, binding, offset, format)| VertexAttribute {
            location,
            binding,
            offset,
            format,
            rate: VertexRate::Vertex,
        };
        VsPrologKey::new([(0, 0, 0, position), (1, 0, 12, color), (2, 5, 0, color)].map(attribute))
    }

    #[test]
    fn one_key_gives_each_generation_its_own_exports() {
        let flags = ColorFlags { dual_source: true, alpha_to_coverage: true, alpha_to_one: false };
        let target = crate::ColorOutput::new(scoria_hw::format::Format::F8_8_8_8_UNORM);
        let forms = |generation| {
            let info = ps_epilog_info(&PsEpilogKey::new(&[Some(target)], flags), generation);
            (info.exchanges_sources, info.coverage_alpha)
        };
        assert_eq!(forms(Generation::Gfx10_3), (false, CoverageAlpha::Color));
        assert_eq!(forms(Generation::Gfx11), (true, CoverageAlpha::DepthIfExported));
    }

    #[test]
    fn an_attribute_is_as_aligned_as_its_neighbours_prove() {
        let (info, _) = vs_prolog_info(&key(), 0b110, false);
        assert_eq!(
            info.attributes.iter().map(|attribute| attribute.alignment).collect::<Vec<_>>(),
            [4, 1]
        );
    }

    #[test]
    fn robust_attributes_get_bounds_of_their_own() {
        let slots = |robust| {
            vs_prolog_info(&key(), 0b011, robust)
                .1
                .iter()
                .map(|slot| slot.element_bytes)
                .collect::<Vec<_>>()
        };
        assert_eq!((slots(false), slots(true)), (vec![12], vec![12, 16]));
    }
}
