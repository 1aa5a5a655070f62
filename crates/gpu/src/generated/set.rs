//! Execution sets: compute programs, of which each sequence picks one.
//!
//! An entry is the whole template for its program. It is written before the layout of the sequences and
//! the bindings are known, so for those it refers to a table that each execution brings.

use std::sync::atomic::Ordering;

use scoria_binary::{MAX_SETS, UserData};
use scoria_winsys::Error;

use super::Sequences;
use super::area::Area;
use super::shader::Arguments;
use super::template::{Kind, Recipe, Template};
use crate::dispatch::initiator;
use crate::rings::Scratch;
use crate::stream::Emit;
use crate::user_data::{PUSH_DWORDS, WORKGROUP_SIZE_SLOT};
use crate::{Block, Family, Gpu, Program, Recorder};

/// Enough for a program's registers, its scratch memory, a write of each user register, and the dispatch.
pub(super) const SET_COMMAND_DWORDS: u32 = 112;
/// The push constants, and then the spill table.
pub(super) const SET_DATA_DWORDS: u32 = (PUSH_DWORDS + MAX_SETS) as u32;
const TEMPLATE_RECIPES: usize = (SET_COMMAND_DWORDS + SET_DATA_DWORDS) as usize;

/// The table has the slots of the user data up to here, and then the three counts of workgroups.
const BOUND_SLOTS: usize = WORKGROUP_SIZE_SLOT;
/// Their scratch memory differs, so an entry has a template for each.
const FAMILIES: [Family; 2] = [Family::Graphics, Family::Compute];

pub struct ExecutionSet {
    entries: Block,
    count: u32,
}

fn shared(slot: usize) -> Recipe {
    Recipe::new(Kind::Shared, slot as u32, 0)
}

fn template(gpu: &Gpu, family: Family, program: &Program) -> Result<Template, Error> {
    let (mut template, plan) = (Template::new(gpu.card.generation()), &program.user_data);
    template.emit(&program.other_packets);
    let mut scratch = Scratch::default();
    if program.scratch_bytes_per_wave > 0 {
        scratch = gpu.scratch(family, program.stage, program.scratch_bytes_per_wave)?;
        scratch.emit(&mut template, program.stage);
    }
    let spilled = plan.derived.iter().flat_map(|it| it.spilled.as_deref()).flatten();
    template.data.extend((0..PUSH_DWORDS).chain(spilled.map(|&slot| slot.into())).map(shared));
    template.data.resize(SET_DATA_DWORDS as usize, Recipe::constant(0));
    template.emit_user_data(plan, |slot| {
        Some(match plan.derived.iter().find(|it| usize::from(it.slot) == slot).map(|it| it.value) {
            None => shared(slot),
            Some(UserData::PushConstants) => Recipe::new(Kind::DataAddress, 0, 0),
            Some(UserData::SpillTable) => Recipe::new(Kind::DataAddress, 4 * PUSH_DWORDS as u32, 0),
            Some(UserData::ScratchLo) => Recipe::constant(scratch.va as u32),
            Some(UserData::ScratchHi) => Recipe::constant((scratch.va >> 32) as u32),
            Some(value) => unreachable!("a compute shader has no {value:?}"),
        })
    });
    let counts = [0, 1, 2].map(|axis| shared(BOUND_SLOTS + axis));
    template.emit_dispatch(program.parameters.workgroup_count, counts, initiator(program));
    template.pad_to(SET_COMMAND_DWORDS);
    Ok(template)
}

impl ExecutionSet {
    pub fn new(gpu: &Gpu, count: u32) -> Result<ExecutionSet, Error> {
        let recipes = count as usize * FAMILIES.len() * TEMPLATE_RECIPES;
        Ok(ExecutionSet {
            entries: gpu.shader_heap.allocate(recipes * size_of::<Recipe>())?,
            count,
        })
    }

    /// The program must outlive the entry's last use. Jobs may be using other entries meanwhile.
    pub fn set(&self, gpu: &Gpu, index: u32, program: &Program) -> Result<(), Error> {
        for family in FAMILIES {
            let recipes = template(gpu, family, program)?.recipes();
            let entry = &self.entries.qwords()[self.first_recipe(family, index)..];
            for (to, from) in entry.iter().zip(recipes) {
                to.store(bytemuck::cast(from), Ordering::Relaxed);
            }
        }
        Ok(())
    }

    fn first_recipe(&self, family: Family, index: u32) -> usize {
        (family as usize * self.count as usize + index as usize) * TEMPLATE_RECIPES
    }

    pub(super) fn arguments(
        &self,
        family: Family,
        sequences: &Sequences,
        area: Area,
        table: u32,
    ) -> Arguments {
        Arguments {
            recipes: self.entries.va() as u32
                + (self.first_recipe(family, 0) * size_of::<Recipe>()) as u32,
            entry_bytes: (TEMPLATE_RECIPES * size_of::<Recipe>()) as u32,
            entry_offset: sequences.layout.program.expect("the sequences choose from their set"),
            table,
            ..Arguments::new(sequences, area, SET_COMMAND_DWORDS, SET_DATA_DWORDS)
        }
    }
}

impl Recorder {
    /// The table, as a template that is all data.
    pub(super) fn table_for_set(&self, sequences: &Sequences) -> Template {
        let mut table = Template::new(self.generation());
        table.data.extend(self.push_recipes(sequences.layout, BOUND_SLOTS as u32));
        table.data.extend(Recipe::counts(sequences.layout.action.1));
        table
    }
}
