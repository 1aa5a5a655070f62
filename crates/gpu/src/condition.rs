//! Conditional rendering. Each draw or dispatch packet goes behind a `COND_EXEC`, which both kinds
//! of ring have. State is written either way, so the recorder's view of it stays true.

use scoria_hw::pm4::CondExec;

use crate::flush::write_now;
use crate::stream::Emit;
use crate::{Flush, Recorder};

#[derive(Clone, Copy, Default)]
pub(crate) struct Condition {
    /// Work runs unless the dword here is zero.
    pub address: Option<u64>,
    /// The driver's own work obeys it too.
    pub covers_driver: bool,
}

impl Recorder {
    /// Later work runs only if the dword at `address` is not zero or, when `inverted`, is zero.
    pub fn begin_condition(&mut self, mut address: u64, inverted: bool) {
        if inverted {
            const WRITE_DWORDS: usize = 5;
            self.emit_pending_flush();
            let (opposite, _) = self.stream.upload(1);
            write_now(&mut self.stream, opposite, &[1]);
            self.skip_unless(address, WRITE_DWORDS);
            write_now(&mut self.stream, opposite, &[0]);
            self.flush(Flush::SYNC_PREFETCH);
            address = opposite;
        }
        self.condition.address = Some(address);
    }

    pub fn end_condition(&mut self) {
        self.condition.address = None;
    }

    /// Only some meta operations are conditional.
    pub fn make_driver_work_conditional(&mut self, on: bool) {
        self.condition.covers_driver = on;
    }

    /// Writes a packet that starts work.
    #[inline(always)]
    pub(crate) fn emit_work(&mut self, packet: &[u32]) {
        if let Some(address) = self.condition.address {
            self.skip_unless(address, packet.len());
        }
        self.stream.emit(packet);
    }

    #[inline(never)]
    pub(crate) fn skip_unless(&mut self, address: u64, dwords: usize) {
        self.stream.keep_together(CondExec::DWORDS + dwords);
        self.stream.emit(&CondExec { address, cache_policy: 0, dwords: dwords as u32 }.encode());
    }
}
