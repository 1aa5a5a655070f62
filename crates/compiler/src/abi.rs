//! Which registers hold what when a shader, or a part of one, starts.

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    /// Scalar registers: one value for the whole wave.
    Sgpr,
    /// Vector registers: one value for each lane.
    Vgpr,
}

impl File {
    pub const ALL: [File; 2] = [File::Sgpr, File::Vgpr];
}

/// One entry of an [`ArgumentLayout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument(pub(crate) u32);

/// A run of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: File,
    pub first: u32,
    pub dwords: u32,
}

/// The registers that the hardware, or the part that ran before, has filled.
#[derive(Clone, Debug, Default)]
pub struct ArgumentLayout {
    locations: Vec<Location>,
    counts: [u32; 2],
}

impl ArgumentLayout {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument after the last register in use. It needs no alignment.
    pub fn add(&mut self, file: File, dwords: u32) -> Argument {
        self.place(file, self.count(file), dwords)
    }

    /// Adds an argument at a given register. Arguments may overlap.
    pub fn place(&mut self, file: File, first: u32, dwords: u32) -> Argument {
        self.counts[file as usize] = self.count(file).max(first + dwords);
        self.locations.push(Location { file, first, dwords });
        Argument(self.locations.len() as u32 - 1)
    }

    /// Passes over registers that are filled with something the shader does not read.
    pub fn skip(&mut self, file: File, dwords: u32) {
        self.counts[file as usize] += dwords;
    }

    /// One past the last register of `file` that is filled.
    pub fn count(&self, file: File) -> u32 {
        self.counts[file as usize]
    }

    pub fn get(&self, argument: Argument) -> Location {
        self.locations[argument.0 as usize]
    }
}
