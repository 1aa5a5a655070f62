//! The colour block: takes a wave's exports to the targets, through blending or a logic operation
//! and the write masks; or resolves one target into another.

use scoria_hw::format::NumberType;
use scoria_hw::regs::*;
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::{ExportTarget, Exports};

use super::Quad;
use super::blend::Blend;
use super::export::{self, Colors};
use super::metadata::Expander;
use super::surface::{Surface, SurfaceCache};
use super::target::{Elements, Run, Target};
use crate::raster::Coverage;
use crate::registers::Registers;

const TARGETS: usize = 8;

/// Room for one wave's colours at each step, kept from wave to wave.
pub struct Scratch {
    pub sources: [Colors; 2],
    destination: Colors,
    blended: Colors,
    encoded: Elements,
    old: Elements,
}

impl Scratch {
    pub const ZERO: Scratch = Scratch {
        sources: [[[0; _]; _]; _],
        destination: [[0; _]; _],
        blended: [[0; _]; _],
        encoded: [[0; _]; _],
        old: [[0; _]; _],
    };
}

pub struct ColorBlock {
    outputs: Vec<Output>,
    formats: SPI_SHADER_COL_FORMAT,
    /// The source and destination of a resolve, which takes the place of all else.
    resolve: Option<[Target; 2]>,
    /// The target of a pass that only expands metadata.
    expanded: Option<Target>,
}

struct Output {
    target: Target,
    export: usize,
    blend: Option<Blend>,
    rop: Rop3,
    /// The bits of an element that the write mask leaves alone.
    kept: [u32; 4],
}

fn nibble(word: u32, index: usize) -> u32 {
    word >> (4 * index) & 0xf
}

impl ColorBlock {
    pub fn new(
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<ColorBlock, Fault> {
        let formats = registers.get();
        let mut block = ColorBlock { outputs: Vec::new(), formats, resolve: None, expanded: None };
        let control = registers.get::<CB_COLOR_CONTROL>();
        crate::refuse(&[
            (control.degamma_enable(), "DEGAMMA_ENABLE"),
            (registers.get::<CB_COVERAGE_OUT_CONTROL>().coverage_out_enable(), "coverage output"),
        ])?;
        match control.mode() {
            CbMode::DISABLE => {}
            CbMode::NORMAL => block.bind_outputs(registers, cache, port)?,
            CbMode::RESOLVE => {
                let targets = Target::new(registers, 0, cache, port)?
                    .zip(Target::new(registers, 1, cache, port)?);
                block.resolve =
                    Some(targets.ok_or_else(|| Fault::illegal("a resolve lacks a target"))?.into());
            }
            CbMode::ELIMINATE_FAST_CLEAR | CbMode::FMASK_DECOMPRESS | CbMode::DCC_DECOMPRESS => {
                block.expanded = Target::new(registers, 0, cache, port)?;
            }
            mode => return Err(Fault::unmodelled(format!("colour mode {mode:?}"))),
        }
        Ok(block)
    }

    /// Exports are numbered with no gaps, and go to the targets in `CB_SHADER_MASK` in order.
    fn bind_outputs(
        &mut self,
        registers: &Registers,
        cache: &mut SurfaceCache,
        port: &mut Port,
    ) -> Result<(), Fault> {
        let exported = registers.get::<CB_SHADER_MASK>().0;
        let written = exported & registers.get::<CB_TARGET_MASK>().0;
        for (export, index) in
            (0..TARGETS).filter(|&index| nibble(exported, index) != 0).enumerate()
        {
            if nibble(written, index) == 0 || self.format(export) == ExportFormat::SPI_SHADER_ZERO {
                continue;
            }
            if let Some(target) = Target::new(registers, index, cache, port)? {
                let output = Output::new(registers, index, target, export, nibble(written, index))?;
                let takes_next_export = output.blend.as_ref().is_some_and(Blend::is_dual_source);
                self.outputs.push(output);
                if takes_next_export {
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn format(&self, export: usize) -> ExportFormat {
        ExportFormat(nibble(self.formats.0, export % TARGETS))
    }

    pub fn has_outputs(&self) -> bool {
        !self.outputs.is_empty()
    }

    pub fn is_resolve(&self) -> bool {
        self.resolve.is_some()
    }

    /// The surfaces in use, and whether each is written.
    pub fn surfaces(&self) -> impl Iterator<Item = (&Surface, bool)> {
        let written = self.outputs.iter().map(|output| (&output.target, true));
        let resolved = self.resolve.iter().flatten().zip([false, true]);
        written.chain(resolved).map(|(target, is_written)| (&target.surface, is_written))
    }

    /// The most samples that a target has.
    pub fn samples(&self) -> Option<usize> {
        self.targets().map(|target| target.surface.samples).max()
    }

    fn targets(&self) -> impl Iterator<Item = &Target> {
        let outputs = self.outputs.iter().map(|output| &output.target);
        outputs.chain(self.resolve.iter().flatten()).chain(&self.expanded)
    }

    /// The metadata of the targets that have some.
    pub fn expanders(&self) -> impl Iterator<Item = &Expander> {
        self.targets().filter_map(|target| target.expander.as_ref())
    }

    /// Writes the covered samples of a wave's quads, in order.
    #[inline(always)]
    pub fn write(
        &self,
        quads: &[Quad],
        exports: &Exports,
        scratch: &mut Scratch,
    ) -> Result<(), Fault> {
        for output in &self.outputs {
            let sources = 1 + usize::from(output.blend.as_ref().is_some_and(Blend::is_dual_source));
            // A target that the shader exports nothing to is left as it is.
            let Some(first) = exports.get(ExportTarget::Color(output.export as u8)) else {
                continue;
            };
            // A flat colour, as in a clear, is converted for one quad and then copied.
            let is_flat = output.blend.is_none() && export::is_uniform(first, 4 * quads.len());
            let lanes = if is_flat { 4 } else { 4 * quads.len() };
            for (export, colors) in (output.export..).zip(&mut scratch.sources[..sources]) {
                if let Some(exported) = exports.get(ExportTarget::Color((export % TARGETS) as u8)) {
                    export::unpack(
                        exported,
                        self.format(export),
                        output.target.codec.one(),
                        lanes,
                        colors,
                    )?;
                }
                if let Some(blend) = &output.blend {
                    blend.clamp(colors);
                }
            }
            output.write(quads, lanes, scratch)?;
        }
        Ok(())
    }

    /// Averages the samples of each covered pixel; of integers, takes the first.
    pub fn resolve(&self, quads: &mut [Quad], scratch: &mut Scratch) -> Result<(), Fault> {
        let Some([source, destination]) = &self.resolve else { return Ok(()) };
        quads.iter_mut().for_each(|quad| quad.coverage = Coverage::of_lanes(quad.coverage.lanes()));
        let run = Run { first: 0, quads };
        let samples = if source.codec.number().is_integer() { 1 } else { source.surface.samples };
        let mut sums = [0f64; 4 * 64];
        for sample in 0..samples {
            source.load(run, sample, &mut scratch.old)?;
            source.decode(&scratch.old, run.lanes(), &mut scratch.destination);
            let values: &[f32] = bytemuck::cast_slice(&scratch.destination);
            sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        if samples > 1 {
            let values: &mut [f32] = bytemuck::cast_slice_mut(&mut scratch.destination);
            let scale = 1.0 / samples as f64;
            values.iter_mut().zip(sums).for_each(|(value, sum)| *value = (sum * scale) as f32);
        }
        destination.encode(&scratch.destination, run.lanes(), &mut scratch.encoded);
        destination.store(run, 0, &scratch.encoded)
    }
}

impl Output {
    fn new(
        registers: &Registers,
        index: usize,
        target: Target,
        export: usize,
        mask: u32,
    ) -> Result<Output, Fault> {
        let (info, control) =
            (registers.at::<CB_COLOR_INFO>(index), registers.at::<CB_BLEND_CONTROL>(index));
        let number = target.codec.number();
        let range = match number {
            _ if !info.blend_clamp() => None,
            NumberType::Snorm => Some([-1.0, 1.0]),
            _ => Some([0.0, 1.0]),
        };
        let blends = control.enable() && !info.blend_bypass() && !number.is_integer();
        let has_rop =
            !control.disable_rop3() && !matches!(number, NumberType::Float | NumberType::Srgb);
        Ok(Output {
            blend: blends.then(|| Blend::new(registers, control, range)).transpose()?,
            rop: if has_rop { registers.get::<CB_COLOR_CONTROL>().rop3() } else { Rop3::COPY },
            kept: target.kept_bits(mask),
            target,
            export,
        })
    }

    /// The colours are in the first `lanes` of `scratch.sources`; the rest have the same as lane 0.
    #[inline(always)]
    fn write(&self, quads: &[Quad], lanes: usize, scratch: &mut Scratch) -> Result<(), Fault> {
        let target = &self.target;
        if self.blend.is_none() {
            target.encode(&scratch.sources[0], 0..lanes, &mut scratch.encoded);
            if lanes < 4 * quads.len() {
                scratch.encoded[..target.words()]
                    .iter_mut()
                    .for_each(|words| *words = [words[0]; _]);
            }
            if self.rop == Rop3::COPY && self.kept == [0; 4] {
                let all = Run { first: 0, quads };
                return (0..target.surface.samples)
                    .try_for_each(|sample| target.store(all, sample, &scratch.encoded));
            }
        }
        // The quads of one shape never share a sample, so they can be read and written together.
        let mut first = 0;
        for quads in quads.chunk_by(|a, b| std::ptr::eq(a.shape, b.shape)) {
            let run = Run { first, quads };
            first += quads.len();
            for sample in 0..target.surface.samples {
                target.load(run, sample, &mut scratch.old)?;
                if let Some(blend) = &self.blend {
                    target.decode(&scratch.old, run.lanes(), &mut scratch.destination);
                    blend.apply(
                        &scratch.sources,
                        &scratch.destination,
                        run.lanes(),
                        &mut scratch.blended,
                    );
                    target.encode(&scratch.blended, run.lanes(), &mut scratch.encoded);
                }
                self.merge(run, scratch);
                target.store(run, sample, &scratch.old)?;
            }
        }
        Ok(())
    }

    /// Brings new elements into the old ones, by the logic operation and the write mask.
    #[inline(always)]
    fn merge(&self, run: Run, scratch: &mut Scratch) {
        // The operation is a truth table, indexed by twice the source bit plus the destination bit.
        let table = [0, 1, 2, 3].map(|row| 0u32.wrapping_sub(self.rop.0 >> row & 1));
        for word in 0..self.target.words() {
            let kept = self.kept[word];
            for (old, &new) in
                scratch.old[word][run.lanes()].iter_mut().zip(&scratch.encoded[word][run.lanes()])
            {
                let result = !new & (!*old & table[0] | *old & table[1])
                    | new & (!*old & table[2] | *old & table[3]);
                *old = *old & kept | result & !kept;
            }
        }
    }
}
