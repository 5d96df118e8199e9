//! Clones with the node's `git` program.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use url::Url;

use crate::Limits;
use crate::error::{Error, Result};
use crate::source::Git;

const INHERITED_ENV: &str = "PATH HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR";
/// Not `file`, which reads the node's disk, nor `ext`, which runs a command. Submodules obey too.
const PROTOCOLS: &str = "http:https:git:ssh";
const LONGEST_COMPLAINT: u64 = 1000;

pub(crate) async fn clone(
    source: &Git,
    insecure: bool,
    stage: &Path,
    tree: &Path,
    limits: &Limits,
) -> Result<()> {
    let key_file = stage.join("key");
    let mut ssh = "ssh -o BatchMode=yes".to_owned();
    if let Some(key) = &source.ssh_key {
        let mut file =
            std::fs::File::options().write(true).create_new(true).mode(0o600).open(&key_file)?;
        file.write_all(&[key.trim_ascii_end(), b"\n"].concat())?;
        ssh.push_str(" -o IdentitiesOnly=yes -i \"$DECAMP_SSH_KEY\"");
    }
    std::fs::create_dir(tree)?;
    let git = |args: &[&str]| {
        let names = INHERITED_ENV.split(' ').chain(limits.inherited_env.iter().map(String::as_str));
        let mut command = Command::new("git");
        command.args(args).current_dir(tree).env_clear().env("HOME", stage);
        command.env("GIT_SSH_COMMAND", &ssh).env("DECAMP_SSH_KEY", &key_file);
        command.envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("GIT_ALLOW_PROTOCOL", PROTOCOLS).env("GIT_TERMINAL_PROMPT", "0");
        command.envs(insecure.then_some(("GIT_SSL_NO_VERIFY", "1")));
        run(command, &source.remote)
    };

    let depth = format!("--depth={}", source.depth);
    let (mut clone, mut checkout) = (vec!["clone", "--quiet"], source.reference.as_deref());
    if source.depth > 0 {
        clone.push(&depth);
        clone.extend(checkout.take().into_iter().flat_map(|name| ["--branch", name]));
    }
    clone.extend(["--", &source.remote, "."]);
    git(&clone).await?;
    if let Some(reference) = checkout {
        git(&["checkout", "--quiet", reference, "--"]).await?;
    }
    if tree.join(".gitmodules").exists() {
        git(&["submodule", "--quiet", "update", "--init", "--recursive"]).await?;
    }
    Ok(())
}

/// Ends git and its helpers when the work is abandoned. Git is not yet reaped then, so the id is
/// still its own.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = killpg(leader, Signal::SIGKILL);
        }
    }
}

async fn run(mut command: Command, remote: &str) -> Result<()> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::lasting("the node has no git program on its PATH"),
        _ => Error::passing(format_args!("cannot run git: {error}")),
    })?;
    let mut group = Group(child.id().and_then(|id| id.try_into().ok()).map(Pid::from_raw));
    let mut complaint = Vec::new();
    if let Some(mut stderr) = child.stderr.take() {
        (&mut stderr).take(LONGEST_COMPLAINT).read_to_end(&mut complaint).await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
    }
    let status = child.wait().await?;
    group.0 = None;
    if status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&complaint);
    let mut complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    if let Ok(url) = Url::parse(remote) {
        // A lone user name is often a token.
        let secret = url.password().unwrap_or(url.username());
        if !secret.is_empty() && url.scheme() != "ssh" {
            complaint = complaint.replace(secret, "<redacted>");
        }
    }
    Err(Error::passing(format_args!("git failed ({status}): {complaint}")))
}
