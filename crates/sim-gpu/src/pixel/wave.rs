//! Runs a pixel wave, and sends its results to the depth and colour blocks.

use scoria_hw::regs::ExportFormat;
use scoria_sim_events::{Event, Invocations};
use scoria_sim_lanes::{ballot, clamp, each, splat, vectorised};
use scoria_sim_mem::Fault;
use scoria_sim_shader::{ExportTarget, Exports, Wave};

use super::color::Scratch;
use super::depth::Fragments;
use super::export::{self, AlphaToMask, DepthPart};
use super::inputs::Offsets;
use super::interlock::History;
use super::quads::Quads;
use super::{Backend, color, inputs};
use crate::engine::Worker;
use crate::stage::Stage;

/// What one thread's waves of a draw leave for the next.
pub struct Carried {
    pub scratch: Scratch,
    /// Made when the first ordered wave is launched.
    history: Option<History>,
    /// Once a constant shader has run in every lane, how many instructions it took. Its exports
    /// then serve for every later wave.
    constant: Option<u64>,
}

impl Carried {
    pub fn new() -> Carried {
        Carried { scratch: Scratch::new(), history: None, constant: None }
    }
}

vectorised!(
    /// Leaves `quads` empty. With no `stage`, the draw is a resolve.
    pub fn shade(
        backend: &Backend,
        stage: Option<&Stage>,
        worker: &mut Worker,
        quads: &mut Quads,
        carried: &mut Carried,
    ) -> Result<(), Fault> {
        if let Some(stage) = stage {
            let exec = quads.coverage.lanes_among(backend.scanner.samples);
            worker.stats.pixel_invocations += u64::from(exec.count_ones());
            let (is_repeat, before) = (carried.constant.is_some(), worker.stats.instructions);
            if let Some(instructions) = carried.constant {
                worker.stats.waves += 1;
                worker.stats.instructions += instructions;
            } else {
                launch(backend, stage, worker, (quads, None), exec, carried)?;
                if exec == u64::MAX && stage.is_constant() && !worker.port.is_observed() {
                    carried.constant = Some(worker.stats.instructions - before);
                }
            }
            retire(backend, worker, quads)?;
            let exports = worker.group.wave(0).exports();
            color::write(
                &backend.color,
                &mut worker.port,
                quads,
                (&backend.exports, exports, is_repeat),
                &mut carried.scratch,
            )?;
        } else {
            color::resolve(&backend.color, &mut worker.port, quads, &mut carried.scratch)?;
        }
        quads.clear();
        Ok(())
    }
);

#[inline(always)]
pub fn launch(
    backend: &Backend,
    stage: &Stage,
    worker: &mut Worker,
    (quads, coarse): (&Quads, Option<&Offsets>),
    exec: u64,
    carried: &mut Carried,
) -> Result<(), Fault> {
    let first_system = stage.begin(worker, 1, 0);
    let wave = worker.group.wave_mut(0);
    let interpolants = wave.interpolants_mut();
    interpolants.attributes = backend.attributes;
    interpolants.values.clear();
    interpolants.primitive_of_quad = [0; _];
    let (mut starts, mut previous) = (0u32, std::ptr::null());
    for piece in &quads.pieces {
        if piece.block.attributes.as_ptr() != previous {
            interpolants.values.extend(piece.block.attributes.iter().copied());
            (starts, previous) = (starts | 1 << piece.quads.start, piece.block.attributes.as_ptr());
        }
        if starts != 1 {
            for quad in piece.quads.clone() {
                interpolants.primitive_of_quad[quad % 16] = starts.count_ones() as u8 - 1;
            }
        }
    }
    // This marks each quad after the first at which a new primitive starts.
    wave.sgprs_mut()[first_system] = starts >> 1 << 16;
    let mut next = first_system + 1;
    if backend.interlock.is_some() || backend.tells_first_vertices {
        next = load_optional_sgprs(backend, wave, next, quads, carried);
    }
    wave.sgprs_mut()[next] = stage.scratch_offset(worker.index, 0);
    wave.set_exec(exec);
    if let Some(enabled) = &backend.inputs {
        inputs::load(enabled, wave, quads, coarse, &backend.scanner);
    }
    let corner = quads.pixels.positions.each_ref().map(|axis| axis[0]);
    let attributes = starts.count_ones() as usize * backend.attributes;
    worker.port.emit(|| Event::Pixels { corner, attributes });
    let positions = &quads.pixels.positions;
    worker.port.tell(|| Event::Invocations(Invocations::Pixels { positions, covered: exec }));
    worker.run()
}

/// Returns the SGPR after them.
#[inline(never)]
fn load_optional_sgprs(
    backend: &Backend,
    wave: &mut Wave,
    mut next: usize,
    quads: &Quads,
    carried: &mut Carried,
) -> usize {
    if let Some(interlock) = backend.interlock {
        let overlap = carried.history.get_or_insert_with(History::new).admit(quads);
        wave.order(overlap);
        if interlock.tells_overlap {
            wave.sgprs_mut()[next] = overlap.collision_word();
            next += 1;
        }
    }
    if backend.tells_first_vertices {
        let numbers = quads.by_piece(|block| [u32::from(block.shape.face.first_vertex); 4]);
        wave.sgprs_mut()[next] = (0..16).map(|quad| numbers[4 * quad] << (2 * quad)).sum();
        next += 1;
    }
    next
}

/// Leaves the samples that the shader and the late tests let through.
#[inline(always)]
pub fn retire(backend: &Backend, worker: &mut Worker, quads: &mut Quads) -> Result<(), Fault> {
    let (exports, state) = (worker.group.wave(0).exports(), &backend.exports);
    if state.dual_source_targets && backend.color.is_dual_source() && worker.gpu.options.strict {
        check_dual_source(exports)?;
    }
    if state.are_taken {
        let valid =
            exports.valid_mask().ok_or_else(|| Fault::hang("a pixel wave ended with no export"))?;
        if quads.coverage.lanes_among(backend.scanner.samples) & !valid != 0 {
            quads.coverage.0.iter_mut().for_each(|lanes| *lanes &= valid);
        }
        if state.has_mask || state.alpha_to_mask.is_some() {
            mask_samples(backend, exports, quads)?;
        }
    }
    if !backend.tests_early {
        let exported = |is_on: bool, part| is_on.then(|| state.depth_part(exports, part)).flatten();
        let depths = exported(state.has_depth, DepthPart::Depth);
        let references = exported(state.has_stencil, DepthPart::Stencil);
        for sample in 0..backend.scanner.samples {
            let covered = quads.coverage.0[sample];
            if covered != 0 && backend.depth.samples().is_some() {
                let points = quads.sample_points(&backend.scanner, sample);
                let depths = match &depths {
                    Some(exported) => exported.floats(),
                    None => &quads.evaluate(|shape| &shape.z, &points),
                };
                let mut passed = 0;
                for run in quads.runs.iter().filter(|run| run.lanes & covered != 0) {
                    let (pixels, references) = (&quads.pixels, references.as_ref());
                    let fragments =
                        Fragments { pixels, face: run.face, sample, depths, references };
                    passed |=
                        backend.depth.test(&mut worker.port, &fragments, run.lanes & covered)?;
                }
                quads.coverage.0[sample] = passed;
            }
            worker.stats.passed_samples += u64::from(quads.coverage.0[sample].count_ones());
        }
    }
    Ok(())
}

fn check_dual_source(exports: &Exports) -> Result<(), Fault> {
    match export::with_data(exports, ExportTarget::Color(0)) {
        Some(_) => Err(Fault::strict(
            "dual-source",
            "the blend has two sources, and the shader exports to MRT0, not to targets 21 and 22",
        )),
        None => Ok(()),
    }
}

/// Applies the shader's sample mask, and the one that its alpha makes. A missing alpha is 1.
#[inline(never)]
fn mask_samples(backend: &Backend, exports: &Exports, quads: &mut Quads) -> Result<(), Fault> {
    let state = &backend.exports;
    let exported = state.has_mask.then(|| state.depth_part(exports, DepthPart::Mask));
    let mut masks = exported.flatten().unwrap_or(splat(u32::MAX));
    if let Some(AlphaToMask { dither, is_beside_depth }) = state.alpha_to_mask {
        let one = 1f32.to_bits();
        let mut colors = [splat(one); 4];
        if is_beside_depth {
            colors[3] = state.depth_part(exports, DepthPart::Alpha).unwrap_or(colors[3]);
        } else if state.color_formats[0] != ExportFormat::SPI_SHADER_ZERO {
            state.color(exports, 0, one, &mut colors)?;
        }
        masks = each(|lane| {
            let alpha = clamp(colors[3].floats()[lane], 0.0, 1.0);
            let samples = alpha * backend.scanner.samples as f32 + dither[lane % 4];
            masks[lane] & ((1 << samples as u32) - 1)
        });
    }
    for (sample, lanes) in quads.coverage.0.iter_mut().enumerate().take(backend.scanner.samples) {
        *lanes &= ballot(|lane| masks[lane] >> sample & 1 != 0);
    }
    Ok(())
}
