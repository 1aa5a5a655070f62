//! One colour target: how its elements are read, converted and written.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::Pod;
use scoria_hw::format::{ColorFormat, ComponentSwap, Format, NumberType};
use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::Lanes;
use scoria_sim_texture::Codec;
use scoria_surface::{Description, Dimension, Row};

use super::Quad;
use super::export::Colors;
use super::metadata::Expander;
use super::surface::{Binding, Surface, SurfaceCache, swizzle_mode};
use crate::registers::Registers;

/// For each lane an element of up to 16 bytes: its first dwords, its second dwords, and so on.
pub type Elements = [Lanes; 4];

/// An element as it is in memory.
trait Element: Pod {
    fn take(words: &Elements, lane: usize) -> Self;
    fn put(self, words: &mut Elements, lane: usize);
}

macro_rules! short_elements {
    ($($type:ty)*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn take(words: &Elements, lane: usize) -> Self {
                words[0][lane] as $type
            }

            #[inline(always)]
            fn put(self, words: &mut Elements, lane: usize) {
                words[0][lane] = self.into();
            }
        }
    )*};
}
short_elements!(u8 u16);

impl<const WORDS: usize> Element for [u32; WORDS] {
    #[inline(always)]
    fn take(words: &Elements, lane: usize) -> Self {
        from_fn(|word| words[word][lane])
    }

    #[inline(always)]
    fn put(self, words: &mut Elements, lane: usize) {
        words.iter_mut().zip(self).for_each(|(word, value)| word[lane] = value);
    }
}

/// Calls a method that is generic over [`Element`], for a target's size of element.
macro_rules! by_size {
    ($target:ident.$method:ident($($argument:expr),*)) => {
        match $target.codec.bytes() {
            1 => $target.$method::<u8>($($argument),*),
            2 => $target.$method::<u16>($($argument),*),
            4 => $target.$method::<[u32; 1]>($($argument),*),
            8 => $target.$method::<[u32; 2]>($($argument),*),
            _ => $target.$method::<[u32; 4]>($($argument),*),
        }
    };
}

/// Some of a wave's quads. The first is in the lanes from `4 * first`.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub first: usize,
    pub quads: &'a [Quad<'a>],
}

impl Run<'_> {
    pub fn lanes(&self) -> Range<usize> {
        4 * self.first..4 * (self.first + self.quads.len())
    }
}

pub struct Target {
    pub surface: Surface,
    pub expander: Option<Expander>,
    pub codec: Codec,
    channel_bits: [u8; 4],
    /// The component that each channel stores.
    components: &'static [usize],
    /// Alpha reads as 1 even if it is stored.
    is_opaque: bool,
}

impl Target {
    /// `None` if nothing is bound there.
    pub fn new(
        registers: &Registers,
        index: usize,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<Option<Target>, Fault> {
        let info = registers.at::<CB_COLOR_INFO>(index);
        if info.format() == ColorFormat::Invalid as u32 {
            return Ok(None);
        }
        let attrib = registers.at::<CB_COLOR_ATTRIB>(index);
        crate::refuse(&[
            (info.endian() != 0, "swapping a colour's bytes"),
            (attrib.num_samples() != attrib.num_fragments(), "fewer fragments than samples"),
        ])?;
        let format = ColorFormat::from_raw(info.format())
            .zip(NumberType::from_raw(info.number_type()))
            .and_then(|(color, number)| Format::of_color(color, number));
        let Some((format, codec)) = format.and_then(|format| Some((format, Codec::new(format)?)))
        else {
            return Err(Fault::unmodelled(format!("the colour format of CB_COLOR_INFO {info:?}")));
        };
        let binding = binding(registers, index, codec.bytes() as u32)?;
        Ok(Some(Target {
            surface: cache.open(binding, port)?,
            expander: Expander::of_target(registers, index, &binding, &codec, cache)?,
            codec,
            channel_bits: format.info().bits,
            components: ComponentSwap::ALL[info.comp_swap() as usize].sources(codec.channels()),
            is_opaque: attrib.force_dst_alpha_1(),
        }))
    }

    /// The dwords in an element, rounded up.
    pub fn words(&self) -> usize {
        self.codec.bytes().div_ceil(4)
    }

    /// The bits of an element that hold the components which `mask` leaves out.
    pub fn kept_bits(&self, mask: u32) -> [u32; 4] {
        if self.components.iter().all(|component| mask >> component & 1 == 0) {
            // A shared exponent belongs to no channel, and stays with them.
            return [u32::MAX; 4];
        }
        let (mut kept, mut position) = (0u128, 0);
        for (&bits, component) in self.channel_bits.iter().zip(self.components) {
            if mask >> component & 1 == 0 {
                kept |= ((1 << bits) - 1) << position;
            }
            position += bits;
        }
        from_fn(|word| (kept >> (32 * word)) as u32)
    }

    #[inline(always)]
    pub fn encode(&self, colors: &Colors, lanes: Range<usize>, elements: &mut Elements) {
        let component = |channel: usize| *self.components.get(channel).unwrap_or(&0);
        let channels = from_fn(|channel| &colors[component(channel)][lanes.clone()]);
        for (word, words) in elements.iter_mut().enumerate().take(self.words()) {
            self.codec.encode_word(channels, word, &mut words[lanes.clone()]);
        }
    }

    #[inline(always)]
    pub fn decode(&self, elements: &Elements, lanes: Range<usize>, colors: &mut Colors) {
        // The components that are not stored stand in for the channels that are missing.
        let mut order = [0; 4];
        let missing = (0..4).filter(|component| !self.components.contains(component));
        order
            .iter_mut()
            .zip(self.components.iter().copied().chain(missing))
            .for_each(|(slot, c)| *slot = c);
        let channels = colors.get_disjoint_mut(order).expect("a permutation");
        self.codec.decode_words(
            elements.each_ref().map(|words| &words[lanes.clone()]),
            channels.map(|values| &mut values[lanes.clone()]),
        );
        for &component in &order[self.components.len()..] {
            colors[component][lanes.clone()].fill(if component == 3 {
                self.codec.one()
            } else {
                0
            });
        }
        if self.is_opaque {
            colors[3][lanes].fill(self.codec.one());
        }
    }

    /// Reads one sample of the pixels in which it is covered.
    pub fn load(&self, run: Run, sample: usize, elements: &mut Elements) -> Result<(), Fault> {
        by_size!(self.load_as(run, sample, elements))
    }

    /// Writes one sample of the pixels in which it is covered.
    pub fn store(&self, run: Run, sample: usize, elements: &Elements) -> Result<(), Fault> {
        by_size!(self.store_as(run, sample, elements))
    }

    /// Calls `visit` with the first lane, covered lanes and offset of each quad that has `sample`.
    #[inline(always)]
    fn for_each_quad(
        &self,
        run: Run,
        sample: usize,
        mut visit: impl FnMut(usize, u32, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut place, mut row) = (None, Row::default());
        for (index, quad) in (run.first..).zip(run.quads) {
            let lanes = quad.coverage.sample(sample);
            if lanes != 0 {
                let layer = quad.shape.face.layer;
                if place != Some((quad.y, layer)) {
                    (place, row) = (Some((quad.y, layer)), self.surface.row(quad.y, layer, sample));
                }
                visit(4 * (index % 16), lanes, self.surface.locate(row, quad.x))?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn load_as<T: Element>(
        &self,
        run: Run,
        sample: usize,
        elements: &mut Elements,
    ) -> Result<(), Fault> {
        self.for_each_quad(run, sample, |first, lanes, offset| {
            let loaded: [T; 4] = self.surface.load(offset, lanes)?;
            (first..).zip(loaded).for_each(|(lane, element)| element.put(elements, lane));
            Ok(())
        })
    }

    #[inline(never)]
    fn store_as<T: Element>(
        &self,
        run: Run,
        sample: usize,
        elements: &Elements,
    ) -> Result<(), Fault> {
        self.for_each_quad(run, sample, |first, lanes, offset| {
            self.surface.store(offset, lanes, from_fn(|lane| T::take(elements, first + lane)))
        })
    }
}

fn binding(registers: &Registers, index: usize, element_bytes: u32) -> Result<Binding, Fault> {
    let view = registers.at::<CB_COLOR_VIEW>(index);
    let size = registers.at::<CB_COLOR_ATTRIB2>(index);
    let layout = registers.at::<CB_COLOR_ATTRIB3>(index);
    let (dimension, depth) = match layout.resource_type() {
        0 => (Dimension::D1, 1),
        1 => (Dimension::D2, 1),
        _ => (Dimension::D3, layout.mip0_depth() + 1),
    };
    Ok(Binding {
        description: Description {
            mode: swizzle_mode(layout.color_sw_mode())?,
            dimension,
            element_bytes,
            extent: [size.mip0_width() + 1, size.mip0_height() + 1, depth],
            layers: 1,
            levels: size.max_mip() + 1,
            samples: 1 << registers.at::<CB_COLOR_ATTRIB>(index).num_fragments(),
            pitch: None,
        },
        base: registers.address::<CB_COLOR_BASE, CB_COLOR_BASE_EXT>(index),
        level: view.mip_level(),
        slices: [view.slice_start(), view.slice_max()],
    })
}
