//! What is done to render targets by drawing a rectangle: clears, with one instance for each layer,
//! and the resolves that the colour block can do.

use std::ops::Range;

use scoria_binary::{ColorOutput, Error, Pipeline};
use scoria_compiler::{ColorExportInfo, IntegerClamp, Part, ShaderInfo};
use scoria_hw::format::{Format, NumberType};
use scoria_hw::regs::ExportFormat;
use scoria_ir::{Builder, Io, NumberKind, Shader, Slot, Stage};

use crate::state::{
    Compare, GraphicsState, Items, Rect, StencilOp, StencilOps, Topology, Viewport,
};
use crate::{ColorTarget, Draw, Gpu, Recorder, Targets};

/// A target, and what it is cleared to.
#[derive(Clone, Copy, Debug)]
pub enum TargetClear {
    /// Red to alpha, as integers or as the bits of floats.
    Color {
        slot: usize,
        value: [u32; 4],
    },
    DepthStencil {
        depth: Option<f32>,
        stencil: Option<u8>,
    },
}

/// The push constants are the colour, or the depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Color { location: u8, kind: NumberKind, format: ExportFormat, clamp: IntegerClamp },
    DepthStencil,
}

impl Key {
    fn color(slot: usize, format: Format) -> Key {
        let kind = match format.info().number {
            NumberType::Uint => NumberKind::Unsigned,
            NumberType::Sint => NumberKind::Signed,
            _ => NumberKind::Float,
        };
        let output = ColorOutput::new(format);
        Key::Color {
            location: slot as u8,
            kind,
            format: output.export_format(false),
            clamp: output.clamp(),
        }
    }

    /// Nothing passes between the two shaders, so they need no linking.
    pub fn compile(&self, gpu: &Gpu) -> Result<Pipeline, Error> {
        let (mut b, mut info) = (Builder::new(), ShaderInfo::default());
        if let Key::Color { location, kind, format, clamp } = *self {
            for (component, value) in (0..).zip(b.push_constants(0, 4)) {
                b.output(Io { kind, ..Io::generic(location, component) }, value);
            }
            info.ps_epilog.targets[usize::from(location)] =
                ColorExportInfo { format: Some(format), clamp, location };
        }
        let (mut pipeline, options) = (Pipeline::default(), gpu.capture().options(gpu.card));
        for mut shader in
            [rectangle_shader(*self == Key::DepthStencil), Shader::new(Stage::Fragment, b.finish())]
        {
            scoria_ir::optimize(&mut shader)?;
            let parts = [Part { shader: &shader, resources: &[] }];
            pipeline.add(scoria_compiler::compile(&parts, &info, &options)?, &[shader]);
        }
        Ok(pipeline)
    }
}

/// Three corners of the viewport: top left, bottom left and top right.
fn rectangle_shader(has_depth: bool) -> Shader {
    let mut b = Builder::new();
    let vertex = b.built_in(Slot::VertexIndex, 0);
    let [low, high] = [b.f32(-1.0), b.f32(1.0)];
    let [x, y] = [2, 1].map(|far_corner| {
        let is_far = b.ieq_imm(vertex, far_corner);
        b.select(is_far, high, low)
    });
    let z = if has_depth { b.push_constants(0, 1)[0] } else { b.f32(0.0) };
    let layer = b.built_in(Slot::InstanceIndex, 0);
    for (component, value) in (0..).zip([x, y, z, high]) {
        b.output(Io::built_in(Slot::Position, component), value);
    }
    b.output(Io::built_in(Slot::Layer, 0), layer);
    Shader::new(Stage::Vertex, b.finish())
}

fn rectangle_state(samples: u32) -> GraphicsState {
    let (topology, sample_mask) = (Topology::Rectangles, u16::MAX);
    GraphicsState { topology, viewport_count: 1, samples, sample_mask, ..GraphicsState::default() }
}

impl Recorder {
    /// Clears rectangles of one of the bound targets, each in some layers, unless it is unused.
    pub fn clear_target(
        &mut self,
        clear: TargetClear,
        samples: u32,
        areas: impl Iterator<Item = (Rect, Range<u32>)>,
    ) {
        let mut state = rectangle_state(samples);
        let (key, constants) = match clear {
            TargetClear::Color { slot, value } => {
                let Some(&Some(format)) = self.output.formats.colors.get(slot) else { return };
                state.color_write_masks[slot] = 0xf;
                (Key::color(slot, format), value)
            }
            TargetClear::DepthStencil { depth, stencil } => {
                let (has_depth, compare) = (depth.is_some(), Compare::Always);
                (state.depth_test, state.depth_write, state.depth_compare) =
                    (has_depth, has_depth, compare);
                state.depth_clip = depth.filter(|it| !(0.0..=1.0).contains(it)).map(|_| false);
                state.stencil_test = stencil.is_some();
                state.stencil_ops =
                    [StencilOps { pass: StencilOp::Replace, compare, ..StencilOps::default() }; 2];
                state.stencil_write_mask = [u8::MAX; 2];
                state.stencil_reference = [stencil.unwrap_or(0); 2];
                (Key::DepthStencil, [depth.map_or(0, f32::to_bits); 4])
            }
        };
        self.with_meta_program(super::Key::Rectangle(key), |recorder| {
            recorder.push_constants(0, bytemuck::bytes_of(&constants));
            areas.for_each(|(rect, layers)| recorder.draw_rectangle(&mut state, rect, layers));
        });
    }

    /// For targets of which one [resolves into](ColorTarget::resolves_into) the other. The colour
    /// block's cache must be flushed before and after.
    pub fn resolve_target(&mut self, to: &ColorTarget, from: &ColorTarget, area: Rect) {
        // No shader runs, but the colour block wants one that exports all four channels.
        let key = Key::color(0, Format::F8_8_8_8_UNORM);
        let mut targets = Targets { area, resolves: true, ..Targets::default() };
        (targets.colors[0], targets.colors[1]) = (Some(*from), Some(*to));
        let mut state = rectangle_state(1);
        state.color_write_masks[0] = 0xf;
        self.with_meta_program(super::Key::Rectangle(key), |recorder| {
            recorder.set_targets(&targets);
            recorder.draw_rectangle(&mut state, area, 0..1);
        });
    }

    fn draw_rectangle(&mut self, state: &mut GraphicsState, rect: Rect, layers: Range<u32>) {
        state.scissors[0] = rect;
        state.viewports[0] = Viewport {
            x: rect.x as f32,
            y: rect.y as f32,
            width: rect.width as f32,
            height: rect.height as f32,
            min_depth: 0.0,
            max_depth: 1.0,
        };
        self.state.set_items(state, Items::all());
        let (base_instance, instances) = (layers.start, layers.len() as u32);
        self.draw(&Draw { count: 3, instances, base_instance, ..Draw::default() });
    }
}
