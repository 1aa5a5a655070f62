//! One colour target: its format, and how colours are converted to it.

use std::array::from_fn;

use scoria_hw::format::{ComponentSwap, Format};
use scoria_sim_events::{Client, Event, Storage};
use scoria_sim_lanes::splat;
use scoria_sim_mem::{Fault, Places, Port};
use scoria_sim_texture::{Codec, Texels};

use super::metadata::{ColorMetadata, Expander};
use super::quads::occupied_quads;
use super::surface::{Binding, Surface, SurfaceCache};

pub struct TargetState {
    pub binding: Binding,
    pub format: Format,
    pub codec: Codec,
    pub swap: ComponentSwap,
    /// Alpha reads as 1 even if it is stored.
    pub is_opaque: bool,
    pub metadata: ColorMetadata,
    /// RB+ is set up for it, which doubles its rate.
    pub is_dual_quad: bool,
}

pub struct Target {
    pub surface: Surface,
    pub expander: Option<Expander>,
    pub codec: Codec,
    channel_bits: [u8; 4],
    /// The component that each channel stores, followed by those that are not stored.
    components: [usize; 4],
    is_opaque: bool,
    is_dual_quad: bool,
}

impl Target {
    pub fn new(
        state: &TargetState,
        cache: &mut SurfaceCache,
        port: &Port,
    ) -> Result<Target, Fault> {
        let stored = state.swap.sources(state.codec.channels());
        let mut components =
            stored.iter().copied().chain((0..4).filter(|each| !stored.contains(each)));
        Ok(Target {
            surface: cache.open(state.binding)?,
            expander: Expander::new(
                (&state.binding, Client::Color, true),
                state.metadata.dcc,
                Some(&state.metadata),
                (cache, port),
            )?,
            codec: state.codec,
            channel_bits: state.format.info().bits,
            components: from_fn(|_| components.next().expect("each component comes once")),
            is_opaque: state.is_opaque,
            is_dual_quad: state.is_dual_quad,
        })
    }

    /// Shows the observer a write of one `sample`. The pixels in `whole` get the same colour in every sample.
    /// If it `is_spread`, the other pixels of each lane's quad come in other writes.
    #[cold]
    pub fn show_write(
        &self,
        port: &mut Port,
        (places, lanes): (&Places, u64),
        (sample, whole, is_spread): (usize, u64, bool),
        reads_back: bool,
    ) {
        let (compresses, has_fmask) = (self.expander.as_ref())
            .map_or((false, false), |it| (it.compresses(), it.shares_fragments()));
        // Without FMASK, DCC itself stores samples that are alike once.
        let is_shared = sample != 0 && (compresses || has_fmask);
        let own = if is_shared { lanes & !whole } else { lanes };
        let copies = if has_fmask || lanes & !whole != 0 { 1 } else { self.surface.samples as u8 };
        let storage = if compresses { Storage::Color { copies } } else { Storage::Plain };
        let at = (places, if has_fmask { own } else { lanes });
        let (element_bytes, is_dual_quad) = (self.codec.bytes(), self.is_dual_quad);
        port.emit(|| Event::Blend {
            quads: if is_spread {
                own.count_ones().div_ceil(4)
            } else {
                occupied_quads(own).count_ones()
            },
            element_bytes,
            is_dual_quad,
        });
        if reads_back {
            self.surface.show(port, at, Client::Color, None);
        }
        self.surface.show(port, at, Client::Color, Some(storage));
    }

    /// The dwords in an element, rounded up.
    pub fn words(&self) -> usize {
        self.codec.bytes().div_ceil(4)
    }

    /// The bits of an element that hold the components which `mask` leaves out.
    pub fn kept_bits(&self, mask: u32) -> [u32; 4] {
        let stored = &self.components[..self.codec.channels()];
        if stored.iter().all(|component| mask >> component & 1 == 0) {
            // A shared exponent belongs to no channel, and stays with them.
            return [u32::MAX; 4];
        }
        let (mut kept, mut position) = (0u128, 0);
        for (&bits, component) in self.channel_bits.iter().zip(stored) {
            if mask >> component & 1 == 0 {
                kept |= ((1 << bits) - 1) << position;
            }
            position += bits;
        }
        from_fn(|word| (kept >> (32 * word)) as u32)
    }

    #[inline(always)]
    pub fn encode(&self, colors: &Texels, words: &mut Texels) {
        self.codec.encode_wave(self.components.map(|component| &colors[component % 4]), words);
    }

    /// Components that are not stored are 0, and alpha 1.
    #[inline(always)]
    pub fn decode(&self, words: &Texels, colors: &mut Texels) {
        let channels = colors.get_disjoint_mut(self.components).expect("a permutation");
        self.codec.decode_wave(words, (1 << self.codec.channels()) - 1, channels);
        for &component in &self.components[self.codec.channels()..] {
            colors[component] = splat(if component == 3 { self.codec.one() } else { 0 });
        }
        if self.is_opaque {
            colors[3] = splat(self.codec.one());
        }
    }
}
