//! Changes of a plane's [`Form`], and fast clears: the work that is done on keys.
//!
//! Keys are filled late, just before the next work that could touch an image. A transition and the
//! clear that follows it then cost one fill, and all the attachments of a rendering share one wait.

use std::ops::Range;

use scoria_hw::pm4::Engine;

use super::Corner;
use super::transfer::{Destination, Source};
use crate::flush::write_by;
use crate::image::{ColorClear, KeyBits};
use crate::{Flush, Form, Keys, Metadata, Plane, Recorder};

/// Each new fill is compared with those that wait, so there are no more than this many.
const MAX_WAITING: usize = 32;

/// Some levels and layers of a plane.
#[derive(Clone)]
pub struct Subresources<'a> {
    pub plane: &'a Plane,
    pub levels: Range<u32>,
    pub layers: Range<u32>,
}

/// What takes a plane from one form to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Plan {
    /// Each tile is first read through its key, and written back plain.
    expands: bool,
    /// The keys then become the first ones of this form.
    keys: Form,
}

impl Plan {
    fn between(from: Form, to: Form) -> Option<Plan> {
        match (from, to) {
            (Form::Undefined, Form::Compressed | Form::Plain) => {
                Some(Plan { expands: false, keys: to })
            }
            (Form::Zeroed, Form::Compressed | Form::Plain) => {
                Some(Plan { expands: false, keys: Form::Plain })
            }
            (Form::Compressed, Form::Plain) => Some(Plan { expands: true, keys: to }),
            // A plain tile is one of the things that a compressed plane may have.
            _ => None,
        }
    }
}

impl Form {
    pub fn needs_work_to_become(self, other: Form) -> bool {
        Plan::between(self, other).is_some()
    }
}

/// A fill of keys that has yet to be recorded.
#[derive(Clone)]
pub(crate) struct KeyFill {
    addresses: Range<u64>,
    bits: KeyBits,
    /// The first texel of each tile, if the keys refer to that.
    texels: Option<Box<(Destination, Source, [u32; 3])>>,
}

impl From<(Range<u64>, KeyBits)> for KeyFill {
    fn from((addresses, bits): (Range<u64>, KeyBits)) -> KeyFill {
        KeyFill { addresses, bits, texels: None }
    }
}

impl KeyFill {
    /// Keys come in blocks, so one dword is the value of the depth that they call cleared.
    fn is_cleared_depth(&self) -> bool {
        self.addresses.end - self.addresses.start == 4
    }
}

impl Recorder {
    /// It follows the waits that barriers have asked for, and is complete before any later work.
    pub fn transition(&mut self, range: &Subresources, from: Form, to: Form) {
        let (Some(metadata), Some(plan)) = (&range.plane.metadata, Plan::between(from, to)) else {
            return;
        };
        if plan.expands {
            // No barrier orders this against work on texels that the application means to leave alone.
            let waits = Flush::WAIT_DRAWS | Flush::WAIT_COMPUTE;
            self.flush(waits | metadata.block() | Flush::INVALIDATE_VECTOR);
            self.as_upkeep(|recorder| {
                for level in range.levels.clone().filter(|&level| metadata.covers(level)) {
                    let (corner, extent) = range.whole(level);
                    recorder.transfer(Destination::expanded(corner), Source::bits(corner), extent);
                }
            });
            if metadata.has_fmask() {
                // Samples that shared a fragment get bytes which no draw has written.
                self.mark_defined(range);
            }
            self.flush(Flush::WAIT_COMPUTE);
        }
        // A checker sees a read of discarded texels only if it reaches them, which one of a cleared tile does not.
        let keys = if self.is_checked && !metadata.has_fmask() { Form::Plain } else { plan.keys };
        self.fill_keys(range, metadata, metadata.keys.first(keys), None);
        if let Some(fmask) = &metadata.fmask {
            let (plane, layers) = (range.plane.address, &range.layers);
            match plan.keys {
                Form::Plain => {
                    fmask.plain(plane, layers).into_iter().for_each(|it| self.defer(it.into()))
                }
                _ => self.defer(fmask.cleared(plane, layers).into()),
            }
        }
    }

    /// Comes before a dispatch stores to a box. That cannot keep depth, stencil or fragments compressed.
    pub(super) fn ready_for_stores(&mut self, to: Corner, extent: [u32; 3]) {
        if to.plane.metadata.is_some_and(|metadata| !metadata.takes_stores()) {
            let (plane, level, first) = (to.plane, to.level, to.origin[2]);
            let range =
                Subresources { plane, levels: level..level + 1, layers: first..first + extent[2] };
            let is_whole = range.whole(level).1 == extent;
            self.transition(
                &range,
                if is_whole { Form::Undefined } else { Form::Compressed },
                Form::Plain,
            );
        }
    }

    /// Clears one whole level of a compressed plane by its keys, and says whether it could. The value
    /// is as for [`clear_image`](Self::clear_image). No rendering may be under way.
    pub fn fast_clear(
        &mut self,
        plane: &Plane,
        level: u32,
        layers: Range<u32>,
        value: [u32; 4],
    ) -> bool {
        let Some(metadata) = plane.metadata.as_ref().filter(|it| it.covers(level)) else {
            return false;
        };
        let range = Subresources { plane, levels: level..level + 1, layers };
        let (bits, texels) = match metadata.keys {
            Keys::Color { .. } => match metadata.cleared_color(plane.texel, value) {
                Some(ColorClear::Constant(key)) => (Some(metadata.keys.color(key)), None),
                Some(ColorClear::FirstTexel(key)) => {
                    let (corner, [width, height, layers]) = range.whole(level);
                    let [across, down] = metadata.tile;
                    let tiles = [width.div_ceil(across), height.div_ceil(down), layers];
                    let first_texels = Destination::spaced(corner, metadata.tile);
                    let texels = Box::new((first_texels, Source::constant(value), tiles));
                    (Some(metadata.keys.color(key)), Some(texels))
                }
                None => (None, None),
            },
            // Another layer may have tiles that are cleared to the other depth.
            Keys::Depth { .. } if range.layers != (0..plane.layout.description().layers) => {
                (None, None)
            }
            keys => (keys.cleared_depth_or_stencil(value[0]), None),
        };
        let Some(bits) = bits else { return false };
        if let Keys::Depth { .. } = metadata.keys {
            // An earlier use of this memory must have ended, so the value waits its turn too.
            let address = metadata.cleared_depth_address(plane.address);
            self.defer((address..address + 4, KeyBits::all(value[0])).into());
        }
        self.fill_keys(&range, metadata, bits, texels);
        if let Some(fmask) = &metadata.fmask {
            self.defer(fmask.cleared(plane.address, &range.layers).into());
        }
        self.mark_defined(&range);
        true
    }

    fn fill_keys(
        &mut self,
        range: &Subresources,
        metadata: &Metadata,
        bits: KeyBits,
        texels: Option<Box<(Destination, Source, [u32; 3])>>,
    ) {
        let addresses =
            metadata.range(range.plane.address, range.levels.clone(), range.layers.clone());
        if addresses.is_empty() {
            return;
        }
        self.leave_sdma();
        // The block may hold older keys, which it would go on using or write back.
        self.flush(metadata.block());
        self.defer(KeyFill { addresses, bits, texels });
    }

    /// Fills that wait never overlap, so they need no order.
    fn defer(&mut self, mut new: KeyFill) {
        let Range { start, end } = new.addresses;
        let overlaps = |old: &KeyFill| old.addresses.start < end && start < old.addresses.end;
        while let Some(index) = self.key_fills.iter().position(overlaps) {
            let old = &self.key_fills[index];
            let is_same = old.addresses == new.addresses;
            if !is_same && (new.bits.mask != u32::MAX || old.texels.is_some()) {
                self.settle_keys();
                break;
            }
            let old = self.key_fills.swap_remove(index);
            new.bits = old.bits.then(new.bits);
            let remains = [old.addresses.start..start, end..old.addresses.end].into_iter();
            let remains = remains.filter(|addresses| !addresses.is_empty());
            self.key_fills.extend(remains.map(|addresses| KeyFill { addresses, ..old.clone() }));
        }
        if self.key_fills.len() >= MAX_WAITING {
            self.settle_keys();
        }
        self.key_fills.push(new);
    }

    /// Records the fills that wait. Every dispatch and transfer does so first, but a draw does not.
    #[inline]
    pub fn settle_keys(&mut self) {
        if !self.key_fills.is_empty() {
            self.as_upkeep(Recorder::record_key_fills);
        }
    }

    fn record_key_fills(&mut self) {
        let mut fills = std::mem::take(&mut self.key_fills);
        // A dispatch that comes here has its condition, which is not ours.
        let condition = std::mem::take(&mut self.condition);
        for fill in &fills {
            if fill.bits.mask != u32::MAX {
                self.flush(Flush::INVALIDATE_VECTOR);
            } else if fill.is_cleared_depth() {
                self.flush(Flush::SYNC_PREFETCH);
            }
        }
        self.emit_pending_flush();
        for fill in fills.drain(..) {
            let (Range { start, end }, KeyBits { mask, value }) =
                (fill.addresses.clone(), fill.bits);
            match mask {
                // The prefetch parser is what loads it.
                _ if fill.is_cleared_depth() => {
                    write_by(&mut self.stream, Engine::PFP, start, &[value])
                }
                u32::MAX => self.fill_buffer(start, end - start, &value.to_ne_bytes()),
                _ => self.fill_bits(start, end - start, mask, value),
            }
            if let Some(&(destination, source, extent)) = fill.texels.as_deref() {
                self.transfer(destination, source, extent);
            }
        }
        self.flush(Flush::WAIT_COMPUTE | Flush::WAIT_DMA | Flush::INVALIDATE_VECTOR);
        (self.key_fills, self.condition) = (fills, condition);
    }
}

impl<'a> Subresources<'a> {
    fn whole(&self, level: u32) -> (Corner<'a>, [u32; 3]) {
        let [width, height, _] = self.plane.level_extent(level);
        let corner = Corner { plane: self.plane, level, origin: [0, 0, self.layers.start] };
        (corner, [width, height, self.layers.len() as u32])
    }
}

impl Metadata {
    /// Flushes the block that draws to the plane.
    fn block(&self) -> Flush {
        if self.is_color() { Flush::COLOR } else { Flush::DEPTH }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plane_with_no_keys_yet_or_a_compressed_one_needs_work() {
        use Form::*;
        let fill = |keys| Some(Plan { expands: false, keys });
        for (from, to, plan) in [
            (Undefined, Undefined, None),
            (Undefined, Compressed, fill(Compressed)),
            (Undefined, Plain, fill(Plain)),
            (Zeroed, Compressed, fill(Plain)),
            (Compressed, Compressed, None),
            (Compressed, Plain, Some(Plan { expands: true, keys: Plain })),
            (Plain, Compressed, None),
            (Plain, Plain, None),
        ] {
            assert_eq!(Plan::between(from, to), plan, "{from:?} to {to:?}");
        }
    }
}
