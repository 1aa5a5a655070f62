//! How the workgroups of a mesh shader are launched, which AMD calls fast launch.

use scoria_hw::regs::*;
use scoria_sim_mem::Fault;

use super::Limits;
use crate::geometry::MAX_THREADS;
use crate::registers::Registers;

#[derive(Clone, Copy)]
pub struct Mesh {
    pub threads: usize,
    /// The size of a workgroup that is part of a grid. `None` if each is one vertex of a draw.
    pub size: Option<[u32; 3]>,
    /// How many vertices and how many primitives it has room for.
    pub room: [usize; 2],
}

impl Mesh {
    /// `None` unless the draw has a mesh shader.
    #[inline]
    pub fn decode(registers: &Registers) -> Result<Option<Mesh>, Fault> {
        match registers.get::<VGT_SHADER_STAGES_EN>().gs_fast_launch() {
            0 => Ok(None),
            mode => Mesh::decode_mode(registers, mode).map(Some),
        }
    }

    fn decode_mode(registers: &Registers, mode: u32) -> Result<Mesh, Fault> {
        let stages = registers.get::<VGT_SHADER_STAGES_EN>();
        crate::refuse(&[(
            stages.hs_en() || stages.primgen_passthru_en() || !stages.primgen_en(),
            "fast launch for other shaders than mesh shaders",
        )])?;
        let vertices = registers.get::<GE_MAX_OUTPUT_PER_SUBGROUP>().max_verts_per_subgroup();
        let primitives = registers.get::<GE_NGG_SUBGRP_CNTL>().prim_amp_factor();
        let mesh = match mode {
            1 => Mesh::of_vertex(registers, [vertices, primitives])?,
            2 if registers.generation.features().mesh_grids => {
                Mesh::of_grid(registers, [vertices, primitives])
            }
            _ => return Err(Fault::illegal(format!("GS_FAST_LAUNCH is {mode}"))),
        };
        if !(1..=MAX_THREADS).contains(&mesh.threads) {
            return Err(Fault::hang(format!("a mesh workgroup of {} threads", mesh.threads)));
        }
        Ok(mesh)
    }

    /// RADV gives the threads as `MAX_VERT_OUT`, and LLPC as `PRIM_AMP_FACTOR`.
    fn of_vertex(registers: &Registers, room: [u32; 2]) -> Result<Mesh, Fault> {
        let limits = Limits::decode(registers);
        let is_points =
            registers.get::<VGT_PRIMITIVE_TYPE>().prim_type() == PrimitiveType::POINTLIST;
        crate::refuse(&[(
            (limits.vertices, limits.primitives) != (1, 1) || !is_points,
            "fast launch with other than one point for each subgroup",
        )])?;
        let threads = (registers.get::<VGT_GS_MAX_VERT_OUT>().max_vert_out())
            .max(registers.get::<GE_NGG_SUBGRP_CNTL>().thds_per_subgrp())
            .max(room[1]);
        Ok(Mesh { threads: threads as usize, size: None, room: room.map(|it| it as usize) })
    }

    fn of_grid(registers: &Registers, [vertices, primitives]: [u32; 2]) -> Mesh {
        let shape = registers.get::<SPI_SHADER_GS_MESHLET_DIM>();
        let room = registers.get::<SPI_SHADER_GS_MESHLET_EXP_ALLOC>();
        let last = [
            shape.meshlet_num_thread_x(),
            shape.meshlet_num_thread_y(),
            shape.meshlet_num_thread_z(),
        ];
        Mesh {
            threads: shape.meshlet_threadgroup_size() as usize + 1,
            size: Some(last.map(|last| last + 1)),
            room: [vertices.min(room.max_exp_verts()), primitives.min(room.max_exp_prims())]
                .map(|it| it as usize),
        }
    }
}
