//! Which loads read memory that nothing writes while the shader runs.
//!
//! `NonWritable` only says that a shader does not write through that one variable or pointer. Other
//! declarations may reach the same bytes if they say so (SPIR-V, section 2.18.2, "Aliasing"). Such loads
//! are therefore built as ordinary ones, and become [`Access::READ_ONLY`] once all writes have been seen.

use rustc_hash::FxHashMap;
use scoria_ir::{Access, Body, Image, Memory, Op, Value};

use crate::BindingPoint;

/// What a declaration says about others that may reach its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aliasing {
    /// Nothing, so that none need be expected.
    #[default]
    Unstated,
    /// `Restrict`, or a uniform buffer: there are none.
    Excluded,
    /// `Aliased`; or a pointer that is a value. `RestrictPointer` holds only while its variable lives,
    /// which says nothing of the whole shader.
    Declared,
}

/// The declaration that an access goes through.
#[derive(Clone, Copy)]
pub struct Reference {
    pub aliasing: Aliasing,
    /// An index into the shader's resources. It names none for a pointer that is a value.
    pub resource: u16,
}

/// Where a resource is bound.
#[derive(Clone, Copy)]
pub struct Binding {
    pub point: BindingPoint,
    pub is_array: bool,
}

/// The accesses to buffers, images and global memory.
#[derive(Default)]
pub struct Accesses {
    /// One for each of the shader's resources.
    pub bindings: Vec<Binding>,
    non_writable: Vec<(Value, Reference)>,
    /// A write went through a declaration that does not exclude aliases, or that declares them.
    writes_unstated: bool,
    writes_declared: bool,
    /// For each written binding, the resource that it was written through, unless there are several.
    written: FxHashMap<BindingPoint, Option<u16>>,
}

impl Accesses {
    /// The set and the binding, unless it is an array or excludes aliases. Elements of an array are told
    /// apart by their indices: programs declare one heap of descriptors many times over.
    fn binding(&self, reference: Reference) -> Option<BindingPoint> {
        let binding = self.bindings.get(usize::from(reference.resource))?;
        (!binding.is_array && reference.aliasing != Aliasing::Excluded)
            .then_some(BindingPoint { is_read_only: false, ..binding.point })
    }

    /// Whether two variables name one descriptor, and so alias whether or not they say so.
    pub fn share_binding(&self, a: Reference, b: Reference) -> bool {
        a.resource != b.resource && self.binding(a).is_some_and(|own| self.binding(b) == Some(own))
    }

    /// Takes a load with the access that its decorations gave it.
    #[inline]
    pub fn note_load(&mut self, load: Value, access: Access, reference: Reference) {
        if access & (Access::READ_ONLY | Access::COHERENT | Access::VOLATILE) == Access::READ_ONLY {
            self.non_writable.push((load, reference));
        }
    }

    pub fn note_write(&mut self, reference: Reference) {
        self.writes_unstated |= reference.aliasing == Aliasing::Unstated;
        self.writes_declared |= reference.aliasing == Aliasing::Declared;
        if let Some(binding) = self.binding(reference) {
            let only = self.written.entry(binding).or_insert(Some(reference.resource));
            only.take_if(|&mut only| only != reference.resource);
        }
    }

    /// The specification asks both sides to declare an alias. One is enough here, since GLSL's buffers
    /// may alias by default and glslang marks only its pointers.
    fn may_be_written(&self, reference: Reference) -> bool {
        let by_twin = || {
            let written = self.binding(reference).and_then(|at| self.written.get(&at));
            written.is_some_and(|&only| only != Some(reference.resource))
        };
        match reference.aliasing {
            Aliasing::Excluded => false,
            Aliasing::Unstated => self.writes_declared || by_twin(),
            Aliasing::Declared => self.writes_declared || self.writes_unstated,
        }
    }

    pub fn mark_constant_loads(&self, body: &mut Body) {
        for &(load, reference) in &self.non_writable {
            let inst = body[load];
            match inst.op {
                _ if self.may_be_written(reference) => {}
                Op::Load => {
                    let memory = Memory::from(inst.imm);
                    let access = memory.access | Access::READ_ONLY;
                    body.set_immediate(load, Memory { access, ..memory });
                }
                Op::ImageLoad => {
                    let image = Image::from(inst.imm);
                    let access = image.access | Access::READ_ONLY;
                    body.set_immediate(load, Image { access, ..image });
                }
                _ => {}
            }
        }
    }
}
