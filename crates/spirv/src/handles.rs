//! Images and samplers as values.
//!
//! One that is loaded and used is only a note of its resource and array element. One that goes into an
//! aggregate, a variable, a phi or a select is flattened to two scalars, as a variable pointer is: the
//! resource's index plus one, and the element. A combined image and sampler has both pairs.

use scoria_ir::{Access, Dimension, Image, ImageOperands, Value, Values};

use crate::aliasing::{Aliasing, Reference};
use crate::choices::ANY_RESOURCE;
use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::{Item, Reader};
use crate::types::{Kind, TypeRef};
use crate::words::Id;

/// An image, a sampler or both, as the start of an image operation.
#[derive(Clone, Copy, Default)]
pub struct Handles {
    pub image: Image,
    pub operands: ImageOperands,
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
        let operands = ImageOperands { sampler_element: Value::NONE, ..self.operands };
        Handles { image: Image { sampler: 0, ..self.image }, operands, has_sampler: false, ..self }
    }

    /// The number of coordinates that name a texel.
    pub fn texel_coordinates(&self) -> u32 {
        let has_layer = self.image.arrayed && self.image.dimension != Dimension::Cube;
        self.image.dimension.coordinates() + u32::from(has_layer)
    }

    pub fn reference(&self) -> Reference {
        Reference { aliasing: self.aliasing, resource: self.image.resource }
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
        handles.aliasing = decorations.widen(handles.aliasing);
        Ok(handles)
    }

    pub fn load_handles(&mut self, pointer: &Pointer) -> Result<Handles> {
        let Base::Resource(resource) = pointer.base else {
            let scalars = self.load(*pointer)?;
            return self.unflatten_handles(pointer.ty, &scalars);
        };
        let mut handles = Handles::of_kind(self.types[pointer.ty].kind)?;
        if handles.has_image {
            (handles.image.resource, handles.operands.element) = (resource, pointer.element);
        }
        if handles.has_sampler {
            (handles.image.sampler, handles.operands.sampler_element) = (resource, pointer.element);
        }
        (handles.image.access, handles.aliasing) = (pointer.access, pointer.aliasing);
        Ok(handles)
    }

    pub fn flatten_handles(&mut self, handles: &Handles) -> Values {
        let (image, operands) = (handles.image, handles.operands);
        let parts = [
            handles.has_image.then_some((image.resource, operands.element)),
            handles.has_sampler.then_some((image.sampler, operands.sampler_element)),
        ];
        self.choices.note_handles(handles);
        parts
            .into_iter()
            .flatten()
            .flat_map(|(it, element)| self.flatten_resource(it, element))
            .collect()
    }

    fn unflatten_handles(&mut self, ty: TypeRef, scalars: &[Value]) -> Result<Handles> {
        let mut handles = Handles::of_kind(self.types[ty].kind)?;
        let (image, operands) = (&mut handles.image, &mut handles.operands);
        if handles.has_image {
            (image.resource, operands.element) = (ANY_RESOURCE, self.b.vector(&scalars[..2]));
        }
        if handles.has_sampler {
            let last = &scalars[scalars.len() - 2..];
            (image.sampler, operands.sampler_element) = (ANY_RESOURCE, self.b.vector(last));
        }
        Ok(Handles { aliasing: Aliasing::Declared, ..handles })
    }
}
