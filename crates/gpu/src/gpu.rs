//! What the recorders and queues of one device share: heaps, the rings that shaders work in, and
//! the shaders of meta operations.

use std::sync::{Arc, OnceLock};

use scoria_binary::{Capture, DiskCache, Pipeline};
use scoria_host::settings::DebugFlags;
use scoria_host::{Memo, in_default_float_mode};
use scoria_hw::chip::Card;
use scoria_hw::pm4::Marker;
use scoria_ir::Shader;
use scoria_winsys::{
    Buffer, BufferDesc, BufferFlags, Context, Deadline, Domain, Error, OpenError, PAGE_SIZE,
    Priority, SyncObject, WaitFor, Winsys,
};

use crate::border_colors::Table;
use crate::query::SHADER_COUNTER_BYTES;
use crate::rings::Rings;
use crate::state::Items;
use crate::{Block, Heap, Ledger, Program, Source, meta};

/// A queue family. Each has one set of scratch rings, so a recorder knows which its shaders will use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Graphics,
    Compute,
    /// Copies and fills by SDMA, which runs beside the other two.
    Transfer,
}

pub struct Gpu {
    pub winsys: Arc<Winsys>,
    pub card: Card,
    pub debug: DebugFlags,
    /// Whether draws may have shading rates, and renderings attachments of them. An API sets these
    /// before it makes anything, and a device without them pays nothing for them.
    pub has_shading_rates: bool,
    pub has_rate_attachments: bool,
    /// Likewise, the state that will keep its default, so that the preamble's registers do for it.
    pub unused_items: Items,
    /// Likewise, whether a floating-point depth may lie outside the range from 0 to 1.
    pub has_unrestricted_depth: bool,
    /// Only under `SCORIA_DEBUG=markers`.
    pub ledger: Option<Arc<Ledger>>,
    /// `None` under `SCORIA_DEBUG=nocache`, or if the user has no home.
    pub disk_cache: Option<DiskCache>,
    /// For what the CPU writes once and shaders read often: code and descriptor sets.
    pub shader_heap: Arc<Heap>,
    polled_heap: Arc<Heap>,
    /// Only under `checks`, for signals that are not meant for the CPU. See [`Gpu::allocate_polled`].
    pub(crate) signal_heap: Option<Arc<Heap>>,
    pub(crate) command_heap: Arc<Heap>,
    /// For commands that the CPU reads again.
    pub(crate) copied_heap: Arc<Heap>,
    pub(crate) meta: Memo<meta::Key, Program>,
    shader_counters: OnceLock<Buffer>,
    rate_word: OnceLock<Buffer>,
    border_colors: OnceLock<Arc<Table>>,
    pub(crate) rings: Rings,
}

pub(crate) fn get_or_try_init<T>(
    cell: &OnceLock<T>,
    make: impl FnOnce() -> Result<T, Error>,
) -> Result<&T, Error> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// Shaders read a stream's uploads, and from system memory each first read would wait for the bus.
/// So commands go to VRAM, unless the CPU's writes to it are slow (RADV's `radv_amdgpu_cs_domain`).
/// They leave most of what the CPU can map to the application.
fn command_heap(winsys: &Arc<Winsys>) -> Arc<Heap> {
    let info = winsys.info();
    let is_local = info.has_fast_link && !info.card.chip.is_integrated();
    let domain = if is_local { Domain::Vram } else { Domain::Gtt };
    Heap::with_share(winsys, domain, BufferFlags::WRITE_COMBINED, info.heaps.visible_vram.size / 4)
}

impl Gpu {
    /// Opens the device anew, so that it has a GPU address space of its own.
    pub fn open(source: &Source, debug: DebugFlags) -> Result<Arc<Gpu>, OpenError> {
        let winsys = Winsys::new(source.open()?)?;
        let copied_heap = Heap::new(&winsys, Domain::Gtt, BufferFlags::empty());
        Ok(Arc::new(Gpu {
            debug,
            ledger: Ledger::new(&winsys, &copied_heap, debug),
            disk_cache: DiskCache::of_user().filter(|_| !debug.contains(DebugFlags::NOCACHE)),
            meta: Memo::default(),
            card: winsys.info().card,
            shader_heap: Heap::new(&winsys, Domain::Vram, BufferFlags::GPU_READ_ONLY),
            polled_heap: Heap::new(&winsys, Domain::Gtt, BufferFlags::GPU_UNCACHED),
            signal_heap: (debug.contains(DebugFlags::CHECKS))
                .then(|| Heap::new(&winsys, Domain::Gtt, BufferFlags::empty())),
            command_heap: command_heap(&winsys),
            copied_heap,
            shader_counters: OnceLock::new(),
            rate_word: OnceLock::new(),
            has_shading_rates: false,
            has_rate_attachments: false,
            unused_items: Items::empty(),
            has_unrestricted_depth: false,
            border_colors: OnceLock::new(),
            rings: Rings::default(),
            winsys,
        }))
    }

    /// What `SCORIA_DEBUG` asks of every compile.
    pub fn capture(&self) -> Capture {
        Capture {
            ir: self.debug.contains(DebugFlags::IR),
            disassembly: self.debug.contains(DebugFlags::ASM),
            validate: self.debug.contains(DebugFlags::VALIDATE),
        }
    }

    /// What `SCORIA_DEBUG` asks to be told of the application's shaders.
    pub fn site_level(&self) -> scoria_binary::SiteLevel {
        match self.debug {
            debug if debug.contains(DebugFlags::CHECKS) => scoria_binary::SiteLevel::Checks,
            debug if debug.contains(DebugFlags::MARKERS) => scoria_binary::SiteLevel::Lines,
            _ => scoria_binary::SiteLevel::Off,
        }
    }

    pub fn is_checked(&self) -> bool {
        self.debug.contains(DebugFlags::CHECKS)
    }

    /// For what the CPU and the GPU both poll: events and queries. A checker takes any touch of a page
    /// that holds a signal for a wait, so under `checks` each has pages of its own.
    pub fn allocate_polled(&self, size: usize) -> Result<Block, Error> {
        let least = if self.is_checked() { PAGE_SIZE as usize } else { 0 };
        self.polled_heap.allocate(size.max(least))
    }

    /// Waits for the job of a binary object, where the application has not asked for that.
    pub fn wait_on_own_account(&self, sync: &SyncObject) -> Result<(), Error> {
        self.has_ended_by(sync, Deadline::NEVER).map(drop)
    }

    /// The same, until a deadline.
    pub fn has_ended_by(&self, sync: &SyncObject, deadline: Deadline) -> Result<bool, Error> {
        if let Some(ledger) = self.ledger.as_ref().filter(|_| self.is_checked()) {
            ledger.add([Marker::OwnWait { handle: sync.handle() }]);
            ledger.send();
        }
        self.winsys.wait(&[sync.binary()], WaitFor::All, deadline)
    }

    /// A kernel context for the application's queues.
    pub fn new_context(&self, priorities: [Priority; 3]) -> Result<Context, Error> {
        let mut context = Context::new(&self.winsys, priorities)?;
        if self.is_checked() {
            context.stop_polling_jobs();
        }
        Ok(context)
    }

    /// [`scoria_binary::compile_compute`], for this device.
    pub fn compile_compute(&self, shader: &Shader) -> Result<Pipeline, scoria_binary::Error> {
        in_default_float_mode(|| scoria_binary::compile_compute(self.card, shader, self.capture()))
    }

    pub(crate) fn ring(&self, size: u64, flags: BufferFlags) -> Result<Buffer, Error> {
        Buffer::new(&self.winsys, &BufferDesc { size, alignment: 1, domain: Domain::Vram, flags })
    }

    pub(crate) fn border_colors(&self) -> Result<&Arc<Table>, Error> {
        get_or_try_init(&self.border_colors, || Table::new(&self.shader_heap).map(Arc::new))
    }

    /// Where the graphics ring notes, for a secondary stream, whether there is an attachment of rates.
    pub(crate) fn rate_word(&self) -> Result<u64, Error> {
        get_or_try_init(&self.rate_word, || self.ring(4, BufferFlags::empty())).map(Buffer::va)
    }

    /// What shaders count for queries. Only differences are reported, so each may start at any value.
    pub(crate) fn shader_counters(&self) -> Result<u64, Error> {
        get_or_try_init(&self.shader_counters, || {
            self.ring(SHADER_COUNTER_BYTES, BufferFlags::ADDRESS32)
        })
        .map(Buffer::va)
    }
}
