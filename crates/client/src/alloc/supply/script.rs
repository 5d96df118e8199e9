//! Runs a template's `change_script` inside its task.

use decamp_drivers::{Launch, Output};
use decamp_model::job::ChangeScript;

use crate::alloc::ExecContext;

/// Either way, returns the sentence for the task's event. The script's output is dropped, as it may
/// hold what the template does.
pub async fn run_script(inside: ExecContext, script: &ChangeScript) -> Result<String, String> {
    let ChangeScript { command, args, timeout, .. } = script;
    let launch = Launch { command: command.clone(), args: args.clone(), ..inside.launch };
    let run = async {
        let visited = inside.spawner.visit(&inside.task, launch, false).await;
        let (mut visit, _) = visited.map_err(|error| error.message)?;
        loop {
            match visit.next().await {
                Output::Exited(exit) if exit.is_success() => return Ok(()),
                Output::Exited(exit) => return Err(format!("it exited with code {}", exit.code)),
                _ => {}
            }
        }
    };
    let late = |_| Err(format!("it took longer than its timeout of {timeout}"));
    match tokio::time::timeout(timeout.to_std(), run).await.unwrap_or_else(late) {
        Ok(()) => Ok(format!("Template successfully ran script {command}. Exit code: 0")),
        Err(cause) => Err(format!("Template failed to run script {command}: {cause}")),
    }
}
