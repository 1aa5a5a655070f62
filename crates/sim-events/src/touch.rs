//! The bytes that an access is really about, and who makes it. An [`Access`](crate::Access) says what
//! moves through the caches instead, which may be more, or less.

use scoria_hw::pm4::GcrControl;
use scoria_sim_lanes::{Lanes, lanes_of};

/// A part of the chip that reaches memory, and that is waited for as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Compute,
    /// The shaders before the rasteriser.
    Geometry,
    Pixel,
    Color,
    /// The scan converter, as it reads an image of shading rates.
    ShadingRate,
    Depth,
    Dma,
    /// An event that writes the counters of a query.
    Counter,
    /// The write that follows an end-of-pipe event.
    Release,
    MicroEngine,
    /// The prefetch parser, which runs ahead of the micro engine, and index fetch.
    Prefetcher,
}

bitflags::bitflags! {
    /// The caches in front of GL2 that can keep a line after another unit has written it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Caches: u8 {
        const GLI = 1;
        const GLK = 1 << 1;
        const GLV = 1 << 2;
        const DB = 1 << 3;
        /// What the texture units know of compressed tiles.
        const GLM = 1 << 4;
        /// Behind both GLK and GLV.
        const GL1 = 1 << 5;
    }
}

impl Caches {
    pub const COUNT: usize = 6;

    pub fn invalidated_by(gcr: GcrControl) -> Caches {
        let mut caches = Caches::empty();
        caches.set(Caches::GLI, gcr.gli_inv() != 0);
        caches.set(Caches::GLK, gcr.glk_inv());
        caches.set(Caches::GLV, gcr.glv_inv());
        caches.set(Caches::GL1, gcr.gl1_inv());
        caches.set(Caches::GLM, gcr.glm_inv());
        caches
    }

    #[inline]
    pub fn each(self) -> impl Iterator<Item = Caches> {
        lanes_of(self.bits().into()).map(|index| Caches::from_bits_retain(1 << index))
    }

    /// The number of the innermost cache, or [`Caches::COUNT`] and more if there is none.
    #[inline]
    pub fn index(self) -> usize {
        self.bits().trailing_zeros() as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Read,
    Write,
    /// Reads and writes, in GL2 or in LDS.
    Atomic,
}

/// Where an ordered pixel wave is, seen from the section in which it follows the earlier waves that
/// cover its pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Before,
    Inside,
    /// It has left, or is no such wave.
    Outside,
}

/// Who makes an access, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub unit: Unit,
    pub verb: Verb,
    /// Those that may answer a read.
    pub caches: Caches,
    /// An atomic or a GLC access: the shader expects others at this address while it runs.
    pub is_coherent: bool,
    /// An atomic that adds or subtracts.
    pub accumulates: bool,
    pub section: Section,
    /// The address of a shader's instruction.
    pub instruction: Option<u64>,
}

impl Source {
    /// An access by a fixed function, straight to GL2.
    pub const fn new(unit: Unit, verb: Verb) -> Source {
        let (caches, section, instruction) = (Caches::empty(), Section::Outside, None);
        Source { unit, verb, caches, is_coherent: false, accumulates: false, section, instruction }
    }

    /// Whether this follows `earlier`, if both are for one pixel.
    pub fn is_interlocked_after(&self, earlier: &Source) -> bool {
        self.section == Section::Inside && earlier.section != Section::Outside
    }
}

/// Some adjoining bytes.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    pub address: u64,
    pub length: usize,
    /// Whether what they hold affects a result. It does not for a write, nor for a tile's key.
    pub matters: bool,
    /// What a write is about to put there, if it may leave some of them as they are.
    pub new: Option<&'a [u8]>,
}

/// From 1 to 16 bytes for each of some lanes, at `base` plus that lane's offset.
#[derive(Clone, Copy, Debug)]
pub struct Spread<'a> {
    pub base: u64,
    pub offsets: &'a Lanes,
    /// The offsets' high dwords, if they have any.
    pub high: Option<&'a Lanes>,
    pub lanes: u64,
    pub bytes: usize,
    /// The lanes in which what the bytes held affects a result.
    pub matters: u64,
    pub stored: Option<Stored<'a>>,
}

/// What a store is about to write.
#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    pub dwords: &'a [Lanes],
    /// For each of those, the lanes in which memory holds something else.
    pub changed: [u64; 4],
}

/// An access that the chip cuts short, since it lies past the range of its descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Overrun<'a> {
    pub address: u64,
    pub size: u64,
    /// From that address.
    pub offsets: &'a Lanes,
    /// `None` for the scalar unit, whose offset is the first.
    pub lanes: Option<u64>,
    pub bytes: usize,
}

/// Which invocations the lanes of the next group are.
#[derive(Clone, Copy, Debug)]
pub enum Invocations<'a> {
    Workgroup {
        id: [u32; 3],
        size: [u32; 3],
    },
    /// The lanes that are not `covered` only help with derivatives.
    Pixels {
        positions: &'a [Lanes; 2],
        covered: u64,
    },
    /// The first number of each is its index.
    Vertices(&'a [[u32; 4]]),
}
