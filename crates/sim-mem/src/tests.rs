//! Translation, permissions and residency, through the crate's public interface.

use std::sync::Arc;

use crate::*;

const VA: u64 = 0xffff_8000_0001_0000;

fn page_at(space: &AddressSpace, va: u64, permissions: Permissions) -> Arc<Pages> {
    let pages = Pages::zeroed(PAGE_SIZE, Default::default()).unwrap();
    space
        .map(Mapping { va, size: PAGE_SIZE, pages: pages.clone(), offset: 0, permissions })
        .unwrap();
    pages
}

#[test]
fn an_access_crosses_into_the_next_mapping_but_not_into_a_hole() {
    let space = Arc::new(AddressSpace::default());
    page_at(&space, VA, Permissions::ALL);
    let second = page_at(&space, VA + PAGE_SIZE, Permissions::ALL);
    let mut port = Memory::new(space).port();

    port.store(VA + PAGE_SIZE - 2, 0x1122_3344u32).unwrap();
    assert_eq!(port.load::<u32>(translated_bits(VA) + PAGE_SIZE - 2), Ok(0x1122_3344));
    assert_eq!(Window::over(second).load::<u16>(0), Some(0x1122));

    let hole = translated_bits(VA) + 2 * PAGE_SIZE;
    let fault = port.load::<u32>(hole - 2).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Page { va: hole, access: Access::Read });
}

#[test]
fn permissions_hold_even_for_a_cached_translation() {
    let space = Arc::new(AddressSpace::default());
    page_at(&space, VA, Permissions { read: true, write: false, execute: false });
    let mut port = Memory::new(space).port();
    assert_eq!(port.load::<u32>(VA), Ok(0));
    assert_eq!(port.window(VA, Access::Read).unwrap().store(VA, 1u32), None);
    assert!(port.store(VA, 1u32).is_err());
    assert!(port.update(VA, false, |old| old).is_err());
    assert!(port.fetch(VA, &mut [0; 4]).is_err());
}

#[test]
fn a_buffer_left_off_the_list_is_reported() {
    let space = Arc::new(AddressSpace::default());
    let listed = page_at(&space, VA, Permissions::ALL);
    page_at(&space, VA + PAGE_SIZE, Permissions::ALL);
    let mut port = Memory::checking_residency(space, [listed].into_iter()).port();
    assert_eq!(port.load::<u32>(VA), Ok(0));
    assert_eq!(
        port.load::<u32>(VA + PAGE_SIZE).unwrap_err().kind(),
        FaultKind::Strict("not-resident")
    );
}

#[test]
fn mappings_neither_overlap_nor_outrun_their_buffer() {
    let space = AddressSpace::default();
    let first = page_at(&space, VA, Permissions::ALL);
    let pages = Pages::zeroed(2 * PAGE_SIZE, Default::default()).unwrap();
    let mapping = Mapping {
        va: VA - PAGE_SIZE,
        size: 2 * PAGE_SIZE,
        pages,
        offset: 0,
        permissions: Permissions::ALL,
    };
    assert_eq!(space.map(mapping.clone()), Err(MapError::Overlap));
    assert!(!space.unmap(VA, &mapping.pages));
    assert!(space.unmap(VA, &first));
    assert_eq!(
        space.map(Mapping { offset: PAGE_SIZE, ..mapping.clone() }),
        Err(MapError::OutOfRange)
    );
    assert_eq!(space.map(mapping), Ok(()));
}

#[test]
fn memory_bound_inside_a_sparse_range_leaves_the_rest_unbacked() {
    let space = Arc::new(AddressSpace::default());
    let middle = translated_bits(VA) + PAGE_SIZE;
    space.map_unbacked(VA, 3 * PAGE_SIZE).unwrap();
    space.clear(middle..middle + PAGE_SIZE, None);
    page_at(&space, middle, Permissions::ALL);
    let mut port = Memory::new(space).port();
    for (va, kept) in [(middle - 4, 0), (middle, 7), (middle + PAGE_SIZE, 0)] {
        port.store(va, 7u32).unwrap();
        assert_eq!(port.load::<u32>(va), Ok(kept));
    }
    assert_eq!(port.load_backed::<u32>(middle), Ok(7));
    for (start, va) in [(middle - 4, middle - 4), (middle + PAGE_SIZE - 4, middle + PAGE_SIZE)] {
        let fault = port.load_backed::<u64>(start).unwrap_err();
        assert_eq!(fault.kind(), FaultKind::Page { va, access: Access::Read });
    }
}

#[test]
fn only_a_job_from_before_an_unmap_still_sees_the_buffer() {
    let space = Arc::new(AddressSpace::default());
    let pages = page_at(&space, VA, Permissions::ALL);
    Window::over(pages.clone()).store(0, 7u32).unwrap();
    let earlier = Memory::new(space.clone());
    assert!(space.unmap(VA, &pages));
    assert!(Memory::new(space.clone()).port().load::<u32>(VA).is_err());
    page_at(&space, VA, Permissions::ALL);
    assert_eq!(earlier.port().load::<u32>(VA), Ok(7));
    assert_eq!(Memory::new(space).port().load::<u32>(VA), Ok(0));
}
