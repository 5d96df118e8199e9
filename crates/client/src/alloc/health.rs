//! Judges a service allocation once, and says at every moment whether it serves.

use decamp_model::job::{Group, HealthCheck};
use decamp_model::{DeploymentId, Duration, LiveHealth};
use serde::{Deserialize, Serialize};

use crate::clock::Moment;

/// The worst comes first, so the least of several is the state of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Failing,
    Unknown,
    Passing,
}

#[derive(Clone, Copy, Debug)]
pub struct Observation {
    pub tasks: Condition,
    pub checks: Condition,
    /// A task has failed for good.
    pub failed: bool,
}

/// What has to pass, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Standard {
    pub check: HealthCheck,
    pub min_healthy_time: Duration,
    pub deadline: Duration,
}

impl Standard {
    pub fn applied_to(&self, seen: Observation) -> Condition {
        match self.check {
            HealthCheck::TaskStates => seen.tasks,
            HealthCheck::Checks | HealthCheck::Manual => seen.tasks.min(seen.checks),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub verdict: Standard,
    pub serving: Standard,
}

impl Rules {
    /// Nothing for a group that is not a service.
    pub fn of(group: &Group, in_deployment: bool) -> Option<Self> {
        let migrate = group.migrate.as_ref()?;
        let serving = Standard {
            check: migrate.health_check,
            min_healthy_time: migrate.min_healthy_time,
            deadline: migrate.healthy_deadline,
        };
        let update = group.update.as_ref().filter(|_| in_deployment);
        let verdict = update.map_or(serving, |update| Standard {
            check: update.health_check,
            min_healthy_time: update.min_healthy_time,
            deadline: update.healthy_deadline,
        });
        Some(Self { verdict, serving })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Healthy,
    TaskFailed,
    MissedDeadline,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assessment {
    /// Given once, or once for each deployment.
    pub judgement: Option<Judgement>,
    pub live: LiveHealth,
    /// When time alone will change the answer.
    pub wake_at: Option<Moment>,
}

/// What it takes for the allocation to serve, beside passing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Standing {
    /// A verdict.
    #[default]
    Untried,
    /// Nothing: it was judged healthy.
    Trusted,
    /// Nothing, but a lapse puts it on probation.
    Serving,
    /// To pass for the `migrate` block's `min_healthy_time`.
    Probation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracker {
    deployment: Option<DeploymentId>,
    /// The deadline counts from here.
    watched_since: Option<Moment>,
    judged: bool,
    standing: Standing,
    // Nobody watched while the agent was down, so these two clocks are not stored.
    #[serde(skip)]
    healthy_since: Option<Moment>,
    #[serde(skip)]
    passing_since: Option<Moment>,
}

impl Tracker {
    /// Returns whether that deployment is a new one, which clears the verdict.
    pub fn join(&mut self, deployment: Option<DeploymentId>) -> bool {
        let is_new = deployment.is_some() && deployment != self.deployment;
        if is_new {
            (self.deployment, self.judged) = (deployment, false);
            (self.watched_since, self.healthy_since) = (None, None);
        }
        is_new
    }

    /// The allocation is not meant to run. Its deadline starts afresh when it is again.
    pub fn suspend(&mut self) {
        (self.watched_since, self.healthy_since, self.passing_since) = (None, None, None);
    }

    /// Call it at every change and at `wake_at`, from the time that the allocation is meant to
    /// run until it is told to stop.
    pub fn observe(&mut self, rules: &Rules, seen: Observation, now: Moment) -> Assessment {
        let (judgement, verdict_due) = self.judge(&rules.verdict, seen, now);
        let (live, serving_due) = self.live_health(&rules.serving, seen, now);
        Assessment { judgement, live, wake_at: verdict_due.into_iter().chain(serving_due).min() }
    }

    fn judge(
        &mut self,
        standard: &Standard,
        seen: Observation,
        now: Moment,
    ) -> (Option<Judgement>, Option<Moment>) {
        if standard.check == HealthCheck::Manual && self.standing == Standing::Untried {
            self.standing = Standing::Probation;
        }
        if self.judged || standard.check == HealthCheck::Manual {
            return (None, None);
        }
        let deadline = *self.watched_since.get_or_insert(now) + standard.deadline;
        let healthy_at = streak(&mut self.healthy_since, standard.applied_to(seen), now)
            .map(|since| since + standard.min_healthy_time);
        let judgement = if seen.failed {
            Judgement::TaskFailed
        } else if healthy_at.is_some_and(|at| at <= now) {
            Judgement::Healthy
        } else if deadline <= now {
            Judgement::MissedDeadline
        } else {
            return (None, Some(healthy_at.map_or(deadline, |at| at.min(deadline))));
        };
        self.judged = true;
        self.standing = match judgement {
            Judgement::Healthy => Standing::Trusted,
            Judgement::TaskFailed | Judgement::MissedDeadline => Standing::Probation,
        };
        (Some(judgement), None)
    }

    fn live_health(
        &mut self,
        standard: &Standard,
        seen: Observation,
        now: Moment,
    ) -> (LiveHealth, Option<Moment>) {
        let condition = standard.applied_to(seen);
        let proven_at = streak(&mut self.passing_since, condition, now)
            .map(|since| since + standard.min_healthy_time);
        match (condition, self.standing) {
            (Condition::Unknown, _) => (LiveHealth::Unknown, None),
            (Condition::Failing, standing) => {
                if standing == Standing::Serving {
                    self.standing = Standing::Probation;
                }
                (LiveHealth::Failing, None)
            }
            (Condition::Passing, Standing::Untried) => (LiveHealth::Warming, None),
            (Condition::Passing, Standing::Probation) if proven_at > Some(now) => {
                (LiveHealth::Warming, proven_at)
            }
            (Condition::Passing, _) => {
                self.standing = Standing::Serving;
                (LiveHealth::Serving, None)
            }
        }
    }
}

/// Since when it has passed without a break.
fn streak(since: &mut Option<Moment>, condition: Condition, now: Moment) -> Option<Moment> {
    *since = (condition == Condition::Passing).then(|| since.unwrap_or(now));
    *since
}

#[cfg(test)]
mod tests {
    use decamp_model::LiveHealth::{Failing, Serving, Unknown, Warming};

    use super::Judgement::{Healthy, MissedDeadline, TaskFailed};
    use super::*;
    use crate::clock::second;

    const WELL: Observation =
        Observation { tasks: Condition::Passing, checks: Condition::Passing, failed: false };
    const SICK: Observation = Observation { checks: Condition::Failing, ..WELL };
    const UNCHECKED: Observation = Observation { checks: Condition::Unknown, ..WELL };
    const DOWN: Observation = Observation { tasks: Condition::Failing, ..WELL };

    /// A verdict takes 10 s and is due within 60 s; probation takes 3 s.
    struct Watch(Tracker, Rules);

    impl Watch {
        fn new(verdict: HealthCheck, serving: HealthCheck) -> Self {
            let standard = |check, seconds| Standard {
                check,
                min_healthy_time: Duration::from_secs(seconds),
                deadline: Duration::from_secs(60),
            };
            let rules = Rules { verdict: standard(verdict, 10), serving: standard(serving, 3) };
            Self(Tracker::default(), rules)
        }

        fn of_checks() -> Self {
            Self::new(HealthCheck::Checks, HealthCheck::Checks)
        }

        fn serving() -> Self {
            let mut watch = Self::of_checks();
            watch.expect(0, WELL, (None, Warming, Some(10)));
            watch.expect(10, WELL, (Some(Healthy), Serving, None));
            watch
        }

        fn restart_agent(&mut self) {
            self.0 = decamp_pack::from_slice(&decamp_pack::to_vec(&self.0).unwrap()).unwrap();
        }

        #[track_caller]
        fn expect(
            &mut self,
            at: i64,
            seen: Observation,
            (judgement, live, wake_at): (Option<Judgement>, LiveHealth, Option<i64>),
        ) {
            let expected = Assessment { judgement, live, wake_at: wake_at.map(second) };
            assert_eq!(self.0.observe(&self.1, seen, second(at)), expected);
        }
    }

    #[test]
    fn any_break_starts_the_healthy_time_over() {
        for (lapse, live) in [(SICK, Failing), (DOWN, Failing), (UNCHECKED, Unknown)] {
            let mut watch = Watch::of_checks();
            watch.expect(0, WELL, (None, Warming, Some(10)));
            watch.expect(9, lapse, (None, live, Some(60)));
            watch.expect(11, WELL, (None, Warming, Some(21)));
            watch.expect(21, WELL, (Some(Healthy), Serving, None));
        }
    }

    #[test]
    fn with_no_healthy_time_it_is_judged_and_serves_in_one_step() {
        let mut watch = Watch::of_checks();
        watch.1.verdict.min_healthy_time = Duration::ZERO;
        watch.expect(0, WELL, (Some(Healthy), Serving, None));
    }

    #[test]
    fn a_relapse_keeps_the_verdict_and_costs_a_probation() {
        let mut watch = Watch::serving();
        watch.expect(20, SICK, (None, Failing, None));
        watch.expect(21, WELL, (None, Warming, Some(24)));
        watch.expect(24, WELL, (None, Serving, None));
    }

    #[test]
    fn an_unhealthy_verdict_stands_though_the_allocation_may_serve_later() {
        let mut watch = Watch::of_checks();
        watch.expect(0, SICK, (None, Failing, Some(60)));
        watch.expect(60, SICK, (Some(MissedDeadline), Failing, None));
        watch.expect(70, WELL, (None, Warming, Some(73)));
        watch.expect(90, WELL, (None, Serving, None));
    }

    #[test]
    fn a_failed_task_is_unhealthy_at_once() {
        let failed = Observation { failed: true, ..DOWN };
        Watch::of_checks().expect(0, failed, (Some(TaskFailed), Failing, None));
    }

    #[test]
    fn checks_count_only_where_their_block_asks_for_them() {
        let mut lax_update = Watch::new(HealthCheck::TaskStates, HealthCheck::Checks);
        lax_update.expect(0, SICK, (None, Failing, Some(10)));
        lax_update.expect(10, SICK, (Some(Healthy), Failing, None));
        lax_update.expect(11, WELL, (None, Serving, None));

        let mut lax = Watch::new(HealthCheck::TaskStates, HealthCheck::TaskStates);
        lax.expect(0, SICK, (None, Warming, Some(10)));
        lax.expect(10, SICK, (Some(Healthy), Serving, None));
    }

    #[test]
    fn manual_health_gives_no_verdict_but_serves() {
        let mut watch = Watch::new(HealthCheck::Manual, HealthCheck::Checks);
        watch.expect(0, WELL, (None, Warming, Some(3)));
        watch.expect(3, WELL, (None, Serving, None));
        watch.expect(99, Observation { failed: true, ..DOWN }, (None, Failing, None));
    }

    #[test]
    fn only_a_new_deployment_judges_again_and_serving_goes_on() {
        let (mut watch, deployment) = (Watch::serving(), Some(DeploymentId::random()));
        assert!(!watch.0.join(None));
        assert!(watch.0.join(deployment));
        watch.expect(100, WELL, (None, Serving, Some(110)));
        assert!(!watch.0.join(deployment));
        watch.expect(105, SICK, (None, Failing, Some(160)));
    }

    #[test]
    fn an_agents_restart_keeps_the_verdict_the_deadline_and_the_right_to_serve() {
        let mut judged = Watch::serving();
        judged.restart_agent();
        judged.expect(30, UNCHECKED, (None, Unknown, None));
        judged.expect(31, WELL, (None, Serving, None));

        let mut undecided = Watch::of_checks();
        undecided.expect(0, WELL, (None, Warming, Some(10)));
        undecided.restart_agent();
        undecided.expect(55, WELL, (None, Warming, Some(60)));
    }
}
