//! The packets that draw and dispatch.

use scoria_hw::pm4::{self, BaseIndex, Opcode, Packet, StreamoutOffset};
use scoria_hw::regs::*;
use scoria_sim_events::{Client, Event, Operation, Transfer};
use scoria_sim_events::{Source, Unit, Verb};
use scoria_sim_mem::Fault;

use super::{Processor, body};
use crate::geometry::{self, Draw, IndexBuffer, Request};
use crate::state::{Dispatch, Geometry, IndexFormat, Pipeline};
use crate::{RingKind, compute};

/// The state that packets other than register writes leave for later draws.
#[derive(Default)]
pub struct DrawState {
    pub indirect_base: u64,
    indices: IndexBuffer,
    /// The context registers, decoded.
    pipeline: Option<Pipeline>,
}

/// The four packets that take a draw's arguments from memory, in the form of the fullest.
fn decode_indirect(packet: &Packet) -> Result<pm4::DrawIndirectMulti, Fault> {
    // The indexed packets are laid out like the others.
    let like = |opcode| Packet { header: packet.header.with_opcode(opcode), ..*packet };
    if !matches!(packet.header.opcode(), Opcode::DRAW_INDIRECT | Opcode::DRAW_INDEX_INDIRECT) {
        return body(&like(Opcode::DRAW_INDIRECT_MULTI));
    }
    let single: pm4::DrawIndirect = body(&like(Opcode::DRAW_INDIRECT))?;
    Ok(pm4::DrawIndirectMulti {
        data_offset: single.data_offset,
        base_vertex_location: single.base_vertex_location,
        start_instance_location: single.start_instance_location,
        initiator: single.initiator,
        count: 1,
        ..Default::default()
    })
}

pub(super) fn require_source(initiator: VGT_DRAW_INITIATOR, is_indexed: bool) -> Result<(), Fault> {
    let source = if is_indexed { IndexSource::DMA } else { IndexSource::AUTO_INDEX };
    if initiator.source_select() != source {
        return Err(Fault::illegal(format!("this packet takes its indices from {source:?}")));
    }
    Ok(())
}

impl Processor<'_> {
    pub(super) fn execute_draw(&mut self, packet: &Packet) -> Result<(), Fault> {
        match packet.header.opcode() {
            Opcode::SET_BASE => {
                let pm4::SetBase { index, address } = body(packet)?;
                crate::refuse(&[(index != BaseIndex::INDIRECT_ARGUMENTS, "this base address")])?;
                self.draws.indirect_base = address;
            }
            Opcode::INDEX_BASE => {
                self.draws.indices.address = body::<pm4::IndexBase>(packet)?.address
            }
            Opcode::INDEX_BUFFER_SIZE => {
                self.draws.indices.length = body::<pm4::IndexBufferSize>(packet)?.indices;
            }
            Opcode::INDEX_TYPE => {
                self.ring.registers.set(body::<pm4::SetIndexType>(packet)?.index_type)
            }
            Opcode::NUM_INSTANCES => {
                self.ring
                    .registers
                    .set(VGT_NUM_INSTANCES(body::<pm4::NumInstances>(packet)?.count));
            }
            Opcode::DRAW_INDEX_AUTO => {
                let pm4::DrawIndexAuto { count, initiator } = body(packet)?;
                let count = if initiator.use_opaque() { self.opaque_count() } else { count };
                self.draw(count, None, initiator)?;
            }
            Opcode::DRAW_INDEX_2 => {
                let pm4::DrawIndex2 { max_size, address, count, initiator } = body(packet)?;
                self.draw(count, Some(IndexBuffer { address, length: max_size }), initiator)?;
            }
            Opcode::DRAW_INDEX_OFFSET_2 => {
                let pm4::DrawIndexOffset2 { max_size, first_index, count, initiator } =
                    body(packet)?;
                let buffer = IndexBuffer { length: max_size, ..self.draws.indices };
                self.draw(count, Some(self.skip_indices(buffer, first_index)?), initiator)?;
            }
            Opcode::DRAW_INDIRECT | Opcode::DRAW_INDIRECT_MULTI => {
                self.draw_indirect(decode_indirect(packet)?, false)?;
            }
            Opcode::DRAW_INDEX_INDIRECT | Opcode::DRAW_INDEX_INDIRECT_MULTI => {
                self.draw_indirect(decode_indirect(packet)?, true)?;
            }
            Opcode::STRMOUT_BUFFER_UPDATE => self.update_streamout(body(packet)?)?,
            _ => return Err(Fault::unmodelled("this packet")),
        }
        Ok(())
    }

    /// The number of vertices that stream output left in a buffer. RADV gives all three in bytes.
    fn opaque_count(&self) -> u32 {
        let registers = &self.ring.registers;
        let filled = registers.get::<VGT_STRMOUT_DRAW_OPAQUE_BUFFER_FILLED_SIZE>().0;
        let bytes = filled.saturating_sub(registers.get::<VGT_STRMOUT_DRAW_OPAQUE_OFFSET>().0);
        let stride = registers.get::<VGT_STRMOUT_DRAW_OPAQUE_VERTEX_STRIDE>().vertex_stride();
        bytes.checked_div(stride).unwrap_or(0)
    }

    fn skip_indices(&self, buffer: IndexBuffer, count: u32) -> Result<IndexBuffer, Fault> {
        let size = IndexFormat::decode(&self.ring.registers)?.bytes;
        Ok(IndexBuffer {
            address: buffer.address.wrapping_add(u64::from(count) * u64::from(size)),
            length: buffer.length.saturating_sub(count),
        })
    }

    fn draw_indirect(
        &mut self,
        packet: pm4::DrawIndirectMulti,
        is_indexed: bool,
    ) -> Result<(), Fault> {
        let mut draws = packet.count;
        if packet.draw_index.count_indirect_enable() {
            draws = draws.min(self.prefetch(packet.count_address)?);
        }
        for index in 0..draws {
            self.job.check_cancel()?;
            let offset =
                u64::from(packet.data_offset) + u64::from(index) * u64::from(packet.stride);
            let address = self.draws.indirect_base.wrapping_add(offset);
            let (count, instances, base_vertex, first_instance, buffer) = if is_indexed {
                let [count, instances, first_index, base_vertex, first_instance] =
                    self.prefetch(address)?;
                let buffer = self.skip_indices(self.draws.indices, first_index)?;
                (count, instances, base_vertex, first_instance, Some(buffer))
            } else {
                let [count, instances, first_vertex, first_instance] = self.prefetch(address)?;
                (count, instances, first_vertex, first_instance, None)
            };
            self.set_user_data(packet.base_vertex_location, base_vertex)?;
            self.set_user_data(packet.start_instance_location, first_instance)?;
            if packet.draw_index.draw_index_enable() {
                self.set_user_data(packet.draw_index.location(), index)?;
            }
            self.ring.registers.set(VGT_NUM_INSTANCES(instances));
            if instances != 0 {
                self.draw(count, buffer, packet.initiator)?;
            }
        }
        Ok(())
    }

    /// Location 0 stands for a value that the shader does not want.
    pub(super) fn set_user_data(&mut self, location: u32, value: u32) -> Result<(), Fault> {
        match location & 0xffff {
            0 => Ok(()),
            offset => self.ring.registers.write(Space::Sh.address(offset), value),
        }
    }

    fn draw(
        &mut self,
        count: u32,
        index_buffer: Option<IndexBuffer>,
        initiator: VGT_DRAW_INITIATOR,
    ) -> Result<(), Fault> {
        require_source(initiator, index_buffer.is_some())?;
        self.stats.draws += 1;
        if count == 0 {
            return Ok(());
        }
        self.begin_draw()?;
        let registers = &self.ring.registers;
        // The chip takes 0 instances for 1.
        let instances = registers.get::<VGT_NUM_INSTANCES>().0.max(1);
        let format = index_buffer.map(|_| IndexFormat::decode(registers)).transpose()?;
        let indices = index_buffer.zip(format);
        self.run_draw(&Request::Vertices(Draw { count, instances, indices }))?;
        if let Some((IndexBuffer { address, length }, format)) = indices {
            let bytes = count.min(length) as usize * format.bytes as usize;
            self.port.show(Client::Stream, Transfer::Read, &[address], bytes);
            self.port.watch(Some(Source::new(Unit::Prefetcher, Verb::Read)));
            self.port.note(address, bytes);
        }
        self.end_work();
        Ok(())
    }

    pub(super) fn begin_draw(&mut self) -> Result<(), Fault> {
        self.begin_work(true)?;
        let (ring, known) = (&mut *self.ring, &mut self.draws.pipeline);
        let is_changed = ring.registers.take_context_changed();
        known.take_if(|pipeline| is_changed || !pipeline.suits(&ring.registers));
        let pipeline = match known {
            Some(pipeline) => pipeline,
            empty => {
                let (card, surfaces) = (&self.gpu.card, &mut ring.surfaces);
                empty.insert(Pipeline::decode(&ring.registers, card, surfaces, &self.port)?)
            }
        };
        if self.rules.is_some()
            && let Some((_, backend)) = &pipeline.raster
        {
            crate::rules::check(&[(
                self.gpu.card.chip.bugs().coarse_pixels_hang_with_8_samples
                    && backend.is_coarse_with(8),
                "coarse-samples",
                "a coarse shading rate with eight samples can hang",
            )])?;
        }
        self.port.announce(|| Event::Begin(Operation::Draw(pipeline.targets())));
        Ok(())
    }

    pub(super) fn run_draw(&mut self, request: &Request) -> Result<(), Fault> {
        let (ring, pipeline) = (&mut *self.ring, self.draws.pipeline.as_ref());
        let pipeline = pipeline.expect("the draw has begun");
        let state = Geometry::decode(&ring.registers, &self.gpu.card, pipeline)?;
        geometry::draw(
            &mut self.engine,
            &state,
            pipeline,
            &ring.streamout,
            &mut ring.scenes,
            request,
        )
    }

    pub(super) fn end_work(&mut self) {
        self.port.emit(|| Event::End);
        self.collect_counts();
    }

    fn update_streamout(&mut self, packet: pm4::StrmoutBufferUpdate) -> Result<(), Fault> {
        self.require_legacy_geometry()?;
        let pm4::StrmoutBufferUpdate { control, destination, source } = packet;
        let unit = if control.in_bytes() { 4 } else { 1 };
        let buffer = control.buffer() as usize;
        let offset = self.ring.streamout.get_mut().offsets[buffer];
        if control.store_filled_size() {
            self.store(Unit::MicroEngine, destination, offset * unit)?;
        }
        self.ring.streamout.get_mut().offsets[buffer] = match control.offset_source() {
            StreamoutOffset::FROM_PACKET => source as u32,
            StreamoutOffset::FROM_MEM => {
                self.note_read(Unit::MicroEngine, source, 4);
                self.port.load::<u32>(source)? / unit
            }
            _ => offset,
        };
        Ok(())
    }

    pub(super) fn dispatch(&mut self, packet: &Packet) -> Result<(), Fault> {
        let (size, initiator) = match (packet.header.opcode(), self.ring.kind) {
            (Opcode::DISPATCH_DIRECT, _) => {
                let pm4::DispatchDirect { x, y, z, initiator } = body(packet)?;
                ([x, y, z], initiator)
            }
            (_, RingKind::Graphics) => {
                let pm4::DispatchIndirect { data_offset, initiator } = body(packet)?;
                (
                    self.prefetch(self.draws.indirect_base.wrapping_add(data_offset.into()))?,
                    initiator,
                )
            }
            _ => {
                let pm4::DispatchIndirectAt { address, initiator } = body(packet)?;
                (self.prefetch(address)?, initiator)
            }
        };
        self.stats.dispatches += 1;
        self.begin_work(false)?;
        if let Some(state) =
            Dispatch::decode(&self.ring.registers, &self.gpu.card, size, initiator)?
        {
            self.port.announce(|| Event::Begin(Operation::Dispatch));
            compute::dispatch(&mut self.engine, &state, 0..state.groups())?;
            self.end_work();
        }
        Ok(())
    }
}
