//! The scenes.

use std::f32::consts::TAU;

use bytemuck::{Pod, Zeroable};
use fastrand::Rng;

use crate::mesh::{Mesh, Vector, add, scale};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Name {
    /// Smooth meshes and instances of them, near the origin. The builder was tuned on it
    Court,
    /// One mesh of hills, trunks and loose leaves, away from the origin
    Forest,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Material {
    pub color: Vector,
    /// The share of light that is mirrored, tinted as by a metal if it is over a half.
    pub gloss: f32,
}

pub struct Object {
    pub mesh: usize,
    pub transform: [[f32; 4]; 3],
    pub material: Material,
}

#[derive(Default)]
pub struct Scene {
    pub meshes: Vec<Mesh>,
    pub objects: Vec<Object>,
    pub eye: Vector,
    pub target: Vector,
}

impl Scene {
    fn add_mesh(&mut self, mesh: Mesh) -> usize {
        self.meshes.push(mesh);
        self.meshes.len() - 1
    }

    /// Scales a mesh, turns it about the vertical, and moves it.
    fn place(
        &mut self,
        mesh: usize,
        ([x, y, z], turn, at): (Vector, f32, Vector),
        (color, gloss): (Vector, f32),
    ) {
        let (sine, cosine) = turn.sin_cos();
        let transform = [
            [x * cosine, 0.0, z * sine, at[0]],
            [0.0, y, 0.0, at[1]],
            [-x * sine, 0.0, z * cosine, at[2]],
        ];
        self.objects.push(Object { mesh, transform, material: Material { color, gloss } });
    }
}

impl Name {
    pub fn scene(self) -> Scene {
        match self {
            Name::Court => court(),
            Name::Forest => forest(),
        }
    }
}

fn court() -> Scene {
    let mut scene = Scene { eye: [2.2, 2.5, 8.6], target: [0.0, 1.55, 0.0], ..Scene::default() };
    let (mut knot, mut column, mut random) = (Mesh::default(), Mesh::default(), Rng::with_seed(12));
    let path = |along: f32| {
        let ((sine, cosine), (lift, swing)) =
            ((2.0 * along * TAU).sin_cos(), (3.0 * along * TAU).sin_cos());
        [(1.05 + 0.45 * swing) * sine, (1.05 + 0.45 * swing) * cosine, 0.6 * lift]
    };
    let ribs = |around: f32, along: f32| 0.27 + 0.018 * ((5.0 * around + 20.0 * along) * TAU).sin();
    knot.add_tube([60, 720], [0.0, 0.0, 1.0], path, ribs);
    let flutes = |around: f32, up: f32| 0.36 - 0.05 * up - 0.03 * (9.0 * around * TAU).sin().abs();
    column.add_tube([144, 32], [1.0, 0.0, 0.0], |up| [0.0, 4.0 * up, 0.0], flutes);
    let [knot, column, ball, cube] =
        [knot, column, Mesh::sphere(56), Mesh::cube()].map(|it| scene.add_mesh(it));

    let stone = ([0.78, 0.72, 0.62], 0.0);
    scene.place(cube, ([400.0, 0.5, 400.0], 0.0, [0.0, -0.6, 0.0]), ([0.42, 0.36, 0.28], 0.0));
    for (x, z) in (-7..=7).flat_map(|x| (-7..=7).map(move |z| (x, z))) {
        let color = if (x + z) % 2 == 0 { [0.72, 0.7, 0.66] } else { [0.07, 0.08, 0.1] };
        scene.place(
            cube,
            ([0.54, 0.05, 0.54], 0.0, [1.1 * x as f32, -0.05, 1.1 * z as f32]),
            (color, 0.12),
        );
    }
    scene.place(cube, ([1.1, 0.12, 0.8], 0.2, [0.0, 0.12, 0.0]), stone);
    scene.place(knot, ([1.0; 3], 0.2, [0.0, 1.85, 0.0]), ([1.0, 0.66, 0.28], 0.9));
    for step in -5..=5 {
        let turn = step as f32 * 0.36;
        let at = |height| [-6.2 * turn.sin(), height, -6.2 * turn.cos()];
        scene.place(cube, ([0.48, 0.1, 0.48], turn, at(0.1)), stone);
        scene.place(column, ([1.0; 3], turn, at(0.2)), stone);
        scene.place(cube, ([0.45, 0.08, 0.45], turn, at(4.28)), stone);
        scene.place(cube, ([1.17, 0.22, 0.38], turn, at(4.58 + 0.002 * (step & 1) as f32)), stone);
    }
    scene.place(ball, ([0.85; 3], 0.0, [-3.0, 0.85, 0.9]), ([0.92, 0.94, 0.97], 1.0));
    scene.place(ball, ([0.7; 3], 0.0, [3.1, 0.7, 0.4]), ([0.7, 0.05, 0.03], 0.08));
    let colors = [[0.04, 0.25, 0.65], [0.85, 0.4, 0.04], [0.05, 0.45, 0.3], [0.8, 0.8, 0.75]];
    for index in 0..22 {
        let (turn, size) = (index as f32 / 22.0 * TAU, 0.13 + 0.14 * random.f32());
        let reach = [2.0, 4.3][index % 2] + 0.25 * random.f32();
        let gloss = if index % 5 == 0 { 0.95 } else { 0.08 };
        scene.place(
            ball,
            ([size; 3], 0.0, [reach * turn.cos(), size, reach * turn.sin()]),
            (colors[index / 2 % 4], gloss),
        );
    }
    scene
}

fn forest() -> Scene {
    const CORNER: Vector = [150.0, 20.0, -320.0];
    let ground = |x: f32, z: f32| {
        let wave = |octave: i32| {
            let (rate, phase) = (0.07 * 2.1f32.powi(octave), octave as f32);
            (rate * x + phase).sin() * (rate * z + 2.0 * phase).cos() * 0.2 / rate
        };
        add(CORNER, [x, (0..5).map(wave).sum(), z])
    };
    let mut mesh = Mesh::surface([170, 170], |u, v| ground(100.0 * u, 100.0 * v));
    let mut random = Rng::with_seed(5);
    let mut within = |size: f32| [(); 3].map(|()| (2.0 * random.f32() - 1.0) * size);
    for _ in 0..180 {
        let [x, size, z] = within(48.0);
        let (foot, lean) =
            (ground(x + 50.0, z + 50.0), add([0.0, 6.0 + size / 24.0, 0.0], within(0.8)));
        mesh.add_tube(
            [8, 6],
            [1.0, 0.0, 0.0],
            |up| add(foot, scale(lean, up)),
            |_, up| 0.3 - 0.2 * up,
        );
        for _ in 0..640 {
            let leaf = add(add(foot, lean), add(within(1.4), within(1.4)));
            mesh.add_triangle([(); 3].map(|()| add(leaf, within(0.35))));
        }
    }
    let (eye, target) = (add(ground(8.0, 6.0), [0.0, 13.0, 0.0]), ground(45.0, 45.0));
    let mut scene = Scene { eye, target, ..Scene::default() };
    let mesh = scene.add_mesh(mesh);
    scene.place(mesh, ([1.0; 3], 0.0, [0.0; 3]), ([0.3, 0.5, 0.2], 0.0));
    scene
}
