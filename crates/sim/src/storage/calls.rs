//! A node's side of the calls to its plugins.
//!
//! It makes one call at a time for each volume, finishes it even if the stream breaks, and refuses
//! one of an earlier term or generation than it has seen.

use std::collections::{BTreeMap, BTreeSet};

use decamp_control::volumes::Errand;
use decamp_model::{
    AllocId, ClaimCall, ClaimVerb, Duration, FaultKind, Index, NodeId, PluginAnswer, PluginReply,
    PluginRequest, VolumeKey,
};

use super::{Operation, fault};
use crate::Verdict;
use crate::clock::Timer;
use crate::network::StreamId;
use crate::script::node_id;
use crate::world::World;

const PLUGIN_WAIT: Duration = Duration::from_secs(120);

pub(crate) type CallId = u64;

#[derive(Default)]
pub(crate) struct Calls {
    sent: CallId,
    open: BTreeMap<CallId, Call>,
    newest: BTreeMap<NodeId, Newest>,
}

/// What an agent has seen since it started.
#[derive(Default)]
struct Newest {
    term: u64,
    generations: BTreeMap<VolumeKey, Index>,
}

#[derive(Clone)]
struct Call {
    to: NodeId,
    plugin: AllocId,
    term: u64,
    claim: ClaimCall,
    /// None for a deposed leader's, which arrives whatever has become of the stream.
    stream: Option<StreamId>,
    progress: Progress,
}

#[derive(Clone, PartialEq)]
enum Progress {
    Sent,
    Queued,
    Begun,
    Answered(PluginAnswer),
}

impl Calls {
    /// The node's agent has ended.
    pub fn forget(&mut self, node: NodeId) {
        self.open.retain(|_, call| call.to != node);
        self.newest.remove(&node);
    }

    /// Takes note of the call's term and generation, and says if either has been overtaken.
    fn is_outdated(&mut self, call: &Call) -> bool {
        let newest = self.newest.entry(call.to).or_default();
        let generation = newest.generations.entry(call.claim.volume.clone()).or_default();
        newest.term = newest.term.max(call.term);
        *generation = call.claim.generation.max(*generation);
        call.term < newest.term || call.claim.generation < *generation
    }

    fn advance(&mut self, id: CallId, progress: Progress) {
        self.open.entry(id).and_modify(|call| call.progress = progress);
    }
}

impl World {
    pub(super) fn send_call(
        &mut self,
        errand: &Errand,
        stream: Option<StreamId>,
        delay: Duration,
    ) -> CallId {
        let PluginRequest::Claim(claim) = errand.call.request.clone() else {
            panic!("the watcher makes calls only for claims");
        };
        let (to, plugin, term) = (errand.to, errand.call.alloc, errand.call.term);
        let call = Call { to, plugin, term, claim: *claim, stream, progress: Progress::Sent };
        self.calls.sent += 1;
        self.calls.open.insert(self.calls.sent, call);
        self.clock.after(delay, Timer::MoveCall(self.calls.sent));
        self.calls.sent
    }

    pub fn move_call(&mut self, id: CallId) -> Verdict {
        let Some(call) = self.calls.open.get(&id).cloned() else { return Ok(()) };
        let gets_through = call.stream.is_none_or(|stream| self.is_open(call.to, stream));
        match call.progress {
            Progress::Sent if gets_through => {
                self.calls.is_outdated(&call);
                self.calls.advance(id, Progress::Queued);
            }
            Progress::Queued => {}
            Progress::Begun => self.answer_call(id, fault(FaultKind::Unknown, "it timed out")),
            Progress::Answered(answer) if gets_through => {
                self.calls.open.remove(&id);
                self.take_answer(id, &answer);
            }
            Progress::Sent | Progress::Answered(_) => drop(self.calls.open.remove(&id)),
        }
        self.serve_calls(call.to)
    }

    /// Begins the calls whose turn has come.
    pub fn serve_calls(&mut self, node: NodeId) -> Verdict {
        let here = |progress: Progress| {
            self.calls.open.iter().filter(move |(_, it)| it.to == node && it.progress == progress)
        };
        let mut busy: BTreeSet<_> =
            here(Progress::Begun).map(|(_, it)| it.claim.volume.clone()).collect();
        let queued: Vec<_> = here(Progress::Queued).map(|(&id, call)| (id, call.clone())).collect();
        for (id, call) in queued {
            if !busy.contains(&call.claim.volume) {
                match self.begin_call(id, &call)? {
                    Some(answer) => self.answer_call(id, answer),
                    None => drop(busy.insert(call.claim.volume)),
                }
            }
        }
        Ok(())
    }

    /// Returns the answer, if there is one at once. Otherwise the call keeps its turn.
    fn begin_call(&mut self, id: CallId, call: &Call) -> Verdict<Option<PluginAnswer>> {
        // None of these says what became of an earlier attempt.
        let unknown = |message| Ok(Some(fault(FaultKind::Unknown, message)));
        let (verb, runs) = (call.claim.verb, &self.clients[&call.to].runs);
        if self.calls.is_outdated(call) {
            return unknown("a newer call has been seen");
        }
        if matches!(verb, ClaimVerb::Unpublish(of) if runs.get(&of).is_some_and(|it| !it.has_ended()))
        {
            return Ok(None);
        }
        if !self.is_plugin_running(call) {
            return unknown("the plugin is not running");
        }
        if !self.provider.traits.has(verb) {
            return Ok(Some(Ok(PluginReply::Done)));
        }
        let operation = Operation {
            place: (call.claim.volume.id.clone(), node_id(&call.claim.provider_node)),
            claim: call.claim.clone(),
            is_stray: call.term < self.log.term,
            course: self.provider.trouble.course(verb, &mut self.dice),
        };
        if let Some(pending) = self.provider.in_the_way_of(&operation) {
            self.checker.overlap(pending, &operation)?;
            return unknown("an operation is pending");
        }
        self.calls.advance(id, Progress::Begun);
        self.clock.after(PLUGIN_WAIT, Timer::MoveCall(id));
        self.clock.after(operation.course.length, Timer::FinishOperation(id));
        self.provider.pending.insert(id, operation);
        Ok(None)
    }

    pub fn finish_operation(&mut self, id: CallId) -> Verdict {
        let Some(operation) = self.provider.pending.remove(&id) else { return Ok(()) };
        self.checker.operation(&operation, self.log.state(), &self.clients, &self.provider)?;
        let mut answer = self.provider.carry_out(operation);
        self.checker.disks(&self.clients, &self.provider)?;

        let waiting = self.calls.open.get(&id).filter(|call| call.progress == Progress::Begun);
        let Some(call) = waiting else { return Ok(()) };
        if !self.is_plugin_running(call) {
            answer = fault(FaultKind::Unknown, "the plugin has gone");
        }
        let node = call.to;
        self.answer_call(id, answer);
        self.serve_calls(node)
    }

    fn is_plugin_running(&self, call: &Call) -> bool {
        self.clients[&call.to].runs.get(&call.plugin).is_some_and(|run| run.has_processes())
    }

    fn answer_call(&mut self, id: CallId, answer: PluginAnswer) {
        self.calls.advance(id, Progress::Answered(answer));
        self.soon(Timer::MoveCall(id));
    }
}
