use std::os::unix::fs::{PermissionsExt, symlink};

use decamp_drivers::{Recovered, recover};
use nix::unistd::{Uid, User};

use super::*;

#[tokio::test]
async fn a_task_gets_its_own_environment_directory_and_oom_score() {
    let rig = Rig::new();
    let mut launch = rig.shell("echo \"$WHO ${HOME-unset}\"; pwd; cat - /proc/self/oom_score_adj");
    launch.env.insert("WHO".into(), "a=b".into());
    launch.work_dir = Some("/".into());
    launch.oom_score_adj = Some(1000);
    assert_eq!(rig.output(launch).await, "a=b unset\n/\n1000\n");
}

#[tokio::test]
async fn a_task_starts_with_no_signal_blocked_or_ignored() {
    let rig = Rig::new();
    let args = ["-E", "^Sig(Blk|Ign)", "/proc/self/status"].map(String::from).into();
    let output = rig.output(Launch { command: "grep".into(), args, ..rig.shell("") }).await;
    assert_eq!(output, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

#[tokio::test]
async fn no_descriptor_leaks_from_the_agent_to_the_spawner_or_from_the_shim_to_the_task() {
    let _inheritable = nix::unistd::pipe().unwrap();
    let rig = Rig::new();
    assert_eq!(rig.output(rig.shell("ls /proc/$$/fd; true")).await, "0\n1\n2\n");

    let task = rig.start(LINGER).await;
    let held = format!("/proc/{}/fd", spawner_of(&task));
    eventually("the spawner holds three", || fs::read_dir(&held).unwrap().count() == 3).await;
    assert_eq!(fs::read_link(format!("{held}/2")).unwrap(), Path::new("/dev/null"));
    task.kill().await;
}

#[tokio::test]
async fn a_command_is_looked_up_in_local_then_the_task_directory_then_path() {
    let rig = Rig::new();
    let echo = || Launch { command: "echo".into(), args: vec!["host".into()], ..rig.shell("") };
    rig.output(echo()).await;
    // Another process writes these, so that no fork of this one holds them open as they are run.
    rig.output(rig.shell("printf '#!/bin/sh\\necho task' > echo")).await;
    rig.output(echo()).await;
    rig.output(rig.shell("mkdir local; printf '#!/bin/sh\\necho local' > local/echo")).await;
    assert_eq!(rig.output(echo()).await, "host\ntask\nlocal\n");
}

#[tokio::test]
async fn a_failed_launch_names_its_cause_and_leaves_nothing_started() {
    let (rig, outside) = (Rig::new(), tempfile::NamedTempFile::new().unwrap());
    symlink(outside.path(), rig.path("link")).unwrap();
    rig.output(rig.shell("echo '#!/no/such/sh' > script; echo junk > junk")).await;
    fs::remove_dir_all(rig.state_dir()).unwrap();
    let base = || rig.shell("true");
    let command = |name: &str| Launch { command: name.into(), ..base() };

    for (launch, cause) in [
        (command("nonesuch"), "\"nonesuch\" was not found in the task's directory or in PATH"),
        (command("script"), "cannot run the interpreter or loader of"),
        (command("junk"), "Exec format error"),
        (command("link"), "Permission denied"),
        (Launch { work_dir: Some("/no/such".into()), ..base() }, "working directory \"/no/such\""),
        (Launch { user: Some("no-such-user".into()), ..base() }, "no user \"no-such-user\""),
        (
            Launch { user: Some("0".into()), denied_users: vec!["root".into()], ..base() },
            "is disallowed",
        ),
        (Launch { args: vec!["a\0b".into()], ..base() }, "an argument contains a NUL byte"),
        (Launch { args: vec!["x".repeat(7 << 20)], ..base() }, "Argument list too long"),
    ] {
        let error = rig.spawner.launch(launch).await.unwrap_err();
        assert!(error.message.contains(cause) && !error.retryable, "{error:?}");
        assert!(matches!(recover(&rig.state_dir()).await, Ok(Recovered::NeverStarted)));
    }
    assert_eq!(outside.path().metadata().unwrap().permissions().mode() & 0o111, 0);
}

#[tokio::test]
async fn a_program_that_is_still_being_written_is_worth_another_try() {
    let rig = Rig::new();
    fs::copy("/bin/sh", rig.path("busy")).unwrap();
    let _writer = fs::File::options().append(true).open(rig.path("busy")).unwrap();
    let launch = Launch { command: "busy".into(), ..rig.shell("true") };
    let error = rig.spawner.launch(launch).await.unwrap_err();
    assert!(error.message.contains("Text file busy") && error.retryable, "{error:?}");
}

#[tokio::test]
async fn only_root_runs_a_task_as_another_user() {
    let rig = Rig::new();
    let other = if Uid::effective().is_root() { "nobody" } else { "root" };
    let script = rig.shell("id -u > /dev/stdout");
    let launch = Launch { user: Some(other.into()), work_dir: Some("/".into()), ..script };
    if Uid::effective().is_root() {
        let uid = User::from_name(other).unwrap().unwrap().uid;
        assert_eq!(rig.output(launch).await, format!("{uid}\n"));
    } else {
        let error = rig.spawner.launch(launch).await.unwrap_err();
        assert!(error.message.starts_with("cannot run as the user \"root\""), "{error:?}");
    }
}

#[tokio::test]
async fn a_directory_runs_one_task_at_a_time() {
    let rig = Rig::new();
    let launch = || rig.spawner.launch(rig.shell(LINGER));
    let ((Ok(task), Err(error)) | (Err(error), Ok(task))) = tokio::join!(launch(), launch()) else {
        panic!("exactly one launch should succeed");
    };
    assert!(error.message.ends_with("is already running"), "{error:?}");
    task.kill().await;
    assert_eq!(rig.start("exit 3").await.wait().await.code, 3);
}

#[tokio::test]
async fn a_dead_spawner_is_replaced_and_its_tasks_run_on() {
    let rig = Rig::new();
    let task = rig.start(LINGER).await;
    let spawner = spawner_of(&task);
    send(spawner, Signal::SIGKILL);
    eventually("the spawner is reaped", || status(spawner, "State").is_none()).await;

    let second = Launch { state_dir: rig.path("second"), ..rig.shell("echo again") };
    assert_eq!(rig.output(second).await, "again\n");
    assert!(!task.kill().await.shim_lost);
}

#[tokio::test]
async fn a_shim_has_its_own_session_and_little_memory_and_leaves_no_zombie() {
    let rig = Rig::new();
    let task = rig.start(&format!("echo $$ > pids; echo hello; {LINGER}")).await;
    rig.pids(1).await;
    let shim = shim_of(&task);
    let pid = Pid::from_raw(shim.try_into().unwrap());
    assert_eq!(nix::unistd::getsid(Some(pid)), Ok(pid));

    // Only writable mappings count: a binary that has just been built is dirty too.
    let (mut writable, mut kilobytes) = (false, 0);
    for line in fs::read_to_string(format!("/proc/{shim}/smaps")).unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [range, mode, ..] if range.contains('-') => writable = mode.contains('w'),
            ["Private_Dirty:", size, _] if writable => kilobytes += size.parse::<usize>().unwrap(),
            _ => {}
        }
    }
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).unwrap().unwrap();
    assert!(kilobytes * 1024 / page as usize <= 32, "the shim has written to {kilobytes} kB");

    task.kill().await;
    eventually("the shim is reaped", || status(shim, "State").is_none()).await;
}
