//! The texture unit: descriptors in, and results laid out in registers.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use scoria_hw::chip::Swizzling;
use scoria_hw::descriptor::{ImageDescriptor, Select};
use scoria_hw::format::Format;
use scoria_sim_lanes::{Lanes, each, splat, vectorised};
use scoria_sim_mem::{Fault, Port};

use crate::codec::{BlockCache, Codec};
use crate::fetch::{Fetcher, TileCache};
use crate::image::{Image, null_selects};
use crate::instruction::{Instruction, Operation, Request};
use crate::{Ledger, Texels, access, sample};

/// Decoded descriptors, found by their words.
#[derive(Debug)]
struct Images {
    swizzling: Swizzling,
    indices: FxHashMap<[u32; 8], usize>,
    decoded: Vec<Option<Image>>,
    /// The last that was asked for.
    last: Option<([u32; 8], usize)>,
}

impl Images {
    /// A bindless shader goes through thousands. When the cache is full, it starts again.
    const CAPACITY: usize = 1 << 14;

    #[inline]
    fn get(&mut self, words: &[u32; 8]) -> Result<Option<&Image>, Fault> {
        let index = match self.last {
            Some((last, index)) if last == *words => index,
            _ => self.find(words)?,
        };
        Ok(self.decoded[index].as_ref())
    }

    fn find(&mut self, words: &[u32; 8]) -> Result<usize, Fault> {
        self.last = None;
        let index = match self.indices.get(words) {
            Some(&index) => index,
            None => self.insert(words)?,
        };
        self.last = Some((*words, index));
        Ok(index)
    }

    #[cold]
    fn insert(&mut self, words: &[u32; 8]) -> Result<usize, Fault> {
        if self.decoded.len() == Self::CAPACITY {
            self.decoded.clear();
            self.indices.clear();
        }
        self.decoded.push(Image::decode(ImageDescriptor(*words), self.swizzling)?);
        self.indices.insert(*words, self.decoded.len() - 1);
        Ok(self.decoded.len() - 1)
    }
}

/// Room to work in, kept so that it is not cleared for each instruction.
#[derive(Debug)]
struct Scratch {
    words: Texels,
    texels: Texels,
    footprint: [Texels; 4],
}

/// Runs image instructions for one thread. It remembers nothing that depends on memory, so it can
/// be kept from one job to the next.
#[derive(Debug)]
pub struct TextureUnit {
    images: Images,
    blocks: BlockCache,
    tiles: TileCache,
    scratch: Box<Scratch>,
    ledger: Option<Arc<Ledger>>,
}

impl TextureUnit {
    /// A texture unit of a chip with this `GB_ADDR_CONFIG`. It has a ledger under `strict`.
    pub fn new(swizzling: Swizzling, ledger: Option<Arc<Ledger>>) -> TextureUnit {
        let zeros = [Lanes::ZERO; 4];
        TextureUnit {
            images: Images {
                swizzling,
                indices: FxHashMap::default(),
                decoded: Vec::new(),
                last: None,
            },
            blocks: BlockCache::default(),
            tiles: TileCache::default(),
            ledger,
            scratch: Box::new(Scratch { words: zeros, texels: zeros, footprint: [zeros; 4] }),
        }
    }

    /// Runs an instruction. `data` stands for its data registers: a store reads them, and any other
    /// operation fills them, with arbitrary values in the lanes that are not active. With `tfe`, it
    /// gives the lanes that needed a texel with no memory behind it.
    pub fn execute(
        &mut self,
        port: &mut Port,
        request: &Request,
        data: &mut [Lanes; 4],
    ) -> Result<u64, Fault> {
        let instruction = &request.decoded.instruction;
        check_operands(request)?;
        let image = self.images.get(request.image)?;
        let Scratch { words, texels, footprint } = &mut *self.scratch;
        if let Operation::Store { .. } = instruction.operation {
            let Some(image) = image else { return Ok(0) };
            unpack(instruction, &image.codec, data, texels);
            access::store((image, self.ledger.as_deref()), port, request, texels, words)?;
            return Ok(0);
        }
        let Some(image) = image else {
            let selects = null_selects(ImageDescriptor(*request.image));
            let selects = match (instruction.operation, instruction.gathered()) {
                (_, Some(component)) => [selects[component]; 4],
                (Operation::Sample(_) | Operation::Load { .. }, _) => selects,
                _ => [Select::Zero; 4],
            };
            (*texels, *data) = ([Lanes::ZERO; 4], [Lanes::ZERO; 4]);
            pack(instruction, &Codec::of_channels(Format::F32_FLOAT), selects, texels, data);
            return Ok(0);
        };
        let channels = needed_channels(instruction, image);
        let known = self.ledger.as_ref().and_then(|ledger| ledger.levels(&image.id));
        let mut fetcher = Fetcher {
            image,
            port,
            channels,
            blocks: &mut self.blocks,
            tiles: self.tiles.emptied(),
            words,
            known,
            is_neighbour: false,
            weighted: u64::MAX,
            unbacked: instruction.tfe.then_some(0),
        };
        let as_is = |format| (Codec::of_channels(format), Select::IDENTITY);
        let (codec, selects) = match instruction.operation {
            Operation::Sample(_) => {
                sample::sample(&mut fetcher, request, footprint, texels)?;
                (image.codec, image.selects)
            }
            Operation::Gather(_) | Operation::LoadSamples => {
                let select = image.selects[instruction.gathered().unwrap_or(0)];
                let channel = select.channel().unwrap_or(0);
                if instruction.operation == Operation::LoadSamples {
                    access::load_samples(&mut fetcher, request, channel, footprint, texels)?;
                } else {
                    sample::gather(&mut fetcher, request, channel, footprint, texels)?;
                }
                (image.codec, select.channel().map_or([select; 4], |_| Select::IDENTITY))
            }
            Operation::GetLod => {
                sample::query_lod(&mut fetcher, request, texels)?;
                as_is(Format::F32_FLOAT)
            }
            Operation::ResInfo => {
                *texels = access::sizes(image, request);
                as_is(Format::F32_UINT)
            }
            Operation::Load { .. } | Operation::Store { .. } => {
                access::load(&mut fetcher, request, None, &mut footprint[0], texels)?;
                (image.codec, image.selects)
            }
        };
        pack(instruction, &codec, selects, texels, data);
        Ok(fetcher.unbacked.unwrap_or(0))
    }

    /// Finds the texels of an atomic, and gives the active lanes that are inside the image.
    pub fn texel_addresses(
        &mut self,
        port: &mut Port,
        request: &Request,
        addresses: &mut Lanes<u64>,
    ) -> Result<u64, Fault> {
        check_operands(request)?;
        match self.images.get(request.image)? {
            Some(image) => {
                access::atomic_addresses((image, self.ledger.as_deref()), port, request, addresses)
            }
            None => Ok(0),
        }
    }
}

#[inline]
fn check_operands(request: &Request) -> Result<(), Fault> {
    let (given, needed) = (request.address.len(), request.decoded.operands.registers);
    if given < needed {
        return Err(Fault::illegal(format!(
            "an image address of {given} registers needs {needed}"
        )));
    }
    Ok(())
}

/// The components that `dmask` enables, in the order of their registers.
fn enabled(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let dmask = instruction.component_mask();
    (0..4).filter(move |component| dmask >> component & 1 != 0)
}

/// One bit for each channel that an instruction's result depends on.
fn needed_channels(instruction: &Instruction, image: &Image) -> u8 {
    let read = |component: usize| image.selects[component].channel().map_or(0, |index| 1 << index);
    // A comparison is always with the first.
    enabled(instruction).fold(1, |channels, component| channels | read(component))
}

vectorised!(
    fn pack(
        instruction: &Instruction,
        codec: &Codec,
        selects: [Select; 4],
        texels: &Texels,
        data: &mut [Lanes; 4],
    ) {
        let mut count = 0;
        for select in enabled(instruction).map(|component| selects[component]) {
            match select.channel() {
                Some(channel) => data[count] = texels[channel],
                None => data[count] = splat(codec.constant(select)),
            }
            count += 1;
        }
        if instruction.d16 {
            pack_halves(codec, &mut data[..count]);
        }
    }

    /// The four components of a store. Those that `dmask` leaves out are zero.
    fn unpack(
        instruction: &Instruction,
        codec: &Codec,
        data: &[Lanes; 4],
        components: &mut Texels,
    ) {
        *components = [Lanes::ZERO; 4];
        for (index, component) in enabled(instruction).enumerate() {
            components[component] = match instruction.d16 {
                true => {
                    each(|lane| codec.widen((data[index / 2][lane] >> (index % 2 * 16)) as u16))
                }
                false => data[index],
            };
        }
    }
);

#[inline(never)]
fn pack_halves(codec: &Codec, data: &mut [Lanes]) {
    for index in 0..data.len() {
        let halves = each(|lane| u32::from(codec.narrow(data[index][lane])));
        data[index / 2] = match index % 2 {
            0 => halves,
            _ => each(|lane| data[index / 2][lane] | halves[lane] << 16),
        };
    }
}
