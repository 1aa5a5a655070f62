//! A bound colour, depth or stencil surface, reached a quad at a time.

use bytemuck::Pod;
use scoria_hw::chip::Card;
use scoria_sim_mem::{Access, Fault, Memory, Port, Window};
use scoria_sim_texture::compression::{Compressed, Keys, Stored};
use scoria_surface::{Addresser, Description, Layout, Row, SwizzleMode};

use crate::set_bits;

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

impl Binding {
    fn layout(&self) -> Result<Layout, Fault> {
        Layout::new(&self.description).map_err(|error| Fault::illegal(format!("a target: {error}")))
    }
}

/// The addressers of the surfaces last bound, which take a while to build.
pub struct SurfaceCache {
    gb_addr_config: u32,
    recent: Vec<(Binding, u64, Addresser)>,
    /// With the address and the meaning of their keys.
    recent_compressed: Vec<((Binding, u64, Keys), Option<Compressed>)>,
}

impl SurfaceCache {
    const CAPACITY: usize = 24;

    pub fn new(card: Card) -> SurfaceCache {
        let gb_addr_config = card.topology.gb_addr_config;
        SurfaceCache { gb_addr_config, recent: Vec::new(), recent_compressed: Vec::new() }
    }

    /// `None` if the level is one of those in the mip tail that have no keys.
    pub fn compressed(
        &mut self,
        binding: &Binding,
        key_base: u64,
        keys: Keys,
    ) -> Result<Option<Compressed>, Fault> {
        let wanted = (*binding, key_base, keys);
        if let Some((_, found)) = self.recent_compressed.iter().find(|(key, _)| *key == wanted) {
            return Ok(found.clone());
        }
        let (layout, bases) = (binding.layout()?, [binding.base, key_base]);
        let levels = Compressed::levels(&layout, bases, keys, self.gb_addr_config)?;
        let level = levels.into_iter().nth(binding.level as usize);
        self.recent_compressed.truncate(Self::CAPACITY - 1);
        self.recent_compressed.insert(0, (wanted, level.clone()));
        Ok(level)
    }

    /// The first level of a surface.
    pub fn stored(&self, binding: &Binding) -> Result<Stored, Fault> {
        Ok(Stored::levels(&binding.layout()?, binding.base, self.gb_addr_config)?.remove(0))
    }

    pub fn open(&mut self, binding: Binding, port: &mut Port) -> Result<Surface, Fault> {
        let index = match self.recent.iter().position(|(known, ..)| *known == binding) {
            Some(index) => index,
            None => {
                self.add(binding).map_err(|error| Fault::illegal(format!("a target: {error}")))?
            }
        };
        let (_, base, addresser) = self.recent[index].clone();
        let origin = addresser.offset(0, 0, 0, 0);
        let neighbours =
            [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[x, y]| addresser.offset(x, y, 0, 0));
        let is_linear = binding.description.mode == SwizzleMode::Linear;
        Ok(Surface {
            flips: neighbours.map(|offset| if is_linear { 0 } else { offset ^ origin }),
            steps: neighbours.map(|offset| if is_linear { offset - origin } else { 0 }),
            window: port
                .window(base + addresser.offset(0, 0, binding.slices[0], 0), Access::Read)
                .ok()
                .cloned(),
            memory: port.memory().clone(),
            base,
            addresser,
            slices: binding.slices,
            element_bytes: binding.description.element_bytes as usize,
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
    /// From a quad's first element to each of the four: bits to flip in a swizzled surface, and bytes
    /// to add in a linear one.
    flips: [u64; 4],
    steps: [u64; 4],
    slices: [u32; 2],
    pub samples: usize,
    pub element_bytes: usize,
}

impl Surface {
    /// One sample of the row of quads whose top is at `y`.
    #[inline(always)]
    pub fn row(&self, y: u32, layer: u16, sample: usize) -> Row {
        let slice = (self.slices[0] + u32::from(layer)).min(self.slices[1]);
        self.addresser.row(y, slice, (sample & (self.samples - 1)) as u32)
    }

    /// The offset of the first element of the quad whose left is at `x`.
    #[inline(always)]
    pub fn locate(&self, row: Row, x: u32) -> u64 {
        row.offset(self.addresser.column(x))
    }

    #[inline(always)]
    pub fn address(&self, quad: u64, lane: usize) -> u64 {
        self.base + (quad ^ self.flips[lane]) + self.steps[lane]
    }

    /// Whether each row of a quad is two elements side by side, in either order.
    pub fn has_pairs(&self) -> bool {
        self.flips[1] + self.steps[1] == self.element_bytes as u64
    }

    /// The window, if each row of a quad is two elements side by side, as in most layouts.
    #[inline(always)]
    fn paired<T>(&self, quad: u64) -> Option<&Window> {
        let size = size_of::<T>() as u64;
        self.window.as_ref().filter(|_| self.flips[1] + self.steps[1] == size && quad & size == 0)
    }

    /// Reads the elements of the pixels in `lanes`. The others are arbitrary.
    #[inline(always)]
    pub fn load<T: Pod>(&self, quad: u64, lanes: u32) -> Result<[T; 4], Fault> {
        if let Some(window) = self.paired::<T>(quad)
            && let Some(top) = window.load::<[T; 2]>(self.base + quad)
            && let Some(bottom) = window.load::<[T; 2]>(self.address(quad, 2))
        {
            return Ok(bytemuck::cast([top, bottom]));
        }
        self.load_each(quad, lanes)
    }

    #[inline(always)]
    pub fn store<T: Pod>(&self, quad: u64, lanes: u32, elements: [T; 4]) -> Result<(), Fault> {
        let [top, bottom]: [[T; 2]; 2] = bytemuck::cast(elements);
        if lanes == 0xf
            && let Some(window) = self.paired::<T>(quad)
            && window.store(self.base + quad, top).is_some()
            && window.store(self.address(quad, 2), bottom).is_some()
        {
            return Ok(());
        }
        self.store_each(quad, lanes, [top, bottom])
    }

    #[cold]
    fn load_each<T: Pod>(&self, quad: u64, lanes: u32) -> Result<[T; 4], Fault> {
        let mut elements = [T::zeroed(); 4];
        for lane in set_bits((lanes & 0xf).into()) {
            let address = self.address(quad, lane);
            elements[lane] = match self.window.as_ref().and_then(|window| window.load(address)) {
                Some(element) => element,
                None => self.load_elsewhere(address)?,
            };
        }
        Ok(elements)
    }

    #[inline(never)]
    fn store_each<T: Pod>(&self, quad: u64, lanes: u32, rows: [[T; 2]; 2]) -> Result<(), Fault> {
        for lane in set_bits((lanes & 0xf).into()) {
            let (address, element) = (self.address(quad, lane), rows[lane / 2][lane % 2]);
            if self.window.as_ref().and_then(|window| window.store(address, element)).is_none() {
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
