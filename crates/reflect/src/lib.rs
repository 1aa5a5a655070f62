//! What a SPIR-V module asks of a pipeline: its descriptors, vertex inputs and colour targets.
//!
//! The tools have shaders but not the programs that use them, so they make up a pipeline from
//! this. It shares nothing with Scoria's front end, since the benchmark feeds other drivers too.

#![forbid(unsafe_code)]

mod declarations;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use spirv::{BuiltIn, Decoration, Dim, ExecutionModel, StorageClass};

use declarations::{Declarations, EntryPoint, Type};

/// Descriptors given to an array whose length the shader leaves open.
const UNSIZED_ARRAY_LENGTH: u32 = 1024;
/// The width given to a workgroup that the program was meant to size.
const DEFAULT_WORKGROUP_WIDTH: u32 = 64;
/// No device has more locations than this in one interface.
const MAX_LOCATIONS: u32 = 64;
/// From SPIR-V 1.4 on, an entry point lists the resources that it uses.
const LISTS_RESOURCES: u32 = 0x1_0400;

/// What a binding holds, as far as a shader can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
    pub descriptor: Descriptor,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Float,
    Sint,
    Uint,
}

/// Of a specialization constant. The numbers are widths in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConstantType {
    Bool,
    Integer(u32),
    Float(u32),
}

impl fmt::Display for ConstantType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ConstantType::Bool => f.write_str("true or false"),
            ConstantType::Integer(bits) => write!(f, "an integer of {bits} bits"),
            ConstantType::Float(bits) => write!(f, "a float of {bits} bits"),
        }
    }
}

/// One vector of a shader's inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub location: u32,
    pub scalar: Scalar,
    pub components: u32,
    /// Three or four components of 64 bits also take the next location.
    pub is_64_bit: bool,
}

/// One entry point of a module.
#[derive(Clone, Debug)]
pub struct Shader {
    pub words: Vec<u32>,
    pub model: ExecutionModel,
    pub entry_point: String,
    pub bindings: Vec<Binding>,
    /// In the order of their locations.
    pub inputs: Vec<Location>,
    pub outputs: Vec<Location>,
    /// An output is the second source for blending.
    pub dual_source: bool,
    pub built_ins: Vec<BuiltIn>,
    /// The specialization constants, by their ids.
    pub constants: BTreeMap<u32, ConstantType>,
    /// A specialization constant and its value, when the workgroup is sized by one and would
    /// otherwise hold a single invocation, as no program would have it.
    pub workgroup_width: Option<(u32, u32)>,
}

impl Shader {
    /// Reads the entry points with these names. None need be given if the module has only one.
    pub fn read(path: &Path, names: &[String]) -> Result<Vec<Shader>> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let reflect = |words: Vec<u32>| -> Result<_> {
            let module = Declarations::parse(&words)?;
            let entries = module.entry_points(names)?.into_iter();
            entries.map(|entry| Shader::reflect(&words, &module, entry)).collect()
        };
        words(&bytes).and_then(reflect).with_context(|| path.display().to_string())
    }

    fn reflect(words: &[u32], module: &Declarations, entry: &EntryPoint) -> Result<Shader> {
        let with_id = |&(id, ty)| Some((module.decoration(id, Decoration::SpecId)?, ty));
        let mut shader = Shader {
            words: words.to_vec(),
            model: entry.model,
            entry_point: entry.name.clone(),
            bindings: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            dual_source: false,
            built_ins: module.built_ins.iter().map(|&(_, built_in)| built_in).collect(),
            constants: module.specializable.iter().filter_map(with_id).collect(),
            workgroup_width: workgroup_width(module),
        };
        for variable in &module.variables {
            let decoration = |kind| module.decoration(variable.id, kind);
            let is_listed = entry.interface.contains(&variable.id);
            if let Some(binding) = decoration(Decoration::Binding)
                && (is_listed || words[1] < LISTS_RESOURCES)
            {
                let set = decoration(Decoration::DescriptorSet).unwrap_or(0);
                let (descriptor, count) = descriptor(module, variable.pointee, variable.storage)
                    .with_context(|| {
                        format!("set {set}, binding {binding} has a type that no descriptor holds")
                    })?;
                shader.bindings.push(Binding { set, binding, descriptor, count });
            } else if let Some(first) = decoration(Decoration::Location).filter(|_| is_listed) {
                if decoration(Decoration::Index) == Some(1) {
                    shader.dual_source = true;
                    continue;
                }
                let list = if variable.storage == StorageClass::Input {
                    &mut shader.inputs
                } else {
                    &mut shader.outputs
                };
                let component = decoration(Decoration::Component).unwrap_or(0);
                add_locations(list, module, variable.pointee, first, component);
            }
        }
        shader.inputs.sort_by_key(|input| input.location);
        shader.outputs.sort_by_key(|output| output.location);
        Ok(shader)
    }

    pub fn uses(&self, built_in: BuiltIn) -> bool {
        self.built_ins.contains(&built_in)
    }
}

/// The bindings of several shaders, each once, in the order of set and binding.
pub fn merged_bindings(shaders: &[Shader]) -> Vec<Binding> {
    let mut bindings: Vec<Binding> =
        shaders.iter().flat_map(|shader| &shader.bindings).copied().collect();
    bindings.sort_by_key(|binding| (binding.set, binding.binding));
    bindings.dedup_by(|later, kept| {
        let same = (later.set, later.binding) == (kept.set, kept.binding);
        if same {
            kept.count = kept.count.max(later.count);
            let is_sampler = |binding: &Binding| {
                matches!(binding.descriptor, Descriptor::Sampler | Descriptor::CombinedImageSampler)
            };
            // An image and a sampler at one binding are the halves of a combined descriptor.
            if is_sampler(later) != is_sampler(kept) {
                kept.descriptor = Descriptor::CombinedImageSampler;
            }
        }
        same
    });
    bindings
}

/// The words of a module, which may have been saved in either byte order.
fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    let read = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        None if rest.is_empty() => bail!("the file is empty"),
        _ if std::str::from_utf8(bytes).is_ok() => bail!(
            "this is text, not a SPIR-V binary; compile GLSL with `glslangValidator -V`, or assemble SPIR-V with `spirv-as`"
        ),
        _ => bail!("not SPIR-V: the magic number is wrong"),
    };
    ensure!(
        rest.is_empty(),
        "the module is cut short: {} bytes are not a whole number of words",
        bytes.len()
    );
    Ok(chunks.iter().map(|&chunk| read(chunk)).collect())
}

fn descriptor(
    module: &Declarations,
    pointee: u32,
    storage: StorageClass,
) -> Option<(Descriptor, u32)> {
    let (id, count) = match *module.types.get(&pointee)? {
        Type::Array { element, length } => (element, length.unwrap_or(UNSIZED_ARRAY_LENGTH)),
        _ => (pointee, 1),
    };
    let descriptor = match *module.types.get(&id)? {
        Type::Sampler => Descriptor::Sampler,
        Type::Image { dim: Dim::DimBuffer, storage: true, .. } => Descriptor::StorageTexelBuffer,
        Type::Image { dim: Dim::DimBuffer, .. } => Descriptor::UniformTexelBuffer,
        Type::Image { dim: Dim::DimSubpassData, .. } => Descriptor::InputAttachment,
        Type::Image { combined: true, .. } => Descriptor::CombinedImageSampler,
        Type::Image { storage: true, .. } => Descriptor::StorageImage,
        Type::Image { .. } => Descriptor::SampledImage,
        Type::Struct
            if storage == StorageClass::StorageBuffer
                || module.decoration(id, Decoration::BufferBlock).is_some() =>
        {
            Descriptor::StorageBuffer
        }
        Type::Struct => Descriptor::UniformBuffer,
        Type::Vector { .. } | Type::Array { .. } => return None,
    };
    Some((descriptor, count))
}

/// Adds the locations of a variable: one for a vector, and one for each vector of an array or matrix.
fn add_locations(
    list: &mut Vec<Location>,
    module: &Declarations,
    mut id: u32,
    first: u32,
    component: u32,
) {
    let mut count = 1u32;
    while let Some(&Type::Array { element, length }) = module.types.get(&id) {
        (id, count) = (element, count.saturating_mul(length.unwrap_or(1)));
    }
    let Some(&Type::Vector { scalar, bits, components }) = module.types.get(&id) else { return };
    let is_64_bit = bits == 64;
    let components = (component >> u32::from(is_64_bit)).saturating_add(components).clamp(1, 4);
    let step = if is_64_bit && components > 2 { 2 } else { 1 };
    for location in (first..MAX_LOCATIONS).step_by(step).take(count as usize) {
        match list.iter_mut().find(|known| known.location == location) {
            Some(known) => known.components = known.components.max(components),
            None => list.push(Location { location, scalar, components, is_64_bit }),
        }
    }
}

fn workgroup_width(module: &Declarations) -> Option<(u32, u32)> {
    let size = module
        .workgroup_size
        .filter(|size| size.iter().all(|id| module.constants.get(id) == Some(&1)))?;
    let spec_id = module.decoration(size[0], Decoration::SpecId)?;
    // A shader names its width with a second constant of the same id, whose default is not one.
    let namesakes = module
        .constants
        .iter()
        .filter(|&(&id, _)| module.decoration(id, Decoration::SpecId) == Some(spec_id));
    let named = namesakes.map(|(_, &value)| value).filter(|&value| value > 1).max();
    Some((spec_id, named.unwrap_or(DEFAULT_WORKGROUP_WIDTH)))
}
