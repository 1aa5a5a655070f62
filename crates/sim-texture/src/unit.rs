//! The texture unit: descriptors in, and results laid out in registers.

use scoria_hw::descriptor::{ImageDescriptor, Select};
use scoria_hw::format::Format;
use scoria_sim_mem::{Fault, Port};

use crate::codec::{BlockCache, Codec};
use crate::fetch::Fetcher;
use crate::image::Image;
use crate::instruction::{Instruction, Operation, Request};
use crate::lanes::{Lanes, MAX_LANES, Texels, each};
use crate::{access, sample};

/// Decoded descriptors, found by their words.
#[derive(Debug)]
struct Images {
    gb_addr_config: u32,
    entries: Vec<([u32; 8], Option<Image>)>,
    next_victim: usize,
}

impl Images {
    const CAPACITY: usize = 32;

    fn get(&mut self, words: &[u32; 8]) -> Result<Option<&Image>, Fault> {
        let index = match self.entries.iter().position(|(key, _)| key == words) {
            Some(index) => index,
            None => self.insert(words)?,
        };
        Ok(self.entries[index].1.as_ref())
    }

    fn insert(&mut self, words: &[u32; 8]) -> Result<usize, Fault> {
        let entry = (*words, Image::decode(ImageDescriptor(*words), self.gb_addr_config)?);
        if self.entries.len() < Self::CAPACITY {
            self.entries.push(entry);
            return Ok(self.entries.len() - 1);
        }
        self.next_victim = (self.next_victim + 1) % Self::CAPACITY;
        self.entries[self.next_victim] = entry;
        Ok(self.next_victim)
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
    scratch: Box<Scratch>,
}

impl TextureUnit {
    /// A texture unit of a chip with this `GB_ADDR_CONFIG`.
    pub fn new(gb_addr_config: u32) -> TextureUnit {
        let zeros = [[0; MAX_LANES]; 4];
        TextureUnit {
            images: Images { gb_addr_config, entries: Vec::new(), next_victim: 0 },
            blocks: BlockCache::default(),
            scratch: Box::new(Scratch { words: zeros, texels: zeros, footprint: [zeros; 4] }),
        }
    }

    /// Runs an instruction. `data` stands for its data registers: a store reads them, and any other
    /// operation fills them, with arbitrary values in the lanes that are not active.
    pub fn execute(
        &mut self,
        port: &mut Port,
        request: &Request,
        data: &mut [Lanes; 5],
    ) -> Result<(), Fault> {
        let instruction = &request.instruction;
        check_operands(request)?;
        let image = self.images.get(request.image)?;
        if let Operation::Store { .. } = instruction.operation {
            let Some(image) = image else { return Ok(()) };
            return access::store(image, port, request, &unpack(instruction, &image.codec, data));
        }
        let Some(image) = image else {
            *data = [[0; MAX_LANES]; 5];
            return Ok(());
        };
        let Scratch { words, texels, footprint } = &mut *self.scratch;
        let mut fetcher = Fetcher { image, port, blocks: &mut self.blocks, words };
        let as_is = |format| (Codec::of_channels(format), Select::IDENTITY);
        let (codec, selects) = match instruction.operation {
            Operation::Sample(_) => {
                sample::sample(&mut fetcher, request, footprint, texels)?;
                (image.codec, image.selects)
            }
            Operation::Gather(_) => {
                let select = image.selects[(instruction.dmask | 8).trailing_zeros() as usize];
                sample::gather(
                    &mut fetcher,
                    request,
                    select.channel().unwrap_or(0),
                    footprint,
                    texels,
                )?;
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
                access::load(&mut fetcher, request, texels)?;
                (image.codec, image.selects)
            }
        };
        pack(instruction, &codec, selects, texels, data);
        Ok(())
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
            Some(image) => access::atomic_addresses(image, port, request, addresses),
            None => Ok(0),
        }
    }
}

fn check_operands(request: &Request) -> Result<(), Fault> {
    let (given, needed) = (request.address.len(), request.instruction.address_registers());
    if given < needed {
        return Err(Fault::illegal(format!(
            "an image address of {given} registers needs {needed}"
        )));
    }
    Ok(())
}

/// The components that `dmask` enables, in the order of their registers.
fn enabled(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let is_gather = matches!(instruction.operation, Operation::Gather(_));
    let dmask = if is_gather { 0xf } else { instruction.dmask.max(1) };
    (0..4).filter(move |component| dmask >> component & 1 != 0)
}

fn pack(
    instruction: &Instruction,
    codec: &Codec,
    selects: [Select; 4],
    texels: &Texels,
    data: &mut [Lanes; 5],
) {
    let mut count = 0;
    for select in enabled(instruction).map(|component| selects[component]) {
        match select.channel() {
            Some(channel) => data[count] = texels[channel],
            None => data[count].fill(codec.constant(select)),
        }
        count += 1;
    }
    if instruction.d16 {
        for index in 0..count {
            let halves = each(|lane| u32::from(codec.narrow(data[index][lane])));
            data[index / 2] = match index % 2 {
                0 => halves,
                _ => each(|lane| data[index / 2][lane] | halves[lane] << 16),
            };
        }
    }
    if instruction.tfe {
        // An unmapped page faults, so every texel that was read is resident.
        data[instruction.data_registers() - 1].fill(0);
    }
}

/// The four components of a store. Those that `dmask` leaves out are zero.
fn unpack(instruction: &Instruction, codec: &Codec, data: &[Lanes; 5]) -> Texels {
    let mut components = [[0; MAX_LANES]; 4];
    for (index, component) in enabled(instruction).enumerate() {
        components[component] = match instruction.d16 {
            true => each(|lane| codec.widen((data[index / 2][lane] >> (index % 2 * 16)) as u16)),
            false => data[index],
        };
    }
    components
}
