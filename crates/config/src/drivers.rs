//! The settings of the `exec` driver, and the host's volumes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use decamp_model::{Caps, HostVolume, Name};

use crate::settings::{Problem, Settings};
use crate::{Error, ExecConfig};

pub fn exec(s: &Settings) -> Result<ExecConfig, Error> {
    let path = |key| format!("plugin.exec.config.{key}");
    let allow_caps = match s.origin(&path("allow_caps")) {
        Some(_) => s.list(&path("allow_caps"), |name| Ok(name.parse::<Caps>()?))?,
        None => vec![Caps::USUAL],
    };
    Ok(ExecConfig {
        chroot_env: chroot_env(s)?,
        allow_caps: allow_caps.into_iter().collect(),
        private_pids: s.parsed(&path("default_pid_mode"), is_private)?.unwrap_or(true),
        private_ipc: s.parsed(&path("default_ipc_mode"), is_private)?.unwrap_or(true),
        no_pivot_root: s.is_on(&path("no_pivot_root"))?,
    })
}

fn is_private(mode: &str) -> Result<bool, Problem> {
    match mode {
        "private" => Ok(true),
        "host" => Ok(false),
        _ => Err(format!("{mode:?} is not private or host").into()),
    }
}

fn chroot_env(s: &Settings) -> Result<BTreeMap<PathBuf, PathBuf>, Error> {
    let check = |(source, destination): (String, String)| {
        let problem = if !source.starts_with('/') {
            "the path on the host must be absolute"
        } else if destination.trim_matches('/').is_empty() {
            "the path in the task must lie beneath its root"
        } else {
            return Ok((source.into(), destination.into()));
        };
        Err(s.invalid(&format!("client.chroot_env.{source}"), problem))
    };
    s.pairs("client.chroot_env")?.into_iter().map(check).collect()
}

pub fn host_volumes(s: &Settings) -> Result<BTreeMap<Name, HostVolume>, Error> {
    const PREFIX: &str = "client.host_volume.";
    let blocks = s
        .paths_under(PREFIX)
        .map(|path| path.strip_suffix(".path").or(path.strip_suffix(".read_only")).unwrap_or(path));
    let read = |block: &str| {
        let path = s.parsed(&format!("{block}.path"), existing)?;
        let path = path.ok_or_else(|| s.invalid(block, "a host volume needs a path"))?;
        let read_only = s.is_on(&format!("{block}.read_only"))?;
        Ok((block.strip_prefix(PREFIX).unwrap_or(block).into(), HostVolume { path, read_only }))
    };
    blocks.collect::<BTreeSet<_>>().into_iter().map(read).collect()
}

fn existing(path: &str) -> Result<String, Problem> {
    if !path.starts_with('/') {
        return Err(format!("{path:?} is not an absolute path").into());
    }
    std::fs::metadata(path).map_err(|error| format!("cannot use {path:?}: {error}"))?;
    Ok(path.to_owned())
}
