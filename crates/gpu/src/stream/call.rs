//! Calls of commands that are not there until the stream runs.
//!
//! The graphics ring can call one buffer from another, but no deeper. A compute ring cannot at all: it
//! jumps to the commands, whose end it has first made a jump back.

use scoria_hw::pm4::{self, CondExec, IB_ALIGN_DWORDS, IbControl, IndirectBuffer, NOP_PAD};

use super::{Emit, Stream, jump};
use crate::Family;
use crate::flush::write_now;

const JUMP_DWORDS: usize = IndirectBuffer::DWORDS;
const PADDING: [u32; IB_ALIGN_DWORDS - JUMP_DWORDS] = [NOP_PAD; _];

/// Each address is that of a buffer of the shortest length, which the stream may write.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    /// It leads, by any number of jumps, to the trailer.
    pub head: u64,
    /// It does nothing.
    pub trailer: u64,
    pub gate: u64,
    /// The call is left out if the dword here is zero.
    pub condition: Option<u64>,
}

fn jump_buffer(to: u64) -> [u32; IB_ALIGN_DWORDS] {
    bytemuck::cast([PADDING, jump(to, IB_ALIGN_DWORDS)])
}

impl Stream {
    /// Leaves the next `dwords` out if the dword at `address` is zero.
    #[inline(never)]
    pub fn skip_unless(&mut self, address: u64, dwords: usize) {
        self.keep_together(CondExec::DWORDS + dwords);
        self.emit(&CondExec { address, cache_policy: 0, dwords: dwords as u32 }.encode());
    }

    pub fn call(&mut self, call: Call, family: Family) {
        let control = IbControl::ZERO.with_ib_size(IB_ALIGN_DWORDS as u32);
        let packet = IndirectBuffer { address: call.head, control }.encode();
        if !self.chained {
            // Such a stream is copied, and the packet only marks the place.
            self.calls.push(call);
        } else if family != Family::Graphics {
            return self.jump_and_return(call);
        } else if let Some(address) = call.condition {
            self.skip_unless(address, packet.len());
        }
        self.emit(&packet);
    }

    fn jump_and_return(&mut self, Call { head, trailer, gate, condition }: Call) {
        const WRITE_DWORDS: usize = 4 + IB_ALIGN_DWORDS;
        // A jump ends its buffer, so it cannot be skipped.
        if let Some(address) = condition {
            write_now(self, gate, &jump_buffer(trailer));
            self.skip_unless(address, WRITE_DWORDS);
            write_now(self, gate, &jump_buffer(head));
        }
        write_now(self, trailer, &[NOP_PAD; IB_ALIGN_DWORDS]);
        if self.error.is_some() {
            return;
        }
        let (current, way_back) = (self.lengths.len(), self.free.start - JUMP_DWORDS);
        self.close(JUMP_DWORDS);
        let way_out = jump(if condition.is_some() { gate } else { head }, IB_ALIGN_DWORDS);
        self.chunks[current].dwords_mut()[self.jump_place..][..JUMP_DWORDS]
            .copy_from_slice(&way_out);
        self.jump_place = way_back;
        self.emit(&[NOP_PAD]);
    }

    /// Whether it cannot itself be called.
    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Runs a finished stream by copying its packets.
    pub fn copy_from(&mut self, other: &Stream, family: Family) {
        let mut calls = other.calls.iter();
        for packet in other.segments().flat_map(|(_, packets)| pm4::packets(packets).flatten()) {
            if let Some(IndirectBuffer { .. }) = packet.decode() {
                self.call(*calls.next().expect("each call has its place"), family);
                continue;
            }
            if let Some(CondExec { dwords, .. }) = packet.decode() {
                self.keep_together(packet.dwords() + dwords as usize);
            }
            let copy = self.space(packet.dwords());
            copy[0] = packet.header.0;
            copy[1..].copy_from_slice(packet.body);
        }
    }
}
