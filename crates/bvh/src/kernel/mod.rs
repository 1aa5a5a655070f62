//! The kernels. A workgroup is one wave.

mod bounds;
mod boxes;
pub mod copy;
mod input;
mod language;
mod leaves;
mod merge;
mod refit;
pub mod sort;

use std::mem::offset_of;

use language::{Kernel, Place, Uint};
use scoria_bvh_layout::{LEAVES_OFFSET, kind};
use scoria_ir::{Shader, Stage};

use crate::Shape;
use crate::scratch::{Arguments, Node, State};

pub const WAVE: u32 = 64;

/// A structure's shape, and whether it allows updates.
pub type Form = (Shape, bool);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Leaves(Form),
    MakeKeys,
    Count,
    Scatter,
    Merge,
    Place(Form),
    Write(Shape),
    /// All the steps, for a structure with no more primitives than a wave has lanes.
    Whole(Form),
    Refit(Shape),
    Copy(copy::Direction),
}

impl Key {
    pub fn shader(self) -> Shader {
        let body = Kernel::write(|k| {
            let it = &Build { k, is_whole: matches!(self, Key::Whole(_)) };
            match self {
                Key::Leaves(form) => leaves::write(it, form),
                Key::MakeKeys => sort::count(it, true),
                Key::Count => sort::count(it, false),
                Key::Scatter => sort::scatter(it),
                Key::Merge => merge::along_curve(it),
                Key::Place(form) => boxes::place(it, form),
                Key::Write(shape) => boxes::write(it, shape),
                Key::Whole(form) => whole(it, form),
                Key::Refit(shape) => refit::refit(it, shape),
                Key::Copy(direction) => copy::copy(k, direction),
            }
        });
        let mut shader = Shader::new(Stage::Compute, body);
        (shader.workgroup_size, shader.whole_workgroups) = (Some([WAVE, 1, 1]), true);
        shader.shared_size = match self {
            Key::MakeKeys | Key::Count | Key::Scatter => sort::ROW_BYTES,
            Key::Merge | Key::Whole(_) => merge::SHARED_BYTES,
            _ => 0,
        };
        // A bound that is flushed to zero could cut its child.
        shader.float_controls[0].preserve_denormals = Some(true);
        shader
    }
}

fn whole(it: &Build, form: Form) {
    let k = it.k;
    let zeros = [k.constant(0); size_of::<State>() / 4];
    k.when(k.lane().eq(0), || it.state(0).store(&zeros));
    k.fence();
    leaves::write(it, form);
    k.fence();
    merge::in_one_wave(it);
    k.fence();
    boxes::place(it, form);
    k.fence();
    boxes::write(it, form.0);
}

/// A kernel that takes [`Arguments`].
struct Build<'k> {
    k: &'k Kernel,
    /// No barrier between dispatches makes one step's writes visible to the next.
    is_whole: bool,
}

impl<'k> Build<'k> {
    fn thread(&self) -> Uint<'k> {
        self.k.wave() * WAVE + self.k.lane()
    }

    /// What an argument points to.
    fn array(&self, argument: usize) -> Place<'k> {
        let place = self.k.long_argument(argument).place();
        if self.is_whole { place.coherent() } else { place }
    }

    fn capacity(&self) -> Uint<'k> {
        self.k.argument(offset_of!(Arguments, capacity))
    }

    fn state(&self, field: usize) -> Place<'k> {
        self.array(offset_of!(Arguments, state)).field(field)
    }

    fn leaf_count(&self) -> Uint<'k> {
        self.state(offset_of!(State, leaves)).get().uniform()
    }

    fn node(&self, index: Uint<'k>) -> Place<'k> {
        self.array(offset_of!(Arguments, nodes)).element::<Node>(index)
    }

    fn children(&self, inner: Uint<'k>) -> Place<'k> {
        self.array(offset_of!(Arguments, children)).element::<[u32; 2]>(inner)
    }

    fn structure(&self) -> Place<'k> {
        self.k.long_argument(offset_of!(Arguments, structure)).place()
    }

    fn in_structure(&self, id: Uint<'k>) -> Place<'k> {
        self.structure().plus((id & !kind::MASK) * 8)
    }

    /// Where the parent of a node is, in a table that starts at `parents`.
    fn parent_of(&self, id: Uint<'k>, parents: Uint<'k>) -> Place<'k> {
        self.structure().plus(parents).element::<u32>(id / 8)
    }

    fn set_parent(&self, id: Uint<'k>, parent: Uint<'k>) {
        self.parent_of(id, self.k.argument(offset_of!(Arguments, parents))).set(parent);
    }
}

/// The id of a leaf. Of a pair of triangles it names the first.
fn leaf_id(shape: Shape, index: Uint) -> Uint {
    index * (shape.leaf_bytes() / 8) + scoria_bvh_layout::id(LEAVES_OFFSET, shape.kind())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_is_valid_and_needs_no_scratch_memory() {
        use copy::Direction::*;
        let shapes = [Shape::Triangles, Shape::Aabbs, Shape::Instances];
        let forms = shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]);
        let keys = forms
            .flat_map(|form| [Key::Leaves(form), Key::Place(form), Key::Whole(form)])
            .chain(shapes.into_iter().flat_map(|shape| [Key::Write(shape), Key::Refit(shape)]))
            .chain([Key::MakeKeys, Key::Count, Key::Scatter, Key::Merge])
            .chain([Clone, Serialize, Deserialize].map(Key::Copy));
        for key in keys {
            let mut shader = key.shader();
            scoria_ir::optimize(&mut shader).unwrap();
            scoria_ir::validate(&shader).unwrap_or_else(|error| panic!("{key:?}: {error}"));
            assert_eq!(shader.scratch_size, 0, "{key:?}");
        }
    }
}
