//! The replicated log: entries in their real encoding, applied to several replicas.
//!
//! It stands in for Raft, and is the only part that knows how a command comes to be committed.

use decamp_model::{IdSource, Timestamp};
use decamp_state::{Changes, Command, EncodedCommand, Entry, Receipt, Refusal, State};

use crate::{Verdict, ensure};

pub type Tamper = fn(&mut Command);

pub(crate) struct Log {
    pub term: u64,
    state: State,
    followers: [State; 2],
    entries: u64,
    tamper: Option<Tamper>,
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
        Self { term: 0, state, followers, entries: 0, tamper }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Commits the commands as one entry, and checks that the replicas agree on it.
    pub fn commit<'a>(
        &mut self,
        at: Timestamp,
        commands: impl Iterator<Item = &'a Command>,
    ) -> Verdict<(Vec<Effect>, Changes)> {
        let entry = self.encode_and_decode(at, commands).map_err(|error| error.to_string())?;

        // The checker is shown the state between any two commands.
        let mut states = Vec::new();
        for length in 0..entry.commands.len() {
            let (mut state, commands) = (self.state.clone(), entry.commands[..length].to_vec());
            state.apply(self.term, Entry { at, ids: entry.ids.clone(), commands });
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
        Ok((effects.collect(), applied.changes))
    }

    fn encode_and_decode<'a>(
        &mut self,
        at: Timestamp,
        commands: impl Iterator<Item = &'a Command>,
    ) -> std::io::Result<Entry> {
        let encode = |command: &Command| {
            let mut command = command.clone();
            self.tamper.inspect(|tamper| tamper(&mut command));
            EncodedCommand::new(&command)
        };
        let encoded = commands.map(encode).collect::<Result<Vec<_>, _>>()?;
        self.entries += 1;
        let ids = IdSource::seeded(self.entries);
        Entry::decode(&Entry::encode(self.state.level(), at, &ids, &encoded)?)
    }

    /// Replaces a follower by what a snapshot holds, which rebuilds its indexes from nothing.
    pub fn rebuild_a_follower(&mut self) -> Verdict {
        let mut bytes = Vec::new();
        let read = self.state.write_to(&mut bytes).and_then(|()| State::read_from(&mut &bytes[..]));
        self.followers[0] = read.map_err(|error| format!("a snapshot is unreadable: {error}"))?;
        ensure!(self.followers[0] == self.state, "a snapshot does not rebuild the same state");
        Ok(())
    }

    /// The leader's place is taken by another replica, which may have come from a snapshot.
    pub fn elect(&mut self) {
        self.term += 1;
        std::mem::swap(&mut self.state, &mut self.followers[0]);
    }
}
