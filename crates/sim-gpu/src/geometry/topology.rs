//! Which vertices of a run make up each primitive.

use scoria_hw::regs::PrimitiveType;
use scoria_sim_mem::Fault;

use crate::raster::Kind;

/// The most vertices that a primitive other than a patch has.
pub const MAX_VERTICES: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Topology {
    primitive: PrimitiveType,
    /// Strips and fans are ordered so that the provoking vertex comes first, or with this, last.
    provoking_last: bool,
    /// Vertices in a primitive, adjacent ones included.
    pub vertices: usize,
    /// How many more vertices each further primitive takes.
    step: u32,
    pub kind: Kind,
}

impl Topology {
    pub fn new(primitive: PrimitiveType, provoking_last: bool) -> Result<Topology, Fault> {
        let (vertices, step, kind) = match primitive {
            PrimitiveType::POINTLIST => (1, 1, Kind::Point),
            PrimitiveType::LINELIST => (2, 2, Kind::Line),
            PrimitiveType::LINESTRIP | PrimitiveType::LINELOOP => (2, 1, Kind::Line),
            PrimitiveType::LINELIST_ADJ => (4, 4, Kind::Line),
            PrimitiveType::LINESTRIP_ADJ => (4, 1, Kind::Line),
            PrimitiveType::TRILIST => (3, 3, Kind::Triangle),
            PrimitiveType::TRISTRIP | PrimitiveType::TRIFAN | PrimitiveType::POLYGON => {
                (3, 1, Kind::Triangle)
            }
            PrimitiveType::QUADLIST => (3, 4, Kind::Triangle),
            PrimitiveType::QUADSTRIP => (3, 2, Kind::Triangle),
            PrimitiveType::TRILIST_ADJ => (6, 6, Kind::Triangle),
            PrimitiveType::TRISTRIP_ADJ => (6, 2, Kind::Triangle),
            PrimitiveType::RECTLIST => (3, 3, Kind::Rectangle),
            _ => return Err(Fault::unmodelled(format!("primitive type {primitive:?}"))),
        };
        Ok(Topology { primitive, provoking_last, vertices, step, kind })
    }

    /// How many whole primitives a run of `length` vertices holds. A quad is two.
    pub fn count(&self, length: u32) -> u32 {
        let of_size = |size| length.checked_sub(size).map_or(0, |rest| rest / self.step + 1);
        match self.primitive {
            PrimitiveType::QUADLIST | PrimitiveType::QUADSTRIP => of_size(4).saturating_mul(2),
            PrimitiveType::LINELOOP if length > 1 => length,
            _ => of_size(self.vertices as u32),
        }
    }

    /// Whether the next primitive has another id. The triangles of a quad or a polygon share one.
    #[inline]
    pub fn is_last_with_its_id(&self, index: u32, count: u32) -> bool {
        match self.primitive {
            PrimitiveType::QUADLIST | PrimitiveType::QUADSTRIP => index % 2 == 1,
            PrimitiveType::POLYGON => index + 1 == count,
            _ => true,
        }
    }

    /// The positions in the run of primitive `index`, of `count`.
    #[inline(always)]
    pub fn primitive(&self, index: u32, count: u32) -> [u32; MAX_VERTICES] {
        let first = index.wrapping_mul(self.step);
        let is_odd = index % 2 == 1;
        let triangle = |[a, b, c]: [u32; 3]| [a, b, c, 0, 0, 0];
        let half = |halves: [[u32; 3]; 2]| {
            triangle(halves[usize::from(is_odd)].map(|corner| index / 2 * self.step + corner))
        };
        match (self.primitive, self.provoking_last) {
            (PrimitiveType::QUADLIST, false) => half([[0, 1, 2], [0, 2, 3]]),
            (PrimitiveType::QUADLIST, true) => half([[0, 1, 3], [1, 2, 3]]),
            (PrimitiveType::QUADSTRIP, false) => half([[0, 1, 3], [0, 3, 2]]),
            (PrimitiveType::QUADSTRIP, true) => half([[0, 1, 3], [2, 0, 3]]),
            (PrimitiveType::LINELOOP, _) => triangle([first, (first + 1) % count, 0]),
            (PrimitiveType::TRISTRIP, false) if is_odd => triangle([first, first + 2, first + 1]),
            (PrimitiveType::TRISTRIP, true) if is_odd => triangle([first + 1, first, first + 2]),
            (PrimitiveType::TRIFAN, false) | (PrimitiveType::POLYGON, true) => {
                triangle([first + 1, first + 2, 0])
            }
            (PrimitiveType::TRIFAN, true) | (PrimitiveType::POLYGON, false) => {
                triangle([0, first + 1, first + 2])
            }
            (PrimitiveType::TRISTRIP_ADJ, provoking_last) => {
                let before = if index == 0 { 1 } else { first - 2 };
                let after = first + if index + 1 == count { 5 } else { 6 };
                match (is_odd, provoking_last) {
                    (false, _) => [first, before, first + 2, after, first + 4, first + 3],
                    (true, false) => [first, first + 3, first + 4, after, first + 2, before],
                    (true, true) => [first + 2, before, first, first + 3, first + 4, after],
                }
            }
            _ => std::array::from_fn(|offset| first.wrapping_add(offset as u32)),
        }
    }

    /// Which of a primitive's vertices the shaders get: the first, the step and how many. Only a
    /// geometry shader sees the adjacent ones.
    pub fn shown(&self, has_geometry_shader: bool) -> [usize; 3] {
        match self.vertices {
            4 if !has_geometry_shader => [1, 1, 2],
            6 if !has_geometry_shader => [0, 2, 3],
            count => [0, 1, count],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn primitives(primitive: PrimitiveType, provoking_last: bool, length: u32) -> Vec<Vec<u32>> {
        let topology = Topology::new(primitive, provoking_last).unwrap();
        let count = topology.count(length);
        (0..count).map(|i| topology.primitive(i, count)[..topology.vertices].to_vec()).collect()
    }

    #[test]
    fn a_strip_keeps_its_winding_and_its_provoking_vertex() {
        assert_eq!(primitives(PrimitiveType::TRISTRIP, false, 4), [[0, 1, 2], [1, 3, 2]]);
        assert_eq!(primitives(PrimitiveType::TRISTRIP, true, 4), [[0, 1, 2], [2, 1, 3]]);
    }

    #[test]
    fn the_ends_of_a_strip_with_adjacency_are_special() {
        assert_eq!(
            primitives(PrimitiveType::TRISTRIP_ADJ, false, 9),
            [[0, 1, 2, 6, 4, 3], [2, 5, 6, 7, 4, 0]]
        );
    }

    #[test]
    fn both_halves_of_a_quad_have_its_provoking_vertex() {
        assert_eq!(primitives(PrimitiveType::QUADLIST, true, 7), [[0, 1, 3], [1, 2, 3]]);
        assert_eq!(primitives(PrimitiveType::QUADSTRIP, false, 6)[2..], [[2, 3, 5], [2, 5, 4]]);
    }

    #[test]
    fn a_loop_closes() {
        assert_eq!(primitives(PrimitiveType::LINELOOP, false, 3), [[0, 1], [1, 2], [2, 0]]);
    }

    #[test]
    fn an_incomplete_primitive_is_dropped() {
        assert_eq!(primitives(PrimitiveType::TRILIST, false, 5), [[0, 1, 2]]);
        assert!(primitives(PrimitiveType::LINESTRIP, false, 1).is_empty());
    }
}
