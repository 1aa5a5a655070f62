//! Builds a scene and traces it, on whichever driver the loader gives.

use ash::vk::{self, BuildAccelerationStructureFlagsKHR as Flags};
use bytemuck::{Pod, Zeroable};
use scoria_harness::{Binding, Buffer, Build, Gpu, Instance, Pipeline};
use scoria_outside::compute_shader;
use scoria_screenshot::Picture;

use crate::mesh::Vector;
use crate::scene::{Material, Scene};

const DRAWN_SIZE: [u32; 2] = [768, 432];
const WORKGROUP_SIDE: u32 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Object {
    material: Material,
    first_triangle: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct View {
    eye: Vector,
    target: Vector,
    size: [u32; 2],
    sample: u32,
    bounces: u32,
}

pub struct Levels<'gpu> {
    bottoms: Vec<Build<'gpu>>,
    top: Build<'gpu>,
}

impl<'gpu> Levels<'gpu> {
    pub fn plan(gpu: &'gpu Gpu, scene: &Scene, flags: Flags) -> Levels<'gpu> {
        let geometries =
            scene.meshes.iter().map(|it| gpu.triangles(&it.vertices, Some(&it.triangles)));
        let bottoms: Vec<_> = geometries.map(|it| gpu.plan_build(&[it], flags)).collect();
        let instances: Vec<_> = (scene.objects.iter())
            .map(|it| Instance {
                transform: it.transform,
                ..Instance::at(bottoms[it.mesh].structure.address, [0.0; 3])
            })
            .collect();
        Levels { top: gpu.plan_build(&[gpu.instances(&instances)], flags), bottoms }
    }

    pub fn build(&self, gpu: &Gpu) {
        gpu.run(|commands| {
            commands.build(&self.bottoms.iter().collect::<Vec<_>>());
            commands.barrier();
            commands.build(&[&self.top]);
        });
    }

    pub fn update(&mut self, gpu: &Gpu) {
        let all = self.bottoms.iter_mut().chain([&mut self.top]);
        all.for_each(|build| build.source = Some(build.structure.handle));
        self.build(gpu);
    }

    pub fn compacted_bytes(&self, gpu: &Gpu) -> u64 {
        let kind = vk::QueryType::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR;
        self.bottoms.iter().chain([&self.top]).map(|it| gpu.property(&it.structure, kind)).sum()
    }
}

pub struct Tracer<'gpu> {
    gpu: &'gpu Gpu,
    pipeline: Pipeline,
    sums: Buffer<'gpu>,
    view: View,
}

impl<'gpu> Tracer<'gpu> {
    /// The sides of `size` are multiples of 8.
    pub fn new(gpu: &'gpu Gpu, scene: &Scene, levels: &Levels, size: [u32; 2]) -> Tracer<'gpu> {
        let (mut triangles, mut normals, mut firsts) = (Vec::new(), Vec::new(), Vec::new());
        for mesh in &scene.meshes {
            firsts.push(triangles.len() as u32);
            triangles.extend(
                mesh.triangles.iter().map(|it| it.map(|index| index + normals.len() as u32)),
            );
            normals.extend(mesh.normals());
        }
        let objects: Vec<_> = scene
            .objects
            .iter()
            .map(|it| Object { material: it.material, first_triangle: firsts[it.mesh] })
            .collect();
        let zeros = vec![[0f32; 3]; (size[0] * size[1]) as usize];
        use bytemuck::cast_slice as bytes;
        let buffers = [bytes(&objects), bytes(&triangles), bytes(&normals), bytes(&zeros)].map(
            |it: &[u8]| {
                let buffer = gpu.ray_buffer(it.len());
                buffer.write(it);
                buffer
            },
        );
        let mut bindings = vec![Binding::Structure(levels.top.structure.handle)];
        bindings.extend(buffers.iter().map(Binding::Storage));
        let pipeline = gpu.compute_pipeline(&compute_shader(include_str!("paths.comp")), &bindings);
        let [.., sums] = buffers;
        Tracer {
            gpu,
            pipeline,
            sums,
            view: View { eye: scene.eye, target: scene.target, size, sample: 0, bounces: 0 },
        }
    }

    pub fn add_sample(&mut self, bounces: u32) {
        let [x, y] = self.view.size.map(|side| side / WORKGROUP_SIDE);
        self.gpu.run(|commands| {
            commands.push(&self.pipeline, &[View { bounces, ..self.view }]);
            commands.dispatch(&self.pipeline, [x, y, 1]);
        });
        self.view.sample += 1;
    }

    pub fn picture(&self) -> Picture {
        let encode = |sum: f32| {
            let light = 1.5 * sum / self.view.sample as f32;
            (255.0 * (1.0 - (-light).exp()).powf(1.0 / 1.9)).round() as u8
        };
        let pixels = self.sums.read::<Vector>().into_iter().map(|sums| sums.map(encode));
        Picture { size: self.view.size.map(|side| side as u16), pixels: pixels.collect() }
    }
}

pub fn draw(scene: &Scene, samples: u32) -> Picture {
    let gpu = &Gpu::open_with(false);
    let levels = Levels::plan(gpu, scene, Flags::PREFER_FAST_TRACE);
    levels.build(gpu);
    let mut tracer = Tracer::new(gpu, scene, &levels, DRAWN_SIZE);
    (0..samples).for_each(|_| tracer.add_sample(4));
    tracer.picture()
}
