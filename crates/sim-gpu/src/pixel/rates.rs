//! The shading rate of a block: from the draw's, through each combiner in turn.

use scoria_hw::regs::VrsCombiner;
use scoria_sim_events::{Client, Source, Transfer, Unit, Verb};
use scoria_sim_mem::{Fault, Port};
use scoria_sim_texture::compression::{Compressed, Keys, Stored};

use super::surface::{Binding, SurfaceCache};
use crate::raster::{BLOCK, Face, Rate, RateCoding};

#[derive(Clone, Copy)]
pub struct Combiners {
    pub draw: Rate,
    pub vertex: VrsCombiner,
    pub primitive: VrsCombiner,
    pub tile: VrsCombiner,
    /// Its own rate is that of sample shading, which is never coarse.
    pub samples: VrsCombiner,
    pub last: (VrsCombiner, Rate),
}

/// Where each tile of 8 by 8 pixels has a rate.
#[derive(Clone, Copy)]
pub enum TileBinding {
    /// In the HTILE of this depth target, whose keys are at this address.
    Htile(Binding, u64),
    Image(Binding),
}

pub struct RateState {
    pub combiners: Combiners,
    pub tiles: Option<TileBinding>,
}

enum Tiles {
    Htile { keys: Box<Compressed>, extent: [u32; 2], slices: [u32; 2] },
    Image { rates: Stored, extent: [u32; 2] },
}

pub struct Rates {
    combiners: Combiners,
    tiles: Option<Tiles>,
}

impl Combiners {
    pub fn apply(&self, [vertex, primitive]: [Rate; 2], tile: Rate) -> Rate {
        (self.draw.combine(self.vertex, vertex))
            .combine(self.primitive, primitive)
            .combine(self.tile, tile)
            .combine(self.samples, Rate::FINE)
            .combine(self.last.0, self.last.1)
    }
}

impl Rates {
    pub fn new(state: &RateState, cache: &mut SurfaceCache) -> Result<Rates, Fault> {
        let extent =
            |it: &Binding| [0, 1].map(|axis| it.description.extent[axis].div_ceil(1 << it.level));
        let tiles = match &state.tiles {
            Some(TileBinding::Htile(depth, base)) => {
                (cache.compressed(depth, *base, Keys::Depth([0; 2]))?).map(|keys| Tiles::Htile {
                    keys: Box::new(keys),
                    extent: extent(depth),
                    slices: depth.slices,
                })
            }
            Some(TileBinding::Image(image)) => {
                Some(Tiles::Image { rates: cache.stored(image)?, extent: extent(image) })
            }
            None => None,
        };
        Ok(Rates { combiners: state.combiners, tiles })
    }

    pub fn of_block(&self, port: &mut Port, face: Face, corner: [u32; 2]) -> Result<Rate, Fault> {
        let tile =
            self.tiles.as_ref().map(|tiles| tiles.read(port, corner, face.layer)).transpose()?;
        Ok(self.combiners.apply(face.rates, tile.unwrap_or_default()))
    }
}

impl Tiles {
    fn read(&self, port: &mut Port, [x, y]: [u32; 2], layer: u16) -> Result<Rate, Fault> {
        match self {
            Tiles::Htile { keys, extent, slices } if x < extent[0] && y < extent[1] => {
                let at = [x, y, (slices[0] + u32::from(layer)).min(slices[1]), 0];
                port.watch(Some(Source::new(Unit::Depth, Verb::Read)));
                port.note_key(keys.state_address(at));
                // The bits are those of RADV's `radv_meta_nir_build_copy_vrs_htile_shader`.
                let key = keys.key(port, at)?;
                Ok(Rate::of([key >> 6 & 3, key >> 10 & 3]))
            }
            Tiles::Image { rates, extent } if x / BLOCK < extent[0] && y / BLOCK < extent[1] => {
                let at = [x / BLOCK, y / BLOCK, 0, 0];
                port.show(Client::Stream, Transfer::Read, &[rates.address(at)], 1);
                port.watch(Some(Source::new(Unit::ShadingRate, Verb::Read)));
                port.note(rates.address(at), 1);
                Ok(RateCoding::HeightFirst.decode(rates.read(port, at)? as u32))
            }
            _ => Ok(Rate::FINE),
        }
    }
}
