//! What happened, in lines for people. It names no id, so that it changes only with behaviour.

use std::collections::BTreeSet;

use decamp_model::{
    AllocId, Allocation, Deployment, LiveHealth, Maintenance, Node, NodeId, Timestamp, Volume,
};
use decamp_state::{Command, Decision, Refusal, State};

use crate::clock::START;
use crate::log::Effect;

pub(crate) struct Transcript {
    text: String,
    detail: Detail,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    Nothing,
    /// The script's lines and their answers.
    Script,
    Events,
    /// Live health and stale decisions too.
    Everything,
}

impl Transcript {
    pub fn none() -> Self {
        Self { text: String::new(), detail: Detail::Nothing }
    }

    /// Leaves out the events of setting up, until [`Self::show_events`].
    pub fn of_scenario() -> Self {
        Self { detail: Detail::Script, ..Self::none() }
    }

    pub fn full() -> Self {
        Self { detail: Detail::Everything, ..Self::none() }
    }

    pub fn show_events(&mut self) {
        self.detail = Detail::Events;
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn line(&mut self, line: &str) {
        if self.detail >= Detail::Script {
            self.text.extend([line, "\n"]);
        }
    }

    pub fn event(&mut self, now: Timestamp, event: impl FnOnce() -> String) {
        if self.detail >= Detail::Events {
            let seconds = (now - START).to_std().as_secs_f64();
            self.line(&format!("{seconds:7.1}s  {}", event()));
        }
    }

    pub fn health(&mut self, now: Timestamp, state: &State, alloc: AllocId, health: LiveHealth) {
        if let Some(alloc) = state.alloc(alloc).filter(|_| self.detail == Detail::Everything) {
            self.event(now, || format!("({} is {health:?})", label(state, alloc)));
        }
    }

    pub fn effect(&mut self, now: Timestamp, command: &Command, effect: &Effect) {
        if self.detail < Detail::Events {
            return;
        }
        let Effect { before, after, result } = effect;
        let mut events = Vec::new();
        match (result, command) {
            (Err(Refusal::Stale), _) if self.detail < Detail::Everything => {}
            (Err(_), Command::Decide { decision: Decision::Step(step), .. }) => {
                events.push(format!("(a step of {} is stale)", step.job.id));
            }
            (Err(refusal), _) => events.push(format!("refused: {refusal}")),
            (Ok(_), _) => {}
        }
        for node in after.nodes(..) {
            let (was, is) = (before.node(node.id).map(|old| of_node(old)), of_node(node));
            events.extend((was.as_ref() != Some(&is)).then_some(is));
        }
        for run in after.maintenance_runs() {
            let was = before.maintenance(&run.id).map(|old| of_run(old)).unwrap_or_default();
            events.extend(of_run(run).into_iter().filter(|line| !was.contains(line)));
        }
        for new in after.deployments(..) {
            let was = before.deployment(new.id).map(|old| of_deployment(before, old));
            let is = of_deployment(after, new);
            events.extend((was.as_ref() != Some(&is)).then_some(is));
        }
        for new in after.volumes(..).filter(|volume| volume.modify_index > before.index()) {
            let Some(old) = before.volume(&new.spec.key) else { continue };
            for &node in BTreeSet::from_iter(old.attachments.keys().chain(new.attachments.keys())) {
                let (was, is) = (of_attachment(before, old, node), of_attachment(after, new, node));
                let attachment = new.attachments.get(&node).or(old.attachments.get(&node));
                let changed = attachment.filter(|_| was != is).map(|it| &it.provider_node);
                events
                    .extend(changed.map(|on| format!("volume {} on {on}: {is}", new.spec.key.id)));
            }
        }
        let mut allocs: Vec<_> =
            after.allocs(..).filter(|alloc| alloc.modify_index > before.index()).collect();
        allocs.sort_by_key(|it| (it.create_index, it.name(), &it.node_name));
        for alloc in allocs {
            let news = of_alloc(after, before.alloc(alloc.id).map(|old| &**old), alloc).join(", ");
            events.extend((!news.is_empty()).then(|| format!("{}: {news}", label(after, alloc))));
        }
        events.into_iter().for_each(|event| self.event(now, || event));
    }
}

/// As `web[0] v1 on n2`, with the group's name where the job has several.
pub(crate) fn label(state: &State, alloc: &Allocation) -> String {
    let version = state.spec(alloc.spec).map_or(0, |version| version.number);
    format!("{} v{version} on {}", alloc.name().replace(".g[", "["), alloc.node_name)
}

fn of_node(node: &Node) -> String {
    let drain = match node.last_drain.as_ref().map(|last| last.outcome) {
        None => String::new(),
        Some(None) => ", draining".to_owned(),
        Some(Some(outcome)) => format!(", last drain {outcome:?}"),
    };
    format!("{}: {:?}, {:?}{drain}", node.profile.name, node.status, node.eligibility)
}

fn of_run(run: &Maintenance) -> Vec<String> {
    let visits = run.visits.values().map(|it| (format!("{} {:?}", it.name, it.stage), &it.detail));
    let parts = visits.chain([(run.status.name().to_owned(), &run.detail)]);
    let line =
        |(what, detail)| format!("maintenance {}: {what} ({detail})", run.id).replace(" ()", "");
    parts.map(line).collect()
}

fn of_deployment(state: &State, deployment: &Deployment) -> String {
    let version = state.spec(deployment.spec).map_or(0, |version| version.number);
    let canaries = if deployment.needs_promotion() { ", unpromoted" } else { "" };
    format!("deployment of {} v{version}: {:?}{canaries}", deployment.job.id, deployment.status)
}

fn of_attachment(state: &State, volume: &Volume, node: NodeId) -> String {
    let Some(it) = volume.attachments.get(&node) else { return "released".to_owned() };
    let mut claims = Vec::from_iter(it.claims.iter().map(|(&id, claim)| {
        let name = state.alloc(id).map_or("another".to_owned(), |alloc| alloc.name());
        format!(", {} {:?}", name.replace(".g[", "["), claim.stage)
    }));
    claims.sort();
    let fenced = if it.fenced { ", fenced" } else { "" };
    let failure = it.failure.as_ref().map(|it| format!("; {} ({})", it.message, it.attempts));
    format!("{:?}{}{fenced}{}", it.stage, claims.concat(), failure.unwrap_or_default())
}

fn of_alloc(state: &State, old: Option<&Allocation>, new: &Allocation) -> Vec<String> {
    let Some(old) = old else {
        let previous = new.previous.and_then(|id| state.alloc(id));
        let news = [
            Some(if new.canary { "placed as a canary" } else { "placed" }.to_owned()),
            new.spare_for
                .and_then(|id| state.alloc(id))
                .map(|it| format!("a spare for the one on {}", it.node_name)),
            previous.map(|previous| format!("follows the one on {}", previous.node_name)),
            (!new.awaits.is_empty()).then(|| {
                let others = new
                    .awaits
                    .iter()
                    .filter_map(|&id| state.alloc(id))
                    .filter(|it| it.job != new.job);
                match Vec::from_iter(others.map(|it| it.name().replace(".g[", "["))).join(" and ") {
                    names if names.is_empty() => "waits for it".to_owned(),
                    names => format!("waits for {names}"),
                }
            }),
            new.inherits.as_ref().map(|_| "inherits a disk".to_owned()),
        ];
        return news.into_iter().flatten().collect();
    };
    let verdict = new.verdict.filter(|_| old.verdict != new.verdict);
    let failure = |alloc: &Allocation| alloc.inherits.as_ref()?.failure.clone();
    let news = [
        (old.spare_for != new.spare_for).then(|| "takes over".to_owned()),
        failure(new).filter(|_| failure(old).is_none()).map(|it| format!("no copy yet ({it})")),
        (old.inherits.is_some() && new.inherits.is_none()).then(|| "awaits no disk".to_owned()),
        (old.spec != new.spec).then(|| "updated in place".to_owned()),
        new.stop.filter(|_| old.stop.is_none()).map(|reason| format!("stop ({reason:?})")),
        (old.status != new.status).then(|| format!("{:?}", new.status).to_lowercase()),
        verdict.map(|it| if it.healthy { "healthy" } else { "unhealthy" }.to_owned()),
    ];
    news.into_iter().flatten().collect()
}
