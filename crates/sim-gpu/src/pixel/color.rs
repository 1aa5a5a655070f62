//! The colour block: takes a wave's exports to the targets, through blending or a logic operation
//! and the write masks; or resolves one target into another.

use scoria_hw::regs::Rop3;
use scoria_sim_events::Client;
use scoria_sim_events::{Unit, Verb};
use scoria_sim_lanes::{Lanes, each, splat, vectorised};
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::Exports;
use scoria_sim_texture::Texels;

use super::blend::{self, Blend};
use super::export::ExportState;
use super::metadata::Expander;
use super::quads::Quads;
use super::surface::{Binding, SurfaceCache};
use super::target::{Target, TargetState};

pub enum ColorState {
    Draw(Vec<OutputState>),
    /// The source and the destination.
    Resolve(Box<[TargetState; 2]>),
    /// A pass that only expands a target's metadata.
    Expand(Box<TargetState>),
}

impl ColorState {
    pub fn bindings(&self) -> Vec<&Binding> {
        match self {
            ColorState::Draw(outputs) => outputs.iter().map(|it| &it.target.binding).collect(),
            ColorState::Resolve(pair) => vec![&pair[0].binding],
            ColorState::Expand(target) => vec![&target.binding],
        }
    }
}

/// A target, and how one of the shader's exports gets there.
pub struct OutputState {
    pub target: TargetState,
    pub export: usize,
    pub blend: Option<Blend>,
    pub rop: Rop3,
    /// A bit for each component that is written.
    pub mask: u32,
}

/// Room for one wave's colours at each step, kept from wave to wave.
pub struct Scratch {
    sources: [Texels; 2],
    /// The last wave exported the first of those.
    has_sources: bool,
    destination: Texels,
    blended: Texels,
    encoded: Texels,
    old: Texels,
}

impl Scratch {
    pub fn new() -> Scratch {
        let zeros = [Lanes::ZERO; 4];
        Scratch {
            sources: [zeros; 2],
            has_sources: false,
            destination: zeros,
            blended: zeros,
            encoded: zeros,
            old: zeros,
        }
    }
}

pub struct ColorBlock {
    outputs: Vec<Output>,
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

impl ColorBlock {
    pub fn new(
        state: &ColorState,
        cache: &mut SurfaceCache,
        port: &Port,
    ) -> Result<ColorBlock, Fault> {
        let mut block = ColorBlock { outputs: Vec::new(), resolve: None, expanded: None };
        let mut open = |target| Target::new(target, cache, port);
        match state {
            ColorState::Draw(outputs) => {
                for &OutputState { ref target, export, blend, rop, mask } in outputs {
                    let target = open(target)?;
                    let kept = target.kept_bits(mask);
                    block.outputs.push(Output { target, export, blend, rop, kept });
                }
            }
            ColorState::Resolve(pair) => block.resolve = Some([open(&pair[0])?, open(&pair[1])?]),
            ColorState::Expand(target) => block.expanded = Some(open(target)?),
        }
        Ok(block)
    }

    pub fn is_dual_source(&self) -> bool {
        self.outputs.first().is_some_and(Output::is_dual_source)
    }

    #[inline(always)]
    pub fn prefetch(&self, port: &Port, corner: [u32; 2], layer: u16) {
        for output in &self.outputs {
            output.target.surface.prefetch(port, corner, layer);
        }
    }

    /// Whether what a target held matters to what is written.
    pub fn reads_back(&self) -> bool {
        self.outputs.iter().any(Output::reads_back)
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
}

vectorised!(
    /// Writes the covered samples of a wave's quads, in order. A repeat has the last wave's exports.
    pub fn write(
        block: &ColorBlock,
        port: &mut Port,
        quads: &Quads,
        (formats, exports, is_repeat): (&ExportState, &Exports, bool),
        scratch: &mut Scratch,
    ) -> Result<(), Fault> {
        for output in &block.outputs {
            if is_repeat && block.outputs.len() == 1 && scratch.has_sources {
                return output.write(port, quads, scratch);
            }
            let (one, count) =
                (output.target.codec.one(), 1 + usize::from(output.is_dual_source()));
            for (index, colors) in scratch.sources[..count].iter_mut().enumerate().rev() {
                scratch.has_sources = formats.color(exports, output.export + index, one, colors)?;
                if let Some(blend) = &output.blend {
                    blend.clamp(colors);
                }
            }
            // A target that the shader exports nothing to is left as it is.
            if !scratch.has_sources {
                continue;
            }
            if output.blend.is_none() {
                output.target.encode(&scratch.sources[0], &mut scratch.encoded);
            }
            output.write(port, quads, scratch)?;
        }
        Ok(())
    }

    /// Averages the samples of each covered pixel; of integers, takes the first.
    pub fn resolve(
        block: &ColorBlock,
        port: &mut Port,
        quads: &Quads,
        scratch: &mut Scratch,
    ) -> Result<(), Fault> {
        let Some([source, destination]) = &block.resolve else { return Ok(()) };
        let samples = if source.codec.number().is_integer() { 1 } else { source.surface.samples };
        for run in &quads.runs {
            let (lanes, mut sums) = (run.lanes & quads.coverage.lanes(), [splat(0f64); 4]);
            for sample in 0..samples {
                let places = source.surface.places(&quads.pixels, run.face.layer, sample);
                source.surface.show(port, (&places, lanes), Client::Color, None);
                source.surface.note(port, (&places, lanes), Unit::Color, Verb::Read);
                source.surface.load(port, (&places, lanes), &mut scratch.old)?;
                source.decode(&scratch.old, &mut scratch.destination);
                for (sum, values) in sums.iter_mut().zip(&scratch.destination) {
                    *sum = each(|lane| sum[lane] + f64::from(values.floats()[lane]));
                }
            }
            if samples > 1 {
                for (values, sum) in scratch.destination.iter_mut().zip(&sums) {
                    *values = each(|lane| ((sum[lane] / samples as f64) as f32).to_bits());
                }
            }
            destination.encode(&scratch.destination, &mut scratch.encoded);
            let places = destination.surface.places(&quads.pixels, run.face.layer, 0);
            if port.is_observed() {
                destination.show_write(port, (&places, lanes), (0, lanes, false), false);
            }
            destination.surface.note(port, (&places, lanes), Unit::Color, Verb::Write);
            destination.surface.store(port, (&places, lanes), &scratch.encoded)?;
        }
        Ok(())
    }
);

impl Output {
    #[inline(always)]
    fn is_dual_source(&self) -> bool {
        self.blend.as_ref().is_some_and(Blend::is_dual_source)
    }

    /// Whether some bits of the old element go into the new one as they are.
    #[inline(always)]
    fn merges(&self) -> bool {
        self.rop != Rop3::COPY || self.kept != [0; 4]
    }

    #[inline(always)]
    fn reads_back(&self) -> bool {
        self.blend.is_some() || self.merges()
    }

    /// The colours are in `scratch.sources` and, unless they are blended, in `scratch.encoded`.
    #[inline(always)]
    fn write(&self, port: &mut Port, quads: &Quads, scratch: &mut Scratch) -> Result<(), Fault> {
        let target = &self.target;
        if let Some(corner) = quads.pixels.block
            && quads.coverage.0[0] == u64::MAX
            && !self.reads_back()
            && let Some(stored) = target.surface.store_block(
                port,
                corner,
                quads.runs[0].face.layer,
                &scratch.encoded[0],
            )
        {
            return stored;
        }
        for run in &quads.runs {
            for (sample, covered) in
                quads.coverage.0.iter().enumerate().take(target.surface.samples)
            {
                let lanes = run.lanes & covered;
                if lanes == 0 {
                    continue;
                }
                let places = target.surface.places(&quads.pixels, run.face.layer, sample);
                if self.reads_back() {
                    target.surface.load(port, (&places, lanes), &mut scratch.old)?;
                }
                if let Some(blend) = &self.blend {
                    target.decode(&scratch.old, &mut scratch.destination);
                    blend::apply(
                        blend,
                        &scratch.sources,
                        &scratch.destination,
                        &mut scratch.blended,
                    );
                    target.encode(&scratch.blended, &mut scratch.encoded);
                }
                if self.merges() {
                    self.merge(&scratch.encoded, &mut scratch.old);
                }
                if port.is_observed() {
                    let samples = quads.coverage.0.iter().take(target.surface.samples);
                    let whole = samples.fold(lanes, |whole, covered| whole & covered);
                    let is_spread = quads.corner.is_some();
                    target.show_write(
                        port,
                        (&places, lanes),
                        (sample, whole, is_spread),
                        self.reads_back(),
                    );
                }
                if port.is_tracked() {
                    let blend = self.blend.as_ref();
                    let blended = blend.map_or(0, |it| blend::kept_lanes(it, &scratch.sources));
                    target.surface.note_blend(port, (&places, lanes), blended);
                }
                target.surface.store(
                    port,
                    (&places, lanes),
                    if self.merges() { &scratch.old } else { &scratch.encoded },
                )?;
            }
        }
        Ok(())
    }

    /// Brings new elements into the old ones, by the logic operation and the write mask.
    #[inline(always)]
    fn merge(&self, new: &Texels, old: &mut Texels) {
        // The operation is a truth table, indexed by twice the source bit plus the destination bit.
        let table = [0, 1, 2, 3].map(|row| 0u32.wrapping_sub(self.rop.0 >> row & 1));
        for ((words, new), kept) in old.iter_mut().zip(new).zip(self.kept).take(self.target.words())
        {
            *words = each(|lane| {
                let (old, new) = (words[lane], new[lane]);
                let result = !new & (!old & table[0] | old & table[1])
                    | new & (!old & table[2] | old & table[3]);
                old & kept | result & !kept
            });
        }
    }
}
