//! `ds_bvh_stack_rtn_b32`: a ray's stack of nodes, in a ring in LDS.
//!
//! It follows AMD's software model, `bvh_stack_dxr_prototype.hlsl` in GPURT. The address register has
//! the ring's first dword from bit 18 on, and below that the number of entries. A popped entry is
//! left invalid, so one that a later push overwrote is found missing.

use scoria_isa::Instruction;
use scoria_sim_lanes::{Lanes, lanes_of};

use super::shared::Share;
use crate::registers::Registers;

const NO_NODE: u32 = u32::MAX;
const EMPTY: u32 = u32::MAX - 1;
const BASE_SHIFT: u32 = 18;
const MOST_ENTRIES: u32 = (1 << BASE_SHIFT) - 1;
const STRIDE: u32 = 128;

/// Of four nodes, takes those after the one that was `last` visited, or all if that is no node. It
/// returns the first and pushes the others. With none, it pops.
pub(super) fn push_and_pop(
    share: &mut Share,
    instruction: &Instruction,
    offset: u16,
    registers: &mut Registers,
) {
    let ring = 8 << (offset >> 12 & 3);
    let (mut addresses, mut popped) = (*registers.vgpr(instruction.src[0], 0), Lanes::ZERO);
    for lane in lanes_of(registers.active) {
        let nodes = [0, 1, 2, 3].map(|index| registers.vgpr(instruction.src[2], index)[lane]);
        let first = match registers.vgpr(instruction.src[1], 0)[lane] {
            NO_NODE => 0,
            last => nodes.iter().rposition(|&node| node == last).map_or(4, |index| index + 1),
        };
        let (base, mut entries) = (addresses[lane] >> BASE_SHIFT, addresses[lane] & MOST_ENTRIES);
        let place = |entry: u32| 4 * base + entry % ring * STRIDE;
        for &node in nodes[first.max(1)..].iter().rev().filter(|&&node| node != NO_NODE) {
            share.write::<4>(place(entries), node.into());
            entries = MOST_ENTRIES.min(entries + 1);
        }
        popped[lane] = match nodes[0] {
            node if first == 0 && node != NO_NODE => node,
            _ if entries == 0 => EMPTY,
            _ => {
                entries -= 1;
                let node = share.read::<4>(place(entries));
                share.write::<4>(place(entries), NO_NODE.into());
                node as u32
            }
        };
        addresses[lane] = base << BASE_SHIFT | entries;
    }
    registers.set_vgpr(instruction.dst[1], 0, &addresses);
    registers.set_vgpr(instruction.dst[0], 0, &popped);
}
