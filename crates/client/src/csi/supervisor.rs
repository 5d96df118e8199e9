//! When to probe one run of a plugin's task, and what the answers mean. No clock and no I/O.
//!
//! Its first good answer makes a plugin healthy. After that it takes several in a row to change
//! its health either way, as each change is a write on the servers.

use decamp_model::job::CsiPlugin;
use decamp_model::{Duration, PluginFault, PluginInstance};

use crate::clock::Moment;

const DEFAULT_HEALTH_TIMEOUT: Duration = Duration::from_secs(30);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const DOUBTFUL_PAUSE: Duration = Duration::from_secs(1);
const STEADY_PAUSE: Duration = Duration::from_secs(10);
const CONVINCING_STREAK: u32 = 3;

/// A probe's outcome, with what the plugin says of itself if it was asked.
pub type Finding = Result<Option<PluginInstance>, PluginFault>;

#[derive(Debug, PartialEq)]
pub enum Ruling {
    Healthy(Box<PluginInstance>),
    Unhealthy(String),
    /// It never became healthy, and its task has to go.
    Overdue(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Starting,
    Healthy,
    Lapsed,
}

pub struct Supervisor {
    standing: Standing,
    since: Moment,
    health_timeout: Duration,
    /// The answers in a row that go against its standing.
    streak: u32,
    /// Absent while a probe is out, and once the plugin is overdue.
    probe_at: Option<Moment>,
}

impl Supervisor {
    /// `is_healthy`: as an earlier agent found this same run.
    pub fn new(block: &CsiPlugin, is_healthy: bool, now: Moment) -> Self {
        let asked = Some(block.health_timeout).filter(|timeout| !timeout.is_zero());
        Self {
            standing: if is_healthy { Standing::Healthy } else { Standing::Starting },
            since: now,
            health_timeout: asked.unwrap_or(DEFAULT_HEALTH_TIMEOUT),
            streak: 0,
            probe_at: Some(now),
        }
    }

    pub fn wake_at(&self) -> Option<Moment> {
        self.probe_at
    }

    /// Whether to send a probe now.
    pub fn take_due(&mut self, now: Moment) -> bool {
        self.probe_at.take_if(|at| *at <= now).is_some()
    }

    /// Whether a probe has to ask the plugin what it is, too.
    pub fn needs_description(&self) -> bool {
        self.standing != Standing::Healthy
    }

    pub fn note(&mut self, finding: Finding, now: Moment) -> Option<Ruling> {
        let agrees = finding.is_ok() == (self.standing == Standing::Healthy);
        self.streak = if agrees { 0 } else { self.streak + 1 };
        let is_starting = self.standing == Standing::Starting;
        let is_convincing = self.streak >= if is_starting { 1 } else { CONVINCING_STREAK };
        let ruling = match finding {
            Err(fault) if is_starting && now >= self.since + self.health_timeout => {
                let timeout = self.health_timeout;
                let cause = format!("not healthy within health_timeout of {timeout}: {fault}");
                return Some(Ruling::Overdue(cause));
            }
            Ok(Some(found)) if is_convincing => {
                (self.standing, self.streak) = (Standing::Healthy, 0);
                Some(Ruling::Healthy(Box::new(found)))
            }
            Err(fault) if is_convincing => {
                (self.standing, self.streak) = (Standing::Lapsed, 0);
                Some(Ruling::Unhealthy(fault.message))
            }
            _ => None,
        };
        self.probe_at = Some(now + self.pause(now));
        ruling
    }

    fn pause(&self, now: Moment) -> Duration {
        match self.standing {
            // So probing adds at most a twentieth to the time that a plugin takes to start.
            Standing::Starting => Duration::from_nanos((now - self.since).as_nanos() / 20)
                .clamp(SHORTEST_PAUSE, DOUBTFUL_PAUSE),
            Standing::Healthy if self.streak == 0 => STEADY_PAUSE,
            Standing::Healthy | Standing::Lapsed => DOUBTFUL_PAUSE,
        }
    }
}

#[cfg(test)]
mod tests {
    use decamp_model::FaultKind;

    use super::*;
    use crate::clock::second;

    /// One answer every ten seconds, `+` or `-`. Returns the rulings' initials in their places.
    fn rulings(was_healthy: bool, answers: &str) -> String {
        let mut supervisor = Supervisor::new(&CsiPlugin::default(), was_healthy, second(0));
        let rule = |(answer, turn): (char, i64)| {
            assert!(supervisor.take_due(second(turn * 10)));
            let finding = match answer {
                '+' => Ok(supervisor.needs_description().then(PluginInstance::default)),
                _ => Err(PluginFault { kind: FaultKind::Unknown, message: "down".into() }),
            };
            match supervisor.note(finding, second(turn * 10)) {
                Some(Ruling::Healthy(_)) => 'H',
                Some(Ruling::Unhealthy(_)) => 'U',
                Some(Ruling::Overdue(_)) => 'O',
                None => '.',
            }
        };
        answers.chars().zip(0..).map(rule).collect()
    }

    #[test]
    fn the_first_answer_counts_at_once_and_flapping_changes_nothing() {
        assert_eq!(rulings(false, "--+--+-+---++-+++"), "..H.......U.....H");
    }

    #[test]
    fn only_a_plugin_that_was_never_healthy_is_overdue() {
        assert_eq!(rulings(false, "----"), "...O");
        assert_eq!(rulings(true, "+------"), "...U...");
    }
}
