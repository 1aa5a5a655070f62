//! The reference interpreter for compute and fragment shaders: what the IR means, written to be read.
//!
//! All the lanes of a workgroup run in step, each instruction for every active lane in turn. That is one
//! valid schedule, and under it a barrier has nothing to wait for. Undefined values are 0. Outside a buffer,
//! loads give 0 and stores do nothing. It runs bodies both before and after optimisation.
//! The quads of a fragment shader run as one workgroup, and know only where they are.

use std::collections::{BTreeMap, BTreeSet};

use crate::eval::{combine, evaluate};
use crate::{AtomicOp, Io, Memory, Op, Reduction, Shader, Slot, Space, Stage, Type, Value};

/// One dispatch, and the memory that it works on.
#[derive(Clone, Debug)]
pub struct Dispatch {
    pub workgroups: [u32; 3],
    /// For a shader that has none of its own.
    pub workgroup_size: [u32; 3],
    pub subgroup_size: u32,
    pub push_constants: Vec<u8>,
    /// By the number of an array of buffers, and the element.
    pub buffers: BTreeMap<(u32, u32), Vec<u8>>,
    /// The array that each resource is bound to. Those past the end have the one of their own number.
    pub bindings: Vec<u32>,
    /// The pixels that a fragment shader covers. Helper lanes fill their quads.
    pub pixels: BTreeSet<[u32; 2]>,
    /// What the pixels that were not discarded have written.
    pub outputs: BTreeMap<([u32; 2], Io), u32>,
    /// How many instructions a workgroup may run.
    pub step_limit: u64,
}

impl Default for Dispatch {
    fn default() -> Dispatch {
        let (push_constants, buffers, pixels, outputs) = Default::default();
        Dispatch {
            workgroups: [1; 3],
            workgroup_size: [1; 3],
            bindings: Vec::new(),
            subgroup_size: 64,
            push_constants,
            buffers,
            pixels,
            outputs,
            step_limit: 1 << 24,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InterpretError {
    #[error("the interpreter does not run {0:?}")]
    Unsupported(Op),
    #[error("no buffer is element {1} of array {0}")]
    Unbound(u32, u32),
    #[error("the workgroup is past its step limit")]
    StepLimit,
}

type Result<T> = std::result::Result<T, InterpretError>;

pub fn interpret(shader: &Shader, dispatch: &mut Dispatch) -> Result<()> {
    let [width, height, depth] = dispatch.workgroups;
    let fragments = fill_quads(&dispatch.pixels);
    let size = shader.workgroup_size.unwrap_or(dispatch.workgroup_size);
    let lanes = match shader.stage {
        Stage::Fragment => fragments.len(),
        _ => size.iter().product::<u32>() as usize,
    };
    let mut rows = vec![0];
    for inst in shader.body.insts() {
        rows.push(rows[rows.len() - 1] + inst.ty.components().max(1) as usize);
    }
    for index in 0..width * height * depth {
        let mut workgroup = Workgroup {
            shader,
            dispatch,
            id: [index % width, index / width % height, index / (width * height)],
            lanes,
            values: vec![0; rows[rows.len() - 1] * lanes],
            rows: &rows,
            locals: shader
                .body
                .locals
                .iter()
                .map(|local| vec![0; local.len as usize * lanes])
                .collect(),
            shared: vec![0; shader.shared_size as usize],
            scratch: vec![vec![0; shader.scratch_size as usize]; lanes],
            constants: shader.constant_data.clone(),
            fragments: fragments.clone(),
            steps: 0,
        };
        workgroup.run()?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Fragment {
    pixel: [u32; 2],
    is_helper: bool,
}

fn fill_quads(covered: &BTreeSet<[u32; 2]>) -> Vec<Fragment> {
    let corners: BTreeSet<_> = covered.iter().map(|pixel| pixel.map(|axis| axis & !1)).collect();
    let pixels =
        corners.into_iter().flat_map(|[x, y]| [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]]);
    pixels.map(|pixel| Fragment { pixel, is_helper: !covered.contains(&pixel) }).collect()
}

struct Workgroup<'a> {
    shader: &'a Shader,
    dispatch: &'a mut Dispatch,
    id: [u32; 3],
    lanes: usize,
    /// A row for each component of each value, with a column for each lane.
    values: Vec<u64>,
    rows: &'a [usize],
    locals: Vec<Vec<u64>>,
    shared: Vec<u8>,
    scratch: Vec<Vec<u8>>,
    constants: Vec<u8>,
    fragments: Vec<Fragment>,
    /// How many instructions have run, which is the clock.
    steps: u64,
}

impl Workgroup<'_> {
    fn component(&mut self, value: Value, component: u32, lane: usize) -> &mut u64 {
        &mut self.values[(self.rows[value.index()] + component as usize) * self.lanes + lane]
    }

    fn get(&self, value: Value, lane: usize) -> u64 {
        self.values[self.rows[value.index()] * self.lanes + lane]
    }

    /// Gives all the phis after a marker one of their operands at once, in the given lanes.
    fn take_path(&mut self, marker: Value, operand: usize, lanes: &[usize]) {
        let body = &self.shader.body;
        for &lane in lanes {
            let taken: Vec<_> = body
                .phis(marker)
                .map(|phi| (phi, self.get(body.args(phi)[operand], lane)))
                .collect();
            taken.into_iter().for_each(|(phi, bits)| *self.component(phi, 0, lane) = bits);
        }
    }

    fn run(&mut self) -> Result<()> {
        let body = &self.shader.body;
        let mut break_numbers = vec![0; body.value_count()];
        for value in body.values() {
            match body[value].op {
                Op::Const => (0..self.lanes)
                    .for_each(|lane| *self.component(value, 0, lane) = body[value].imm),
                Op::Break => {
                    break_numbers[value.index()] = break_numbers[body[value].link().index()];
                    break_numbers[body[value].link().index()] += 1;
                }
                _ => {}
            }
        }
        let mut active: Vec<usize> = (0..self.lanes).collect();
        // The lanes that wait for the other arm of each open if, and for the end of each open loop.
        let (mut other_arms, mut left_loops) = (Vec::<Vec<usize>>::new(), Vec::<Vec<usize>>::new());
        let mut position = 1;
        while self.steps < self.dispatch.step_limit {
            self.steps += 1;
            let value = Value::new(position);
            let Some(inst) = body.insts().get(position) else { return Ok(()) };
            position += 1;
            match inst.op {
                Op::If => {
                    let (taken, others) =
                        active.iter().partition(|&&lane| self.get(body.args(value)[0], lane) != 0);
                    active = taken;
                    other_arms.push(others);
                }
                Op::Else => {
                    self.take_path(inst.link(), 0, &active);
                    std::mem::swap(&mut active, other_arms.last_mut().expect("markers nest"));
                }
                Op::EndIf => {
                    self.take_path(value, 1, &active);
                    active.extend(other_arms.pop().expect("markers nest"));
                    active.sort_unstable();
                }
                Op::Loop => {
                    self.take_path(value, 0, &active);
                    left_loops.push(Vec::new());
                }
                Op::Break => {
                    self.take_path(body[inst.link()].link(), break_numbers[value.index()], &active);
                    left_loops.last_mut().expect("a break is in a loop").append(&mut active);
                }
                Op::EndLoop if active.is_empty() => {
                    active = left_loops.pop().expect("markers nest");
                    active.sort_unstable();
                }
                Op::EndLoop => {
                    self.take_path(inst.link(), 1, &active);
                    position = inst.link().index() + 1;
                }
                Op::Terminate => active.retain(|&lane| self.get(body.args(value)[0], lane) == 0),
                op if op.is_phi() || op.is_placeless() => {}
                Op::Barrier | Op::BeginLocals => {}
                _ => active.iter().try_for_each(|&lane| self.execute(value, lane, &active))?,
            }
        }
        Err(InterpretError::StepLimit)
    }

    fn execute(&mut self, value: Value, lane: usize, active: &[usize]) -> Result<()> {
        let body = &self.shader.body;
        let (inst, args) = (&body[value], body.args(value));
        let operands = [0, 1, 2].map(|index| args.get(index).map_or(0, |&arg| self.get(arg, lane)));
        let element = operands[0] as u32 as usize * self.lanes + lane;
        let result = match inst.op {
            op if op.is_alu() => evaluate(inst, body.ty(args[0]), operands),
            Op::Handle => operands[0] << 32 | (inst.imm + 1),
            Op::Vector => {
                (0..).zip(args).for_each(|(index, &part)| {
                    *self.component(value, index, lane) = self.get(part, lane)
                });
                return Ok(());
            }
            Op::Extract => *self.component(args[0], inst.imm as u32, lane),
            Op::LoadInput => self.built_in(inst.imm.into(), lane as u32)?.into(),
            Op::LoadLocal => self.locals[inst.imm as usize].get(element).copied().unwrap_or(0),
            Op::StoreLocal => {
                self.locals[inst.imm as usize]
                    .get_mut(element)
                    .into_iter()
                    .for_each(|place| *place = operands[1]);
                return Ok(());
            }
            Op::Demote => {
                self.fragments[lane].is_helper |= operands[0] != 0;
                return Ok(());
            }
            Op::Clock => self.steps,
            Op::IsHelper => self.is_helper(lane).into(),
            Op::StoreOutput if self.shader.stage == Stage::Fragment => {
                if !self.is_helper(lane) {
                    let place = (self.fragments[lane].pixel, inst.imm.into());
                    self.dispatch.outputs.insert(place, operands[1] as u32);
                }
                return Ok(());
            }
            Op::DdxCoarse | Op::DdyCoarse | Op::DdxFine | Op::DdyFine => {
                self.derivative(inst.op, args[0], lane)
            }
            Op::Load | Op::Store | Op::Atomic | Op::BufferSize => {
                return self.access_memory(value, lane);
            }
            _ => self.subgroup_operation(value, lane, active)?,
        };
        *self.component(value, 0, lane) = result;
        Ok(())
    }

    fn is_helper(&self, lane: usize) -> bool {
        self.fragments.get(lane).is_some_and(|fragment| fragment.is_helper)
    }

    fn derivative(&self, op: Op, operand: Value, lane: usize) -> u64 {
        let step = if matches!(op, Op::DdxCoarse | Op::DdxFine) { 1 } else { 2 };
        let from = lane & !if matches!(op, Op::DdxFine | Op::DdyFine) { step } else { 3 };
        let [from, to] = [from, from + step].map(|lane| Type::B32.float(self.get(operand, lane)));
        Type::B32.float_bits(to - from)
    }

    fn built_in(&self, io: Io, lane: u32) -> Result<u32> {
        let extents = self.shader.workgroup_size.unwrap_or(self.dispatch.workgroup_size);
        let ([width, height, _], size) = (extents, self.dispatch.subgroup_size);
        Ok(match io.slot {
            Slot::LocalInvocationId => {
                [lane % width, lane / width % height, lane / (width * height)]
                    [io.component as usize]
            }
            Slot::LocalInvocationIndex => lane,
            Slot::FragCoord if io.component < 2 => {
                (self.fragments[lane as usize].pixel[io.component as usize] as f32 + 0.5).to_bits()
            }
            Slot::WorkgroupId => self.id[io.component as usize],
            Slot::WorkgroupSize => extents[io.component as usize],
            Slot::NumWorkgroups => self.dispatch.workgroups[io.component as usize],
            Slot::SubgroupId => lane / size,
            Slot::NumSubgroups => (self.lanes as u32).div_ceil(size),
            Slot::SubgroupSize => size,
            Slot::SubgroupInvocationId => lane % size,
            _ => return Err(InterpretError::Unsupported(Op::LoadInput)),
        })
    }

    fn bytes(&mut self, memory: Memory, element: u64, lane: usize) -> Result<&mut [u8]> {
        Ok(match memory.space {
            Space::Buffer => {
                let (resource, element) = match memory.is_by_handle() {
                    true => ((element as u32).wrapping_sub(1), (element >> 32) as u32),
                    false => (memory.resource.into(), element as u32),
                };
                let array = *self.dispatch.bindings.get(resource as usize).unwrap_or(&resource);
                let buffer = self.dispatch.buffers.get_mut(&(array, element));
                buffer.ok_or(InterpretError::Unbound(array, element))?
            }
            Space::PushConstant => &mut self.dispatch.push_constants,
            Space::Shared => &mut self.shared,
            Space::Scratch => &mut self.scratch[lane],
            Space::Constant => &mut self.constants,
            Space::Global | Space::Payload | Space::RayPayload => {
                return Err(InterpretError::Unsupported(Op::Load));
            }
        })
    }

    fn access_memory(&mut self, value: Value, lane: usize) -> Result<()> {
        let body = &self.shader.body;
        let (inst, args, memory) = (&body[value], body.args(value), Memory::from(body[value].imm));
        let [element, offset, operand, expected] =
            [0, 1, 2, 3].map(|index| args.get(index).map_or(0, |&arg| self.get(arg, lane)));
        if inst.op == Op::BufferSize {
            *self.component(value, 0, lane) = self.bytes(memory, element, lane)?.len() as u64;
            return Ok(());
        }
        let ty = if inst.op == Op::Store { body.ty(args[2]) } else { inst.ty };
        let size = ty.element().bytes() as usize;
        let may_write = memory.space == Space::Scratch || !self.is_helper(lane);
        for component in 0..ty.components() {
            let stored = (inst.op == Op::Store).then(|| *self.component(args[2], component, lane));
            let start = offset as usize + component as usize * size;
            let place =
                self.bytes(memory, element, lane)?.get_mut(start..start + size).unwrap_or_default();
            let old = place.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let new = stored
                .or((inst.op == Op::Atomic)
                    .then(|| atomic(memory.atomic, ty, old, operand, expected)));
            place.copy_from_slice(
                &new.filter(|_| may_write).unwrap_or(old).to_le_bytes()[..place.len()],
            );
            if stored.is_none() {
                *self.component(value, component, lane) = old;
            }
        }
        Ok(())
    }

    fn subgroup_operation(&self, value: Value, lane: usize, active: &[usize]) -> Result<u64> {
        let (inst, args) = (&self.shader.body[value], self.shader.body.args(value));
        let size = self.dispatch.subgroup_size as usize;
        let (first, own) = (lane - lane % size, lane % size);
        let peers = active.iter().copied().filter(|peer| peer / size == lane / size);
        let operand = |peer: usize| if peer < self.lanes { self.get(args[0], peer) } else { 0 };
        let from = |index: usize| operand(first + index % size);
        let second = args.get(1).map_or(0, |&arg| self.get(arg, lane)) as usize;
        Ok(match inst.op {
            Op::Elect => (peers.min() == Some(lane)).into(),
            Op::Ballot => peers.map(|peer| operand(peer) << (peer - first)).sum(),
            Op::Any => peers.map(operand).max().unwrap_or(0),
            Op::All => peers.map(operand).min().unwrap_or(1),
            Op::CountBelow => (operand(lane) & ((1 << own) - 1)).count_ones().into(),
            Op::ReadFirst => operand(peers.min().unwrap_or(lane)),
            Op::ReadLane | Op::Shuffle => from(second),
            Op::ShuffleXor => from(own ^ second),
            Op::QuadBroadcast => from((own & !3) + second % 4),
            Op::QuadSwap => from(own ^ inst.imm as usize),
            Op::Reduce | Op::InclusiveScan | Op::ExclusiveScan => {
                let Reduction { op, cluster } = inst.imm.into();
                let takes_part = |&peer: &usize| match inst.op {
                    Op::Reduce => {
                        cluster == 0 || peer / cluster as usize == lane / cluster as usize
                    }
                    Op::InclusiveScan => peer <= lane,
                    _ => peer < lane,
                };
                let add = |sum, bits| combine(op.operation(), inst.ty, sum, bits);
                peers.filter(takes_part).map(operand).fold(op.identity(inst.ty), add)
            }
            op => return Err(InterpretError::Unsupported(op)),
        })
    }
}

fn atomic(op: AtomicOp, ty: Type, old: u64, operand: u64, expected: u64) -> u64 {
    let op = match op {
        AtomicOp::Exchange => return operand,
        AtomicOp::CompareExchange => return if old == expected { operand } else { old },
        AtomicOp::Add => Op::IAdd,
        AtomicOp::Sub => Op::ISub,
        AtomicOp::IMin => Op::IMin,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::IMax => Op::IMax,
        AtomicOp::UMax => Op::UMax,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::FAdd => Op::FAdd,
        AtomicOp::FMin => Op::FMin,
        AtomicOp::FMax => Op::FMax,
    };
    combine(op, ty, old, operand)
}
