//! The ioctls that make and take sync files, from `sync_file.h` and `dma-buf.h`.

/// On a sync file: makes one that signals when this one and `fd2` both have.
pub const IOC_MERGE: u32 = 0xc030_3e03;
/// On a dma-buf: makes a sync file of what a reader or a writer must wait for.
pub const DMA_BUF_EXPORT: u32 = 0xc008_6202;
/// On a dma-buf: adds a sync file to its readers or its writers.
pub const DMA_BUF_IMPORT: u32 = 0x4008_6203;

constants! {
    "";
    u32 {
        DMA_BUF_SYNC_READ = 1,
        DMA_BUF_SYNC_WRITE = 2,
    }
}

structs! {
    MergeData = "struct sync_merge_data" {
        name: [u8; 32],
        fd2: i32,
        fence: i32,
        flags: u32,
        pad: u32,
    }
    DmaBufSync = "struct dma_buf_export_sync_file" {
        flags: u32,
        fd: i32,
    }
}
