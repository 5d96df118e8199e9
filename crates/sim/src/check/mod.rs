//! The rules, as users are promised them.
//!
//! They are judged from the records before and after a command, and from what really runs on the
//! machines. Nothing here takes a decider's word.

mod budget;
mod canaries;
mod disks;
mod drains;
mod explanations;
mod maintenance;
mod pairs;
mod plugins;
mod preemption;
mod rest;
mod room;
mod slots;
mod volumes;

use std::collections::BTreeMap;

use decamp_control::HealthTable;
use decamp_model::{AllocId, Allocation, ClientStatus, NodeId, Timestamp};
use decamp_state::{Command, State};

use self::budget::Budgets;
use self::disks::Heritage;
use self::drains::Returns;
pub(crate) use self::explanations::check_explanations;
use self::maintenance::Visits;
pub(crate) use self::pairs::check_pairs;
pub(crate) use self::rest::at_rest;
use self::slots::Slots;
use self::volumes::WriteOffs;
use crate::client::Client;
use crate::log::Effect;
use crate::storage::Provider;
use crate::{Verdict, ensure};

type Clients = BTreeMap<NodeId, Client>;

#[derive(Default)]
pub(crate) struct Checker {
    budgets: Budgets,
    heritage: Heritage,
    returns: Returns,
    slots: Slots,
    visits: Visits,
    write_offs: WriteOffs,
}

/// What the leader had been told, and what its clock said, when it decided.
pub(crate) struct Knowledge {
    pub state: State,
    pub health: HealthTable,
    pub now: Timestamp,
}

/// What an accepted command did to allocations.
struct Change<'a> {
    before: &'a State,
    after: &'a State,
    placed: Vec<&'a Allocation>,
    /// Those that were wanted, and have been told to stop.
    stopped: Vec<&'a Allocation>,
    /// Those that have ended.
    ended: Vec<&'a Allocation>,
}

impl Checker {
    pub fn command(
        &mut self,
        command: &Command,
        Effect { before, after, result }: &Effect,
        knowledge: Option<&Knowledge>,
        clients: &Clients,
        provider: &Provider,
    ) -> Verdict {
        if let Err(refusal) = result {
            ensure!(before == after, "a command was refused ({refusal}), but changed the state");
            return Ok(());
        }
        let change = Change::between(before, after)?;
        self.budgets.note(command, after);
        self.write_offs.note(after);
        if let Some(knowledge) = knowledge {
            plugins::check_stops(&change, knowledge)?;
            drains::check_stops(&change, knowledge)?;
            self.budgets.check(&change, knowledge)?;
        }
        drains::check_nodes(&change, command, clients)?;
        volumes::check_finished_drain(&change, command, provider)?;
        self.returns.check(&change, command)?;
        self.slots.check(&change)?;
        self.heritage.check(&change)?;
        self.visits.check(&change, clients)?;
        pairs::check_spares(&change)?;
        canaries::check(&change)?;
        preemption::check(&change, knowledge)?;
        change.placed.iter().try_for_each(|alloc| room::check_placement(&change, alloc, knowledge))
    }

    /// A node has made a whole copy of the disk of `source`.
    pub fn copied(&mut self, source: AllocId) {
        self.heritage.copied(source);
    }

    /// The tasks of `alloc` have just started.
    pub fn start(
        &mut self,
        alloc: AllocId,
        state: &State,
        clients: &Clients,
        provider: &Provider,
    ) -> Verdict {
        self.disks(clients, provider)?;
        self.heritage.ran(alloc);
        // A node that was given up for lost runs what it likes until it is heard again.
        let on_record = |id| state.alloc(id).filter(|alloc| alloc.status != ClientStatus::Lost);
        let Some(alloc) = on_record(alloc) else { return Ok(()) };
        let runs = clients.values().flat_map(|client| &client.runs);
        let running = runs.filter(|(_, run)| run.has_processes());
        let running: Vec<_> = running.filter_map(|(&id, _)| Some(&**on_record(id)?)).collect();
        volumes::check_start(alloc, provider)?;
        self.heritage.check_start(alloc, clients)?;
        self.slots.check_start(state, alloc, &running)?;
        room::check_running(&clients[&alloc.node].profile, alloc.node, &running)
    }
}

impl<'a> Change<'a> {
    fn between(before: &'a State, after: &'a State) -> Verdict<Self> {
        let (placed, stopped, ended) = Default::default();
        let mut change = Self { before, after, placed, stopped, ended };
        for new in after.allocs(..).filter(|alloc| alloc.modify_index == after.index()) {
            let Some(old) = before.alloc(new.id) else {
                change.placed.push(new);
                continue;
            };
            let stays_ended = old.is_live() || old.status == new.status;
            let stays_stopped = old.stop.is_none() || old.stop == new.stop;
            ensure!(stays_ended && stays_stopped, "the end of {} was rewritten", new.name());
            change.stopped.extend((old.is_wanted() && new.stop.is_some()).then_some(&**new));
            change.ended.extend((old.is_live() && !new.is_live()).then_some(&**new));
        }
        Ok(change)
    }
}
