//! What came with later versions of amdgpu, and its absence from earlier ones.

use super::*;

fn query<const DWORDS: usize>(node: &Node, query: u32) -> Result<[u32; DWORDS], Errno> {
    let mut answer = [0; DWORDS];
    let (return_pointer, return_size) = (answer.as_mut_ptr() as u64, 4 * DWORDS as u32);
    let request = amdgpu::Info { return_pointer, return_size, query, arguments: [0; 4] };
    call(&*node.kernel, amdgpu::INFO, request).map(|_| answer)
}

fn on_context(node: &Node, request: amdgpu::Ctx) -> Result<u64, Errno> {
    call(&*node.kernel, amdgpu::CTX, request).map(|reply| reply.reply())
}

#[test]
fn each_feature_comes_with_its_version() {
    type Probe = fn(&Node) -> bool;
    fn device(node: &Node) -> amdgpu::InfoDevice {
        bytemuck::pod_read_unaligned(bytemuck::bytes_of(
            &query::<110>(node, amdgpu::INFO_DEV_INFO).unwrap(),
        ))
    }
    let features: [(i32, Probe); 8] = [
        (45, |node| {
            let op = amdgpu::CTX_OP_GET_STABLE_PSTATE;
            on_context(node, amdgpu::Ctx { op, ctx_id: node.context, ..Default::default() }).is_ok()
        }),
        (47, |node| {
            create(&*node.kernel, 1, amdgpu::GEM_DOMAIN_VRAM, amdgpu::GEM_CREATE_DISCARDABLE)
                .is_ok()
        }),
        (48, |node| query::<8>(node, amdgpu::INFO_HW_IP_INFO).unwrap()[7] == 0xa_0300),
        (50, |node| device(node).min_engine_clock == 500_000),
        (51, |node| device(node).pcie_num_lanes == 16),
        (52, |node| device(node).mall_size == 128 << 20),
        (54, |node| query(node, amdgpu::INFO_MAX_IBS) == Ok([192, 125, 49])),
        (55, |node| query(node, amdgpu::INFO_GPUVM_FAULT) == Ok([0; 4])),
    ];
    for minor in 40..=61 {
        let node = Node::new(&format!("amdgpu=3.{minor}"));
        let version = call(&*node.kernel, drm::VERSION, drm::Version::default()).unwrap();
        assert_eq!((version.version_major, version.version_minor), (3, minor));
        for (since, has) in features {
            assert_eq!(has(&node), minor >= since, "3.{minor}, for what came with 3.{since}");
        }
    }
}

/// The graphics job waits at the gate, which the compute job opens.
#[test]
fn the_jobs_of_a_gang_run_at_once_and_the_last_one_signals() {
    for (options, outcome) in [("strict", Ok(())), ("amdgpu=3.48", Err(Errno::EINVAL))] {
        let node = Node::new(options);
        let open_gate = write_packets(VA + 4 * GATE as u64, 1);
        open_gate.iter().enumerate().for_each(|(index, &dword)| node.set(64 + index, dword));
        let ip_type = amdgpu::HW_IP_COMPUTE;
        let compute = amdgpu::CsChunkIb { va_start: VA + 256, ib_bytes: 32, ip_type, ..GRAPHICS };
        let fence = node.sync_object();
        assert_eq!(node.submit_ibs(&[compute, GRAPHICS], &[node.buffer], fence, 0), outcome);
        if outcome.is_ok() {
            node.wait(fence, 0, i64::MAX).unwrap();
            assert_eq!(node.get(RESULT), 42);
            let five = (0..4).map(|ring| amdgpu::CsChunkIb { ring, ..compute }).chain([GRAPHICS]);
            assert_eq!(node.submit_ibs(&Vec::from_iter(five), &[], fence, 0), Err(Errno::EINVAL));
        }
    }
}

#[test]
fn the_last_page_fault_can_be_asked_for() {
    let node = Node::new("");
    node.write_by_gpu(VA + 0x5008, 1, &[]).unwrap();
    let [low, high, status, _] = query(&node, amdgpu::INFO_GPUVM_FAULT).unwrap();
    assert_eq!((low, high, status >> 18 & 1), (0x5000, 0x8001, 1));
}

#[test]
fn a_high_priority_needs_cap_sys_nice() {
    let allocate = |options, priority| {
        let request = amdgpu::Ctx { op: amdgpu::CTX_OP_ALLOC_CTX, priority, ..Default::default() };
        on_context(&Node::new(options), request).map(drop)
    };
    // With no `RLIMIT_NICE`, lowering a nice value needs the same capability.
    nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NICE, 0, 0).unwrap();
    // SAFETY: the call takes no address, and changes only a thread that then ends.
    let may_renice = std::thread::spawn(|| unsafe { nix::libc::setpriority(0, 0, -20) } == 0);
    let may_renice = may_renice.join().unwrap();
    for priority in [amdgpu::CTX_PRIORITY_HIGH, amdgpu::CTX_PRIORITY_VERY_HIGH] {
        assert_eq!(allocate("privileged", priority), Ok(()));
        assert_eq!(allocate("unprivileged", priority), Err(Errno::EACCES));
        assert_eq!(allocate("", priority).is_ok(), may_renice);
    }
    assert_eq!(allocate("unprivileged", 700), Ok(()), "Linux takes an unknown priority as normal");
}
