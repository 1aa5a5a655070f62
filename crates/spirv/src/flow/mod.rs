//! Structured control flow and calls, reduced to the IR's ifs, loops and single-level breaks.
//!
//! The walk keeps a stack of frames, one for each construct or inlined call that it is inside. A frame
//! ends at its `stop` label. A branch to the stop of an outer frame (a continue, a return, a break out of
//! a switch) sets that frame's flag, and the code that it skips is put under a guard: an `if` on the flag
//! that stays open until its frame ends. When one arm of an `if` always leaves that way, the other arm is
//! simply left open and no flag is read. Phis and results travel through locals, which the optimiser
//! promotes.

mod call;
mod order;
mod phi;
mod switch;

use scoria_ir::{Flags, Local, Stage, Type, Value};
use smallvec::SmallVec;
use spirv::{LoopControl, Op, SelectionControl};

use call::Caller;
use order::Visit;
use switch::Case;

use crate::error::{MISMATCH, Problem, Result, ensure};
use crate::pointer::Pointer;
use crate::reader::{Item, Reader};
use crate::types::TypeRef;
use crate::words::{Id, Instruction, newer};

const MAX_NESTING: usize = 1 << 14;
/// Well-structured control flow enters a block once, so this many times means a cycle.
const MAX_ENTRIES: u32 = 1024;
/// Structured control flow leaves a construct in a handful of ways at most.
const MAX_TARGETS: usize = 16;
const ENTRY_POINT_FRAME: usize = 0;

/// Indices of frames.
type Frames = SmallVec<[usize; 2]>;

/// What a branch to a block means at this point of the walk.
#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    /// The walk goes on there.
    #[default]
    Plain,
    /// It ends this frame.
    Stop(usize),
    /// It falls through into a later case of the switch in this frame.
    Case(usize, usize),
}

struct Block {
    start: usize,
    /// The position of its `OpLoopMerge`.
    loop_merge: Option<usize>,
    /// Where its own construct goes on: at its merge block if it has one, or else at its successors.
    onward: Option<[Id; 2]>,
    role: Role,
    visit: Visit,
    /// The inlined copy of its function in which it was last entered, and how often.
    entries: (u32, u32),
}

enum Construct {
    /// The entry point has no caller.
    Call {
        caller: Option<Caller>,
        result_type: TypeRef,
        result: Option<Pointer>,
    },
    Then {
        otherwise: Id,
    },
    Else {
        then_arrives: bool,
        then_leaves_by: Frames,
    },
    /// Its stop is the merge block. `exits` are the outer frames that breaks of this loop are bound for.
    Loop {
        header: Id,
        exits: Frames,
    },
    /// The part of a loop before its continue target.
    Body,
    Continue,
    /// `next` is the case after the open one.
    Switch {
        selector: Value,
        cases: Vec<Case>,
        next: usize,
    },
}

struct Frame {
    construct: Construct,
    /// 0 in a call.
    stop: Id,
    /// The role that the stop had before.
    shadowed: Role,
    /// Set in the lanes that are skipping to the end of this frame.
    flag: Local,
    /// Where this frame's guards start.
    first_guard: usize,
    /// Some lane reaches the stop.
    arrives: bool,
    /// The outer frames that some lane in here is skipping to.
    leaves_by: Frames,
    innermost_loop: Option<usize>,
}

/// Which arm of a guard is open.
enum Guard {
    Then,
    Else,
}

enum Step {
    /// Read instructions from this position.
    Run(usize),
    /// Follow a branch, whose phi operands have been stored.
    Goto(Id),
    /// The top frame's current path has ended.
    End,
    Finished,
}

#[derive(Default)]
pub struct Flow {
    blocks: Vec<Block>,
    frames: Vec<Frame>,
    guards: Vec<Guard>,
    /// The label of the block being read.
    block: Id,
    /// The frame of the function being read, and a number that tells its inlined copies apart.
    function: usize,
    instance: u32,
    instances: u32,
    /// How many constructs have been searched for their order.
    searches: u32,
    /// The variable of each phi, and the instance that it belongs to.
    phis: rustc_hash::FxHashMap<Id, (u32, Pointer)>,
}

impl Flow {
    fn top(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the walk is inside a frame")
    }
}

fn add_all(set: &mut Frames, frames: &[usize]) -> Result<()> {
    for &frame in frames {
        if !set.contains(&frame) {
            set.push(frame);
        }
    }
    ensure(set.len() <= MAX_TARGETS, Problem::Invalid("branches leave too many constructs at once"))
}

fn hints(flatten: bool, dont_flatten: bool) -> Flags {
    let mut flags = Flags::empty();
    flags.set(Flags::FLATTEN, flatten && !dont_flatten);
    flags.set(Flags::DONT_FLATTEN, dont_flatten);
    flags
}

impl<'a> Reader<'a> {
    /// Notes where functions and blocks start, during the first scan.
    #[inline]
    pub fn index_function_part(&mut self, inst: Instruction<'_>) -> Result<()> {
        match inst.op {
            Op::Function => self.define(inst.word(1)?, Item::Function(self.position as u32))?,
            Op::Label => {
                self.define(inst.word(0)?, Item::Block(self.flow.blocks.len() as u32))?;
                let start = self.position + inst.word_count();
                self.flow.blocks.push(Block {
                    start,
                    loop_merge: None,
                    onward: None,
                    role: Role::Plain,
                    visit: Visit::default(),
                    entries: (0, 0),
                });
            }
            Op::LoopMerge | Op::SelectionMerge | Op::Branch | Op::BranchConditional => {
                let block = self.flow.blocks.last_mut().ok_or(inst.unsupported())?;
                if inst.op == Op::LoopMerge {
                    block.loop_merge = Some(self.position);
                }
                let labels = if inst.op == Op::BranchConditional { [1, 2] } else { [0, 0] };
                block.onward.get_or_insert([inst.word(labels[0])?, inst.word(labels[1])?]);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn walk_entry_point(&mut self) -> Result<()> {
        let mut step = self.call(self.entry.function, &[], None)?;
        loop {
            self.spend(1)?;
            step = match step {
                Step::Run(position) => self.run(position)?,
                Step::Goto(label) => self.goto(label)?,
                Step::End => self.end_path()?,
                Step::Finished => return Ok(()),
            };
        }
    }

    fn block(&mut self, label: Id) -> Result<&mut Block> {
        match self.item(label) {
            Item::Block(index) => Ok(&mut self.flow.blocks[index as usize]),
            _ => Err(Problem::BadId(label, "a label")),
        }
    }

    /// Reads instructions up to a call or the end of the block.
    fn run(&mut self, mut position: usize) -> Result<Step> {
        let mut selection = None;
        self.locate(position);
        loop {
            self.position = position;
            let inst = Instruction::at(self.words, position)?;
            self.spend(1 + inst.word_count() / 16)?;
            position += inst.word_count();
            match inst.op {
                Op::Phi => self.phi(inst)?,
                Op::LoopMerge => {}
                Op::SelectionMerge => selection = Some(inst.words::<2>()?),
                Op::Branch => {
                    self.store_phi_operands(inst.word(0)?)?;
                    return Ok(Step::Goto(inst.word(0)?));
                }
                Op::BranchConditional => return self.conditional(inst, selection),
                Op::Switch => return self.switch(inst, selection),
                Op::FunctionCall => return self.call_from(inst, position),
                Op::Return | Op::ReturnValue => return self.leave_function(inst),
                Op::Kill | Op::TerminateInvocation => {
                    self.require_stage(Stage::Fragment)?;
                    let always = self.b.bool(true);
                    self.b.op(scoria_ir::Op::Terminate, Type::VOID, &[always], inst.op == Op::Kill);
                    return Ok(Step::End);
                }
                Op::EmitMeshTasksEXT => {
                    self.set_output_count(inst)?;
                    return self.skip_to_end_of(ENTRY_POINT_FRAME);
                }
                Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => {
                    self.give_verdict(inst.op)?;
                    return self.skip_to_end_of(ENTRY_POINT_FRAME);
                }
                Op::ReportIntersectionKHR => {
                    let ends = self.report_hit(inst)?;
                    self.b.begin_if(ends);
                    self.skip_to_end_of(ENTRY_POINT_FRAME)?;
                    self.b.begin_else();
                    self.flow.guards.push(Guard::Else);
                }
                newer::STAND_IN if self.opcode_number() == newer::ABORT => {
                    self.abort(inst)?;
                    return self.skip_to_end_of(ENTRY_POINT_FRAME);
                }
                Op::Unreachable => return Ok(Step::End),
                _ => self.instruction(inst)?,
            }
        }
    }

    fn push_frame(&mut self, construct: Construct, stop: Id) -> Result<()> {
        let index = self.flow.frames.len();
        ensure(index < MAX_NESTING, Problem::Limit("nested constructs and calls", MAX_NESTING))?;
        let shadowed = match construct {
            Construct::Call { .. } => Role::Plain,
            _ => std::mem::replace(&mut self.block(stop)?.role, Role::Stop(index)),
        };
        let innermost_loop = match construct {
            Construct::Loop { .. } => Some(index),
            _ => self.flow.frames.last().and_then(|outer| outer.innermost_loop),
        };
        let flag = self.cleared_flag();
        let first_guard = self.flow.guards.len();
        let leaves_by = Frames::new();
        let frame = Frame {
            construct,
            stop,
            shadowed,
            flag,
            first_guard,
            arrives: false,
            leaves_by,
            innermost_loop,
        };
        self.flow.frames.push(frame);
        Ok(())
    }

    fn pop_frame(&mut self) -> Result<Frame> {
        let frame = self.flow.frames.pop().expect("the walk is inside a frame");
        if !matches!(frame.construct, Construct::Call { .. }) {
            self.block(frame.stop)?.role = frame.shadowed;
        }
        Ok(frame)
    }

    fn cleared_flag(&mut self) -> Local {
        let (flag, clear) = (self.b.local(Type::BOOL, 1), self.b.bool(false));
        self.b.set(flag, clear);
        flag
    }

    fn raise(&mut self, flag: Local) {
        let raised = self.b.bool(true);
        self.b.set(flag, raised);
    }

    fn goto(&mut self, label: Id) -> Result<Step> {
        if !self.b.is_reachable() {
            return Ok(Step::End);
        }
        match self.block(label)?.role {
            Role::Plain => self.enter(label),
            Role::Stop(frame) => self.skip_to_end_of(frame),
            Role::Case(frame, case) => {
                self.fall_into(frame, case);
                self.skip_rest_of(frame)
            }
        }
    }

    fn enter(&mut self, label: Id) -> Result<Step> {
        let instance = self.flow.instance;
        let block = self.block(label)?;
        block.entries =
            (instance, if block.entries.0 == instance { block.entries.1 + 1 } else { 1 });
        ensure(
            block.entries.1 < MAX_ENTRIES,
            Problem::Invalid("blocks form a cycle that is no loop"),
        )?;
        let Block { start, loop_merge, .. } = *block;
        self.flow.block = label;
        if let Some(position) = loop_merge {
            let [merge, continue_target, control] =
                Instruction::at(self.words, position)?.words()?;
            let control = LoopControl::from_bits_retain(control);
            self.push_frame(Construct::Loop { header: label, exits: Frames::new() }, merge)?;
            self.b.begin_loop_with(hints(
                control.contains(LoopControl::UNROLL),
                control.contains(LoopControl::DONT_UNROLL),
            ));
            self.push_frame(Construct::Body, continue_target)?;
        }
        Ok(Step::Run(start))
    }

    /// Ends the current path, with its lanes bound for the end of a frame.
    fn skip_to_end_of(&mut self, target: usize) -> Result<Step> {
        self.flow.frames[target].arrives = true;
        self.skip_rest_of(target)
    }

    /// Ends the current path, with its lanes skipping what is left of a frame's open part. Lanes that fall
    /// into another case may yet all return, and then the stop must not be read: no path defines its values.
    fn skip_rest_of(&mut self, target: usize) -> Result<Step> {
        let top = self.flow.frames.len() - 1;
        let innermost_loop = self.flow.top().innermost_loop;
        if innermost_loop == Some(target) {
            self.b.break_loop();
        } else if target != top {
            self.raise(self.flow.frames[target].flag);
            if !self.break_toward(target)? {
                add_all(&mut self.flow.top().leaves_by, &[target])?;
            }
        }
        Ok(Step::End)
    }

    /// Breaks, if a loop lies between here and the frame.
    fn break_toward(&mut self, target: usize) -> Result<bool> {
        let Some(innermost) =
            self.flow.top().innermost_loop.filter(|&innermost| innermost >= target)
        else {
            return Ok(false);
        };
        if let Construct::Loop { exits, .. } = &mut self.flow.frames[innermost].construct
            && innermost != target
        {
            add_all(exits, &[target])?;
        }
        self.b.break_loop();
        Ok(true)
    }

    fn conditional(&mut self, inst: Instruction<'_>, selection: Option<[u32; 2]>) -> Result<Step> {
        let [condition, mut then, mut otherwise] = inst.words()?;
        let mut condition = self.scalar(condition, Type::BOOL)?;
        self.store_phi_operands(then)?;
        self.store_phi_operands(otherwise)?;
        if then == otherwise {
            condition = self.b.bool(true);
        }
        let own_stop = Role::Stop(self.flow.frames.len() - 1);
        let (then_role, else_role) = (self.block(then)?.role, self.block(otherwise)?.role);
        let [merge, control] = selection.unwrap_or_else(|| match (then_role, else_role) {
            // Only a loop's header may part ways with no merge; its paths meet at the continue target.
            (Role::Plain, Role::Plain) if then != otherwise => [self.flow.top().stop, 0],
            (Role::Plain, _) => [then, 0],
            _ if then_role == own_stop && else_role != Role::Plain => [then, 0],
            _ => [otherwise, 0],
        });
        if then == merge {
            (then, otherwise, condition) = (otherwise, then, self.b.not(condition));
        }
        let control = SelectionControl::from_bits_retain(control);
        self.push_frame(Construct::Then { otherwise }, merge)?;
        if let Some(step) = self.meeting_arms(condition, [then, otherwise])? {
            return Ok(step);
        }
        let flatten = control.contains(SelectionControl::FLATTEN);
        self.b.begin_if_with(
            condition,
            hints(flatten, control.contains(SelectionControl::DONT_FLATTEN)),
        );
        Ok(Step::Goto(then))
    }

    /// Goes on to the next part of the top construct, or to what follows it.
    fn end_path(&mut self) -> Result<Step> {
        let first_guard = self.flow.top().first_guard;
        for guard in self.flow.guards.drain(first_guard..).rev() {
            if matches!(guard, Guard::Then) {
                self.b.begin_else();
            }
            self.b.end_if();
        }
        let top = self.flow.top();
        match top.construct {
            Construct::Switch { .. } => return self.next_case(),
            Construct::Then { otherwise } => {
                let then_leaves_by = std::mem::take(&mut top.leaves_by);
                top.construct = Construct::Else {
                    then_arrives: std::mem::take(&mut top.arrives),
                    then_leaves_by,
                };
                self.b.begin_else();
                return Ok(Step::Goto(otherwise));
            }
            _ => {}
        }
        let mut frame = self.pop_frame()?;
        match frame.construct {
            Construct::Else { then_arrives, then_leaves_by } => {
                if !then_arrives && !then_leaves_by.is_empty() {
                    self.flow.guards.push(Guard::Else);
                    self.note_skipping(&then_leaves_by)?;
                } else {
                    self.b.end_if();
                    add_all(&mut frame.leaves_by, &then_leaves_by)?;
                }
                self.resume(then_arrives || frame.arrives, &frame.leaves_by, Step::Goto(frame.stop))
            }
            Construct::Body if frame.arrives => {
                let Construct::Loop { header, .. } = self.flow.top().construct else {
                    return Err(MISMATCH);
                };
                self.push_frame(Construct::Continue, header)?;
                Ok(Step::Goto(frame.stop))
            }
            Construct::Body | Construct::Continue => {
                if !frame.arrives {
                    self.b.break_loop();
                }
                Ok(Step::End)
            }
            Construct::Loop { exits, .. } => self.end_loop(&exits, frame.arrives, frame.stop),
            Construct::Call { caller: Some(caller), result, .. } => {
                let next = self.return_to(&caller, result)?;
                self.resume(frame.arrives, &frame.leaves_by, next)
            }
            _ => Ok(Step::Finished),
        }
    }

    fn end_loop(&mut self, exits: &[usize], arrives: bool, merge: Id) -> Result<Step> {
        self.b.end_loop();
        let innermost_loop = self.flow.top().innermost_loop;
        let mut leaves_by = Frames::new();
        for &target in exits {
            if innermost_loop.is_some_and(|innermost| innermost >= target) {
                let leaving = self.b.get(self.flow.frames[target].flag);
                self.b.begin_if(leaving);
                self.break_toward(target)?;
                self.b.begin_else();
                self.b.end_if();
            } else {
                leaves_by.push(target);
            }
        }
        self.resume(arrives, &leaves_by, Step::Goto(merge))
    }

    /// Records that lanes in the top frame are skipping to these frames, which may include itself.
    fn note_skipping(&mut self, targets: &[usize]) -> Result<()> {
        let top = self.flow.frames.len() - 1;
        let outer: Frames = targets.iter().copied().filter(|&target| target != top).collect();
        add_all(&mut self.flow.top().leaves_by, &outer)
    }

    /// Takes up the top frame's path after an inner construct, guarded against the lanes that are skipping.
    fn resume(&mut self, arrives: bool, leaves_by: &[usize], next: Step) -> Result<Step> {
        self.note_skipping(leaves_by)?;
        if !arrives {
            return Ok(Step::End);
        }
        if !leaves_by.is_empty() {
            let mut skipping = self.b.bool(false);
            for &target in leaves_by {
                let flag = self.b.get(self.flow.frames[target].flag);
                skipping = self.b.or(skipping, flag);
            }
            let staying = self.b.not(skipping);
            self.b.begin_if(staying);
            self.flow.guards.push(Guard::Then);
        }
        Ok(next)
    }
}
