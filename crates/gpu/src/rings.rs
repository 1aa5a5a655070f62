//! The rings that shaders work in. Each is made when it is first needed, and lasts as long as the device.

use std::sync::OnceLock;

use scoria_compiler::{HwStage, MeshOutputRing};
use scoria_hw::regs::{
    COMPUTE_DISPATCH_SCRATCH_BASE_LO, COMPUTE_TMPRING_SIZE, SPI_GFX_SCRATCH_BASE_LO,
    SPI_TMPRING_SIZE,
};
use scoria_winsys::{Buffer, BufferDesc, BufferFlags, Domain, Error, Memory};

use crate::gpu::get_or_try_init;
use crate::graphics::TaskMemory;
use crate::stream::{Emit, address_registers};
use crate::{Family, Gpu};

/// Each power of two that `WAVESIZE` can come to, on any generation.
const SCRATCH_CLASSES: usize = 16;
/// A ring that would be larger holds fewer waves.
const SCRATCH_BUDGET: u32 = 128 << 20;
/// A workgroup of 1024 invocations in wave32 must fit.
const MIN_SCRATCH_WAVES: u32 = 32;

#[derive(Default)]
pub(crate) struct Rings {
    /// For draws, for dispatches on the graphics queue, for the compute queue, and for task shaders.
    scratch: [[[OnceLock<ScratchRing>; 2]; SCRATCH_CLASSES]; 4],
    pub tessellation: OnceLock<TessRings>,
    attributes: OnceLock<Buffer>,
    tasks: OnceLock<TaskMemory>,
    mesh_outputs: OnceLock<Buffer>,
    ordered_counter: OnceLock<Memory>,
}

struct ScratchRing {
    buffer: Buffer,
    size: SPI_TMPRING_SIZE,
}

/// The private memory of the waves in flight.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scratch {
    pub va: u64,
    /// `COMPUTE_TMPRING_SIZE` has the same fields.
    pub size: SPI_TMPRING_SIZE,
}

impl Scratch {
    pub fn emit(self, stream: &mut impl Emit, stage: HwStage) {
        let base = address_registers(self.va);
        if stage.is_dispatched() {
            stream.set(COMPUTE_TMPRING_SIZE(self.size.0));
            if stream.generation().features().scratch_base_registers {
                stream.set_from::<COMPUTE_DISPATCH_SCRATCH_BASE_LO>(0, &base);
            }
        } else {
            stream.set(self.size);
            stream.set_from::<SPI_GFX_SCRATCH_BASE_LO>(0, &base);
        }
    }
}

/// The memory between the tessellation stages.
pub(crate) struct TessRings {
    buffer: Buffer,
    pub factor_bytes: u32,
    pub offchip_buffers: u32,
    /// For a legacy geometry shader, which occurs only behind the tessellator.
    pub geometry_bytes: u32,
}

impl TessRings {
    const OFFCHIP_BUFFER_BYTES: u32 = 32 << 10;

    pub fn offchip_va(&self) -> u64 {
        self.buffer.va()
    }

    pub fn geometry_va(&self) -> u64 {
        self.factor_va() + u64::from(self.factor_bytes)
    }

    pub fn factor_va(&self) -> u64 {
        self.buffer.va() + u64::from(self.offchip_buffers * Self::OFFCHIP_BUFFER_BYTES)
    }
}

impl Gpu {
    /// Into how many equal parts the chip divides a ring. Its registers give the size of one.
    pub(crate) fn ring_parts(&self) -> u32 {
        let is_divided = self.card.generation().features().ring_sizes_per_engine;
        if is_divided { self.card.topology.shader_engines } else { 1 }
    }

    /// A ring's stride may not change while waves use it. So each stride has its own ring, and
    /// going from one to another needs no wait. Between two powers of two there are at most two: one
    /// that just fits the first shader to ask, and one for any that needs more.
    pub(crate) fn scratch(
        &self,
        family: Family,
        stage: HwStage,
        wave_bytes: u32,
    ) -> Result<Scratch, Error> {
        let generation = self.card.generation();
        let needed = wave_bytes.div_ceil(generation.features().scratch_granule);
        let most = SPI_TMPRING_SIZE(u32::MAX).wavesize(generation);
        assert!(needed <= most, "the compiler refuses a shader that no ring holds");
        let class = needed.next_power_of_two();
        let user = match (stage, family) {
            (HwStage::Task, _) => 3,
            (_, Family::Graphics) => usize::from(stage.is_dispatched()),
            _ => 2,
        };
        let [fitted, roomy] = &self.rings.scratch[user][class.ilog2() as usize];
        let mut ring = get_or_try_init(fitted, || self.scratch_ring(needed))?;
        if ring.size.wavesize(generation) < needed {
            ring = get_or_try_init(roomy, || self.scratch_ring(class.min(most)))?;
        }
        Ok(Scratch { va: ring.buffer.va(), size: ring.size })
    }

    fn scratch_ring(&self, granules: u32) -> Result<ScratchRing, Error> {
        // An odd stride spreads the waves over the memory channels and the sets of the caches
        // (Mesa's `ac_compute_scratch_wavesize`).
        let (generation, stride) = (self.card.generation(), granules | 1);
        let wave_bytes = stride * generation.features().scratch_granule;
        let (resident_waves, parts) = (32 * self.card.topology.compute_units, self.ring_parts());
        let waves =
            (resident_waves.min(SCRATCH_BUDGET / wave_bytes) / parts).max(MIN_SCRATCH_WAVES);
        // Shaders get the whole address, so these rings take nothing from the 32-bit window.
        let bytes = u64::from(parts * waves) * u64::from(wave_bytes);
        Ok(ScratchRing {
            buffer: self.ring(bytes, BufferFlags::empty())?,
            size: SPI_TMPRING_SIZE::ZERO.with_waves(waves).with_wavesize(generation, stride),
        })
    }

    pub(crate) fn need_tess_rings(&self) -> Result<&TessRings, Error> {
        get_or_try_init(&self.rings.tessellation, || {
            let engines = self.card.topology.shader_engines;
            let (factor_bytes, offchip_buffers) = (engines * (48 << 10), engines * 128);
            // Enough for four waves in each engine, of shaders that emit all they may.
            let has_geometry_ring = self.card.generation().features().legacy_geometry;
            let geometry_bytes = if has_geometry_ring { engines << 20 } else { 0 };
            let size =
                offchip_buffers * TessRings::OFFCHIP_BUFFER_BYTES + factor_bytes + geometry_bytes;
            Ok(TessRings {
                buffer: self.ring(size.into(), BufferFlags::ADDRESS32)?,
                factor_bytes,
                offchip_buffers,
                geometry_bytes,
            })
        })
    }

    /// Shaders that do transform feedback take turns by a counter on the chip. They name none, but
    /// the kernel lets a job use one only if it lists it (RADV's `gds_oa_bo`).
    pub(crate) fn need_ordered_counter(&self) -> Result<(), Error> {
        get_or_try_init(&self.rings.ordered_counter, || Memory::ordered_counter(&self.winsys))
            .map(drop)
    }

    pub(crate) fn task_rings(&self) -> Result<&TaskMemory, Error> {
        get_or_try_init(&self.rings.tasks, || TaskMemory::new(self))
    }

    pub(crate) fn mesh_output_ring(&self) -> Result<u64, Error> {
        let size = u64::from(MeshOutputRing::ENTRIES * MeshOutputRing::ENTRY_BYTES);
        get_or_try_init(&self.rings.mesh_outputs, || self.ring(size, BufferFlags::ADDRESS32))
            .map(Buffer::va)
    }

    /// The address of the ring that carries varyings to pixel shaders, on a chip that has one.
    pub(crate) fn attribute_ring(&self) -> Result<u64, Error> {
        let size = self.card.topology.shader_engines * self.card.attribute_ring_bytes_per_engine();
        let description = BufferDesc {
            size: size.into(),
            // The register needs 64 KiB. RADV takes this much, so that the ring has large pages.
            alignment: 2 << 20,
            domain: Domain::Vram,
            flags: BufferFlags::ADDRESS32,
        };
        get_or_try_init(&self.rings.attributes, || Buffer::new(&self.winsys, &description))
            .map(Buffer::va)
    }
}
