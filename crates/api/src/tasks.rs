//! An allocation's tasks on their node: their output, checks and usage, signals and restarts.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::allocations::Allocations;
use crate::decode::{self, open_enum};
use crate::{Client, QueryOptions, Result, WriteOptions};

impl Allocations {
    /// Opens a task's log. Its files are read as one stream.
    pub async fn logs(
        &self,
        id: &str,
        request: &LogRequest,
        options: &QueryOptions,
    ) -> Result<Log> {
        let options = options
            .clone()
            .param("task", &request.task)
            .param("type", if request.stderr { "stderr" } else { "stdout" })
            .param("origin", if request.from_end { "end" } else { "start" })
            .param("offset", request.offset.to_string())
            .param("follow", request.follow.to_string())
            .param("plain", "true");
        // The timeout bounds each silence, and a log that is followed may be silent for ever.
        let client = self.0.clone();
        let client = if request.follow { client.with_timeout(Duration::MAX) } else { client };
        Log::open(client, &["client", "fs", "logs", id], &options).await
    }

    /// Sends a signal, such as `SIGHUP`, to one task or to all that run.
    pub async fn signal(
        &self,
        id: &str,
        task: Option<&str>,
        signal: &str,
        options: &WriteOptions,
    ) -> Result<()> {
        let body = json!({ "Task": task.unwrap_or_default(), "Signal": signal });
        self.0.put::<Value>(&["client", "allocation", id, "signal"], &body, options).await.map(drop)
    }

    /// Restarts tasks in place. They may not run again yet when this returns.
    pub async fn restart(
        &self,
        id: &str,
        tasks: Restart<'_>,
        options: &WriteOptions,
    ) -> Result<()> {
        let task = if let Restart::Task(name) = tasks { name } else { "" };
        let body = json!({ "TaskName": task, "AllTasks": tasks == Restart::All });
        self.0
            .put::<Value>(&["client", "allocation", id, "restart"], &body, options)
            .await
            .map(drop)
    }

    /// Reads the latest result of each check, by its id.
    pub async fn checks(
        &self,
        id: &str,
        options: &QueryOptions,
    ) -> Result<BTreeMap<String, Check>> {
        Ok(self.0.get(&["client", "allocation", id, "checks"], options).await?.value)
    }

    /// Reads what each running task uses, by its name.
    pub async fn usage(&self, id: &str, options: &QueryOptions) -> Result<BTreeMap<String, Usage>> {
        let stats: Stats = self.0.get(&["client", "allocation", id, "stats"], options).await?.value;
        let usage = |(name, TaskStats { resource_usage: used })| {
            (
                name,
                Usage {
                    memory_bytes: used.memory_stats.rss,
                    cpu_mhz: used.cpu_stats.total_ticks,
                    user_percent: used.cpu_stats.user_mode,
                    system_percent: used.cpu_stats.system_mode,
                },
            )
        };
        Ok(stats.tasks.into_iter().map(usage).collect())
    }
}

/// Which part of which log to read; see [`Allocations::logs`].
#[derive(Clone, Debug)]
#[must_use]
pub struct LogRequest {
    task: String,
    stderr: bool,
    from_end: bool,
    offset: u64,
    follow: bool,
}

impl LogRequest {
    /// All that is kept of the task's standard output.
    pub fn new(task: impl Into<String>) -> Self {
        Self { task: task.into(), stderr: false, from_end: false, offset: 0, follow: false }
    }

    /// Reads standard error instead.
    pub fn stderr(self, stderr: bool) -> Self {
        Self { stderr, ..self }
    }

    /// Starts this many bytes after the beginning.
    pub fn skip(self, bytes: u64) -> Self {
        Self { from_end: false, offset: bytes, ..self }
    }

    /// Starts this many bytes before the end.
    pub fn last(self, bytes: u64) -> Self {
        Self { from_end: true, offset: bytes, ..self }
    }

    /// Waits at the end for more, until the allocation's files are collected.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }
}

/// A log or a file that is being read. Dropping it ends the request.
#[derive(Debug)]
pub struct Log {
    client: Client,
    response: reqwest::Response,
}

impl Log {
    pub(crate) async fn open(
        client: Client,
        path: &[&str],
        options: &QueryOptions,
    ) -> Result<Self> {
        let response = client.in_time(client.get_stream(path, options)).await?;
        Ok(Self { client, response })
    }

    /// The next piece, which may end in the middle of a line or a character. Nothing at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let Self { client, response } = self;
        let piece = async { response.chunk().await.map_err(|error| client.unreachable(&error)) };
        Ok(client.in_time(piece).await?.map(Vec::from))
    }
}

/// What a task's processes use together.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// Resident memory.
    pub memory_bytes: u64,
    /// Processor time, as the MHz that it comes to.
    pub cpu_mhz: f64,
    /// The part of one core that its own code takes.
    pub user_percent: f64,
    /// The part of one core that the kernel takes for it.
    pub system_percent: f64,
}

/// Which tasks to restart; see [`Allocations::restart`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restart<'a> {
    /// Those that run.
    Running,
    /// Also those that have ended, in the order of their lifecycle.
    All,
    /// This one.
    Task(&'a str),
}

open_enum! {
    /// What a check has found.
    CheckStatus {
        /// It has not run yet.
        Pending = "pending",
        /// It passes.
        Success = "success",
        /// It fails.
        Failure = "failure",
    }
}

/// The latest result of a check.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct Check {
    /// Its name.
    #[serde(rename = "Check")]
    pub name: String,
    /// Its service.
    pub service: String,
    /// That service's task, unless it is the group's.
    #[serde(deserialize_with = "decode::non_empty")]
    pub task: Option<String>,
    /// `healthiness`, or `readiness` for a check that health ignores.
    pub mode: String,
    /// What it has found.
    pub status: CheckStatus,
    /// The status of an HTTP check's reply.
    pub status_code: Option<u16>,
    /// The finding in words.
    pub output: String,
    /// When it ran.
    #[serde(deserialize_with = "decode::time_in_seconds")]
    pub timestamp: Option<SystemTime>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Stats {
    tasks: BTreeMap<String, TaskStats>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct TaskStats {
    resource_usage: ResourceUsage,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ResourceUsage {
    memory_stats: MemoryStats,
    cpu_stats: CpuStats,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "UPPERCASE")]
struct MemoryStats {
    rss: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct CpuStats {
    total_ticks: f64,
    user_mode: f64,
    system_mode: f64,
}
