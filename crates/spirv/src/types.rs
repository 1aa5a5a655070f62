//! SPIR-V types, and how each falls apart: into scalars as a value, into arrays of scalars as a local
//! variable, and into bytes in shared memory.

use scoria_ir::{Dimension, NumberKind, Role, Type};
use smallvec::SmallVec;
use spirv::{AccessQualifier, Dim, Op, StorageClass};

use crate::decorations::Decorations;
use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::reader::{Item, Reader};
use crate::words::{Id, Instruction};

/// The specification's universal limit on nested structs, applied to all nesting.
const MAX_DEPTH: usize = 255;

/// The most scalars that a value falls apart into, if it has an array in it and if it has none.
const MAX_SMALL_ARRAY: u32 = 16;
const MAX_SMALL_STRUCT: u32 = 128;

/// An index into [`Types`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TypeRef(u32);

impl TypeRef {
    /// What an untyped pointer points at until an instruction says more. It is void.
    pub const UNKNOWN: TypeRef = TypeRef(0);
}

/// The pointee of an untyped pointer's type.
pub const UNTYPED: Id = Id::MAX;

#[derive(Clone, Copy)]
pub struct ImageType {
    pub dimension: Dimension,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    /// False for a kernel's write-only image.
    pub is_readable: bool,
    pub kind: NumberKind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Void,
    Scalar,
    Vector {
        element: TypeRef,
        len: u32,
    },
    Matrix {
        column: TypeRef,
        len: u32,
    },
    /// The elements that a lane holds of a [cooperative matrix](crate::matrices).
    Cooperative {
        element: TypeRef,
        len: u32,
        role: Role,
    },
    /// A runtime array has length 0.
    Array {
        element: TypeRef,
        len: u32,
    },
    Struct {
        first_member: u32,
        len: u32,
    },
    /// The pointee is an id, since it may be declared later.
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    /// A kernel's pointer.
    Address {
        class: StorageClass,
        pointee: Id,
    },
    /// Names an asynchronous copy, and holds nothing of use.
    Event,
    Image(ImageType),
    Sampler,
    SampledImage(ImageType),
    AccelerationStructure,
    /// The descriptor of a buffer in a heap, which is never a value.
    Buffer,
    RayQuery,
    Function,
}

impl Kind {
    /// Whether a variable has a local for each of its scalars.
    pub fn has_components(self) -> bool {
        matches!(self, Kind::Vector { .. } | Kind::Cooperative { .. })
    }

    /// The scalars of a pointer, an image or a sampler as a value: an address; or a resource and an
    /// array element, followed by an offset or by the same for a sampler.
    pub fn reference_scalars(self) -> &'static [Type] {
        use StorageClass::*;
        match self {
            Kind::Pointer { class: PhysicalStorageBuffer, .. } => &[Type::B64],
            Kind::Pointer { class: StorageBuffer | Workgroup, .. } => &[Type::B32; 3],
            Kind::Address { class, .. } => crate::kernel::address::scalar_types(class),
            Kind::Image(_) | Kind::Sampler | Kind::Event | Kind::AccelerationStructure => {
                &[Type::B64]
            }
            Kind::RayQuery => &[Type::B32],
            Kind::SampledImage(_) => &[Type::B64; 2],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy)]
pub struct TypeInfo {
    pub id: Id,
    pub kind: Kind,
    /// The type of every scalar in a scalar, vector or matrix; otherwise void.
    pub scalar: Type,
    pub number: NumberKind,
    /// The length of a value as a flat list. This and the next three saturate.
    pub scalars: u32,
    /// The members and elements at every level, empty ones included: what a walk over a value visits.
    pub parts: u32,
    /// The arrays that a local variable needs: one for each scalar that no array index tells apart.
    pub leaves: u32,
    /// The layout in memory that has no explicit one.
    pub size: u32,
    pub align: u32,
    /// The bytes that it spans by its `Offset` and stride decorations, with no padding at the end. A
    /// matrix has those only as a member.
    pub explicit_size: u32,
    /// It is a matrix, or arrays of them.
    pub holds_matrices: bool,
    /// Somewhere in it is an array; an array or a matrix; an image, a sampler or a variable pointer.
    holds_array: bool,
    pub is_indexed: bool,
    pub holds_references: bool,
    /// Its values are [aggregates](crate::aggregate), and not lists of scalars.
    is_large: bool,
    depth: u8,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: TypeRef,
    pub first_scalar: u32,
    pub first_leaf: u32,
    /// In memory that has no explicit layout.
    pub offset: u32,
}

pub struct Types {
    infos: Vec<TypeInfo>,
    members: Vec<Member>,
    /// Some type of pointer to physical storage.
    pub any_address: Option<TypeRef>,
}

impl Default for Types {
    fn default() -> Types {
        let mut infos = Vec::with_capacity(16);
        infos.push(TypeInfo::opaque(0, Kind::Void));
        Types { infos, members: Vec::new(), any_address: None }
    }
}

impl std::ops::Index<TypeRef> for Types {
    type Output = TypeInfo;
    #[inline]
    fn index(&self, ty: TypeRef) -> &TypeInfo {
        &self.infos[ty.0 as usize]
    }
}

impl Types {
    #[inline]
    pub fn is_untyped_pointer(&self, ty: TypeRef) -> bool {
        matches!(self[ty].kind, Kind::Pointer { pointee: UNTYPED, .. })
    }

    pub fn members(&self, ty: TypeRef) -> &[Member] {
        match self[ty].kind {
            Kind::Struct { first_member, len } => {
                &self.members[first_member as usize..][..len as usize]
            }
            _ => &[],
        }
    }

    /// The element type and length of a vector, matrix or array.
    pub fn elements(&self, ty: TypeRef) -> Option<(TypeRef, u32)> {
        match self[ty].kind {
            Kind::Vector { element, len }
            | Kind::Cooperative { element, len, .. }
            | Kind::Matrix { column: element, len }
            | Kind::Array { element, len } => Some((element, len)),
            _ => None,
        }
    }

    /// The type of a part of a composite, and the index of its first scalar.
    pub fn part(&self, ty: TypeRef, index: u32) -> Result<(TypeRef, u32)> {
        let part = match self.elements(ty) {
            // A module cannot know this length, and may name any element behind a test of it.
            Some((element, len)) if matches!(self[ty].kind, Kind::Cooperative { .. }) => {
                Some((element, index.min(len - 1)))
            }
            Some((element, len)) => {
                (index < len).then(|| (element, index.saturating_mul(self[element].scalars)))
            }
            None => {
                self.members(ty).get(index as usize).map(|member| (member.ty, member.first_scalar))
            }
        };
        part.ok_or(Problem::Invalid("an index is outside its composite"))
    }

    /// The type of a part of a composite, and its offset in memory that has no explicit layout.
    pub fn part_offset(&self, ty: TypeRef, index: u32) -> Result<(TypeRef, u32)> {
        let part = self.part(ty, index)?.0;
        let member = self.members(ty).get(index as usize);
        Ok((part, member.map_or(index.saturating_mul(self[part].size), |member| member.offset)))
    }

    pub fn part_count(&self, ty: TypeRef) -> u32 {
        self.elements(ty).map_or(self.members(ty).len() as u32, |(_, len)| len)
    }

    /// The type and the first scalar of the part that literal indices lead to.
    #[inline]
    pub fn locate(&self, mut ty: TypeRef, indices: &[u32]) -> Result<(TypeRef, usize)> {
        let mut start = 0;
        for &index in indices {
            let (part, first) = self.part(ty, index)?;
            (ty, start) = (part, start + first as usize);
        }
        Ok((ty, start))
    }

    /// The bytes that a member spans by its decorations, with no padding at the end.
    fn explicit_span(&self, ty: TypeRef, layout: &Decorations) -> u32 {
        let mut inner = self[ty];
        while let (Kind::Array { element, .. }, true) = (inner.kind, inner.holds_matrices) {
            inner = self[element];
        }
        let Kind::Matrix { len, .. } = inner.kind else { return self[ty].explicit_size };
        let lines = if layout.row_major { inner.scalars / len } else { len };
        let matrix = layout.stride.saturating_mul(lines - 1).saturating_add(inner.size / lines);
        self[ty].explicit_size.saturating_sub(inner.explicit_size).saturating_add(matrix)
    }

    fn scalar_types(&self, ty: TypeRef) -> SmallVec<[Type; 16]> {
        let mut types = SmallVec::new();
        let mut work = SmallVec::<[TypeRef; 8]>::from_elem(ty, 1);
        while let Some(ty) = work.pop() {
            let info = &self[ty];
            match info.kind {
                _ if info.scalars == 0 => {}
                Kind::Array { element, len } => {
                    work.extend(std::iter::repeat_n(element, len as usize))
                }
                Kind::Struct { .. } => {
                    work.extend(self.members(ty).iter().rev().map(|member| member.ty))
                }
                kind if info.scalar == Type::VOID => {
                    types.extend_from_slice(kind.reference_scalars())
                }
                _ => types.extend(std::iter::repeat_n(info.scalar, info.scalars as usize)),
            }
        }
        types
    }
}

impl TypeInfo {
    #[inline]
    pub fn is_large(&self) -> bool {
        self.is_large
    }

    fn opaque(id: Id, kind: Kind) -> TypeInfo {
        let (number, scalars) = (NumberKind::Unsigned, kind.reference_scalars().len() as u32);
        TypeInfo {
            id,
            kind,
            scalar: Type::VOID,
            number,
            scalars,
            parts: 0,
            leaves: scalars,
            size: 0,
            align: 1,
            explicit_size: 0,
            holds_matrices: false,
            holds_array: false,
            is_indexed: false,
            holds_references: scalars > 1,
            is_large: false,
            depth: 0,
        }
    }

    fn scalar(id: Id, bits: u32, number: NumberKind) -> TypeInfo {
        let size = if bits == 1 { 4 } else { bits / 8 };
        let scalar = Type::scalar(bits);
        let opaque = TypeInfo::opaque(id, Kind::Scalar);
        TypeInfo {
            scalar,
            number,
            scalars: 1,
            leaves: 1,
            size,
            align: size,
            explicit_size: size,
            ..opaque
        }
    }

    pub fn repeated(self, id: Id, kind: Kind, len: u32) -> TypeInfo {
        let (scalars, size) = (self.scalars.saturating_mul(len), self.size.saturating_mul(len));
        let parts = self.parts.saturating_add(1).saturating_mul(len.max(1));
        let holds_matrices = self.holds_matrices || matches!(kind, Kind::Matrix { .. });
        let depth = self.depth + 1;
        TypeInfo {
            id,
            kind,
            scalars,
            parts,
            size,
            explicit_size: size,
            holds_matrices,
            holds_array: matches!(kind, Kind::Array { .. }),
            is_indexed: !kind.has_components(),
            depth,
            ..self
        }
    }

    /// A pointer, or a handle of a kernel.
    fn reference(id: Id, kind: Kind) -> TypeInfo {
        TypeInfo { size: 8, align: 8, explicit_size: 8, ..TypeInfo::opaque(id, kind) }
    }
}

impl Reader<'_> {
    /// The type of each scalar of a value, in order.
    pub fn scalar_types(&mut self, ty: TypeRef) -> Result<SmallVec<[Type; 16]>> {
        self.spend(self.types[ty].parts as usize / 4)?;
        Ok(self.types.scalar_types(ty))
    }

    pub fn declare_type(&mut self, inst: Instruction<'_>) -> Result<()> {
        let id = inst.word(0)?;
        let handle = if self.is_kernel { TypeInfo::reference } else { TypeInfo::opaque };
        let mut info = match inst.op {
            Op::TypeVoid | Op::TypeOpaque => TypeInfo::opaque(id, Kind::Void),
            Op::TypeEvent => handle(id, Kind::Event),
            Op::TypeFunction => TypeInfo::opaque(id, Kind::Function),
            Op::TypeAccelerationStructureKHR => TypeInfo::opaque(id, Kind::AccelerationStructure),
            Op::TypeBufferEXT => TypeInfo::opaque(id, Kind::Buffer),
            Op::TypeRayQueryKHR => TypeInfo::opaque(id, Kind::RayQuery),
            Op::TypeSampler => handle(id, Kind::Sampler),
            Op::TypeBool if self.is_kernel => {
                TypeInfo { size: 1, align: 1, ..TypeInfo::scalar(id, 1, NumberKind::Unsigned) }
            }
            Op::TypeBool => TypeInfo::scalar(id, 1, NumberKind::Unsigned),
            Op::TypeInt => match inst.words()? {
                [_, bits @ (8 | 16 | 32 | 64), 0] => {
                    TypeInfo::scalar(id, bits, NumberKind::Unsigned)
                }
                [_, bits @ (8 | 16 | 32 | 64), _] => TypeInfo::scalar(id, bits, NumberKind::Signed),
                [_, bits, _] => return Err(Problem::Unsupported("integer width", bits)),
            },
            Op::TypeFloat => match *inst.operands {
                [_, bits @ (16 | 32 | 64)] => TypeInfo::scalar(id, bits, NumberKind::Float),
                [_, _, encoding] => {
                    return Err(Problem::Missing(Category::FloatEncoding, encoding));
                }
                _ => return Err(Problem::Unsupported("float of width", inst.word(1)?)),
            },
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray => {
                self.sequence_type(inst)?
            }
            Op::TypeCooperativeMatrixKHR => self.matrix_type(inst)?,
            Op::TypeStruct => self.struct_type(id, inst.from(1))?,
            Op::TypeForwardPointer | Op::TypePointer => {
                let (class, pointee) = (storage_class(inst.word(1)?)?, inst.word(2).unwrap_or(0));
                match self.is_kernel {
                    true => TypeInfo::reference(id, Kind::Address { class, pointee }),
                    false => TypeInfo::reference(id, Kind::Pointer { class, pointee }),
                }
            }
            Op::TypeUntypedPointerKHR if self.is_kernel => return Err(inst.unsupported()),
            Op::TypeUntypedPointerKHR => {
                let class = storage_class(inst.word(1)?)?;
                TypeInfo::reference(id, Kind::Pointer { class, pointee: UNTYPED })
            }
            Op::TypeImage => handle(id, Kind::Image(self.image_type(inst)?)),
            _ => match self.types[self.ty(inst.word(1)?)?].kind {
                Kind::Image(image) => TypeInfo::opaque(id, Kind::SampledImage(image)),
                _ => return Err(MISMATCH),
            },
        };
        ensure((info.depth as usize) < MAX_DEPTH, Problem::Limit("nested types", MAX_DEPTH))?;
        let most_scalars = if info.holds_array { MAX_SMALL_ARRAY } else { MAX_SMALL_STRUCT };
        info.is_large = !self.is_kernel && info.scalars > most_scalars;
        if let (Ok(forward), Kind::Pointer { class, .. } | Kind::Address { class, .. }) =
            (self.ty(id), info.kind)
        {
            let announced = &mut self.types.infos[forward.0 as usize];
            let (Kind::Pointer { class: same, pointee: 0 }
            | Kind::Address { class: same, pointee: 0 }) = announced.kind
            else {
                return Err(MISMATCH);
            };
            ensure(same == class, MISMATCH)?;
            *announced = info;
            return Ok(());
        }
        let ty = TypeRef(self.types.infos.len() as u32);
        self.types.infos.push(info);
        if let Kind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } = info.kind {
            self.types.any_address = Some(ty);
        }
        self.define(id, Item::Type(ty))
    }

    fn sequence_type(&self, inst: Instruction<'_>) -> Result<TypeInfo> {
        let [id, element] = inst.words()?;
        let element = self.ty(element)?;
        let part = self.types[element];
        Ok(match (inst.op, part.kind) {
            (Op::TypeVector, Kind::Scalar) => {
                let len = inst.word(2)?;
                let exists = matches!(len, 2..=4) || (self.is_kernel && matches!(len, 8 | 16));
                ensure(exists, Problem::Unsupported("vector length", len))?;
                let vector = part.repeated(id, Kind::Vector { element, len }, len);
                let (size, align) = match (self.is_kernel, len) {
                    (true, _) => {
                        (part.size * len.next_power_of_two(), part.size * len.next_power_of_two())
                    }
                    (false, 3) => (vector.size, part.align),
                    (false, _) => (vector.size, vector.size.min(16)),
                };
                TypeInfo { leaves: len, size, align, ..vector }
            }
            (Op::TypeMatrix, Kind::Vector { .. }) => {
                let len = inst.word(2)?;
                ensure(matches!(len, 2..=4) && part.number == NumberKind::Float, MISMATCH)?;
                part.repeated(id, Kind::Matrix { column: element, len }, len)
            }
            (Op::TypeArray | Op::TypeRuntimeArray, _) => {
                let len = if inst.op == Op::TypeArray { self.constant(inst.word(2)?)? } else { 0 };
                let last = self.decorations.of(id).stride.saturating_mul(len.saturating_sub(1));
                let explicit_size = last.saturating_add(part.explicit_size);
                TypeInfo {
                    scalar: Type::VOID,
                    explicit_size,
                    ..part.repeated(id, Kind::Array { element, len }, len)
                }
            }
            _ => return Err(MISMATCH),
        })
    }

    fn struct_type(&mut self, id: Id, members: &[Id]) -> Result<TypeInfo> {
        let kind = Kind::Struct {
            first_member: self.types.members.len() as u32,
            len: members.len() as u32,
        };
        let mut whole = TypeInfo::opaque(id, kind);
        let aligned = |size: u32, align| size.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        for (index, &member) in (0..).zip(members) {
            let ty = self.ty(member)?;
            let mut part = self.types[ty];
            if self.is_kernel && self.decorations.of(id).packed {
                part.align = 1;
            }
            let offset = aligned(whole.size, part.align);
            self.types.members.push(Member {
                ty,
                first_scalar: whole.scalars,
                first_leaf: whole.leaves,
                offset,
            });
            whole.scalars = whole.scalars.saturating_add(part.scalars);
            whole.parts = whole.parts.saturating_add(part.parts).saturating_add(1);
            whole.leaves = whole.leaves.saturating_add(part.leaves);
            whole.size = offset.saturating_add(part.size);
            whole.align = whole.align.max(part.align);
            let layout = self.decorations.of_member(id, index);
            let span = self.types.explicit_span(ty, layout);
            whole.explicit_size =
                whole.explicit_size.max(layout.offset.unwrap_or(0).saturating_add(span));
            whole.holds_array |= part.holds_array;
            whole.is_indexed |= part.is_indexed;
            whole.holds_references |= part.holds_references;
            whole.depth = whole.depth.max(part.depth + 1);
        }
        Ok(TypeInfo { size: aligned(whole.size, whole.align), ..whole })
    }

    fn image_type(&self, inst: Instruction<'_>) -> Result<ImageType> {
        let [_, texel, dim, _, arrayed, multisampled, sampled] = inst.words()?;
        let dimension = match Dim::from_u32(dim) {
            Some(Dim::Dim1D) => Dimension::D1,
            Some(Dim::Dim2D) => Dimension::D2,
            Some(Dim::Dim3D) => Dimension::D3,
            Some(Dim::DimCube) => Dimension::Cube,
            Some(Dim::DimBuffer) => Dimension::Buffer,
            Some(Dim::DimSubpassData) => Dimension::Subpass,
            _ => return Err(Problem::Missing(Category::Dimension, dim)),
        };
        let (arrayed, multisampled) = (arrayed != 0, multisampled != 0);
        let may_be_arrayed = matches!(dimension, Dimension::D1 | Dimension::D2 | Dimension::Cube);
        let may_be_multisampled = matches!(dimension, Dimension::D2 | Dimension::Subpass);
        let exists = (may_be_arrayed || !arrayed) && (may_be_multisampled || !multisampled);
        ensure(exists, Problem::Invalid("no image has that shape"))?;
        let kind = self.types[self.ty(texel)?].number;
        let access =
            inst.word(8).ok().and_then(AccessQualifier::from_u32).filter(|_| self.is_kernel);
        let storage = sampled == 2 || access.is_some_and(|it| it != AccessQualifier::ReadOnly);
        let is_readable = access != Some(AccessQualifier::WriteOnly);
        Ok(ImageType { dimension, arrayed, multisampled, storage, is_readable, kind })
    }
}

pub fn storage_class(word: u32) -> Result<StorageClass> {
    StorageClass::from_u32(word).ok_or(Problem::Missing(Category::StorageClass, word))
}
