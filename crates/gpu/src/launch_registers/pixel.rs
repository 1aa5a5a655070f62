//! Pixel shaders: their inputs, their exports, and their place among the depth tests.

use scoria_binary::Binary;
use scoria_compiler::{
    ParameterSource, PixelAttribute, PixelExports, PixelInput, PixelLaunch, SystemValues,
};
use scoria_hw::regs::*;
use scoria_ir::DepthLayout;

use super::{HEEDS_WAITS, Registers, reads};
use crate::preamble::pixel_units;

/// The `OFFSET` of an attribute that no parameter feeds.
const NO_PARAMETER: u32 = 0x20;

impl Registers<'_> {
    /// What no other piece has a say in.
    pub(super) fn pixel(&mut self, shader: &Binary) {
        let collides = reads(shader, SystemValues::COLLISION);
        self.set(rsrc2!(SPI_SHADER_PGM_RSRC2_PS, shader).with_load_collision_waveid(collides));
        let usual = SPI_SHADER_PGM_RSRC4_PS::ZERO.with_cu_en(pixel_units(self.card) >> 16);
        let own = usual.with_inst_pref_size(self.generation, self.prefetch_lines);
        self.set_unless(usual, own.with_image_op(self.generation, HEEDS_WAITS));
        let inputs = shader.description.system_values.pixel_inputs().into();
        self.set(SPI_PS_INPUT_ENA(inputs));
        self.set(SPI_PS_INPUT_ADDR(inputs));
    }

    /// What follows from the attributes and from the exports, as far as they are given.
    pub(super) fn pixel_interface(
        &mut self,
        shader: &Binary,
        launch: &PixelLaunch,
        attributes: Option<&[PixelAttribute]>,
        exports: Option<&PixelExports>,
    ) {
        if let Some(exports) = exports {
            let channels = exports.colors.iter().rev();
            self.set(CB_SHADER_MASK(
                channels.fold(0, |all, &format| all << 4 | channels_of(format)),
            ));
        }
        if let Some(attributes) = attributes {
            self.pixel_attributes(shader, attributes);
        }
        if let Some(exports) = exports {
            self.set(SPI_SHADER_Z_FORMAT::ZERO.with_z_export_format(exports.depth_format));
            self.set(color_formats(exports));
            self.set(self.shader_control(launch, exports));
        }
    }

    fn pixel_attributes(&mut self, shader: &Binary, attributes: &[PixelAttribute]) {
        let generation = self.generation;
        let unfed = SPI_PS_INPUT_CNTL::ZERO.with_offset(NO_PARAMETER);
        self.set_array(attributes.iter().map(|&attribute| {
            match attribute {
                // With both, the vertices' values pass through as they are.
                PixelAttribute::Parameter { slot, source: ParameterSource::Vertices } => unfed
                    .with_offset(NO_PARAMETER | u32::from(slot))
                    .with_flat_shade(true)
                    .with_rotate_pc_ptr(true),
                PixelAttribute::Parameter { slot, source } => SPI_PS_INPUT_CNTL::ZERO
                    .with_offset(slot.into())
                    .with_flat_shade(source == ParameterSource::Flat)
                    .with_prim_attr(generation, source == ParameterSource::Primitive),
                PixelAttribute::PointCoord => unfed.with_pt_sprite_tex(true),
                PixelAttribute::Unwritten(_) => unfed,
            }
        }));
        // In the attribute ring, each says for itself whose it is.
        let is_counted_apart = !generation.features().attribute_ring;
        let per_primitive =
            attributes.iter().filter(|each| is_counted_apart && each.is_per_primitive()).count()
                as u32;
        let needs_an_input = self.card.chip.bugs().pixel_lds_needs_an_input && shader.lds_bytes > 0;
        // Left to itself, the hardware omits the centroid of a wave whose pixels are all covered.
        let has_centroid = [PixelInput::PerspectiveCentroid, PixelInput::LinearCentroid]
            .into_iter()
            .any(|input| shader.description.system_values.has_pixel_input(input));
        self.set(
            SPI_PS_IN_CONTROL::ZERO
                .with_num_interp(attributes.len() as u32 - per_primitive)
                .with_num_prim_interp(per_primitive)
                .with_param_gen(generation, needs_an_input && attributes.is_empty())
                .with_bc_optimize_disable(has_centroid)
                .with_ps_w32_en(shader.wave_size == 32),
        );
    }

    fn shader_control(&self, launch: &PixelLaunch, exports: &PixelExports) -> DB_SHADER_CONTROL {
        // A shader with side effects must run even for fragments that the depth test will reject.
        let runs_regardless = launch.writes_memory && !launch.early_tests;
        let finds_alpha_itself = self.generation.features().alpha_follows_depth_export;
        DB_SHADER_CONTROL::ZERO
            .with_z_export_enable(exports.depth)
            .with_stencil_test_val_export_enable(exports.stencil)
            .with_mask_export_enable(exports.sample_mask)
            .with_coverage_to_mask_enable(exports.coverage_alpha && !finds_alpha_itself)
            .with_primitive_ordered_pixel_shader(launch.interlock.is_some())
            .with_override_intrinsic_rate_enable(self.generation, launch.interlock.is_some())
            .with_kill_enable(launch.discards)
            .with_z_order(if runs_regardless {
                ZOrder::LATE_Z
            } else {
                ZOrder::EARLY_Z_THEN_LATE_Z
            })
            .with_depth_before_shader(launch.early_tests)
            .with_pre_shader_depth_coverage_enable(launch.post_depth_coverage)
            .with_exec_on_hier_fail(launch.writes_memory)
            .with_exec_on_noop(launch.writes_memory)
            .with_conservative_z_export(match launch.depth_layout {
                DepthLayout::Greater => ConservativeZExport::GREATER_THAN_Z,
                DepthLayout::Less => ConservativeZExport::LESS_THAN_Z,
                DepthLayout::Any | DepthLayout::Unchanged => ConservativeZExport::ANY_Z,
            })
    }
}

fn color_formats(exports: &PixelExports) -> SPI_SHADER_COL_FORMAT {
    if exports.only_lanes {
        // The hardware skips exports unless some format is set.
        return SPI_SHADER_COL_FORMAT::ZERO.with_col0_export_format(ExportFormat::SPI_SHADER_32_R);
    }
    let used = exports.colors.iter().filter(|&&format| format != ExportFormat::SPI_SHADER_ZERO);
    SPI_SHADER_COL_FORMAT(used.rev().fold(0, |all, format| all << 4 | format.0))
}

/// The channels that a format brings to the colour block, with red in bit 0.
fn channels_of(format: ExportFormat) -> u32 {
    match format {
        ExportFormat::SPI_SHADER_ZERO => 0,
        ExportFormat::SPI_SHADER_32_R => 0b0001,
        ExportFormat::SPI_SHADER_32_GR => 0b0011,
        ExportFormat::SPI_SHADER_32_AR => 0b1001,
        _ => 0b1111,
    }
}
