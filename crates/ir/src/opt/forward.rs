//! Reads a local array that is a copy from where it was copied, so that the copy may die.
//!
//! A copy gives each element of an array as a function of its index. It is a loop marked
//! [`Flags::COPY`], or a run of stores of what was loaded at evenly spaced offsets, which is how a
//! copy between two layouts looks before SPIR-V 1.4. A later read becomes that function of the index
//! that it asks for, provided that neither the array nor the source can have been written in between.
//! The function is taken from the new body, so a chain of copies leads back to its start.
//!
//! The pass assumes promoted locals. It costs one sweep, and a few searches for each read.

use smallvec::SmallVec;

use super::tables::fold_table_load;
use crate::rewrite::Copier;
use crate::{Access, Body, Builder, Flags, Inst, Locals, Memory, Op, Shader, Space, Value};

/// The most instructions that are repeated for a read.
const MAX_SLICE: usize = 40;
/// A shorter run is left to registers.
const MIN_RUN: u32 = 9;

/// A set of bytes that no other overlaps.
#[derive(Clone, Copy)]
enum Storage {
    Device,
    Shared,
    Local(usize),
}

impl Storage {
    fn of(space: Space) -> Storage {
        if space == Space::Shared { Storage::Shared } else { Storage::Device }
    }

    fn index(self) -> usize {
        match self {
            Storage::Device => 0,
            Storage::Shared => 1,
            Storage::Local(local) => 2 + local,
        }
    }
}

/// How to get any element of a copy, in values of the new body.
#[derive(Clone)]
enum Recipe {
    /// Repeat `slice` with an index in the place of `counter`, and take `element`.
    Loop { counter: Value, slice: Vec<Value>, element: Value },
    /// Repeat the load behind the `first` element, so many times `stride` further on.
    Run { first: Value, stride: u64 },
}

#[derive(Clone)]
struct Contents {
    recipe: Recipe,
    /// What the recipe reads that may change.
    sources: SmallVec<[Storage; 1]>,
    /// In the old body: where the copy first reads, where it last writes, and where its scope ends.
    start: Value,
    end: Value,
    scope_end: Value,
}

struct Forwarder<'a> {
    old: &'a Body,
    constant_data: &'a [u8],
    b: Builder,
    copier: Copier<'a>,
    /// For each [`Storage`], where it may be written, in order.
    writes: Vec<Vec<Value>>,
    /// The latest whole copy into each local.
    contents: Vec<Option<Contents>>,
    /// The run into each local that is not complete yet, and the index that it needs next.
    runs: Vec<Option<(Contents, u32)>>,
    scope_ends: Vec<Value>,
    loops: Vec<Value>,
    changed: bool,
}

/// Returns whether anything changed.
pub fn forward_copies(shader: &mut Shader) -> bool {
    let old = &shader.body;
    if old.locals.is_empty() || !old.values().any(|value| may_end_a_copy(old, value)) {
        return false;
    }
    let (b, copier) = Copier::start(old);
    let mut forwarder = Forwarder {
        old,
        constant_data: &shader.constant_data,
        b,
        copier,
        writes: find_writes(old),
        contents: vec![None; old.locals.len()],
        runs: vec![None; old.locals.len()],
        scope_ends: vec![Value::new(old.value_count())],
        loops: Vec::new(),
        changed: false,
    };
    old.values().for_each(|value| forwarder.visit(value));
    let Forwarder { b, changed, .. } = forwarder;
    if changed {
        shader.body = b.finish();
    }
    changed
}

fn may_end_a_copy(body: &Body, value: Value) -> bool {
    let inst = &body[value];
    match (inst.op, body.args(value)) {
        (Op::Loop, _) => inst.flags().contains(Flags::COPY),
        (Op::StoreLocal, &[index, stored]) => {
            let len = body.locals[inst.imm as usize].len;
            len >= MIN_RUN
                && body.as_const(index) == Some((len - 1).into())
                && body[whole(body, stored)].op == Op::Load
        }
        _ => false,
    }
}

fn find_writes(body: &Body) -> Vec<Vec<Value>> {
    let mut writes = vec![Vec::new(); Storage::Local(body.locals.len()).index()];
    for value in body.values() {
        let inst = &body[value];
        let mut note = |storage: Storage| writes[storage.index()].push(value);
        match inst.op {
            Op::Store | Op::Atomic => note(Storage::of(Memory::from(inst.imm).space)),
            Op::ImageStore | Op::ImageAtomic => note(Storage::Device),
            // What other lanes wrote may be seen from here on.
            Op::Barrier | Op::Intrinsic => {
                [Storage::Device, Storage::Shared].into_iter().for_each(note)
            }
            Op::StoreLocal => note(Storage::Local(inst.imm as usize)),
            Op::BeginLocals => Locals::from(inst.imm).range().map(Storage::Local).for_each(note),
            _ => {}
        }
    }
    writes
}

/// The vector that a value is a component of, or else the value.
fn whole(body: &Body, value: Value) -> Value {
    if body[value].op == Op::Extract { body.args(value)[0] } else { value }
}

/// An offset as a value, which may be absent, and a constant.
fn split_offset(body: &Body, offset: Value) -> (Value, u64) {
    match (body[offset].op, body.args(offset)) {
        (Op::Const, _) => (Value::NONE, body[offset].imm),
        (Op::IAdd, &[base, term]) if body[term].op == Op::Const => (base, body[term].imm),
        _ => (offset, 0),
    }
}

/// How many bytes after `first` the value `later` was loaded from, if it was loaded in the same way.
fn distance(body: &Body, first: Value, later: Value) -> Option<u64> {
    let [(way, start), (later_way, later_start)] = [first, later].map(|value| {
        let (load, component) = (whole(body, value), body[value].imm);
        let &[element, offset] = body.args(load) else { return (None, 0) };
        let (base, start) = split_offset(body, offset);
        let memory = Memory { align: 0, ..body[load].imm.into() };
        let way = (memory, body.ty(load), element, base, (load != value).then_some(component));
        ((body[load].op == Op::Load).then_some(way), start)
    });
    later_start.checked_sub(start).filter(|_| way.is_some() && way == later_way)
}

/// Notes what an instruction reads that may change, or gives none if it may not be repeated.
fn note_source(inst: &Inst, sources: &mut SmallVec<[Storage; 1]>) -> Option<()> {
    let Memory { space, access, .. } = inst.imm.into();
    match inst.op {
        Op::Load if access.contains(Access::VOLATILE) => return None,
        Op::Load if access.contains(Access::READ_ONLY) => {}
        Op::Load => sources.push(Storage::of(space)),
        Op::LoadLocal => sources.push(Storage::Local(inst.imm as usize)),
        op => (op.is_alu() || op == Op::Extract).then_some(())?,
    }
    Some(())
}

impl Forwarder<'_> {
    fn visit(&mut self, value: Value) {
        let inst = self.old[value];
        self.scope_ends.pop_if(|_| matches!(inst.op, Op::Else | Op::EndIf | Op::EndLoop));
        self.scope_ends
            .extend(matches!(inst.op, Op::If | Op::Else | Op::Loop).then(|| inst.link()));
        match inst.op {
            Op::Loop => self.loops.push(value),
            Op::EndLoop => _ = self.loops.pop(),
            _ if !self.b.is_reachable() => {}
            Op::LoadLocal => {
                if let Some(element) = self.read_from_source(value) {
                    self.changed = true;
                    return self.copier.set(value, element);
                }
            }
            Op::StoreLocal => match self.copy_loop() {
                Some(header) => _ = self.note_loop(header, value),
                None => _ = self.note_run(value),
            },
            _ => {}
        }
        self.copier.copy(&mut self.b, value);
    }

    fn copy_loop(&self) -> Option<Value> {
        self.loops.last().copied().filter(|&header| self.old[header].flags().contains(Flags::COPY))
    }

    /// Whether `index` is the counter of a copy loop that stops at `len`.
    fn counts_to(&self, header: Value, index: Value, len: u32) -> bool {
        let old = self.old;
        let test = (header.index()..).map(Value::new).find(|&value| old[value].op == Op::If);
        test.map(|test| old.args(test)[0]).is_some_and(|done| {
            matches!((old[done].op, old.args(done)), (Op::UGe, &[counter, end])
                if counter == index && old.as_const(end) == Some(len.into()))
        })
    }

    fn note_loop(&mut self, header: Value, store: Value) -> Option<()> {
        let (local, args) = (self.old[store].imm as usize, self.old.args(store));
        let end = self.old[header].link();
        let is_whole = self.scope_ends.last() == Some(&end)
            && self.counts_to(header, args[0], self.old.locals[local].len);
        is_whole.then_some(())?;
        let (counter, element) = (self.copier.get(args[0]), self.copier.get(args[1]));
        let (mut slice, mut sources, mut work) = (Vec::new(), SmallVec::new(), vec![element]);
        while let Some(value) = work.pop() {
            if value > counter && !self.b[value].op.is_placeless() && !slice.contains(&value) {
                (slice.len() < MAX_SLICE).then_some(())?;
                note_source(&self.b[value], &mut sources)?;
                slice.push(value);
                work.extend(self.b.args(value));
            }
        }
        slice.sort_unstable();
        let recipe = Recipe::Loop { counter, slice, element };
        let scope_end = self.scope_ends[self.scope_ends.len() - 2];
        self.contents[local] = Some(Contents { recipe, sources, start: header, end, scope_end });
        Some(())
    }

    /// Any store but the one that a run needs next ends the run.
    fn note_run(&mut self, store: Value) -> Option<()> {
        let (local, args) = (self.old[store].imm as usize, self.old.args(store));
        let (earlier, len) = (self.runs[local].take(), self.old.locals[local].len);
        let index = self.old.as_const(args[0]).filter(|_| len >= MIN_RUN)? as u32;
        let (element, start) = (self.copier.get(args[1]), whole(self.old, args[1]));
        let scope_end = self.scope_ends[self.scope_ends.len() - 1];
        let mut run = if index == 0 {
            let (load, mut sources) = (&self.b[whole(&self.b, element)], SmallVec::new());
            (load.op == Op::Load).then(|| note_source(load, &mut sources))??;
            let recipe = Recipe::Run { first: element, stride: 0 };
            Contents { recipe, sources, start, end: store, scope_end }
        } else {
            earlier.filter(|(run, next)| *next == index && run.scope_end == scope_end)?.0
        };
        let Recipe::Run { first, stride } = &mut run.recipe else { return None };
        let distance = distance(&self.b, *first, element)?;
        *stride = if index == 1 { distance } else { *stride };
        (stride.checked_mul(index.into()) == Some(distance)).then_some(())?;
        (run.start, run.end) = (run.start.min(start), store);
        if index + 1 == len {
            self.contents[local] = Some(run);
        } else {
            self.runs[local] = Some((run, index + 1));
        }
        Some(())
    }

    /// Whether a write may run after `since` and before `read`, in this or an earlier turn of a loop.
    fn is_written(&self, storage: Storage, since: Value, read: Value) -> bool {
        let outermost = self.loops.get(self.loops.partition_point(|&header| header < since));
        let until = outermost.map_or(read, |&header| self.old[header].link());
        let writes = &self.writes[storage.index()];
        writes.get(writes.partition_point(|&write| write <= since)).is_some_and(|&at| at < until)
    }

    fn read_from_source(&mut self, read: Value) -> Option<Value> {
        let (local, old_index) = (self.old[read].imm as usize, self.old.args(read)[0]);
        let copy = self.contents[local].as_ref()?;
        let is_current = read < copy.scope_end
            && copy.end < read
            && !self.is_written(Storage::Local(local), copy.end, read)
            && !copy.sources.iter().any(|&source| self.is_written(source, copy.start, read));
        is_current.then_some(())?;
        // An index outside a local gives any value, but must not reach outside the source.
        let (len, mut index) = (self.old.locals[local].len, self.copier.get(old_index));
        let counter = split_offset(self.old, old_index).0;
        if !self.copy_loop().is_some_and(|header| self.counts_to(header, counter, len)) {
            index = self.b.umin_imm(index, u64::from(len - 1));
        }
        let (b, constant_data) = (&mut self.b, self.constant_data);
        let repeat = |b: &mut Builder, inst: Inst, args: &[Value]| {
            fold_table_load(b, constant_data, &inst, args).unwrap_or_else(|| b.emit(inst, args))
        };
        Some(match copy.recipe {
            Recipe::Loop { counter, ref slice, element } => {
                let mut repeats = SmallVec::<[Value; 8]>::new();
                let now = |repeats: &[Value], value: Value| match slice.binary_search(&value) {
                    Ok(position) => repeats[position],
                    Err(_) if value == counter => index,
                    Err(_) => value,
                };
                for &value in slice {
                    let args: crate::Values =
                        b.args(value).iter().map(|&arg| now(&repeats, arg)).collect();
                    repeats.push(repeat(b, b[value], &args));
                }
                now(&repeats, element)
            }
            Recipe::Run { first, stride } => {
                let load = whole(b, first);
                let (mut inst, element, start) = (b[load], b.args(load)[0], b.args(load)[1]);
                let memory = Memory::from(inst.imm);
                let align = memory.align.min(1 << (stride | 16).trailing_zeros());
                inst.imm = Memory { align, ..memory }.into();
                let index = b.resize_unsigned(b.ty(start), index);
                let bytes = b.imul_imm(index, stride);
                let offset = b.iadd_no_wrap(bytes, start);
                let loaded = repeat(b, inst, &[element, offset]);
                if load == first { loaded } else { b.extract(loaded, b[first].imm as u32) }
            }
        })
    }
}
