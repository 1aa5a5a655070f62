//! Vertex prologs and pixel epilogs that are compiled apart from their shaders.

use scoria_binary::Part;
use scoria_compiler::{EpilogInputs, HwStage, PrologOutputs, compile_epilog, compile_prolog};

use crate::{Capture, Compiler, Error, Pipeline, PsEpilogKey, Robustness, VsPrologKey, info};

/// All that changes a prolog's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PrologKey {
    attributes: VsPrologKey,
    outputs: u128,
    stage: HwStage,
    wave_size: u32,
    robust: bool,
    checked: Option<bool>,
}

/// All that changes an epilog's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EpilogKey {
    colors: PsEpilogKey,
    written: u64,
    must_export: bool,
    wave_size: u32,
}

impl PrologKey {
    /// The prolog that must go before a piece, if one must.
    pub fn of(piece: &Pipeline, attributes: &VsPrologKey) -> Option<PrologKey> {
        let (outputs, main) = (piece.interface.prolog_outputs?, &piece.shaders[0]);
        Some(PrologKey {
            attributes: attributes.clone(),
            outputs,
            stage: if main.stage == HwStage::LegacyGeometry { HwStage::Ngg } else { main.stage },
            wave_size: main.wave_size,
            robust: piece.interface.robust_attributes,
            checked: piece.interface.checked_attributes,
        })
    }
}

impl EpilogKey {
    /// The epilog that must follow a piece, if one must.
    pub fn of(piece: &Pipeline, colors: &PsEpilogKey) -> Option<EpilogKey> {
        let (written, must_export) = piece.interface.epilog_inputs?;
        let wave_size = piece.shaders.last()?.wave_size;
        Some(EpilogKey { colors: *colors, written, must_export, wave_size })
    }
}

impl Compiler {
    pub fn compile_prolog(&self, key: &PrologKey) -> Result<Part, Error> {
        tracing::debug!("compiling a prolog");
        let (outputs, wave_size) =
            (PrologOutputs(key.outputs), info::wave_size(key.wave_size as u8));
        let (info, vertex_buffers) =
            info::vs_prolog_info(&key.attributes, info::locations(outputs), key.robust);
        let options = Capture::default().options(self.card);
        let checks = key.checked.map(|is_robust| match is_robust {
            true => Robustness::VERTEX_BUFFERS,
            false => Robustness::empty(),
        });
        Ok(Part::new(
            compile_prolog(&info, outputs, key.stage, wave_size, checks, &options)?,
            vertex_buffers,
        ))
    }

    pub fn compile_epilog(&self, key: &EpilogKey) -> Result<Part, Error> {
        tracing::debug!("compiling an epilog");
        let inputs = EpilogInputs { written: key.written, must_export: key.must_export };
        let (info, wave_size) = (
            info::ps_epilog_info(&key.colors, self.card.generation()),
            info::wave_size(key.wave_size as u8),
        );
        let options = Capture::default().options(self.card);
        Ok(Part::new(compile_epilog(&info, inputs, wave_size, &options)?, Vec::new()))
    }
}
