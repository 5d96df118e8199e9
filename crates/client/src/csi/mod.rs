//! CSI on the node: watching plugins' tasks, and making the calls that the leader asks for.
//!
//! The leader decides every stage of a claim. The node only refuses calls that are out of date,
//! keeps those for one volume apart, and remembers what it has mounted.

mod calls;
mod fence;
mod ledger;
mod paths;
mod supervisor;

use decamp_model::HeldVolume;
use parking_lot::Mutex;

pub use self::calls::answer;
pub use self::fence::Authority;
use self::fence::Fence;
use self::ledger::Ledger;
pub use self::paths::{Paths, PluginSetup};
pub use self::supervisor::{Finding, Ruling, Supervisor};
use crate::{Config, Error};

pub struct Csi {
    pub paths: Paths,
    fence: Mutex<Fence>,
    ledger: Ledger,
}

impl Csi {
    pub fn open(config: &Config) -> Result<Self, Error> {
        let paths = Paths::new(config);
        Ok(Self { ledger: Ledger::open(paths.ledger())?, fence: Mutex::default(), paths })
    }

    /// Calls from any earlier leader are refused from now on.
    pub fn obey(&self, leader: Authority) {
        self.fence.lock().raise(leader);
    }

    pub fn held(&self) -> Vec<HeldVolume> {
        self.ledger.held()
    }
}
