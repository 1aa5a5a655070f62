//! Draws, and the registers that graphics state turns into.

mod binning;
mod blend;
mod color_target;
mod culling;
mod depth_stencil;
mod depth_target;
mod draw;
mod gang;
mod mesh;
mod modes;
mod multisample;
mod raster;
mod rates;
pub mod state;
mod streamout;
mod targets;

use std::sync::Arc;

pub use color_target::ColorTarget;
use depth_stencil::ControlOverrides;
pub use depth_target::DepthTarget;
pub(crate) use depth_target::RENDER_OVERRIDES;
pub use draw::{Draw, IndexBuffer, IndirectDraw};
pub(crate) use draw::{INDEX_TYPE_INDEX, indirect_draw, output_primitive};
pub(crate) use gang::{Follower, TaskMemory};
pub use mesh::MeshDraw;
pub(crate) use mesh::{for_compute, indirect_meshes, indirect_tasks, meshes_of_tasks};
pub use rates::MAX_COARSE_SAMPLES;
pub(crate) use rates::Rates;
use scoria_host::in_default_float_mode;
use scoria_hw::regs::{
    Event, PA_SC_SHADER_CONTROL, VGT_DRAW_PAYLOAD_CNTL, VGT_INDEX_TYPE,
    VGT_MULTI_PRIM_IB_RESET_INDX,
};
use state::{GraphicsState, Items};
pub(crate) use streamout::Streamout;
pub use streamout::{STREAMOUT_BUFFERS, StreamoutCounters};
pub(crate) use targets::Output;
pub use targets::{OutputFormats, Surface, Targets};

use crate::bindings::Inputs;
use crate::pairs::Gather;
use crate::prefetch::Prefetched;
use crate::stream::Emit;
use crate::{BindPoint, Counters, Flush, Program, Recorder};

bitflags::bitflags! {
    /// What registers depend on besides the items of the graphics state.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Stale: u16 {
        const FORMATS = 1;
        const OCCLUSION = 1 << 1;
        const EXPORTS = 1 << 2;
        const SAMPLE_SHADING = 1 << 3;
        const OUTPUT_PRIMITIVE = 1 << 4;
        const STREAMOUT = 1 << 5;
        const SHADER_CONTROL = 1 << 6;
        const FULL_COVERAGE = 1 << 7;
        const SHADING_RATE = 1 << 8;
    }
}

impl Default for Stale {
    fn default() -> Self {
        Stale::all()
    }
}

/// What the hardware was last told. By default nothing is known.
#[derive(Default)]
pub(crate) struct Emitted {
    pub stale: Stale,
    pub prefetched: Prefetched,
    program: Option<Arc<Program>>,
    /// The base vertex, the base instance and the draw id.
    parameters: [Option<u32>; 3],
    /// What a draw leaves to be waited for.
    in_flight: Flush,
    instances: Option<u32>,
    index_type: Option<VGT_INDEX_TYPE>,
    restart: Option<bool>,
    /// Its address, if the state has not changed since it was uploaded.
    culling_table: Option<u32>,
    overrides: ControlOverrides,
}

impl Emitted {
    /// For draws that the recorder has not written itself.
    pub fn forget_draw_parameters(&mut self) {
        (self.parameters, self.instances, self.index_type) = Default::default();
    }
}

/// Most programs never change these.
const RARE_ITEMS: Items =
    Items::LOWER_LEFT_DOMAIN.union(Items::RESTART_INDEX).union(Items::DISCARD);

#[inline(never)]
fn emit_rare_items(stream: &mut impl Emit, state: &GraphicsState, program: &Program, dirty: Items) {
    if let Some(own) = program.tessellator.filter(|_| dirty.contains(Items::LOWER_LEFT_DOMAIN)) {
        draw::emit_winding(stream, state, own);
    }
    if dirty.contains(Items::RESTART_INDEX) {
        stream.set(VGT_MULTI_PRIM_IB_RESET_INDX(state.restart_index.unwrap_or(u32::MAX)));
    }
    if dirty.intersects(Items::DISCARD) {
        raster::emit_discard_rects(stream, state);
    }
}

impl Recorder {
    /// Brings every register that a draw with `program` depends on up to date.
    #[inline(always)]
    fn emit_graphics_state(&mut self, program: &Arc<Program>) {
        if self.bindings[BindPoint::Graphics as usize].dirty.contains(Inputs::PROGRAM) {
            self.emit_program(program);
        }
        self.emit_targets();
        let dirty = self.state.dirty;
        if !self.state.dirty.is_empty() || !self.emitted.stale.is_empty() {
            in_default_float_mode(|| match self.gpu.card.chip.has_packed_register_pairs() {
                true => self.emit_fixed_function::<true>(program),
                false => self.emit_fixed_function::<false>(program),
            });
        }
        self.emit_bindings(BindPoint::Graphics, program);
        // After the program's own packets, which have the same registers for its largest groups.
        if dirty.contains(Items::PATCH_CONTROL_POINTS)
            && let Some(patches) = &program.dynamic_patches
        {
            patches.emit(&mut self.stream, self.state.patch_control_points);
        }
    }

    /// A write to any context register makes the chip copy them all, so equal ones are skipped.
    fn emit_program(&mut self, program: &Arc<Program>) {
        let previous = self.emitted.program.replace(program.clone());
        let differs = |test: &dyn Fn(&Program) -> bool| previous.as_deref().is_none_or(test);
        if !program.is_ngg
            && self.gpu.card.chip.bugs().ngg_to_legacy_needs_flush
            && differs(&|old| old.is_ngg)
        {
            self.stream.event(Event::VGT_FLUSH);
        }
        if differs(&|old| old.context_packets != program.context_packets) {
            self.stream.emit(&program.context_packets);
            self.emitted.overrides = ControlOverrides::default();
        }
        let collisions = program.pixel_needs.collisions;
        if differs(&|old| old.pixel_needs.collisions != collisions) {
            self.stream.set(PA_SC_SHADER_CONTROL::ZERO.with_load_collision_waveid(collisions));
        }
        if differs(&|old| old.has_primitive_targets != program.has_primitive_targets) {
            let payload = VGT_DRAW_PAYLOAD_CNTL::ZERO.with_en_vrs_rate(true);
            self.stream.set(payload.with_en_prim_payload(program.has_primitive_targets));
        }
        if program.dynamic_patches.is_some() {
            self.state.dirty |= Items::PATCH_CONTROL_POINTS;
        }
        if self.state.lower_left_domain {
            self.state.dirty |= Items::LOWER_LEFT_DOMAIN;
        }
        let may_override = program.reads_attachments
            || program.pixel_needs.interlock.is_some()
            || self.state.depth_feedback_loop
            || self.emitted.overrides != ControlOverrides::default()
            || self.gpu.card.chip.bugs().blending_needs_rate_override && blend::blends(&self.state);
        for (flag, changed) in [
            (Stale::STREAMOUT, differs(&|old| !(old.is_ngg && program.is_ngg))),
            (Stale::SHADER_CONTROL, may_override),
            (Stale::SHADING_RATE, self.state.shading_rate != Default::default()),
            (
                Stale::FULL_COVERAGE,
                differs(&|old| old.pixel_needs.fully_covered != program.pixel_needs.fully_covered),
            ),
            (Stale::EXPORTS, differs(&|old| old.exported_channels != program.exported_channels)),
            (Stale::SAMPLE_SHADING, differs(&|old| old.sample_shading != program.sample_shading)),
            (
                Stale::OUTPUT_PRIMITIVE,
                differs(&|old| {
                    (old.output_primitive, old.stage) != (program.output_primitive, program.stage)
                }),
            ),
        ] {
            if changed {
                self.emitted.stale |= flag;
            }
        }
        self.emitted.parameters = [None; 3];
    }

    /// Each group of registers, beside what it is made from.
    fn emit_fixed_function<const PAIRS: bool>(&mut self, program: &Program) {
        use Items as I;
        let dirty = std::mem::take(&mut self.state.dirty);
        let stale = std::mem::replace(&mut self.emitted.stale, Stale::empty());
        let changed = |items, others| dirty.intersects(items) || stale.intersects(others);
        let line_mode_changed = dirty.contains(I::LINE_MODE)
            || self.state.line_mode != Default::default()
                && changed(I::TOPOLOGY | I::POLYGON_MODE, Stale::OUTPUT_PRIMITIVE);
        if self.gpu.has_shading_rates
            && (line_mode_changed || changed(rates::ITEMS, Stale::SHADING_RATE))
        {
            self.emit_shading_rate(program);
        }
        let stream = &mut Gather::<_, PAIRS>::new(&mut self.stream);
        let (state, formats) = (&*self.state, &self.output.formats);
        let viewports = I::VIEWPORTS | I::VIEWPORT_COUNT;

        if stale.contains(Stale::FORMATS) {
            self.emitted.in_flight = formats.in_flight();
        }
        if changed(I::TOPOLOGY, Stale::OUTPUT_PRIMITIVE) {
            draw::emit_topology(stream, state, program);
        }
        if state.stipple_enable
            && changed(I::STIPPLE_ENABLE | I::STIPPLE | I::TOPOLOGY, Stale::OUTPUT_PRIMITIVE)
        {
            raster::emit_stipple(stream, state, program);
        }
        if dirty.intersects(RARE_ITEMS) {
            emit_rare_items(stream, state, program, dirty);
        }
        if dirty.intersects(viewports | I::DEPTH_CLAMP | I::CLAMP_RANGE | I::NEGATIVE_ONE_TO_ONE) {
            raster::emit_viewports(stream, state, self.gpu.has_unrestricted_depth);
        }
        if dirty.intersects(viewports | I::SCISSORS) {
            raster::emit_scissors(stream, state);
        }
        if changed(
            viewports | I::TOPOLOGY | I::POLYGON_MODE | I::LINE_WIDTH,
            Stale::OUTPUT_PRIMITIVE,
        ) {
            raster::emit_guard_band(stream, state, draw::output_primitive(state, program));
        }
        let faces = I::CULLED | I::FRONT_CLOCKWISE | I::POLYGON_MODE | I::DEPTH_BIAS_ENABLE;
        let conventions = I::DEPTH_CLIP | I::NEGATIVE_ONE_TO_ONE | I::PROVOKING_LAST;
        if line_mode_changed
            || changed(
                faces | conventions | I::RASTERIZER_DISCARD | I::DEPTH_CLAMP | I::LINE_WIDTH,
                Stale::STREAMOUT,
            )
        {
            let counts_primitives = self.counters.contains(Counters::PRIMITIVES);
            raster::emit_setup(stream, state, raster::line_mode(state, program), counts_primitives);
        }
        if changed(I::DEPTH_BIAS, Stale::FORMATS) {
            raster::emit_depth_bias(stream, state, formats);
        }
        if stale.contains(Stale::STREAMOUT) {
            self.streamout.emit_enables(stream, program, self.counters);
        }
        let coverage_changed = changed(I::COVERAGE, Stale::FULL_COVERAGE);
        if coverage_changed {
            multisample::emit_conservative(stream, state, program);
        }
        let locations = I::SAMPLES | I::CUSTOM_LOCATIONS | I::SAMPLE_LOCATIONS;
        let sampling = locations | I::MIN_SAMPLE_SHADING | I::STIPPLE_ENABLE;
        if line_mode_changed || coverage_changed || changed(sampling, Stale::SAMPLE_SHADING) {
            let line_mode = raster::line_mode(state, program);
            multisample::emit_samples(stream, state, (&self.gpu, program), line_mode);
        }
        if line_mode_changed || dirty.intersects(I::SAMPLES | I::SAMPLE_MASK | I::ALPHA_TO_COVERAGE)
        {
            multisample::emit_coverage(stream, state, raster::line_mode(state, program));
        }
        if changed(I::SAMPLES, Stale::OCCLUSION) {
            depth_stencil::emit_occlusion(
                stream,
                state,
                self.counters.contains(Counters::OCCLUSION),
            );
        }
        let depth = I::DEPTH_TEST | I::DEPTH_WRITE | I::DEPTH_COMPARE | I::DEPTH_BOUNDS_TEST;
        if changed(depth | I::DEPTH_BOUNDS | I::STENCIL_TEST | I::STENCIL_OPS, Stale::FORMATS) {
            depth_stencil::emit_tests(stream, state, formats);
        }
        let stencil_writes = I::STENCIL_TEST | I::STENCIL_WRITE_MASK;
        let blending = I::BLEND | I::COLOR_WRITE_MASKS | I::SAMPLES;
        let tests = depth | stencil_writes | I::DEPTH_FEEDBACK_LOOP;
        if changed(tests | blending, Stale::SHADER_CONTROL) {
            let overrides = ControlOverrides::of(state, program, self.gpu.card.chip);
            if std::mem::replace(&mut self.emitted.overrides, overrides) != overrides {
                overrides.emit(stream, program);
            }
        }
        if dirty.intersects(I::STENCIL_COMPARE_MASK | I::STENCIL_WRITE_MASK | I::STENCIL_REFERENCE)
        {
            depth_stencil::emit_stencil_values(stream, state);
        }
        let writes = I::COLOR_WRITE_MASKS | I::COLOR_WRITES_OFF;
        if changed(
            writes | I::BLEND | I::LOGIC_OP | I::LOGIC_OP_ENABLE,
            Stale::FORMATS | Stale::EXPORTS,
        ) {
            blend::emit_blend(stream, state, formats, program.exported_channels);
        }
        if dirty.contains(I::BLEND_CONSTANTS) {
            blend::emit_constants(stream, state);
        }

        let user_data = &mut self.bindings[BindPoint::Graphics as usize].dirty;
        if dirty.contains(I::VERTEX_STRIDES) {
            *user_data |= Inputs::VERTEX_BUFFERS;
        }
        // Where shaders do transform feedback, their user data has what the geometry engine would know.
        let streamout_changed = changed(I::TOPOLOGY, Stale::STREAMOUT)
            && !self.gpu.card.generation().features().legacy_geometry;
        self.emitted.culling_table.take_if(|_| dirty.intersects(culling::TABLE_ITEMS));
        let read_by_shaders = locations
            | I::PATCH_CONTROL_POINTS
            | I::LINE_MODE
            | I::PROVOKING_LAST
            | culling::TABLE_ITEMS
            | culling::SWITCH_ITEMS;
        if dirty.intersects(read_by_shaders) || streamout_changed {
            *user_data |= Inputs::GRAPHICS_STATE;
        }
    }
}
