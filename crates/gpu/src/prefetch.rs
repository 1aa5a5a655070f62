//! Has the command processor's DMA bring a program's code into GL2 while the work before it ends, so
//! that its first waves do not wait for memory at every few instructions.

use scoria_hw::pm4::{DmaCommand, DmaControl, DmaData, DmaDestination, DmaSource};

use crate::stream::Emit;

/// The most that every generation takes in one prefetch (RADV's `radv_cs_cp_dma_prefetch`).
const MAX_BYTES: usize = 32768 - ALIGNMENT;
const ALIGNMENT: usize = 32;

/// Some code in GPU memory.
#[derive(Clone, Copy)]
pub(crate) struct CodeRange {
    pub va: u64,
    bytes: u32,
}

impl CodeRange {
    /// Both the address and the memory behind it must be aligned for code.
    pub fn new(va: u64, bytes: usize) -> CodeRange {
        CodeRange { va, bytes: bytes.next_multiple_of(ALIGNMENT).min(MAX_BYTES) as u32 }
    }
}

/// The code that has lately been fetched, and is taken to be in GL2 still.
#[derive(Default)]
pub(crate) struct Prefetched([u32; 16]);

impl Prefetched {
    /// Nothing waits for a prefetch, since it changes no memory.
    #[inline]
    pub fn fetch(&mut self, stream: &mut impl Emit, CodeRange { va, bytes }: CodeRange) {
        let tag = va as u32 | 1;
        let index = tag.wrapping_mul(0x9e37_79b9) >> (u32::BITS - self.0.len().ilog2());
        if std::mem::replace(&mut self.0[index as usize], tag) != tag {
            let control = (DmaControl::ZERO.with_src_sel(DmaSource::ADDRESS_TC_L2))
                .with_dst_sel(DmaDestination::NOWHERE);
            let command = DmaCommand::ZERO.with_byte_count(bytes).with_disable_wr_confirm(true);
            stream.emit(&DmaData { control, source: va, destination: va, command }.encode());
        }
    }
}

#[cfg(test)]
mod tests {
    use scoria_hw::chip::Generation;
    use scoria_hw::pm4;

    use super::*;

    #[test]
    fn code_is_fetched_once_and_in_one_packet() {
        let (mut prefetched, mut stream) =
            (Prefetched::default(), (Generation::ALL[0], Vec::new()));
        for (va, bytes) in [(0x1000, 100), (0x1000, 100), (0x1100, 1 << 20)] {
            prefetched.fetch(&mut stream, CodeRange::new(va, bytes));
        }
        let packets = pm4::packets(&stream.1).flatten().filter_map(|it| it.decode::<DmaData>());
        let fetched: Vec<_> = packets.map(|it| (it.source, it.command.byte_count())).collect();
        assert_eq!(fetched, [(0x1000, 128), (0x1100, 32736)]);
    }
}
