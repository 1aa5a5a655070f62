//! Recording builds, updates and copies.

use std::sync::Arc;

use bytemuck::Pod;
use scoria_binary::WaveSize;
use scoria_bvh_layout::{FORCED_OPACITY, Header};
use scoria_gpu::{BindPoint, Flush, Gpu, Program, Recorder};
use scoria_host::Memo;
use scoria_winsys::Error;

use crate::kernel::copy::{self, Direction};
use crate::kernel::{Key, WAVE, sort};
use crate::scratch::{MOST_UPLOADED_GEOMETRIES, Plan};
use crate::{Geometry, Shape};

/// One structure to build or update.
pub struct Build {
    pub shape: Shape,
    pub geometries: Vec<Geometry>,
    pub structure: u64,
    pub scratch: u64,
    /// It keeps each triangle in a leaf of its own, and each box in full precision.
    pub allows_updates: bool,
    /// The time of the build matters more than that of tracing.
    pub is_hurried: bool,
    /// The structure that this is an update of. It may be the same one.
    pub source: Option<u64>,
}

/// The two UUIDs that serialised data starts with.
pub type Compatibility = [[u8; 16]; 2];

/// A number of 64 bits that every structure has in its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// Of any copy, since all are compacted.
    CopiedSize,
    SerializedSize,
    Instances,
}

impl Property {
    pub fn address_in(self, structure: u64) -> u64 {
        let offset = match self {
            Property::CopiedSize => std::mem::offset_of!(Header, copied_size),
            Property::SerializedSize => std::mem::offset_of!(Header, serialized_size),
            Property::Instances => std::mem::offset_of!(Header, instances),
        };
        structure + offset as u64
    }
}

/// The kernels of one device.
pub struct Builder {
    gpu: Arc<Gpu>,
    programs: Memo<Key, Program>,
}

/// Dispatches, between which the application's state is put aside.
struct Session<'a> {
    builder: &'a Builder,
    recorder: &'a mut Recorder,
    bound: Option<Key>,
}

impl Session<'_> {
    fn run(&mut self, key: Key, arguments: &impl Pod, waves: u32) -> Result<(), Error> {
        if self.bound.replace(key) != Some(key) {
            self.recorder.bind_program(BindPoint::Compute, &self.builder.program(key)?);
        }
        self.recorder.push_constants(0, bytemuck::bytes_of(arguments));
        self.recorder.dispatch([0; 3], [waves, 1, 1]);
        Ok(())
    }

    fn barrier(&mut self) {
        self.recorder.flush(Flush::BETWEEN_COMMANDS);
    }

    fn copy(&mut self, direction: Direction, arguments: copy::Arguments) -> Result<(), Error> {
        self.run(Key::Copy(direction), &arguments, arguments.waves)
    }

    /// Gives a build its table of geometries and whatever else must be there first. Says whether that takes a barrier.
    fn prepare(&mut self, build: &mut Build) -> Result<(Plan, bool), Error> {
        let mut primitives = 0;
        for geometry in &mut build.geometries {
            geometry.first = primitives as u32;
            primitives += u64::from(geometry.primitives);
        }
        let mut plan = Plan::new(build.shape, primitives, build.geometries.len(), build.scratch);
        if !plan.sizes.can_be_built() {
            return Err(Error::OutOfDeviceMemory);
        }
        let (arguments, table) = (&mut plan.arguments, &build.geometries[..]);
        arguments.structure = build.structure;
        arguments.radius = if build.is_hurried { 8 } else { 16 };
        let is_shared = |is_opaque: bool| table.iter().all(|it| (it.is_opaque != 0) == is_opaque);
        let shared = [true, false].into_iter().position(is_shared);
        arguments.opacity = shared.map_or(0, |index| FORCED_OPACITY[index]);
        let mut has_written = table.len() > MOST_UPLOADED_GEOMETRIES;
        match has_written {
            true => self.recorder.dma_update(arguments.geometries, bytemuck::cast_slice(table)),
            false => arguments.geometries = self.recorder.upload(bytemuck::cast_slice(table)),
        }
        match build.source {
            None if arguments.capacity > WAVE => {
                self.recorder.dma_fill(arguments.state, plan.cleared_bytes, 0);
                has_written = true;
            }
            Some(source) if source != build.structure => {
                let arguments = copy::Arguments::new(build.structure, source, plan.sizes.structure);
                self.copy(Direction::Clone, arguments)?;
                has_written = true;
            }
            _ => {}
        }
        Ok((plan, has_written))
    }

    fn build(&mut self, builds: &mut [Build]) -> Result<(), Error> {
        let plans: Vec<_> =
            builds.iter_mut().map(|it| self.prepare(it)).collect::<Result<_, _>>()?;
        if plans.iter().any(|&(_, has_written)| has_written) {
            self.barrier();
        }
        let mut large = Vec::new();
        for (build, (Plan { arguments, .. }, _)) in builds.iter().zip(plans) {
            let (form, waves) =
                ((build.shape, build.allows_updates), arguments.capacity.div_ceil(WAVE));
            match build.source {
                Some(_) => self.run(Key::Refit(build.shape), &arguments, waves)?,
                None if waves <= 1 => self.run(Key::Whole(form), &arguments, 1)?,
                None => {
                    self.run(Key::Leaves(form), &arguments, waves)?;
                    large.push((form, arguments, waves));
                }
            }
        }
        if large.is_empty() {
            return Ok(());
        }
        for pass in 0..sort::PASSES {
            for key in [if pass == 0 { Key::MakeKeys } else { Key::Count }, Key::Scatter] {
                self.barrier();
                for (_, arguments, _) in &mut large {
                    arguments.shift = pass * sort::DIGIT_BITS;
                    self.run(key, arguments, sort::most_chunks(arguments.capacity.into()) as u32)?;
                }
            }
            large.iter_mut().for_each(|(_, arguments, _)| arguments.keys.reverse());
        }
        for key in [|_| Key::Merge, Key::Place, |(shape, _)| Key::Write(shape)] {
            self.barrier();
            for (form, arguments, waves) in &large {
                self.run(key(*form), arguments, *waves)?;
            }
        }
        Ok(())
    }
}

/// Each operation reads through the shaders' caches, and may be dispatches or DMA.
impl Builder {
    pub fn new(gpu: &Arc<Gpu>) -> Builder {
        Builder { gpu: gpu.clone(), programs: Memo::default() }
    }

    fn program(&self, key: Key) -> Result<Arc<Program>, Error> {
        self.programs.get(key, |key| {
            let (gpu, mut shader) = (&self.gpu, key.shader());
            let wave = if WAVE == 64 { WaveSize::Wave64 } else { WaveSize::Wave32 };
            scoria_ir::optimize(&mut shader).expect("our own shaders are small");
            let code =
                scoria_binary::compile_compute_as(gpu.card, &shader, Some(wave), gpu.capture());
            Program::new(gpu, &code.expect("our own shaders compile"))
        })
    }

    fn record(
        &self,
        recorder: &mut Recorder,
        record: impl FnOnce(&mut Session) -> Result<(), Error>,
    ) {
        recorder
            .for_driver(|recorder| record(&mut Session { builder: self, recorder, bound: None }));
    }

    /// None of the structures may refer to another of them.
    pub fn build(&self, recorder: &mut Recorder, builds: &mut [Build]) {
        self.record(recorder, |session| session.build(builds));
    }

    /// Clones a structure and compacts it. Here and below, `size` is at least that of the structure.
    pub fn copy(&self, recorder: &mut Recorder, to: u64, from: u64, size: u64) {
        self.record(recorder, |it| it.copy(Direction::Clone, copy::Arguments::new(to, from, size)));
    }

    /// Writes the header that Vulkan and Direct3D 12 share, the address of each instance's bottom level, and
    /// a compacted copy.
    pub fn serialize(
        &self,
        recorder: &mut Recorder,
        [to, from]: [u64; 2],
        size: u64,
        compatibility: Compatibility,
    ) {
        let arguments = copy::Arguments { compatibility, ..copy::Arguments::new(to, from, size) };
        self.record(recorder, |session| session.copy(Direction::Serialize, arguments));
    }

    /// The instances get the bottom levels whose addresses are in the data by then.
    pub fn deserialize(&self, recorder: &mut Recorder, to: u64, from: u64, size: u64) {
        let arguments = copy::Arguments::new(to, from, size);
        self.record(recorder, |session| session.copy(Direction::Deserialize, arguments));
    }
}
