//! What the client asks to have run, and its translation into exact orders for a shim.
//!
//! Names are looked up here, in the agent, because whatever a shim touches stays in its memory
//! for as long as the task runs.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use nix::unistd::{self, Uid, User};
use serde::{Deserialize, Serialize};

use crate::protocol::{Credentials, Orders};
use crate::state_dir::path_of;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// One run of a task.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Holds the shim's socket and exit file, and is created if missing. Keep it out of the
    /// task's reach. Launching in it again forgets the earlier run, and fails while that one lasts.
    pub state_dir: PathBuf,
    pub task_dir: PathBuf,
    /// Looked up in `local` under the task's directory, then in that directory, then on the host,
    /// through the `PATH` in `env`.
    pub command: String,
    pub args: Vec<String>,
    /// The whole environment: nothing is inherited from the agent.
    pub env: BTreeMap<String, String>,
    /// By default the task's directory.
    pub work_dir: Option<PathBuf>,
    /// A name or a number. By default the agent's user.
    pub user: Option<String>,
    /// By default 0, if the agent may set that.
    pub oom_score_adj: Option<u16>,
    /// Without this, output is discarded.
    pub logs: Option<Logs>,
}

/// Output goes to `<task>.stdout.N` and `<task>.stderr.N`, continuing the newest of each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Logs {
    pub dir: PathBuf,
    pub task: String,
    /// For each of the two streams.
    pub max_files: u32,
    /// For each file.
    pub max_bytes: u64,
}

/// Why a task did not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct LaunchError {
    pub message: String,
    /// Whether the same launch could succeed later, as when the host was short of memory.
    pub retryable: bool,
}

impl LaunchError {
    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), retryable: false }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), retryable: true }
    }

    /// `action` completes "cannot …".
    pub(crate) fn cannot(action: impl Display, cause: impl Into<io::Error>) -> Self {
        use libc::{EAGAIN, EDQUOT, EINTR, EIO, EMFILE, ENFILE, ENOMEM, ENOSPC, ETXTBSY};
        let cause = cause.into();
        let retryable = matches!(
            cause.raw_os_error(),
            Some(EAGAIN | EDQUOT | EINTR | EIO | EMFILE | ENFILE | ENOMEM | ENOSPC | ETXTBSY)
        );
        Self { message: format!("cannot {action}: {cause}"), retryable }
    }
}

impl Launch {
    pub(crate) async fn into_orders(self) -> Result<Orders, LaunchError> {
        let task_dir = absolute(&self.task_dir)?;
        let search = self.env.get("PATH").map_or(DEFAULT_PATH, String::as_str);
        let program = find_program(&self.command, &task_dir, search)?;
        let program = c_string(program.as_os_str().as_bytes(), "the command")?;
        let args = self.args.into_iter().map(|arg| c_string(arg, "an argument"));
        Ok(Orders {
            state_dir: absolute(&self.state_dir)?,
            args: [Ok(program.clone())].into_iter().chain(args).collect::<Result<_, _>>()?,
            program,
            env: self.env.iter().map(variable).collect::<Result<_, _>>()?,
            work_dir: self.work_dir.map_or(Ok(task_dir), |dir| absolute(&dir))?,
            oom_score_adj: self.oom_score_adj,
            logs: self.logs.map(checked).transpose()?,
            credentials: match self.user.filter(|name| !name.is_empty()) {
                // The user database may be on the network.
                Some(name) => tokio::task::spawn_blocking(move || credentials(&name))
                    .await
                    .map_err(|error| LaunchError::cannot("look up the task's user", error))??,
                None => None,
            },
        })
    }
}

/// A shim does not share the agent's working directory.
fn absolute(path: &Path) -> Result<PathBuf, LaunchError> {
    std::path::absolute(path).map_err(|error| LaunchError::cannot(format!("use {path:?}"), error))
}

fn c_string(bytes: impl Into<Vec<u8>>, what: impl Display) -> Result<CString, LaunchError> {
    CString::new(bytes).map_err(|_| LaunchError::permanent(format!("{what} contains a NUL byte")))
}

fn variable((name, value): (&String, &String)) -> Result<CString, LaunchError> {
    if name.is_empty() || name.contains('=') {
        return Err(LaunchError::permanent(format!(
            "{name:?} cannot name an environment variable"
        )));
    }
    c_string(format!("{name}={value}"), format_args!("the environment variable {name:?}"))
}

fn checked(logs: Logs) -> Result<Logs, LaunchError> {
    if logs.task.contains('/') {
        return Err(LaunchError::permanent(format!("{:?} cannot name a log file", logs.task)));
    }
    if logs.max_files == 0 || logs.max_bytes == 0 {
        return Err(LaunchError::permanent("the number and size of log files must be above 0"));
    }
    Ok(Logs { dir: absolute(&logs.dir)?, ..logs })
}

fn find_program(command: &str, task_dir: &Path, search: &str) -> Result<PathBuf, LaunchError> {
    let relative = command.trim_start_matches('/');
    let own = [task_dir.join("local").join(relative), task_dir.join(relative)];
    let found = own.into_iter().find(|path| path.is_file()).or_else(|| {
        if command.contains('/') {
            return Some(task_dir.join(command)).filter(|path| path.exists());
        }
        let mut candidates = search.split(':').map(|dir| task_dir.join(dir).join(command));
        candidates.find(|path| is_executable(path))
    });
    let program = found.ok_or_else(|| {
        let host = if command.contains('/') { "on the host" } else { "in PATH" };
        LaunchError::permanent(format!(
            "the command {command:?} was not found in the task's directory or {host}"
        ))
    })?;
    if program.is_file() && !is_executable(&program) {
        make_executable(&program, task_dir)
            .map_err(|error| LaunchError::cannot(format!("make {program:?} executable"), error))?;
    }
    Ok(program)
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// Downloads and templates arrive without the permission. The host's files are left as they are.
fn make_executable(program: &Path, task_dir: &Path) -> io::Result<()> {
    let file = File::open(program)?;
    if fs::read_link(path_of(&file))?.starts_with(task_dir.canonicalize()?) {
        let mode = file.metadata()?.permissions().mode();
        file.set_permissions(Permissions::from_mode(mode | 0o555))?;
    }
    Ok(())
}

/// Nothing, if an unprivileged agent already is that user.
fn credentials(name: &str) -> Result<Option<Credentials>, LaunchError> {
    let failed = |error| LaunchError::cannot(format!("look up the user {name:?}"), error);
    let user = match (User::from_name(name).map_err(failed)?, name.parse()) {
        (None, Ok(number)) => User::from_uid(Uid::from_raw(number)).map_err(failed)?,
        (user, _) => user,
    };
    let user =
        user.ok_or_else(|| LaunchError::permanent(format!("this node has no user {name:?}")))?;
    if user.uid == Uid::effective() && !user.uid.is_root() {
        return Ok(None);
    }
    let groups = unistd::getgrouplist(&c_string(&*user.name, "the user's name")?, user.gid);
    Ok(Some(Credentials {
        groups: groups.map_err(failed)?.into_iter().map(|group| group.as_raw()).collect(),
        uid: user.uid.as_raw(),
        gid: user.gid.as_raw(),
        name: user.name,
    }))
}
