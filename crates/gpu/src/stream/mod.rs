//! A command stream: packets and the data that they point to, in chunks of GPU memory.
//!
//! Packets fill a chunk from its front and uploads from its back. When they meet, the stream goes
//! on in another chunk. Chunks start small and grow, so a stream takes about as much as it holds.

mod call;

use std::cmp::Reverse;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

pub(crate) use call::Call;
use scoria_hw::chip::Generation;
use scoria_hw::pm4::{self, EventControl, EventWrite, IbControl, IndirectBuffer};
use scoria_hw::regs::{Event, Register, Space};
use scoria_winsys::{Error, Ib};

use crate::{Block, Gpu, Heap};

const FIRST_CHUNK_DWORDS: usize = 128;
/// Each new chunk is this many times the size of the last, up to [`MAX_CHUNK_DWORDS`].
const GROWTH: usize = 4;
const MAX_CHUNK_DWORDS: usize = 16 << 10;
/// Kept free for the padding and the chain packet that end a chunk.
const TAIL_DWORDS: usize = pm4::IB_ALIGN_DWORDS - 1 + IndirectBuffer::DWORDS;
/// Uploads start on 32 bytes, as descriptor sets must.
const UPLOAD_ALIGN_DWORDS: usize = 8;

/// An address as a pair of registers takes it, in units of 256 bytes: 32 bits, and the 8 above them.
pub(crate) fn address_registers(va: u64) -> [u32; 2] {
    [(va >> 8) as u32, (va >> 40) as u8 as u32]
}

/// The packet that ends a buffer and goes on in another.
fn jump(address: u64, dwords: usize) -> [u32; IndirectBuffer::DWORDS] {
    let control = IbControl::ZERO.with_ib_size(dwords as u32).with_chain(true).with_valid(true);
    IndirectBuffer { address, control }.encode()
}

/// Somewhere to write packets. A register that the generation lacks is not written.
pub(crate) trait Emit {
    fn generation(&self) -> Generation;

    /// Appends `dwords`, which hold whole packets and which the caller fills.
    fn space(&mut self, dwords: usize) -> &mut [u32];

    #[inline(always)]
    fn emit(&mut self, packets: &[u32]) {
        self.space(packets.len()).copy_from_slice(packets);
    }

    /// Starts a write of consecutive registers, and returns the room for their values.
    #[inline(always)]
    fn registers(&mut self, space: Space, address: u32, count: usize) -> &mut [u32] {
        let (header, values) = self.space(2 + count).split_at_mut(2);
        header.copy_from_slice(&pm4::set_registers(space, address, count));
        values
    }

    #[inline(always)]
    fn set<R: Register>(&mut self, value: R) {
        self.set_at(0, value);
    }

    /// Writes one element of an array of registers.
    #[inline(always)]
    fn set_at<R: Register>(&mut self, index: usize, value: R) {
        self.set_from::<R>(index, &[value.into()]);
    }

    /// Writes `R` and the registers that follow it.
    #[inline(always)]
    fn set_from<R: Register>(&mut self, index: usize, values: &[u32]) {
        if let Some((space, address)) = R::place(self.generation(), index) {
            self.registers(space, address, values.len()).copy_from_slice(values);
        }
    }

    /// Writes a register that the firmware must see: see [`pm4::set_registers_indexed`].
    fn set_indexed<R: Register>(&mut self, index: u32, value: R) {
        if let Some((space, address)) = R::place(self.generation(), 0) {
            let [header, offset] = pm4::set_registers_indexed(space, address, 1, index);
            self.emit(&[header, offset, value.into()]);
        }
    }

    fn event(&mut self, event: Event) {
        self.emit(&EventWrite { event: EventControl::new(event) }.encode());
    }
}

/// Packets in the host's memory.
#[cfg(test)]
impl Emit for (Generation, Vec<u32>) {
    fn generation(&self) -> Generation {
        self.0
    }

    fn space(&mut self, dwords: usize) -> &mut [u32] {
        let start = self.1.len();
        self.1.resize(start + dwords, 0);
        &mut self.1[start..]
    }
}

pub(crate) struct Stream {
    heap: Arc<Heap>,
    generation: Generation,
    /// Whether each chunk jumps to the next. A stream that will be called or copied does not.
    chained: bool,
    /// The packet that does nothing.
    padding: u32,
    /// Those past the current one are kept from an earlier recording.
    chunks: Vec<Block>,
    /// The packet dwords of each chunk that is closed. The next chunk is the current one.
    lengths: Vec<usize>,
    /// Where the last of those has room for the jump to the current one.
    jump_place: usize,
    /// If it is not chained: those that whoever copies it must make.
    calls: Vec<Call>,
    /// The unused dwords of the current chunk; empty if there is none.
    free: Range<usize>,
    /// The start of the current chunk, which saves looking it up for each packet.
    current: NonNull<u32>,
    /// Some of its shaders use the scratch rings of its family.
    pub uses_scratch: bool,
    /// The first failure. After one, whatever is written goes to `sink`.
    error: Option<Error>,
    sink: Vec<u32>,
    /// Only under `checks`: a heap for [`Stream::signal_word`], and that once it is needed.
    signals: Option<(Arc<Heap>, Option<Block>)>,
}

// SAFETY: `current` points into one of the stream's own chunks.
unsafe impl Send for Stream {}
// SAFETY: it is used only through `&mut self`.
unsafe impl Sync for Stream {}

impl Emit for Stream {
    #[inline(always)]
    fn generation(&self) -> Generation {
        self.generation
    }

    #[inline(always)]
    fn space(&mut self, dwords: usize) -> &mut [u32] {
        if !self.make_room(dwords) {
            return self.sink(dwords);
        }
        let start = self.free.start;
        self.free.start += dwords;
        // SAFETY: there was room, so these dwords lie in the current chunk, which is ours alone.
        unsafe { std::slice::from_raw_parts_mut(self.current.add(start).as_ptr(), dwords) }
    }
}

impl Stream {
    /// The most dwords in one upload.
    pub const MAX_UPLOAD: usize = MAX_CHUNK_DWORDS / 2;

    pub fn new(gpu: &Gpu, chained: bool) -> Stream {
        let (chunks, lengths, sink) = Default::default();
        Stream {
            heap: gpu.command_heap.clone(),
            generation: gpu.card.generation(),
            chained,
            padding: pm4::NOP_PAD,
            chunks,
            lengths,
            jump_place: 0,
            calls: Vec::new(),
            free: 0..0,
            current: NonNull::dangling(),
            uses_scratch: false,
            error: None,
            sink,
            signals: gpu.signal_heap.clone().map(|heap| (heap, None)),
        }
    }

    /// A stream whose packets will be copied to another.
    pub fn for_copying(gpu: &Gpu) -> Stream {
        Stream { heap: gpu.copied_heap.clone(), ..Stream::new(gpu, false) }
    }

    /// SDMA cannot jump, so each chunk is submitted as a buffer of its own.
    pub fn for_sdma(gpu: &Gpu) -> Stream {
        Stream { padding: scoria_hw::sdma::NOP_PAD, ..Stream::new(gpu, false) }
    }

    /// Empties the stream, and keeps its memory unless `release`.
    pub fn reset(&mut self, release: bool) {
        if release {
            self.chunks.clear();
        }
        // The next recording is likely to be as long, and then needs fewer jumps.
        self.chunks.sort_unstable_by_key(|chunk| Reverse(chunk.size()));
        self.lengths.clear();
        self.calls.clear();
        (self.free, self.error, self.uses_scratch) = (0..0, None, false);
    }

    pub fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.free = 0..0;
    }

    /// Makes sure that the next `dwords` of packets go in one chunk.
    pub fn keep_together(&mut self, dwords: usize) {
        self.make_room(dwords);
    }

    /// Room for data, and its address.
    #[inline(always)]
    pub fn upload(&mut self, dwords: usize) -> (u64, &mut [u32]) {
        let padded = dwords.next_multiple_of(UPLOAD_ALIGN_DWORDS);
        if !self.make_room(padded) {
            return (0, self.sink(dwords));
        }
        self.free.end -= padded;
        let chunk = &mut self.chunks[self.lengths.len()];
        (chunk.va() + 4 * self.free.end as u64, &mut chunk.dwords_mut()[self.free.end..][..dwords])
    }

    /// The address of a word through which the end of the pipe signals to the command processor.
    pub fn signal_word(&mut self) -> u64 {
        match &mut self.signals {
            None => self.upload(1).0,
            Some((_, Some(word))) => word.va(),
            Some((heap, slot)) => {
                let word = heap.allocate(size_of::<u32>()).map(|word| slot.insert(word).va());
                word.map_err(|error| self.fail(error)).unwrap_or(0)
            }
        }
    }

    #[inline(always)]
    fn make_room(&mut self, dwords: usize) -> bool {
        self.free.start + dwords + TAIL_DWORDS <= self.free.end || self.next_chunk(dwords)
    }

    #[cold]
    fn sink(&mut self, dwords: usize) -> &mut [u32] {
        self.sink.resize(dwords, 0);
        &mut self.sink
    }

    #[cold]
    fn next_chunk(&mut self, dwords: usize) -> bool {
        let needed = dwords + TAIL_DWORDS;
        assert!(needed <= MAX_CHUNK_DWORDS, "{dwords} dwords do not fit a chunk");
        let is_open = !self.free.is_empty();
        let next = self.lengths.len() + usize::from(is_open);
        let size_of_chunk = |index: usize| self.chunks.get(index).map(|chunk| chunk.size() / 4);
        if self.error.is_none() && size_of_chunk(next).is_none_or(|kept| kept < needed) {
            // A chunk that a call has ended was not too small.
            let last = next.checked_sub(1).filter(|_| is_open).and_then(size_of_chunk);
            let grown = last.map_or(FIRST_CHUNK_DWORDS, |last| last * GROWTH);
            match self.heap.allocate(4 * grown.clamp(needed, MAX_CHUNK_DWORDS)) {
                Ok(chunk) => {
                    // What is kept after a chunk that is too small is no larger.
                    self.chunks.truncate(next);
                    self.chunks.push(chunk);
                }
                Err(error) => self.fail(error),
            }
        }
        if self.error.is_some() {
            return false;
        }
        if is_open {
            self.close(if self.chained { IndirectBuffer::DWORDS } else { 0 });
        }
        let chunk = &self.chunks[next];
        (self.free, self.current) = (0..chunk.size() / 4, chunk.as_ptr().cast());
        true
    }

    /// Pads the current chunk, leaving `chain_dwords` at its end. Its length is now known, so the
    /// packet that jumps to it can be written.
    fn close(&mut self, chain_dwords: usize) {
        let current = self.lengths.len();
        let length = (self.free.start + chain_dwords).max(1).next_multiple_of(pm4::IB_ALIGN_DWORDS);
        self.chunks[current].dwords_mut()[self.free.start..length].fill(self.padding);
        if self.chained && current > 0 {
            let jump = jump(self.chunks[current].va(), length);
            self.chunks[current - 1].dwords_mut()[self.jump_place..][..jump.len()]
                .copy_from_slice(&jump);
        }
        self.jump_place = length - chain_dwords;
        self.lengths.push(length);
        self.free = 0..0;
    }

    pub fn finish(&mut self) -> Result<(), Error> {
        if !self.free.is_empty() {
            self.close(0);
        }
        self.error.map_or(Ok(()), Err)
    }

    /// Of a finished stream.
    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    pub fn is_chained(&self) -> bool {
        self.chained
    }

    /// The packets of a finished stream, chunk by chunk.
    pub fn segments(&self) -> impl Iterator<Item = (Ib, &[u32])> {
        self.chunks.iter().zip(&self.lengths).map(|(chunk, &length)| {
            // SAFETY: a job that is running the stream writes only to the uploads behind the packets.
            (Ib { va: chunk.va(), dwords: length as u32 }, unsafe { chunk.dwords(length) })
        })
    }
}
