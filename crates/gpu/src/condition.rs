//! Conditional rendering. Each draw or dispatch packet goes behind a `COND_EXEC`, which both kinds
//! of ring have. State is written either way, so the recorder's view of it stays true.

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
            self.emit_pending_flush();
            address = self.invert(address);
            self.flush(Flush::SYNC_PREFETCH);
        }
        self.condition.address = Some(address);
    }

    /// The address of a dword that is 1 if the one at `address` is now zero, and else 0.
    pub(crate) fn invert(&mut self, address: u64) -> u64 {
        self.write_by_test(address, [1, 0])
    }

    fn write_by_test(&mut self, address: u64, [if_zero, otherwise]: [u32; 2]) -> u64 {
        const WRITE_DWORDS: usize = 5;
        let (result, _) = self.stream.upload(1);
        write_now(&mut self.stream, result, &[if_zero]);
        self.stream.skip_unless(address, WRITE_DWORDS);
        write_now(&mut self.stream, result, &[otherwise]);
        result
    }

    /// Both rings of a gang must decide alike, though the application may change its dword once the
    /// graphics ring is past it. So they test a copy. Gives the condition to put back.
    pub(crate) fn hold_condition(&mut self) -> Condition {
        let outer = self.condition;
        if let Some(address) = outer.address {
            self.condition.address = Some(self.write_by_test(address, [0, 1]));
            self.flush(Flush::SYNC_PREFETCH);
            self.emit_pending_flush();
        }
        outer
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
            self.stream.skip_unless(address, packet.len());
        }
        self.stream.emit(packet);
    }
}
