//! Pipelines from pieces that were compiled apart: two halves, a vertex prolog and a pixel epilog.
//!
//! Each piece has its own code and description. The little that depends on more than one piece is
//! settled in a [`Joint`]: it gives each wave the VGPRs that its parts need, and routes each input of
//! the fragment shader to the parameter that holds the same varying.

use scoria_compiler::{
    Launch, ParameterInfo, ParameterSource, PixelAttribute, PixelExports, ShaderPart, SiteTable,
};
use scoria_hw::pm4::Site;
use scoria_ir::Slot;
use smallvec::SmallVec;

use crate::{Binary, Pipeline, VertexBufferSlot};

/// What a pipeline that is not complete needs of the pieces that it will be joined with.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Interface {
    /// If a prolog must go first: the attribute components that it fetches.
    pub prolog_outputs: Option<u128>,
    /// If an epilog must follow: the outputs that it is given, and whether it must export even none.
    pub epilog_inputs: Option<(u64, bool)>,
    /// For a half: the parameters that it exports or reads.
    pub parameters: Vec<Parameter>,
    /// For a geometry half: the slot of its first parameter.
    pub first_slot: u8,
    pub is_half: bool,
    /// The prolog must keep each attribute within bounds.
    pub robust_attributes: bool,
    /// If a checker is to watch the prolog: whether the application has asked for robust attributes.
    pub checked_attributes: Option<bool>,
}

/// Four components of one varying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Parameter {
    /// The kind of varying, and its location or which four of its components these are.
    name: (u8, u8),
    per_primitive: bool,
}

impl Parameter {
    pub fn of(info: &ParameterInfo) -> Parameter {
        let (slot, location, component) =
            info.components.into_iter().flatten().next().unwrap_or_default();
        Parameter {
            name: (slot as u8, location + component / 4),
            per_primitive: info.source == ParameterSource::Primitive,
        }
    }
}

impl Interface {
    /// Whether the pipeline can run as it is.
    pub fn is_complete(&self) -> bool {
        !self.is_half && self.prolog_outputs.is_none() && self.epilog_inputs.is_none()
    }

    /// For a fragment half. The geometry half must have been compiled to supply it.
    pub fn reads_primitive_id(&self) -> bool {
        self.parameters.iter().any(|parameter| parameter.name.0 == Slot::PrimitiveId as u8)
    }
}

/// A compiled prolog or epilog.
#[derive(Debug, PartialEq)]
pub struct Part {
    /// It must start on 256 bytes.
    pub code: Vec<u32>,
    /// For a prolog: the descriptors that it fetches through.
    pub vertex_buffers: Vec<VertexBufferSlot>,
    sites: SiteTable,
    vgprs: u32,
    exports: PixelExports,
}

impl Part {
    pub fn new(part: ShaderPart, vertex_buffers: Vec<VertexBufferSlot>) -> Part {
        let ShaderPart { binary, exports, sites } = part;
        Part { code: binary.code, vertex_buffers, sites, vgprs: binary.vgprs, exports }
    }

    /// What to tell a checker about the code, once that is at `address`.
    pub fn sites_at(&self, address: u64) -> impl Iterator<Item = Site<'_>> {
        self.sites.watched(address)
    }
}

/// What a pipeline or a half learns from the pieces that it is joined with. Each field is `None` if
/// the piece has left nothing of the kind open.
pub struct Joint<'a> {
    pub piece: &'a Pipeline,
    /// The VGPRs of its first stage, prolog and all.
    pub prolog_vgprs: Option<u32>,
    /// The VGPRs of its pixel stage, epilog and all, and what the epilog exports.
    pub epilog: Option<(u32, PixelExports)>,
    /// Those of its pixel stage, led to the geometry half's parameters.
    pub attributes: Option<SmallVec<[PixelAttribute; 32]>>,
}

impl<'a> Joint<'a> {
    /// `geometry` is the other half, if `piece` is a fragment half.
    pub fn new(
        piece: &'a Pipeline,
        geometry: Option<&Pipeline>,
        prolog: Option<&Part>,
        epilog: Option<&Part>,
    ) -> Joint<'a> {
        let vgprs = |main: &Binary, part: &Part| main.description.vgprs.max(part.vgprs);
        let (first, last) = (&piece.shaders[0], &piece.shaders[piece.shaders.len() - 1]);
        let attributes = match (geometry, &last.description.launch) {
            (Some(geometry), Launch::Pixel(launch)) => {
                Some(route(&geometry.interface, &piece.interface, &launch.attributes))
            }
            _ => None,
        };
        Joint {
            piece,
            prolog_vgprs: prolog.map(|prolog| vgprs(first, prolog)),
            epilog: epilog.map(|epilog| (vgprs(last, epilog), epilog.exports)),
            attributes,
        }
    }
}

/// Leads each attribute of a fragment half to the parameter that has its varying. By itself, the
/// half has its parameters in their order, and takes from the primitive all that may come from there.
fn route(
    geometry: &Interface,
    fragment: &Interface,
    attributes: &[PixelAttribute],
) -> SmallVec<[PixelAttribute; 32]> {
    let exported = &geometry.parameters;
    let mut wanted = fragment.parameters.iter();
    // No attribute of the vertices may follow one of the primitive, not even one that is unwritten.
    let mut is_primitives = false;
    let lead = |&attribute: &PixelAttribute| {
        let PixelAttribute::Parameter { mut source, .. } = attribute else { return attribute };
        let name = wanted.next().map(|parameter| parameter.name);
        let found = exported.iter().position(|parameter| Some(parameter.name) == name);
        if source == ParameterSource::Primitive {
            is_primitives |= found.is_some_and(|index| exported[index].per_primitive);
            source = if is_primitives { source } else { ParameterSource::Flat };
        }
        match found {
            Some(index) => {
                PixelAttribute::Parameter { slot: geometry.first_slot + index as u8, source }
            }
            None => PixelAttribute::Unwritten(source),
        }
    };
    attributes.iter().map(lead).collect()
}
