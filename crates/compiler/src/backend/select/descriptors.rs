//! Descriptors, which an instruction reads from SGPRs although lanes may ask for different ones.
//!
//! A *waterfall* loop then serves the lanes that agree with the first, until none is left. It
//! compares the index that picked the descriptors, and loads them again on the scalar unit; the
//! vector loads that gave each lane its own copy are left for dead-code removal.

use scoria_ir::{Access, Op as IrOp, Value, Values};
use smallvec::SmallVec;

use super::super::mir::Operand;
use super::divergence::Class;
use super::memory::suits_scalar_unit;
use super::{Dwords, Selector};
use crate::amd::Intrinsic;

/// How many instructions may lie between an index and its descriptor.
const MAX_DEPTH: u32 = 8;

/// How some descriptors follow from what differs between lanes.
#[derive(Default)]
struct Derivation {
    /// Lanes that agree on these agree on the descriptors.
    keys: Values,
    /// The instructions in between, operands first.
    steps: Values,
}

impl Selector<'_> {
    /// Runs `access` with the descriptors in SGPRs: once, or once for each that some lane has.
    pub(super) fn with_descriptors(
        &mut self,
        descriptors: [Value; 2],
        promise: Access,
        access: impl FnOnce(&mut Self, [Operand; 2]) -> Dwords,
    ) -> Dwords {
        let access = |this: &mut Self| {
            let tuples = descriptors.map(|value| {
                value.get().map_or(Operand::UNDEFINED, |value| this.scalar_tuple(value))
            });
            access(this, tuples)
        };
        let mut derivation = Derivation::default();
        if promise.contains(Access::NON_UNIFORM) {
            descriptors.iter().for_each(|&value| self.derive(value, false, 0, &mut derivation));
        }
        let Derivation { keys, steps } = derivation;
        let dwords: Dwords = keys.iter().flat_map(|&key| self.dwords(key)).copied().collect();
        if !dwords.iter().any(|dword| dword.is_vgpr()) {
            return access(self);
        }

        let per_lane: SmallVec<[_; 8]> =
            keys.iter().chain(&steps).map(|&value| (value, self.pair(value))).collect();
        let result = self.waterfall(&dwords, |this, mut scalars| {
            for &key in &keys {
                let own = scalars.split_off(..this.dwords(key).len());
                this.set_dwords(key, own.expect("each key has its dwords"));
            }
            for &step in &steps {
                this.classes[step.index()] = Class::Scalar;
                this.instruction(step).expect("it has been selected before");
            }
            access(this)
        });
        for (value, operands) in per_lane {
            self.values[value.index()] = operands;
            self.classes[value.index()] = Class::Divergent;
            self.tuples.remove(&value);
        }
        result
    }

    /// Follows a descriptor, or with `is_offset` its place in a table, back to its keys. An offset is
    /// followed only through what keeps different indices apart, or the loop would run more often.
    fn derive(&self, value: Value, is_offset: bool, depth: u32, found: &mut Derivation) {
        if !self.is_divergent(value) || found.keys.contains(&value) || found.steps.contains(&value)
        {
            return;
        }
        let (inst, args) = (&self.body[value], self.body.args(value));
        let is_load = Intrinsic::of(inst) == Some(Intrinsic::Fetch);
        let is_step = match inst.op {
            IrOp::IAdd | IrOp::IMul | IrOp::Shl => {
                is_offset && self.body.as_const(args[1]).is_some()
            }
            IrOp::Vector | IrOp::Extract | IrOp::And => !is_offset,
            _ => {
                !is_offset
                    && is_load
                    && suits_scalar_unit(self.body, value)
                    && !self.is_divergent(args[0])
            }
        };
        if !is_step || depth == MAX_DEPTH {
            return found.keys.push(value);
        }
        args.iter().for_each(|&arg| self.derive(arg, is_offset || is_load, depth + 1, found));
        found.steps.push(value);
    }
}
