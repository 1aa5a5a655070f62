//! Copies that the CPU makes to, from and between planes in mapped memory. Such a plane has no metadata.
//!
//! Other threads and the GPU may be at work on other texels, so no reference to a plane's bytes is made.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{_mm_sfence, _mm_stream_si128};
use std::ptr::with_exposed_provenance_mut;

use scoria_hw::chip::Swizzling;
use scoria_surface::{Region, Step, Walker};

use crate::{Corner, Plane, Rows};

/// A copy between planes goes through rows of about this size, which stay in the CPU's cache.
const BAND_BYTES: u32 = 128 << 10;
/// No tile is higher, so bands that are multiples of it keep tiles whole.
const BAND_STEP: u32 = 32;

/// Where the CPU has a plane.
#[derive(Debug)]
pub struct MappedPlane {
    address: usize,
    walker: Walker,
}

/// The corner of a box that the CPU can reach.
#[derive(Clone, Copy)]
pub struct MappedCorner<'a> {
    pub mapping: &'a MappedPlane,
    pub corner: Corner<'a>,
}

impl MappedPlane {
    /// `plane` has been bound, and its first byte is at `start`. `None` if its swizzle is unknown.
    pub fn new(plane: &Plane, swizzling: Swizzling, start: *mut u8) -> Option<MappedPlane> {
        let (_, pipe_xor) = plane.layout.split_base(plane.address);
        let walker = plane.layout.walker(swizzling, pipe_xor).ok()?;
        Some(MappedPlane { address: start.expose_provenance(), walker })
    }

    /// # Safety
    /// The plane is still mapped, the region lies in it, and `memory` has the region's rows.
    unsafe fn read(&self, region: &Region, memory: *mut u8) {
        let plane = with_exposed_provenance_mut::<u8>(self.address);
        // SAFETY: the caller's promise; a walk stays within the region on both sides.
        self.walker.walk(region, false, move |step| unsafe {
            for (distance, in_memory) in step.pieces() {
                let texels = plane.add(step.in_image + distance);
                memory.add(in_memory).copy_from_nonoverlapping(texels, step.piece_bytes);
            }
        });
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn write(&self, region: &Region, memory: *const u8) {
        let plane = with_exposed_provenance_mut::<u8>(self.address);
        self.walker.walk(
            region,
            true,
            #[inline(always)]
            // SAFETY: as in `read`. A swizzled plane starts on a block, and the fence below follows.
            move |step| unsafe { store(plane.add(step.in_image), memory, step) },
        );
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has the instruction.
        unsafe {
            _mm_sfence()
        };
    }
}

/// Whole cache lines go past the CPU's cache, which saves reading them first.
///
/// # Safety
/// Both have the step's bytes, `to` is aligned as it is in the image, and a fence comes before any other access.
#[inline(always)]
unsafe fn store(to: *mut u8, memory: *const u8, step: Step) {
    let gather = |to: *mut u8| {
        for (distance, in_memory) in step.pieces() {
            // SAFETY: the caller's promise; a step in a tile has the bytes of one vector.
            unsafe {
                to.add(distance).copy_from_nonoverlapping(memory.add(in_memory), step.piece_bytes)
            };
        }
    };
    #[cfg(target_arch = "x86_64")]
    if step.is_in_tile {
        let mut vector = [0; scoria_surface::VECTOR_BYTES];
        gather(vector.as_mut_ptr());
        // SAFETY: the caller's promise. Every x86-64 has the instruction.
        return unsafe { _mm_stream_si128(to.cast(), bytemuck::cast(vector)) };
    }
    gather(to);
}

impl MappedCorner<'_> {
    /// The extent is in elements. Panics unless the box lies in the plane.
    fn region(&self, extent: [u32; 3], pitches: [u64; 2]) -> Region {
        let Corner { plane, level, origin } = self.corner;
        let (origin, mut end) =
            (plane.in_elements(origin), plane.in_elements(plane.level_extent(level)));
        end[2] *= plane.layout.description().layers;
        let fits = |axis: usize| extent[axis] <= end[axis].saturating_sub(origin[axis]);
        assert!((0..3).all(fits), "a copy reaches outside its image");
        Region { level, sample: 0, origin, extent, pitches: pitches.map(|pitch| pitch as usize) }
    }

    /// Copies a box of texels from rows in the program's memory, or to them.
    ///
    /// # Safety
    /// The plane is still mapped, and `rows` has the address of memory that holds the box.
    pub unsafe fn copy_rows(self, rows: Rows, extent: [u32; 3], writes_plane: bool) {
        let extent = self.corner.plane.in_elements(extent);
        let region = self.region(extent, [rows.row_pitch, rows.slice_pitch]);
        let memory = with_exposed_provenance_mut(rows.address as usize);
        // SAFETY: the caller's promise, and the check in `region`.
        unsafe {
            match writes_plane {
                true => self.mapping.write(&region, memory),
                false => self.mapping.read(&region, memory),
            }
        }
    }

    /// Copies a box from a plane with the same elements and samples. The extent is in the source's texels.
    ///
    /// # Safety
    /// Both planes are still mapped.
    pub unsafe fn copy_from(self, source: MappedCorner, extent: [u32; 3]) {
        let plane = source.corner.plane;
        let extent @ [width, height, slices] = plane.in_elements(extent);
        let row_bytes = width * plane.texel.bytes();
        let band_height = (BAND_BYTES / row_bytes.max(1)).max(1).next_multiple_of(BAND_STEP);
        let band_depth = plane.layout.block_extent()[2].min(slices.max(1));
        let slice_bytes = row_bytes * band_height.min(height);
        let mut band = Vec::<u8>::with_capacity(slice_bytes as usize * band_depth as usize);
        let [to, from] =
            [self, source].map(|it| it.region(extent, [row_bytes, slice_bytes].map(u64::from)));
        for sample in 0..plane.layout.description().samples {
            for z in (0..slices).step_by(band_depth as usize) {
                for y in (0..height).step_by(band_height as usize) {
                    let extent = [width, band_height.min(height - y), band_depth.min(slices - z)];
                    let part = |whole @ Region { origin: [left, top, front], .. }| Region {
                        sample,
                        origin: [left, top + y, front + z],
                        extent,
                        ..whole
                    };
                    // SAFETY: the caller's promise, and the checks in `region`. The band has room for
                    // the part, and the second copy reads only what the first wrote.
                    unsafe {
                        source.mapping.read(&part(from), band.as_mut_ptr());
                        self.mapping.write(&part(to), band.as_ptr());
                    }
                }
            }
        }
    }
}
