//! One open device.

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};
use scoria_uapi::{Kernel, amdgpu};

use crate::share::SharedBuffers;
use crate::va::Addresses;
use crate::{BufferDesc, DeviceInfo, Error, OpenError, info};

/// Is shown each new buffer, and gives something that is dropped with it.
pub type MemoryWatcher =
    Box<dyn Fn(&BufferDesc) -> Box<dyn fmt::Debug + Send + Sync> + Send + Sync>;

pub struct Winsys {
    pub(crate) kernel: Box<dyn Kernel>,
    pub(crate) addresses: Mutex<Addresses>,
    /// Read-locked throughout a submission, so that no handle in its list is closed meanwhile.
    pub(crate) shared: RwLock<SharedBuffers>,
    /// The handle of what [twins](scoria_hw::descriptor::UNBOUND_BIT) show, once one has needed it.
    pub(crate) zeros: Mutex<Option<u32>>,
    pub(crate) watcher: OnceLock<MemoryWatcher>,
    info: DeviceInfo,
}

impl Winsys {
    pub fn new(kernel: Box<dyn Kernel>) -> Result<Arc<Winsys>, OpenError> {
        let info = DeviceInfo::query(&*kernel)?;
        let addresses = Mutex::new(Addresses::new(info.addresses.clone()));
        Ok(Arc::new(Winsys {
            kernel,
            addresses,
            shared: RwLock::default(),
            zeros: Mutex::default(),
            watcher: OnceLock::new(),
            info,
        }))
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// A device has one watcher, which is the first.
    pub fn watch_memory(&self, watcher: MemoryWatcher) {
        self.watcher.get_or_init(|| watcher);
    }

    /// The counter that timestamp queries read.
    pub fn timestamp(&self) -> Result<u64, Error> {
        info::query(&*self.kernel, amdgpu::INFO_TIMESTAMP, [0; 4])
            .map_err(Error::from_ioctl("INFO_TIMESTAMP"))
    }
}

impl fmt::Debug for Winsys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Winsys").field(&self.info.card.chip).finish()
    }
}
