//! The replicated log: entries in their real encoding, applied to several replicas.
//!
//! It is the only part that knows how a command comes to be committed: at once, or by real Rafts,
//! whose state must then equal its own.

use decamp_model::{IdSource, Timestamp};
use decamp_state::{Changes, Command, EncodedCommand, Entry, Receipt, Refusal, State};

use crate::raft::{Fate, Servers};
use crate::{Verdict, ensure};

pub type Tamper = fn(&mut Command);

pub(crate) struct Log {
    pub term: u64,
    state: State,
    followers: [State; 2],
    entries: u64,
    tamper: Option<Tamper>,
    pub servers: Option<Servers>,
}

/// What came of an entry.
#[derive(Default)]
pub(crate) struct Commit {
    /// One for each command, or none if the entry was lost.
    pub effects: Vec<Effect>,
    pub changes: Changes,
    /// Whether its proposer has lost the lead.
    pub deposed: bool,
}

/// What one command did.
pub(crate) struct Effect {
    pub before: State,
    pub after: State,
    pub result: Result<Receipt, Refusal>,
}

impl Log {
    pub fn new(tamper: Option<Tamper>) -> Self {
        let (state, followers) = Default::default();
        Self { term: 0, state, followers, entries: 0, tamper, servers: None }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Commits the commands as one entry, and checks that the replicas agree on it.
    pub fn commit<'a>(
        &mut self,
        at: Timestamp,
        commands: impl Iterator<Item = &'a Command>,
    ) -> Verdict<Commit> {
        let bytes = self.encode(at, commands).map_err(|error| error.to_string())?;
        let entry = Entry::decode(&bytes).map_err(|error| error.to_string())?;
        let Some(servers) = &mut self.servers else { return self.apply(entry) };

        let Fate { term, acknowledged, state } = servers.replicate(bytes)?;
        let deposed = std::mem::replace(&mut self.term, term) != term || !acknowledged;
        let is_lost = !acknowledged && state == self.state;
        let commit = if is_lost { Commit::default() } else { self.apply(entry)? };
        ensure!(state == self.state, "Raft lost an acknowledged entry, or applied another");
        Ok(Commit { deposed, ..commit })
    }

    fn apply(&mut self, entry: Entry) -> Verdict<Commit> {
        // The checker is shown the state between any two commands.
        let mut states = Vec::new();
        for length in 0..entry.commands.len() {
            let (mut state, commands) = (self.state.clone(), entry.commands[..length].to_vec());
            state.apply(self.term, Entry { at: entry.at, ids: entry.ids.clone(), commands });
            states.push(state);
        }
        let applied = self.state.apply(self.term, entry.clone());
        states.push(self.state.clone());

        for follower in &mut self.followers {
            let theirs = follower.apply(self.term, entry.clone());
            let same_outcome = theirs.results == applied.results;
            ensure!(same_outcome && *follower == self.state, "replicas differ after {entry:?}");
        }
        let effects = states.windows(2).zip(applied.results).map(|(pair, result)| Effect {
            before: pair[0].clone(),
            after: pair[1].clone(),
            result,
        });
        Ok(Commit { effects: effects.collect(), changes: applied.changes, deposed: false })
    }

    fn encode<'a>(
        &mut self,
        at: Timestamp,
        commands: impl Iterator<Item = &'a Command>,
    ) -> std::io::Result<Vec<u8>> {
        let encode = |command: &Command| {
            let mut command = command.clone();
            self.tamper.inspect(|tamper| tamper(&mut command));
            EncodedCommand::new(&command)
        };
        let encoded = commands.map(encode).collect::<Result<Vec<_>, _>>()?;
        self.entries += 1;
        let ids = IdSource::seeded(self.entries);
        Entry::encode(self.state.level(), at, &ids, &encoded)
    }

    /// Replaces a follower by what a snapshot holds, which rebuilds its indexes from nothing.
    pub fn rebuild_a_follower(&mut self) -> Verdict {
        let mut bytes = Vec::new();
        let read = self.state.write_to(&mut bytes).and_then(|()| State::read_from(&mut &bytes[..]));
        self.followers[0] = read.map_err(|error| format!("a snapshot is unreadable: {error}"))?;
        ensure!(self.followers[0] == self.state, "a snapshot does not rebuild the same state");
        self.servers.as_mut().map_or(Ok(()), |servers| servers.converge_on(&self.state))
    }

    /// The leader's place is taken by another replica, which may have come from a snapshot.
    pub fn elect(&mut self) -> Verdict {
        self.term = self.servers.as_mut().map_or(Ok(self.term + 1), Servers::elect)?;
        std::mem::swap(&mut self.state, &mut self.followers[0]);
        Ok(())
    }
}
