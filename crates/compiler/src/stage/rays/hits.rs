//! The locals in which a traversal keeps what it has met.

use scoria_ir::{Builder, Found, Local, Type, Value};

use super::nodes::Leaf;

/// An element of a local.
#[derive(Clone, Copy)]
pub struct Cell {
    pub local: Local,
    pub index: Value,
}

impl Cell {
    pub fn new(b: &mut Builder, ty: Type) -> Cell {
        Cell { local: b.local(ty, 1), index: b.u32(0) }
    }

    pub fn get(self, b: &mut Builder) -> Value {
        b.load_local(self.local, self.index)
    }

    pub fn set(self, b: &mut Builder, value: Value) {
        b.store_local(self.local, self.index, value);
    }

    pub fn put(self, b: &mut Builder, number: u32) {
        let value = b.u32(number);
        self.set(b, value);
    }

    pub fn is(self, b: &mut Builder, number: u32) -> Value {
        let value = self.get(b);
        b.ieq_imm(value, number.into())
    }
}

/// Gives the next cell of some state.
pub type Cells<'a> = &'a mut dyn FnMut(Type) -> Cell;

/// A leaf that the ray meets, and that its flags do not cull.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub found: Found,
    pub is_opaque: Value,
    /// The id of the instance.
    pub instance: Value,
    /// Its offset in the table of hit groups, in the low 24 bits.
    pub groups: Value,
    pub leaf: Leaf,
    /// A box lies before any triangle, and has no kind and no weights.
    pub t: Value,
    pub kind: Value,
    pub weights: [Value; 2],
}

/// A hit that is kept, apart from its distance.
#[derive(Clone, Copy)]
pub struct Hit {
    pub found: Cell,
    pub instance: Cell,
    pub leaf: Cell,
    pub kind: Cell,
    pub weights: [Cell; 2],
}

impl Hit {
    pub fn new(cell: Cells<'_>) -> Hit {
        let [found, instance, kind, weights @ ..] = [(); 5].map(|()| cell(Type::B32));
        Hit { found, instance, leaf: cell(Type::B64), kind, weights }
    }

    fn cells(&self) -> [Cell; 6] {
        [self.found, self.instance, self.leaf, self.kind, self.weights[0], self.weights[1]]
    }

    /// Every cell is written, so that none seems to live on from an earlier ray.
    pub fn clear(&self, b: &mut Builder) {
        for cell in self.cells() {
            let undefined = b.undef(b.locals[cell.local.0 as usize].ty);
            cell.set(b, undefined);
        }
        self.found.put(b, Found::Nothing as u32);
    }

    pub fn record(&self, b: &mut Builder, candidate: &Candidate) {
        let Candidate { found, instance, leaf, kind, weights: [u, v], .. } = *candidate;
        let values = [b.u32(found as u32), instance, leaf.0, kind, u, v];
        self.cells().into_iter().zip(values).for_each(|(cell, value)| cell.set(b, value));
    }

    pub fn copy_from(&self, b: &mut Builder, other: &Hit) {
        for (to, from) in self.cells().into_iter().zip(other.cells()) {
            let value = from.get(b);
            to.set(b, value);
        }
    }
}

/// The candidate that waits for a shader to judge it, if any.
#[derive(Clone, Copy)]
pub struct Held {
    pub hit: Hit,
    pub t: Cell,
    pub is_opaque: Cell,
    groups: Cell,
}

impl Held {
    pub fn new(cell: Cells<'_>) -> Held {
        let [t, is_opaque, groups] = [(); 3].map(|()| cell(Type::B32));
        Held { hit: Hit::new(cell), t, is_opaque, groups }
    }

    pub fn clear(&self, b: &mut Builder) {
        let undefined = b.undef(Type::B32);
        self.hit.clear(b);
        [self.t, self.is_opaque, self.groups].iter().for_each(|cell| cell.set(b, undefined));
    }

    pub fn is_empty(&self, b: &mut Builder) -> Value {
        self.hit.found.is(b, Found::Nothing as u32)
    }

    pub fn hold(&self, b: &mut Builder, candidate: &Candidate) {
        let is_opaque = b.bool_to_int(Type::B32, candidate.is_opaque);
        self.hit.record(b, candidate);
        self.t.set(b, candidate.t);
        self.is_opaque.set(b, is_opaque);
        self.groups.set(b, candidate.groups);
    }

    /// What is held, which is known to be of this kind.
    pub fn get(&self, b: &mut Builder, found: Found) -> Candidate {
        Candidate {
            found,
            is_opaque: self.is_opaque.is(b, 1),
            instance: self.hit.instance.get(b),
            groups: self.groups.get(b),
            leaf: Leaf(self.hit.leaf.get(b)),
            t: self.t.get(b),
            kind: self.hit.kind.get(b),
            weights: self.hit.weights.map(|cell| cell.get(b)),
        }
    }
}
