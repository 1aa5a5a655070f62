//! Gathers quads into pixel waves, runs them, and sends the results to the depth and colour blocks.

use std::array::from_fn;

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;
use scoria_sim_mem::hazard::Verb;
use scoria_sim_shader::{ExportTarget, Exports};

use super::color::Scratch;
use super::depth::Overrides;
use super::{Attribute, Backend, Quad, accesses, export};
use crate::engine::Worker;
use crate::raster::{Coverage, Rect, STRIP_QUADS, Shape};
use crate::stage::Stage;

/// One thread's part of a draw's pixels.
pub struct Packer<'a, 'job> {
    backend: &'a Backend,
    stage: Option<&'a Stage>,
    worker: &'a mut Worker<'job>,
    quads: Vec<Quad<'a>>,
    capacity: usize,
    scratch: Scratch,
}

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
            quads: Vec::with_capacity(capacity),
            capacity,
            scratch: Scratch::ZERO,
        }
    }

    /// Draws what lies in `area` of a shape. Some quads may be left waiting for [`Packer::flush`].
    pub fn draw(
        &mut self,
        shape: &'a Shape,
        attributes: &'a [Attribute],
        area: Rect,
    ) -> Result<(), Fault> {
        scan(self, shape, attributes, area)
    }

    pub fn flush(&mut self) -> Result<(), Fault> {
        match self.stage {
            _ if self.quads.is_empty() => {}
            Some(stage) => shade(self, stage)?,
            None => self.backend.color.resolve(&mut self.quads, &mut self.scratch)?,
        }
        if self.worker.port.is_tracked() && !self.quads.is_empty() {
            self.backend.note_color(&mut self.worker.port, &self.quads);
        }
        self.quads.clear();
        Ok(())
    }

    /// Takes a strip of quads, of which `first` gives all but the coverage.
    #[inline(always)]
    fn accept(&mut self, first: Quad<'a>, strip: &mut [Coverage]) -> Result<(), Fault> {
        let backend = self.backend;
        let mut rasterised = [Coverage(0); STRIP_QUADS];
        rasterised[..strip.len()].copy_from_slice(strip);
        if let Some(all) = backend.scanner.over_rasterised {
            strip.iter_mut().for_each(|quad| *quad = all & Coverage::of_lanes(quad.lanes()));
        }
        if backend.has_metadata {
            let (port, layer) = (&mut self.worker.port, first.shape.face.layer);
            for expander in backend.depth.expanders.iter().chain(backend.color.expanders()) {
                expander.expand(port, [first.x, first.y], layer, strip)?;
            }
        }
        if backend.tests_early {
            backend.depth.test_strip(first.shape, [first.x, first.y], strip, &backend.scanner)?;
            let port = &mut self.worker.port;
            if port.is_tracked() && backend.depth.samples().is_some() {
                let tested = &rasterised[..strip.len()];
                backend.note_depth(port, Verb::Read, accesses::strip(&first, tested));
                backend.note_depth(port, Verb::Write, accesses::strip(&first, strip));
            }
            self.worker.stats.passed_samples +=
                strip.iter().map(|c| u64::from(c.0.count_ones())).sum::<u64>();
        }
        let input =
            if backend.control.pre_shader_depth_coverage_enable() { &*strip } else { &rasterised };
        for (sample, &samples) in (0..).zip(&backend.invocations) {
            for (index, (&coverage, &input_coverage)) in (0..).zip(strip.iter().zip(input)) {
                let coverage = coverage & samples;
                if coverage.0 != 0 {
                    self.quads.push(Quad {
                        x: first.x + 2 * index,
                        coverage,
                        input_coverage,
                        sample,
                        ..first
                    });
                    if self.quads.len() == self.capacity {
                        self.flush()?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Runs the wave, and returns the lanes that it started with.
    #[inline(always)]
    fn launch(&mut self, stage: &Stage) -> Result<u64, Fault> {
        let (backend, worker) = (self.backend, &mut *self.worker);
        let first_system = stage.begin(worker, 1, 0);
        let wave = worker.group.wave_mut(0);
        let interpolants = wave.interpolants_mut();
        interpolants.attributes = backend.attributes;
        interpolants.values.clear();
        let (mut exec, mut starts, mut previous) = (0u64, 0u32, std::ptr::null());
        for (index, quad) in self.quads.iter().enumerate() {
            exec |= u64::from(quad.coverage.lanes()) << (4 * index);
            if quad.attributes.as_ptr() != previous {
                interpolants.values.extend_from_slice(quad.attributes);
                (starts, previous) = (starts | 1 << index, quad.attributes.as_ptr());
            }
            interpolants.primitive_of_quad[index % 16] = starts.count_ones() as u8 - 1;
        }
        interpolants.primitive_of_quad[self.quads.len()..].fill(0);
        // The first of these marks each quad after the first at which a new primitive starts.
        let system = [starts >> 1 << 16, stage.scratch_offset(worker.index, 1, 0)];
        wave.sgprs_mut()[first_system..][..system.len()].copy_from_slice(&system);
        wave.set_exec(exec);
        if let Some(inputs) = &backend.inputs {
            inputs.load(wave, &self.quads, &backend.scanner);
        }
        worker.stats.pixel_invocations += u64::from(exec.count_ones());
        worker.run()?;
        Ok(exec)
    }

    #[inline(always)]
    fn retire(&mut self, exec: u64) -> Result<(), Fault> {
        let backend = self.backend;
        let exports = self.worker.group.wave(0).exports();
        if backend.takes_exports {
            let valid = exports
                .valid_mask()
                .ok_or_else(|| Fault::hang("a pixel wave ended with no export"))?;
            if exec & !valid != 0 {
                for (index, quad) in self.quads.iter_mut().enumerate() {
                    quad.coverage =
                        quad.coverage & Coverage::of_lanes((valid >> (4 * index)) as u32 & 0xf);
                }
            }
            if backend.control.mask_export_enable() || backend.alpha_to_mask.is_some() {
                mask_samples(backend, exports, &mut self.quads, &mut self.scratch)?;
            }
        }
        if !backend.tests_early {
            let exported = DepthExport::new(backend, exports);
            let is_tracked = self.worker.port.is_tracked();
            if is_tracked {
                backend.note_depth(
                    &mut self.worker.port,
                    Verb::Read,
                    accesses::covered(&self.quads),
                );
            }
            for (index, quad) in self.quads.iter_mut().enumerate() {
                quad.coverage = backend.depth.test(
                    quad.shape,
                    [quad.x, quad.y],
                    quad.coverage,
                    &backend.scanner,
                    &exported.overrides(index),
                )?;
                self.worker.stats.passed_samples += u64::from(quad.coverage.0.count_ones());
            }
            if is_tracked {
                backend.note_depth(
                    &mut self.worker.port,
                    Verb::Write,
                    accesses::covered(&self.quads),
                );
            }
        }
        backend.color.write(&self.quads, exports, &mut self.scratch)
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
fn scan<'a>(
    packer: &mut Packer<'a, '_>,
    shape: &'a Shape,
    attributes: &'a [Attribute],
    area: Rect,
) -> Result<(), Fault> {
    packer.backend.scanner.scan(
        shape,
        area,
        #[inline(always)]
        |x, y, strip| {
            let none = Coverage(0);
            packer.accept(
                Quad { shape, attributes, x, y, coverage: none, input_coverage: none, sample: 0 },
                strip,
            )
        },
    )
}

#[multiversion::multiversion(targets("x86_64+avx2+fma+bmi1+bmi2+popcnt"))]
fn shade(packer: &mut Packer<'_, '_>, stage: &Stage) -> Result<(), Fault> {
    let exec = packer.launch(stage)?;
    packer.retire(exec)
}

/// The export to `MRTZ`.
struct DepthExport<'a> {
    channels: Option<&'a export::Colors>,
    control: DB_SHADER_CONTROL,
    format: ExportFormat,
}

impl<'a> DepthExport<'a> {
    fn new(backend: &Backend, exports: &'a Exports) -> DepthExport<'a> {
        let format = backend.depth_format;
        let exported =
            exports.get(ExportTarget::Depth).filter(|_| format != ExportFormat::SPI_SHADER_ZERO);
        DepthExport { channels: exported.map(|e| &e.channels), control: backend.control, format }
    }

    /// Depth, stencil, sample mask or alpha, for one quad.
    #[inline(always)]
    fn component(&self, component: usize, quad: usize) -> Option<[u32; 4]> {
        let channels = self.channels?;
        Some(from_fn(|lane| match self.format {
            ExportFormat::SPI_SHADER_32_AR => channels[component.min(1)][4 * quad + lane],
            format if export::is_compressed(format) => {
                channels[component / 2][4 * quad + lane] >> (16 * (component % 2)) & 0xffff
            }
            _ => channels[component][4 * quad + lane],
        }))
    }

    #[inline(always)]
    fn overrides(&self, quad: usize) -> Overrides {
        let depth = self.control.z_export_enable().then(|| self.component(0, quad));
        let stencil =
            self.control.stencil_test_val_export_enable().then(|| self.component(1, quad));
        Overrides {
            depth: depth.flatten().map(bytemuck::cast),
            stencil: stencil.flatten().map(|values| values.map(|value| value as u8)),
        }
    }
}

/// Applies the shader's sample mask, and the one that its alpha makes.
fn mask_samples(
    backend: &Backend,
    exports: &Exports,
    quads: &mut [Quad],
    scratch: &mut Scratch,
) -> Result<(), Fault> {
    let exported = DepthExport::new(backend, exports);
    let colors = &mut scratch.sources[0];
    let first = exports.get(ExportTarget::Color(0)).filter(|_| backend.alpha_to_mask.is_some());
    match first.filter(|_| backend.color.format(0) != ExportFormat::SPI_SHADER_ZERO) {
        Some(first) => {
            export::unpack(first, backend.color.format(0), 1f32.to_bits(), 4 * quads.len(), colors)?
        }
        None => colors[3].fill(1f32.to_bits()),
    }
    for (index, quad) in quads.iter_mut().enumerate() {
        let masks = exported.component(2, index).filter(|_| backend.control.mask_export_enable());
        let alphas =
            exported.component(3, index).filter(|_| backend.control.coverage_to_mask_enable());
        let kept = (0..4).map(|lane| {
            let mut mask = masks.map_or(u32::MAX, |masks| masks[lane]);
            if let Some(thresholds) = backend.alpha_to_mask {
                let alpha = f32::from_bits(alphas.map_or(colors[3][4 * index + lane], |a| a[lane]));
                let samples = super::clamp(alpha, 0.0, 1.0) * backend.scanner.samples as f32;
                mask &= (1 << (samples + thresholds[lane]) as u32) - 1;
            }
            Coverage::of_pixel(lane, mask).0
        });
        quad.coverage = quad.coverage & Coverage(kept.sum());
    }
    Ok(())
}
