//! Axis-aligned boxes in a kernel. An empty one is NaN, which a union passes over and no ray hits.

use std::array::from_fn;

use super::language::{Bool, Float, Kernel, Uint};

pub type Point<'k> = [Float<'k>; 3];

#[derive(Clone, Copy)]
pub struct Bounds<'k> {
    pub low: Point<'k>,
    pub high: Point<'k>,
}

impl<'k> Bounds<'k> {
    pub fn empty(k: &'k Kernel) -> Self {
        Bounds::of_point([k.constant(f32::NAN); 3])
    }

    pub fn of_point(point: Point<'k>) -> Self {
        Bounds { low: point, high: point }
    }

    pub fn of_points(points: &[Point<'k>]) -> Self {
        points
            .iter()
            .copied()
            .map(Bounds::of_point)
            .reduce(Bounds::union)
            .expect("there is a point")
    }

    /// From the first six.
    pub fn from_dwords(dwords: &[Uint<'k>]) -> Self {
        let [low, high] = [0, 3].map(|first| from_fn(|axis| dwords[first + axis].as_float()));
        Bounds { low, high }
    }

    pub fn dwords(self) -> [Uint<'k>; 6] {
        from_fn(|index| [self.low, self.high][index / 3][index % 3].bits())
    }

    pub fn union(self, other: Self) -> Self {
        Bounds {
            low: from_fn(|axis| self.low[axis].min(other.low[axis])),
            high: from_fn(|axis| self.high[axis].max(other.high[axis])),
        }
    }

    pub fn or_else(self, condition: Bool<'k>, other: Self) -> Self {
        let (own, other) = (self.dwords(), other.dwords());
        Bounds::from_dwords(&from_fn::<_, 6, _>(|index| condition.select(other[index], own[index])))
    }

    /// With infinities, RDNA 3 can return garbage when it sorts boxes by size (RADV's `encode.comp`).
    pub fn finite(self) -> Self {
        let [low, high] =
            [self.low, self.high].map(|corner| corner.map(|it| it.max(f32::MIN).min(f32::MAX)));
        Bounds { low, high }
    }

    pub fn centre(self) -> Point<'k> {
        from_fn(|axis| self.low[axis] * 0.5 + self.high[axis] * 0.5)
    }

    pub fn extent(self) -> Point<'k> {
        from_fn(|axis| self.high[axis] - self.low[axis])
    }

    pub fn area(self) -> Float<'k> {
        area(self.extent())
    }
}

/// Half the surface of a box, to which the share of rays that hit it is proportional.
pub fn area<'k>([x, y, z]: Point<'k>) -> Float<'k> {
    x * (y + z) + y * z
}
