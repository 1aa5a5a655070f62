//! The reader's scan of the declarations, made to go on past whatever Scoria does not support.

use scoria_ir::{NumberKind, Stage, Type};
use spirv::{BuiltIn, ExecutionMode, Op, StorageClass};

use super::{Binding, ConstantType, EntryPoint, Location, Reflection};
use crate::error::{MISMATCH, Problem, Result};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};
use crate::words::{Id, Instruction, instructions};
use crate::{Error, Options};

/// Descriptors given to an array whose length the shader leaves open.
const UNSIZED_ARRAY_LENGTH: u32 = 1024;
/// The width given to a workgroup that the program was meant to size.
const DEFAULT_WORKGROUP_WIDTH: u32 = 64;
/// No device has more locations than this in one interface.
const MAX_LOCATIONS: u32 = 64;
/// From SPIR-V 1.4 on, an entry point lists the resources that it uses.
const LISTS_RESOURCES: u32 = 0x1_0400;

/// The declarations that reflection goes back to.
#[derive(Default)]
struct Declared<'a> {
    /// With their positions.
    variables: Vec<(usize, Instruction<'a>)>,
    specializable: Vec<Id>,
    /// The constants that size the workgroup, if constants do.
    workgroup_size: Option<[Id; 3]>,
}

impl Reflection {
    pub fn new(words: &[u32], entry: EntryPoint) -> std::result::Result<Reflection, Error> {
        let options = Options::main(entry.stage().unwrap_or(Stage::Compute));
        let mut reader =
            Reader::new(words, &options).map_err(|problem| Error::new(words, 0, problem))?;
        reader.reflect(entry).map_err(|problem| Error::new(words, reader.position, problem))
    }
}

impl<'a> Reader<'a> {
    fn reflect(&mut self, entry: EntryPoint) -> Result<Reflection> {
        let declared = self.scan_leniently(&entry)?;
        let with_type =
            |&id| Some((self.decorations.of(id).spec_id?, self.constant_type(id).ok()?));
        let mut found = Reflection {
            words: self.words.to_vec(),
            entry,
            bindings: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            dual_source: false,
            built_ins: Vec::new(),
            constants: declared.specializable.iter().filter_map(with_type).collect(),
            workgroup_width: self.workgroup_width(&declared),
        };
        for (position, variable) in declared.variables {
            self.position = position;
            let [_, id, class] = variable.words()?;
            let decorations = *self.decorations.of(id);
            let is_listed = found.entry.interface.contains(&id);
            found.built_ins.extend(decorations.built_in);
            use StorageClass::*;
            match (StorageClass::from_u32(class), decorations.location) {
                (Some(UniformConstant), _) if decorations.built_in.is_some() => {}
                (Some(UniformConstant | Uniform | StorageBuffer), _)
                    if is_listed || self.words[1] < LISTS_RESOURCES =>
                {
                    found.bindings.push(self.binding(id)?);
                }
                (Some(Output), Some(_)) if is_listed && decorations.index == 1 => {
                    found.dual_source = true
                }
                (Some(class @ (Input | Output)), Some(first)) if is_listed => {
                    let list = if class == Input { &mut found.inputs } else { &mut found.outputs };
                    let ty = self.held_type(variable)?;
                    self.add_locations(list, ty, first, decorations.component);
                }
                _ => {}
            }
        }
        found.inputs.sort_by_key(|input| input.location);
        found.outputs.sort_by_key(|output| output.location);
        Ok(found)
    }

    fn scan_leniently(&mut self, entry: &EntryPoint) -> Result<Declared<'a>> {
        let mut declared = Declared::default();
        for (position, inst) in instructions(self.words) {
            self.position = position;
            let inst = match inst {
                Err(Problem::Missing(..)) => continue,
                inst => inst?,
            };
            match (inst.op, inst.operands) {
                (Op::Function, _) => break,
                // Nothing here needs them, and a large table could use up the limit on work.
                (Op::ConstantComposite | Op::ConstantNull | Op::Undef, _) => continue,
                (Op::Variable | Op::UntypedVariableKHR, _) => {
                    declared.variables.push((position, inst))
                }
                (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[_, id, ..]) => {
                    declared.specializable.push(id);
                }
                (Op::ExecutionModeId, &[function, mode, x, y, z])
                    if function == entry.function && mode == ExecutionMode::LocalSizeId as u32 =>
                {
                    declared.workgroup_size = Some([x, y, z]);
                }
                (Op::SpecConstantComposite, &[_, id, x, y, z])
                    if self.decorations.of(id).built_in == Some(BuiltIn::WorkgroupSize) =>
                {
                    declared.workgroup_size = Some([x, y, z]);
                }
                _ => {}
            }
            // A type that cannot be read becomes void, so that a buffer that holds it is still a buffer.
            if self.declaration(inst).is_err() && inst.op.is_type() {
                _ = self.declare_type(Instruction { op: Op::TypeVoid, ..inst });
            }
        }
        Ok(declared)
    }

    fn constant_type(&self, id: Id) -> Result<ConstantType> {
        let info = &self.types[self.typed(id)?.0];
        Ok(match (info.scalar, info.number) {
            (Type::BOOL, _) => ConstantType::Bool,
            (Type::VOID, _) => return Err(MISMATCH),
            (scalar, NumberKind::Float) => ConstantType::Float(scalar.bits()),
            (scalar, _) => ConstantType::Integer(scalar.bits()),
        })
    }

    fn binding(&mut self, variable: Id) -> Result<Binding> {
        let placed = self.pointer(variable).ok().and(self.shader.resources.pop());
        let placed =
            placed.and_then(|resource| Some((resource, self.accesses.bindings.pop()?.point)));
        let (resource, point) =
            placed.ok_or(Problem::BadId(variable, "of a type that a descriptor holds"))?;
        let count = if resource.count == 0 { UNSIZED_ARRAY_LENGTH } else { resource.count };
        Ok(Binding { set: point.set, binding: point.binding, kind: resource.kind, count })
    }

    /// Adds the locations of a variable: one for a vector, and one for each vector of an array or matrix.
    fn add_locations(&self, list: &mut Vec<Location>, mut ty: TypeRef, first: u32, component: u32) {
        let mut count = 1u32;
        while let Kind::Array { element, len } | Kind::Matrix { column: element, len } =
            self.types[ty].kind
        {
            (ty, count) = (element, count.saturating_mul(len.max(1)));
        }
        let Ok(shape) = self.shape(ty) else { return };
        let (number, is_64_bit) = (self.types[ty].number, shape.scalar == Type::B64);
        let components =
            (component >> u32::from(is_64_bit)).saturating_add(shape.len as u32).min(4);
        let step = if is_64_bit && components > 2 { 2 } else { 1 };
        for location in (first..MAX_LOCATIONS).step_by(step).take(count as usize) {
            match list.iter_mut().find(|known| known.location == location) {
                Some(known) => known.components = known.components.max(components),
                None => list.push(Location { location, number, components, is_64_bit }),
            }
        }
    }

    fn workgroup_width(&self, declared: &Declared<'_>) -> Option<(u32, u32)> {
        let is_one = |&id: &Id| self.constant(id) == Ok(1);
        let [width, ..] = declared.workgroup_size.filter(|size| size.iter().all(is_one))?;
        let spec_id = self.decorations.of(width).spec_id?;
        // A shader names its width with a second constant of the same id, whose default is not one.
        let is_namesake = |&&id: &&Id| self.decorations.of(id).spec_id == Some(spec_id);
        let namesakes = declared.specializable.iter().filter(is_namesake);
        let named = namesakes.flat_map(|&id| self.constant(id)).filter(|&value| value > 1).max();
        Some((spec_id, named.unwrap_or(DEFAULT_WORKGROUP_WIDTH)))
    }
}
