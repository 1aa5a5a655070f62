//! The group of waves that a thread is running: who its lanes are, and which barriers they have passed.

use std::fmt;

use scoria_sim_events::{self as events, Invocations};
use scoria_sim_lanes::Lanes;

/// A workgroup has at most this many.
const MAX_WAVES: usize = 32;

#[derive(Clone, Copy, Debug)]
pub enum Invocation {
    OfWorkgroup { id: [u32; 3], size: [u16; 2], index: u16 },
    Pixel([u32; 2]),
    Vertex(u32),
}

impl Invocation {
    /// Whether both may be fragments of one pixel. A coarse one may stand for any of its quad.
    pub fn may_share_pixel(self, other: Invocation) -> bool {
        let (Invocation::Pixel(own), Invocation::Pixel(other)) = (self, other) else {
            return false;
        };
        own.map(|at| at / 2) == other.map(|at| at / 2)
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Invocation::OfWorkgroup { id: [x, y, z], size: [width, height], index } => {
                let (column, row) = (index % width, index / width);
                let (row, slice) = (row % height, row / height);
                write!(f, "invocation ({column}, {row}, {slice}) of workgroup ({x}, {y}, {z})")
            }
            Invocation::Pixel([x, y]) => write!(f, "the fragment at ({x}, {y})"),
            Invocation::Vertex(index) => write!(f, "vertex {index}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
enum Members {
    #[default]
    Unknown,
    Workgroup {
        id: [u32; 3],
        size: [u16; 2],
    },
    Pixels(Box<[Lanes; 2]>),
    Vertices(Vec<u32>),
}

/// Who the lanes of a group are.
#[derive(Clone, Debug, Default)]
pub struct Roster {
    members: Members,
    wave_lanes: usize,
}

impl Roster {
    pub fn is_workgroup(&self) -> bool {
        matches!(self.members, Members::Workgroup { .. })
    }

    #[inline]
    pub fn invocation(&self, wave: usize, lane: usize) -> Option<Invocation> {
        let index = wave * self.wave_lanes + lane;
        Some(match &self.members {
            Members::Unknown => return None,
            &Members::Workgroup { id, size } => {
                Invocation::OfWorkgroup { id, size, index: index as u16 }
            }
            Members::Pixels(positions) => {
                Invocation::Pixel([positions[0][lane], positions[1][lane]])
            }
            Members::Vertices(indices) => Invocation::Vertex(*indices.get(index)?),
        })
    }
}

/// When a wave does something. Time moves on at each barrier.
#[derive(Clone, Copy, Debug, Default)]
pub struct Turn {
    pub wave: usize,
    pub time: u32,
    /// The time after the group's last barrier, and after the last one that this wave's lanes met at.
    pub barrier: u32,
    pub meeting: u32,
}

#[derive(Default)]
pub struct Group {
    pub roster: Roster,
    /// The lanes that only help with derivatives.
    pub helpers: u64,
    pub shared_bytes: u64,
    pub turn: Turn,
    meetings: [u32; MAX_WAVES],
    /// The roster is that of the next group, which has not begun.
    is_announced: bool,
}

impl Group {
    pub fn announce(&mut self, invocations: Invocations) {
        (self.is_announced, self.helpers) = (true, 0);
        match (invocations, &mut self.roster.members) {
            (Invocations::Workgroup { id, size }, members) => {
                *members =
                    Members::Workgroup { id, size: [size[0], size[1]].map(|it| it.max(1) as u16) };
            }
            (Invocations::Pixels { positions, covered }, members) => {
                self.helpers = !covered;
                match members {
                    Members::Pixels(kept) => **kept = *positions,
                    _ => *members = Members::Pixels(Box::new(*positions)),
                }
            }
            (Invocations::Vertices(vertices), members) => {
                *members = Members::Vertices(vertices.iter().map(|vertex| vertex[0]).collect());
            }
        }
    }

    pub fn begin(&mut self, group: events::Group) {
        if !std::mem::take(&mut self.is_announced) {
            (self.roster.members, self.helpers) = (Members::Unknown, 0);
        }
        self.roster.wave_lanes = group.wave_size.lanes() as usize;
        self.shared_bytes = group.lds_bytes.into();
        self.turn = Turn::default();
        self.meetings[..group.waves.min(MAX_WAVES)].fill(0);
    }

    pub fn switch_to(&mut self, wave: usize) {
        let wave = wave % MAX_WAVES;
        self.turn = Turn { wave, meeting: self.meetings[wave], ..self.turn };
    }

    pub fn pass_barrier(&mut self) {
        self.turn.time += 1;
        self.turn.barrier = self.turn.time;
    }

    /// The lanes of the running wave have come to a barrier of their own.
    pub fn meet(&mut self) {
        self.turn.time += 1;
        self.turn.meeting = self.turn.time;
        self.meetings[self.turn.wave] = self.turn.time;
    }

    #[inline]
    pub fn invocation(&self, lane: usize) -> Option<Invocation> {
        self.roster.invocation(self.turn.wave, lane)
    }
}
