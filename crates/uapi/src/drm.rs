//! The core DRM ioctls. Their structs and constants are `drm-ffi`'s.
//!
//! That crate keeps its request codes private, inside functions that make the system call
//! themselves and so cannot reach a [`Kernel`](crate::Kernel) in this process. The codes are here.

pub use drm::node::constants::DRM_MAJOR as DEVICE_MAJOR;
pub use drm_ffi::{
    DRM_CAP_ADDFB2_MODIFIERS as CAP_ADDFB2_MODIFIERS, DRM_CAP_PRIME as CAP_PRIME,
    DRM_CAP_SYNCOBJ as CAP_SYNCOBJ, DRM_CAP_SYNCOBJ_TIMELINE as CAP_SYNCOBJ_TIMELINE,
    DRM_CLOEXEC as CLOEXEC, DRM_PRIME_CAP_EXPORT as PRIME_CAP_EXPORT,
    DRM_PRIME_CAP_IMPORT as PRIME_CAP_IMPORT, DRM_RDWR as RDWR,
    DRM_SYNCOBJ_CREATE_SIGNALED as SYNCOBJ_CREATE_SIGNALED,
    DRM_SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE as SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE,
    DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE as SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE,
    DRM_SYNCOBJ_QUERY_FLAGS_LAST_SUBMITTED as SYNCOBJ_QUERY_FLAGS_LAST_SUBMITTED,
    DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL as SYNCOBJ_WAIT_FLAGS_WAIT_ALL,
    DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE as SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE,
    DRM_SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE as SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE,
    DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT as SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT,
    drm_gem_close as GemClose, drm_get_cap as GetCap, drm_prime_handle as Prime,
    drm_syncobj_array as SyncobjArray, drm_syncobj_create as SyncobjCreate,
    drm_syncobj_destroy as SyncobjDestroy, drm_syncobj_handle as SyncobjHandle,
    drm_syncobj_timeline_array as SyncobjTimelineArray,
    drm_syncobj_timeline_wait as SyncobjTimelineWait, drm_syncobj_transfer as SyncobjTransfer,
    drm_syncobj_wait as SyncobjWait, drm_version as Version,
};

ioctls! {
    "DRM_IOCTL_";
    VERSION = 0x00, Version, true;
    GEM_CLOSE = 0x09, GemClose, false;
    GET_CAP = 0x0c, GetCap, true;
    PRIME_HANDLE_TO_FD = 0x2d, Prime, true;
    PRIME_FD_TO_HANDLE = 0x2e, Prime, true;
    SYNCOBJ_CREATE = 0xbf, SyncobjCreate, true;
    SYNCOBJ_DESTROY = 0xc0, SyncobjDestroy, true;
    SYNCOBJ_WAIT = 0xc3, SyncobjWait, true;
    SYNCOBJ_RESET = 0xc4, SyncobjArray, true;
    SYNCOBJ_SIGNAL = 0xc5, SyncobjArray, true;
    SYNCOBJ_TIMELINE_WAIT = 0xca, SyncobjTimelineWait, true;
    SYNCOBJ_QUERY = 0xcb, SyncobjTimelineArray, true;
    SYNCOBJ_TRANSFER = 0xcc, SyncobjTransfer, true;
    SYNCOBJ_TIMELINE_SIGNAL = 0xcd, SyncobjTimelineArray, true;
    SYNCOBJ_HANDLE_TO_FD = 0xc1, SyncobjHandle, true;
    SYNCOBJ_FD_TO_HANDLE = 0xc2, SyncobjHandle, true;
}
