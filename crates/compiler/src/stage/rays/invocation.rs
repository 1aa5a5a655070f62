//! The arguments that the functions of a pipeline get, and the tables in which they find each other.

use std::mem::offset_of;

use scoria_ir::{Builder, HIT_ATTRIBUTES, Type, Value, Values};

use super::nodes::{Leaf, Placement};
use crate::abi::File;
use crate::rays::{Directory, HANDLE_BYTES, RayClass, ShaderTable, USER_DATA};
use crate::stage::arguments::Arguments;
use crate::{UserData, amd};

/// The launcher has set scratch up, and leaves these in the place of its address.
pub const DIRECTORY_SGPR: u32 = 0;
pub const ALIASES_SGPR: u32 = 1;
pub const FIRST_WORKGROUP_SGPR: u32 = USER_DATA.len() as u32;
/// With the three ids of the workgroup, and the wave's offset in the scratch ring.
pub const LAUNCH_SGPRS: u32 = FIRST_WORKGROUP_SGPR + 4;

/// The bits of each axis in [`Invocation::local_id`].
pub const LOCAL_ID_BITS: u32 = 10;

/// A field of [`Invocation::control`]: its first bit and its width.
pub type Field = (u32, u32);
pub const FLAGS: Field = (0, 16);
pub const GROUP_OFFSET: Field = (16, 4);
pub const GROUP_STRIDE: Field = (20, 4);
pub const CULL_MASK: Field = (24, 8);

/// The VGPRs that a function starts with. One that has no use for some may find anything there.
#[derive(Clone, Copy)]
pub struct Invocation {
    /// The address of the function.
    pub function: Value,
    pub local_id: Value,
    /// An offset in the lane's scratch memory.
    pub payload: Value,
    /// The 64-bit address of the data in the shader's record. A traversal has that of the structure here.
    pub record: Value,
    pub control: Value,
    pub origin: [Value; 3],
    pub t_min: Value,
    pub direction: [Value; 3],
    pub t: Value,
    /// The kind of a hit. A traversal has the index of the miss shader here, and an intersection shader the
    /// address of its any-hit shader, or zero.
    pub detail: Value,
    pub instance: Placement,
    pub leaf: Leaf,
    pub geometry: Value,
    pub primitive: Value,
    pub attributes: [Value; HIT_ATTRIBUTES],
}

impl Invocation {
    pub const PAYLOAD_VGPR: u32 = 2;
    pub const DWORDS: u32 = 21 + HIT_ATTRIBUTES as u32;

    fn from_dwords(b: &mut Builder, dword: impl Fn(&mut Builder, u32) -> Value) -> Invocation {
        let dwords: [Value; Self::DWORDS as usize] =
            std::array::from_fn(|index| dword(b, index as u32));
        let [function, local_id, payload, low, high, control, x, y, z, t_min, rest @ ..] = dwords;
        let [u, v, w, t, detail, geometry, primitive, rest @ ..] = rest;
        let [instance_low, instance_high, leaf_low, leaf_high, attributes @ ..] = rest;
        Invocation {
            function,
            local_id,
            payload,
            record: b.pack(low, high),
            control,
            origin: [x, y, z],
            t_min,
            direction: [u, v, w],
            t,
            detail,
            instance: Placement(b.pack(instance_low, instance_high)),
            leaf: Leaf(b.pack(leaf_low, leaf_high)),
            geometry,
            primitive,
            attributes,
        }
    }

    pub fn dwords(&self, b: &mut Builder) -> Values {
        let groups: [&[Value]; 6] = [
            &[self.function, self.local_id, self.payload, self.record, self.control],
            &self.origin,
            &[self.t_min],
            &self.direction,
            &[self.t, self.detail, self.geometry, self.primitive, self.instance.0, self.leaf.0],
            &self.attributes,
        ];
        let halves = |&value: &Value| match b[value].op {
            scoria_ir::Op::Undef => {
                Values::from_elem(b.undef(Type::B32), b.ty(value).bits() as usize / 32)
            }
            _ => b.regroup(&[value], Type::B32),
        };
        groups.into_iter().flatten().flat_map(halves).collect()
    }

    /// Those of the function that is being built.
    pub fn own(b: &mut Builder) -> Invocation {
        Invocation::from_dwords(b, |b, index| amd::register(b, File::Vgpr, index))
    }

    /// Only what every function passes on.
    pub fn bare(b: &mut Builder, local_id: Value) -> Invocation {
        let blank = Invocation::from_dwords(b, |b, _| b.undef(Type::B32));
        let wide = b.undef(Type::B64);
        Invocation { local_id, record: wide, instance: Placement(wide), leaf: Leaf(wide), ..blank }
    }

    pub fn field(&self, b: &mut Builder, (first, bits): Field) -> Value {
        b.ubitfield_imm(self.control, first, bits)
    }

    /// Gives as many results as are asked for.
    pub fn call(&self, b: &mut Builder, results: u32) -> Values {
        let arguments = self.dwords(b);
        amd::call(b, &arguments, results)
    }
}

/// A record of a shader binding table, by its address.
#[derive(Clone, Copy)]
pub struct Record(pub Value);

impl Record {
    /// `table` is the offset of a [`ShaderTable`] in [`ShaderTables`](crate::rays::ShaderTables).
    pub fn find(b: &mut Builder, arguments: &Arguments, table: usize, index: Value) -> Record {
        let start = launch_address(b, arguments, table + offset_of!(ShaderTable, address));
        let stride = launch_address(b, arguments, table + offset_of!(ShaderTable, stride));
        let stride = b.low(stride);
        let (low, high) = (b.imul(index, stride), b.umul_high(index, stride));
        let offset = b.pack(low, high);
        Record(b.iadd(start, offset))
    }

    pub fn data(self, b: &mut Builder) -> Value {
        b.iadd_imm(self.0, HANDLE_BYTES.into())
    }

    /// The addresses of the shaders at some offsets in its [`Handle`](crate::rays::Handle). A table
    /// that the application has left out has no shaders.
    pub fn shaders<const N: usize>(self, b: &mut Builder, fields: [usize; N]) -> [Value; N] {
        let load = |b: &mut Builder| {
            fields.map(|field| {
                let offset = b.u32(field as u32);
                amd::load_constant(b, Type::B32, self.0, offset)
            })
        };
        let exists = b.ine_imm(self.0, 0);
        let named = b.if_else(exists, load, |b| [b.u32(0); N]);
        std::array::from_fn(|index| named[index])
    }
}

/// The address of the shader that a handle names.
pub fn resolve(b: &mut Builder, arguments: &Arguments, aliases: Value, named: Value) -> Value {
    let look_up = |b: &mut Builder| {
        let exists = b.ine_imm(named, 0);
        let load = |b: &mut Builder| {
            let (table, within) = (b.iadd_imm(aliases, u64::MAX), b.imul_imm(named, 4));
            let entry = b.iadd(table, within);
            let entry = arguments.widen(b, entry);
            [amd::load_constant(b, Type::B32, entry, Value::NONE)]
        };
        b.if_else(exists, load, |_| [named])
    };
    let has_aliases = b.ine_imm(aliases, 0);
    b.if_else(has_aliases, look_up, |_| [named])[0]
}

/// The same in a function.
pub fn shader_address(b: &mut Builder, arguments: &Arguments, named: Value) -> Value {
    let aliases = amd::register(b, File::Sgpr, ALIASES_SGPR);
    resolve(b, arguments, aliases, named)
}

/// Reads 64 bits of the launch's [`ShaderTables`](crate::rays::ShaderTables).
pub fn launch_address(b: &mut Builder, arguments: &Arguments, offset: usize) -> Value {
    let [low, high] =
        [UserData::ShaderTablesLo, UserData::ShaderTablesHi].map(|half| arguments.user(b, half));
    let tables = b.pack(low, high);
    amd::load_fixed(b, Type::B64, tables, offset as u32)
}

pub fn traversal_address(b: &mut Builder, arguments: &Arguments, class: RayClass) -> Value {
    let directory = amd::register(b, File::Sgpr, DIRECTORY_SGPR);
    let directory = arguments.widen(b, directory);
    let offset = offset_of!(Directory, traversals) + 4 * class.index();
    amd::load_fixed(b, Type::B32, directory, offset as u32)
}
