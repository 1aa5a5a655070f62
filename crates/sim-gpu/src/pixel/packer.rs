//! Takes the blocks that a shape covers through the early tests, and packs what is left into waves.

use scoria_sim_events::{self as events, Coarse, Event};
use scoria_sim_lanes::vectorised;
use scoria_sim_mem::Fault;
use scoria_sim_shader::Attribute;

use super::Backend;
use super::coarse::{self, CoarseQuads};
use super::depth::Fragments;
use super::quads::{Block, Coverages, Pixels, Quads, occupied_quads};
use super::wave::{self, Carried};
use crate::engine::Worker;
use crate::raster::{BLOCK, Coverage, QUAD_STARTS, Rate, Rect, Shape};
use crate::stage::Stage;

/// How many pixels to the right of a block the targets are fetched into the host's cache.
const PREFETCH_AHEAD: u32 = 3 * BLOCK;

/// One thread's part of a draw's pixels.
pub struct Packer<'a, 'job> {
    backend: &'a Backend,
    stage: Option<&'a Stage>,
    worker: &'a mut Worker<'job>,
    /// Quads that wait for more.
    pending: Quads<'a>,
    /// A block that has all its quads is a wave already.
    whole: Quads<'a>,
    /// Made when the first block is coarse.
    coarse: Option<Box<CoarseQuads<'a>>>,
    /// How many of the invocations that are being counted silicon would not make.
    spared: u64,
    capacity: usize,
    carried: Carried,
}

vectorised!(
    fn draw<'a>(
        packer: &mut Packer<'a, '_>,
        shape: &'a Shape,
        attributes: &'a [Attribute],
        area: Rect,
    ) -> Result<(), Fault> {
        packer.backend.scanner.scan(
            shape,
            area,
            #[inline(always)]
            |corner, rasterised| {
                packer.accept(
                    Block { shape, attributes, corner, sample: 0, lanes: 0, rate: Rate::FINE },
                    rasterised,
                )
            },
        )
    }
);

impl<'a, 'job> Packer<'a, 'job> {
    pub fn new(
        backend: &'a Backend,
        stage: Option<&'a Stage>,
        worker: &'a mut Worker<'job>,
    ) -> Self {
        let capacity = stage.map_or(64, |stage| stage.lanes) / 4;
        Packer {
            backend,
            stage,
            worker,
            pending: Quads::new(),
            whole: Quads::new(),
            coarse: None,
            spared: 0,
            capacity,
            carried: Carried::new(),
        }
    }

    /// Draws what lies in `area` of a shape. Some quads may be left waiting for [`Packer::flush`].
    #[inline]
    pub fn draw(
        &mut self,
        shape: &'a Shape,
        attributes: &'a [Attribute],
        area: Rect,
    ) -> Result<(), Fault> {
        draw(self, shape, attributes, area)
    }

    #[inline]
    pub fn flush(&mut self) -> Result<(), Fault> {
        self.flush_coarse()?;
        self.flush_fine()?;
        self.worker.stats.pixel_invocations -= std::mem::take(&mut self.spared);
        Ok(())
    }

    fn flush_coarse(&mut self) -> Result<(), Fault> {
        match (self.coarse.as_mut().filter(|it| it.quads.count() != 0), self.stage) {
            (Some(quads), Some(stage)) => {
                coarse::shade(self.backend, stage, self.worker, quads, &mut self.carried)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn flush_fine(&mut self) -> Result<(), Fault> {
        if self.pending.count() == 0 {
            return Ok(());
        }
        wave::shade(self.backend, self.stage, self.worker, &mut self.pending, &mut self.carried)
    }

    #[inline(always)]
    fn accept(&mut self, block: Block<'a>, coverage: &mut Coverage) -> Result<(), Fault> {
        let backend = self.backend;
        let mut input = None;
        if backend.keeps_input_coverage {
            input = Some(*coverage);
            if backend.inputs.as_ref().is_some_and(|inputs| inputs.has_inner_coverage) {
                input = Some(self.inner_coverage(&block)?);
            }
        }
        if let Some(samples) = backend.scanner.over_rasterised {
            *coverage = Coverage([coverage.lanes(); _]).only(samples);
        }
        let ahead = [block.corner[0] + PREFETCH_AHEAD, block.corner[1]];
        if ahead[0] < block.shape.bounds.right {
            backend.depth.prefetch(&self.worker.port, ahead, block.shape.face.layer);
            backend.color.prefetch(&self.worker.port, ahead, block.shape.face.layer);
        }
        if backend.has_metadata {
            for expander in backend.depth.expanders.iter().chain(backend.color.expanders()) {
                expander.expand(&mut self.worker.port, block.corner, block.shape.face.layer)?;
            }
        }
        if self.worker.port.is_observed() {
            self.show(&block, coverage.lanes())?;
        }
        if backend.tests_early {
            self.test(&block, coverage)?;
        }
        let input = input
            .as_ref()
            .map(|rasterised| if backend.sees_tests { &*coverage } else { rasterised });
        if backend.rates.is_some() && self.pack_if_coarse(block, (coverage, input))? {
            return Ok(());
        }
        if let [_] = backend.invocations[..] {
            return self.pack(block, (coverage, input));
        }
        for (sample, &samples) in (0..).zip(&backend.invocations) {
            self.pack_sample(Block { sample, ..block }, (&coverage.only(samples), input))?;
        }
        Ok(())
    }

    /// A coarse fragment is fully covered only if all its pixels are, as in the Vulkan specification.
    #[inline(never)]
    fn inner_coverage(&mut self, block: &Block) -> Result<Coverage, Fault> {
        let mut lanes = self.backend.scanner.inner_lanes(block.shape, block.corner);
        if let Some(rates) = &self.backend.rates {
            let rate = rates.of_block(&mut self.worker.port, block.shape.face, block.corner)?;
            lanes = coarse::whole(rate, lanes);
        }
        Ok(Coverage([lanes; _]).only(1))
    }

    /// Says whether it has taken the block.
    #[inline(never)]
    fn pack_if_coarse(&mut self, block: Block<'a>, coverages: Coverages) -> Result<bool, Fault> {
        let (backend, lanes) = (self.backend, coverages.0.lanes());
        let (Some(rates), Some(stage)) = (&backend.rates, self.stage) else { return Ok(false) };
        let rate = rates.of_block(&mut self.worker.port, block.shape.face, block.corner)?;
        let block = Block { rate, lanes, ..block };
        if rate == Rate::FINE {
            if self.coarse.as_ref().is_some_and(|it| it.quads.overlaps(0, &block)) {
                self.flush_coarse()?;
            }
            return Ok(false);
        }
        // RADV makes clears coarse. Their pixels are the same either way, and quicker as whole blocks.
        if stage.is_constant() && backend.invocations.len() == 1 && !self.worker.port.is_observed()
        {
            self.spared += u64::from(lanes.count_ones() - coarse::count(rate, lanes));
            return Ok(false);
        }
        if self.pending.overlaps(0, &block) {
            self.flush_fine()?;
        }
        let Packer { worker, carried, coarse: quads, .. } = self;
        let shade = |quads: &mut CoarseQuads| coarse::shade(backend, stage, worker, quads, carried);
        let quads = quads.get_or_insert_with(|| Box::new(CoarseQuads::new()));
        quads.add((backend, self.capacity), block, coverages, shade).map(|()| true)
    }

    #[cold]
    fn show(&mut self, block: &Block, lanes: u64) -> Result<(), Fault> {
        let Backend { depth, scanner, invocations, tests_early, .. } = self.backend;
        let coarse = match depth.samples() {
            None if invocations.is_empty() => Coarse::All,
            Some(_) if *tests_early => {
                let pixels = &Pixels::of_block(block.corner);
                let depths = &block.shape.z.at_each(&scanner.sample_points(&pixels.positions, 0));
                let face = block.shape.face;
                let fragments = Fragments { pixels, face, sample: 0, depths, references: None };
                depth.judge(&mut self.worker.port, &fragments, lanes)?
            }
            _ => Coarse::Nothing,
        };
        let quads = occupied_quads(lanes).count_ones();
        let tested_samples = depth.samples().unwrap_or(0) as u32;
        self.worker.port.emit(|| Event::Block(events::Block { quads, tested_samples, coarse }));
        Ok(())
    }

    #[inline(always)]
    fn test(&mut self, block: &Block, coverage: &mut Coverage) -> Result<(), Fault> {
        let Backend { depth, scanner, .. } = self.backend;
        for (sample, lanes) in coverage.0.iter_mut().enumerate().take(scanner.samples) {
            if *lanes != 0 && depth.samples().is_some() {
                let pixels = &Pixels::of_block(block.corner);
                let depths =
                    &block.shape.z.at_each(&scanner.sample_points(&pixels.positions, sample));
                let fragments =
                    Fragments { pixels, face: block.shape.face, sample, depths, references: None };
                *lanes = depth.test(&mut self.worker.port, &fragments, *lanes)?;
            }
            self.worker.stats.passed_samples += u64::from(lanes.count_ones());
        }
        Ok(())
    }

    #[inline(never)]
    fn pack_sample(&mut self, block: Block<'a>, coverages: Coverages) -> Result<(), Fault> {
        self.pack(block, coverages)
    }

    #[inline(always)]
    fn pack(&mut self, mut block: Block<'a>, coverages: Coverages) -> Result<(), Fault> {
        let backend = self.backend;
        block.lanes = coverages.0.lanes_among(backend.scanner.samples);
        if backend.interlock.is_some_and(|it| it.separates(&self.pending, &block)) {
            self.flush_fine()?;
        }
        if self.capacity == 16 && occupied_quads(block.lanes) == QUAD_STARTS {
            if self.pending.overlaps(0, &block) {
                self.flush_fine()?;
            }
            self.whole.fill(&block, coverages, backend.scanner.samples);
            return wave::shade(
                backend,
                self.stage,
                self.worker,
                &mut self.whole,
                &mut self.carried,
            );
        }
        while block.lanes != 0 {
            self.pending.take(
                &mut block,
                coverages,
                backend.scanner.samples,
                self.capacity,
                backend.breaks,
            );
            if self.pending.count() == self.capacity {
                self.flush_fine()?;
            }
        }
        Ok(())
    }
}
