//! The application's allocation callbacks.
//!
//! Only the objects behind handles go through them. What an object owns (vectors, shader code,
//! compiler memory) is on the Rust heap.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;

use ash::vk;

type Allocate =
    unsafe extern "system" fn(*mut c_void, usize, usize, vk::SystemAllocationScope) -> *mut c_void;
type Free = unsafe extern "system" fn(*mut c_void, *mut c_void);

#[derive(Clone, Copy)]
struct Callbacks {
    user_data: *mut c_void,
    allocate: Allocate,
    free: Free,
}

/// Where objects live: in the application's memory if it gave callbacks, else on the Rust heap.
#[derive(Clone, Copy, Default)]
pub struct Allocator(Option<Callbacks>);

// SAFETY: callbacks may be called from any thread on which the application calls Vulkan.
unsafe impl Send for Allocator {}
// SAFETY: as above; the callbacks do their own locking.
unsafe impl Sync for Allocator {}

impl Allocator {
    /// # Safety
    /// The callbacks behave as `VkAllocationCallbacks` requires for as long as the result is used.
    pub(crate) unsafe fn new(callbacks: Option<&vk::AllocationCallbacks>) -> Self {
        Self(callbacks.and_then(|c| {
            Some(Callbacks {
                user_data: c.p_user_data,
                allocate: c.pfn_allocation?,
                free: c.pfn_free?,
            })
        }))
    }

    /// These callbacks or, if there are none, those of the parent object.
    pub fn or(self, parent: Allocator) -> Allocator {
        Self(self.0.or(parent.0))
    }

    pub(crate) fn allocate<T>(self, scope: vk::SystemAllocationScope) -> Option<NonNull<T>> {
        const { assert!(size_of::<T>() > 0) };
        let layout = Layout::new::<T>();
        NonNull::new(match self.0 {
            Some(c) => {
                // SAFETY: `new` requires a conforming callback, and the alignment is a power of two.
                unsafe { (c.allocate)(c.user_data, layout.size(), layout.align(), scope) }.cast()
            }
            // SAFETY: the size is not zero.
            None => unsafe { alloc::alloc(layout) }.cast(),
        })
    }

    /// # Safety
    /// `memory` came from `allocate` on this allocator and is not used again.
    pub(crate) unsafe fn free<T>(self, memory: NonNull<T>) {
        match self.0 {
            // SAFETY: the caller's promise.
            Some(c) => unsafe { (c.free)(c.user_data, memory.as_ptr().cast()) },
            // SAFETY: the caller's promise; the layout is the one that `allocate` used.
            None => unsafe { alloc::dealloc(memory.as_ptr().cast(), Layout::new::<T>()) },
        }
    }
}
