//! Takes a copy of a submission, with its memory, and runs it again on a simulator of its own.
//!
//! This program defines `ioctl`, so it sees the driver's calls before the shim does. Neither of
//! them has anything to do with it.

use std::ffi::{c_int, c_ulong};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use ash::vk;
use scoria_hw::chip::Card;
use scoria_sim_check::{Checker, Entry, Policy, Rule};
use scoria_sim_gpu::{Gpu, Ib, Job, Options, RingKind};
use scoria_sim_mem::{
    AddressSpace, Fault, FaultKind, Mapping, Memory, PAGE_SIZE, Pages, Permissions,
};
use scoria_uapi::amdgpu;

/// Larger buffers are rings, whose contents do not last from one job to the next.
const MAX_COPIED_BYTES: u64 = 8 << 20;

/// Dwords that take the place of others.
pub struct Mutant {
    pub va: u64,
    pub dwords: Vec<u32>,
}

pub struct Capture {
    pub card: Card,
    pub ibs: Vec<Ib>,
    ranges: Vec<(u64, u64)>,
    /// The pages that are not all zeros, by address.
    pages: Vec<(u64, Vec<u8>)>,
}

static MAPPINGS: Mutex<Vec<amdgpu::GemVa>> = Mutex::new(Vec::new());
/// `Some` while a submission is awaited.
static WANTED: Mutex<Option<Capture>> = Mutex::new(None);

/// # Safety
/// As for the C function.
unsafe fn next_ioctl(fd: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    type Ioctl = unsafe extern "C" fn(c_int, c_ulong, *mut u8) -> c_int;
    // SAFETY: the C library has this symbol, with this signature.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Ioctl>(next)(fd, request, argument)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    // The size is left out, since a newer libdrm passes longer arguments.
    let is = |known: u32| request as u16 == known as u16;
    // SAFETY: the caller passes the argument that its request names, with valid pointers inside.
    unsafe {
        if is(amdgpu::GEM_VA.request()) {
            let (change, mut mappings) =
                (*argument.cast::<amdgpu::GemVa>(), MAPPINGS.lock().unwrap());
            mappings.retain(|mapping| mapping.va_address != change.va_address);
            mappings.extend((change.operation == amdgpu::VA_OP_MAP).then_some(change));
        } else if is(amdgpu::CS.request())
            && let Some(capture) = &mut *WANTED.lock().unwrap()
            && capture.ibs.is_empty()
        {
            capture.take_ibs(&*argument.cast());
            MAPPINGS.lock().unwrap().iter().for_each(|mapping| capture.take_memory(fd, mapping));
        }
        next_ioctl(fd, request, argument)
    }
}

impl Capture {
    /// The job that a command buffer makes, on the card that `SCORIA_SIM` names.
    pub fn of(gpu: &scoria_tests::Gpu, commands: vk::CommandBuffer) -> Capture {
        let settings = std::env::var("SCORIA_SIM").unwrap();
        let named = Card::SIMULATED.iter().find(|card| settings.contains(card.chip.name()));
        let card = named.copied().unwrap_or(Card::NAVI21);
        *WANTED.lock().unwrap() =
            Some(Capture { card, ibs: vec![], ranges: vec![], pages: vec![] });
        gpu.submit(0, &[commands]);
        let capture = WANTED.lock().unwrap().take().unwrap();
        assert!(!capture.ibs.is_empty(), "no submission came through `ioctl`");
        capture
    }

    /// # Safety
    /// The request is one that the kernel would accept.
    unsafe fn take_ibs(&mut self, request: &amdgpu::Cs) {
        for index in 0..request.num_chunks as usize {
            // SAFETY: `chunks` is an array of pointers to chunks, and an IB chunk's data is an IB.
            unsafe {
                let chunk = **(request.chunks as *const *const amdgpu::CsChunk).add(index);
                if chunk.chunk_id == amdgpu::CHUNK_ID_IB {
                    let ib = *(chunk.chunk_data as *const amdgpu::CsChunkIb);
                    self.ibs.push(Ib {
                        va: ib.va_start,
                        dwords: ib.ib_bytes / 4,
                        sync_memory: ib.flags & amdgpu::IB_FLAG_EMIT_MEM_SYNC != 0,
                    });
                }
            }
        }
    }

    fn take_memory(&mut self, fd: c_int, mapping: &amdgpu::GemVa) {
        self.ranges.push((mapping.va_address, mapping.map_size));
        let mut request = [u64::from(mapping.handle)];
        // SAFETY: the argument is a handle, and becomes an offset.
        let result = unsafe {
            next_ioctl(fd, amdgpu::GEM_MMAP.request().into(), request.as_mut_ptr().cast())
        };
        if result != 0 || mapping.map_size > MAX_COPIED_BYTES {
            return;
        }
        let (size, offset) = (mapping.map_size as usize, request[0] + mapping.offset_in_bo);
        // SAFETY: the mapping is new, and no job runs while it is read, since each is waited for.
        let bytes = unsafe {
            let (start, access) = (std::ptr::null_mut(), libc::PROT_READ);
            let start = libc::mmap(start, size, access, libc::MAP_SHARED, fd, offset as i64);
            assert_ne!(start, libc::MAP_FAILED);
            let bytes = std::slice::from_raw_parts(start.cast::<u8>(), size).to_vec();
            libc::munmap(start, size);
            bytes
        };
        let pages = bytes
            .chunks(PAGE_SIZE as usize)
            .zip((mapping.va_address..).step_by(PAGE_SIZE as usize));
        let used = pages.filter(|(page, _)| *page != [0; PAGE_SIZE as usize]);
        self.pages.extend(used.map(|(page, va)| (va, page.to_vec())));
    }

    /// A fresh copy of the memory.
    pub fn memory(&self) -> Memory {
        let space = AddressSpace::default();
        for &(va, size) in &self.ranges {
            let pages = Pages::zeroed(size, scoria_sim_mem::Residence::PERMANENT).unwrap();
            space
                .map(Mapping { va, size, pages, offset: 0, permissions: Permissions::ALL })
                .unwrap();
        }
        let memory = Memory::new(Arc::new(space));
        let mut port = memory.port();
        self.pages.iter().for_each(|(va, page)| port.write(*va, page).unwrap());
        memory
    }

    pub fn run(&self, mutant: Option<&Mutant>) -> Result<(), Fault> {
        self.run_with(mutant, true)
    }

    fn run_with(&self, mutant: Option<&Mutant>, has_ordered_append: bool) -> Result<(), Fault> {
        let (memory, cancel) = (self.memory(), &AtomicBool::new(false));
        if let Some(Mutant { va, dwords }) = mutant {
            memory.port().write(*va, bytemuck::cast_slice(dwords)).unwrap();
        }
        let options = Options { strict: true, prefetcher_firmware: u32::MAX, ..Options::default() };
        let gpu = Gpu::new(self.card, options);
        let (sender, entries) = std::sync::mpsc::channel();
        let checker =
            Checker::new(Policy::default(), None, move |entry| sender.send(entry.clone()).unwrap());
        let queue = checker.add_queue("the graphics queue".into(), Default::default());
        let inspector = queue.begin(memory.clone(), std::iter::empty());
        let (ibs, gang) = (&self.ibs, &scoria_sim_gpu::Gang::new(1));
        let job = Job { memory, ibs, has_ordered_append, cancel, gang, inspector: &inspector };
        let outcome =
            gpu.ring(RingKind::Graphics).run(&job).inspect_err(|fault| inspector.fail(fault));
        inspector.end(1);
        // What the checker finds is no fault of the ring's.
        let finding = entries.try_iter().find_map(|entry| {
            let Entry::Report(report) = entry else { return None };
            Some(Fault::new(
                FaultKind::Strict(Rule::named(&report.rule)?.name()),
                report.to_string(),
            ))
        });
        finding.map_or(outcome, Err)
    }

    pub fn broken_rule(&self, mutant: &Mutant) -> Option<&'static str> {
        rule_of(self.run(Some(mutant)))
    }

    pub fn broken_rule_without_ordered_append(&self) -> Option<&'static str> {
        rule_of(self.run_with(None, false))
    }
}

fn rule_of(outcome: Result<(), Fault>) -> Option<&'static str> {
    if let FaultKind::Strict(rule) = outcome.err()?.kind() { Some(rule) } else { None }
}
