//! Meshes from formulas.

use std::array::from_fn;
use std::f32::consts::{PI, TAU};

pub type Vector = [f32; 3];

pub fn add(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[axis] + b[axis])
}

pub fn scale(a: Vector, factor: f32) -> Vector {
    a.map(|it| it * factor)
}

fn subtract(a: Vector, b: Vector) -> Vector {
    add(a, scale(b, -1.0))
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

fn unit(a: Vector) -> Vector {
    scale(a, a.iter().map(|it| it * it).sum::<f32>().max(1e-30).sqrt().recip())
}

#[derive(Default)]
pub struct Mesh {
    pub vertices: Vec<Vector>,
    pub triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// Adds a surface whose two parameters go from 0 to 1.
    pub fn add_surface(&mut self, [columns, rows]: [u32; 2], point: impl Fn(f32, f32) -> Vector) {
        let first = self.vertices.len() as u32;
        for (row, column) in (0..=rows).flat_map(|row| (0..=columns).map(move |it| (row, it))) {
            self.vertices.push(point(column as f32 / columns as f32, row as f32 / rows as f32));
            if row < rows && column < columns {
                let at = first + row * (columns + 1) + column;
                let above = at + columns + 1;
                self.triangles.extend([[at, at + 1, above], [at + 1, above + 1, above]]);
            }
        }
    }

    pub fn surface(cells: [u32; 2], point: impl Fn(f32, f32) -> Vector) -> Mesh {
        let mut mesh = Mesh::default();
        mesh.add_surface(cells, point);
        mesh
    }

    /// Adds a tube along a curve that is nowhere parallel to `aside`.
    pub fn add_tube(
        &mut self,
        cells: [u32; 2],
        aside: Vector,
        centre: impl Fn(f32) -> Vector,
        radius: impl Fn(f32, f32) -> f32,
    ) {
        self.add_surface(cells, |around, along| {
            let tangent = unit(subtract(centre(along + 1e-3), centre(along - 1e-3)));
            let side = unit(cross(tangent, aside));
            let (sine, cosine) = (around * TAU).sin_cos();
            let outward = add(scale(side, cosine), scale(cross(tangent, side), sine));
            add(centre(along), scale(outward, radius(around, along)))
        });
    }

    pub fn add_triangle(&mut self, corners: [Vector; 3]) {
        self.triangles.push(from_fn(|corner| (self.vertices.len() + corner) as u32));
        self.vertices.extend(corners);
    }

    pub fn sphere(rows: u32) -> Mesh {
        Mesh::surface([2 * rows, rows], |around, down| {
            let ((sine, cosine), (ring, height)) =
                ((around * TAU).sin_cos(), (down * PI).sin_cos());
            [ring * cosine, height, ring * sine]
        })
    }

    /// From -1 to 1, with flat faces.
    pub fn cube() -> Mesh {
        let mut mesh = Mesh::default();
        for (turn, side) in (0..3).flat_map(|turn| [(turn, -1.0), (turn, 1.0)]) {
            mesh.add_surface([1, 1], |u, v| {
                from_fn(|axis| [2.0 * u - 1.0, 2.0 * v - 1.0, side][(axis + turn) % 3])
            });
        }
        mesh
    }

    /// For each vertex, the sum over its triangles.
    pub fn normals(&self) -> Vec<Vector> {
        let mut normals = vec![[0.0; 3]; self.vertices.len()];
        for triangle in &self.triangles {
            let [a, b, c] = triangle.map(|index| self.vertices[index as usize]);
            let normal = cross(subtract(b, a), subtract(c, a));
            triangle
                .iter()
                .for_each(|&at| normals[at as usize] = add(normals[at as usize], normal));
        }
        normals.into_iter().map(unit).collect()
    }
}
