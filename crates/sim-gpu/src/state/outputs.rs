//! What the last geometry stage puts out, and where each input of the pixel shader comes from.

use scoria_hw::bitfield::Bits;
use scoria_hw::chip::Card;
use scoria_hw::regs::*;
use scoria_sim_events::Targets;
use scoria_sim_mem::{Fault, Port};
use scoria_sim_shader::{Attribute, ExportTarget};

use crate::geometry::{Output, pack_halves};
use crate::pixel::{self, Backend, SurfaceCache};
use crate::raster::{RateCoding, Setup};
use crate::registers::Registers;

/// Set in `SPI_PS_INPUT_CNTL.OFFSET`: a constant or, with `FLAT_SHADE`, each vertex's own value.
const NOT_INTERPOLATED: u32 = 0x20;

/// What the context registers say of everything after the geometry shaders.
pub struct Pipeline {
    /// `None` when nothing is rasterised.
    pub raster: Option<(Output, Backend)>,
    extras: [u32; 3],
}

pub struct Outputs {
    /// The targets of the position, the vector of point size and indices, and the two of distances.
    pub positions: [Option<ExportTarget>; 4],
    /// Each with whether a point's coordinates take its place.
    pub inputs: Vec<(Input, bool)>,
    /// Those coordinates, across which I and J run from 0 to 1.
    pub sprite: Attribute,
    /// A primitive's export has a second channel, whose layer and viewport count unless a vertex has them.
    pub payload: Option<Payload>,
    pub has_vertex_rates: bool,
    pub rate_coding: RateCoding,
    /// The pixel shader can tell in which order the chip takes a triangle's vertices.
    pub shows_order: bool,
}

#[derive(Clone, Copy)]
pub struct Payload {
    pub layer: Option<Bits>,
    pub viewport: Option<Bits>,
}

/// How an input is made from a parameter, which is given by its number.
#[derive(Clone, Copy)]
pub enum Input {
    Constant([f32; 4]),
    /// The shader gets the three vertices' own values, in the order that I and J have.
    Vertices(u8),
    /// The same in the order of the draw.
    VerticesAsDrawn(u8),
    /// From the primitive's thread.
    Primitive(u8),
    /// From the provoking vertex.
    Flat(u8),
    Smooth(u8),
    /// Each channel is two floats of 16 bits.
    SmoothHalves(u8),
}

impl Pipeline {
    pub fn decode(
        registers: &Registers,
        card: &Card,
        surfaces: &mut SurfaceCache,
        port: &Port,
    ) -> Result<Pipeline, Fault> {
        let extras = Pipeline::extras(registers);
        if registers.get::<PA_CL_CLIP_CNTL>().dx_rasterization_kill() {
            return Ok(Pipeline { raster: None, extras });
        }
        let backend = Backend::new(pixel::State::decode(registers, card.chip)?, surfaces, port)?;
        let outputs = Outputs::decode(registers, backend.runs_shader())?;
        Ok(Pipeline {
            raster: Some((Output::new(Setup::decode(registers)?, outputs), backend)),
            extras,
        })
    }

    /// The fields that it depends on besides those of context registers.
    #[inline]
    fn extras(registers: &Registers) -> [u32; 3] {
        [
            registers.get::<GE_VRS_RATE>().0,
            registers.get::<SPI_SHADER_PGM_RSRC1_PS>().load_provoking_vtx().into(),
            registers.get::<SPI_SHADER_PGM_RSRC2_PS>().load_collision_waveid().into(),
        ]
    }

    /// Whether it still holds, given that no context register has changed.
    #[inline]
    pub fn suits(&self, registers: &Registers) -> bool {
        self.extras == Pipeline::extras(registers)
    }

    pub fn targets(&self) -> Targets {
        self.raster.as_ref().map_or_else(Targets::default, |(_, backend)| backend.targets)
    }
}

/// How many parameters there is room for: those of a vertex, and then those of a primitive.
pub(super) fn parameter_count(registers: &Registers) -> u32 {
    let config = registers.get::<SPI_VS_OUT_CONFIG>();
    if config.no_pc_export() {
        0
    } else {
        config.vs_export_count() + 1 + config.prim_export_count()
    }
}

impl Outputs {
    fn decode(registers: &Registers, has_pixel_shader: bool) -> Result<Outputs, Fault> {
        let control = registers.get::<PA_CL_VS_OUT_CNTL>();
        crate::refuse(&[
            (control.use_vtx_edge_flag(), "edge flags"),
            (control.use_vtx_kill_flag(), "vertex kill flags"),
            (control.use_vtx_line_width(), "line widths from the shader"),
        ])?;
        let vectors = [
            true,
            control.vs_out_misc_vec_ena(),
            control.vs_out_ccdist0_vec_ena(),
            control.vs_out_ccdist1_vec_ena(),
        ];
        let formats = registers.get::<SPI_SHADER_POS_FORMAT>();
        let expected = vectors
            .iter()
            .filter(|&&is_on| is_on)
            .fold(0, |formats, _| formats << 4 | PositionFormat::SPI_SHADER_4COMP.0);
        if formats.0 != expected {
            return Err(Fault::hang(format!(
                "SPI_SHADER_POS_FORMAT {formats:?} does not suit PA_CL_VS_OUT_CNTL {control:?}"
            )));
        }
        // The vectors that are enabled take the position targets in order, with no gaps.
        let mut targets = (0..).map(ExportTarget::Position);
        let counts = registers.get::<SPI_PS_IN_CONTROL>();
        let inputs =
            if has_pixel_shader { counts.num_interp() + counts.num_prim_interp() } else { 0 };
        let inputs: Vec<_> = (0..inputs.min(32)).map(|index| input(registers, index)).collect();
        let is_explicit = |input| matches!(input, Input::Vertices(_) | Input::VerticesAsDrawn(_));
        Ok(Outputs {
            payload: registers
                .get::<VGT_DRAW_PAYLOAD_CNTL>()
                .en_prim_payload()
                .then(|| payload(registers)),
            has_vertex_rates: control.use_vtx_vrs_rate(),
            rate_coding: RateCoding::of(registers.generation),
            shows_order: has_pixel_shader
                && registers.get::<SPI_SHADER_PGM_RSRC1_PS>().load_provoking_vtx()
                || inputs.iter().any(|&(input, _)| is_explicit(input)),
            positions: vectors.map(|is_on| is_on.then(|| targets.next()).flatten()),
            inputs,
            sprite: sprite(registers.get()),
        })
    }
}

/// The fields are those of Mesa's `ms_prim_exp_arg_ch2`.
fn payload(registers: &Registers) -> Payload {
    let control = registers.get::<PA_CL_VS_OUT_CNTL>();
    let layer = if registers.generation.features().mesh_grids {
        Bits::new(0, 12)
    } else {
        Bits::new(17, 19)
    };
    Payload {
        layer: (!control.use_vtx_render_target_indx()).then_some(layer),
        viewport: (!control.use_vtx_viewport_indx()).then_some(Bits::new(20, 23)),
    }
}

fn input(registers: &Registers, index: u32) -> (Input, bool) {
    let control = registers.at::<SPI_PS_INPUT_CNTL>(index as usize);
    let interpolation = registers.get::<SPI_INTERP_CONTROL_0>();
    let parameter = (control.offset() & !NOT_INTERPOLATED) as u8;
    let is_flat = control.flat_shade() && interpolation.flat_shade_ena();
    let is_per_primitive = control.prim_attr(registers.generation)
        || index >= registers.get::<SPI_PS_IN_CONTROL>().num_interp();
    let input = match (control.offset() & NOT_INTERPOLATED != 0, is_flat) {
        (true, false) => Input::Constant(default_value(control)),
        _ if u32::from(parameter) >= parameter_count(registers) => Input::Constant([0.0; 4]),
        (true, true) if control.rotate_pc_ptr() => Input::VerticesAsDrawn(parameter),
        (true, true) => Input::Vertices(parameter),
        _ if is_per_primitive => Input::Primitive(parameter),
        (false, true) => Input::Flat(parameter),
        (false, false) if control.fp16_interp_mode() => Input::SmoothHalves(parameter),
        (false, false) => Input::Smooth(parameter),
    };
    (input, control.pt_sprite_tex() && interpolation.pnt_sprite_ena())
}

fn default_value(input: SPI_PS_INPUT_CNTL) -> [f32; 4] {
    let [color, alpha] = [input.default_val() >> 1, input.default_val() & 1].map(|bit| bit as f32);
    let value = [color, color, color, alpha];
    if input.fp16_interp_mode() { value.map(|x| pack_halves([x; 2])) } else { value }
}

fn sprite(control: SPI_INTERP_CONTROL_0) -> Attribute {
    let selects = [
        control.pnt_sprite_ovrd_x(),
        control.pnt_sprite_ovrd_y(),
        control.pnt_sprite_ovrd_z(),
        control.pnt_sprite_ovrd_w(),
    ];
    let channels = selects.map(|select| match select {
        SpriteSelect::SEL_1 => [1.0, 0.0, 0.0],
        SpriteSelect::SEL_S => [0.0, 1.0, 0.0],
        SpriteSelect::SEL_T if control.pnt_sprite_top_1() => [1.0, 0.0, -1.0],
        SpriteSelect::SEL_T => [0.0, 0.0, 1.0],
        _ => [0.0; 3],
    });
    [0, 1, 2].map(|term| channels.map(|channel| channel[term]))
}
