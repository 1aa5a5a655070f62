//! Reads a local array that is a copy from where it was copied, so that the copy may die.
//!
//! A loop marked [`Flags::COPY`] gives each element of an array as a function of its index. A later read
//! becomes that function of the index that it asks for, provided that neither the array nor the source
//! can have been written in between. The function is taken from the new body, so a chain of copies leads
//! back to its start. Where the arms of an `if` make different copies, the read makes the same choice.
//!
//! The pass assumes promoted locals. It costs one sweep, and a few searches for each read.

use std::rc::Rc;

use smallvec::SmallVec;

use super::MAX_INSTRUCTIONS;
use super::copy_loop::CopyLoop;
use super::tables::fold_table_load;
use crate::rewrite::Copier;
use crate::{Access, Body, Builder, Flags, Inst, Locals, Memory, Op, Shader, Space, Value, Values};

/// The most instructions that are repeated for a read.
const MAX_COST: usize = 40;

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
enum Recipe {
    /// Repeat `slice` with an index in the place of `counter`, and take `element`.
    Repeat { counter: Value, slice: Vec<Value>, element: Value },
    /// Follow the first if the condition holds, and else the second.
    Either(Value, [Rc<Recipe>; 2]),
}

/// What a local is known to hold.
#[derive(Clone)]
struct Contents {
    recipe: Rc<Recipe>,
    cost: usize,
    /// The latest value that the recipe takes from outside itself.
    needs: Value,
    /// What the recipe reads that may change.
    sources: SmallVec<[Storage; 1]>,
    /// In the old body: where the copy first reads, and where it last writes.
    start: Value,
    end: Value,
}

/// An arm or a loop that the sweep is inside.
#[derive(Default)]
struct Scope {
    /// The locals that were copied into, each with what it held before.
    shadowed: Vec<(usize, Option<Contents>)>,
    /// In an else arm, what the then arm's copies left.
    from_then: Vec<(usize, Option<Contents>)>,
    /// Where its construct starts in the new body.
    first_value: Value,
}

struct Forwarder<'a> {
    old: &'a Body,
    constant_data: &'a [u8],
    b: Builder,
    copier: Copier<'a>,
    /// For each [`Storage`], where it may be written, in order.
    writes: Vec<Vec<Value>>,
    /// The latest whole copy into each local that is sure to have run.
    contents: Vec<Option<Contents>>,
    scopes: Vec<Scope>,
    loops: Vec<Value>,
    /// The copy that the sweep is inside, and the locals that it has filled.
    copy_loop: Option<CopyLoop>,
    filled: Vec<(usize, Contents)>,
    /// How many more instructions may be repeated.
    budget: usize,
    changed: bool,
}

/// Returns whether anything changed.
pub fn forward_copies(shader: &mut Shader) -> bool {
    let old = &shader.body;
    let is_copy = |inst: &Inst| inst.op == Op::Loop && inst.flags().contains(Flags::COPY);
    if old.locals.is_empty() || !old.insts().iter().any(is_copy) {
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
        scopes: vec![Scope::default()],
        loops: Vec::new(),
        copy_loop: None,
        filled: Vec::new(),
        budget: 2 * MAX_INSTRUCTIONS,
        changed: false,
    };
    old.values().for_each(|value| forwarder.visit(value));
    let Forwarder { b, changed, .. } = forwarder;
    if changed {
        shader.body = b.finish();
    }
    changed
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
            Op::Barrier | Op::Intrinsic | Op::TraceRay | Op::CallShader | Op::TestHit => {
                [Storage::Device, Storage::Shared].into_iter().for_each(note)
            }
            Op::StoreLocal => note(Storage::Local(inst.imm as usize)),
            Op::BeginLocals => Locals::from(inst.imm).range().map(Storage::Local).for_each(note),
            _ => {}
        }
    }
    writes
}

/// Notes what an instruction reads that may change, or gives none if it may not be repeated.
fn note_source(inst: &Inst, sources: &mut SmallVec<[Storage; 1]>) -> Option<()> {
    let Memory { space, access, .. } = inst.imm.into();
    match inst.op {
        Op::Load if access.contains(Access::VOLATILE) => return None,
        Op::Load if access.contains(Access::READ_ONLY) => {}
        Op::Load => sources.push(Storage::of(space)),
        Op::LoadLocal => sources.push(Storage::Local(inst.imm as usize)),
        op => (op.is_alu() || matches!(op, Op::Extract | Op::Vector)).then_some(())?,
    }
    Some(())
}

impl Recipe {
    /// Builds the element at an index. [`MAX_COST`] bounds the depth of the recursion.
    fn follow(&self, b: &mut Builder, constant_data: &[u8], index: Value) -> Value {
        let (counter, slice, element) = match self {
            Recipe::Repeat { counter, slice, element } => (*counter, slice, *element),
            Recipe::Either(condition, arms) => {
                let arm =
                    |arm: usize| move |b: &mut Builder| [arms[arm].follow(b, constant_data, index)];
                return b.if_else(*condition, arm(0), arm(1))[0];
            }
        };
        let mut repeats = SmallVec::<[Value; 8]>::new();
        let now = |repeats: &[Value], value: Value| match slice.binary_search(&value) {
            Ok(position) => repeats[position],
            Err(_) if value == counter => index,
            Err(_) => value,
        };
        for &value in slice {
            let (inst, args) = (b[value], b.args(value));
            let args: Values = args.iter().map(|&arg| now(&repeats, arg)).collect();
            let folded = fold_table_load(b, constant_data, &inst, &args);
            repeats.push(folded.unwrap_or_else(|| b.emit(inst, &args)));
        }
        now(&repeats, element)
    }
}

impl Forwarder<'_> {
    fn visit(&mut self, value: Value) {
        match self.old[value].op {
            Op::If => self.open_scope(),
            Op::Else => {
                let (from_then, first_value) = self.close_scope(value);
                self.scopes.push(Scope { from_then, first_value, ..Scope::default() });
            }
            Op::EndIf => self.join_arms(value),
            Op::Loop => {
                self.open_scope();
                self.loops.push(value);
                self.copy_loop = CopyLoop::at(self.old, value);
            }
            Op::EndLoop => {
                self.close_scope(value);
                self.loops.pop();
                self.copy_loop = None;
                for (local, contents) in std::mem::take(&mut self.filled) {
                    self.set_contents(local, contents);
                }
            }
            _ if !self.b.is_reachable() => {}
            Op::LoadLocal => {
                self.b.follow(self.old, value);
                if let Some(element) = self.read_from_source(value) {
                    self.changed = true;
                    return self.copier.set(value, element);
                }
            }
            Op::StoreLocal => _ = self.note_store(value),
            _ => {}
        }
        self.copier.copy(&mut self.b, value);
    }

    fn open_scope(&mut self) {
        self.scopes
            .push(Scope { first_value: Value::new(self.b.value_count()), ..Scope::default() });
    }

    /// Forgets the copies of the innermost scope, and gives what they left at its end, sorted by local.
    fn close_scope(&mut self, end: Value) -> (Vec<(usize, Option<Contents>)>, Value) {
        let scope = self.scopes.pop().expect("markers nest");
        let left = |&(local, _): &(usize, _)| (local, self.current(local, end).cloned());
        let mut left: Vec<_> = scope.shadowed.iter().map(left).collect();
        left.sort_by_key(|&(local, _)| local);
        left.dedup_by_key(|&mut (local, _)| local);
        for (local, before) in scope.shadowed.into_iter().rev() {
            self.contents[local] = before;
        }
        (left, scope.first_value)
    }

    fn set_contents(&mut self, local: usize, contents: Contents) {
        let before = self.contents[local].replace(contents);
        self.scopes.last_mut().expect("markers nest").shadowed.push((local, before));
    }

    /// An arm that makes no copy into a local, and does not write it, leaves what it held before the `if`.
    fn join_arms(&mut self, end: Value) {
        let from_then =
            std::mem::take(&mut self.scopes.last_mut().expect("markers nest").from_then);
        let (from_else, first_value) = self.close_scope(end);
        let header = self.old[end].link();
        let (condition, middle) =
            (self.copier.get(self.old.args(header)[0]), self.old[header].link());
        for &(local, _) in from_then.iter().chain(&from_else) {
            let left_by =
                |copies: &[(usize, Option<Contents>)], start: Value, end: Value| match copies
                    .binary_search_by_key(&local, |&(local, _)| local)
                {
                    Ok(found) => copies[found].1.clone(),
                    Err(_) if self.is_written_between(Storage::Local(local), start, end) => None,
                    Err(_) => self.current(local, header).cloned(),
                };
            if let Some(then) = left_by(&from_then, header, middle)
                && let Some(otherwise) = left_by(&from_else, middle, end)
                && then.needs.max(otherwise.needs) < first_value
                && then.cost + otherwise.cost < MAX_COST
            {
                let joined = Contents {
                    cost: then.cost + otherwise.cost + 1,
                    needs: then.needs.max(otherwise.needs).max(condition),
                    sources: then.sources.into_iter().chain(otherwise.sources).collect(),
                    start: then.start.min(otherwise.start),
                    end,
                    recipe: Rc::new(Recipe::Either(condition, [then.recipe, otherwise.recipe])),
                };
                self.set_contents(local, joined);
            }
        }
    }

    fn note_store(&mut self, store: Value) -> Option<()> {
        let (local, args) = (self.old[store].imm as usize, self.old.args(store));
        let copy = self.copy_loop?;
        (args[0] == copy.counter && copy.count == self.old.locals[local].len.into())
            .then_some(())?;
        let (stored, end) = (args[1], self.old[copy.header].link());
        if self.old[stored].op == Op::LoadLocal
            && self.old.args(stored) == [copy.counter]
            && let Some(earlier) = self.current(self.old[stored].imm as usize, store)
        {
            self.filled.push((local, Contents { end, ..earlier.clone() }));
            return Some(());
        }
        let (counter, element) = (self.copier.get(args[0]), self.copier.get(args[1]));
        let (mut slice, mut sources, mut needs) = (Vec::new(), SmallVec::new(), Value::NONE);
        let mut work = vec![element];
        while let Some(value) = work.pop() {
            if value == counter || self.b[value].op.is_placeless() || slice.contains(&value) {
                continue;
            }
            if value < counter {
                needs = needs.max(value);
                continue;
            }
            (slice.len() < MAX_COST).then_some(())?;
            note_source(&self.b[value], &mut sources)?;
            slice.push(value);
            work.extend(self.b.args(value));
        }
        slice.sort_unstable();
        let (cost, start) = (slice.len(), copy.header);
        let recipe = Rc::new(Recipe::Repeat { counter, slice, element });
        self.filled.push((local, Contents { recipe, cost, needs, sources, start, end }));
        Some(())
    }

    fn is_written_between(&self, storage: Storage, start: Value, end: Value) -> bool {
        let writes = &self.writes[storage.index()];
        writes.get(writes.partition_point(|&write| write <= start)).is_some_and(|&at| at < end)
    }

    /// Whether a write may run after `since` and before `now`, in this or an earlier turn of a loop.
    fn is_written(&self, storage: Storage, since: Value, now: Value) -> bool {
        let outermost = self.loops.get(self.loops.partition_point(|&header| header < since));
        let end = outermost.map_or(now, |&header| self.old[header].link());
        self.is_written_between(storage, since, end)
    }

    /// What a local holds at this point, if its recipe still gives that.
    fn current(&self, local: usize, now: Value) -> Option<&Contents> {
        self.contents[local].as_ref().filter(|copy| {
            !self.is_written(Storage::Local(local), copy.end, now)
                && !copy.sources.iter().any(|&source| self.is_written(source, copy.start, now))
        })
    }

    fn read_from_source(&mut self, read: Value) -> Option<Value> {
        let (local, old_index) = (self.old[read].imm as usize, self.old.args(read)[0]);
        let (recipe, cost) = self.current(local, read).map(|it| (it.recipe.clone(), it.cost))?;
        self.budget = self.budget.checked_sub(cost)?;
        // An index outside a local gives any value, but must not reach outside the source.
        let (len, mut index) = (self.old.locals[local].len, self.copier.get(old_index));
        if !self.copy_loop.is_some_and(|copy| copy.stays_below(self.old, old_index, len)) {
            index = self.b.umin_imm(index, u64::from(len - 1));
        }
        Some(recipe.follow(&mut self.b, self.constant_data, index))
    }
}
