//! The optimisations that the builder cannot do as it goes, and their fixed order.

mod arrays;
mod counters;
mod dead_code;
mod flatten;
mod hoist;
mod invariance;
mod promote;
mod speculation;
mod unroll;
mod vectorize;

pub use counters::drop_unreachable_counts;
pub use dead_code::remove_dead_code;
pub use flatten::flatten_ifs;
pub use hoist::hoist_loads;
pub use unroll::unroll_loops;
pub use vectorize::vectorize_memory;

use crate::{Shader, validate};
use promote::{DynamicArrays, promote};

/// A pass returns whether it changed anything.
type Pass = fn(&mut Shader) -> bool;

/// Conditions are flattened before unrolling, which lets a loop test such as `i < 4 && more` be counted,
/// and after it, when array accesses have become arithmetic.
const PASSES: [(&str, Pass); 9] = [
    ("promote", |shader| promote(shader, DynamicArrays::Keep)),
    ("counters", drop_unreachable_counts),
    ("flatten", flatten_ifs),
    ("unroll", unroll_loops),
    ("lower arrays", |shader| {
        !shader.body.locals.is_empty() && promote(shader, DynamicArrays::Lower)
    }),
    ("hoist", hoist_loads),
    ("flatten again", flatten_ifs),
    ("vectorize", vectorize_memory),
    ("invariance", invariance::spread_invariance),
];

/// Brings a shader from a front end or a builder into the shape that the crate's documentation describes.
pub fn optimize(shader: &mut Shader) {
    for (name, pass) in PASSES {
        if !pass(shader) {
            continue;
        }
        remove_dead_code(shader);
        if cfg!(debug_assertions) {
            validate(shader).unwrap_or_else(|error| panic!("after {name}: {error}"));
        }
    }
}
