//! Meta operations: the commands that the driver carries out with shaders of its own.
//!
//! Copies, fills, image clears, blits and resolves are all one kind of dispatch, a [`transfer`],
//! so they run on either queue family and need no render target. Attachments are cleared by a draw,
//! which keeps its place among the application's own. Shaders are built in the IR on first use.

pub mod attachments;
mod blit;
pub mod buffer;
pub mod clear;
pub mod commands;
pub mod copy;
mod transfer;
mod transfer_shader;

use std::collections::HashMap;
use std::sync::Arc;

pub use attachments::clear_on_load;
pub use blit::resolve_attachments;
use parking_lot::Mutex;
use scoria_cmd::{BindPoint, Program};
use scoria_ir::Shader;
use scoria_pipeline::StateKey;

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Key {
    Transfer(transfer_shader::Key),
    ClearAttachment(attachments::Key),
}

impl Key {
    fn shaders(&self) -> (Vec<Shader>, StateKey) {
        match self {
            Key::Transfer(key) => key.shaders(),
            Key::ClearAttachment(key) => key.shaders(),
        }
    }
}

/// The programs that a device has needed so far.
#[derive(Default)]
pub struct Meta {
    programs: Mutex<HashMap<Key, Arc<Program>>>,
}

fn program(device: &Device, key: Key) -> Result<Arc<Program>> {
    let mut programs = device.meta.programs.lock();
    if let Some(program) = programs.get(&key) {
        return Ok(program.clone());
    }
    let (mut shaders, state) = key.shaders();
    shaders.iter_mut().try_for_each(scoria_ir::optimize).expect("our own shaders are small");
    let program =
        device.load_program(&device.compiler.compile_ir(shaders, &state, device.capture())?)?;
    programs.insert(key, program.clone());
    Ok(program)
}

/// Runs `record` with one of our programs bound, and then gives the application its state back.
fn with_program(
    commands: &mut CommandBuffer,
    key: Key,
    record: impl FnOnce(&mut scoria_cmd::Recorder),
) {
    let program = match program(&commands.device, key) {
        Ok(program) => program,
        Err(error) => return commands.fail(error),
    };
    let point = match key {
        Key::Transfer(_) => BindPoint::Compute,
        Key::ClearAttachment(_) => BindPoint::Graphics,
    };
    let saved = commands.recorder.save();
    commands.recorder.bind_program(point, &program);
    record(&mut commands.recorder);
    commands.recorder.restore(saved);
}
