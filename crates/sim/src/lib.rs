//! A whole cluster in one thread: the real state machine and deciders, with a model of the log, the
//! network, the clients and a storage provider, under a clock that only events move.
//!
//! Invariant: a seed or a script fixes everything that happens, so every failure can be replayed.
//!
//! Scenarios and random runs speak the same small language (see `script`). The rules in `check` are
//! applied after every command, and are written from the promises made to users: they share no
//! code with the deciders.

mod check;
mod client;
mod clock;
mod dice;
mod disks;
mod draw;
mod leader;
mod log;
mod maintenance;
mod network;
mod raft;
mod script;
mod settle;
mod storage;
mod transcript;
mod world;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::dice::Dice;
pub use crate::log::Tamper;
use crate::transcript::Transcript;
use crate::world::World;

/// A broken rule, or a mistake in a script.
type Verdict<T = ()> = Result<T, String>;

/// Returns the message as an error unless the condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        if let false = $holds {
            return Err(format!($($message)+));
        }
    };
}
use ensure;

/// How to run a simulation.
#[derive(Clone, Copy, Default)]
pub struct Sim {
    /// Keep a transcript of a random run too.
    pub trace: bool,
    /// Send the entries of a random run through real Rafts.
    pub raft: bool,
    /// Corrupts commands on their way into the log, to show that the checker notices.
    pub tamper: Option<Tamper>,
}

pub struct Failure {
    pub cause: String,
    /// The seed that replays it. Scripts and runs on Raft have none, and keep their transcript.
    pub seed: Option<u64>,
    pub transcript: String,
}

impl Sim {
    /// Draws work and faults from `seed`, then ends the faults and demands that everything settles.
    pub fn run(self, seed: u64) -> Result<String, Failure> {
        let Self { trace, raft, .. } = self;
        let transcript = if trace || raft { Transcript::full() } else { Transcript::none() };
        let world = World::new(Dice::seeded(seed), transcript, self.tamper);
        conduct(world, (!raft).then_some(seed), |world| {
            world.transcript.line(&format!("# seed {seed}"));
            world.log.servers = raft.then(|| raft::Servers::start(seed)).transpose()?;
            draw::wreak_havoc(world)?;
            world.settle()?;
            draw::encore(world)
        })
    }

    /// Plays a scenario at a steady pace, and returns its transcript.
    pub fn play(self, script: &str) -> Result<String, Failure> {
        let world = World::new(Dice::steady(), Transcript::of_scenario(), self.tamper);
        conduct(world, None, |world| world.play(script))
    }
}

fn conduct(
    mut world: World,
    seed: Option<u64>,
    run: impl FnOnce(&mut World) -> Verdict,
) -> Result<String, Failure> {
    let outcome = catch_unwind(AssertUnwindSafe(|| run(&mut world)));
    let transcript = world.transcript.into_text();
    match outcome.unwrap_or_else(|_| Err("a panic".to_owned())) {
        Ok(()) => Ok(transcript),
        Err(cause) => Err(Failure { cause, seed, transcript }),
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cause, seed, transcript } = self;
        match seed {
            Some(seed) => write!(
                f,
                "{transcript}seed {seed} failed: {cause}\n  \
                 replay it with: cargo run -p decamp-sim -- trace {seed}"
            ),
            None => write!(f, "{transcript}failed: {cause}"),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
