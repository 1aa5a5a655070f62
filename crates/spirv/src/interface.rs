//! Inputs and outputs.
//!
//! Each variable is laid out in a table with a row for each of its scalars, so a pointer into one is an
//! index, and a dynamic index is a choice among rows. Outputs are held in locals until the shader ends or
//! emits a vertex, except in tessellation control and mesh shaders, whose invocations share them.

use scoria_ir::{
    Flags, Inst, Interpolation, Io, Local, NumberKind, Op, Sampling, Slot, Stage, Type, Value,
    Values, XfbOutput,
};
use spirv::BuiltIn;

use crate::built_in::{barycentric, built_in_slot, is_boolean};
use crate::decorations::Decorations;
use crate::error::{Category, MISMATCH, Problem, Result, ensure};
use crate::pointer::{Base, Pointer};
use crate::reader::Reader;
use crate::types::{Kind, TypeRef};
use crate::words::Id;

const MAX_LOCATIONS: usize = 64;
const MAX_ROWS: usize = 4096;
pub const MAX_STREAMS: u32 = 4;

/// One scalar of an input or output.
#[derive(Clone, Copy)]
struct Row {
    io: Io,
    ty: Type,
    is_output: bool,
    invariant: bool,
    /// A built-in that the IR has no slot for.
    computed: Option<BuiltIn>,
    /// Where an output waits.
    local: Option<Local>,
    /// The declared length of a built-in array.
    len: u8,
}

#[derive(Default)]
pub struct Interface {
    rows: Vec<Row>,
    pub output_count: Vec<Local>,
}

/// A member's decorations, completed by those of what contains it.
fn inherit(own: &Decorations, outer: &Decorations) -> Decorations {
    Decorations {
        interpolation: if own.interpolation == Interpolation::Smooth {
            outer.interpolation
        } else {
            own.interpolation
        },
        sampling: own.sampling.max(outer.sampling),
        hides_vertices: own.hides_vertices || outer.hides_vertices,
        patch: own.patch || outer.patch,
        per_primitive: own.per_primitive || outer.per_primitive,
        invariant: own.invariant || outer.invariant,
        index: outer.index,
        stream: own.stream.or(outer.stream),
        xfb_buffer: own.xfb_buffer.or(outer.xfb_buffer),
        xfb_stride: own.xfb_stride.or(outer.xfb_stride),
        ..*own
    }
}

/// Where the next scalar of a variable goes.
#[derive(Default)]
struct Cursor {
    location: u32,
    xfb_offset: u32,
}

impl Reader<'_> {
    pub fn interface_variable(&mut self, id: Id, ty: TypeRef, is_output: bool) -> Result<Pointer> {
        let decorations = *self.decorations.of(id);
        let awaits_vertex = self.is_per_vertex(&decorations, ty, is_output);
        let single = if awaits_vertex { self.types.elements(ty).ok_or(MISMATCH)?.0 } else { ty };
        let offset = self.interface.rows.len();
        let fits = offset + self.types[single].scalars as usize <= MAX_ROWS;
        ensure(fits, Problem::Limit("input and output components", MAX_ROWS))?;
        self.spend(self.types[single].parts as usize)?;
        let mut cursor = Cursor::default();
        // With each part goes whether transform feedback captures it.
        let mut work = vec![(single, decorations, false)];
        while let Some((ty, decorations, captured)) = work.pop() {
            if let Some(decoration) = decorations.unsupported {
                return Err(Problem::Missing(Category::Decoration, decoration as u32));
            }
            if decorations.invariant && is_output {
                self.entry.note_invariant_output();
            }
            cursor.location = decorations.location.unwrap_or(cursor.location);
            cursor.xfb_offset = decorations.offset.unwrap_or(cursor.xfb_offset);
            let captured = captured || decorations.offset.is_some();
            let info = self.types[ty];
            match info.kind {
                Kind::Struct { .. } => {
                    for (index, member) in self.types.members(ty).iter().enumerate().rev() {
                        let own = self.decorations.of_member(info.id, index as u32);
                        work.push((member.ty, inherit(own, &decorations), captured));
                    }
                }
                Kind::Array { element, len } | Kind::Matrix { column: element, len }
                    if decorations.built_in.is_none() =>
                {
                    ensure(info.scalars != 0, MISMATCH)?;
                    // Each block of an array is captured into the next buffer.
                    let step = u32::from(self.decorations.of(self.types[element].id).block);
                    work.extend((0..len).rev().map(|index| {
                        let xfb_buffer =
                            decorations.xfb_buffer.map(|first| first.saturating_add(index * step));
                        (
                            element,
                            Decorations { location: None, offset: None, xfb_buffer, ..decorations },
                            captured,
                        )
                    }));
                }
                _ => {
                    let first = self.interface.rows.len();
                    self.add_rows(ty, &decorations, is_output, &mut cursor)?;
                    if captured && is_output && self.entry.transform_feedback {
                        self.capture_rows(first, &decorations, &mut cursor)?;
                    }
                }
            }
        }
        Ok(Pointer { offset: offset as u32, ..Pointer::new(ty, Base::Interface { awaits_vertex }) })
    }

    fn is_per_vertex(&self, decorations: &Decorations, ty: TypeRef, is_output: bool) -> bool {
        let stage = self.shader.stage;
        let Kind::Array { mut element, .. } = self.types[ty].kind else { return false };
        while let Kind::Array { element: inner, .. } = self.types[element].kind {
            element = inner;
        }
        let is_level =
            matches!(decorations.built_in, Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner));
        let whole = inherit(self.decorations.of_member(self.types[element].id, 0), decorations);
        let has_vertices = match stage {
            Stage::TessControl => true,
            Stage::TessEval | Stage::Geometry => !is_output,
            Stage::Mesh => is_output,
            Stage::Fragment => {
                !is_output
                    && whole.interpolation == Interpolation::PerVertex
                    && !whole.hides_vertices
            }
            _ => false,
        };
        has_vertices && !is_level && !whole.patch
    }

    /// Lays out a scalar, a vector or a whole built-in.
    fn add_rows(
        &mut self,
        ty: TypeRef,
        decorations: &Decorations,
        is_output: bool,
        cursor: &mut Cursor,
    ) -> Result<()> {
        let len = self.types[ty].scalars;
        let inner = |&ty: &TypeRef| self.types.elements(ty).map(|(element, _)| element);
        let leaf = self.types[std::iter::successors(Some(ty), inner).last().unwrap_or(ty)];
        ensure(matches!(leaf.kind, Kind::Scalar), MISMATCH)?;
        let stream = decorations.stream.unwrap_or(0);
        ensure(stream < MAX_STREAMS, Problem::Unsupported("stream", stream))?;
        let mut io = Io { stream: if is_output { stream as u8 } else { 0 }, ..Io::default() };
        let (mut computed, mut first_component, mut width) = (None, 0, 1);
        if let Some(built_in) = decorations.built_in {
            let (slot, components) = built_in_slot(built_in, self.shader.stage)?;
            let is_flag = is_boolean(built_in);
            let is_wide_mask = slot.is_none() && components == 4 && leaf.scalar == Type::B64;
            ensure(
                len <= components
                    && (is_wide_mask
                        || leaf.scalar == if is_flag { Type::BOOL } else { Type::B32 }),
                MISMATCH,
            )?;
            ensure(
                !is_output || slot.is_some_and(Slot::may_be_output),
                Problem::Invalid("that built-in is not an output"),
            )?;
            (io.slot, computed) = (slot.unwrap_or_default(), slot.is_none().then_some(built_in));
        } else {
            width = leaf.scalar.bits().div_ceil(32);
            first_component = decorations.component;
            ensure(
                leaf.scalar != Type::BOOL && first_component < 4 && first_component % width == 0,
                MISMATCH,
            )?;
            ensure(
                (cursor.location as usize) < MAX_LOCATIONS - 1,
                Problem::Limit("locations", MAX_LOCATIONS - 1),
            )?;
            io.slot = match decorations {
                Decorations { patch: true, .. } => Slot::Patch,
                Decorations { index: 1, .. } => Slot::SecondSource,
                _ => Slot::Generic,
            };
            (io.location, io.kind) = (cursor.location as u8, leaf.number);
            cursor.location += (first_component + len * width).div_ceil(4);
        }
        if self.shader.stage == Stage::Mesh && is_output {
            io.per_primitive = match io.slot {
                Slot::Generic => decorations.per_primitive,
                Slot::Position | Slot::PointSize | Slot::ClipDistance | Slot::CullDistance => false,
                _ => true,
            };
        }
        if self.shader.stage == Stage::Fragment && !is_output {
            self.shader.fragment.sample_shading |= decorations.sampling == Sampling::Sample
                || matches!(
                    decorations.built_in,
                    Some(BuiltIn::SampleId | BuiltIn::SamplePosition)
                );
            let is_flat = decorations.interpolation == Interpolation::Flat
                || width == 2
                || leaf.number != NumberKind::Float;
            io.per_primitive = decorations.built_in.is_none() && decorations.per_primitive;
            (io.interpolation, io.sampling) = match decorations.built_in {
                Some(built_in) if let Some((interpolation, first)) = barycentric(built_in) => {
                    first_component = first;
                    (interpolation, decorations.sampling)
                }
                Some(_) => Default::default(),
                None if decorations.interpolation == Interpolation::PerVertex => {
                    (Interpolation::PerVertex, Sampling::Center)
                }
                None if is_flat || io.per_primitive => (Interpolation::Flat, Sampling::Center),
                None => (decorations.interpolation, decorations.sampling),
            };
        }
        for index in 0..len {
            let component = (first_component + index * width) as u8;
            let io = match decorations.built_in {
                Some(_) => Io { component, ..io },
                None => {
                    Io { location: io.location + component / 4, component: component % 4, ..io }
                }
            };
            let local = (is_output
                && !matches!(self.shader.stage, Stage::TessControl | Stage::Mesh))
            .then(|| self.b.local(leaf.scalar, 1));
            let invariant = decorations.invariant;
            self.interface.rows.push(Row {
                io,
                ty: leaf.scalar,
                is_output,
                invariant,
                computed,
                local,
                len: len as u8,
            });
        }
        Ok(())
    }

    fn capture_rows(
        &mut self,
        first: usize,
        decorations: &Decorations,
        cursor: &mut Cursor,
    ) -> Result<()> {
        let Some(buffer) = decorations.xfb_buffer else { return Ok(()) };
        let stride = self.shader.xfb_strides.get_mut(buffer as usize);
        *stride.ok_or(Problem::Unsupported("transform feedback buffer", buffer))? =
            decorations.xfb_stride.unwrap_or(0);
        for row in &self.interface.rows[first..] {
            let start =
                cursor.xfb_offset.checked_next_multiple_of(row.ty.bytes()).ok_or(MISMATCH)?;
            for half in 0..row.ty.bits().div_ceil(32) {
                let io = Io { component: row.io.component + half as u8, ..row.io };
                self.shader.xfb_outputs.push(XfbOutput {
                    io,
                    buffer: buffer as u8,
                    offset: start + 4 * half,
                });
            }
            cursor.xfb_offset = start.saturating_add(row.ty.bytes());
        }
        Ok(())
    }

    /// The rows that a component behind a pointer may be, each with the dynamic offset that picks it.
    fn candidates(&mut self, pointer: &Pointer, component: u32) -> Result<Vec<(u32, Row)>> {
        let ty = self.types[pointer.ty].scalar;
        let first = pointer.offset as usize + component as usize;
        let rows = self.interface.rows.get(first..).unwrap_or_default().iter().copied();
        let reachable = (0..=pointer.reach).zip(rows).step_by(pointer.granule.max(1) as usize);
        let scanned = reachable.size_hint().0;
        let found: Vec<_> = reachable.filter(|(_, row)| row.ty == ty).collect();
        let (_, row) = found.first().ok_or(MISMATCH)?;
        if row.is_output != (self.shader.stage == Stage::Fragment) {
            match row.io.slot {
                Slot::ClipDistance => self.shader.clip_distances = row.len,
                Slot::CullDistance => self.shader.cull_distances = row.len,
                _ => {}
            }
        }
        self.spend(scanned)?;
        Ok(found)
    }

    /// Reads one component with `LoadInput`, or with an interpolation and its operands.
    pub fn load_interface(
        &mut self,
        pointer: &Pointer,
        component: u32,
        op: Op,
        operands: &[Value],
    ) -> Result<Value> {
        let mut result = Value::NONE;
        for (offset, row) in self.candidates(pointer, component)? {
            let value = match (row.local, row.computed) {
                (Some(local), _) => self.b.get(local),
                (_, Some(built_in)) => self.computed_built_in(built_in, row.ty, row.io.component),
                _ if row.is_output => self.load_row(Op::LoadOutput, &row, &[pointer.element]),
                _ if op == Op::LoadInput
                    || matches!(
                        row.io.interpolation,
                        Interpolation::Flat | Interpolation::PerVertex
                    ) =>
                {
                    self.load_row(Op::LoadInput, &row, &[pointer.element])
                }
                // An interpolation with no operands is the one at the centroid.
                _ if operands.is_empty() => self.load_row(
                    Op::LoadInput,
                    &Row { io: Io { sampling: Sampling::Centroid, ..row.io }, ..row },
                    &[Value::NONE],
                ),
                _ => self.load_row(
                    op,
                    &Row { io: Io { sampling: Sampling::Center, ..row.io }, ..row },
                    operands,
                ),
            };
            result = if result.is_none() {
                value
            } else {
                let chosen = self.b.ieq_imm(pointer.dynamic, offset.into());
                self.b.select(chosen, value, result)
            };
        }
        Ok(result)
    }

    fn load_row(&mut self, op: Op, row: &Row, args: &[Value]) -> Value {
        let axis = row.io.component as usize;
        match row.io.slot {
            Slot::LocalInvocationId
                if self.shader.workgroup_size.is_some_and(|size| size[axis] == 1) =>
            {
                return self.b.u32(0);
            }
            // No device has more than 32 samples.
            Slot::SampleMask if axis != 0 => return self.b.u32(0),
            Slot::CullPrimitive => {
                let flag = self.b.op(op, Type::B32, args, row.io);
                return self.b.ine_imm(flag, 0);
            }
            _ if matches!(row.ty, Type::B8 | Type::B16) => {
                let wide = self.b.op(op, Type::B32, args, row.io);
                return self.resize_row(row, row.ty, wide);
            }
            _ if row.ty != Type::B64 => return self.b.op(op, row.ty, args, row.io),
            _ => {}
        }
        let [low, high] = [0, 1].map(|half| {
            self.b.op(op, Type::B32, args, Io { component: row.io.component + half, ..row.io })
        });
        self.b.pack(low, high)
    }

    /// Converts between a narrow row's own width and the 32 bits at which it passes between stages.
    fn resize_row(&mut self, row: &Row, ty: Type, value: Value) -> Value {
        self.b.float_flags = self.entry.float_flags(row.ty);
        match row.io.kind {
            NumberKind::Float => self.b.convert(Op::FToF, ty, value),
            NumberKind::Signed => self.b.resize_signed(ty, value),
            NumberKind::Unsigned => self.b.resize_unsigned(ty, value),
        }
    }

    pub fn store_interface(
        &mut self,
        pointer: &Pointer,
        component: u32,
        value: Value,
    ) -> Result<()> {
        let candidates = self.candidates(pointer, component)?;
        for &(offset, row) in &candidates {
            ensure(row.is_output, Problem::Invalid("inputs cannot be written"))?;
            let chosen = if candidates.len() == 1 {
                self.b.bool(true)
            } else {
                self.b.ieq_imm(pointer.dynamic, offset.into())
            };
            match row.local {
                Some(local) if candidates.len() == 1 => self.b.set(local, value),
                Some(local) => {
                    let old = self.b.get(local);
                    let new = self.b.select(chosen, value, old);
                    self.b.set(local, new);
                }
                None => {
                    self.b.begin_if(chosen);
                    self.store_row(&row, pointer.element, value);
                    self.b.begin_else();
                    self.b.end_if();
                }
            }
        }
        Ok(())
    }

    fn store_row(&mut self, row: &Row, vertex: Value, value: Value) {
        if row.io.slot == Slot::SampleMask && row.io.component != 0 {
            return;
        }
        let flags = if row.invariant { Flags::EXACT } else { Flags::empty() };
        let parts = match row.ty {
            Type::B8 | Type::B16 => Values::from_elem(self.resize_row(row, Type::B32, value), 1),
            Type::BOOL => Values::from_elem(self.b.bool_to_int(Type::B32, value), 1),
            Type::B64 => self.b.regroup(&[value], Type::B32),
            _ => Values::from_elem(value, 1),
        };
        for (component, part) in (row.io.component..).zip(parts) {
            let inst = Inst::new(Op::StoreOutput, Type::VOID, Io { component, ..row.io }.into());
            self.b.emit(inst.with_flags(flags), &[vertex, part]);
        }
    }

    /// Stores the outputs of one stream from their locals.
    pub fn flush_outputs(&mut self, stream: u8) -> Result<()> {
        self.spend(self.interface.rows.len())?;
        for index in 0..self.interface.rows.len() {
            let row = self.interface.rows[index];
            if let Some(local) = row.local.filter(|_| row.io.stream == stream) {
                let value = self.b.get(local);
                self.store_row(&row, Value::NONE, value);
            }
        }
        Ok(())
    }
}
