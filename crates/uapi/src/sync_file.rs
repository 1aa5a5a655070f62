//! The one ioctl on a sync file that drivers use, from `sync_file.h`.

/// Makes a sync file that signals when this one and `fd2` both have.
pub const IOC_MERGE: u32 = 0xc030_3e03;

structs! {
    MergeData = "struct sync_merge_data" {
        name: [u8; 32],
        fd2: i32,
        fence: i32,
        flags: u32,
        pad: u32,
    }
}
