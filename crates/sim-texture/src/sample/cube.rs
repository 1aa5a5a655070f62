//! The geometry of a cube's faces.

/// For each face: its outward normal, and the directions in which s and t grow. Each is an axis
/// and a sign.
const FACES: [[(usize, f32); 3]; 6] = [
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, -1.0), (2, 1.0), (1, -1.0)],
    [(1, 1.0), (0, 1.0), (2, 1.0)],
    [(1, -1.0), (0, 1.0), (2, -1.0)],
    [(2, 1.0), (0, 1.0), (1, -1.0)],
    [(2, -1.0), (0, -1.0), (1, -1.0)],
];

/// From a face's normal, s and t to the cube's axes.
fn to_cube(face: u32, local: [f32; 3]) -> [f32; 3] {
    let mut point = [0.0; 3];
    for ((axis, sign), value) in FACES[face as usize].into_iter().zip(local) {
        point[axis] = sign * value;
    }
    point
}

fn to_face(face: u32, point: [f32; 3]) -> [f32; 3] {
    FACES[face as usize].map(|(axis, sign)| sign * point[axis])
}

/// Where the direction through a point of one face meets the plane of another. A face spans 0 to 1.
pub(super) fn reproject(from: u32, [s, t]: [f32; 2], onto: u32) -> [f32; 2] {
    let [normal, s, t] = to_face(onto, to_cube(from, [0.5, s - 0.5, t - 0.5]));
    [s, t].map(|value| 0.5 + 0.5 * value / normal.max(f32::EPSILON))
}

/// The face and texel that lie just over one edge of a face, where x or y is -1 or `size`.
pub(super) fn cross_edge(face: u32, texel: [i32; 2], size: u32) -> (u32, [u32; 2]) {
    // In half texels from the cube's centre. Folding over the edge brings the texel back onto the
    // surface, half a texel below the old face.
    let size = size as f32;
    let [s, t] = texel.map(|index| (2.0 * index as f32 + 1.0 - size).clamp(-size, size));
    let point = to_cube(face, [size - 1.0, s, t]);
    let onto = (0..6).find(|&other| to_face(other, point)[0] == size).unwrap_or(face);
    let [_, s, t] = to_face(onto, point);
    (onto, [s, t].map(|value| ((value + size - 1.0) / 2.0) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_lead_to_the_neighbouring_face() {
        assert_eq!(cross_edge(4, [8, 2], 8), (0, [0, 2]));
        assert_eq!(cross_edge(0, [1, -1], 8), (2, [7, 6]));
        assert_eq!(cross_edge(5, [0, 1], 1), (3, [0, 0]));
    }
}
