//! The `key=value` words and flags of a script's line, and the jobs and nodes that they describe.

use std::collections::BTreeMap;
use std::str::FromStr;

use decamp_model::job::{
    Affinity, Constraint, DelayFunction, Group, Job, JobKind, MigrateStrategy, Network, Port,
    ReschedulePolicy, Resources, Spread, Task, UpdateStrategy,
};
use decamp_model::{Deadline, DrainSpec, DriverInfo, Duration, Footprint, NodeProfile};

use crate::client::{HEALTHY_DEADLINE, MIN_HEALTHY_TIME};
use crate::{Verdict, ensure};

const DRIVER: &str = "model";
const RACK: &str = "${meta.rack}";

/// Reading an option takes it, so that one which nobody knows is left over.
#[derive(Clone, Default)]
pub(crate) struct Options(BTreeMap<String, String>);

impl Options {
    pub fn add(&mut self, words: &[&str]) {
        let pairs = words.iter().map(|word| word.split_once('=').unwrap_or((word, "true")));
        self.0.extend(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }

    pub fn take<T: FromStr>(&mut self, key: &str) -> Verdict<Option<T>> {
        let Some(text) = self.0.remove(key) else { return Ok(None) };
        text.parse().map(Some).map_err(|_| format!("{text:?} is no value for {key}"))
    }

    pub fn or<T: FromStr>(&mut self, key: &str, default: T) -> Verdict<T> {
        Ok(self.take(key)?.unwrap_or(default))
    }

    pub fn flag(&mut self, key: &str) -> Verdict<bool> {
        self.or(key, false)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn finish(self) -> Verdict {
        ensure!(self.0.is_empty(), "unknown options: {:?}", self.0.keys());
        Ok(())
    }

    /// `force`, `deadline=` and `ignore_system`.
    pub fn drain_spec(&mut self) -> Verdict<DrainSpec> {
        let deadline = self.take("deadline")?.map_or(Deadline::Never, Deadline::After);
        let deadline = if self.flag("force")? { Deadline::Force } else { deadline };
        Ok(DrainSpec { deadline, ignore_system_jobs: self.flag("ignore_system")? })
    }

    /// `memory=` and `rack=`. Memory is the one resource that runs out.
    pub fn node(&mut self, name: &str) -> Verdict<NodeProfile> {
        let memory_mb = self.or("memory", 1000)?;
        let mut profile = NodeProfile {
            name: name.into(),
            datacenter: "dc1".into(),
            pool: Job::DEFAULT_NODE_POOL.into(),
            meta: [("rack".to_owned(), self.or("rack", "a".to_owned())?)].into(),
            drivers: [(DRIVER.into(), DriverInfo { healthy: true, ..Default::default() })].into(),
            total: Footprint { cpu_mhz: 100_000, memory_mb, disk_mb: 1_000_000 },
            ..NodeProfile::default()
        };
        // So few that they would be given twice if nothing prevented it.
        profile.network.dynamic_ports = 20_000..=20_015;
        Ok(profile)
    }

    /// `type=`, `priority=`, `groups=`, the job's `strategy=` and `rerun`, and a `note=` that can
    /// change in place. Its groups are all alike.
    pub fn job(mut self, id: &str) -> Verdict<Job> {
        let kinds = [JobKind::Service, JobKind::Batch, JobKind::System, JobKind::SysBatch];
        let kind = self.or("type", "service".to_owned())?;
        let kind = kinds.into_iter().find(|it| it.as_str() == kind).ok_or("unknown job type")?;
        let group = self.group(kind)?;
        let names = ["g", "h", "i"].into_iter().take(self.or("groups", 1)?);
        let mut job = Job {
            id: id.to_owned(),
            name: id.to_owned(),
            kind,
            priority: self.or("priority", Job::DEFAULT_PRIORITY)?,
            groups: names.map(|name| Group { name: name.to_owned(), ..group.clone() }).collect(),
            ..Job::default()
        };
        if let Some(note) = self.take("note")? {
            job.ui.get_or_insert_default().description = note;
        }
        job.meta.extend(self.take("strategy")?.map(|name| ("drain_strategy".to_owned(), name)));
        job.meta.extend(self.flag("rerun")?.then(|| ("drain_batch".into(), "rerun".into())));
        self.finish().map(|()| job)
    }

    /// `count=`, the migrate block's `max_parallel=`, and the reschedule block's `attempts=`.
    fn group(&mut self, kind: JobKind) -> Verdict<Group> {
        let attempts = self.take("attempts")?;
        let reschedule = ReschedulePolicy {
            attempts: attempts.unwrap_or(0),
            unlimited: attempts.is_none(),
            interval: Duration::from_hours(1),
            delay: Duration::from_secs(5),
            delay_function: DelayFunction::Exponential,
            max_delay: Duration::from_secs(40),
        };
        let migrate = MigrateStrategy {
            max_parallel: self.or("max_parallel", 1)?,
            min_healthy_time: MIN_HEALTHY_TIME,
            healthy_deadline: HEALTHY_DEADLINE,
            ..MigrateStrategy::default()
        };
        let mut group = Group {
            count: self.or("count", 1)?,
            tasks: vec![self.task()?],
            networks: vec![self.network()?],
            volumes: self.volume()?.into_iter().map(|it| (it.name.clone(), it)).collect(),
            update: Some(self.update()?).filter(|_| !kind.is_batch()),
            reschedule: Some(reschedule).filter(|_| !kind.is_system()),
            migrate: Some(migrate).filter(|_| kind == JobKind::Service),
            ..Group::default()
        };
        self.placement(&mut group).map(|()| group)
    }

    /// `memory=`, an `image=` whose change restarts it, and `task=ok`, `sick` or `crash`.
    fn task(&mut self) -> Verdict<Task> {
        let mut env = BTreeMap::new();
        for key in ["image", "task"] {
            env.extend(self.take(key)?.map(|value| (key.to_owned(), value)));
        }
        let resources = Resources { memory_mb: self.or("memory", 100)?, ..Resources::default() };
        let (name, driver, csi_plugin) =
            ("main".into(), DRIVER.into(), self.plugin()?.map(Box::new));
        Ok(Task { name, driver, env, resources, csi_plugin, ..Task::default() })
    }

    /// A static `port=`, or else a dynamic one.
    fn network(&mut self) -> Verdict<Network> {
        let port = Port { label: "http".to_owned(), value: self.or("port", 0)?, ..Port::default() };
        Ok(match port.value {
            0 => Network { dynamic_ports: vec![port], ..Network::default() },
            _ => Network { reserved_ports: vec![port], ..Network::default() },
        })
    }

    /// The update block's `max_parallel` as `update=`, `canary=`, `auto_revert`, `auto_promote`.
    fn update(&mut self) -> Verdict<UpdateStrategy> {
        Ok(UpdateStrategy {
            max_parallel: self.or("update", 1)?,
            canary: self.or("canary", 0)?,
            auto_revert: self.flag("auto_revert")?,
            auto_promote: self.flag("auto_promote")?,
            min_healthy_time: MIN_HEALTHY_TIME,
            healthy_deadline: HEALTHY_DEADLINE,
            progress_deadline: Duration::from_secs(60),
            ..UpdateStrategy::default()
        })
    }

    /// A `rack=` that it must have or would `prefer=`, `spread` over racks, `distinct_hosts`.
    fn placement(&mut self, group: &mut Group) -> Verdict {
        let (left, operand) = (|| RACK.to_owned(), || "=".to_owned());
        if let Some(right) = self.take("rack")? {
            group.constraints.push(Constraint { left: left(), operand: operand(), right });
        }
        if let Some(right) = self.take("prefer")? {
            let weight = 100;
            group.affinities.push(Affinity { left: left(), operand: operand(), right, weight });
        }
        if self.flag("spread")? {
            group.spreads.push(Spread { attribute: left(), ..Spread::default() });
        }
        if self.flag("distinct_hosts")? {
            let operand = "distinct_hosts".to_owned();
            group.constraints.push(Constraint { operand, ..Constraint::default() });
        }
        Ok(())
    }
}
