//! Instruction selection: one sweep over the IR that writes the machine IR.
//!
//! The sweep only hands each instruction to the part whose job it is. All parts read and write
//! [`Values`], and write code through [`emit`](super::emit), which knows nothing of the IR.
//!
//! | Part | Job |
//! | --- | --- |
//! | [`Arithmetic`] | Picks and combines ALU instructions |
//! | [`Accesses`] | Memory and images: units, sizes, addressing modes, descriptors that differ between lanes |
//! | [`Subgroup`] | Operations across lanes |
//! | [`Markers`] | Ifs, loops and their phis |
//! | [`Helpers`] | A pixel shader's helper lanes and discards |
//! | [`Inputs`] | A pixel shader's inputs |
//! | [`Outputs`] | Exports, and the end of the program |

mod arithmetic;
mod calls;
mod divergence;
mod helpers;
mod interpolate;
mod markers;
mod matrix;
mod memory;
mod outputs;
mod subgroup;
mod system;
mod trace;
mod usage;
mod values;

use scoria_hw::pm4::Trace;
use scoria_ir::{Body, Class, Op, Value};

use super::emit::{Emitter, Flow};
use super::mir::{Operand, Origin, Program, Reg};
use super::{Error, Options};
use crate::amd::Intrinsic;
use arithmetic::Arithmetic;
use helpers::Helpers;
use interpolate::Inputs;
use markers::{Markers, PreparedFeeds};
use memory::{Accesses, Window};
use outputs::Outputs;
use subgroup::Subgroup;
use values::Values;

pub fn select(body: &Body, options: &Options<'_>) -> Result<Program, Error> {
    let mut sweep = Sweep::start(body, options);
    for value in body.values() {
        if body.has_sites() {
            sweep.e.program.set_origin(Some(Origin { site: body.site(value), is_access: false }));
        }
        sweep.instruction(value)?;
        sweep.e.program.check_size()?;
    }
    let mut program = sweep.finish();
    program.follow(None);
    Ok(program)
}

struct Sweep<'a> {
    options: &'a Options<'a>,
    values: Values<'a>,
    e: Emitter,
    flow: Flow,
    window: Option<Window>,
    prepared_feeds: PreparedFeeds,
    helpers: Helpers,
    inputs: Inputs,
    outputs: Outputs,
}

impl<'a> Sweep<'a> {
    fn start(body: &'a Body, options: &'a Options<'a>) -> Sweep<'a> {
        let mut values = Values::new(body, options);
        let isa = options.processor.isa;
        let mut e = Emitter::new(isa, options.wave_size, options.float_mode, body.value_count());
        let flow = Flow::start(&mut e, values.usage.discards_in_loop);
        // EXEC is final before the arguments are defined, so that moving them moves every lane.
        if options.enable_all_lanes {
            e.set_mask(Reg::EXEC, Operand::ONES);
        }
        e.lanes = (options.enable_all_lanes || options.full_waves).then_some(Operand::ONES);
        let helpers = Helpers::start(&mut e, &values, options.pixel_inputs.is_some());
        system::define_arguments(&mut e, &mut values);
        let window = options.address_high.map(|high| Window::open(&mut e, high));
        let (prepared_feeds, inputs, outputs) = Default::default();
        Sweep { options, values, e, flow, window, prepared_feeds, helpers, inputs, outputs }
    }

    fn instruction(&mut self, value: Value) -> Result<(), Error> {
        let Sweep { values, e, flow, helpers, prepared_feeds, .. } = self;
        helpers.dismiss_before(e, flow, value);
        self.outputs.flush_exports_before(e, values, value);
        let body = values.body;
        let (inst, args) = (&body[value], body.args(value));
        match (inst.op.class(), inst.op) {
            (Class::Placeless | Class::Phi, _) => {}
            (Class::Marker, _) => {
                if self.options.pixel_inputs.is_some() {
                    self.inputs.look_ahead(e, flow, values, value);
                }
                Markers { body, values, e, flow, prepared_feeds }.marker(value)
            }
            (Class::Derivative, _) => Subgroup { body, values, e, flow }.derivative(value, args[0]),
            (_, Op::MatrixProduct) => matrix::product(e, values, value, args)?,
            (Class::Subgroup, _) => Subgroup { body, values, e, flow }.subgroup(value, args),
            (_, Op::Demote | Op::Terminate) => helpers.discard(e, flow, values, value, args[0]),
            (_, Op::IsHelper) => values.set(value, helpers.mask(e)),
            (_, Op::Clock) => system::clock(e, values, value),
            (Class::Barrier, _) => system::barrier(e, self.options, inst.imm.into()),
            (Class::Intrinsic, _) => self.intrinsic(value, args)?,
            _ => Arithmetic::new(values, e).select(value)?,
        }
        Ok(())
    }

    fn intrinsic(&mut self, value: Value, args: &[Value]) -> Result<(), Error> {
        use Intrinsic::*;
        let Sweep { values, e, flow, helpers, outputs, .. } = self;
        let (body, window) = (values.body, self.window);
        let inst = &body[value];
        match Intrinsic::of(inst).expect("the instruction is an intrinsic") {
            ScalarArgument | VectorArgument | MarkPosition => {}
            AssumeUniform => values.map_dwords(e, value, args[0], Emitter::in_sgpr),
            Opaque => values.map_dwords(e, value, args[0], |_, dword| dword),
            SetFloatMode => e.set_float_mode(inst.imm.into()),
            FirstLanes => Subgroup { body, values, e, flow }.first_lanes(value, args[0]),
            LanesMeet => trace::trace(e, Trace::LanesMeet),
            CheckUniform => trace::divergent_index(e, flow, values, helpers, args[0]),
            ConstantData => system::constant_data(e, values, value),
            Interpolate | LoadAttribute => self.inputs.select(e, flow, values, value),
            SendMessage => system::send_message(e, values, inst.imm as u32, args[0]),
            Control => system::control(e, values, value, args[0]),
            ExitingWave => system::exiting_wave(e, values, value, args[0]),
            Export => {
                helpers.dismiss(e);
                outputs.export(e, values, inst.imm.into(), args);
            }
            DualExport => {
                helpers.dismiss(e);
                outputs.export_dual_source(e, values, inst.imm.into(), args);
            }
            GlobalShare => system::global_share(e, values, value, args),
            PassOn => outputs.pass_on(e, values, Reg(inst.imm as u16), args[0]),
            Jump => {
                helpers.dismiss(e);
                outputs.jump_to_part(e, flow, values, args[0]);
            }
            Call => calls::call(e, values, value, args),
            EndFunction => calls::end_function(e, flow, values, args),
            StackPointer => calls::stack_pointer(e, values, value),
            IntersectRay => {
                Accesses { body, values, e, flow, helpers, window }.intersect_ray(value, args)
            }
            Fetch | Load | Store | Atomic => {
                Accesses { body, values, e, flow, helpers, window }.memory(value, args)?
            }
            ImageSample | ImageFetch | ImageRead | ImageWrite => {
                Accesses { body, values, e, flow, helpers, window }.image(value, args)?
            }
            Alu => Arithmetic::new(values, e).named_instruction(value, args),
        }
        Ok(())
    }

    fn finish(self) -> Program {
        let Sweep { options, values, mut e, mut flow, mut helpers, mut outputs, .. } = self;
        if flow.is_open {
            outputs.end_program(&mut e, &mut flow);
        }
        if flow.open_all_discarded(&mut e) {
            if options.has_interlock {
                system::leave_interlock(&mut e);
            }
            if options.pixel_inputs.is_some() {
                helpers.dismiss(&mut e);
                outputs.export_no_pixels(&mut e, &values);
            }
            outputs.end_program(&mut e, &mut flow);
        }
        flow.finish(&mut e);
        e.program
    }
}
