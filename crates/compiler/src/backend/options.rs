//! What the back end is told, and what it gives back.

use scoria_hw::chip::Chip;
use scoria_isa::{Entry, WaveSize};

use super::{Processor, Residency, SiteRun};
use crate::FloatMode;
use crate::abi::Argument;

/// Everything besides the IR and its arguments that shapes the code.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    pub processor: Processor,
    pub wave_size: WaveSize,
    /// The most lanes that meet at a barrier. All their waves must fit on a core at once.
    pub workgroup_size: u32,
    /// The launch chooses the size. Rather than spill, the code may then allow only smaller workgroups.
    pub workgroup_may_shrink: bool,
    /// A workgroup may spread over both compute units of a workgroup processor.
    pub wgp_mode: bool,
    /// The LDS of a workgroup. It only bounds the occupancy that is worth aiming for.
    pub lds_bytes: u32,
    /// For a pixel shader, how many inputs it has. Other stages have no helper lanes and no discard.
    pub pixel_inputs: Option<u32>,
    /// A pixel shader's helper lanes take part in subgroup operations even with no derivatives.
    pub whole_quads: bool,
    /// A pixel wave has a critical section, which the body leaves only after its last discard.
    pub has_interlock: bool,
    /// The hardware does not set EXEC for a merged or NGG stage, so the shader starts by filling it.
    pub enable_all_lanes: bool,
    /// The hardware starts every wave with all its lanes on.
    pub full_waves: bool,
    pub entry: Entry,
    /// A launch may have too few waves to fill the SIMDs, so that each one's own time counts.
    pub may_run_alone: bool,
    /// No instruction may change s0 to s3.
    pub keeps_first_sgprs: bool,
    /// The code is a function, which others call or which calls others.
    pub convention: Option<Convention>,
    /// A checker watches, so no access is moved or joined with another.
    pub keeps_accesses: bool,
    /// The scratch that the IR itself addresses, for each lane. Spills go after it.
    pub scratch_bytes: u32,
    /// Without these, a shader that has to set up its scratch is [`Error::NeedsScratch`].
    pub scratch_arguments: Option<ScratchArguments>,
    /// Placed after the code, for [`amd::constant_data`](crate::amd::constant_data).
    pub constant_data: &'a [u8],
    /// The upper half that most pointers share, since only their lower halves are passed.
    pub address_high: Option<u32>,
    /// The mode that the wave starts in.
    pub float_mode: FloatMode,
    pub debug: Debug,
}

impl Options<'_> {
    /// One wave with no LDS and no scratch.
    pub fn new(chip: Chip, wave_size: WaveSize) -> Self {
        Options {
            processor: chip.into(),
            wave_size,
            workgroup_size: wave_size.lanes(),
            workgroup_may_shrink: false,
            wgp_mode: false,
            lds_bytes: 0,
            pixel_inputs: None,
            whole_quads: false,
            has_interlock: false,
            enable_all_lanes: false,
            full_waves: false,
            entry: Entry::Launch,
            may_run_alone: true,
            keeps_first_sgprs: false,
            convention: None,
            keeps_accesses: false,
            scratch_bytes: 0,
            scratch_arguments: None,
            constant_data: &[],
            address_high: None,
            float_mode: FloatMode::USUAL,
            debug: Debug::default(),
        }
    }
}

/// How a function is called. It runs in a wave32 whose scratch memory has been set up, and all its code
/// shares [`Options::address_high`].
#[derive(Clone, Copy, Debug)]
pub struct Convention {
    /// So many SGPRs, from s0 on, keep their values in every function.
    pub kept_sgprs: u32,
    /// If not, it is the first on the stack, and ends the wave.
    pub returns: bool,
    /// If it is known that the functions that it calls use no more, it saves VGPRs in those above.
    pub callee_vgprs: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct ScratchArguments {
    /// Two SGPRs with the ring's address. Only its low 48 bits count.
    pub ring: Argument,
    /// The SGPR in which the hardware gives the wave's byte offset into the ring.
    pub wave_offset: Argument,
}

/// Switches for finding faults in the compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Debug {
    /// Check the machine IR after every pass, as debug builds always do.
    pub validate: bool,
    /// Fill in [`Binary::disassembly`].
    pub disassemble: bool,
    /// Fill in [`Binary::machine_ir`].
    pub machine_ir: bool,
    /// Keep nothing in a register for longer than one instruction needs it.
    pub spill_all: bool,
    /// Wait for every memory operation as soon as it is issued.
    pub wait_always: bool,
    /// Make no VOPD instructions.
    pub no_pairs: bool,
    /// Write no `s_delay_alu`, and do not reorder arithmetic to need fewer.
    pub no_delay_hints: bool,
}

/// A compiled shader or part.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Binary {
    /// The instructions, the padding that prefetch needs, and the constant data.
    pub code: Vec<u32>,
    /// One past the highest VGPR that the code or its arguments use.
    pub vgprs: u32,
    /// [`Options::workgroup_size`], or as many lanes as there are registers for.
    pub max_workgroup_size: u32,
    /// A multiple of [`Processor::scratch_granule`].
    pub scratch_bytes_per_wave: u32,
    pub statistics: Statistics,
    pub residency: Residency,
    /// Empty unless the IR has sites.
    pub sites: Vec<SiteRun>,
    pub disassembly: Option<String>,
    /// The machine IR after each pass.
    pub machine_ir: Option<String>,
}

/// Figures that are counted as RADV counts those of the same names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub instructions: u32,
    pub code_bytes: u32,
    /// As allocated, so rounded up to the hardware's granule.
    pub vgprs: u32,
    pub sgprs: u32,
    pub spilled_vgprs: u32,
    pub spilled_sgprs: u32,
    pub subgroups_per_simd: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the back end has no code for `{0}`")]
    Unsupported(String),
    #[error("the shader needs scratch memory, but has no arguments for it")]
    NeedsScratch,
    #[error("the shader is too large: {0}")]
    TooLarge(&'static str),
    #[error("the shader is past the limit of {1} {0}")]
    Limit(&'static str, usize),
}
