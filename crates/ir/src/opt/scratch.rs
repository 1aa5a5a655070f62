//! Lays out the local arrays that live in scratch memory.
//!
//! Arrays that are indexed together, such as the members of an array of structs, are interleaved into
//! the rows of one *block*, so that their accesses can merge. A block takes up scratch only from its
//! first access to its last. `BeginLocals` cuts that into separate *lives*, which need not last around
//! a loop, so the arrays of calls that follow one another share their bytes. Lives are placed by a linear
//! scan, each in the first gap that fits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::arrays::stored_type;
use super::copy_loop::CopyLoop;
use crate::{Body, Locals, Op, Value};

/// Sizes stop here, far past what any device offers a lane, so that sums of them do not overflow.
const MAX_BYTES: u64 = 1 << 24;
/// Divides every block's offset, and is the size of the widest scalar.
const BLOCK_ALIGN: u64 = 8;
/// How many gaps are tried for a life before it goes to the end.
const MAX_GAPS_TRIED: usize = 32;

/// Where the element that an access names lies: at `start + index * stride`.
#[derive(Clone, Copy)]
pub struct Column {
    pub start: u32,
    pub stride: u32,
    /// The index is known to be in bounds.
    pub is_inside: bool,
}

#[derive(Default)]
pub struct ScratchLayout {
    pub size: u32,
    /// For each `LoadLocal` and `StoreLocal` of scratch.
    pub columns: FxHashMap<Value, Column>,
}

/// What decides whether a local joins the block before it.
#[derive(Clone, Copy, Default)]
struct Kinship {
    /// A local that was accessed directly before it, at the same index.
    follows: Option<usize>,
    /// The first of the locals whose lives begin with its own.
    variable: Option<u32>,
}

struct Block {
    first_local: usize,
    len: u32,
    row_bytes: u32,
    align: u32,
    /// The latest `BeginLocals`, and the end of its scope.
    begun: (Value, Value),
    /// Its life since then, once it has been accessed.
    life: Option<usize>,
    /// It is accessed outside the scope of a `BeginLocals`, which therefore tells nothing.
    escapes: bool,
}

impl Block {
    fn stride(&self) -> u32 {
        self.row_bytes.next_multiple_of(self.align)
    }
}

#[derive(Clone, Copy)]
struct Life {
    first: Value,
    last: Value,
    bytes: u64,
}

/// `is_placed` tells the locals that go to scratch.
pub fn lay_out(body: &Body, is_placed: impl Fn(usize) -> bool) -> ScratchLayout {
    let (mut blocks, members) = form_blocks(body, is_placed);
    // The first sweep finds the blocks that escape, and only the second gives those their lives.
    find_lives(body, &mut blocks, &members);
    let (lives, accesses) = find_lives(body, &mut blocks, &members);
    let (offsets, size) = place(&lives);
    let column = |(access, life, copy): Accessed| {
        let (block, within) = members[body[access].imm as usize]?;
        let (block, index) = (&blocks[block], body.args(access)[0]);
        let is_inside = copy.is_some_and(|copy| copy.stays_below(body, index, block.len));
        let start = offsets[life].min(MAX_BYTES) as u32 + within;
        Some((access, Column { start, stride: block.stride(), is_inside }))
    };
    let columns = accesses.into_iter().filter_map(column).collect();
    ScratchLayout { size: size.min(MAX_BYTES) as u32, columns }
}

/// For each local in scratch, its block and its offset in a row.
type Members = Vec<Option<(usize, u32)>>;

fn form_blocks(body: &Body, is_placed: impl Fn(usize) -> bool) -> (Vec<Block>, Members) {
    let mut kinships = vec![Kinship::default(); body.locals.len()];
    let mut previous = (0, Value::NONE);
    for value in body.values() {
        let (inst, local) = (&body[value], body[value].imm as usize);
        match inst.op {
            Op::LoadLocal | Op::StoreLocal if is_placed(local) => {
                let index = body.args(value)[0];
                if previous.1 == index && previous.0 < local {
                    kinships[local].follows = kinships[local].follows.max(Some(previous.0));
                }
                previous = (local, index);
            }
            Op::BeginLocals => {
                let locals = Locals::from(inst.imm);
                kinships[locals.range()].iter_mut().for_each(|it| it.variable = Some(locals.first));
            }
            _ => {}
        }
    }
    let (mut blocks, mut members) = (Vec::<Block>::new(), vec![None; body.locals.len()]);
    for (local, array) in body.locals.iter().enumerate().filter(|&(local, _)| is_placed(local)) {
        let Kinship { follows, variable } = kinships[local];
        let joins = blocks.last().is_some_and(|block| {
            block.len == array.len
                && follows >= Some(block.first_local)
                && variable == kinships[block.first_local].variable
        });
        blocks.extend((!joins).then_some(Block {
            first_local: local,
            len: array.len,
            row_bytes: 0,
            align: 1,
            begun: Default::default(),
            life: None,
            escapes: false,
        }));
        let (number, bytes) = (blocks.len() - 1, stored_type(array.ty).bytes());
        let block = &mut blocks[number];
        let within = block.row_bytes.next_multiple_of(bytes);
        (block.row_bytes, block.align) = (within + bytes, block.align.max(bytes));
        members[local] = Some((number, within));
    }
    (blocks, members)
}

/// An access, the number of its life, and the copy that it is part of.
type Accessed = (Value, usize, Option<CopyLoop>);

fn find_lives(body: &Body, blocks: &mut [Block], members: &Members) -> (Vec<Life>, Vec<Accessed>) {
    let end = Value::new(body.value_count());
    blocks.iter_mut().for_each(|block| (block.begun, block.life) = ((Value::NONE, end), None));
    let (mut lives, mut accesses) = (Vec::<Life>::new(), Vec::new());
    let (mut scope_ends, mut loops, mut copy) = (vec![end], Vec::new(), None);
    for value in body.values() {
        let inst = &body[value];
        scope_ends.pop_if(|_| matches!(inst.op, Op::Else | Op::EndIf | Op::EndLoop));
        scope_ends.extend(matches!(inst.op, Op::If | Op::Else | Op::Loop).then(|| inst.link()));
        match inst.op {
            Op::Loop => {
                loops.push(value);
                copy = CopyLoop::at(body, value);
            }
            Op::EndLoop => {
                loops.pop();
                copy = None;
            }
            Op::BeginLocals => {
                for &(block, _) in members[Locals::from(inst.imm).range()].iter().flatten() {
                    let block = &mut blocks[block];
                    if !block.escapes {
                        (block.begun, block.life) =
                            ((value, scope_ends[scope_ends.len() - 1]), None);
                    }
                }
            }
            Op::LoadLocal | Op::StoreLocal => {
                let Some((block, _)) = members[inst.imm as usize] else { continue };
                let block = &mut blocks[block];
                block.escapes |= block.begun.1 < value;
                // What one turn of a loop leaves, the next may read.
                let outermost = loops.get(loops.partition_point(|&header| header < block.begun.0));
                let (first, last) =
                    outermost.map_or((value, value), |&header| (header, body[header].link()));
                let bytes = u64::from(block.len) * u64::from(block.stride());
                let life = *block.life.get_or_insert_with(|| {
                    lives.push(Life { first, last, bytes: bytes.min(MAX_BYTES) });
                    lives.len() - 1
                });
                lives[life].last = last;
                accesses.push((value, life, copy));
            }
            _ => {}
        }
    }
    (lives, accesses)
}

/// Gives the offset of each life, and the bytes that they need together.
fn place(lives: &[Life]) -> (Vec<u64>, u64) {
    let mut order: Vec<usize> = (0..lives.len()).collect();
    order.sort_by_key(|&life| lives[life].first);
    let (mut offsets, mut size) = (vec![0; lives.len()], 0);
    // The start and the end of each life that lasts, and which of them ends next.
    let (mut taken, mut ending) = (BTreeMap::<u64, u64>::new(), BinaryHeap::new());
    for life in order {
        let Life { first, last, bytes } = lives[life];
        while let Some(&Reverse((_, start))) = ending.peek().filter(|Reverse((at, _))| *at < first)
        {
            ending.pop();
            taken.remove(&start);
        }
        let gap_starts = [0].into_iter().chain(taken.values().copied());
        let mut gaps = gap_starts.zip(taken.keys()).take(MAX_GAPS_TRIED);
        let top = taken.last_key_value().map_or(0, |(_, &end)| end);
        let start = gaps.find(|&(start, &end)| start + bytes <= end).map_or(top, |gap| gap.0);
        taken.insert(start, (start + bytes.max(1)).next_multiple_of(BLOCK_ALIGN));
        ending.push(Reverse((last, start)));
        (offsets[life], size) = (start, size.max((start + bytes).next_multiple_of(4)));
    }
    (offsets, size)
}
