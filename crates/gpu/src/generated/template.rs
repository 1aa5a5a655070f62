//! The commands and the data of one sequence, as a recipe for each dword.

use bytemuck::{Pod, Zeroable};
use scoria_binary::UserData;
use scoria_compiler::rays::{ShaderTables, USER_DATA, WAVE_SIZE};
use scoria_hw::chip::Generation;
use scoria_hw::pm4::{
    self, BaseIndex, DispatchDirect, Header, IndexBase, IndexBufferSize, Opcode, SetBase,
};
use scoria_hw::regs::{
    COMPUTE_DISPATCH_INITIATOR, COMPUTE_USER_DATA, Register, Space, VGT_INDEX_TYPE,
};

use super::area::padded;
use super::{Action, Pushed, SequenceLayout, Sequences};
use crate::dispatch::{initiator, initiator_for};
use crate::graphics::{
    INDEX_TYPE_INDEX, for_compute, indirect_draw, indirect_meshes, indirect_tasks, meshes_of_tasks,
};
use crate::stream::Emit;
use crate::user_data::Plan;
use crate::{IndirectDraw, Program, Recorder};

/// How the shader makes a dword. *The input* is what the sequence has at the recipe's offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Constant,
    /// The input, or the recipe's value if that is less.
    Input,
    SequenceIndex,
    /// Whatever the recipe with this number in the execution's table says.
    Shared,
    /// The address of the sequence's data, plus the offset.
    DataAddress,
    InputAddressLow,
    InputAddressHigh,
    /// The value, which is a packet's header, or that of a `NOP` if the input is zero.
    HeaderUnlessZero,
    IndexCount,
    /// The value, with the type of the indices added.
    IndexType,
    /// The last three dwords of a vertex buffer's descriptor. The value is the size of an element.
    VertexStride,
    VertexRecords,
    VertexBounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Recipe {
    kind: u16,
    offset: u16,
    value: u32,
}

impl Recipe {
    pub fn new(kind: Kind, offset: u32, value: u32) -> Recipe {
        Recipe { kind: kind as u16, offset: offset as u16, value }
    }

    pub fn constant(value: u32) -> Recipe {
        Recipe::new(Kind::Constant, 0, value)
    }

    fn input(offset: u32) -> Recipe {
        Recipe::new(Kind::Input, offset, u32::MAX)
    }

    pub fn counts(offset: u32) -> [Recipe; 3] {
        [offset, offset + 4, offset + 8].map(Recipe::input)
    }

    fn input_address(offset: u32) -> [Recipe; 2] {
        [Kind::InputAddressLow, Kind::InputAddressHigh].map(|kind| Recipe::new(kind, offset, 0))
    }

    fn address_in_input(offset: u32) -> [Recipe; 2] {
        [offset, offset + 4].map(Recipe::input)
    }
}

/// Numbers from here on stand for recipes while a packet is encoded. No other dword of those packets is so large.
const FIRST_STAND_IN: u32 = 0xffff_ff00;

#[derive(Default)]
pub(super) struct StandIns(Vec<Recipe>);

impl StandIns {
    pub fn dword(&mut self, recipe: Recipe) -> u32 {
        self.0.push(recipe);
        FIRST_STAND_IN + self.0.len() as u32 - 1
    }

    pub fn address(&mut self, halves: [Recipe; 2]) -> u64 {
        bytemuck::cast(halves.map(|half| self.dword(half)))
    }
}

pub(super) struct Template {
    generation: Generation,
    packets: Vec<u32>,
    /// The dwords of the packets that are not constant.
    recipes: Vec<(usize, Recipe)>,
    pub data: Vec<Recipe>,
}

impl Emit for Template {
    fn generation(&self) -> Generation {
        self.generation
    }

    fn space(&mut self, dwords: usize) -> &mut [u32] {
        let start = self.packets.len();
        self.packets.resize(start + dwords, 0);
        &mut self.packets[start..]
    }
}

impl Template {
    pub fn new(generation: Generation) -> Template {
        Template { generation, packets: Vec::new(), recipes: Vec::new(), data: Vec::new() }
    }

    /// Adds the packets that `write` encodes, with the recipes that it has stand-ins for.
    pub fn emit_with(&mut self, write: impl FnOnce(&mut Template, &mut StandIns)) {
        let (start, mut stand_ins) = (self.packets.len(), StandIns::default());
        write(self, &mut stand_ins);
        for (index, dword) in self.packets.iter().enumerate().skip(start) {
            let recipe =
                dword.checked_sub(FIRST_STAND_IN).and_then(|it| stand_ins.0.get(it as usize));
            self.recipes.extend(recipe.map(|&recipe| (index, recipe)));
        }
    }

    /// Adds a packet, which a sequence whose dword at `guard` is zero leaves out.
    fn emit_guarded(&mut self, guard: Option<u32>, packet: &[u32]) {
        let recipe = guard.map(|offset| Recipe::new(Kind::HeaderUnlessZero, offset, packet[0]));
        self.recipes.extend(recipe.map(|recipe| (self.packets.len(), recipe)));
        self.emit(packet);
    }

    /// Writes the user data for which `source` has a recipe.
    pub fn emit_user_data(&mut self, plan: &Plan, source: impl Fn(usize) -> Option<Recipe>) {
        for run in &plan.runs {
            let recipes: Vec<_> = run.slots().map(&source).collect();
            let [header, mut register] = run.header;
            for members in recipes.chunk_by(|a, b| a.is_some() == b.is_some()) {
                if members[0].is_some() {
                    self.emit(&[Header(header).with_count(members.len() as u32).0, register]);
                    self.emit_with(|template, stand_ins| {
                        members
                            .iter()
                            .flatten()
                            .for_each(|&it| template.emit(&[stand_ins.dword(it)]))
                    });
                }
                register += members.len() as u32;
            }
        }
    }

    fn emit_registers(&mut self, first: u32, values: &[Recipe]) {
        self.emit_with(|template, stand_ins| {
            let room = template.registers(Space::Sh, first, values.len());
            room.iter_mut().zip(values).for_each(|(to, &recipe)| *to = stand_ins.dword(recipe));
        });
    }

    /// It is direct, because the packets for an indirect one differ from ring to ring. The shader
    /// may want the counts in registers, of which `register` is the first.
    pub fn emit_dispatch(
        &mut self,
        register: Option<u32>,
        counts: [Recipe; 3],
        initiator: COMPUTE_DISPATCH_INITIATOR,
    ) {
        register.inspect(|&first| self.emit_registers(first, &counts));
        self.emit_with(|template, stand_ins| {
            let [x, y, z] = counts.map(|count| stand_ins.dword(count));
            template.emit(&for_compute(DispatchDirect { x, y, z, initiator }.encode()));
        });
    }

    /// Fills the packets up, so that with a link they take `dwords`.
    pub fn pad_to(&mut self, dwords: u32) {
        let room = (dwords as usize).checked_sub(self.packets.len() + super::area::LINK_DWORDS);
        match room.expect("a sequence keeps to its bound") {
            0 => {}
            1 => self.emit(&[pm4::NOP_PAD]),
            room => self.space(room)[0] = Header::new(Opcode::NOP, room - 1).0,
        }
    }

    pub fn command_dwords(&self) -> u32 {
        if self.packets.is_empty() { 0 } else { padded(self.packets.len() as u32) }
    }

    pub fn data_dwords(&self) -> u32 {
        self.data.len() as u32
    }

    /// Those of the commands, with blanks for the link, and then those of the data.
    pub fn recipes(&self) -> Vec<Recipe> {
        let mut all: Vec<_> = self.packets.iter().copied().map(Recipe::constant).collect();
        self.recipes.iter().for_each(|&(index, recipe)| all[index] = recipe);
        all.resize(self.command_dwords() as usize, Recipe::constant(0));
        [&all[..], &self.data].concat()
    }

    fn finish(mut self) -> Template {
        self.pad_to(self.command_dwords());
        self
    }
}

impl SequenceLayout {
    pub(super) fn pushed(&self, dword: usize) -> Option<Recipe> {
        let &(_, source) = self.push_constants.iter().find(|it| it.0 as usize == dword)?;
        Some(match source {
            Pushed::At(offset) => Recipe::input(offset),
            Pushed::SequenceIndex => Recipe::new(Kind::SequenceIndex, 0, 0),
        })
    }

    /// The recipe for a program's user data, if the sequences change it.
    fn user_data(&self, plan: &Plan, slot: usize) -> Option<Recipe> {
        let data_address = |dwords| Some(Recipe::new(Kind::DataAddress, 4 * dwords, 0));
        match plan.derived.iter().find(|it| usize::from(it.slot) == slot).map(|it| it.value) {
            None => self.pushed(slot),
            Some(UserData::PushConstants) if !self.push_constants.is_empty() => data_address(0),
            Some(UserData::VertexBuffers) if !self.vertex_buffers.is_empty() => {
                data_address(self.push_copy_dwords())
            }
            Some(_) => None,
        }
    }
}

impl Sequences<'_> {
    /// The draws of a sequence, and where it says how many they are.
    fn draws(&self, stand_ins: &mut StandIns) -> (IndirectDraw, Option<u32>) {
        let (action, offset) = self.layout.action;
        let indexed = matches!(action, Action::Draw { indexed: true, .. });
        let one = IndirectDraw { address: 0, count: 1, count_address: None, stride: 0, indexed };
        if !matches!(action, Action::Draw { is_list: true, .. } | Action::Meshes { is_list: true })
        {
            return (
                IndirectDraw { address: stand_ins.address(Recipe::input_address(offset)), ..one },
                None,
            );
        }
        let (stride, count) = (offset + 8, offset + 12);
        let list = IndirectDraw {
            address: stand_ins.address(Recipe::address_in_input(offset)),
            count: stand_ins.dword(Recipe::new(Kind::Input, count, self.max_draws)),
            stride: stand_ins.dword(Recipe::input(stride)),
            ..one
        };
        (list, Some(count))
    }
}

impl Recorder {
    /// A sequence's copy of the push constants.
    pub(super) fn push_recipes(
        &self,
        layout: &SequenceLayout,
        dwords: u32,
    ) -> impl Iterator<Item = Recipe> {
        (0..dwords as usize)
            .map(|dword| layout.pushed(dword).unwrap_or(Recipe::constant(self.user_data[dword])))
    }

    fn vertex_recipes(
        &self,
        layout: &SequenceLayout,
        program: &Program,
    ) -> impl Iterator<Item = Recipe> {
        program.vertex_buffers.iter().flat_map(|slot| {
            let Some(&(_, at)) = layout.vertex_buffers.iter().find(|it| it.0 == slot.binding)
            else {
                let (binding, generation) = (slot.binding as usize, self.generation());
                let (buffer, stride) =
                    (self.vertex_buffers[binding], self.state.vertex_strides[binding]);
                return slot
                    .descriptor(generation, buffer.va, buffer.size, stride.into())
                    .map(Recipe::constant);
            };
            let part = |kind| Recipe::new(kind, at, slot.element_bytes);
            [
                Recipe::input(at),
                part(Kind::VertexStride),
                part(Kind::VertexRecords),
                part(Kind::VertexBounds),
            ]
        })
    }

    pub(super) fn template(&self, sequences: &Sequences, program: &Program) -> Template {
        let (layout, generation) = (sequences.layout, self.generation());
        let mut template = Template::new(generation);
        let plans = [Some(program), program.task.as_deref()].into_iter().flatten();
        let has_copy = plans.into_iter().any(|it| it.user_data.has_push_constant_copy());
        if has_copy || !layout.vertex_buffers.is_empty() {
            template.data.extend(self.push_recipes(layout, layout.push_copy_dwords()));
        }
        if !layout.vertex_buffers.is_empty() {
            template.data.extend(self.vertex_recipes(layout, program));
        }
        template
            .emit_user_data(&program.user_data, |slot| layout.user_data(&program.user_data, slot));
        if let (Action::Dispatch, at) = layout.action {
            template.emit_dispatch(
                program.parameters.workgroup_count,
                Recipe::counts(at),
                initiator(program),
            );
            return template.finish();
        }
        template.emit_with(|template, stand_ins| {
            if let Some(at) = layout.index_buffer {
                let index_type = self.index_type().with_index_type(Default::default());
                let [indices, index_type] =
                    [(Kind::IndexCount, 0), (Kind::IndexType, index_type.0)]
                        .map(|(kind, value)| stand_ins.dword(Recipe::new(kind, at, value)));
                template.set_indexed(INDEX_TYPE_INDEX, VGT_INDEX_TYPE(index_type));
                template.emit(
                    &IndexBase { address: stand_ins.address(Recipe::address_in_input(at)) }
                        .encode(),
                );
                template.emit(&IndexBufferSize { indices }.encode());
            }
            let (draw, guard) = sequences.draws(stand_ins);
            let base =
                SetBase { index: BaseIndex::INDIRECT_ARGUMENTS, address: draw.address }.encode();
            match layout.action.0 {
                Action::Meshes { .. } if program.task.is_some() => {
                    template.emit_guarded(guard, &meshes_of_tasks(generation, program))
                }
                Action::Meshes { .. } => {
                    template.emit_guarded(guard, &base);
                    template.emit_guarded(guard, &indirect_meshes(generation, program, &draw));
                }
                _ => {
                    template.emit_guarded(guard, &base);
                    template.emit_guarded(guard, &indirect_draw(program, &draw));
                }
            }
        });
        template.finish()
    }

    /// Every pipeline for rays has the same user data.
    pub(super) fn ray_template(&self, layout: &SequenceLayout) -> Template {
        let (mut template, at) = (Template::new(self.generation()), layout.action.1);
        let register = |value| {
            let index = USER_DATA.iter().position(|&it| it == value).expect("rays have the value");
            COMPUTE_USER_DATA::place(self.generation(), index).expect("every chip has them").1
        };
        template.data.extend(self.push_recipes(layout, layout.push_copy_dwords()));
        if !template.data.is_empty() {
            template.emit_registers(
                register(UserData::PushConstants),
                &[Recipe::new(Kind::DataAddress, 0, 0)],
            );
        }
        template.emit_registers(register(UserData::ShaderTablesLo), &Recipe::input_address(at));
        let counts = Recipe::counts(at + size_of::<ShaderTables>() as u32);
        let initiator = initiator_for(WAVE_SIZE.lanes() == 32).with_use_thread_dimensions(true);
        template.emit_dispatch(Some(register(UserData::WorkgroupCount(0))), counts, initiator);
        template.finish()
    }

    /// It shares the data of the mesh shader's.
    pub(super) fn task_template(&self, sequences: &Sequences, task: &Program) -> Template {
        let mut template = Template::new(self.generation());
        template.emit_user_data(&task.user_data, |slot| {
            sequences.layout.user_data(&task.user_data, slot)
        });
        template.emit_with(|template, stand_ins| {
            let (draw, guard) = sequences.draws(stand_ins);
            template.emit_guarded(guard, &indirect_tasks(task, &draw));
        });
        template.finish()
    }
}
