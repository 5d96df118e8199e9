//! An [`Isolation`], checked against this machine and made exact for a shim.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use decamp_model::job::Propagation;
use serde::{Deserialize, Serialize};

use crate::cgroup::Version;
use crate::exec::{Isolation, Mount, SHARED_DIR};
use crate::{LaunchError, mount};

#[derive(Serialize, Deserialize)]
pub struct Sandbox {
    /// The task's directory.
    pub root: PathBuf,
    /// Its sources exist and hold no symlink, and a mount comes before those beneath it.
    pub isolation: Isolation,
    /// Where in the task the agent's own directories would show.
    pub hidden: Vec<PathBuf>,
    /// Where in the task its program may be, in order.
    pub candidates: Vec<PathBuf>,
    pub cgroups: Version,
    pub cgroup_name: OsString,
}

impl Sandbox {
    /// Blocks, as a volume may be on the network.
    pub fn plan(
        mut isolation: Isolation,
        root: PathBuf,
        state_dir: &Path,
        (command, search): (&str, &str),
    ) -> Result<Self, LaunchError> {
        let provisions = &mut isolation.provisions;
        let candidates = candidates(command, &provisions.volumes, search);
        isolation.system = present(isolation.system)?;
        let private = provisions.private_dirs.iter().filter_map(|dir| dir.canonicalize().ok());
        let hidden = private.flat_map(|dir| appearances(dir, &isolation.system)).collect();

        provisions.volumes.iter_mut().try_for_each(check_volume)?;
        provisions.volumes.insert(0, Mount::following(&provisions.shared_dir, SHARED_DIR, false));
        for mounts in [&mut isolation.system, &mut provisions.volumes] {
            mounts.sort_by_key(|it| Path::new("/").join(&it.destination).components().count());
        }
        Ok(Self {
            root,
            isolation,
            hidden,
            candidates,
            cgroups: Version::detect().map_err(LaunchError::permanent)?,
            cgroup_name: state_dir.file_name().unwrap_or_default().to_owned(),
        })
    }
}

/// As in Nomad, one list of paths serves machines that lack some of them.
fn present(mounts: Vec<Mount>) -> Result<Vec<Mount>, LaunchError> {
    let resolve = |mount: Mount| match mount.source.canonicalize() {
        Ok(source) => Some(Ok(Mount { source, ..mount })),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => Some(Err(LaunchError::cannot(format!("use {:?}", mount.source), error))),
    };
    mounts.into_iter().filter_map(resolve).collect()
}

fn check_volume(volume: &mut Mount) -> Result<(), LaunchError> {
    let source = volume.source.clone();
    let failed = |error| LaunchError::cannot(format!("use the volume at {source:?}"), error);
    volume.source = source.canonicalize().map_err(failed)?;
    if volume.propagation == Propagation::Private
        || mount::propagates(&source, volume.propagation).map_err(failed)?
    {
        return Ok(());
    }
    Err(LaunchError::permanent(format!(
        "mounts cannot propagate at {source:?}: it is not on a shared mount; see `mount --make-rshared`"
    )))
}

/// The paths at which `mounts` show the host's directory `dir` as a part of something larger.
fn appearances(dir: PathBuf, mounts: &[Mount]) -> impl Iterator<Item = PathBuf> {
    mounts
        .iter()
        .filter_map(move |it| Some(it.destination.join(dir.strip_prefix(&it.source).ok()?)))
}

fn candidates(command: &str, volumes: &[Mount], search: &str) -> Vec<PathBuf> {
    let own = ["local", ""].map(Path::new).into_iter();
    let mounted = volumes.iter().map(|volume| volume.destination.as_path());
    let searched = search.split(':').filter(|_| !command.contains('/')).map(Path::new);
    let within = |dir| Path::new("/").join(dir).join(command.trim_start_matches('/'));
    own.chain(mounted).chain(searched).map(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_sought_in_the_tasks_files_then_its_volumes_then_path() {
        let volumes = [Mount::following("/srv".as_ref(), "data", false)];
        let sought = |command| candidates(command, &volumes, "/bin");
        assert_eq!(sought("x"), ["/local/x", "/x", "/data/x", "/bin/x"].map(PathBuf::from));
        assert_eq!(sought("/a/x"), ["/local/a/x", "/a/x", "/data/a/x"].map(PathBuf::from));
    }

    #[test]
    fn a_private_directory_is_found_beneath_a_wider_mount() {
        let mounts = [("/var", "/host"), ("/var/li", "/li")]
            .map(|(source, destination)| Mount::following(source.as_ref(), destination, true));
        let found: Vec<_> = appearances("/var/lib/decamp".into(), &mounts).collect();
        assert_eq!(found, [Path::new("/host/lib/decamp")]);
    }
}
