//! `strict` against whole Vulkan programs: it passes those that are right, and reports them once a
//! barrier, a flush or a wait is taken out.

mod barriers;
mod capture;
mod listing;
mod meshes;
mod mutants;
mod pixels;
mod rules;
mod specimens;
mod steps;
mod unread;

use scoria_tests::{Driver, Setup};

const NAVI31: &[(&str, &str)] = &[("SCORIA_SIM", "navi31,strict")];
const STRIX1: &[(&str, &str)] = &[("SCORIA_SIM", "strix1,strict")];

const BOTH_GENERATIONS: &[Setup] = &[
    Setup(Driver::NewRadv, &[]),
    Setup(Driver::NewRadv, NAVI31),
    Setup(Driver::Scoria, &[]),
    Setup(Driver::Scoria, NAVI31),
];
