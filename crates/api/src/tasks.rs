//! What only a node can tell of an allocation's tasks: their output, and what they use.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::allocations::Allocations;
use crate::{Client, QueryOptions, Result};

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
        let path = ["client", "fs", "logs", id];
        let response = client.in_time(client.get_stream(&path, &options)).await?;
        Ok(Log { client, response })
    }

    /// Reads what each running task uses, by its name.
    pub async fn usage(&self, id: &str, options: &QueryOptions) -> Result<BTreeMap<String, Usage>> {
        let stats: Stats = self.0.get(&["client", "allocation", id, "stats"], options).await?.value;
        let usage = |(name, TaskStats { resource_usage: used })| {
            (
                name,
                Usage { memory_bytes: used.memory_stats.rss, cpu_mhz: used.cpu_stats.total_ticks },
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

/// A log that is being read. Dropping it ends the request.
#[derive(Debug)]
pub struct Log {
    client: Client,
    response: reqwest::Response,
}

impl Log {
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
}
