//! The contents of buffers, as they are exported, closed, or made of the program's memory.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use memmap2::MmapOptions;

use super::*;

fn counter(page: &MmapRaw) -> &AtomicU32 {
    // SAFETY: the word is aligned, and these tests reach it in no other way.
    unsafe { AtomicU32::from_ptr(first_word(page)) }
}

fn close(node: &Node, handle: u32) {
    call(&*node.kernel, drm::GEM_CLOSE, drm::GemClose { handle, pad: 0 }).unwrap();
}

#[test]
fn an_export_loses_no_write_of_another_thread() {
    let (node, other) = (Node::new(""), Node::new(""));
    let handle = create(&*node.kernel, 64 << 20, amdgpu::GEM_DOMAIN_GTT, 0).unwrap();
    let (page, stop) = (map_for_cpu(&*node.kernel, handle), AtomicBool::new(false));
    let (rounds, fd) = std::thread::scope(|scope| {
        let count = || {
            let mut rounds = 0;
            while !stop.load(Relaxed) {
                counter(&page).fetch_add(1, Relaxed);
                rounds += 1;
            }
            rounds
        };
        let writer = scope.spawn(count);
        while counter(&page).load(Relaxed) == 0 {
            std::thread::yield_now();
        }
        let fd = export(&*node.kernel, handle);
        stop.store(true, Relaxed);
        (writer.join().unwrap(), fd.unwrap())
    });
    let theirs = map_for_cpu(&*other.kernel, import(&*other.kernel, &fd));
    assert_eq!(counter(&theirs).load(Relaxed), rounds);
}

#[test]
fn an_export_does_not_wait_for_a_job_and_keeps_what_it_writes() {
    let (node, other) = (Node::new(""), Node::new(""));
    let fence = node.sync_object();
    node.submit(&[node.buffer], fence, 0).unwrap();
    let fd = export(&*node.kernel, node.buffer).unwrap();
    let theirs = map_for_cpu(&*other.kernel, import(&*other.kernel, &fd));
    assert_eq!(node.wait(fence, 0, 0), Err(Errno::ETIME));
    node.set(GATE, 1);
    node.wait(fence, 0, i64::MAX).unwrap();
    // SAFETY: the word lies within the page.
    assert_eq!(unsafe { first_word(&theirs).add(RESULT).read() }, 42);
}

#[test]
fn a_mapping_keeps_its_contents_after_its_buffer_and_its_node_are_closed() {
    for flags in [0, amdgpu::GEM_CREATE_VM_ALWAYS_VALID] {
        let node = Node::new("");
        let handle = create(&*node.kernel, 4096, amdgpu::GEM_DOMAIN_GTT, flags).unwrap();
        let page = map_for_cpu(&*node.kernel, handle);
        counter(&page).store(7, Relaxed);
        close(&node, handle);
        let next = create(&*node.kernel, 4096, amdgpu::GEM_DOMAIN_GTT, flags).unwrap();
        assert_eq!(counter(&map_for_cpu(&*node.kernel, next)).swap(9, Relaxed), 0);
        drop(node);
        assert_eq!(counter(&page).load(Relaxed), 7);
    }
}

#[test]
fn a_job_writes_to_the_programs_memory_if_linux_would_let_it() {
    use amdgpu::{
        GEM_USERPTR_ANONONLY, GEM_USERPTR_READONLY, GEM_USERPTR_REGISTER, GEM_USERPTR_VALIDATE,
    };
    const USUAL: u32 = GEM_USERPTR_ANONONLY | GEM_USERPTR_REGISTER | GEM_USERPTR_VALIDATE;
    let wrap = |node: &Node, addr, flags| {
        let request = amdgpu::GemUserptr { addr, size: 4096, flags, handle: 0 };
        call(&*node.kernel, amdgpu::GEM_USERPTR, request).map(|reply| reply.handle)
    };
    for (flags, written) in [(USUAL, 5), (USUAL | GEM_USERPTR_READONLY, 0)] {
        let memory = MmapRaw::from(MmapOptions::new().len(4096).map_anon().unwrap());
        let node = Node::new("strict");
        let handle = wrap(&node, memory.as_ptr() as u64, flags).unwrap();
        map(&*node.kernel, handle, VA + 4096, 4096).unwrap();
        node.write_by_gpu(VA + 4096, 5, &[handle]).unwrap();
        assert_eq!(counter(&memory).load(Relaxed), written);
        assert_eq!(export(&*node.kernel, handle).err(), Some(Errno::EPERM));
    }

    let node = Node::new("");
    let (in_a_file, unmapped) = (node.page.as_ptr() as u64, 4096);
    assert_eq!(wrap(&node, in_a_file, USUAL), Err(Errno::EPERM));
    assert_eq!(wrap(&node, in_a_file + 4, USUAL), Err(Errno::EINVAL));
    assert_eq!(wrap(&node, in_a_file, GEM_USERPTR_VALIDATE), Err(Errno::EACCES));
    assert_eq!(wrap(&node, unmapped, USUAL), Err(Errno::EFAULT));
    let unchecked = wrap(&node, unmapped, GEM_USERPTR_REGISTER).unwrap();
    assert_eq!(node.write_by_gpu(VA, 0, &[unchecked]), Err(Errno::EFAULT));
}

/// Runs under limits too: see below.
#[test]
fn a_thousand_buffers_can_each_be_exported_and_outlive_their_handles() {
    let (node, other) = (Node::new(""), Node::new(""));
    let new = |index| {
        let handle = create(&*node.kernel, 4096, amdgpu::GEM_DOMAIN_GTT, 0).unwrap();
        counter(&map_for_cpu(&*node.kernel, handle)).store(index, Relaxed);
        (index, handle)
    };
    for (index, handle) in Vec::from_iter((0..1000).map(new)) {
        let fd = export(&*node.kernel, handle).unwrap();
        close(&node, handle);
        let theirs = import(&*other.kernel, &fd);
        assert_eq!(counter(&map_for_cpu(&*other.kernel, theirs)).load(Relaxed), index);
        close(&other, theirs);
    }
}

#[test]
fn the_other_tests_pass_under_limits_on_file_sizes_and_descriptors() {
    for limit in ["-f 0", "-f 1500", "-n 100"] {
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            &format!("ulimit {limit}; exec \"$0\" --skip under_limits --test-threads=1"),
        ]);
        let output = shell.arg(std::env::current_exe().unwrap()).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(
            output.status.success() && text.contains("thousand"),
            "{limit}: {}\n{text}",
            output.status
        );
    }
}
