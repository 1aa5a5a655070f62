//! What the simulator tells its observers.
//!
//! An [`Observer`] is shown [`Event`]s in the order in which they happen, and can change no result.
//! There are two ways to watch a ring, and one that is not watched pays a branch for each event:
//!
//! - A [`Feed`] gets all that takes time. The ring then does its work on one thread, so the order is
//!   the same in every run. That is for the time model.
//! - An [`Inspector`] gets what orders work, and the bytes that are touched. It has an observer for
//!   each thread, so the work can still be shared. That is for the checker.

#![forbid(unsafe_code)]

mod touch;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use scoria_hw::pm4::{self, GcrControl, Marker, PwsCounter, PwsStage, Trace};
use scoria_hw::{regs, sdma};
use scoria_isa::{Instruction, Isa, WaveSize};

pub use touch::{Caches, Invocations, Overrun, Section, Source, Span, Spread, Stored, Unit, Verb};

pub trait Observer: Send {
    fn observe(&mut self, event: Event<'_>);
}

/// Watches one job.
pub trait Inspector {
    /// For one of its threads. Unless `strict` is on, only the ring's own asks, and it is told of no touch.
    fn observer(&self) -> Box<dyn Observer>;
}

/// A way to one observer, for each part of a ring to keep.
#[derive(Clone)]
pub struct Feed(pub Arc<Mutex<dyn Observer>>);

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Feed")
    }
}

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// The command processor takes a packet.
    Packet {
        dwords: usize,
    },
    Marker(Marker<'a>),
    /// A context register is written, whether or not its value changes.
    ContextWrite,
    Signal(Signal),
    Wait(Wait),
    /// The command processor acts on caches, and waits until that is done.
    Acquire(GcrControl),

    /// Everything up to the next [`Event::End`] is part of this operation.
    Begin(Operation),
    End,

    /// Within a draw, the command processor starts on the meshes of another task workgroup.
    TaskEntry,
    /// The geometry engine hands a group of shaders so much.
    Geometry {
        vertices: usize,
        primitives: usize,
    },
    /// Geometry shaders have put out so many primitives for the clipper.
    Primitives(usize),
    Block(Block),
    /// The next group is a pixel wave, whose first pixel is at `corner`. It takes so many
    /// `attributes`, counting those of each of its primitives.
    Pixels {
        corner: [u32; 2],
        attributes: usize,
    },
    /// The colour block writes one sample of some quads to a target.
    Blend {
        quads: u32,
        element_bytes: usize,
        is_dual_quad: bool,
    },

    /// Some waves start, and run until [`Event::GroupEnd`].
    Group(Group),
    /// A wave of the group runs some adjoining instructions. Only the last may reach memory.
    Run {
        wave: usize,
        code: &'a Code,
        lines: Range<u32>,
        exec: u64,
    },
    /// The waves of the group have all come to a barrier.
    Barrier,
    GroupEnd,
    /// For the instruction that has just run, the texture unit takes a texel or filters up to four
    /// in each of these lanes.
    Texels {
        lanes: u64,
        texel_bytes: usize,
    },

    Access(Access<'a>),

    /// The rest are only for an inspector. Each access is told before it is made.
    Span(Source, Span<'a>),
    Spread(Source, Spread<'a>),
    /// An access to LDS.
    Shared(Source, Spread<'a>),
    Overrun(Source, Overrun<'a>),
    /// A block has seen the named rule broken, and goes on.
    Objection {
        source: Option<Source>,
        rule: &'static str,
        message: &'a str,
        address: Option<u64>,
    },
    Invocations(Invocations<'a>),
    /// The next instructions are those of this wave of the group.
    Turn {
        wave: usize,
        code: &'a Arc<Code>,
    },
    /// The wave runs an `s_ttracedata_imm` with these lanes active.
    Trace(Source, Trace, u64),
    /// A draw or a dispatch is about to begin.
    Work {
        /// Whether it leaves metadata in the colour block's cache, and in the depth block's.
        metadata: [bool; 2],
        /// The units whose first shader stops for a counted wait.
        heeding: &'a [Unit],
    },
    /// As part of another packet, the prefetch parser has waited for the micro engine.
    PrefetcherCaughtUp,
    /// As part of another packet, earlier transfers have been waited for.
    TransfersEnded,
    /// The firmware has learnt how far the other ring of its gang has come with their task entries.
    Handover,
    /// The ring has begun, or has ceased, to poll memory.
    Polling(bool),
    /// This thread has done its part of the present packet, or of as much as another ring is about to hear of.
    Drain,
    /// All the threads have, and this one has been the last. The packet's touches are an *operation*.
    Retire(Packet),
}

/// A packet and its address, as a report names it.
#[derive(Clone, Copy, Debug)]
pub enum Packet {
    Pm4(pm4::Opcode, u64),
    Sdma(sdma::Opcode, u64),
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Packet::Pm4(opcode, address) => write!(f, "packet {opcode:?} at {address:#x}"),
            Packet::Sdma(opcode, address) => write!(f, "SDMA packet {opcode:?} at {address:#x}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Draw(Targets),
    Dispatch,
    Transfer,
}

/// What a draw goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Targets {
    pub extent: [u32; 2],
    pub samples: u32,
    pub colors: usize,
    pub has_depth: bool,
}

/// The work that an event or a wait is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Dispatches,
    /// The shaders before the rasteriser.
    Geometry,
    Draws,
    Transfers,
    /// Draws and dispatches.
    Pipe,
}

/// An event that follows earlier work down the pipeline, while later packets go on.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub event: regs::Event,
    pub caches: GcrControl,
    /// The dword that it writes when it has passed: its address, and its old and new values.
    pub write: Option<(u64, [u32; 2])>,
    /// Whether a PWS counter counts it.
    pub is_counted: bool,
}

impl Signal {
    /// One that only flushes a block in passing, if anything.
    pub fn plain(event: regs::Event) -> Signal {
        Signal { event, caches: GcrControl::ZERO, write: None, is_counted: false }
    }

    /// Whether it marks the end of the pipe, or of some shaders.
    pub fn is_release(&self) -> bool {
        matches!(self.event.index(), 5 | 6)
    }

    pub fn follows(&self) -> Scope {
        match self.event {
            regs::Event::CS_DONE => Scope::Dispatches,
            regs::Event::PS_DONE => Scope::Draws,
            _ if self.is_release() => Scope::Pipe,
            _ => Scope::Draws,
        }
    }

    pub fn counter(&self) -> Option<PwsCounter> {
        self.is_counted.then_some(match self.event {
            regs::Event::PS_DONE => PwsCounter::PS,
            regs::Event::CS_DONE => PwsCounter::CS,
            _ => PwsCounter::TS,
        })
    }

    /// Whether it flushes the data of the colour block, and of the depth block.
    pub fn flushes(&self) -> [bool; 2] {
        self.flushed_blocks()[0]
    }

    pub fn flushes_metadata(&self) -> [bool; 2] {
        self.flushed_blocks()[1]
    }

    fn flushed_blocks(&self) -> [[bool; 2]; 2] {
        use regs::Event as E;
        const NEITHER: [bool; 2] = [false; 2];
        const COLOR: [bool; 2] = [true, false];
        const DEPTH: [bool; 2] = [false, true];
        match self.event {
            E::CACHE_FLUSH_AND_INV_TS_EVENT | E::CACHE_FLUSH_AND_INV_EVENT | E::CACHE_FLUSH_TS => {
                [[true; 2]; 2]
            }
            E::FLUSH_AND_INV_CB_DATA_TS | E::FLUSH_AND_INV_CB_PIXEL_DATA => [COLOR, NEITHER],
            E::FLUSH_AND_INV_DB_DATA_TS => [DEPTH, NEITHER],
            E::DB_CACHE_FLUSH_AND_INV => [DEPTH, DEPTH],
            E::FLUSH_AND_INV_CB_META => [NEITHER, COLOR],
            E::FLUSH_AND_INV_DB_META => [NEITHER, DEPTH],
            _ => [NEITHER; 2],
        }
    }
}

/// What a wait asks of a dword.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub compare: fn(&u32, &u32) -> bool,
    pub reference: u32,
    pub mask: u32,
}

impl Test {
    pub fn passes(&self, value: u32) -> bool {
        (self.compare)(&(value & self.mask), &self.reference)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Wait {
    /// The command processor waits until some work has ended.
    Idle(Scope),
    /// It waits for a value at an address.
    Value(u64, Test),
    /// A stage waits for the counted signal that `later` others have followed.
    Counted { stage: PwsStage, counter: PwsCounter, later: u32 },
    /// The prefetch parser waits for the micro engine.
    Prefetcher,
}

/// What one primitive covers of 8 by 8 pixels.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub quads: u32,
    /// How many samples of each pixel are tested against depth or stencil.
    pub tested_samples: u32,
    pub coarse: Coarse,
}

/// What HTILE, or other metadata, settles about a whole block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coarse {
    Nothing,
    /// Every sample passes the depth test, so no depth need be read.
    Passes,
    /// No pixel needs a look: all fail, or the draw only clears or expands tiles.
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub stage: Stage,
    pub waves: usize,
    pub wave_size: WaveSize,
    pub vgprs: u32,
    pub lds_bytes: u32,
    /// How much of the code is fetched at its launch.
    pub prefetch_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Hull,
    /// What follows, up to the rasteriser.
    Geometry,
    Pixel,
    Compute,
}

/// A decoded program.
#[derive(Debug)]
pub struct Code {
    /// No other program of the card has had it.
    pub id: u64,
    pub isa: Isa,
    pub wave_size: WaveSize,
    /// The address of its entry.
    pub address: u64,
    /// Each instruction, after its address.
    pub lines: Vec<(u64, Instruction)>,
    /// Whether it has a store or an atomic that other waves could see.
    pub writes_memory: bool,
}

impl Code {
    pub fn line_at(&self, address: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&address, |line| line.0).ok()
    }

    /// An instruction and its address, for a report.
    pub fn describe(&self, line: usize) -> String {
        let (address, instruction) = &self.lines[line];
        let offset = address.wrapping_sub(self.address) as i64;
        let instruction = instruction.display(self.isa, self.wave_size);
        format!("`{instruction}` at {address:#x} (byte {offset:#x})")
    }

    /// A line of its listing.
    pub fn list(&self, line: usize) -> String {
        let (address, instruction) = &self.lines[line];
        let offset = address.wrapping_sub(self.address);
        format!("{offset:6x}  {}", instruction.display(self.isa, self.wave_size))
    }

    /// The listing of an instruction, which is marked, and of its neighbours.
    pub fn around(&self, line: usize) -> impl Iterator<Item = String> {
        (line.saturating_sub(3)..self.lines.len().min(line + 3)).map(move |each| {
            format!("  {}{}", if each == line { '>' } else { ' ' }, self.list(each))
        })
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the wave{} shader at {:#x}", self.wave_size.lanes(), self.address)
    }
}

/// So many `bytes` at each of some addresses.
#[derive(Clone, Copy, Debug)]
pub struct Access<'a> {
    pub client: Client,
    pub transfer: Transfer,
    pub addresses: &'a [u64],
    pub bytes: usize,
    /// The memory is the host's, not the card's.
    pub is_host: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    /// The instruction that has just run.
    Wave,
    Color,
    Depth,
    Stencil,
    /// A packet, which waits for what it reads.
    Processor,
    /// An engine that streams through GL2: DMA, or the fetch of indices or of attributes.
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Read,
    Write(Storage),
}

impl Transfer {
    pub const PLAIN_WRITE: Transfer = Transfer::Write(Storage::Plain);
}

/// The form in which a write leaves its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Plain,
    /// Under DCC. Each value stands for so many samples.
    Color {
        copies: u8,
    },
    /// Under HTILE.
    Depth,
    /// The tile's key holds all that there is to know, so no bytes move.
    Cleared,
}
