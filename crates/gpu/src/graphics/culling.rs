//! What an NGG shader is told, so that it can cull triangles before the rasteriser would.

use scoria_binary::OutputPrimitive;
use scoria_compiler::CullingTable;
use scoria_host::in_default_float_mode;

use super::draw::output_primitive;
use super::state::{Coverage, GraphicsState, Items, PolygonMode, Topology};
use crate::{Counters, Program, Recorder};

/// In pixels: four times as far as the rasteriser's rounding moves a vertex.
const MARGIN: f32 = 1.0 / 128.0;

/// What a table is made from.
pub(super) const TABLE_ITEMS: Items =
    Items::VIEWPORTS.union(Items::SAMPLES).union(Items::CULLED).union(Items::FRONT_CLOCKWISE);
/// What decides whether it is used.
pub(super) const SWITCH_ITEMS: Items =
    Items::TOPOLOGY.union(Items::POLYGON_MODE).union(Items::COVERAGE);

/// In each standard pattern, the samples of a pixel are evenly spaced along both axes.
fn table(state: &GraphicsState) -> CullingTable {
    let (viewport, samples) = (&state.viewports[0], state.samples.max(1) as f32);
    let [x, y] =
        [(viewport.x, viewport.width), (viewport.y, viewport.height)].map(|(start, size)| {
            // The scissor lets through every pixel that the viewport touches.
            let (first, end) = (start.min(start + size).floor(), start.max(start + size).ceil());
            let centre = start + size / 2.0 - first;
            [size / 2.0 * samples, centre * samples - 0.5, (end - first) * samples - 1.0]
        });
    let margin = MARGIN * samples;
    // With y pointing down, a clockwise triangle has a positive area.
    let sign = match state.culled {
        [false, false] => 0.0,
        [front, _] if front == state.front_clockwise => 1.0,
        _ => -1.0,
    };
    let [scale, offset, last] = [0, 1, 2].map(|field| [x[field], y[field]]);
    CullingTable { scale, offset, last, margin, orientation: sign / (2.0 * margin) }
}

impl Recorder {
    /// The address of the table, or 0 if the shader must not cull.
    pub(crate) fn culling_table(&mut self, program: &Program) -> u32 {
        let state = &*self.state;
        let fills_triangles = output_primitive(state, program) == OutputPrimitive::Triangles
            && state.topology != Topology::Rectangles
            && state.polygon_mode == PolygonMode::Fill
            && !state.custom_locations
            // A triangle that misses every sample, or has no area, may still touch a pixel.
            && state.coverage != Coverage::Overestimate;
        // These count what reaches the clipper.
        if !fills_triangles || self.counters.intersects(Counters::STATISTICS | Counters::PRIMITIVES)
        {
            return 0;
        }
        *self.emitted.culling_table.get_or_insert_with(|| {
            let dwords = in_default_float_mode(|| table(state)).dwords();
            let (va, copy) = self.stream.upload(dwords.len());
            copy.copy_from_slice(&dwords);
            va as u32
        })
    }
}
