//! Which findings become reports, and which of those lose the device.

use std::sync::atomic::Ordering;

use scoria_sim_mem::Fault;

use super::State;
use crate::actor::Actor;
use crate::finding::Finding;
use crate::wording::{self, Terms};
use crate::{Entry, Report};

impl State {
    pub(super) fn is_new(&mut self, finding: &Finding) -> bool {
        !self.policy.allowed.contains(finding.kind.rule())
            && self.reported.insert(finding.identity())
    }

    /// A finding in the present operation waits for its end, when its packet is known.
    pub fn find(&mut self, queue: usize, finding: Finding) {
        if self.is_new(&finding) {
            self.queues[queue].findings.push(finding);
        }
    }

    pub(super) fn report_if_new(&mut self, finding: Finding) {
        if self.is_new(&finding) {
            self.report(finding);
        }
    }

    pub(super) fn report(&mut self, finding: Finding) {
        let terms = Terms { layout: &self.layout, queue_name: &|queue| &self.queues[queue].name };
        let report = Report {
            loses_device: !self.policy.continues,
            ..wording::of_finding(&finding, &terms)
        };
        self.publish_report(finding.party.actor.moment.queue, report);
        if !self.policy.continues {
            // libdrm gives all of a process's devices one node, and the same bug must lose the next.
            self.reported.clear();
        }
    }

    /// A rule for drivers is broken, which ends the device.
    pub fn refuse(&mut self, queue: usize, actor: &Actor, rule: &'static str, message: &str) {
        self.fail(queue, &wording::locate(Fault::strict(rule, message), actor));
    }

    pub fn fail(&mut self, queue: usize, fault: &Fault) {
        // They may well explain the fault.
        std::mem::take(&mut self.queues[queue].findings).into_iter().for_each(|it| self.report(it));
        let site = fault.instruction().and_then(|address| self.sites.at(address));
        let command = self.queues[queue].command.as_deref();
        let report = wording::of_fault(fault, site.as_deref(), command, &self.layout.names);
        self.publish_report(queue, report);
    }

    /// A lost device says no more.
    fn publish_report(&mut self, queue: usize, report: Report) {
        if !self.queues[queue].is_guilty.fetch_or(report.loses_device, Ordering::AcqRel) {
            if report.loses_device {
                self.last_loss = Some((std::time::Instant::now(), report.to_string()));
            }
            (self.tell)(&Entry::Report(report));
        }
    }
}
