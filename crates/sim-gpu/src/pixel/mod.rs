//! From shapes to memory: pixel waves, and the depth and colour blocks.
//!
//! Threads share a draw by tiles of the screen. Within a tile shapes are taken in order, so each
//! pixel sees them in the order of the draw.
//!
//! The blocks take a [`State`]. Only `decode` reads registers.

mod blend;
mod coarse;
mod color;
mod decode;
mod depth;
mod export;
mod inputs;
mod interlock;
mod metadata;
mod packer;
mod quads;
mod rates;
mod scene;
mod stencil;
mod surface;
mod target;
mod wave;

use scoria_sim_events::Targets;
use scoria_sim_lanes::prefetch;
use scoria_sim_mem::{Fault, Port};

use crate::engine::{Engine, Sharing};
use crate::raster::{Rect, ScanState, Scanner, Shape};
use crate::stage::Stage;
use color::{ColorBlock, ColorState};
pub use decode::has_dcc;
use depth::{DepthBlock, DepthState};
use export::ExportState;
use inputs::Inputs;
use interlock::Interlock;
use quads::Breaks;
use rates::{RateState, Rates};
use scene::Bins;
pub use scene::Scene;
pub use surface::SurfaceCache;

/// How many shapes ahead of the one being drawn are fetched into the host's cache. Another thread
/// may have made them.
const PREFETCH_AHEAD: usize = 4;

/// What the context registers say of everything after set-up.
pub struct State {
    scan: ScanState,
    depth: DepthState,
    color: ColorState,
    /// `None` when a pixel shader could have no effect, so that none is launched.
    inputs: Option<Inputs>,
    attributes: usize,
    exports: ExportState,
    tests_early: bool,
    /// The shader is told of the coverage that the early tests leave.
    sees_tests: bool,
    /// How many times the shader runs for each pixel.
    invocations: usize,
    /// Silicon would gather primitives, and draw them one part of the screen at a time.
    bins: bool,
    /// `None` unless some pixels may be coarse.
    rates: Option<RateState>,
    interlock: Option<Interlock>,
    /// An SGPR says which vertex of each quad's triangle was the first.
    tells_first_vertices: bool,
}

/// The blocks after set-up, with their surfaces open. Shared fields are as in [`State`].
pub struct Backend {
    scanner: Scanner,
    depth: DepthBlock,
    color: ColorBlock,
    has_metadata: bool,
    inputs: Option<Inputs>,
    attributes: usize,
    exports: ExportState,
    tests_early: bool,
    sees_tests: bool,
    breaks: Breaks,
    /// The shader is told what was covered before the tests, or for other invocations.
    keeps_input_coverage: bool,
    /// For each invocation of a pixel, one bit for each sample that it stands for.
    invocations: Vec<u8>,
    bins: bool,
    rates: Option<Rates>,
    interlock: Option<Interlock>,
    tells_first_vertices: bool,
    pub targets: Targets,
}

impl State {
    fn targets(&self) -> Targets {
        let DepthState { depth, stencil, keys, .. } = &self.depth;
        let tested = depth.iter().map(|it| &it.0).chain(stencil.iter().map(|it| &it.0));
        let depth = tested.chain(keys.iter().flatten().map(|it| &it.0)).next();
        let colors = self.color.bindings();
        colors.first().copied().or(depth).map_or_else(Targets::default, |first| Targets {
            extent: [0, 1].map(|axis| (first.description.extent[axis] >> first.level).max(1)),
            samples: first.description.samples,
            colors: colors.len(),
            has_depth: depth.is_some(),
        })
    }
}

impl Backend {
    pub fn new(state: State, cache: &mut SurfaceCache, port: &Port) -> Result<Backend, Fault> {
        let targets = state.targets();
        let State { inputs, attributes, exports, tests_early, sees_tests, bins, .. } = state;
        let depth = DepthBlock::new(&state.depth, cache, port)?;
        let color = ColorBlock::new(&state.color, cache, port)?;
        let scanner = Scanner::new(&state.scan, depth.samples().max(color.samples()).unwrap_or(1))?;
        let tests_late = !tests_early && depth.samples().is_some();
        Ok(Backend {
            keeps_input_coverage: inputs.as_ref().is_some_and(|inputs| {
                inputs.use_coverage(scanner.samples)
                    || state.rates.is_some() && inputs.use_centroids()
            }),
            rates: state.rates.as_ref().map(|rates| Rates::new(rates, cache)).transpose()?,
            interlock: state.interlock,
            tells_first_vertices: state.tells_first_vertices,
            breaks: Breaks { overlap: tests_late || color.reads_back(), face: tests_late },
            invocations: samples_of_invocations(state.invocations),
            has_metadata: !depth.expanders.is_empty() || color.expanders().next().is_some(),
            scanner,
            depth,
            color,
            inputs,
            attributes,
            exports,
            tests_early,
            sees_tests,
            bins,
            targets,
        })
    }

    /// Whether some pixels may be coarse, and have so many samples.
    pub fn is_coarse_with(&self, samples: usize) -> bool {
        self.rates.is_some() && self.scanner.samples == samples
    }

    pub fn runs_shader(&self) -> bool {
        self.inputs.is_some()
    }

    pub fn draw(
        &self,
        engine: &mut Engine,
        stage: Option<&Stage>,
        scenes: &[&Scene],
    ) -> Result<(), Fault> {
        let sharing = stage.map_or(Sharing::ANY, Stage::sharing);
        // No tile of metadata is higher than 16 rows.
        let height_log2 = match engine.first().port.is_observed() {
            // An observer sees the order that silicon has, as far as caches can tell.
            true if !self.bins => 15,
            false if sharing.is_unbounded && !self.has_metadata => 3,
            _ => 4,
        };
        let bins = Bins::new(scenes, height_log2);
        let mut tiles: Vec<_> = bins.tiles().collect();
        if tiles.is_empty() {
            return Ok(());
        }
        // A tile goes to the same thread in each draw if it can, since that one's cache has its pixels.
        let workers = engine.workers.len();
        tiles.sort_by_key(|tile| tile % workers);
        let end = |worker| tiles.partition_point(|tile| tile % workers <= worker) as u64;
        let find = |[scene, shape]: [u32; 2]| {
            (scenes[scene as usize], &scenes[scene as usize].shapes[shape as usize])
        };
        engine.spread(&(0..workers).map(end).collect::<Vec<_>>(), sharing, &|worker, tasks| {
            let mut packer = packer::Packer::new(self, stage, worker);
            for tile in tasks.map(|task| tiles[task as usize]) {
                let [top, bottom] = [tile, tile + 1].map(|tile| (tile as u32) << height_log2);
                let (area, shapes) =
                    (Rect { left: 0, top, right: u32::MAX, bottom }, bins.shapes(tile));
                for (index, &numbers) in shapes.iter().enumerate() {
                    if let Some(&later) = shapes.get(index + PREFETCH_AHEAD) {
                        prefetch(find(later).1, size_of::<Shape>());
                    }
                    let (scene, shape) = find(numbers);
                    let attributes =
                        &scene.attributes[shape.face.attributes as usize..][..self.attributes];
                    prefetch(attributes.as_ptr(), size_of_val(attributes));
                    packer.draw(shape, attributes, shape.bounds.intersect(area))?;
                }
            }
            packer.flush()
        })
    }
}

/// The first of `count` invocations stands for samples 0, `count`, twice that, and so on.
fn samples_of_invocations(count: usize) -> Vec<u8> {
    (0..count).map(|first| (first..8).step_by(count).map(|sample| 1 << sample).sum()).collect()
}
