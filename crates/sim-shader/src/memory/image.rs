//! Image instructions, which are handed to the texture unit.

use scoria_hw::descriptor::ImageDescriptor;
use scoria_isa::{Flags, Image, Instruction, Opcode, Operation};
use scoria_sim_lanes::{Lanes, splat};
use scoria_sim_mem::{Fault, Places};
use scoria_sim_texture::{self as texture, Decoded, Lod, Rays, Request, Sampling, TextureUnit};

use super::atomic;
use crate::Cores;
use crate::execute::Execution;
use crate::registers::Registers;

/// A thread's texture unit, and the registers that pass to and from it.
pub(crate) struct ImageUnit {
    unit: TextureUnit,
    data: Box<[Lanes; 4]>,
}

impl ImageUnit {
    pub fn new(cores: &Cores) -> ImageUnit {
        let unit = TextureUnit::new(cores.card.swizzling(), cores.ledger().cloned());
        ImageUnit { unit, data: Box::new([Lanes::ZERO; 4]) }
    }
}

/// An instruction in the texture unit's terms, unless it is for the ray accelerator.
pub(crate) fn texture_instruction(opcode: Opcode, fields: &Image) -> Option<texture::Instruction> {
    let flags = opcode.info().flags;
    let sources = [
        (Flags::BIAS, Lod::Bias),
        (Flags::LOD, Lod::Explicit),
        (Flags::LOD_ZERO, Lod::Zero),
        (Flags::DERIVATIVES, Lod::Gradients),
    ];
    let lod = sources.iter().find(|(flag, _)| flags.contains(*flag));
    let sampling = Sampling {
        lod: lod.map_or(Lod::Implicit, |&(_, lod)| lod),
        compare: flags.contains(Flags::COMPARE),
        offset: flags.contains(Flags::OFFSET),
        clamp: flags.contains(Flags::LOD_CLAMP),
    };
    let mip = flags.contains(Flags::LOD);
    Some(texture::Instruction {
        operation: match opcode.info().operation {
            Operation::Intersect(_) => return None,
            Operation::Load(_) => texture::Operation::Load { mip },
            Operation::Sample => texture::Operation::Sample(sampling),
            Operation::Gather if opcode == Opcode::ImageMsaaLoad => texture::Operation::LoadSamples,
            Operation::Gather => texture::Operation::Gather(sampling),
            Operation::QueryLod => texture::Operation::GetLod,
            Operation::QuerySize => texture::Operation::ResInfo,
            _ => texture::Operation::Store { mip },
        },
        dim: texture::Dim::from_raw(fields.dim as u8),
        dmask: fields.dmask,
        unorm: fields.unorm,
        a16: fields.a16,
        g16: flags.contains(Flags::G16),
        d16: fields.d16,
        tfe: fields.tfe,
    })
}

/// The address registers, and how many there are.
#[inline(always)]
fn address<'a>(
    instruction: &Instruction,
    fields: &Image,
    registers: &'a Registers,
) -> ([&'a Lanes; 13], usize) {
    let (mut address, mut count) = ([&Lanes::ZERO; 13], 0);
    for (slot, index) in address.iter_mut().zip(instruction.image_address(fields)) {
        *slot = &registers.rows[index as usize];
        count += 1;
    }
    (address, count)
}

impl Execution<'_> {
    pub(crate) fn intersect_rays(
        &mut self,
        instruction: &Instruction,
        fields: &Image,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        if registers.active == 0 {
            return Ok(());
        }
        let rays = Rays {
            descriptor: registers.scalars_at(instruction.src[2]),
            address: &address(instruction, fields, registers).0,
            is_wide: instruction.opcode == Opcode::ImageBvh64IntersectRay,
            a16: fields.a16,
            has_pointer_flags: self.cores.isa.features().ray_address_groups,
            exec: registers.active,
        };
        let results = &mut *self.images.data;
        rays.intersect(self.port, results)?;
        for (index, result) in results.iter().enumerate() {
            registers.set_vgpr(instruction.dst[0], index, result);
        }
        Ok(())
    }

    fn check_readable(&self, image: ImageDescriptor) -> Result<(), Fault> {
        let has_bug = self.cores.card.chip.bugs().loads_need_no_write_compression;
        if has_bug && image.compression_en() && image.write_compress_enable() {
            let message =
                "this chip misreads an image through a descriptor with WRITE_COMPRESS_ENABLE";
            return Err(Fault::strict("dcc-load", message));
        }
        Ok(())
    }

    pub(crate) fn image(
        &mut self,
        instruction: &Instruction,
        fields: &Image,
        decoded: &Decoded,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        self.check_cache_policy(instruction, fields.cache)?;
        if registers.active == 0 {
            return Ok(());
        }
        let (wave, mut image) =
            (registers.wave_size, registers.scalars_at::<8>(instruction.src[2]));
        if fields.r128 {
            image[4..].fill(0);
        }
        if self.cores.options.strict && instruction.src[1].is_none() {
            self.check_readable(ImageDescriptor(image))?;
        }
        let (address, count) = address(instruction, fields, registers);
        let request = Request {
            decoded,
            image: &image,
            sampler: &registers.scalars_at(instruction.src[3]),
            address: &address[..count],
            exec: registers.active,
            border_colors: self.launch.border_colors,
        };
        let ImageUnit { unit, data } = &mut *self.images;
        if let Operation::Atomic(op) = instruction.opcode.info().operation {
            let mut addresses = splat(0);
            let lanes = unit.texel_addresses(self.port, &request, &mut addresses)?;
            let is_wide = fields.dmask.count_ones() == if op.compares() { 4 } else { 2 };
            let places = Places::far(&addresses);
            return atomic::in_memory(
                self.port,
                instruction,
                op,
                is_wide,
                (&places, lanes),
                registers,
            );
        }
        for index in 0..instruction.src_dwords(1, wave) as usize {
            data[index] = *registers.vgpr(instruction.src[1], index);
        }
        let unbacked = unit.execute(self.port, &request, data)?;
        let has_status = fields.tfe || fields.lwe;
        let results = (instruction.dst_dwords(0, wave) as usize).saturating_sub(has_status.into());
        for index in 0..results {
            registers.set_vgpr(instruction.dst[0], index, &data[index]);
        }
        if has_status {
            super::report_unbacked(instruction, registers, unbacked);
        }
        Ok(())
    }
}
