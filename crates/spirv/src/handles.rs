//! Images and samplers as values.
//!
//! One that is loaded and used is only a note of its resource and array element. One that goes into an
//! aggregate, a variable, a phi or a select is flattened to a handle of the IR. A combined image and
//! sampler has two.

use scoria_ir::{Access, Dimension, Image, ImageOperands, Memory, Value, Values};

use crate::aliasing::{Aliasing, Reference};
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef};
use crate::words::Id;

/// What a declaration's decorations ask of every access, even through a value.
pub const INHERITED: Access = Access::COHERENT.union(Access::VOLATILE);

/// An element of a resource. With [`Memory::BY_HANDLE`], the element is a handle.
#[derive(Clone, Copy, Default)]
pub struct Named {
    pub resource: u16,
    pub element: Value,
}

/// An image, a sampler or both, as the start of an image operation.
#[derive(Clone, Copy, Default)]
pub struct Handles {
    pub image: Image,
    /// All but the handles, which are built with the operation.
    pub operands: ImageOperands,
    pub named_image: Named,
    pub named_sampler: Named,
    pub has_image: bool,
    pub has_sampler: bool,
    pub is_storage: bool,
    pub aliasing: Aliasing,
}

impl Handles {
    /// All that the type tells.
    fn of_kind(kind: Kind) -> Result<Handles> {
        let has_sampler = matches!(kind, Kind::Sampler | Kind::SampledImage(_));
        let mut handles = Handles { has_sampler, ..Handles::default() };
        if let Kind::Image(ty) | Kind::SampledImage(ty) = kind {
            let (dimension, arrayed, multisampled) = (ty.dimension, ty.arrayed, ty.multisampled);
            handles.image =
                Image { dimension, arrayed, multisampled, kind: ty.kind, ..Image::default() };
            (handles.has_image, handles.is_storage) = (true, ty.storage);
        }
        ensure(handles.has_image || handles.has_sampler, MISMATCH).map(|()| handles)
    }

    pub fn without_sampler(self) -> Handles {
        Handles { has_sampler: false, ..self }
    }

    /// The number of coordinates that name a texel.
    pub fn texel_coordinates(&self) -> u32 {
        let has_layer = self.image.arrayed && self.image.dimension != Dimension::Cube;
        self.image.dimension.coordinates() + u32::from(has_layer)
    }

    pub fn reference(&self) -> Reference {
        Reference { aliasing: self.aliasing, resource: self.named_image.resource }
    }
}

impl Reader<'_> {
    pub fn handles_item(&mut self, handles: Handles) -> Item {
        self.handles.push(handles);
        Item::Handles(self.handles.len() as u32 - 1)
    }

    pub fn define_handles(&mut self, id: Id, handles: Handles) -> Result<()> {
        let item = self.handles_item(handles);
        self.define(id, item)
    }

    pub fn handles_of(&mut self, id: Id) -> Result<Handles> {
        let mut handles = match self.item(id) {
            Item::Handles(index) => self.handles[index as usize],
            Item::Value(ty, start) => {
                self.unflatten_handles(ty, &Values::from_slice(self.scalars_at(ty, start)))?
            }
            _ => return Err(Problem::BadId(id, "an image or a sampler")),
        };
        let decorations = self.decorations.of(id);
        handles.image.access |= decorations.access - Access::READ_ONLY;
        if self.is_uniform(decorations) {
            handles.image.access -= Access::NON_UNIFORM;
        }
        handles.aliasing = decorations.widen(handles.aliasing);
        Ok(handles)
    }

    pub fn load_handles(&mut self, pointer: &Pointer) -> Result<Handles> {
        let Base::Resource(resource) = pointer.base else {
            let scalars = self.load(*pointer)?;
            return self.unflatten_handles(pointer.ty, &scalars);
        };
        let mut handles = Handles::of_kind(self.types[pointer.ty].kind)?;
        let named = Named { resource, element: pointer.element };
        (handles.named_image, handles.named_sampler) = (named, named);
        (handles.image.access, handles.aliasing) = (pointer.access, pointer.aliasing);
        Ok(handles)
    }

    pub fn handle(&mut self, named: Named) -> Value {
        match named.resource {
            Memory::BY_HANDLE => named.element,
            resource => self.b.handle(resource, named.element),
        }
    }

    /// A handle that becomes a value, and so loses the decorations that gave `access`.
    pub fn flatten_resource(&mut self, named: Named, access: Access) -> Value {
        if let Some(resource) = self.shader.resources.get_mut(usize::from(named.resource)) {
            resource.access |= access & INHERITED;
        }
        self.handle(named)
    }

    pub fn flatten_handles(&mut self, handles: &Handles) -> Values {
        let mut scalars = Values::new();
        if handles.has_image {
            scalars.push(self.flatten_resource(handles.named_image, handles.image.access));
        }
        if handles.has_sampler {
            scalars.push(self.handle(handles.named_sampler));
        }
        scalars
    }

    fn unflatten_handles(&mut self, ty: TypeRef, scalars: &[Value]) -> Result<Handles> {
        let mut handles = Handles::of_kind(self.types[ty].kind)?;
        let named = |element| Named { resource: Memory::BY_HANDLE, element };
        handles.named_image = named(scalars[0]);
        handles.named_sampler = named(scalars[scalars.len() - 1]);
        handles.image.access |= Access::NON_UNIFORM;
        Ok(Handles { aliasing: Aliasing::Declared, ..handles })
    }
}
