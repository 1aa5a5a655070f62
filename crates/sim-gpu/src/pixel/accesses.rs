//! Tells the hazard tracker which bytes the colour and depth blocks touch.
//!
//! The addresses are worked out a second time here, so that the blocks' own loops pay nothing when
//! `strict` is off. Metadata is not followed.

use scoria_sim_mem::Port;
use scoria_sim_mem::hazard::{Caches, Source, Unit, Verb};

use super::surface::Surface;
use super::{Backend, Quad};
use crate::raster::Coverage;
use crate::set_bits;

/// The position, layer and coverage of a quad.
pub(super) type Covered = ([u32; 2], u16, Coverage);

pub(super) fn covered<'a>(quads: &'a [Quad]) -> impl Iterator<Item = Covered> + Clone + 'a {
    quads.iter().map(|quad| ([quad.x, quad.y], quad.shape.face.layer, quad.coverage))
}

/// The same for a strip of quads, of which `first` gives the place.
pub(super) fn strip<'a>(
    first: &Quad,
    strip: &'a [Coverage],
) -> impl Iterator<Item = Covered> + Clone + use<'a> {
    let (left, y, layer) = (first.x, first.y, first.shape.face.layer);
    (0..).zip(strip).map(move |(index, &coverage)| ([left + 2 * index, y], layer, coverage))
}

impl Backend {
    /// The samples that go into the depth and stencil tests (`Read`), or that pass them (`Write`).
    #[inline(never)]
    pub(super) fn note_depth(
        &self,
        port: &mut Port,
        verb: Verb,
        quads: impl Iterator<Item = Covered> + Clone,
    ) {
        let caches = if verb == Verb::Read { Caches::DB } else { Caches::empty() };
        for surface in self.depth.surfaces(verb == Verb::Write) {
            port.watch(Some(Source { caches, ..Source::new(Unit::Depth, verb) }));
            note(port, surface, quads.clone());
        }
    }

    #[inline(never)]
    pub(super) fn note_color(&self, port: &mut Port, quads: &[Quad]) {
        for (surface, is_written) in self.color.surfaces() {
            let verb = if is_written { Verb::Write } else { Verb::Read };
            port.watch(Some(Source::new(Unit::Color, verb)));
            note(port, surface, covered(quads));
        }
    }
}

fn note(port: &mut Port, surface: &Surface, quads: impl Iterator<Item = Covered> + Clone) {
    for sample in 0..surface.samples {
        let elements = |is_whole: bool| {
            quads.clone().filter_map(move |([x, y], layer, coverage)| {
                let lanes = coverage.sample(sample);
                let quad = || surface.locate(surface.row(y, layer, sample), x);
                (lanes != 0 && (lanes == 0xf && surface.has_pairs()) == is_whole)
                    .then(|| (quad(), lanes))
            })
        };
        // Both rows of a whole quad are two elements side by side.
        let rows = elements(true).flat_map(|(quad, _)| [0, 2].map(|l| surface.address(quad, l)));
        let pair = 2 * surface.element_bytes;
        port.note_each(rows.map(|va| va & !(pair as u64 - 1)), pair);
        let pixels = elements(false).flat_map(|(quad, lanes)| {
            set_bits(lanes.into()).map(move |lane| surface.address(quad, lane))
        });
        port.note_each(pixels, surface.element_bytes);
    }
}
