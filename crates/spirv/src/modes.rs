//! Entry points and their execution modes.

use scoria_ir::{DepthLayout, Flags, Interlock, Primitive, QuadShape, Spacing, Stage, Type};
use spirv::{ExecutionMode, ExecutionModel, Op};

use crate::error::{Category, Problem, Result, ensure};
use crate::reader::{Reader, fast_math_flags};
use crate::words::{Id, Instruction};

/// Past what any device offers, and small enough that products of these stay far from overflow.
const MAX_COUNT: usize = 1 << 12;

pub fn stage(model: u32) -> Option<Stage> {
    Some(match ExecutionModel::from_u32(model)? {
        ExecutionModel::Vertex => Stage::Vertex,
        ExecutionModel::TessellationControl => Stage::TessControl,
        ExecutionModel::TessellationEvaluation => Stage::TessEval,
        ExecutionModel::Geometry => Stage::Geometry,
        ExecutionModel::TaskEXT => Stage::Task,
        ExecutionModel::MeshEXT => Stage::Mesh,
        ExecutionModel::Fragment => Stage::Fragment,
        ExecutionModel::RayGenerationKHR => Stage::RayGeneration,
        ExecutionModel::IntersectionKHR => Stage::Intersection,
        ExecutionModel::AnyHitKHR => Stage::AnyHit,
        ExecutionModel::ClosestHitKHR => Stage::ClosestHit,
        ExecutionModel::MissKHR => Stage::Miss,
        ExecutionModel::CallableKHR => Stage::Callable,
        ExecutionModel::GLCompute => Stage::Compute,
        _ => return None,
    })
}

/// The entry point being read.
#[derive(Default)]
pub struct Entry<'a> {
    pub function: Id,
    pub interface: &'a [Id],
    /// From the constants decorated `WorkgroupSize`, which override the mode.
    pub workgroup_sizes: Vec<[u32; 3]>,
    pub transform_feedback: bool,
    /// A fragment shader's gathers take their level from derivatives, as AMD's extension has it.
    pub gathers_find_level: bool,
    /// Kept until the constants that they name have been read.
    modes: Vec<Instruction<'a>>,
    float_flags: [Flags; 3],
}

impl Entry<'_> {
    pub fn float_flags(&self, scalar: Type) -> Flags {
        self.float_flags[width_index(scalar.bits())]
    }

    pub fn set_float_flags(&mut self, flags: Flags) {
        self.float_flags = [flags; 3];
    }

    /// What feeds an invariant output is known only once the whole shader has been read, so until then
    /// all arithmetic is built as if it did.
    pub fn note_invariant_output(&mut self) {
        self.float_flags.iter_mut().for_each(|flags| *flags |= Flags::INVARIANT);
    }
}

pub fn width_index(bits: u32) -> usize {
    (bits as usize / 32).min(2)
}

impl<'a> Reader<'a> {
    pub fn declare_entry(&mut self, inst: Instruction<'a>) -> Result<()> {
        if inst.op == Op::EntryPoint {
            let (name, interface) = inst.string(2)?;
            if stage(inst.word(0)?) == Some(self.options.stage)
                && name == self.options.entry_point.as_bytes()
            {
                (self.entry.function, self.entry.interface) = (inst.word(1)?, interface);
            }
        } else if inst.word(0)? == self.entry.function {
            // Specialization constants convert with the shader's rounding, so it must be known before them.
            if inst.word(1)? == ExecutionMode::RoundingModeRTZ as u32 {
                self.apply_mode(ExecutionMode::RoundingModeRTZ, inst)?;
            }
            self.entry.modes.push(inst);
        }
        Ok(())
    }

    pub fn apply_modes(&mut self) -> Result<()> {
        ensure(self.entry.function != 0, Problem::NoEntryPoint)?;
        self.shader.geometry.invocations = (self.shader.stage == Stage::Geometry).into();
        // With no promise about the depth or the stencil that it writes, a shader must take the early
        // tests as final. With one, the late tests alone give the same result.
        let has = |modes: std::ops::RangeInclusive<ExecutionMode>| {
            let numbers = *modes.start() as u32..=*modes.end() as u32;
            self.entry.modes.iter().any(|inst| inst.word(1).is_ok_and(|it| numbers.contains(&it)))
        };
        self.shader.fragment.early_tests = has(ExecutionMode::EarlyAndLateFragmentTestsAMD
            ..=ExecutionMode::EarlyAndLateFragmentTestsAMD)
            && !has(ExecutionMode::DepthGreater..=ExecutionMode::DepthUnchanged)
            && !has(
                ExecutionMode::StencilRefUnchangedFrontAMD..=ExecutionMode::StencilRefLessBackAMD
            );
        for inst in std::mem::take(&mut self.entry.modes) {
            let mode = ExecutionMode::from_u32(inst.word(1)?);
            self.apply_mode(
                mode.ok_or(Problem::Missing(Category::ExecutionMode, inst.word(1)?))?,
                inst,
            )?;
        }
        for (flags, controls) in self.entry.float_flags.iter_mut().zip(self.shader.float_controls) {
            flags.set(Flags::FLUSHES, controls.preserve_denormals == Some(false));
            flags.set(Flags::UNFOLDED, controls.round_toward_zero == Some(true));
        }
        self.shader.whole_workgroups = self.shader.stage.has_workgroups();
        // A module that was linked from several has a constant from each, and its own agrees with the mode.
        let sizes = &self.entry.workgroup_sizes;
        if let (true, Some(&size)) = (self.shader.stage.has_workgroups(), sizes.last())
            && !self.shader.workgroup_size.is_some_and(|own| sizes.contains(&own))
        {
            self.shader.workgroup_size = Some(size);
        }
        let lanes = self.shader.invocations().unwrap_or(1);
        ensure(lanes != 0, Problem::Invalid("the workgroup is empty"))?;
        ensure(lanes as usize <= MAX_COUNT, Problem::Limit("invocations in a workgroup", MAX_COUNT))
    }

    fn apply_mode(&mut self, mode: ExecutionMode, inst: Instruction<'_>) -> Result<()> {
        use ExecutionMode::*;
        let count = inst.word(2).and_then(|count| {
            ensure(
                count as usize <= MAX_COUNT,
                Problem::Limit("vertices or invocations", MAX_COUNT),
            )
            .map(|()| count)
        });
        let width = inst.word(2).map(width_index);
        let shader = &mut self.shader;
        let is_geometry = matches!(shader.stage, Stage::Geometry | Stage::Mesh);
        match mode {
            LocalSize => {
                shader.workgroup_size = Some([inst.word(2)?, inst.word(3)?, inst.word(4)?])
            }
            LocalSizeId => {
                let [_, _, x, y, z] = inst.words()?;
                self.shader.workgroup_size =
                    Some([self.constant(x)?, self.constant(y)?, self.constant(z)?]);
            }
            EarlyFragmentTests => shader.fragment.early_tests = true,
            PostDepthCoverage => shader.fragment.post_depth_coverage = true,
            RequireFullQuadsKHR | MaximallyReconvergesKHR => {
                shader.fragment.whole_quads = shader.stage == Stage::Fragment;
            }
            DepthGreater => shader.fragment.depth_layout = DepthLayout::Greater,
            DepthLess => shader.fragment.depth_layout = DepthLayout::Less,
            DepthUnchanged => shader.fragment.depth_layout = DepthLayout::Unchanged,
            Invocations => shader.geometry.invocations = count?.max(1),
            InputPoints => shader.geometry.input = Primitive::Points,
            InputLines => shader.geometry.input = Primitive::Lines,
            InputLinesAdjacency => shader.geometry.input = Primitive::LinesAdjacency,
            Triangles if is_geometry => shader.geometry.input = Primitive::Triangles,
            InputTrianglesAdjacency => shader.geometry.input = Primitive::TrianglesAdjacency,
            OutputPoints => shader.geometry.output = Primitive::Points,
            OutputLineStrip => shader.geometry.output = Primitive::LineStrip,
            OutputTriangleStrip => shader.geometry.output = Primitive::TriangleStrip,
            OutputLinesEXT => shader.geometry.output = Primitive::Lines,
            OutputTrianglesEXT => shader.geometry.output = Primitive::Triangles,
            OutputPrimitivesEXT => shader.geometry.max_primitives = count?,
            OutputVertices if is_geometry => shader.geometry.max_vertices = count?,
            OutputVertices => shader.tessellation.output_vertices = Some(count?),
            Triangles => shader.tessellation.domain = Some(Primitive::Triangles),
            Quads => shader.tessellation.domain = Some(Primitive::Quads),
            Isolines => shader.tessellation.domain = Some(Primitive::Isolines),
            SpacingEqual => shader.tessellation.spacing = Some(Spacing::Equal),
            SpacingFractionalEven => shader.tessellation.spacing = Some(Spacing::FractionalEven),
            SpacingFractionalOdd => shader.tessellation.spacing = Some(Spacing::FractionalOdd),
            VertexOrderCw | VertexOrderCcw => {
                shader.tessellation.clockwise = Some(mode == VertexOrderCw)
            }
            PointMode => shader.tessellation.point_mode = true,
            Xfb => self.entry.transform_feedback = true,
            DenormPreserve | DenormFlushToZero => {
                shader.float_controls[width?].preserve_denormals = Some(mode == DenormPreserve);
            }
            RoundingModeRTE | RoundingModeRTZ => {
                shader.float_controls[width?].round_toward_zero = Some(mode == RoundingModeRTZ);
            }
            SignedZeroInfNanPreserve => self.entry.float_flags[width?] |= Flags::SPECIAL_VALUES,
            FPFastMathDefault => {
                let [_, _, ty, mask] = inst.words()?;
                let width = width_index(self.shape(self.ty(ty)?)?.scalar.bits());
                self.entry.float_flags[width] |= fast_math_flags(self.constant(mask)?);
            }
            DerivativeGroupQuadsKHR => shader.quad_shape = Some(QuadShape::Square),
            DerivativeGroupLinearKHR => shader.quad_shape = Some(QuadShape::Row),
            // Sections that may run in any order run in that of their primitives too.
            PixelInterlockOrderedEXT | PixelInterlockUnorderedEXT => {
                shader.fragment.interlock = Some(Interlock::Pixel)
            }
            SampleInterlockOrderedEXT | SampleInterlockUnorderedEXT => {
                shader.fragment.interlock = Some(Interlock::Sample)
            }
            ShadingRateInterlockOrderedEXT | ShadingRateInterlockUnorderedEXT => {
                return Err(Problem::Missing(Category::ExecutionMode, mode as u32));
            }
            // The rest are hints, or ask for what always holds here.
            _ => {}
        }
        Ok(())
    }
}
