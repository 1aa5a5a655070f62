//! The ray accelerator: `image_bvh_intersect_ray` and its 64-bit form.
//!
//! The formats of nodes, the box test, the sorting network and the pointer's flags are those of AMD's
//! own software model, `IntersectCommon.hlsl` in GPURT. The arithmetic of the triangle test is not
//! published. Ours is watertight, as silicon's is: see [`edge`].

use std::array::from_fn;

use scoria_sim_events::{Client, Transfer};
use scoria_sim_lanes::{Lanes, ballot, each, lanes_of, widen_half};
use scoria_sim_mem::{Fault, Places, Port};

type Vector = [f32; 3];

const NO_NODE: u32 = u32::MAX;
const MISS: [f32; 4] = [f32::INFINITY, 1.0, 0.0, 0.0];

/// One wave's execution of the instruction.
pub struct Rays<'a> {
    pub descriptor: [u32; 4],
    /// The node, the ray's extent, its origin, its direction and the inverse of that.
    pub address: &'a [&'a Lanes],
    /// The node's pointer has 64 bits.
    pub is_wide: bool,
    /// The direction and its inverse have 16 bits.
    pub a16: bool,
    /// The chip knows the pointer's flags, and more than one order of boxes.
    pub has_pointer_flags: bool,
    pub exec: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Stored,
    Nearest,
    Largest,
    Midpoint,
}

/// The RDNA 2 and 3 manuals, "Ray Tracing".
struct Descriptor {
    base: u64,
    /// The number of the last 64 bytes.
    last: u64,
    order: Order,
    growth: f32,
    returns_weights: bool,
    has_pointer_flags: bool,
}

impl Descriptor {
    fn decode(rays: &Rays) -> Result<Descriptor, Fault> {
        let words: u128 = bytemuck::cast(rays.descriptor);
        let field = |low: u32, bits: u32| (words >> low) as u64 & ((1 << bits) - 1);
        if field(124, 4) != 8 {
            return Err(Fault::illegal("a ray's descriptor does not have the type of a BVH"));
        }
        let order = match field(53, 2) {
            _ if field(63, 1) == 0 => Order::Stored,
            1 if rays.has_pointer_flags => Order::Largest,
            2 if rays.has_pointer_flags => Order::Midpoint,
            _ => Order::Nearest,
        };
        Ok(Descriptor {
            base: field(0, 40) << 8,
            last: field(64, 42),
            order,
            growth: 1.0 + field(55, 8) as f32 * (f32::EPSILON / 2.0),
            returns_weights: field(120, 1) != 0,
            has_pointer_flags: rays.has_pointer_flags && field(119, 1) != 0,
        })
    }
}

/// The top ten bits of a pointer.
#[derive(Clone, Copy)]
struct Flags(u64);

impl Flags {
    const SHIFT: u32 = 54;
    const FORCE_OPAQUE: u64 = 1;
    const FORCE_NOT_OPAQUE: u64 = 1 << 1;
    /// GPURT's model lacks it, but RADV relies on it.
    const NO_FACE_CULLING: u64 = 1 << 2;
    const FLIP_FACING: u64 = 1 << 3;
    const CULL_BACK: u64 = 1 << 4;
    const CULL_FRONT: u64 = 1 << 5;
    const CULL_OPAQUE: u64 = 1 << 6;
    const CULL_NOT_OPAQUE: u64 = 1 << 7;
    const SKIP_TRIANGLES: u64 = 1 << 8;
    const SKIP_AABBS: u64 = 1 << 9;

    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }

    /// `only` has a bit for each thing that all of a child is: opaque, not opaque, triangles, AABBs.
    fn cull(self, only: u32) -> bool {
        let [forced, forced_not] =
            [Self::FORCE_OPAQUE, Self::FORCE_NOT_OPAQUE].map(|f| self.has(f));
        (only & 1 != 0 || forced) && !forced_not && self.has(Self::CULL_OPAQUE)
            || (only & 2 != 0 || forced_not) && !forced && self.has(Self::CULL_NOT_OPAQUE)
            || only & 4 != 0 && self.has(Self::SKIP_TRIANGLES)
            || only & 8 != 0 && self.has(Self::SKIP_AABBS)
    }

    fn cull_triangle(self, is_front: bool, is_opaque: bool) -> bool {
        let is_opaque =
            self.has(Self::FORCE_OPAQUE) || is_opaque && !self.has(Self::FORCE_NOT_OPAQUE);
        let face = if is_front { Self::CULL_FRONT } else { Self::CULL_BACK };
        let opacity = if is_opaque { Self::CULL_OPAQUE } else { Self::CULL_NOT_OPAQUE };
        self.has(face) && !self.has(Self::NO_FACE_CULLING)
            || self.has(opacity | Self::SKIP_TRIANGLES)
    }
}

struct Ray {
    flags: Flags,
    extent: f32,
    origin: Vector,
    direction: Vector,
    inverse: Vector,
}

impl Rays<'_> {
    fn pointer(&self, lane: usize) -> u64 {
        let high = if self.is_wide { self.address[1][lane] } else { 0 };
        u64::from(high) << 32 | u64::from(self.address[0][lane])
    }

    fn ray(&self, lane: usize, flags: Flags) -> Ray {
        let rest = &self.address[1 + usize::from(self.is_wide)..];
        let float = |index: usize| f32::from_bits(rest[index][lane]);
        let [direction, inverse] = [0, 1].map(|which| {
            from_fn(|axis| {
                // RDNA 3 pairs each component with its inverse (LLVM's `SIISelLowering.cpp`).
                let half = if self.has_pointer_flags { 2 * axis + which } else { 3 * which + axis };
                match self.a16 {
                    true => widen_half(rest[4 + half / 2][lane] >> (half % 2 * 16) & 0xffff),
                    false => float(4 + 3 * which + axis),
                }
            })
        });
        Ray { flags, extent: float(0), origin: from_fn(|axis| float(1 + axis)), direction, inverse }
    }

    /// Gives four dwords for each active lane.
    pub fn intersect(&self, port: &mut Port, results: &mut [Lanes; 4]) -> Result<(), Fault> {
        let descriptor = Descriptor::decode(self)?;
        let flag_bits = if descriptor.has_pointer_flags { u64::MAX << Flags::SHIFT } else { 0 };
        let pointers = each(|lane| self.pointer(lane));
        let addresses =
            each(|lane| descriptor.base.wrapping_add((pointers[lane] & !flag_bits & !7) << 3));
        let of_kind = |kind| self.exec & ballot(|lane| pointers[lane] & 7 == kind);
        self.observe(port, &addresses, from_fn(|kind| of_kind(kind as u64)));
        for lane in lanes_of(self.exec) {
            let (pointer, address) = (pointers[lane], addresses[lane]);
            let ray = || self.ray(lane, Flags((pointer & flag_bits) >> Flags::SHIFT));
            let result = match pointer & 7 {
                // These are software's own, and are not read.
                6 | 7 => [NO_NODE; 4],
                _ if (pointer & !flag_bits) >> 3 > descriptor.last => {
                    let what = format!("the node {pointer:#x}, which is outside its descriptor");
                    return Err(Fault::unmodelled(what));
                }
                kind @ (0 | 1) => {
                    triangle(&descriptor, &ray(), &port.load(address)?, kind as usize)
                }
                4 => {
                    let node: [u32; 16] = port.load(address)?;
                    let half = |index: usize| node[4 + index / 2] >> (index % 2 * 16) & 0xffff;
                    let children = from_fn(|child| node[child]);
                    boxes(&descriptor, &ray(), children, &from_fn(|index| widen_half(half(index))))
                }
                5 => {
                    let (node, ray): ([u32; 32], _) = (port.load(address)?, ray());
                    let is_culled = |child: usize| ray.flags.cull(node[28] >> (8 * child));
                    let children = from_fn(|it| if is_culled(it) { NO_NODE } else { node[it] });
                    boxes(&descriptor, &ray, children, &from_fn(|it| f32::from_bits(node[4 + it])))
                }
                _ => return Err(Fault::unmodelled("the third or fourth triangle of a node")),
            };
            results.iter_mut().zip(result).for_each(|(row, dword)| row[lane] = dword);
        }
        Ok(())
    }

    /// Whole nodes are fetched, but only the parts that the result depends on must have been written.
    fn observe(&self, port: &mut Port, addresses: &Lanes<u64>, of_kind: [u64; 6]) {
        if !port.is_observed() && !port.is_watching() {
            return;
        }
        let [first, second, _, _, box16, box32] = of_kind;
        let mut places = Places::far(addresses);
        for (lanes, bytes) in [(first | second | box16, 64), (box32, 128)] {
            places.show(port, (Client::Wave, Transfer::Read), lanes, bytes);
        }
        let parts = [
            (first, 0, 36),
            (second, 12, 36),
            (first | second, 60, 4),
            (box16, 0, 64),
            (box32, 0, 112),
        ];
        for (lanes, start, bytes) in parts {
            places.base = start;
            places.note(port, lanes, bytes);
        }
    }
}

/// The children whose boxes the ray meets, in the descriptor's order.
fn boxes(descriptor: &Descriptor, ray: &Ray, children: [u32; 4], bounds: &[f32; 24]) -> [u32; 4] {
    let mut hits: [(u32, f32); 4] = from_fn(|child| {
        let (mut entry, mut exit) = (f32::NAN, f32::NAN);
        for axis in 0..3 {
            let [low, high] = [0, 3].map(|side| {
                (bounds[6 * child + side + axis] - ray.origin[axis]) * ray.inverse[axis]
            });
            let (near, far) = if ray.inverse[axis] >= 0.0 { (low, high) } else { (high, low) };
            // These pass over the NaN of a ray that lies in one of the box's planes.
            (entry, exit) = (entry.max(near), exit.min(far));
        }
        let (start, end) = (entry.max(0.0), exit.min(ray.extent));
        let is_hit = !entry.is_nan() && !exit.is_nan() && start <= end * descriptor.growth;
        let key = match descriptor.order {
            Order::Largest => start - end,
            Order::Midpoint => entry + exit,
            Order::Stored | Order::Nearest => start,
        };
        (if is_hit { children[child] } else { NO_NODE }, key)
    });
    if descriptor.order != Order::Stored {
        for (a, b) in [(0, 2), (1, 3), (0, 1), (2, 3), (1, 2)] {
            if hits[a].0 == NO_NODE || hits[b].0 != NO_NODE && hits[b].1 < hits[a].1 {
                hits.swap(a, b);
            }
        }
    }
    hits.map(|hit| hit.0)
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The weight of the corner opposite an edge, and a number whose sign tells on which side of the edge
/// the ray passes. Both change sign exactly when the edge is reversed. A ray that meets the edge counts as
/// turned a little, the same way for every edge, so it hits one of two neighbours.
fn edge(direction: [f64; 3], from: [f64; 3], to: [f64; 3]) -> (f64, f64) {
    let normal = cross(to, from);
    let weight = dot(direction, normal);
    (weight, [weight].into_iter().chain(normal).find(|&it| it != 0.0).unwrap_or(0.0))
}

/// The distance, 1 and two weights, all times a factor that is positive for a front face.
fn meet(ray: &Ray, corners: [Vector; 3]) -> Option<([f32; 2], [f32; 3])> {
    let [a, b, c] =
        corners.map(|corner| from_fn(|axis| f64::from(corner[axis] - ray.origin[axis])));
    let direction = ray.direction.map(f64::from);
    let edges = [(b, c), (c, a), (a, b)].map(|(from, to)| edge(direction, from, to));
    let factor: f64 = edges.iter().map(|it| it.0).sum();
    let distance = dot(a, cross(from_fn(|it| c[it] - a[it]), from_fn(|it| b[it] - a[it])));
    let is_hit = edges.iter().all(|it| it.1 * factor > 0.0) && distance * factor >= 0.0;
    is_hit.then(|| ([distance as f32, factor as f32], edges.map(|it| it.0 as f32)))
}

fn triangle(descriptor: &Descriptor, ray: &Ray, node: &[u32; 16], which: usize) -> [u32; 4] {
    let vertex = |index: usize| from_fn(|axis| f32::from_bits(node[3 * index + axis]));
    let control = node[15] >> (8 * which);
    let sign = if ray.flags.has(Flags::FLIP_FACING) { -1.0 } else { 1.0 };
    let hit = meet(ray, [[0, 1, 2], [1, 3, 2]][which].map(vertex))
        .map(|([distance, factor], weights)| {
            let weight = |shift: u32| weights[(control >> shift & 3) as usize % 3];
            [distance, factor, weight(0), weight(2)].map(|value| value * sign)
        })
        .filter(|hit| !ray.flags.cull_triangle(hit[1] >= 0.0, control & 0x80 != 0));
    let result = hit.unwrap_or(MISS).map(f32::to_bits);
    match descriptor.returns_weights {
        true => result,
        false => [result[0], result[1], node[15], hit.is_some().into()],
    }
}
