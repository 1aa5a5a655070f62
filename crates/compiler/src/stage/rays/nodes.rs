//! Reading the leaves of an acceleration structure, whose layout [`scoria_bvh_layout`] gives.

use std::mem::offset_of;

use scoria_bvh_layout::{
    GEOMETRY_INDEX_MASK, Header, Instance, Triangles, control, kind, parent_offset, pointer,
};
use scoria_ir::{Builder, RayProperty, Type, Value, Values};

use crate::amd;

/// Addresses have 48 bits, and the bits above repeat the last.
const ADDRESS_BITS: u32 = 48;
pub const LOW_24_BITS: u64 = (1 << 24) - 1;
pub const INSTANCE_MASK_SHIFT: u64 = 24;

pub fn has_bits(b: &mut Builder, value: Value, bits: u32) -> Value {
    let masked = b.and_imm(value, bits.into());
    b.ine_imm(masked, 0)
}

/// The [`pointer::base`] of a structure.
pub fn base(b: &mut Builder, address: Value) -> Value {
    let shifted = b.ushr_imm(address, 3);
    b.and_imm(shifted, pointer::BASE_MASK)
}

pub fn node_pointer(b: &mut Builder, base: Value, id: Value) -> Value {
    let id = b.resize_unsigned(Type::B64, id);
    b.iadd(base, id)
}

/// Where the node is that a pointer names.
pub fn address(b: &mut Builder, pointer: Value) -> Value {
    let (low, high) = (b.low(pointer), b.high(pointer));
    let (back, zero, bits) = (b.u32(32 - 3), b.u32(0), b.u32(ADDRESS_BITS - 32));
    let (above, plain) = (b.funnel_shift(high, low, back), b.and_imm(low, (!kind::MASK).into()));
    let (low, high) = (b.shl_imm(plain, 3), b.ibitfield(above, zero, bits));
    b.pack(low, high)
}

/// Takes a point, or else a direction, through three rows of four floats.
pub fn transform(
    b: &mut Builder,
    rows: &[Value],
    [x, y, z]: [Value; 3],
    is_point: bool,
) -> [Value; 3] {
    let rows = rows.as_chunks::<4>().0;
    let first = [0, 1, 2].map(|at| {
        if is_point { b.ffma(rows[at][0], x, rows[at][3]) } else { b.fmul(rows[at][0], x) }
    });
    let second = [0, 1, 2].map(|at| b.ffma(rows[at][1], y, first[at]));
    [0, 1, 2].map(|at| b.ffma(rows[at][2], z, second[at]))
}

fn dwords(b: &mut Builder, address: Value, offset: usize, count: u32) -> Values {
    let offset = b.u32(offset as u32);
    let loaded = amd::load_constant(b, Type::vector(32, count), address, offset);
    b.components(loaded)
}

/// The box that holds a node, or `NO_NODE` for the root.
pub fn parent(b: &mut Builder, base: Value, id: Value) -> Value {
    let structure = address(b, base);
    let table = dwords(b, structure, offset_of!(Header, parents), 1)[0];
    let index = b.ushr_imm(id, kind::MASK.count_ones().into());
    let within = b.imul_imm(index, parent_offset(kind::MASK + 1).into());
    let offset = b.iadd_no_wrap(table, within);
    amd::load_constant(b, Type::B32, structure, offset)
}

/// A box or a triangle, by its pointer.
#[derive(Clone, Copy)]
pub struct Leaf(pub Value);

impl Leaf {
    /// The geometry's index with its flag, and the primitive's index.
    pub fn indices(self, b: &mut Builder) -> [Value; 2] {
        const { assert!(offset_of!(Triangles, primitives) == offset_of!(Triangles, geometry) + 4) };
        let (address, is_second) = (address(b, self.0), self.is_second(b));
        let loaded = dwords(b, address, offset_of!(Triangles, geometry), 3);
        [loaded[0], b.select(is_second, loaded[2], loaded[1])]
    }

    pub fn geometry_index(self, b: &mut Builder) -> Value {
        let geometry = self.indices(b)[0];
        b.and_imm(geometry, GEOMETRY_INDEX_MASK.into())
    }

    /// The other triangle of a node, for its second.
    pub fn first_of_pair(self, b: &mut Builder) -> Leaf {
        let (low, high) = (b.low(self.0), b.high(self.0));
        let low = b.xor_imm(low, kind::SECOND_TRIANGLE.into());
        Leaf(b.pack(low, high))
    }

    fn is_second(self, b: &mut Builder) -> Value {
        let low = b.low(self.0);
        has_bits(b, low, kind::SECOND_TRIANGLE)
    }

    /// One of the application's three vertices.
    fn vertex(self, b: &mut Builder, vertex: u8) -> Values {
        let (address, is_second) = (address(b, self.0), self.is_second(b));
        let both = dwords(b, address, offset_of!(Triangles, control), 1)[0];
        let second = b.ushr_imm(both, control::BITS.into());
        let own = b.select(is_second, second, both);
        let width = control::CORNER_MASK.count_ones();
        let [one, two] = [control::VERTEX_1_SHIFT, control::VERTEX_2_SHIFT]
            .map(|shift| b.ubitfield_imm(own, shift, width));
        let (all, others) = (b.u32(3), b.iadd(one, two));
        let corner = [b.isub(all, others), one, two][usize::from(vertex)];
        let [first, second] = Triangles::CORNERS.map(|corners| {
            b.u32(corners.iter().rev().fold(0, |bits, &it| bits << width | it as u32))
        });
        let (table, at) = (b.select(is_second, second, first), b.imul_imm(corner, width.into()));
        let width = b.u32(width);
        let stored = b.ubitfield(table, at, width);
        let offset = b.imul_imm(stored, size_of::<[f32; 3]>() as u64);
        let loaded = amd::load_constant(b, Type::vector(32, 3), address, offset);
        b.components(loaded)
    }
}

/// An instance, by its address.
#[derive(Clone, Copy)]
pub struct Placement(pub Value);

impl Placement {
    pub fn of(b: &mut Builder, top_base: Value, id: Value) -> Placement {
        let pointer = node_pointer(b, top_base, id);
        Placement(address(b, pointer))
    }

    /// The rows that take a ray into the object's space. Then the two halves of the bottom level's base with its flags, the
    /// custom index with the mask, and the offset in the table with the flags.
    pub fn entrance(self, b: &mut Builder) -> (Values, Values) {
        const { assert!(offset_of!(Instance, base) == offset_of!(Instance, world_to_object) + 48) };
        let all = dwords(b, self.0, offset_of!(Instance, world_to_object), 16);
        (all[..12].into(), all[12..].into())
    }

    pub fn table_offset(self, b: &mut Builder) -> Value {
        self.low_bits(b, offset_of!(Instance, table_offset_and_flags))
    }

    fn low_bits(self, b: &mut Builder, field: usize) -> Value {
        let packed = dwords(b, self.0, field, 1)[0];
        b.and_imm(packed, LOW_24_BITS)
    }

    fn row(self, b: &mut Builder, transform: usize, row: usize) -> Values {
        dwords(b, self.0, transform + row * size_of::<[f32; 4]>(), 4)
    }

    fn localise(self, b: &mut Builder, given: [Value; 3], is_point: bool) -> [Value; 3] {
        let rows: Values = (0..3)
            .flat_map(|row| self.row(b, offset_of!(Instance, world_to_object), row))
            .collect();
        transform(b, &rows, given, is_point)
    }
}

/// A ray in the world, and where it has hit.
pub struct Meeting {
    pub origin: [Value; 3],
    pub direction: [Value; 3],
    pub instance: Placement,
    pub leaf: Leaf,
}

impl Meeting {
    /// Any property that follows from these alone.
    pub fn property(&self, b: &mut Builder, property: RayProperty, component: u8) -> Value {
        use RayProperty::*;
        let Meeting { origin, direction, instance, leaf } = *self;
        let (axis, column) = (usize::from(component % 3), component / 3);
        let mut element = |transform| instance.row(b, transform, axis)[usize::from(column % 4)];
        match property {
            WorldOrigin => origin[axis],
            WorldDirection => direction[axis],
            ObjectToWorld => element(offset_of!(Instance, object_to_world)),
            WorldToObject => element(offset_of!(Instance, world_to_object)),
            ObjectOrigin => instance.localise(b, origin, true)[axis],
            ObjectDirection => instance.localise(b, direction, false)[axis],
            InstanceIndex => dwords(b, instance.0, offset_of!(Instance, index), 1)[0],
            CustomIndex => instance.low_bits(b, offset_of!(Instance, custom_index_and_mask)),
            TableOffset => instance.table_offset(b),
            GeometryIndex => leaf.geometry_index(b),
            PrimitiveIndex => leaf.indices(b)[1],
            Vertices => leaf.vertex(b, column % 3)[axis],
            _ => b.undef(Type::B32),
        }
    }
}
