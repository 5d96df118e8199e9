//! Runs and plans as text.

use std::collections::HashMap;

use decamp_api::maintenance::{Run, RunNode, RunPlan, Stage};

use crate::cli::format::{self, Detail};
use crate::cli::output::Table;

/// What needs a person first, then what is under way, then the rest.
const BY_INTEREST: [Stage; 6] =
    [Stage::Failed, Stage::Returning, Stage::Working, Stage::Draining, Stage::Waiting, Stage::Done];
/// A frame's summary, its header, the count of hidden nodes, and the cursor's line.
const FRAME_MARGIN: usize = 4;
const SHORT: Detail = Detail { verbose: false };

pub fn runs(runs: &[Run]) -> Table {
    let mut table = Table::new(&["ID", "Status", "Done", "Started", "Detail"]);
    for run in runs {
        let done = format!("{}/{}", count(run, &Stage::Done), run.nodes.len());
        table.row(&[&run.id, &run.status, &done, &SHORT.ago(run.create_time), &run.detail]);
    }
    table
}

pub fn nodes<'a>(nodes: impl IntoIterator<Item = &'a RunNode>, detail: Detail) -> Table {
    let mut table = Table::new(&["Node ID", "Name", "Stage", "Job", "Detail"]);
    for node in nodes {
        let job = node.job_id.as_deref().unwrap_or_default();
        table.row(&[&detail.id(&node.node_id), &node.name, &node.stage, &job, &node.detail]);
    }
    table
}

pub fn plan(plan: &RunPlan) -> Table {
    let mut nodes = Vec::from_iter(&plan.nodes);
    nodes.sort_by_key(|node| (node.step == 0, node.step));
    let mut table = Table::new(&["Step", "Node ID", "Name", "Moves", "Outage", "Detail"]);
    for node in nodes {
        let step = if node.step == 0 { "never".to_owned() } else { node.step.to_string() };
        let outage = if node.outage { "yes" } else { "no" };
        let id = SHORT.id(&node.node_id);
        table.row(&[&step, &id, &node.name, &node.moves, &outage, &node.detail]);
    }
    table
}

/// Such as `1 draining, 7 waiting, 2 done`.
pub fn tally(run: &Run) -> String {
    let counts = BY_INTEREST.iter().map(|stage| (count(run, stage), stage));
    let parts = counts.filter(|&(count, _)| count > 0).map(|(n, stage)| format!("{n} {stage}"));
    Vec::from_iter(parts).join(", ")
}

/// The live table, for a terminal of `height` lines. The least interesting nodes give way.
pub fn frame(run: &Run, height: usize) -> Vec<String> {
    let mut shown = Vec::from_iter(&run.nodes);
    shown.sort_by_key(|node| BY_INTEREST.iter().position(|stage| *stage == node.stage));
    shown.truncate(height.saturating_sub(FRAME_MARGIN));
    let hidden = run.nodes.len() - shown.len();

    let mut lines = vec![tally(run)];
    lines.extend(nodes(shown, SHORT).lines());
    if hidden > 0 {
        lines.push(format!("and {}", format::counted(hidden as u64, "more node")));
    }
    lines
}

/// A line for each node that differs. Why a node waits its turn changes too often to be news.
pub fn changes(before: &[RunNode], after: &[RunNode]) -> Vec<String> {
    let before: HashMap<_, _> = before.iter().map(|node| (&node.node_id, node)).collect();
    let is_news = |node: &&RunNode| match (before.get(&node.node_id), &node.stage) {
        (None, stage) => *stage != Stage::Waiting,
        (Some(old), Stage::Waiting) => old.stage != Stage::Waiting,
        (Some(old), stage) => old.stage != *stage || old.detail != node.detail,
    };
    let mut changed = Vec::from_iter(after.iter().filter(is_news));
    // One node's end comes before the next one's start.
    changed.sort_by_key(|node| node.stage != Stage::Done);
    let line = |node: &RunNode| {
        let RunNode { name, node_id, stage, detail, .. } = node;
        explained(format!("Node {name:?} ({}) {stage}", SHORT.id(node_id)), detail)
    };
    changed.into_iter().map(line).collect()
}

/// Such as `Run "patch" is paused: the job failed on web-3`.
pub fn headline(run: &Run) -> String {
    explained(format!("Run {:?} is {}", run.id, run.status), &run.detail)
}

pub fn explained(fact: String, why: &str) -> String {
    if why.is_empty() { fact } else { format!("{fact}: {why}") }
}

fn count(run: &Run, stage: &Stage) -> usize {
    run.nodes.iter().filter(|node| node.stage == *stage).count()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run<'a>(stages: impl IntoIterator<Item = (&'a str, &'a str)>) -> Run {
        let nodes = stages.into_iter().enumerate().map(|(n, (stage, detail))| {
            let (id, name) = (n.to_string(), format!("n{n}"));
            json!({"NodeID": id, "Name": name, "Stage": stage, "Detail": detail})
        });
        serde_json::from_value(json!({"Nodes": Vec::from_iter(nodes)})).unwrap()
    }

    #[test]
    fn a_large_fleet_fits_the_terminal_with_its_busy_nodes_in_view() {
        let stages = (0..500).map(|n| match n {
            ..300 => ("done", ""),
            498 => ("draining", ""),
            499 => ("failed", "exit 1"),
            _ => ("waiting", ""),
        });
        let fleet = run(stages);
        let lines = frame(&fleet, 24);
        assert_eq!(lines.len(), 23);
        assert_eq!(lines[0], "1 failed, 1 draining, 198 waiting, 300 done");
        assert!(lines[2].contains("n499") && lines[3].contains("n498"), "{lines:#?}");
        assert_eq!(lines[22], "and 480 more nodes");
        assert_eq!(frame(&fleet, 0).last().unwrap(), "and 500 more nodes");
    }

    #[test]
    fn each_change_is_told_once_and_an_end_before_a_start() {
        let before = run([("waiting", ""), ("returning", ""), ("waiting", "a"), ("working", "a")]);
        let after = run([("draining", ""), ("done", ""), ("waiting", "b"), ("working", "b")]);
        assert_eq!(
            changes(&before.nodes, &after.nodes),
            [r#"Node "n1" (1) done"#, r#"Node "n0" (0) draining"#, r#"Node "n3" (3) working: b"#]
        );
        assert!(changes(&after.nodes, &after.nodes).is_empty());
        assert_eq!(changes(&[], &before.nodes).len(), 2);
    }
}
