//! The core DRM ioctls, from `drm.h`.

/// The major device number of every DRM node.
pub const DEVICE_MAJOR: u32 = 226;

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

constants! {
    "DRM_";
    u64 {
        CAP_PRIME = 0x5,
        PRIME_CAP_IMPORT = 1,
        PRIME_CAP_EXPORT = 2,
        CAP_ADDFB2_MODIFIERS = 0x10,
        CAP_SYNCOBJ = 0x13,
        CAP_SYNCOBJ_TIMELINE = 0x14,
    }
    u32 {
        CLOEXEC = nix::libc::O_CLOEXEC as u32,
        RDWR = nix::libc::O_RDWR as u32,
        SYNCOBJ_CREATE_SIGNALED = 1,
        SYNCOBJ_WAIT_FLAGS_WAIT_ALL = 1,
        SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT = 1 << 1,
        SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE = 1 << 2,
        SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE = 1 << 3,
        SYNCOBJ_QUERY_FLAGS_LAST_SUBMITTED = 1,
        SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE = 1,
        SYNCOBJ_FD_TO_HANDLE_FLAGS_IMPORT_SYNC_FILE = 1,
    }
}

structs! {
    Version = "struct drm_version" {
        version_major: i32,
        version_minor: i32,
        version_patchlevel: i32,
        pad as "": u32,
        name_len: u64,
        name: u64,
        date_len: u64,
        date: u64,
        desc_len: u64,
        desc: u64,
    }
    GemClose = "struct drm_gem_close" {
        handle: u32,
        pad: u32,
    }
    GetCap = "struct drm_get_cap" {
        capability: u64,
        value: u64,
    }
    Prime = "struct drm_prime_handle" {
        handle: u32,
        flags: u32,
        fd: i32,
    }
    SyncobjCreate = "struct drm_syncobj_create" {
        handle: u32,
        flags: u32,
    }
    SyncobjDestroy = "struct drm_syncobj_destroy" {
        handle: u32,
        pad: u32,
    }
    SyncobjHandle = "struct drm_syncobj_handle" {
        handle: u32,
        flags: u32,
        fd: i32,
        pad: u32,
    }
    SyncobjTransfer = "struct drm_syncobj_transfer" {
        src_handle: u32,
        dst_handle: u32,
        src_point: u64,
        dst_point: u64,
        flags: u32,
        pad: u32,
    }
    /// The time-out is absolute, on `CLOCK_MONOTONIC`.
    SyncobjWait = "struct drm_syncobj_wait" {
        handles: u64,
        timeout_nsec: i64,
        count_handles: u32,
        flags: u32,
        first_signaled: u32,
        pad: u32,
        deadline_nsec: u64,
    }
    SyncobjTimelineWait = "struct drm_syncobj_timeline_wait" {
        handles: u64,
        points: u64,
        timeout_nsec: i64,
        count_handles: u32,
        flags: u32,
        first_signaled: u32,
        pad: u32,
        deadline_nsec: u64,
    }
    SyncobjArray = "struct drm_syncobj_array" {
        handles: u64,
        count_handles: u32,
        pad: u32,
    }
    SyncobjTimelineArray = "struct drm_syncobj_timeline_array" {
        handles: u64,
        points: u64,
        count_handles: u32,
        flags: u32,
    }
}
