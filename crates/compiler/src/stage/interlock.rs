//! A fragment shader's critical section, which overlapping fragments run in the order of their primitives.
//!
//! The hardware orders whole waves. On RDNA 3 a wave waits for an event, and leaves its section with its
//! last export. On RDNA 2 it is told the newest wave that it overlaps, polls until that one has left,
//! and sends a message to leave (Mesa's `README-ISA.md`, "Primitive Ordered Pixel Shading").

use scoria_ir::{Body, Builder, Op, Value};
use scoria_isa::{HardwareRegister, Message, Opcode};

use super::Context;
use super::arguments::{Trailing, trailing};
use crate::amd;

/// The fields of [`Trailing::Collision`].
const WAVE_ID_BITS: u32 = 10;
const NEWEST_OVERLAPPED: u32 = 16;
const PACKER: u32 = 28;
const OVERLAPS: u32 = 31;
/// The packer wakes a wave when the exiting one changes.
const LONGEST_SLEEP: u16 = u16::MAX;

pub(super) fn begin(context: &Context<'_>, b: &mut Builder) {
    if context.features().ordered_pixels_wait_for_event {
        return amd::control(b, Opcode::SWaitEvent, 0, Value::NONE);
    }
    let collision = trailing(b, Trailing::Collision);
    let overlaps = b.ubitfield_imm(collision, OVERLAPS, 1);
    let overlaps = b.ine_imm(overlaps, 0);
    // A wave that overlaps none would wait for ever.
    b.if_then(overlaps, |b| {
        let packer = b.ubitfield_imm(collision, PACKER, 2);
        let packer = b.shl_imm(packer, 1);
        let enabled = b.iadd_imm(packer, 1);
        let register =
            HardwareRegister { bits: 3, ..HardwareRegister::whole(HardwareRegister::POPS_PACKER) };
        amd::control(b, Opcode::SSetregB32, register.immediate(), enabled);

        // Ids wrap around. Those of earlier waves rise steadily once the wave's own is made the highest.
        let own = b.ubitfield_imm(collision, 0, WAVE_ID_BITS);
        let bias = b.not(own);
        let newest = b.ubitfield_imm(collision, NEWEST_OVERLAPPED, WAVE_ID_BITS);
        let newest = b.iadd(newest, bias);
        b.begin_loop();
        let exiting = amd::exiting_wave_plus(b, bias);
        let has_left = b.ult(newest, exiting);
        b.break_if(has_left);
        amd::control(b, Opcode::SSleep, LONGEST_SLEEP, Value::NONE);
        b.end_loop();
    });
}

/// Where a wave sends its message, which it must do once however its lanes diverge.
pub(super) struct Exit {
    /// The first instruction at the top level after every critical section and every discard. A wave that
    /// has lost all its lanes does not get there, and the back end sends the message for it.
    before: Option<Value>,
}

impl Exit {
    pub fn find(context: &Context<'_>, body: &Body) -> Exit {
        let (mut depth, mut before, mut is_due) = (0, None, false);
        for value in body.values() {
            let op = body[value].op;
            if depth == 0 && !op.is_phi() && !op.is_placeless() && std::mem::take(&mut is_due) {
                before = Some(value);
            }
            match op {
                Op::If | Op::Loop => depth += 1,
                Op::EndIf | Op::EndLoop => depth -= 1,
                Op::BeginInterlock | Op::EndInterlock | Op::Demote | Op::Terminate => is_due = true,
                _ => {}
            }
        }
        let before = if is_due { Some(Value::new(body.value_count())) } else { before };
        Exit { before: before.filter(|_| !context.features().ordered_pixels_wait_for_event) }
    }

    /// Called at the top level with some instructions of the shader, in their order, and with its end.
    pub fn reach(&mut self, context: &Context<'_>, b: &mut Builder, value: Value) {
        if self.before.take_if(|before| value >= *before).is_some() {
            let done = Message::OrderedPsDone.immediate(context.isa());
            amd::control(b, Opcode::SSendmsg, done, Value::NONE);
        }
    }
}
