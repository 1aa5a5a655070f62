//! The packets that write, copy and wait on memory.

use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use scoria_hw::pm4::{
    self, AtomicCommand, CopySource, Destination, DmaDestination, DmaSource, Packet,
    WriteDataControl,
};
use scoria_sim_events::Unit;
use scoria_sim_events::{Client, Event, Operation, Scope, Transfer};
use scoria_sim_mem::Fault;

use super::{Processor, wrong_length};
use crate::rules::Rules;
use crate::{RingKind, wait};

/// The bytes that a DMA moves at a time.
const DMA_CHUNK: usize = 16 << 10;

/// Something that the command processor can read or write, by byte address.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Memory(u64),
    Register(u32),
    Gds(u32),
}

impl Place {
    /// Packets give a register's address in dwords.
    fn register(dwords: u64) -> Place {
        Place::Register((dwords as u32 & 0x3ffff) * 4)
    }

    fn destination(kind: Destination, address: u64) -> Result<Place, Fault> {
        match kind {
            Destination::REGISTER => Ok(Place::register(address)),
            Destination::GDS => Ok(Place::Gds(address as u32)),
            Destination::MEM | Destination::MEM_GRBM | Destination::TC_L2 => {
                Ok(Place::Memory(address))
            }
            _ => Err(Fault::unmodelled(format!("a write to {kind:?}"))),
        }
    }

    fn plus(self, bytes: usize) -> Place {
        match self {
            Place::Memory(va) => Place::Memory(va + bytes as u64),
            Place::Gds(offset) => Place::Gds(offset + bytes as u32),
            Place::Register(address) => Place::Register(address + bytes as u32),
        }
    }
}

impl Processor<'_> {
    pub(super) fn read(&mut self, unit: Unit, place: Place, bytes: &mut [u8]) -> Result<(), Fault> {
        if let Place::Memory(va) = place {
            self.note_read(unit, va, bytes.len());
        }
        self.peek(place, bytes)
    }

    /// A read that expects to race with a writer. Like every access through a port, it is a relaxed atomic.
    fn peek(&mut self, place: Place, bytes: &mut [u8]) -> Result<(), Fault> {
        match place {
            Place::Memory(va) => self.port.read(va, bytes),
            Place::Gds(first) => {
                for (offset, dword) in (first..).step_by(4).zip(bytes.as_chunks_mut().0) {
                    *dword = self.gpu.cores.gds().read(offset)?.to_le_bytes();
                }
                Ok(())
            }
            Place::Register(first) => {
                for (address, dword) in (first..).step_by(4).zip(bytes.as_chunks_mut().0) {
                    *dword = self.read_register(address)?.to_le_bytes();
                }
                Ok(())
            }
        }
    }

    pub(super) fn store(
        &mut self,
        unit: Unit,
        va: u64,
        value: impl bytemuck::Pod,
    ) -> Result<(), Fault> {
        self.write(unit, Place::Memory(va), bytemuck::bytes_of(&value))
    }

    pub(super) fn write(&mut self, unit: Unit, place: Place, bytes: &[u8]) -> Result<(), Fault> {
        // The host may be polling this place to learn that earlier writes are there.
        fence(Ordering::Release);
        match place {
            Place::Memory(va) => {
                self.note_write(unit, va, bytes);
                self.port.write(va, bytes)
            }
            Place::Gds(first) => {
                for (offset, dword) in (first..).step_by(4).zip(bytes.as_chunks().0) {
                    self.gpu.cores.gds().write(offset, u32::from_le_bytes(*dword))?;
                }
                Ok(())
            }
            Place::Register(first) => {
                (first..).step_by(4).zip(bytes.as_chunks().0).try_for_each(|(address, dword)| {
                    self.write_register(address, u32::from_le_bytes(*dword))
                })
            }
        }
    }

    pub(super) fn write_data(&mut self, packet: &Packet) -> Result<(), Fault> {
        let &[control, low, high, ref data @ ..] = packet.body else {
            return Err(wrong_length(packet));
        };
        let control = WriteDataControl(control);
        let place = Place::destination(control.dst_sel(), u64::from(low) | u64::from(high) << 32)?;
        let unit = self.unit_of(control.engine_sel());
        if control.wr_one_addr() {
            data.iter().try_for_each(|dword| self.write(unit, place, &dword.to_le_bytes()))
        } else {
            self.write(unit, place, bytemuck::cast_slice(data))
        }
    }

    pub(super) fn copy_data(&mut self, packet: pm4::CopyData) -> Result<(), Fault> {
        let pm4::CopyData { control, source, destination } = packet;
        let length = if control.count_sel() { 8 } else { 4 };
        let (unit, mut bytes) = (self.unit_of(control.engine_sel()), source.to_le_bytes());
        let copied = &mut bytes[..length];
        match control.src_sel() {
            CopySource::IMMEDIATE => {}
            CopySource::TIMESTAMP => {
                copied.copy_from_slice(&self.gpu.cores.timestamp().to_le_bytes()[..length])
            }
            CopySource::REGISTER => self.read(unit, Place::register(source), copied)?,
            CopySource::GDS => self.read(unit, Place::Gds(source as u32), copied)?,
            CopySource::MEM | CopySource::TC_L2 => {
                self.read(unit, Place::Memory(source), copied)?
            }
            other => return Err(Fault::unmodelled(format!("a copy from {other:?}"))),
        }
        self.write(unit, Place::destination(control.dst_sel(), destination)?, copied)
    }

    pub(super) fn dma_data(&mut self, packet: pm4::DmaData) -> Result<(), Fault> {
        if packet.command.raw_wait() {
            self.port.tell(|| Event::TransfersEnded);
            self.rules.iter_mut().for_each(Rules::end_transfers);
        }
        // An empty one serves only to wait.
        if packet.command.byte_count() != 0 {
            self.port.announce(|| Event::Begin(Operation::Transfer));
        }
        self.transfer(packet)?;
        self.port.emit(|| Event::End);
        // A compute ring has no such bit, and always waits (Mesa 26.1's `radv_cs_emit_cp_dma`).
        if packet.control.cp_sync() || self.ring.kind == RingKind::Compute {
            self.end_operation();
            self.wait_for(Scope::Transfers);
            if packet.control.engine_sel() == pm4::Engine::PFP {
                self.sync_prefetcher();
            }
        }
        Ok(())
    }

    fn transfer(&mut self, packet: pm4::DmaData) -> Result<(), Fault> {
        let pm4::DmaData { control, source, destination, command } = packet;
        let to = match control.dst_sel() {
            // A prefetch into a cache.
            DmaDestination::NOWHERE => {
                let length = command.byte_count() as usize;
                self.port.show(Client::Stream, Transfer::Read, &[source], length);
                return Ok(());
            }
            DmaDestination::GDS => Place::Gds(destination as u32),
            _ if command.das() || command.daic() => return Err(Fault::unmodelled("DMA to a port")),
            _ => Place::Memory(destination),
        };
        let from = match control.src_sel() {
            DmaSource::DATA => None,
            DmaSource::GDS => Some(Place::Gds(source as u32)),
            _ if command.sas() || command.saic() => {
                return Err(Fault::unmodelled("DMA from a port"));
            }
            _ => Some(Place::Memory(source)),
        };
        let length = command.byte_count() as usize;
        let mut pattern = vec![source as u32; length.min(DMA_CHUNK).div_ceil(4)];
        let chunk: &mut [u8] = bytemuck::cast_slice_mut(&mut pattern);
        for done in (0..length).step_by(DMA_CHUNK) {
            let chunk = &mut chunk[..DMA_CHUNK.min(length - done)];
            if let Some(from) = from {
                self.read(Unit::Dma, from.plus(done), chunk)?;
            }
            self.write(Unit::Dma, to.plus(done), chunk)?;
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, packet: pm4::AtomicMem) -> Result<(), Fault> {
        const SWAP: u32 = 7;
        const COMPARE_SWAP: u32 = 8;
        const ADD: u32 = 15;
        const SUBTRACT: u32 = 16;
        const WIDE: u32 = 32;
        const NO_RETURN: u32 = 64;

        let pm4::AtomicMem { control, address, data, compare, .. } = packet;
        let is_wide = control.op() & WIDE != 0;
        let compare = if is_wide { compare } else { compare & 0xffff_ffff };
        let update: &dyn Fn(u64) -> Option<u64> = match control.op() & !(WIDE | NO_RETURN) {
            SWAP => &|_| Some(data),
            COMPARE_SWAP => &|old| (old == compare).then_some(data),
            ADD => &|old| Some(old.wrapping_add(data)),
            SUBTRACT => &|old| Some(old.wrapping_sub(data)),
            _ => return Err(Fault::unmodelled(format!("atomic operation {}", control.op()))),
        };
        self.poll(address, |this| {
            let old = this.port.update(address, is_wide, |old| update(old).unwrap_or(old))?;
            Ok(update(old).is_some() || control.command() != AtomicCommand::LOOP)
        })
    }

    pub(super) fn wait(&mut self, packet: pm4::WaitRegMem) -> Result<(), Fault> {
        let pm4::WaitRegMem { control, address, reference, mask, .. } = packet;
        /// A plain wait, during which the ring may be given to another process.
        const PREEMPTIBLE: u32 = 3;
        if !matches!(control.operation(), 0 | PREEMPTIBLE) {
            return Err(Fault::unmodelled("a wait that also writes"));
        }
        let place =
            if control.mem_space() { Place::Memory(address) } else { Place::register(address) };
        let test = wait::test(control.function(), reference, mask)?;
        self.poll(address, |this| {
            let mut bytes = [0; 4];
            this.peek(place, &mut bytes)?;
            fence(Ordering::Acquire);
            Ok(test.passes(u32::from_le_bytes(bytes)))
        })?;
        if control.mem_space() {
            self.end_wait(address, test);
            if control.engine_sel() == pm4::Engine::PFP {
                self.sync_prefetcher();
            }
        }
        Ok(())
    }

    /// Repeats `is_done` for as long as Linux lets a job of this ring run.
    pub(super) fn poll(
        &mut self,
        address: u64,
        mut is_done: impl FnMut(&mut Self) -> Result<bool, Fault>,
    ) -> Result<(), Fault> {
        let seconds = if self.ring.kind == RingKind::Compute { 60 } else { 10 };
        wait::poll(self.job, Duration::from_secs(seconds), address, || is_done(self))
    }
}
