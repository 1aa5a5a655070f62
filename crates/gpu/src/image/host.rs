//! Copies that the CPU makes to, from and between planes in mapped memory. Such a plane has no metadata.
//!
//! Other threads and the GPU may be at work on other texels, so no reference to a plane's bytes is made.

use std::ptr::with_exposed_provenance_mut;

use scoria_hw::chip::Swizzling;
use scoria_surface::{Region, Walker};

use crate::{Corner, Plane, Rows};

/// A copy between planes goes through rows of about this size, which stay in the CPU's cache.
const BAND_BYTES: u32 = 128 << 10;
/// No tile is higher or deeper, so bands that are multiples of it keep tiles whole.
const BAND_STEP: u32 = 64;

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
    unsafe fn copy<const TO_PLANE: bool>(&self, region: &Region, memory: *mut u8) {
        let plane = with_exposed_provenance_mut::<u8>(self.address);
        self.walker.walk(
            region,
            #[inline(always)]
            // SAFETY: the caller's promise; a walk stays within the region on both sides.
            move |in_plane, in_memory, bytes| unsafe {
                let (texels, rows) = (plane.add(in_plane), memory.add(in_memory));
                let (to, from) = if TO_PLANE { (texels, rows) } else { (rows, texels) };
                to.copy_from_nonoverlapping(from, bytes);
            },
        );
    }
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
    pub unsafe fn copy_rows<const TO_PLANE: bool>(self, rows: Rows, extent: [u32; 3]) {
        let extent = self.corner.plane.in_elements(extent);
        let region = self.region(extent, [rows.row_pitch, rows.slice_pitch]);
        // SAFETY: the caller's promise, and the check in `region`.
        unsafe {
            self.mapping
                .copy::<TO_PLANE>(&region, with_exposed_provenance_mut(rows.address as usize))
        };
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
                        source.mapping.copy::<false>(&part(from), band.as_mut_ptr());
                        self.mapping.copy::<true>(&part(to), band.as_mut_ptr());
                    }
                }
            }
        }
    }
}
