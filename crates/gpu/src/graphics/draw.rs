//! The draw packets, and the parameters that go with them.

use scoria_binary::{HwStage, OutputPrimitive};
use scoria_hw::pm4::{
    BaseIndex, DrawIndex2, DrawIndexAuto, DrawIndexIndirectMulti, DrawIndirectMulti, IndexBase,
    IndexBufferSize, LoadContextRegIndex, LoadOffset, MultiDrawControl, NumInstances, SetBase,
};
use scoria_hw::regs::*;

use super::state::{GraphicsState, IndexKind, Topology};
use crate::stream::Emit;
use crate::{BindPoint, Counters, Flush, Program, Recorder};

const PRIMITIVE_TYPE_INDEX: u32 = 1;
pub(crate) const INDEX_TYPE_INDEX: u32 = 2;
const NO_PROGRAM: &str = "a draw needs a graphics pipeline";

#[derive(Clone, Copy, Debug, Default)]
pub struct IndexBuffer {
    pub va: u64,
    pub size: u64,
    pub kind: IndexKind,
}

impl IndexBuffer {
    fn format(&self) -> (IndexType, u64) {
        match self.kind {
            IndexKind::U16 => (IndexType::INDEX_16, 2),
            IndexKind::U32 => (IndexType::INDEX_32, 4),
            IndexKind::U8 => (IndexType::INDEX_8, 1),
        }
    }

    fn indices(&self) -> u32 {
        (self.size >> self.format().1.trailing_zeros()).try_into().unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    /// Vertices, or indices.
    pub count: u32,
    pub instances: u32,
    /// Added to each index, with wrap-around.
    pub base_vertex: u32,
    pub base_instance: u32,
    /// `None` for a draw with no index buffer.
    pub first_index: Option<u32>,
}

/// Draws whose arguments are in memory.
#[derive(Clone, Copy, Debug)]
pub struct IndirectDraw {
    pub address: u64,
    pub count: u32,
    /// The address of a dword that may lower the count.
    pub count_address: Option<u64>,
    pub stride: u32,
    pub indexed: bool,
}

pub(crate) fn output_primitive(state: &GraphicsState, program: &Program) -> OutputPrimitive {
    program.output_primitive.unwrap_or(match state.topology {
        Topology::Points => OutputPrimitive::Points,
        Topology::Lines
        | Topology::LineStrip
        | Topology::LinesWithAdjacency
        | Topology::LineStripWithAdjacency => OutputPrimitive::Lines,
        _ => OutputPrimitive::Triangles,
    })
}

pub(super) fn emit_topology(stream: &mut impl Emit, state: &GraphicsState, program: &Program) {
    let input = match state.topology {
        _ if program.stage == HwStage::Mesh => PrimitiveType::POINTLIST,
        Topology::Points => PrimitiveType::POINTLIST,
        Topology::Lines => PrimitiveType::LINELIST,
        Topology::LineStrip => PrimitiveType::LINESTRIP,
        Topology::Triangles => PrimitiveType::TRILIST,
        Topology::TriangleStrip => PrimitiveType::TRISTRIP,
        Topology::TriangleFan => PrimitiveType::TRIFAN,
        Topology::LinesWithAdjacency => PrimitiveType::LINELIST_ADJ,
        Topology::LineStripWithAdjacency => PrimitiveType::LINESTRIP_ADJ,
        Topology::TrianglesWithAdjacency => PrimitiveType::TRILIST_ADJ,
        Topology::TriangleStripWithAdjacency => PrimitiveType::TRISTRIP_ADJ,
        Topology::Rectangles => PrimitiveType::RECTLIST,
        Topology::Patches => PrimitiveType::PATCH,
    };
    let output = match output_primitive(state, program) {
        OutputPrimitive::Points => OutPrimType::POINTLIST,
        OutputPrimitive::Lines => OutPrimType::LINESTRIP,
        OutputPrimitive::Triangles if state.topology == Topology::Rectangles => {
            OutPrimType::RECTLIST
        }
        OutputPrimitive::Triangles => OutPrimType::TRISTRIP,
    };
    stream.set_indexed(PRIMITIVE_TYPE_INDEX, VGT_PRIMITIVE_TYPE::ZERO.with_prim_type(input));
    stream.set(VGT_GS_OUT_PRIM_TYPE::ZERO.with_outprim_type(output));
}

/// A domain whose origin is at the lower left winds the other way than the program's own register says.
pub(super) fn emit_winding(stream: &mut impl Emit, state: &GraphicsState, own: VGT_TF_PARAM) {
    stream.set(own.with_topology(match own.topology() {
        TessTopology::TRIANGLE_CW if state.lower_left_domain => TessTopology::TRIANGLE_CCW,
        TessTopology::TRIANGLE_CCW if state.lower_left_domain => TessTopology::TRIANGLE_CW,
        topology => topology,
    }));
}

/// A register as a packet names it. The firmware writes nothing to location 0.
pub(super) fn location(register: Option<u32>) -> u32 {
    register.map_or(0, |register| Space::Sh.offset(register))
}

pub(super) fn initiator(indexed: bool) -> VGT_DRAW_INITIATOR {
    VGT_DRAW_INITIATOR::ZERO.with_source_select(if indexed {
        IndexSource::DMA
    } else {
        IndexSource::AUTO_INDEX
    })
}

/// The packet itself, which follows one that sets the base of the arguments.
#[inline]
pub(crate) fn indirect_draw(
    program: &Program,
    draw: &IndirectDraw,
) -> [u32; DrawIndirectMulti::DWORDS] {
    let parameters = &program.parameters;
    macro_rules! packet {
        ($name:ident) => {
            $name {
                base_vertex_location: location(parameters.base_vertex),
                start_instance_location: location(parameters.base_instance),
                draw_index: MultiDrawControl::ZERO
                    .with_location(location(parameters.draw_id))
                    .with_draw_index_enable(parameters.draw_id.is_some())
                    .with_count_indirect_enable(draw.count_address.is_some()),
                count_address: draw.count_address.unwrap_or(0),
                count: draw.count,
                stride: draw.stride,
                initiator: initiator(draw.indexed),
                ..Default::default()
            }
            .encode()
        };
    }
    if draw.indexed { packet!(DrawIndexIndirectMulti) } else { packet!(DrawIndirectMulti) }
}

/// Records `value`, and returns whether the hardware has yet to hear of it.
fn update<T: PartialEq + Copy>(emitted: &mut Option<T>, value: T) -> bool {
    emitted.replace(value) != Some(value)
}

impl Recorder {
    pub fn bind_index_buffer(&mut self, buffer: IndexBuffer) {
        self.index_buffer = buffer;
        self.state.set_restart_index(None);
    }

    #[inline]
    pub fn draw(&mut self, draw: &Draw) {
        self.draw_numbered(draw, 0);
    }

    /// The largest stride that `VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE` holds.
    pub const MAX_CAPTURED_STRIDE: u32 = 511;

    /// Draws the vertices that transform feedback left after `skipped_bytes`, of as many bytes as
    /// the dword at `counter` says. The draw's own count is not used.
    pub fn draw_captured(&mut self, draw: &Draw, counter: u64, skipped_bytes: u32, stride: u32) {
        assert!(stride <= Self::MAX_CAPTURED_STRIDE);
        if draw.instances == 0 {
            return;
        }
        self.flush(Flush::SYNC_PREFETCH);
        self.with_graphics_program(false, |recorder, program| {
            recorder.emit_parameters(program, draw, 0);
            let stream = &mut recorder.stream;
            stream.set(VGT_STRMOUT_DRAW_OPAQUE_OFFSET(skipped_bytes));
            stream.set(VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE(stride));
            let filled = Space::Context.offset(VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE::ADDRESS);
            stream.emit(
                &LoadContextRegIndex { address: counter, offset: LoadOffset(filled), count: 1 }
                    .encode(),
            );
            let initiator = initiator(false).with_use_opaque(true);
            recorder.emit_for_each_view(program, &DrawIndexAuto { count: 0, initiator }.encode());
        });
    }

    /// One of several draws of a command. Shaders see `id` as its index.
    pub fn draw_numbered(&mut self, draw: &Draw, id: u32) {
        if draw.count == 0 || draw.instances == 0 {
            return;
        }
        self.with_graphics_program(draw.first_index.is_some(), |recorder, program| {
            recorder.emit_parameters(program, draw, id);
            let (count, initiator) = (draw.count, initiator(draw.first_index.is_some()));
            let Some(first) = draw.first_index else {
                return recorder
                    .emit_for_each_view(program, &DrawIndexAuto { count, initiator }.encode());
            };
            let buffer = recorder.index_buffer;
            let address = buffer.va + u64::from(first) * buffer.format().1;
            let max_size = buffer.indices().saturating_sub(first);
            recorder.emit_for_each_view(
                program,
                &DrawIndex2 { max_size, address, count, initiator }.encode(),
            );
        });
    }

    pub fn draw_indirect(&mut self, draw: &IndirectDraw) {
        if draw.count == 0 {
            return;
        }
        self.with_graphics_program(draw.indexed, |recorder, program| {
            let base = SetBase { index: BaseIndex::INDIRECT_ARGUMENTS, address: draw.address };
            recorder.stream.emit(&base.encode());
            if draw.indexed {
                recorder.emit_index_buffer();
            }
            recorder.emit_for_each_view(program, &indirect_draw(program, draw));
            (recorder.emitted.parameters, recorder.emitted.instances) = Default::default();
        });
    }

    /// For an indirect draw. A direct one names its indices itself.
    pub(crate) fn emit_index_buffer(&mut self) {
        self.stream.emit(&IndexBase { address: self.index_buffer.va }.encode());
        self.stream.emit(&IndexBufferSize { indices: self.index_buffer.indices() }.encode());
    }

    #[inline(always)]
    pub(crate) fn with_graphics_program(
        &mut self,
        indexed: bool,
        launch: impl FnOnce(&mut Recorder, &Program),
    ) {
        // Taking the program out lets it be borrowed beside the recorder, with no atomic operation.
        let program = self.bindings[BindPoint::Graphics as usize].program.take().expect(NO_PROGRAM);
        // State goes first, so that the command processor works through it while earlier draws end.
        self.emit_graphics_state(&program);
        self.emit_index_state(indexed);
        self.emit_pending_flush();
        launch(self, &program);
        self.unsettled |= self.emitted.in_flight;
        self.bindings[BindPoint::Graphics as usize].put_back(program);
    }

    #[inline(always)]
    fn emit_index_state(&mut self, indexed: bool) {
        let restart = indexed && self.state.primitive_restart;
        if update(&mut self.emitted.restart, restart) {
            if self.gpu.card.chip.bugs().restart_toggle_needs_delay {
                self.stream.event(Event::SQ_NON_EVENT);
            }
            let enable = GE_MULTI_PRIM_IB_RESET_EN::ZERO.with_reset_en(restart);
            self.stream.set(enable.with_disable_for_auto_index(self.generation(), true));
        }
        if indexed || self.needs_unpacked_instances() {
            let value = self.index_type();
            if update(&mut self.emitted.index_type, value) {
                self.stream.set_indexed(INDEX_TYPE_INDEX, value);
            }
        }
        if !indexed {
            // A draw with no indices overwrites the register.
            self.emitted.index_type = None;
        }
    }

    #[inline(always)]
    pub(crate) fn index_type(&self) -> VGT_INDEX_TYPE {
        (VGT_INDEX_TYPE::ZERO.with_index_type(self.index_buffer.format().0))
            .with_disable_instance_packing(self.needs_unpacked_instances())
    }

    #[inline(always)]
    fn needs_unpacked_instances(&self) -> bool {
        self.counters.intersects(Counters::STATISTICS | Counters::PRIMITIVES)
            && self.miscounts_packed_instances()
    }

    fn miscounts_packed_instances(&self) -> bool {
        self.gpu.card.chip.bugs().packed_instances_miscount_adjacency
            && matches!(
                self.state.topology,
                Topology::LinesWithAdjacency
                    | Topology::LineStripWithAdjacency
                    | Topology::TrianglesWithAdjacency
                    | Topology::TriangleStripWithAdjacency
            )
    }

    #[inline(always)]
    pub(super) fn emit_parameters(&mut self, program: &Program, draw: &Draw, id: u32) {
        if update(&mut self.emitted.instances, draw.instances) {
            self.stream.emit(&NumInstances { count: draw.instances }.encode());
        }
        let (registers, emitted) = (&program.parameters, &mut self.emitted.parameters);
        let mut write = |index: usize, register: Option<u32>, value| {
            if let Some(register) = register
                && update(&mut emitted[index], value)
            {
                self.stream.registers(Space::Sh, register, 1)[0] = value;
            }
        };
        write(0, registers.base_vertex, draw.base_vertex);
        write(1, registers.base_instance, draw.base_instance);
        write(2, registers.draw_id, id);
    }

    #[inline(always)]
    pub(super) fn emit_for_each_view(&mut self, program: &Program, packet: &[u32]) {
        if self.output.formats.view_mask <= 1 && program.parameters.view_index.is_empty() {
            self.emit_work(packet);
        } else {
            self.for_each_view(program, |recorder| recorder.emit_work(packet));
        }
    }

    #[inline(never)]
    pub(crate) fn for_each_view(&mut self, program: &Program, draw: impl Fn(&mut Recorder)) {
        let mut views = self.output.formats.view_mask.max(1);
        while views != 0 {
            for &register in &program.parameters.view_index {
                self.stream.registers(Space::Sh, register, 1)[0] = views.trailing_zeros();
            }
            draw(self);
            views &= views - 1;
        }
    }
}
