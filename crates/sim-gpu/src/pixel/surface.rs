//! A bound colour, depth or stencil surface, reached a quad at a time.

use bytemuck::Pod;
use scoria_hw::chip::Card;
use scoria_sim_mem::{Access, Fault, Memory, Port, Window};
use scoria_surface::{Addresser, Description, Layout, SwizzleMode};

use crate::raster::Face;

/// One sample of the four pixels whose top left one is at (x, y).
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub x: u32,
    pub y: u32,
    pub layer: u32,
    pub sample: usize,
}

impl Site {
    #[inline(always)]
    pub fn new(x: u32, y: u32, face: &Face, sample: usize) -> Site {
        Site { x, y, layer: face.layer.into(), sample }
    }
}

/// What the registers say of a surface.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Binding {
    pub description: Description,
    /// With the pipe XOR in its low bits.
    pub base: u64,
    pub level: u32,
    /// The first and last slices that may be drawn to.
    pub slices: [u32; 2],
}

/// The addressers of the surfaces last bound, which take a while to build.
pub struct SurfaceCache {
    gb_addr_config: u32,
    recent: Vec<(Binding, u64, Addresser)>,
}

impl SurfaceCache {
    const CAPACITY: usize = 24;

    pub fn new(card: Card) -> SurfaceCache {
        SurfaceCache { gb_addr_config: card.topology.gb_addr_config, recent: Vec::new() }
    }

    pub fn open(&mut self, binding: Binding, port: &mut Port) -> Result<Surface, Fault> {
        let index = match self.recent.iter().position(|(known, ..)| *known == binding) {
            Some(index) => index,
            None => {
                self.add(binding).map_err(|error| Fault::illegal(format!("a target: {error}")))?
            }
        };
        let (_, base, addresser) = self.recent[index].clone();
        Ok(Surface {
            window: port
                .window(base + addresser.offset(0, 0, binding.slices[0], 0), Access::Read)
                .ok()
                .cloned(),
            memory: port.memory().clone(),
            base,
            addresser,
            slices: binding.slices,
            samples: binding.description.samples as usize,
        })
    }

    fn add(&mut self, binding: Binding) -> Result<usize, scoria_surface::Error> {
        let layout = Layout::new(&binding.description)?;
        let (base, pipe_xor) = layout.split_base(binding.base);
        let addresser = layout.addresser(self.gb_addr_config, binding.level, pipe_xor)?;
        self.recent.truncate(Self::CAPACITY - 1);
        self.recent.insert(0, (binding, base, addresser));
        Ok(0)
    }
}

pub fn swizzle_mode(raw: u32) -> Result<SwizzleMode, Fault> {
    SwizzleMode::from_raw(raw).ok_or_else(|| Fault::illegal(format!("swizzle mode {raw}")))
}

pub struct Surface {
    /// The mapping that the surface starts in. What lies outside it takes the slow way.
    window: Option<Window>,
    memory: Memory,
    base: u64,
    addresser: Addresser,
    slices: [u32; 2],
    pub samples: usize,
}

impl Surface {
    /// The address of each pixel's element.
    #[inline(always)]
    pub fn locate(&self, site: Site) -> [u64; 4] {
        let slice = (self.slices[0] + site.layer).min(self.slices[1]);
        let top = self.addresser.row(site.y, slice, site.sample as u32);
        let bottom = self.addresser.row(site.y + 1, slice, site.sample as u32);
        let (left, right) = (self.addresser.column(site.x), self.addresser.column(site.x + 1));
        [
            self.base + top.offset(left),
            self.base + top.offset(right),
            self.base + bottom.offset(left),
            self.base + bottom.offset(right),
        ]
    }

    /// Reads the elements of the pixels in `lanes`. The others are zero.
    #[inline(always)]
    pub fn load<T: Pod>(&self, addresses: &[u64; 4], lanes: u32) -> Result<[T; 4], Fault> {
        let mut elements = [T::zeroed(); 4];
        for lane in 0..4 {
            if lanes >> lane & 1 != 0 {
                elements[lane] = match self.window.as_ref().and_then(|w| w.load(addresses[lane])) {
                    Some(element) => element,
                    None => self.load_elsewhere(addresses[lane])?,
                };
            }
        }
        Ok(elements)
    }

    #[inline(always)]
    pub fn store<T: Pod>(
        &self,
        addresses: &[u64; 4],
        lanes: u32,
        elements: [T; 4],
    ) -> Result<(), Fault> {
        for lane in 0..4 {
            let (address, element) = (addresses[lane], elements[lane]);
            if lanes >> lane & 1 != 0
                && self.window.as_ref().and_then(|w| w.store(address, element)).is_none()
            {
                self.store_elsewhere(address, element)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn load_elsewhere<T: Pod>(&self, address: u64) -> Result<T, Fault> {
        self.memory.port().load(address).map_err(|fault| fault.within("a render target"))
    }

    #[cold]
    fn store_elsewhere<T: Pod>(&self, address: u64, element: T) -> Result<(), Fault> {
        self.memory.port().store(address, element).map_err(|fault| fault.within("a render target"))
    }
}
