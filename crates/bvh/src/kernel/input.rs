//! Reading the application's primitives.

use std::array::from_fn;
use std::mem::offset_of;

use scoria_bvh_layout::OPAQUE;

use super::Build;
use super::bounds::{Bounds, Point};
use super::language::{Float, Long, Place, Uint};
use crate::scratch::Arguments;
use crate::{Channels, Geometry};

pub type Transform<'k> = [[Float<'k>; 4]; 3];

/// One primitive of one geometry.
#[derive(Clone, Copy)]
pub struct Primitive<'k> {
    geometry: Place<'k>,
    geometry_index: Uint<'k>,
    pub index: Uint<'k>,
}

/// The application's description of an instance.
pub struct Instance<'k> {
    pub transform: Transform<'k>,
    pub custom_index_and_mask: Uint<'k>,
    pub table_offset_and_flags: Uint<'k>,
    pub address: Long<'k>,
}

pub fn transform_of<'k>(dwords: &[Uint<'k>]) -> Transform<'k> {
    from_fn(|row| from_fn(|column| dwords[4 * row + column].as_float()))
}

fn geometry<'k>(it: &Build<'k>, index: Uint<'k>) -> Place<'k> {
    it.array(offset_of!(Arguments, geometries)).read_only().element::<Geometry>(index)
}

impl<'k> Primitive<'k> {
    pub fn new(it: &Build<'k>, geometry_index: Uint<'k>, index: Uint<'k>) -> Self {
        Primitive { geometry: geometry(it, geometry_index), geometry_index, index }
    }

    /// By its number among those of all geometries, which is less than the capacity.
    pub fn find(it: &Build<'k>, number: Uint<'k>) -> Self {
        let k = it.k;
        let first = |index| geometry(it, index).field(offset_of!(Geometry, first)).get();
        let (found, left) =
            (k.var::<u32>(0), k.var(k.argument(offset_of!(Arguments, geometry_count))));
        k.repeat(|| {
            k.leave_if(left.get().lt(2));
            let middle = found.get() + left.get() / 2;
            found.set(number.ge(first(middle)).select(middle, found.get()));
            left.set(left.get() - left.get() / 2);
        });
        Primitive::new(it, found.get(), number - first(found.get()))
    }

    fn get(self, field: usize) -> Uint<'k> {
        self.geometry.field(field).get()
    }

    /// The `geometry` of its leaf.
    pub fn geometry_word(self) -> Uint<'k> {
        self.geometry_index
            | self.get(offset_of!(Geometry, is_opaque)).ne(0).select::<u32>(OPAQUE, 0)
    }

    fn element(self, index: Uint<'k>) -> Long<'k> {
        let data = self.geometry.field(offset_of!(Geometry, data)).get_long();
        data + index.long() * self.get(offset_of!(Geometry, stride)).long()
    }

    pub fn aabb(self) -> Bounds<'k> {
        Bounds::from_dwords(&self.element(self.index).place().read_only().load::<6>())
    }

    pub fn instance(self) -> Instance<'k> {
        let (k, own) = (self.index.kernel(), self.element(self.index));
        let is_indirect = self.get(offset_of!(Geometry, index_bytes)).ne(0);
        let [address] = k.choose(is_indirect, || [own.place().read_only().get_long()], || [own]);
        let dwords = address.place().read_only().load::<16>();
        Instance {
            transform: transform_of(&dwords),
            custom_index_and_mask: dwords[12],
            table_offset_and_flags: dwords[13],
            address: dwords[14].join(dwords[15]),
        }
    }

    fn indices(self) -> [Uint<'k>; 3] {
        let (k, bytes) = (self.index.kernel(), self.get(offset_of!(Geometry, index_bytes)));
        let first =
            self.geometry.field(offset_of!(Geometry, indices)).get_long().place().read_only();
        let own = first.plus(self.index * 3 * bytes);
        let narrow = |bytes: u32| from_fn(|it| own.field(it * bytes as usize).get_narrow(bytes));
        let indexed = || {
            let short = || k.choose(bytes.eq(2), || narrow(2), || narrow(1));
            k.choose(bytes.eq(4), || own.load(), short)
        };
        k.choose(bytes.ne(0), indexed, || from_fn(|corner| self.index * 3 + corner as u32))
    }

    /// The coordinates of three vertices, one after the other.
    fn coordinates(self) -> [Float<'k>; 9] {
        let k = self.index.kernel();
        let [channels, bits, has_z] = self.geometry.field(offset_of!(Geometry, format)).load();
        let vertices = self.indices().map(|index| self.element(index).place().read_only());
        // Where there is no z, y is read again.
        let separate = |bytes: u32| {
            from_fn(|index| {
                let (vertex, axis) = (vertices[index / 3], index % 3);
                let channel = match axis {
                    2 => vertex.plus((has_z + 1) * bytes),
                    _ => vertex.field(axis * bytes as usize),
                };
                channel.get_narrow(bytes)
            })
        };
        let packed = || {
            let dwords = vertices.map(Place::get);
            from_fn(|index| (dwords[index / 3] >> (index as u32 % 3 * 10)) & 0x3ff)
        };
        let narrow = || {
            let short = || k.choose(bits.eq(8), || separate(1), packed);
            let raw: [_; 9] = k.choose(bits.eq(16), || separate(2), short);
            let is_signed = channels.eq(Channels::Snorm as u32);
            let unused = is_signed.select(k.constant(32u32) - bits, 0);
            let one = ((k.constant(1u32) << (bits - is_signed.uint())) - 1).to_float();
            let normalized = |raw: Uint<'k>| {
                ((raw << unused).signed_shr(unused).signed_to_float() / one).max(-1.0)
            };
            let is_float = channels.eq(Channels::Float as u32);
            k.choose(is_float, || raw.map(Uint::half_to_float), || raw.map(normalized))
        };
        let read = k.choose(bits.eq(32), || separate(4).map(Uint::as_float), narrow);
        from_fn(
            |index| if index % 3 == 2 { has_z.ne(0).select(read[index], 0.0) } else { read[index] },
        )
    }

    pub fn triangle(self) -> [Point<'k>; 3] {
        let (k, given) = (self.index.kernel(), self.coordinates());
        let address = self.geometry.field(offset_of!(Geometry, transform)).get_long();
        let transformed = || {
            let rows = transform_of(&address.place().read_only().load::<12>());
            from_fn(|index| {
                let (row, vertex) = (rows[index % 3], &given[index / 3 * 3..]);
                row[0] * vertex[0] + row[1] * vertex[1] + row[2] * vertex[2] + row[3]
            })
        };
        let all: [_; 9] = k.choose(address.ne(0), transformed, || given);
        from_fn(|corner| from_fn(|axis| all[3 * corner + axis]))
    }
}
