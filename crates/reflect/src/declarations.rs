//! The part of a module before its first function, reduced to what reflection reads.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use spirv::{BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, Op, StorageClass};

use crate::{ConstantType, Scalar};

const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy)]
pub(crate) enum Type {
    /// A scalar is a vector of one.
    Vector {
        scalar: Scalar,
        bits: u32,
        components: u32,
    },
    /// A matrix is an array of its columns.
    Array {
        element: u32,
        length: Option<u32>,
    },
    Struct,
    Sampler,
    Image {
        dim: Dim,
        storage: bool,
        combined: bool,
    },
}

pub(crate) struct EntryPoint {
    pub model: ExecutionModel,
    pub name: String,
    pub interface: Vec<u32>,
}

pub(crate) struct Variable {
    pub id: u32,
    pub pointee: u32,
    pub storage: StorageClass,
}

#[derive(Default)]
pub(crate) struct Declarations {
    /// An array's element is always declared before it, so these hold no cycle.
    pub types: HashMap<u32, Type>,
    /// The low words of scalar constants; for a specialization constant, of its default.
    pub constants: HashMap<u32, u32>,
    pub specializable: Vec<(u32, ConstantType)>,
    pub variables: Vec<Variable>,
    pub built_ins: Vec<(u32, BuiltIn)>,
    /// The constants that size the workgroup, if constants do.
    pub workgroup_size: Option<[u32; 3]>,
    entry_points: Vec<EntryPoint>,
    pointees: HashMap<u32, u32>,
    decorations: HashMap<(u32, u32), u32>,
}

impl Declarations {
    pub fn parse(words: &[u32]) -> Result<Declarations> {
        let mut module = Declarations::default();
        let mut rest =
            words.get(HEADER_WORDS..).context("the module is cut short in its header")?;
        while let Some(&first) = rest.first() {
            let at = words.len() - rest.len();
            let (instruction, after) =
                (rest.split_at_checked((first >> 16) as usize).filter(|_| first >> 16 != 0))
                    .with_context(|| format!("the module is cut short or damaged at word {at}"))?;
            match Op::from_u32(first & 0xffff) {
                Some(Op::Function) => break,
                Some(op) => module.declare(op, &instruction[1..]),
                None => {}
            }
            rest = after;
        }
        Ok(module)
    }

    fn declare(&mut self, op: Op, operands: &[u32]) {
        match (op, operands) {
            (Op::EntryPoint, &[model, _, ref rest @ ..]) => {
                let name: Vec<u8> = rest
                    .iter()
                    .flat_map(|word| word.to_le_bytes())
                    .take_while(|&byte| byte != 0)
                    .collect();
                let interface = rest.iter().skip(name.len() / 4 + 1).copied().collect();
                let name = String::from_utf8_lossy(&name).into_owned();
                self.entry_points.extend(ExecutionModel::from_u32(model).map(|model| EntryPoint {
                    model,
                    name,
                    interface,
                }));
            }
            (Op::ExecutionModeId, &[_, mode, x, y, z])
                if mode == ExecutionMode::LocalSizeId as u32 =>
            {
                self.workgroup_size = Some([x, y, z]);
            }
            (Op::Decorate, &[id, kind, value]) if kind == Decoration::BuiltIn as u32 => {
                self.built_ins.extend(BuiltIn::from_u32(value).map(|built_in| (id, built_in)));
            }
            (Op::Decorate, &[id, kind, ref value @ ..]) => {
                self.decorations.insert((id, kind), value.first().copied().unwrap_or(0));
            }
            (Op::Constant, &[_, id, value, ..]) => {
                self.constants.insert(id, value);
            }
            (Op::SpecConstant, &[ty, id, value, ..]) => {
                self.constants.insert(id, value);
                if let Some(&Type::Vector { scalar, bits, .. }) = self.types.get(&ty) {
                    let ty = match scalar {
                        Scalar::Float => ConstantType::Float(bits),
                        Scalar::Sint | Scalar::Uint => ConstantType::Integer(bits),
                    };
                    self.specializable.push((id, ty));
                }
            }
            (Op::SpecConstantTrue | Op::SpecConstantFalse, &[_, id]) => {
                self.specializable.push((id, ConstantType::Bool));
            }
            (Op::SpecConstantComposite, &[_, id, x, y, z])
                if self.built_ins.contains(&(id, BuiltIn::WorkgroupSize)) =>
            {
                self.workgroup_size = Some([x, y, z]);
            }
            (Op::TypePointer, &[id, _, pointee]) => {
                self.pointees.insert(id, pointee);
            }
            (Op::Variable, &[pointer, id, storage, ..]) => {
                if let (Some(&pointee), Some(storage)) =
                    (self.pointees.get(&pointer), StorageClass::from_u32(storage))
                {
                    self.variables.push(Variable { id, pointee, storage });
                }
            }
            (_, &[id, ref rest @ ..]) => {
                if let Some(declared) = self.read_type(op, rest) {
                    self.types.entry(id).or_insert(declared);
                }
            }
            _ => {}
        }
    }

    fn read_type(&self, op: Op, operands: &[u32]) -> Option<Type> {
        let scalar = |scalar, bits| Some(Type::Vector { scalar, bits, components: 1 });
        let array =
            |element, length| self.types.get(&element).map(|_| Type::Array { element, length });
        match (op, operands) {
            (Op::TypeFloat, &[bits, ..]) => scalar(Scalar::Float, bits),
            (Op::TypeInt, &[bits, 0]) => scalar(Scalar::Uint, bits),
            (Op::TypeInt, &[bits, _]) => scalar(Scalar::Sint, bits),
            (Op::TypeVector, &[element, components]) => match *self.types.get(&element)? {
                Type::Vector { scalar, bits, .. } => {
                    Some(Type::Vector { scalar, bits, components })
                }
                _ => None,
            },
            (Op::TypeMatrix, &[column, columns]) => array(column, Some(columns)),
            (Op::TypeArray, &[element, length]) => {
                array(element, self.constants.get(&length).copied())
            }
            (Op::TypeRuntimeArray, &[element]) => array(element, None),
            (Op::TypeStruct, _) => Some(Type::Struct),
            (Op::TypeSampler, _) => Some(Type::Sampler),
            (Op::TypeImage, &[_, dim, _, _, _, sampled, ..]) => Some(Type::Image {
                dim: Dim::from_u32(dim)?,
                storage: sampled == 2,
                combined: false,
            }),
            (Op::TypeSampledImage, &[image]) => match *self.types.get(&image)? {
                Type::Image { dim, .. } => {
                    Some(Type::Image { dim, storage: false, combined: true })
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The first operand of a decoration, or zero if it has none.
    pub fn decoration(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.decorations.get(&(id, kind as u32)).copied()
    }

    /// Those with a wanted name. With none wanted, all must have one name, which stages may share.
    pub fn entry_points(&self, wanted: &[String]) -> Result<Vec<&EntryPoint>> {
        let names: BTreeSet<_> = self.entry_points.iter().map(|entry| &*entry.name).collect();
        let list = Vec::from_iter(names.iter().copied()).join(", ");
        ensure!(!names.is_empty(), "the module has no entry point");
        ensure!(
            names.len() == 1 || !wanted.is_empty(),
            "the module has several entry points; choose from: {list}"
        );
        let is_wanted = |entry: &&EntryPoint| wanted.is_empty() || wanted.contains(&entry.name);
        let found: Vec<_> = self.entry_points.iter().filter(is_wanted).collect();
        ensure!(
            !found.is_empty(),
            "no entry point is named `{}`; the module has: {list}",
            wanted.join("` or `")
        );
        Ok(found)
    }
}
