//! Signals, by the names that jobs and operators give them.

use std::fmt;
use std::str::FromStr;

/// A signal that can be sent to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal(i32);

/// Names that Nomad knows and the C library's list lacks.
const ALIASES: [(&str, i32); 2] = [("SIGIOT", libc::SIGABRT), ("SIGNULL", 0)];

fn known() -> impl Iterator<Item = (&'static str, i32)> {
    nix::sys::signal::Signal::iterator().map(|it| (it.as_str(), it as i32)).chain(ALIASES)
}

impl Signal {
    /// What stops a task that names no `kill_signal`.
    pub const INT: Self = Self(libc::SIGINT);
    pub const TERM: Self = Self(libc::SIGTERM);
    pub const KILL: Self = Self(libc::SIGKILL);

    pub const fn number(self) -> i32 {
        self.0
    }

    /// Every valid name. Joined with commas, these are the node's `os.signals` attribute.
    pub fn names() -> Vec<&'static str> {
        known().map(|(name, _)| name).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a signal; the valid names are {names}", names = Signal::names().join(", "))]
pub struct UnknownSignal(String);

impl FromStr for Signal {
    type Err = UnknownSignal;

    /// Reads a name in any letter case, with or without `SIG`.
    fn from_str(text: &str) -> Result<Self, UnknownSignal> {
        let upper = text.to_ascii_uppercase();
        known()
            .find(|(name, _)| *name == upper || name.strip_prefix("SIG") == Some(&upper))
            .map(|(_, number)| Self(number))
            .ok_or_else(|| UnknownSignal(text.to_owned()))
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match known().find(|(_, number)| *number == self.0) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "signal {}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_loosely_and_written_in_full() {
        for (text, written) in [("SIGHUP", "SIGHUP"), ("usr1", "SIGUSR1"), ("sigiot", "SIGABRT")] {
            assert_eq!(text.parse::<Signal>().unwrap().to_string(), written);
        }
    }

    #[test]
    fn an_unknown_name_is_refused_with_the_valid_ones() {
        for text in ["", "SIG", "9", "SIGSIGHUP", "SIGTREM"] {
            let error = text.parse::<Signal>().unwrap_err().to_string();
            assert!(error.starts_with(&format!("{text:?} is not")) && error.contains("SIGTERM"));
        }
    }
}
