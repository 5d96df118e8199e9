//! The live summary of some drains: the nearest deadline, and a line for each job. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::SystemTime;

use decamp_api::monitor::{DrainEvent, DrainMessage, Progress};
use decamp_api::nodes::{DrainReport, Holdout, WaitingOn};

use crate::cli::format;

/// The summary has to fit on a screen to be redrawn.
const MOST_JOBS: usize = 12;

/// A namespace and an id.
type JobKey = (String, String);

#[derive(Default)]
pub struct Board {
    /// By node.
    drains: HashMap<String, Drain>,
    ended: BTreeMap<JobKey, HashSet<String>>,
}

#[derive(Default)]
struct Drain {
    progress: Progress,
    deadline: Option<SystemTime>,
    held: Vec<Holdout>,
}

impl Board {
    pub fn step(&mut self, node_id: &str, message: &DrainMessage) {
        let known = self.drains.entry(node_id.to_owned()).or_default();
        known.progress = message.progress;
        match &message.event {
            DrainEvent::InProgress { drain, .. } | DrainEvent::Updated { drain, .. } => {
                known.deadline = drain.force_deadline;
            }
            DrainEvent::StatusChanged { allocation, to, .. } if to.is_terminal() => {
                let job = (allocation.namespace.clone(), allocation.job_id.clone());
                self.ended.entry(job).or_default().insert(allocation.id.clone());
            }
            _ => {}
        }
    }

    pub fn report(&mut self, report: DrainReport) {
        self.drains.entry(report.node_id).or_default().held = report.allocations;
    }

    pub fn end(&mut self, node_id: &str) {
        if let Some(drain) = self.drains.get_mut(node_id) {
            *drain = Drain { progress: drain.progress, ..Drain::default() };
        }
    }

    /// How many allocations have stopped, and of how many.
    pub fn progress(&self) -> (usize, usize) {
        let all = || self.drains.values().map(|drain| drain.progress);
        (all().map(|it| it.stopped).sum(), all().map(|it| it.total).sum())
    }

    /// The first goes on the line of the bar. Jobs that need a person come next.
    pub fn lines(&self, now: SystemTime) -> Vec<String> {
        let deadline = self.drains.values().filter_map(|drain| drain.deadline).min();
        let mut lines = vec![match deadline.map(|at| at.duration_since(now)) {
            Some(Ok(left)) => format!(", {} to the deadline", format::rough(left)),
            Some(Err(_)) => ", past the deadline".to_owned(),
            None => String::new(),
        }];

        let mut jobs = BTreeMap::from_iter(self.ended.keys().map(|job| (job.clone(), Vec::new())));
        for held in self.drains.values().flat_map(|drain| &drain.held) {
            jobs.entry((held.namespace.clone(), held.job_id.clone())).or_default().push(held);
        }
        let mut jobs = Vec::from_iter(jobs);
        jobs.sort_by_key(|(_, held)| held.iter().map(|it| rank(it)).min().unwrap_or(u8::MAX));
        let hidden = jobs.split_off(jobs.len().min(MOST_JOBS));

        let width = jobs.iter().map(|((_, id), _)| id.chars().count()).max().unwrap_or(0);
        for (job, held) in &jobs {
            // One that has ended may still hold the drain, by its disk or its volume.
            let ended = self.ended.get(job).into_iter().flatten();
            let moved = ended.filter(|id| held.iter().all(|it| it.id != **id)).count();
            let main = held.iter().min_by_key(|it| (rank(it), &it.id));
            let rest = main.map(|it| format!(", waiting on {}", reason(it))).unwrap_or_default();
            lines.push(format!("  {:width$}  {moved}/{} moved{rest}", job.1, moved + held.len()));
        }
        if !hidden.is_empty() {
            lines.push(format!("  and {}", format::counted(hidden.len() as u64, "more job")));
        }
        lines
    }
}

pub fn group_of(held: &Holdout) -> (JobKey, String) {
    ((held.namespace.clone(), held.job_id.clone()), held.task_group.clone())
}

pub fn main_of_each_group(all: &[Holdout]) -> impl Iterator<Item = &Holdout> {
    let mut ranked = Vec::from_iter(all);
    ranked.sort_by_key(|held| rank(held));
    let mut seen = HashSet::new();
    ranked.into_iter().filter(move |held| seen.insert(group_of(held)))
}

pub fn reason(Holdout { waiting_on, detail, .. }: &Holdout) -> String {
    if detail.is_empty() { waiting_on.to_string() } else { format!("{waiting_on}: {detail}") }
}

/// The lower, the more it tells.
fn rank(held: &Holdout) -> u8 {
    match &held.waiting_on {
        reason if reason.needs_attention() => 0,
        WaitingOn::Stopping => 2,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_job_that_needs_a_person_comes_first_and_a_disk_in_transit_has_not_moved() {
        let held = |id, job, reason| json!({"ID": id, "JobID": job, "WaitingOn": reason});
        let allocations = [
            held("1", "db", "disk_copy"),
            held("2", "web", "stopping"),
            held("3", "web", "capacity"),
        ];
        let mut board = Board::default();
        board.report(
            serde_json::from_value(json!({"NodeID": "n", "Allocations": allocations})).unwrap(),
        );
        for (job, id) in [("db", "1"), ("web", "4"), ("api", "5")] {
            board.ended.entry((String::new(), job.into())).or_default().insert(id.into());
        }
        let now = SystemTime::UNIX_EPOCH;
        board.drains.get_mut("n").unwrap().deadline = Some(now + Duration::from_secs(90));
        assert_eq!(
            board.lines(now),
            [
                ", 1m30s to the deadline",
                "  web  1/3 moved, waiting on capacity",
                "  db   0/1 moved, waiting on disk_copy",
                "  api  1/1 moved",
            ]
        );
    }
}
