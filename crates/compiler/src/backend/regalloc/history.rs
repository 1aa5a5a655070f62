//! Where the temporaries that live across blocks were at earlier points of the sweep.
//!
//! Few of them ever move, so only moves are recorded, and an edge need look only at what has moved
//! between its two ends. *Time* is the number of moves so far.

use rustc_hash::FxHashMap;

use super::super::liveness::End;
use super::super::mir::{Reg, Temp};

/// Past so many moves, it is quicker to look at every live temporary.
const FEW_MOVES: usize = 256;

#[derive(Default)]
pub(super) struct History {
    moved: Vec<Temp>,
    /// For each temporary that has moved: when, and from where.
    departures: FxHashMap<usize, Vec<(usize, Reg)>>,
    /// The time at the entry and at the exit of each block so far.
    times: Vec<usize>,
}

impl History {
    pub fn note_move(&mut self, temp: Temp, from: Reg) {
        self.departures.entry(temp.index()).or_default().push((self.moved.len(), from));
        self.moved.push(temp);
    }

    /// Notes that the sweep has come to the next entry or exit.
    pub fn note_end(&mut self) {
        self.times.push(self.moved.len());
    }

    pub fn time(&self, block: usize, end: End) -> usize {
        self.times[2 * block + end as usize]
    }

    pub fn now(&self) -> usize {
        self.moved.len()
    }

    /// Where `temp` was at some `time`, given where each temporary was last.
    pub fn place(&self, temp: Temp, time: usize, places: &[Reg]) -> Reg {
        let departures = self.departures.get(&temp.index()).map_or(&[][..], Vec::as_slice);
        let next = departures.get(departures.partition_point(|departure| departure.0 < time));
        next.map_or(places[temp.index()], |departure| departure.1)
    }

    /// What moved between two times, in either order, unless that is a long list. One may come twice.
    pub fn few_moves(&self, a: usize, b: usize) -> Option<&[Temp]> {
        Some(&self.moved[a.min(b)..a.max(b)]).filter(|moved| moved.len() <= FEW_MOVES)
    }
}
