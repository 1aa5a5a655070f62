//! The argument layout of each hardware stage.
//!
//! Which registers a wave starts with depends on what it reads: user data is packed, some system
//! values follow it, and a pixel shader's VGPRs close up around those that are switched off. What a
//! shader reads is known only once it is lowered and its dead code is gone. So lowering reads
//! arguments under provisional numbers, and [`Arguments::assign`] then renumbers those that
//! survived. Only what must be known beforehand is planned: which values get a register at all.

use scoria_ir::{Body, Builder, Inst, Io, Memory, Op, Slot, Space, Stage, Type, Value};
use smallvec::SmallVec;

use super::{ngg, vertex};
use crate::abi::{ArgumentLayout, File};
use crate::amd::{self, Intrinsic};
use crate::backend::ScratchArguments;
use crate::{CompilerOptions, HwStage, Part, PixelInput, SystemValues, UserData, UserSgpr};

/// Provisional numbers. Those below both are real registers.
const FIRST_TRAILING: u32 = 0x100;
const FIRST_USER: u32 = 0x200;

const MERGED_SCRATCH_OFFSET: u32 = 5;
/// Lowering reads a vertex's inputs where NGG has them. In the VS stage they start at v0, and the
/// off-chip offset follows the user data.
pub(super) const FIRST_VERTEX_VGPR: u32 = 5;
const NGG_OFFCHIP_SGPR: u32 = 4;
/// The arguments of a kernel, and the hidden ones after them, are push constants.
const MAX_PUSH_CONSTANT_BYTES: u64 = 8192;
/// When push constants need a pointer anyway, so many of their dwords still get registers.
const PARTLY_INLINED_DWORDS: usize = 8;

/// A system SGPR that follows the user data, in the hardware's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trailing {
    WorkgroupX,
    WorkgroupY,
    WorkgroupZ,
    /// Has the wave's index in its workgroup.
    WorkgroupInfo,
    /// Tells where in LDS a pixel wave's parameters are. It is always there.
    PrimitiveMask,
    /// Tells which earlier waves a pixel wave overlaps.
    Collision,
    /// Two bits for each quad: the corner of its triangle that provokes.
    ProvokingCorners,
    /// Has the wave's stream, and how many of its vertices transform feedback has room for.
    StreamoutConfig,
    /// The number of the wave's first vertex, counted from the buffers' offsets.
    StreamoutIndex,
    /// The offset of each transform feedback buffer, in dwords.
    Buffer0,
    Buffer1,
    Buffer2,
    Buffer3,
    /// The offset of the wave's patches in the off-chip ring.
    OffchipOffset,
}

impl Trailing {
    /// Those that a stage must ask for by name.
    const REQUESTS: [(Trailing, SystemValues); 11] = [
        (Trailing::WorkgroupX, SystemValues::WORKGROUP_X),
        (Trailing::WorkgroupY, SystemValues::WORKGROUP_Y),
        (Trailing::WorkgroupZ, SystemValues::WORKGROUP_Z),
        (Trailing::WorkgroupInfo, SystemValues::WORKGROUP_INFO),
        (Trailing::Collision, SystemValues::COLLISION),
        (Trailing::ProvokingCorners, SystemValues::PROVOKING_CORNERS),
        (Trailing::StreamoutConfig, SystemValues::STREAMOUT),
        (Trailing::Buffer0, SystemValues::STREAMOUT_OFFSET_0),
        (Trailing::Buffer1, SystemValues::STREAMOUT_OFFSET_1),
        (Trailing::Buffer2, SystemValues::STREAMOUT_OFFSET_2),
        (Trailing::Buffer3, SystemValues::STREAMOUT_OFFSET_3),
    ];
}

/// What may be read, and how.
pub(crate) struct Arguments {
    stage: HwStage,
    /// The first shader is a tessellation evaluation shader.
    is_evaluation: bool,
    /// A prolog runs first, and must find what it reads in the same registers behind every shader.
    pub has_prolog: bool,
    address_high: u32,
    /// The shader is given the scratch ring's address and its wave's offset, to set scratch up.
    sets_up_scratch: bool,
    /// How many VGPRs the hardware writes, whatever is read.
    least_vgprs: u32,
    /// The local ids that v0 holds besides the first.
    packed_ids: SystemValues,
    /// The number under which the first of the next is read.
    first_user: u32,
    /// The values that get a register if they are read.
    in_registers: SmallVec<[UserData; 32]>,
    /// The values that are loaded from the spill table.
    spilled: Vec<UserData>,
}

/// The registers that a lowered shader starts with.
pub(crate) struct Assigned {
    pub layout: ArgumentLayout,
    pub scratch: Option<ScratchArguments>,
    pub user_data: Vec<UserSgpr>,
    pub spilled: Vec<UserData>,
    pub user_sgprs: u32,
    pub system_values: SystemValues,
}

impl Arguments {
    pub fn plan(stage: HwStage, parts: &[Part<'_>], options: &CompilerOptions) -> Arguments {
        use UserData::*;
        let mut demand = Demand::default();
        parts.iter().for_each(|&part| demand.add(part));
        let features = options.card.generation().features();
        let sets_up_scratch = !features.scratch_base_registers;
        // A merged stage has the ring's address before its user data.
        let scratch: &[_] =
            if sets_up_scratch && !stage.is_merged() { &[ScratchLo, ScratchHi] } else { &[] };
        let mut in_registers = SmallVec::from_slice(scratch);
        in_registers.extend_from_slice(match (stage, parts[0].shader.stage) {
            (HwStage::Compute, _) if demand.workgroup_count => {
                &[WorkgroupCount(0), WorkgroupCount(1), WorkgroupCount(2)]
            }
            (HwStage::Compute, _) => &[],
            (HwStage::Task, _) => {
                &[WorkgroupCount(0), WorkgroupCount(1), WorkgroupCount(2), TaskEntry]
            }
            // Where a workgroup is told only its index, it needs the counts to find its id.
            (HwStage::Mesh, _)
                if demand.workgroup_count || demand.workgroup_id && !features.mesh_grids =>
            {
                &[
                    WorkgroupCount(0),
                    WorkgroupCount(1),
                    WorkgroupCount(2),
                    TaskEntry,
                    MeshOutputRing,
                ]
            }
            (HwStage::Mesh, _) => &[TaskEntry, MeshOutputRing],
            (HwStage::Pixel, _) => {
                &[NextPart, ViewIndex, SampleLocations, PrimitiveCorners, SmoothingWeight]
            }
            (HwStage::Copy, _) => &[ViewIndex, GeometryRing, StreamoutBuffers],
            (_, Stage::Vertex) => {
                &[BaseVertex, BaseInstance, NextPart, VertexBuffers, DrawId, ViewIndex]
            }
            _ => &[ViewIndex, TessOffchipRing],
        });
        if matches!(stage, HwStage::Task | HwStage::Mesh) {
            in_registers.extend([TaskRings, MeshCounters, ViewIndex]);
            in_registers.extend(demand.draw_index.then_some(DrawId));
        }
        let is_read = |axis: &u8| demand.workgroup_size[usize::from(*axis)];
        in_registers.extend((0..3).filter(is_read).map(WorkgroupSize));
        if stage == HwStage::LegacyVertex || stage == HwStage::Ngg && !features.legacy_geometry {
            in_registers.push(StreamoutBuffers);
        }
        match parts.get(1).map(|second| second.shader.stage) {
            None if stage == HwStage::Ngg => in_registers.push(CullingTable),
            Some(Stage::TessControl) => {
                in_registers.extend([TessFactorRing, TessOffchipRing, PatchVertices])
            }
            Some(Stage::Geometry) => {
                in_registers.extend([GeometryRing, GeometryCounter, ProvokingLast])
            }
            _ => {}
        }
        let capacity = if stage.is_dispatched() { 16 } else { 32 };

        let mut tables = demand.tables;
        tables.sort_unstable();
        let free = capacity - in_registers.len();
        let mut inlined = demand.push_dwords.count_ones() as usize;
        if demand.push_pointer || tables.len() + inlined > free {
            tables.insert(0, PushConstants);
            inlined = free.saturating_sub(tables.len()).min(PARTLY_INLINED_DWORDS);
        }
        let mut spilled = Vec::new();
        if tables.len() > free {
            spilled.extend(tables.drain(free - 1..));
            tables.push(SpillTable);
        }
        in_registers.extend(tables);
        let dwords = (0..u64::BITS as u8).filter(|dword| demand.push_dwords >> dword & 1 != 0);
        let mut dwords: SmallVec<[u8; 32]> = dwords.take(inlined).collect();
        if stage == HwStage::Compute {
            // A 64-bit operand starts at an even register, as those at the start do.
            let is_pair =
                |low: u8| demand.push_pairs >> low & 1 != 0 && dwords.contains(&(low + 1));
            let (pairs, rest): (SmallVec<[u8; 32]>, _) =
                dwords.iter().copied().partition(|&dword| is_pair(dword & !1));
            in_registers.insert_many(scratch.len(), pairs.into_iter().map(PushConstant));
            dwords = rest;
        }
        in_registers.extend(dwords.into_iter().map(PushConstant));
        let is_evaluation = parts[0].shader.stage == Stage::TessEval;
        let mut packed_ids = SystemValues::empty();
        if stage.is_dispatched() && features.packed_local_ids {
            let varies =
                |axis: usize| parts[0].shader.workgroup_size.is_none_or(|size| size[axis] > 1);
            packed_ids.set(SystemValues::LOCAL_Y, varies(1));
            packed_ids.set(SystemValues::LOCAL_Z, varies(2));
        }
        Arguments {
            stage,
            is_evaluation,
            has_prolog: false,
            address_high: options.address_high,
            sets_up_scratch,
            least_vgprs: if stage == HwStage::Mesh && !features.mesh_grids {
                FIRST_VERTEX_VGPR + 1
            } else {
                0
            },
            packed_ids,
            first_user: FIRST_USER,
            in_registers,
            spilled,
        }
    }

    /// For programs that share one layout, and so have nothing to [assign](Self::assign).
    pub fn fixed(
        user: &[UserData],
        spilled: Vec<UserData>,
        options: &CompilerOptions,
    ) -> Arguments {
        Arguments {
            stage: HwStage::Compute,
            is_evaluation: false,
            has_prolog: false,
            address_high: options.address_high,
            sets_up_scratch: false,
            least_vgprs: 0,
            packed_ids: SystemValues::empty(),
            first_user: 0,
            in_registers: user.into(),
            spilled,
        }
    }

    /// A value, if it has a register.
    pub fn in_register(&self, b: &mut Builder, value: UserData) -> Option<Value> {
        let index = self.in_registers.iter().position(|&planned| planned == value)?;
        Some(amd::register(b, File::Sgpr, self.first_user + index as u32))
    }

    pub fn user(&self, b: &mut Builder, value: UserData) -> Value {
        self.in_register(b, value).unwrap_or_else(|| {
            let index = self.spilled.iter().position(|&planned| planned == value);
            let offset =
                b.u32(4 * index.expect("the plan has all the user data that is read") as u32);
            let table = self.pointer(b, UserData::SpillTable);
            amd::load_constant(b, Type::B32, table, offset)
        })
    }

    /// The whole address that a dword of user data stands for.
    pub fn pointer(&self, b: &mut Builder, value: UserData) -> Value {
        let low = self.user(b, value);
        self.widen(b, low)
    }

    /// Completes a 32-bit address.
    pub fn widen(&self, b: &mut Builder, low: Value) -> Value {
        let high = b.u32(self.address_high);
        b.pack(low, high)
    }

    /// Gives real registers to the arguments that a lowered body reads.
    pub fn assign(&self, body: &mut Body) -> Assigned {
        let is_argument = |&value: &Value| {
            matches!(
                Intrinsic::of(&body[value]),
                Some(Intrinsic::ScalarArgument | Intrinsic::VectorArgument)
            )
        };
        let reads: Vec<Value> = body.values().filter(is_argument).collect();
        if self.stage == HwStage::LegacyVertex {
            reads.iter().for_each(|&read| move_to_vs_stage(body, read, self.is_evaluation));
        }
        let (user, trailing, vgprs) = self.used(body, &reads);
        let is_attribute = |&&value: &&Value| {
            self.has_prolog && Intrinsic::of(&body[value]) == Some(Intrinsic::VectorArgument)
        };
        let attributes =
            reads.iter().filter(is_attribute).map(|&value| provisional_number(&body[value]) + 1);
        let attributes_end = attributes.max().unwrap_or(0);
        let is_merged = self.stage.is_merged();
        let first_user = self.stage.first_user_sgpr();
        let first_trailing = first_user + user.count_ones();

        for value in reads {
            let number = provisional_number(&body[value]);
            let real = match (Intrinsic::of(&body[value]), number) {
                (Some(Intrinsic::VectorArgument), _) if self.stage == HwStage::Pixel => {
                    pixel_vgprs(below(vgprs, number / 2)) + number % 2
                }
                (_, FIRST_USER..) => first_user + below(user, number - FIRST_USER).count_ones(),
                (_, FIRST_TRAILING..) => {
                    first_trailing + below(trailing, number - FIRST_TRAILING).count_ones()
                }
                _ => number,
            };
            if real != number {
                body.set_immediate(value, real);
            }
        }

        let mut layout = ArgumentLayout::new();
        let end = first_trailing + trailing.count_ones();
        layout.place(File::Sgpr, 0, end);
        let scratch = self.sets_up_scratch.then(|| ScratchArguments {
            ring: layout.place(File::Sgpr, 0, 2),
            wave_offset: layout.place(
                File::Sgpr,
                if is_merged { MERGED_SCRATCH_OFFSET } else { end },
                1,
            ),
        });
        layout.skip(File::Vgpr, self.filled_vgprs(vgprs).max(attributes_end).max(self.least_vgprs));
        Assigned {
            layout,
            scratch,
            user_data: self.user_sgprs(user),
            spilled: self.spilled.clone(),
            user_sgprs: user.count_ones(),
            system_values: self.system_values(trailing, vgprs),
        }
    }

    /// Names what is in some trailing SGPRs and some VGPRs.
    fn system_values(&self, trailing: u32, vgprs: u32) -> SystemValues {
        use SystemValues as V;
        let last = if self.is_evaluation { V::PATCH_ID } else { V::INSTANCE };
        let named: &[(u32, SystemValues)] = match self.stage {
            HwStage::Pixel => &[],
            HwStage::Compute | HwStage::Task => {
                &[(0, self.packed_ids), (1, V::LOCAL_Y), (2, V::LOCAL_Z)]
            }
            HwStage::Hull => &[(vertex::instance_vgpr(self.stage), V::INSTANCE)],
            HwStage::Ngg | HwStage::LegacyGeometry => &[
                (ngg::PRIMITIVE_ID_VGPR, V::PRIMITIVE_ID),
                (ngg::INVOCATION_VGPR, V::INVOCATION),
                (vertex::instance_vgpr(self.stage), last),
            ],
            HwStage::LegacyVertex if self.is_evaluation => &[(3, last)],
            HwStage::LegacyVertex => &[(2, V::PRIMITIVE_ID), (3, last)],
            HwStage::Copy | HwStage::Mesh => &[],
        };
        let in_vgprs = named.iter().filter(|(vgpr, _)| vgprs >> vgpr & 1 != 0);
        let in_sgprs =
            Trailing::REQUESTS.iter().filter(|(sgpr, _)| trailing >> *sgpr as u32 & 1 != 0);
        let mut values: V = in_vgprs.map(|it| it.1).chain(in_sgprs.map(|it| it.1)).collect();
        if self.stage == HwStage::Pixel {
            values |= V::of_pixel_inputs(vgprs as u16);
        }
        values
    }

    /// Masks of the user data, the trailing SGPRs and the VGPRs that a wave must be given.
    fn used(&self, body: &Body, reads: &[Value]) -> (u32, u32, u32) {
        let instance_vgpr = vertex::instance_vgpr(self.stage) - vgpr_shift(self.stage);
        let (mut user, mut trailing, mut vgprs) = (0, 0, 0);
        for &value in reads {
            match (Intrinsic::of(&body[value]), provisional_number(&body[value])) {
                (Some(Intrinsic::VectorArgument), number) if self.stage == HwStage::Pixel => {
                    vgprs |= 1 << (number / 2)
                }
                // Those after the hardware's own come from a prolog.
                (Some(Intrinsic::VectorArgument), number) if number > instance_vgpr => {}
                (Some(Intrinsic::VectorArgument), number) => vgprs |= 1 << number,
                (_, number @ FIRST_USER..) => user |= 1 << (number - FIRST_USER),
                (_, number @ FIRST_TRAILING..) => trailing |= 1 << (number - FIRST_TRAILING),
                _ => {}
            }
        }
        for (index, value) in self.in_registers.iter().enumerate() {
            // Whether scratch is needed is up to the register allocator, and an indirect draw or
            // dispatch writes these whether they are read or not.
            use UserData::*;
            let is_written = matches!(value, BaseVertex | WorkgroupCount(_) | TaskEntry);
            user |= u32::from(is_written || matches!(value, ScratchLo | ScratchHi)) << index;
        }
        if self.has_prolog {
            // The base vertex, the base instance, the next part and the vertex buffers.
            let first = self.in_registers.iter().position(|&value| value == UserData::BaseVertex);
            user |= 0b1111 << first.unwrap_or(0);
            vgprs |= 1 << instance_vgpr;
        }
        if self.stage == HwStage::LegacyVertex || self.stage == HwStage::Copy && trailing != 0 {
            trailing |=
                1 << Trailing::StreamoutConfig as u32 | 1 << Trailing::StreamoutIndex as u32;
            trailing |= u32::from(self.is_evaluation) << Trailing::OffchipOffset as u32;
        }
        if self.stage == HwStage::Pixel {
            trailing |= 1 << Trailing::PrimitiveMask as u32;
            // The hardware hangs with no barycentrics, and computes W along with perspective ones.
            let enough = if vgprs >> PixelInput::W as u32 & 1 != 0 {
                PixelInput::LinearSample
            } else {
                PixelInput::X
            };
            if below(vgprs, enough as u32) == 0 {
                vgprs |= 1 << PixelInput::PerspectiveCenter as u32;
            }
        }
        (user, trailing, vgprs)
    }

    /// How many VGPRs the hardware writes, given those that are read.
    fn filled_vgprs(&self, read: u32) -> u32 {
        let last = read.checked_ilog2().unwrap_or(0);
        match self.stage {
            HwStage::Pixel => pixel_vgprs(read),
            HwStage::Compute | HwStage::Task | HwStage::Copy | HwStage::Mesh => last + 1,
            HwStage::LegacyVertex => 4,
            HwStage::Hull => last.max(3) + 1,
            HwStage::Ngg if self.in_registers.contains(&UserData::BaseVertex) => last.max(5) + 1,
            HwStage::Ngg | HwStage::LegacyGeometry => last.max(7) + 1,
        }
    }

    fn user_sgprs(&self, used: u32) -> Vec<UserSgpr> {
        let scratch = [(0, UserData::ScratchLo), (1, UserData::ScratchHi)];
        let scratch =
            scratch.into_iter().filter(|_| self.sets_up_scratch && self.stage.is_merged());
        let values =
            self.in_registers.iter().enumerate().filter(|(index, _)| used >> index & 1 != 0);
        let packed = (self.stage.first_user_sgpr() as u8..).zip(values.map(|(_, &value)| value));
        scratch.chain(packed).map(|(sgpr, value)| UserSgpr { sgpr, value }).collect()
    }
}

/// How much lower a stage's real VGPRs are than the numbers under which lowering reads them.
pub(super) fn vgpr_shift(stage: HwStage) -> u32 {
    if stage == HwStage::LegacyVertex { FIRST_VERTEX_VGPR } else { 0 }
}

/// Renumbers the read of an argument from NGG's layout to the VS stage's.
fn move_to_vs_stage(body: &mut Body, read: Value, is_tessellated: bool) {
    match (Intrinsic::of(&body[read]), provisional_number(&body[read])) {
        (Some(Intrinsic::VectorArgument), number) => {
            body.set_immediate(read, number - FIRST_VERTEX_VGPR)
        }
        (_, NGG_OFFCHIP_SGPR) if is_tessellated => {
            body.set_immediate(read, FIRST_TRAILING + Trailing::OffchipOffset as u32)
        }
        _ => {}
    }
}

/// Reads a system SGPR that follows the user data.
pub(super) fn trailing(b: &mut Builder, sgpr: Trailing) -> Value {
    amd::register(b, File::Sgpr, FIRST_TRAILING + sgpr as u32)
}

/// Reads a pixel shader's VGPR. Barycentrics have two components, and the rest one.
pub(super) fn pixel_input(b: &mut Builder, input: PixelInput, component: u32) -> Value {
    amd::register(b, File::Vgpr, 2 * input as u32 + component)
}

/// The register that an instruction reads, without what it may know of the register's range.
fn provisional_number(inst: &Inst) -> u32 {
    match Intrinsic::of(inst) {
        Some(Intrinsic::VectorArgument) => amd::Register::from(inst.imm).number.into(),
        _ => inst.imm as u32,
    }
}

/// The bits of a mask below the given one.
fn below(mask: u32, bit: u32) -> u32 {
    mask & ((1 << bit) - 1)
}

/// The VGPRs that some pixel inputs take.
fn pixel_vgprs(inputs: u32) -> u32 {
    inputs.count_ones() + below(inputs, PixelInput::X as u32).count_ones()
}

/// What some shaders want of the user data, beyond what their stage always may.
#[derive(Default)]
struct Demand {
    tables: SmallVec<[UserData; 8]>,
    /// A bit for each of the first dwords of the push constants that is read at a constant offset.
    push_dwords: u64,
    /// The same for those that start a 64-bit value.
    push_pairs: u64,
    /// Push constants are read in some other way too.
    push_pointer: bool,
    workgroup_count: bool,
    workgroup_id: bool,
    draw_index: bool,
    workgroup_size: [bool; 3],
}

impl Demand {
    fn add(&mut self, part: Part<'_>) {
        let body = &part.shader.body;
        for value in body.values() {
            let inst = &body[value];
            inst.resource().into_iter().for_each(|resource| self.add_table(part, resource));
            match inst.op {
                Op::Load if Memory::from(inst.imm).space == Space::PushConstant => {
                    match push_dwords(inst.ty, body.as_const(body.args(value)[1])) {
                        Some(dwords) if dwords.end <= u64::BITS => {
                            self.push_pairs |= u64::from(inst.ty == Type::B64) << dwords.start;
                            dwords.for_each(|dword| self.push_dwords |= 1 << dword)
                        }
                        _ => self.push_pointer = true,
                    }
                }
                Op::LoadInput => {
                    let io = Io::from(inst.imm);
                    let is_given = part.shader.workgroup_size.is_none();
                    match io.slot {
                        Slot::NumWorkgroups => self.workgroup_count = true,
                        Slot::WorkgroupId => self.workgroup_id = true,
                        Slot::DrawIndex => self.draw_index = true,
                        Slot::WorkgroupSize if is_given => {
                            self.workgroup_size[usize::from(io.component).min(2)] = true
                        }
                        Slot::LocalInvocationIndex if is_given => {
                            self.workgroup_size[..2].fill(true)
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }

    fn add_table(&mut self, part: Part<'_>, resource: u16) {
        let table = part.resources[usize::from(resource)].table;
        if !self.tables.contains(&table) {
            self.tables.push(table);
        }
    }
}

/// The dwords that a load of push constants touches, if its offset is constant and in range.
pub(super) fn push_dwords(ty: Type, offset: Option<u64>) -> Option<std::ops::Range<u32>> {
    let (first, end) = (offset? / 4, (offset? + u64::from(ty.bytes())).div_ceil(4));
    (4 * end <= MAX_PUSH_CONSTANT_BYTES).then_some(first as u32..end as u32)
}
