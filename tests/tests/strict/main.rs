//! `strict` against whole Vulkan programs: it passes those that are right, and reports them once a
//! barrier, a flush or a wait is taken out.

mod barriers;
mod capture;
mod mutants;
mod steps;
mod unread;
