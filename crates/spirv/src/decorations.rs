//! The decorations that change what a shader does, gathered by id and by struct member.

use rustc_hash::FxHashMap;
use scoria_ir::{Access, Interpolation, Sampling};
use spirv::{BuiltIn, Decoration, FPRoundingMode, FunctionParameterAttribute, Op};

use crate::aliasing::Aliasing;
use crate::built_in::sampling_of;
use crate::error::{Category, Problem, Result};
use crate::reader::Reader;
use crate::words::{Id, Instruction};

const MAX_ALIGNMENT: u32 = 1 << 15;

#[derive(Clone, Copy, Default)]
pub struct Decorations {
    pub built_in: Option<BuiltIn>,
    pub location: Option<u32>,
    pub component: u32,
    pub index: u32,
    pub set: u32,
    pub binding: u32,
    pub spec_id: Option<u32>,
    pub offset: Option<u32>,
    /// Of an array, a pointer or a matrix member.
    pub stride: u32,
    pub row_major: bool,
    pub block: bool,
    pub buffer_block: bool,
    pub aliasing: Aliasing,
    pub access: Access,
    /// The id of the scope in which it is uniform, or 0 for a subgroup.
    pub uniform_scope: Option<Id>,
    pub interpolation: Interpolation,
    pub sampling: Sampling,
    /// An input has a value for each vertex, but is no array of them.
    pub hides_vertices: bool,
    pub patch: bool,
    pub per_primitive: bool,
    pub invariant: bool,
    pub no_contraction: bool,
    pub no_unsigned_wrap: bool,
    pub rounding: Option<FPRoundingMode>,
    pub fast_math: Option<u32>,
    pub stream: Option<u32>,
    pub xfb_buffer: Option<u32>,
    pub xfb_stride: Option<u32>,
    /// This and the next four are for kernels.
    pub alignment: u32,
    pub constant: bool,
    pub packed: bool,
    pub saturated: bool,
    /// A parameter points to a copy that is the function's own.
    pub by_value: bool,
    /// One that changes what an input or output means, in a way that the IR cannot say.
    pub unsupported: Option<Decoration>,
}

impl Decorations {
    /// Takes in a decoration and its operands.
    fn add(&mut self, words: &[u32]) -> Result<()> {
        let kind = *words.first().ok_or(Problem::Truncated)?;
        let operand = words.get(1).copied().ok_or(Problem::Truncated);
        let Some(kind) = Decoration::from_u32(kind) else { return Ok(()) };
        match kind {
            Decoration::BuiltIn => {
                self.built_in = Some(
                    BuiltIn::from_u32(operand?)
                        .ok_or(Problem::Missing(Category::BuiltIn, operand?))?,
                );
                self.sampling =
                    self.sampling.max(self.built_in.map_or(Sampling::Center, sampling_of));
            }
            Decoration::Location => self.location = Some(operand?),
            Decoration::Component => self.component = operand?,
            Decoration::Index => self.index = operand?,
            Decoration::DescriptorSet => self.set = operand?,
            Decoration::Binding => self.binding = operand?,
            Decoration::SpecId => self.spec_id = Some(operand?),
            Decoration::Offset => self.offset = Some(operand?),
            Decoration::ArrayStride | Decoration::MatrixStride => self.stride = operand?,
            Decoration::RowMajor => self.row_major = true,
            Decoration::Block => self.block = true,
            Decoration::BufferBlock => self.buffer_block = true,
            Decoration::Aliased => self.aliasing = Aliasing::Declared,
            Decoration::Restrict => self.aliasing = self.aliasing.max(Aliasing::Excluded),
            Decoration::NonWritable => self.access |= Access::READ_ONLY,
            Decoration::Coherent => self.access |= Access::COHERENT,
            Decoration::Volatile => self.access |= Access::COHERENT | Access::VOLATILE,
            Decoration::NonUniform => self.access |= Access::NON_UNIFORM,
            Decoration::Uniform => self.uniform_scope = Some(0),
            Decoration::UniformId => self.uniform_scope = Some(operand?),
            Decoration::Flat => self.interpolate(Interpolation::Flat),
            Decoration::PerVertexKHR => self.interpolate(Interpolation::PerVertex),
            Decoration::PerPrimitiveEXT => self.per_primitive = true,
            Decoration::NoPerspective => self.interpolate(Interpolation::NoPerspective),
            Decoration::Centroid => self.sampling = Sampling::Centroid,
            Decoration::Sample => self.sampling = Sampling::Sample,
            Decoration::Patch => self.patch = true,
            Decoration::Invariant => self.invariant = true,
            Decoration::NoContraction => self.no_contraction = true,
            Decoration::NoUnsignedWrap => self.no_unsigned_wrap = true,
            Decoration::FPRoundingMode => self.rounding = FPRoundingMode::from_u32(operand?),
            Decoration::FPFastMathMode => self.fast_math = Some(operand?),
            Decoration::Stream => self.stream = Some(operand?),
            Decoration::XfbBuffer => self.xfb_buffer = Some(operand?),
            Decoration::XfbStride => self.xfb_stride = Some(operand?),
            Decoration::Alignment => {
                self.alignment = 1 << (operand? | MAX_ALIGNMENT).trailing_zeros()
            }
            Decoration::Constant => self.constant = true,
            Decoration::CPacked => self.packed = true,
            Decoration::SaturatedConversion => self.saturated = true,
            Decoration::FuncParamAttr => match FunctionParameterAttribute::from_u32(operand?) {
                Some(FunctionParameterAttribute::NoAlias) => self.aliasing = Aliasing::Excluded,
                Some(FunctionParameterAttribute::NoWrite) => self.access |= Access::READ_ONLY,
                Some(FunctionParameterAttribute::ByVal) => self.by_value = true,
                _ => {}
            },
            Decoration::ExplicitInterpAMD => {
                self.interpolate(Interpolation::PerVertex);
                self.hides_vertices = true;
            }
            Decoration::PerViewNV
            | Decoration::PassthroughNV
            | Decoration::OverrideCoverageNV
            | Decoration::ViewportRelativeNV
            | Decoration::SecondaryViewportRelativeNV => self.unsupported = Some(kind),
            _ => {}
        }
        Ok(())
    }

    /// What holds for a parameter with these decorations. Its `Restrict` ends with its function.
    #[inline]
    pub fn widen(&self, argument: Aliasing) -> Aliasing {
        if self.aliasing == Aliasing::Declared { self.aliasing } else { argument }
    }

    /// Of two that are given, the one that interpolates less holds.
    fn interpolate(&mut self, new: Interpolation) {
        use Interpolation::*;
        if !matches!((self.interpolation, new), (PerVertex, _) | (Flat, NoPerspective)) {
            self.interpolation = new;
        }
    }
}

pub struct DecorationTable<'a> {
    /// For each id, its place in `sets`. Place 0 holds no decorations.
    places: Vec<u32>,
    member_places: FxHashMap<(Id, u32), u32>,
    sets: Vec<Decorations>,
    /// The `OpDecorate`s that are not in `groups` yet. Few modules have groups, so they wait here.
    seen: Vec<(Id, &'a [u32])>,
    groups: FxHashMap<Id, Vec<&'a [u32]>>,
    /// The strides and offsets that wait for a constant: the type, its member, the plain decoration, and the constant.
    layout_ids: Vec<(Id, Option<u32>, Decoration, Id)>,
}

impl<'a> DecorationTable<'a> {
    pub fn new(bound: usize) -> DecorationTable<'a> {
        DecorationTable {
            places: vec![0; bound],
            member_places: FxHashMap::default(),
            sets: vec![Decorations::default()],
            seen: Vec::new(),
            groups: FxHashMap::default(),
            layout_ids: Vec::new(),
        }
    }

    #[inline]
    pub fn of(&self, id: Id) -> &Decorations {
        &self.sets[self.places.get(id as usize).copied().unwrap_or(0) as usize]
    }

    pub fn of_member(&self, id: Id, member: u32) -> &Decorations {
        &self.sets[self.member_places.get(&(id, member)).copied().unwrap_or(0) as usize]
    }

    pub fn declare(&mut self, inst: Instruction<'a>) -> Result<()> {
        let id = inst.word(0)?;
        match inst.op {
            Op::MemberDecorate => self.add(id, Some(inst.word(1)?), inst.from(2)),
            Op::MemberDecorateIdEXT => self.add_with_id(id, Some(inst.word(1)?), inst.from(2)),
            Op::DecorateId => self.add_with_id(id, None, inst.from(1)),
            _ if inst.word(1)? == Decoration::RelaxedPrecision as u32 => Ok(()),
            _ => {
                self.seen.push((id, inst.from(1)));
                self.add(id, None, inst.from(1))
            }
        }
    }

    fn add_with_id(&mut self, id: Id, member: Option<u32>, words: &[u32]) -> Result<()> {
        let &[kind, operand, ..] = words else { return Err(Problem::Truncated) };
        let plain = match Decoration::from_u32(kind) {
            Some(Decoration::ArrayStrideIdEXT) => Decoration::ArrayStride,
            Some(Decoration::OffsetIdEXT) => Decoration::Offset,
            Some(Decoration::UniformId) => return self.add(id, member, words),
            _ => return Ok(()),
        };
        self.layout_ids.push((id, member, plain, operand));
        Ok(())
    }

    fn group(&mut self, id: Id) -> Vec<&'a [u32]> {
        for (target, words) in self.seen.drain(..) {
            self.groups.entry(target).or_default().push(words);
        }
        self.groups.get(&id).cloned().unwrap_or_default()
    }

    fn add(&mut self, id: Id, member: Option<u32>, words: &[u32]) -> Result<()> {
        let place = match member {
            Some(member) => self.member_places.entry((id, member)).or_default(),
            None => {
                self.places.get_mut(id as usize).ok_or(Problem::BadId(id, "below the bound"))?
            }
        };
        if *place == 0 {
            *place = self.sets.len() as u32;
            self.sets.push(Decorations::default());
        }
        self.sets[*place as usize].add(words)
    }
}

impl Reader<'_> {
    /// Only the types of heaps have these, and nothing asks for the size of those.
    pub fn apply_layout_ids(&mut self) -> Result<()> {
        for (id, member, plain, constant) in std::mem::take(&mut self.decorations.layout_ids) {
            self.decorations.add(id, member, &[plain as u32, self.constant(constant)?])?;
        }
        Ok(())
    }

    pub fn apply_group(&mut self, inst: Instruction<'_>) -> Result<()> {
        let group = self.decorations.group(inst.word(0)?);
        self.spend(group.len() * inst.word_count())?;
        let words_per_target = if inst.op == Op::GroupDecorate { 1 } else { 2 };
        for target in inst.from(1).chunks_exact(words_per_target) {
            for words in &group {
                self.decorations.add(target[0], target.get(1).copied(), words)?;
            }
        }
        Ok(())
    }
}
