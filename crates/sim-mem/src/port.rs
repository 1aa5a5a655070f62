//! A job's view of memory, and each thread's cache of translations.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytemuck::Pod;
use scoria_sim_events::{
    self as events, Caches, Client, Event, Feed, Observer, Source, Span, Transfer, Verb,
};

use crate::space::Retired;
use crate::{
    Access, AddressSpace, Fault, FaultKind, Mapping, Pages, Permissions, Window, translated_bits,
};

/// What one job can reach. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Memory {
    space: Arc<AddressSpace>,
    retired: Arc<Retired>,
    /// The buffers that the job listed, sorted by address; `None` if that is not checked.
    listed: Option<Arc<[Arc<Pages>]>>,
}

impl Memory {
    /// A view in which every mapped buffer counts as resident.
    pub fn new(space: Arc<AddressSpace>) -> Memory {
        Memory { retired: space.watch(), space, listed: None }
    }

    /// A view that reports the use of a buffer that is neither `listed` nor always resident. On a
    /// real card that goes unnoticed until the kernel evicts the buffer.
    pub fn checking_residency(
        space: Arc<AddressSpace>,
        listed: impl Iterator<Item = Arc<Pages>>,
    ) -> Memory {
        let mut listed: Vec<_> = listed.collect();
        listed.sort_unstable_by_key(Arc::as_ptr);
        Memory { retired: space.watch(), space, listed: Some(listed.into()) }
    }

    /// An address space of its own with `size` zero bytes at `va`, to run a part of the GPU alone.
    pub fn with_buffer(va: u64, size: u64) -> std::io::Result<Memory> {
        let pages = Pages::zeroed(size, crate::Residence::PERMANENT)?;
        let space = AddressSpace::default();
        let mapping =
            Mapping { va, size: pages.size(), pages, offset: 0, permissions: Permissions::ALL };
        space.map(mapping).map_err(|_| std::io::ErrorKind::InvalidInput)?;
        Ok(Memory::new(Arc::new(space)))
    }

    pub fn port(&self) -> Port {
        Port {
            memory: self.clone(),
            windows: Vec::new(),
            by_start: BTreeMap::new(),
            recent: [0; _],
            inspector: None,
            is_tracked: false,
            source: None,
            has_touched: false,
            feed: None,
        }
    }

    /// The mapping that holds `va`, for a report.
    pub fn mapping(&self, va: u64) -> Option<Mapping> {
        self.space.translate(translated_bits(va), Access::Read, &self.retired).ok()
    }

    /// The mapping that holds `va`, from the page table. A [`Port`] caches this.
    pub fn window(&self, va: u64, access: Access) -> Result<Window, Fault> {
        let va = translated_bits(va);
        let mapping = self.space.translate(va, access, &self.retired)?;
        let is_listed = |listed: &[_]| {
            listed.binary_search_by_key(&Arc::as_ptr(&mapping.pages), Arc::as_ptr).is_ok()
        };
        if !mapping.pages.residence.is_permanent && !self.listed.as_deref().is_none_or(is_listed) {
            let message = format!("{access} at {va:#x}: the submission does not list {mapping}");
            return Err(Fault::strict("not-resident", message).about(va));
        }
        Ok(Window::new(mapping))
    }
}

/// One thread's way into a job's memory. It remembers recent translations, so it must not be kept
/// from one job to the next. Accesses may be unaligned and may cross from one mapping to the next.
pub struct Port {
    memory: Memory,
    windows: Vec<Window>,
    /// Places in `windows`: of each, and by a hash of an address, of the last that served it.
    by_start: BTreeMap<u64, u16>,
    recent: [u16; 1 << Port::RECENT_BITS],
    inspector: Option<Box<dyn Observer>>,
    /// Whether the inspector is told of touches, and who makes the next ones.
    is_tracked: bool,
    source: Option<Source>,
    has_touched: bool,
    feed: Option<Feed>,
}

impl Port {
    /// A bindless shader goes through thousands. When there are this many, the port starts again.
    const CACHED_WINDOWS: usize = 1 << 13;
    const RECENT_BITS: u32 = 7;

    #[inline(always)]
    fn slot(va: u64) -> usize {
        ((translated_bits(va) >> 16).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> (64 - Self::RECENT_BITS)) as usize
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// Runs `work` while no other thread is in this function for the same address space.
    pub fn exclusively<T>(&mut self, work: impl FnOnce(&mut Port) -> T) -> T {
        let space = self.memory.space.clone();
        let _alone = space.exclusive.lock();
        work(self)
    }

    /// The mapping that holds `va`. Clone it to keep it across other accesses.
    #[inline(always)]
    pub fn window(&mut self, va: u64, access: Access) -> Result<&Window, Fault> {
        let mut index = usize::from(self.recent[Port::slot(va)]);
        if !self.windows.get(index).is_some_and(|window| window.serves(va, access)) {
            index = self.miss(va, access)?;
        }
        Ok(&self.windows[index])
    }

    #[inline(never)]
    fn miss(&mut self, va: u64, access: Access) -> Result<usize, Fault> {
        let nearest =
            self.by_start.range(..=translated_bits(va)).next_back().map(|(_, &index)| index);
        let index =
            match nearest.filter(|&index| self.windows[usize::from(index)].serves(va, access)) {
                Some(index) => index,
                None => {
                    let window = self.memory.window(va, access)?;
                    if self.windows.len() == Self::CACHED_WINDOWS {
                        self.windows.clear();
                        self.by_start.clear();
                    }
                    let index = self.windows.len() as u16;
                    self.by_start.insert(window.start(), index);
                    self.windows.push(window);
                    index
                }
            };
        self.recent[Port::slot(va)] = index;
        Ok(index.into())
    }

    #[inline]
    pub fn load<T: Pod>(&mut self, va: u64) -> Result<T, Fault> {
        if let Some(value) = self.window(va, Access::Read)?.load(va) {
            return Ok(value);
        }
        let mut value = T::zeroed();
        self.read(va, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    #[inline]
    pub fn store<T: Pod>(&mut self, va: u64, value: T) -> Result<(), Fault> {
        match self.window(va, Access::Write)?.store(va, value) {
            Some(()) => Ok(()),
            None => self.write(va, bytemuck::bytes_of(&value)),
        }
    }

    #[inline]
    pub fn read(&mut self, va: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.copy_out::<false>(va, bytes, Access::Read)
    }

    /// `load`, for a unit that faults where a sparse range has no memory.
    #[inline]
    pub fn load_backed<T: Pod>(&mut self, va: u64) -> Result<T, Fault> {
        let window = self.window(va, Access::Read)?;
        if let Some(value) = window.load(va).filter(|_| !window.is_stand_in()) {
            return Ok(value);
        }
        let mut value = T::zeroed();
        self.read_backed(va, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// The same for `read`.
    pub fn read_backed(&mut self, va: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.copy_out::<true>(va, bytes, Access::Read)
    }

    /// Reads code, which needs an executable mapping.
    pub fn fetch(&mut self, va: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.copy_out::<false>(va, bytes, Access::Execute)
    }

    fn copy_out<const NEEDS_BACKING: bool>(
        &mut self,
        mut va: u64,
        mut bytes: &mut [u8],
        access: Access,
    ) -> Result<(), Fault> {
        while !bytes.is_empty() {
            let window = self.window(va, access)?;
            if NEEDS_BACKING && window.is_stand_in() {
                return Err(unbacked(translated_bits(va), access));
            }
            let (part, rest) = bytes.split_at_mut(bytes.len().min(window.remaining(va) as usize));
            window.read(va, part).expect("the part was cut to fit the window");
            (va, bytes) = (va.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    pub fn write(&mut self, mut va: u64, mut bytes: &[u8]) -> Result<(), Fault> {
        while !bytes.is_empty() {
            let window = self.window(va, Access::Write)?;
            let (part, rest) = bytes.split_at(bytes.len().min(window.remaining(va) as usize));
            window.write(va, part).expect("the part was cut to fit the window");
            (va, bytes) = (va.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    /// Asks the host to bring some bytes into its cache, if their mapping has been used lately.
    #[inline]
    pub fn prefetch(&self, va: u64, length: usize) {
        if let Some(window) = self.windows.get(usize::from(self.recent[Port::slot(va)])) {
            window.prefetch(va, length);
        }
    }

    /// Replaces a dword or a qword atomically, and returns what it held.
    #[inline]
    pub fn update(
        &mut self,
        va: u64,
        is_wide: bool,
        new: impl Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        self.window(va, Access::Write)?
            .update(va, is_wide, new)
            .ok_or_else(|| misaligned_atomic(va))
    }
}

/// The inspector. It learns of an access only if that is also noted, since only its maker knows which
/// bytes matter. On a port that is not tracked, noting does nothing.
impl Port {
    pub fn inspect(&mut self, observer: Box<dyn Observer>, is_tracked: bool) {
        (self.inspector, self.is_tracked) = (Some(observer), is_tracked);
    }

    #[inline]
    pub fn is_tracked(&self) -> bool {
        self.is_tracked
    }

    /// Tells the inspector alone.
    #[inline(always)]
    pub fn tell<'a>(&mut self, event: impl FnOnce() -> Event<'a>) {
        if let Some(inspector) = &mut self.inspector {
            inspector.observe(event());
        }
    }

    /// Tells the inspector and the feed.
    #[inline(always)]
    pub fn announce<'a>(&mut self, event: impl Fn() -> Event<'a>) {
        self.emit(&event);
        self.tell(event);
    }

    /// Says who makes the accesses that are noted from now on. With `None`, they are ignored.
    #[inline]
    pub fn watch(&mut self, source: Option<Source>) {
        self.source = source.filter(|_| self.is_tracked);
    }

    #[inline]
    pub fn is_watching(&self) -> bool {
        self.source.is_some()
    }

    /// Tells of something that the watched source does, as part of the present operation.
    #[inline(always)]
    pub fn note_with<'a>(&mut self, event: impl FnOnce(Source) -> Event<'a>) {
        if let Some(source) = self.source {
            self.has_touched = true;
            self.tell(|| event(source));
        }
    }

    #[inline]
    pub fn note(&mut self, address: u64, length: usize) {
        self.note_with(|source| {
            let matters = source.verb != Verb::Write;
            Event::Span(source, Span { address, length, matters, new: None })
        });
    }

    /// Notes an access to the key of a tile.
    pub fn note_key(&mut self, address: u64) {
        self.note_fetch(address, 1);
    }

    /// Notes an access to bytes of which any may go unused.
    pub fn note_fetch(&mut self, address: u64, length: usize) {
        self.note_with(|source| Event::Span(source, Span { length, ..key(address) }));
    }

    /// Notes that a texture unit reads the key of a tile for the watched source.
    pub fn note_cached_key(&mut self, address: u64) {
        self.note_with(|source| {
            Event::Span(Source { caches: Caches::GLM, verb: Verb::Read, ..source }, key(address))
        });
    }

    /// Notes a write that is about to happen.
    pub fn note_changes(&mut self, address: u64, new: &[u8]) {
        let span = Span { address, length: new.len(), matters: false, new: Some(new) };
        self.note_with(|source| Event::Span(source, span));
    }

    /// Leaves a broken rule to the inspector, so that the job can go on. With none, it is the job's end.
    #[cold]
    pub fn object(&mut self, fault: Fault) -> Result<(), Fault> {
        let (FaultKind::Strict(rule), true) = (fault.kind(), self.is_tracked) else {
            return Err(fault);
        };
        let (source, address) = (self.source, fault.addresses().first().copied());
        self.has_touched = true;
        self.tell(|| Event::Objection { source, rule, message: fault.message(), address });
        Ok(())
    }

    /// Ends this thread's part of an operation, and says whether it touched anything.
    #[inline]
    pub fn drain(&mut self) -> bool {
        let has_touched = std::mem::take(&mut self.has_touched);
        if has_touched {
            self.source = None;
            self.tell(|| Event::Drain);
        }
        has_touched
    }
}

#[cold]
fn unbacked(va: u64, access: Access) -> Fault {
    let message =
        format!("{access} at {va:#x}: this unit cannot reach a sparse page with no memory");
    Fault::new(FaultKind::Page { va, access }, message)
}

fn key(address: u64) -> Span<'static> {
    Span { address, length: 1, matters: false, new: None }
}

/// The feed. On a port with none, all of this does nothing.
impl Port {
    pub fn observe(&mut self, feed: Option<Feed>) {
        self.feed = feed;
    }

    #[inline(always)]
    pub fn is_observed(&self) -> bool {
        self.feed.is_some()
    }

    #[inline(always)]
    pub fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if let Some(feed) = &self.feed {
            send(feed, event());
        }
    }

    /// Shows the observer an access of so many `bytes` at each address.
    #[inline(always)]
    pub fn show(&mut self, client: Client, transfer: Transfer, addresses: &[u64], bytes: usize) {
        if self.is_observed() {
            self.show_access(client, transfer, addresses, bytes);
        }
    }

    #[cold]
    fn show_access(&mut self, client: Client, transfer: Transfer, addresses: &[u64], bytes: usize) {
        // The access itself reports an address that is not mapped.
        let Some(Ok(window)) = addresses.first().map(|&va| self.window(va, Access::Read)) else {
            return;
        };
        let is_host = window.is_host();
        self.emit(|| Event::Access(events::Access { client, transfer, addresses, bytes, is_host }));
    }
}

#[cold]
fn send(feed: &Feed, event: Event<'_>) {
    feed.0.lock().observe(event);
}

fn misaligned_atomic(va: u64) -> Fault {
    Fault::illegal(format!("atomic access at {va:#x}, which is not aligned"))
}
