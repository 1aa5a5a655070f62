//! The built-in inputs and outputs: the IR's slot for each, or else how it is computed.

use scoria_ir::{Interpolation, Op, Sampling, Slot, Stage, Type, Value};
use spirv::BuiltIn;

use crate::error::{Category, Problem, Result};
use crate::rays::ray_built_in;
use crate::reader::Reader;

/// The slot of a built-in, or none if it is computed from others, and its greatest number of components.
pub fn built_in_slot(built_in: BuiltIn, stage: Stage) -> Result<(Option<Slot>, u32)> {
    use BuiltIn::*;
    if let Some((_, components)) = ray_built_in(built_in).filter(|_| stage.is_ray_tracing()) {
        return Ok((None, components));
    }
    let (slot, components) = match built_in {
        Position => (Slot::Position, 4),
        PointSize => (Slot::PointSize, 1),
        ClipDistance => (Slot::ClipDistance, 8),
        CullDistance => (Slot::CullDistance, 8),
        Layer => (Slot::Layer, 1),
        ViewportIndex => (Slot::ViewportIndex, 1),
        PrimitiveId => (Slot::PrimitiveId, 1),
        VertexIndex => (Slot::VertexIndex, 1),
        InstanceIndex => (Slot::InstanceIndex, 1),
        BaseVertex => (Slot::BaseVertex, 1),
        BaseInstance => (Slot::BaseInstance, 1),
        DrawIndex => (Slot::DrawIndex, 1),
        ViewIndex => (Slot::ViewIndex, 1),
        InvocationId => (Slot::InvocationId, 1),
        PatchVertices => (Slot::PatchVertices, 1),
        TessLevelOuter => (Slot::TessLevelOuter, 4),
        TessLevelInner => (Slot::TessLevelInner, 2),
        TessCoord => (Slot::TessCoord, 3),
        FragCoord => (Slot::FragCoord, 4),
        PointCoord => (Slot::PointCoord, 2),
        FrontFacing => (Slot::FrontFacing, 1),
        SampleId => (Slot::SampleId, 1),
        SamplePosition => (Slot::SamplePosition, 2),
        SampleMask => (Slot::SampleMask, 2),
        FragDepth => (Slot::FragDepth, 1),
        FragStencilRefEXT => (Slot::StencilRef, 1),
        LocalInvocationId => (Slot::LocalInvocationId, 3),
        LocalInvocationIndex => (Slot::LocalInvocationIndex, 1),
        WorkgroupId => (Slot::WorkgroupId, 3),
        NumWorkgroups => (Slot::NumWorkgroups, 3),
        SubgroupId => (Slot::SubgroupId, 1),
        NumSubgroups => (Slot::NumSubgroups, 1),
        SubgroupSize => (Slot::SubgroupSize, 1),
        SubgroupLocalInvocationId => (Slot::SubgroupInvocationId, 1),
        BaryCoordKHR | BaryCoordNoPerspKHR => (Slot::Barycentric, 3),
        BaryCoordSmoothAMD
        | BaryCoordSmoothCentroidAMD
        | BaryCoordSmoothSampleAMD
        | BaryCoordNoPerspAMD
        | BaryCoordNoPerspCentroidAMD
        | BaryCoordNoPerspSampleAMD => (Slot::Barycentric, 2),
        BaryCoordPullModelAMD if stage == Stage::Fragment => return Ok((None, 3)),
        FullyCoveredEXT => (Slot::FullyCovered, 1),
        ShadingRateKHR | PrimitiveShadingRateKHR => (Slot::ShadingRate, 1),
        PrimitivePointIndicesEXT | PrimitiveLineIndicesEXT | PrimitiveTriangleIndicesEXT => {
            (Slot::PrimitiveIndices, 3)
        }
        CullPrimitiveEXT => (Slot::CullPrimitive, 1),
        GlobalInvocationId | WorkgroupSize => return Ok((None, 3)),
        HelperInvocation | DeviceIndex => return Ok((None, 1)),
        SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
            return Ok((None, 4));
        }
        _ => return Err(Problem::Missing(Category::BuiltIn, built_in as u32)),
    };
    Ok((Some(slot), components))
}

/// AMD's barycentrics say in their names where they are taken.
pub fn sampling_of(built_in: BuiltIn) -> Sampling {
    use BuiltIn::*;
    match built_in {
        BaryCoordSmoothCentroidAMD | BaryCoordNoPerspCentroidAMD => Sampling::Centroid,
        BaryCoordSmoothSampleAMD | BaryCoordNoPerspSampleAMD => Sampling::Sample,
        _ => Sampling::Center,
    }
}

/// The interpolation of a barycentric built-in, and the first vertex whose weight it has.
pub fn barycentric(built_in: BuiltIn) -> Option<(Interpolation, u32)> {
    use BuiltIn::*;
    Some(match built_in {
        BaryCoordKHR => (Interpolation::Smooth, 0),
        BaryCoordNoPerspKHR => (Interpolation::NoPerspective, 0),
        BaryCoordSmoothAMD | BaryCoordSmoothCentroidAMD | BaryCoordSmoothSampleAMD => {
            (Interpolation::Smooth, 1)
        }
        BaryCoordNoPerspAMD | BaryCoordNoPerspCentroidAMD | BaryCoordNoPerspSampleAMD => {
            (Interpolation::NoPerspective, 1)
        }
        _ => return None,
    })
}

pub fn is_boolean(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(built_in, FrontFacing | HelperInvocation | FullyCoveredEXT | CullPrimitiveEXT)
}

impl Reader<'_> {
    pub fn computed_built_in(&mut self, built_in: BuiltIn, ty: Type, axis: u8) -> Value {
        if let Some((property, _)) = ray_built_in(built_in) {
            return self.ray_property(property, axis);
        }
        match built_in {
            BuiltIn::GlobalInvocationId => {
                self.b.global_invocation_id(self.shader.workgroup_size, axis)
            }
            BuiltIn::BaryCoordPullModelAMD => self.pull_model(axis),
            BuiltIn::WorkgroupSize => self.b.workgroup_size(self.shader.workgroup_size, axis),
            BuiltIn::HelperInvocation if self.shader.stage == Stage::Fragment => {
                self.b.op(Op::IsHelper, Type::BOOL, &[], 0u64)
            }
            BuiltIn::HelperInvocation | BuiltIn::DeviceIndex => self.b.constant(ty, 0),
            _ => {
                let mask = self.subgroup_mask(built_in);
                if ty == Type::B64 { mask } else { self.ballot_words(mask)[axis as usize] }
            }
        }
    }
}
