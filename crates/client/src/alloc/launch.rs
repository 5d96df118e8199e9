//! Turns a task's specification into a running process.

use std::path::PathBuf;

use decamp_drivers::{Launch, Logs, Signal, UnknownSignal, raw_exec};
use decamp_model::TaskEventKind;
use decamp_model::job::Task;

use super::env::{Context, Scope};
use super::task::Misfire;
use crate::node::Node;

impl Misfire {
    pub fn setup(error: &std::io::Error) -> Self {
        let message = format!("cannot prepare the task: {error}");
        Self { kind: TaskEventKind::SetupFailure, message, retryable: true }
    }

    fn invalid(cause: impl ToString) -> Self {
        Self { kind: TaskEventKind::FailedValidation, message: cause.to_string(), retryable: false }
    }
}

pub fn kill_signal(task: &Task) -> Result<Signal, UnknownSignal> {
    if task.kill_signal.is_empty() { Ok(Signal::INT) } else { task.kill_signal.parse() }
}

pub async fn start(
    node: &Node,
    context: Context<'_>,
    task: &Task,
    state_dir: PathBuf,
) -> Result<decamp_drivers::Task, Misfire> {
    let (dir, name) = (context.dir.clone(), task.name.clone());
    node.setup.run(move || dir.build(&name)).await.map_err(|error| Misfire::setup(&error))?;
    node.spawner.launch(describe(context, task, state_dir)?).await.map_err(|error| Misfire {
        kind: TaskEventKind::DriverFailure,
        message: error.message,
        retryable: error.retryable,
    })
}

fn describe(context: Context, task: &Task, state_dir: PathBuf) -> Result<Launch, Misfire> {
    let driver = context.node.profile.drivers.get(&task.driver);
    if !driver.is_some_and(|driver| driver.healthy) {
        let name = &task.driver;
        return Err(Misfire::invalid(format!("the driver {name:?} is not enabled on this node")));
    }
    kill_signal(task).map_err(Misfire::invalid)?;
    let scope = Scope::new(context, Some(task));
    let config = scope.fill_config(&task.config).map_err(Misfire::invalid)?;
    let config = raw_exec::Config::parse(&config).map_err(Misfire::invalid)?;
    Ok(Launch {
        state_dir,
        task_dir: context.dir.task(&task.name),
        command: config.command,
        args: config.args,
        env: scope.into_environment(),
        work_dir: config.work_dir,
        user: Some(task.user.clone()).filter(|user| !user.is_empty()),
        oom_score_adj: config.oom_score_adj,
        logs: (!task.logs.disabled).then(|| Logs {
            dir: context.dir.logs(),
            task: task.name.clone(),
            max_files: task.logs.max_files,
            max_bytes: u64::from(task.logs.max_file_size_mb) << 20,
        }),
    })
}
