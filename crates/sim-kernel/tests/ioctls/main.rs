//! The simulated kernel, driven by raw ioctls: what it accepts, what it refuses, and job order.

mod memory;
mod versions;

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use memmap2::MmapRaw;
use scoria_sim_kernel::File;
use scoria_uapi::{Errno, Ioctl, Kernel, Union, amdgpu, drm};

const VA: u64 = 0xffff_8001_0000_0000;
const READ_WRITE: u32 =
    amdgpu::VM_PAGE_READABLE | amdgpu::VM_PAGE_WRITEABLE | amdgpu::VM_PAGE_EXECUTABLE;
/// Where in the page the packets of [`Node::submit`] wait and write.
const GATE: usize = 512;
const RESULT: usize = 513;
const GRAPHICS: amdgpu::CsChunkIb = amdgpu::CsChunkIb {
    _pad: 0,
    flags: 0,
    va_start: VA,
    ib_bytes: 64,
    ip_type: 0,
    ip_instance: 0,
    ring: 0,
};

/// `WRITE_DATA` of one dword, padded.
fn write_packets(va: u64, value: u32) -> [u32; 8] {
    const NOP: u32 = 0xffff_1000;
    [0xc003_3700, 0x0010_0500, va as u32, (va >> 32) as u32, value, NOP, NOP, NOP]
}

/// A node with a context, and one page at [`VA`] that holds packets and data.
struct Node {
    kernel: Box<dyn Kernel>,
    context: u32,
    buffer: u32,
    page: MmapRaw,
}

fn call<T: Copy>(kernel: &dyn Kernel, ioctl: Ioctl<T>, argument: T) -> Result<T, Errno> {
    // SAFETY: every address in these tests is that of a live local, with its true length.
    unsafe { kernel.call(ioctl, argument) }
}

fn create(
    kernel: &dyn Kernel,
    bo_size: u64,
    domains: u64,
    domain_flags: u64,
) -> Result<u32, Errno> {
    call(
        kernel,
        amdgpu::GEM_CREATE,
        amdgpu::GemCreate { bo_size, alignment: 0, domains, domain_flags },
    )
    .map(|r| r.reply())
}

fn map(kernel: &dyn Kernel, handle: u32, va_address: u64, map_size: u64) -> Result<(), Errno> {
    let operation = amdgpu::VA_OP_MAP;
    let request = amdgpu::GemVa {
        handle,
        operation,
        flags: READ_WRITE,
        va_address,
        map_size,
        ..Default::default()
    };
    call(kernel, amdgpu::GEM_VA, request).map(drop)
}

fn map_for_cpu(kernel: &dyn Kernel, handle: u32) -> MmapRaw {
    let offset = call(kernel, amdgpu::GEM_MMAP, amdgpu::GemMmap { handle, _pad: 0 }).unwrap();
    kernel.map(offset.reply(), 4096).unwrap()
}

fn first_word(page: &MmapRaw) -> *mut u32 {
    page.as_mut_ptr().cast()
}

fn export(kernel: &dyn Kernel, handle: u32) -> Result<OwnedFd, Errno> {
    let request = drm::Prime { handle, flags: drm::CLOEXEC | drm::RDWR, fd: -1 };
    // SAFETY: the ioctl has just made this descriptor for us.
    call(kernel, drm::PRIME_HANDLE_TO_FD, request).map(|it| unsafe { OwnedFd::from_raw_fd(it.fd) })
}

fn import(kernel: &dyn Kernel, fd: &OwnedFd) -> u32 {
    let request = drm::Prime { handle: 0, flags: 0, fd: fd.as_raw_fd() };
    call(kernel, drm::PRIME_FD_TO_HANDLE, request).unwrap().handle
}

fn chunk<T: Pod>(chunk_id: u32, data: &[T]) -> amdgpu::CsChunk {
    amdgpu::CsChunk {
        chunk_id,
        length_dw: size_of_val(data) as u32 / 4,
        chunk_data: data.as_ptr() as u64,
    }
}

impl Node {
    fn new(options: &str) -> Node {
        let kernel: Box<dyn Kernel> = Box::new(File::open(options.parse().unwrap()).unwrap());
        let allocate = amdgpu::Ctx { op: amdgpu::CTX_OP_ALLOC_CTX, ..Default::default() };
        let context = call(&*kernel, amdgpu::CTX, allocate).unwrap().reply() as u32;
        let buffer = create(&*kernel, 4096, amdgpu::GEM_DOMAIN_GTT, 0).unwrap();
        map(&*kernel, buffer, VA, 4096).unwrap();
        let page = map_for_cpu(&*kernel, buffer);
        let node = Node { kernel, context, buffer, page };

        let address = |dword: usize| [VA as u32 + 4 * dword as u32, (VA >> 32) as u32];
        let ([gate_low, high], [result_low, _]) = (address(GATE), address(RESULT));
        let wait_until_gate_is_one = [0xc005_3c00, 0x13, gate_low, high, 1, u32::MAX, 4];
        let write_result = [0xc003_3700, 0x0010_0500, result_low, high, 42];
        let packets = [&wait_until_gate_is_one[..], &write_result, &[0xffff_1000; 4]].concat();
        packets.iter().enumerate().for_each(|(index, &dword)| node.set(index, dword));
        node
    }

    fn set(&self, index: usize, value: u32) {
        // SAFETY: the indices in these tests lie within the page.
        unsafe { self.page.as_mut_ptr().cast::<u32>().add(index).write_volatile(value) }
    }

    fn get(&self, index: usize) -> u32 {
        // SAFETY: as for `set`.
        unsafe { self.page.as_ptr().cast::<u32>().add(index).read_volatile() }
    }

    fn sync_object(&self) -> u32 {
        call(&*self.kernel, drm::SYNCOBJ_CREATE, drm::SyncobjCreate::default()).unwrap().handle
    }

    /// Submits a job that waits for [`GATE`], writes [`RESULT`], and signals a point.
    fn submit(&self, listed: &[u32], handle: u32, point: u64) -> Result<(), Errno> {
        self.submit_ibs(&[GRAPHICS], listed, handle, point)
    }

    /// Runs a job that writes one dword, to its end.
    fn write_by_gpu(&self, va: u64, value: u32, listed: &[u32]) -> Result<(), Errno> {
        write_packets(va, value)
            .iter()
            .enumerate()
            .for_each(|(at, &dword)| self.set(64 + at, dword));
        let (ib, fence) = (
            amdgpu::CsChunkIb { va_start: VA + 256, ib_bytes: 32, ..GRAPHICS },
            self.sync_object(),
        );
        self.submit_ibs(&[ib], &[listed, &[self.buffer]].concat(), fence, 0)?;
        self.wait(fence, 0, i64::MAX)
    }

    fn submit_ibs(
        &self,
        ibs: &[amdgpu::CsChunkIb],
        listed: &[u32],
        handle: u32,
        point: u64,
    ) -> Result<(), Errno> {
        let bo_number = listed.len() as u32;
        let list = [amdgpu::BoList {
            bo_number,
            bo_info_size: 4,
            bo_info_ptr: listed.as_ptr() as u64,
            ..Default::default()
        }];
        let signal = [amdgpu::CsChunkSyncobj { handle, flags: 0, point }];
        let mut chunks = vec![
            chunk(amdgpu::CHUNK_ID_BO_HANDLES, &list),
            chunk(amdgpu::CHUNK_ID_SYNCOBJ_TIMELINE_SIGNAL, &signal),
        ];
        chunks.extend(ibs.chunks(1).map(|ib| chunk(amdgpu::CHUNK_ID_IB, ib)));
        let pointers = Vec::from_iter(chunks.iter().map(|chunk| std::ptr::from_ref(chunk) as u64));
        let request = amdgpu::Cs {
            ctx_id: self.context,
            num_chunks: pointers.len() as u32,
            chunks: pointers.as_ptr() as u64,
            ..Default::default()
        };
        call(&*self.kernel, amdgpu::CS, request).map(drop)
    }

    fn wait(&self, handle: u32, point: u64, timeout_nsec: i64) -> Result<(), Errno> {
        let (handles, points) = (&raw const handle as u64, &raw const point as u64);
        let request = drm::SyncobjTimelineWait {
            handles,
            points,
            timeout_nsec,
            count_handles: 1,
            ..Default::default()
        };
        call(&*self.kernel, drm::SYNCOBJ_TIMELINE_WAIT, request).map(drop)
    }

    fn on_point(
        &self,
        ioctl: Ioctl<drm::SyncobjTimelineArray>,
        handle: u32,
        mut point: u64,
    ) -> u64 {
        let (handles, points) = (&raw const handle as u64, &raw mut point as u64);
        call(
            &*self.kernel,
            ioctl,
            drm::SyncobjTimelineArray { handles, points, count_handles: 1, flags: 0 },
        )
        .unwrap();
        point
    }
}

#[test]
fn a_submission_returns_at_once_and_later_points_wait_for_it() {
    let node = Node::new("strict");
    let timeline = node.sync_object();
    assert_eq!(node.wait(timeline, 5, 0), Err(Errno::EINVAL), "nothing has been submitted");
    node.submit(&[node.buffer], timeline, 5).unwrap();
    node.on_point(drm::SYNCOBJ_TIMELINE_SIGNAL, timeline, 9);
    assert_eq!(node.wait(timeline, 9, 0), Err(Errno::ETIME));
    assert_eq!((node.on_point(drm::SYNCOBJ_QUERY, timeline, 0), node.get(RESULT)), (0, 0));

    node.set(GATE, 1);
    node.wait(timeline, 3, i64::MAX).unwrap();
    assert_eq!((node.on_point(drm::SYNCOBJ_QUERY, timeline, 0), node.get(RESULT)), (9, 42));
}

#[test]
fn a_buffer_that_is_not_listed_loses_the_context_only_under_strict() {
    for (options, result, next_submission) in
        [("strict", 0, Err(Errno::ECANCELED)), ("", 42, Ok(()))]
    {
        let node = Node::new(options);
        let fence = node.sync_object();
        node.set(GATE, 1);
        node.submit(&[], fence, 0).unwrap();
        node.wait(fence, 0, i64::MAX).unwrap();
        assert_eq!(node.get(RESULT), result);
        assert_eq!(node.submit(&[node.buffer], fence, 0), next_submission);
    }
}

#[test]
fn closing_the_node_ends_a_job_that_would_wait_for_ever() {
    let node = Node::new("");
    let fence = node.sync_object();
    node.submit(&[node.buffer], fence, 0).unwrap();
    assert_eq!(node.wait(fence, 0, 0), Err(Errno::ETIME));
    let started = Instant::now();
    drop(node);
    // After ten seconds the wait would end by itself, as a hang.
    assert!(started.elapsed() < Duration::from_secs(8));
}

#[test]
fn a_sync_file_carries_a_pending_fence_to_another_object() {
    let node = Node::new("");
    let (source, copy) = (node.sync_object(), node.sync_object());
    node.submit(&[node.buffer], source, 0).unwrap();
    let export = drm::SyncobjHandle {
        handle: source,
        flags: drm::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
        fd: -1,
        ..Default::default()
    };
    let fd = call(&*node.kernel, drm::SYNCOBJ_HANDLE_TO_FD, export).unwrap().fd;
    // SAFETY: the ioctl has just made this descriptor for us.
    let _sync_file = unsafe { OwnedFd::from_raw_fd(fd) };
    let import = drm::SyncobjHandle {
        handle: copy,
        flags: drm::SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
        fd,
        ..Default::default()
    };
    call(&*node.kernel, drm::SYNCOBJ_FD_TO_HANDLE, import).unwrap();

    assert_eq!(node.wait(copy, 0, 0), Err(Errno::ETIME));
    node.set(GATE, 1);
    node.wait(copy, 0, i64::MAX).unwrap();
    assert_eq!(node.get(RESULT), 42);
}

#[test]
fn bad_arguments_get_the_errors_that_linux_gives() {
    let node = Node::new("vangogh");
    let kernel = &*node.kernel;
    assert_eq!(create(kernel, 4096, amdgpu::GEM_DOMAIN_GTT, 1 << 40), Err(Errno::EINVAL));
    assert_eq!(
        create(kernel, 4096, amdgpu::GEM_DOMAIN_GDS, amdgpu::GEM_CREATE_VM_ALWAYS_VALID),
        Err(Errno::EINVAL)
    );
    assert_eq!(create(kernel, 1 << 40, amdgpu::GEM_DOMAIN_VRAM, 0), Err(Errno::ENOMEM));

    let handle =
        create(kernel, 8192, amdgpu::GEM_DOMAIN_VRAM, amdgpu::GEM_CREATE_NO_CPU_ACCESS).unwrap();
    assert_eq!(
        call(kernel, amdgpu::GEM_MMAP, amdgpu::GemMmap { handle, _pad: 0 }).err(),
        Some(Errno::EPERM)
    );
    let (reserved, not_canonical, overlapping, misaligned) = (4096, 1 << 47, VA - 4096, VA + 8200);
    for va in [reserved, not_canonical, overlapping, misaligned] {
        assert_eq!(map(kernel, handle, va, 8192), Err(Errno::EINVAL), "at {va:#x}");
    }
    assert_eq!(map(kernel, handle + 1, VA + 8192, 8192), Err(Errno::ENOENT));
    assert_eq!(node.submit(&[handle + 1], node.sync_object(), 0), Err(Errno::ENOENT));

    call(kernel, drm::GEM_CLOSE, drm::GemClose { handle: node.buffer, pad: 0 }).unwrap();
    assert_eq!(map(kernel, handle, overlapping, 8192), Ok(()), "closing a buffer unmaps it");
}

#[test]
fn a_share_of_gds_can_be_given_an_address_but_not_mapped_by_the_cpu() {
    let node = Node::new("");
    let handle = create(&*node.kernel, 256, amdgpu::GEM_DOMAIN_GDS, 0).unwrap();
    assert_eq!(map(&*node.kernel, handle, VA + 4096, 4096), Ok(()));
    let mmap = call(&*node.kernel, amdgpu::GEM_MMAP, amdgpu::GemMmap { handle, _pad: 0 });
    assert_eq!(mmap.err(), Some(Errno::EPERM));
}

#[test]
fn a_job_waits_for_another_nodes_work_on_a_dma_buf_unless_that_is_explicit() {
    for (flags, is_ordered) in [(0, true), (amdgpu::GEM_CREATE_EXPLICIT_SYNC, false)] {
        let (writer, reader) = (Node::new(""), Node::new(""));
        let ours = create(&*writer.kernel, 4096, amdgpu::GEM_DOMAIN_GTT, flags).unwrap();
        let fd = export(&*writer.kernel, ours).unwrap();
        let theirs = import(&*reader.kernel, &fd);
        assert_eq!(import(&*reader.kernel, &fd), theirs);

        let (written, read) = (writer.sync_object(), reader.sync_object());
        writer.submit(&[ours], written, 0).unwrap();
        reader.set(GATE, 1);
        reader.submit(&[theirs], read, 0).unwrap();
        if is_ordered {
            std::thread::sleep(Duration::from_millis(20));
            assert_eq!(reader.wait(read, 0, 0), Err(Errno::ETIME));
            // As when its process dies.
            drop(writer);
        }
        reader.wait(read, 0, i64::MAX).unwrap();
    }
}

#[test]
fn an_export_keeps_earlier_mappings_and_outlives_its_node() {
    let (owner, other) = (Node::new(""), Node::new(""));
    let private = amdgpu::GEM_CREATE_VM_ALWAYS_VALID;
    let private = create(&*owner.kernel, 4096, amdgpu::GEM_DOMAIN_GTT, private).unwrap();
    assert_eq!(export(&*owner.kernel, private).err(), Some(Errno::EPERM));

    let fd = export(&*owner.kernel, owner.buffer).unwrap();
    let view = map_for_cpu(&*other.kernel, import(&*other.kernel, &fd));
    let fence = owner.sync_object();
    owner.set(GATE, 1);
    owner.submit(&[owner.buffer], fence, 0).unwrap();
    owner.wait(fence, 0, i64::MAX).unwrap();
    drop(owner);
    // SAFETY: the word lies within the page.
    assert_eq!(unsafe { first_word(&view).add(RESULT).read() }, 42);
}

#[test]
fn only_vram_that_was_not_asked_to_be_cleared_is_garbage_under_strict() {
    let node = Node::new("strict");
    for (domain, flags, is_zero) in [
        (amdgpu::GEM_DOMAIN_VRAM, 0, false),
        (amdgpu::GEM_DOMAIN_VRAM, amdgpu::GEM_CREATE_VRAM_CLEARED, true),
        (amdgpu::GEM_DOMAIN_GTT, 0, true),
    ] {
        let page = map_for_cpu(&*node.kernel, create(&*node.kernel, 4096, domain, flags).unwrap());
        // SAFETY: the page is mapped.
        assert_eq!(unsafe { first_word(&page).read() } == 0, is_zero);
    }
}

#[test]
fn a_submission_blocks_while_32_jobs_are_unfinished() {
    let node = Node::new("");
    let timeline = node.sync_object();
    (1..=32).for_each(|point| node.submit(&[], timeline, point).unwrap());
    std::thread::scope(|scope| {
        let blocked = scope.spawn(|| node.submit(&[], timeline, 33));
        std::thread::sleep(Duration::from_millis(20));
        assert!(!blocked.is_finished());
        node.set(GATE, 1);
    });
}

#[test]
fn a_replacement_that_is_refused_leaves_the_old_mapping() {
    let node = Node::new("");
    let (handle, operation) = (node.buffer, amdgpu::VA_OP_REPLACE);
    let too_long =
        amdgpu::GemVa { handle, operation, va_address: VA, map_size: 8192, ..Default::default() };
    assert_eq!(call(&*node.kernel, amdgpu::GEM_VA, too_long).err(), Some(Errno::EINVAL));
    assert_eq!(map(&*node.kernel, handle, VA, 4096), Err(Errno::EINVAL), "it is still there");
}
