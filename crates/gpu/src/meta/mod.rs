//! Meta operations: the commands that the driver carries out with shaders of its own.
//!
//! Copies, fills, image clears, blits and resolves are all one kind of dispatch, a [`transfer`],
//! so they run on either queue family and need no render target. Targets are cleared by a draw,
//! which keeps its place among the application's own. Shaders are built in the IR on first use.

mod blit;
mod buffer;
mod byte_count;
mod image;
mod indirect;
mod packing;
mod query;
mod rates;
mod targets;
mod transfer;
mod transfer_shader;
mod transition;

pub use blit::BlitBox;
pub(crate) use image::Side;
pub use rates::RATE_TILE;
use scoria_binary::Pipeline;
use scoria_winsys::Error;
pub use targets::TargetClear;
pub use transfer::{Corner, ResolveMode, Rows};
pub(crate) use transition::KeyFill;
pub use transition::Subresources;

use crate::{BindPoint, Gpu, Program, Recorder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Transfer(transfer_shader::Key),
    Rectangle(targets::Key),
    CopyQueries(query::Key),
    CountVertices,
    CopyIndirect,
    CopyToImageIndirect(indirect::ImageKey),
    Generate,
    CopyRates { keeps_keys: bool },
}

impl Key {
    fn compile(&self, gpu: &Gpu) -> Result<Pipeline, scoria_binary::Error> {
        let mut shader = match self {
            Key::Rectangle(key) => return key.compile(gpu),
            Key::Transfer(key) => key.shader(),
            Key::CopyQueries(key) => key.shader(),
            Key::CopyRates { keeps_keys } => rates::shader(*keeps_keys),
            Key::Generate => crate::generated::shader::shader(gpu.card.generation()),
            Key::CopyIndirect => indirect::memory_shader(),
            Key::CopyToImageIndirect(key) => key.shader(),
            Key::CountVertices => byte_count::shader(),
        };
        scoria_ir::optimize(&mut shader)?;
        gpu.compile_compute(&shader)
    }
}

impl Recorder {
    /// Runs `record`, which may bind and dispatch what it likes, and then gives the application its state back.
    pub fn for_driver(&mut self, record: impl FnOnce(&mut Recorder) -> Result<(), Error>) {
        self.leave_sdma();
        let saved = self.save();
        if let Err(error) = record(self) {
            self.stream.fail(error);
        }
        self.restore(saved);
    }

    /// Runs `record` with one of our programs bound, and then gives the application its state back.
    pub(crate) fn with_meta_program(&mut self, key: Key, record: impl FnOnce(&mut Recorder)) {
        self.for_driver(|recorder| {
            let gpu = &recorder.gpu;
            let load =
                |key: &Key| Program::new(gpu, &key.compile(gpu).expect("our own shaders compile"));
            let program = gpu.meta.get(key, load)?;
            let is_draw = matches!(key, Key::Rectangle(_));
            recorder.bind_program(
                if is_draw { BindPoint::Graphics } else { BindPoint::Compute },
                &program,
            );
            record(recorder);
            Ok(())
        });
    }
}
