use std::process::Stdio;

use decamp_drivers::{Recovered, recover};
use tokio::time::timeout;

use super::*;

const AGENT_DIR: &str = "DECAMP_TEST_AGENT_DIR";

#[tokio::test]
#[ignore = "the agent that another test starts and kills"]
async fn agent() {
    let Some(dir) = std::env::var_os(AGENT_DIR) else { return };
    let script = format!(
        "echo before; echo $$ >> pids; while [ -e pids -a ! -e go ]; do sleep 0.05; done
        seq 50000; echo $$ >> pids; {LINGER}"
    );
    let spawner = Spawner::start().unwrap();
    spawner.launch(shell_in(dir.as_ref(), &script)).await.unwrap().wait().await;
}

#[tokio::test]
async fn a_task_outlives_its_killed_agent_and_is_taken_back_with_its_output() {
    let rig = Rig::new();
    let mut agent = tokio::process::Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "recovering::agent"])
        .env(AGENT_DIR, rig.dir.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = rig.pids(1).await[0];
    let spawner = parent(parent(pid, "decamp-shim"), "decamp-spawner");

    agent.start_kill().unwrap();
    agent.wait_with_output().await.unwrap(); // Would hang if anything else held its output.
    eventually("the spawner has exited", || !is_alive(spawner)).await;
    fs::write(rig.path("go"), "").unwrap();
    rig.pids(2).await;

    let Ok(Recovered::Running(task)) = recover(&rig.state_dir()).await else { panic!("not found") };
    assert_eq!(task.pid(), pid);
    assert!(!task.kill().await.shim_lost);
    let numbers: String = (1..=50_000).map(|n| format!("{n}\n")).collect();
    assert!(rig.read("logs/t.stdout.0") == format!("before\n{numbers}"));
}

#[tokio::test]
async fn an_exit_that_no_agent_saw_is_on_record() {
    let rig = Rig::new();
    assert!(matches!(recover(&rig.state_dir()).await, Ok(Recovered::NeverStarted)));
    let task = rig.start(&format!("trap 'exit 7' USR1; echo $$ > pids; {LINGER}")).await;
    let (shim, started_at) = (shim_of(&task), task.started_at());
    drop(task);
    send(rig.pids(1).await[0], Signal::SIGUSR1);
    eventually("the shim has exited", || !is_alive(shim)).await;

    let Ok(Recovered::Exited(exit)) = recover(&rig.state_dir()).await else { panic!("no exit") };
    assert_eq!((exit.code, exit.started_at), (7, started_at));
}

/// Leaves a launch in the queue of a frozen spawner, as an agent would by dying just then.
async fn abandon_a_launch(rig: &Rig) -> u32 {
    let first = rig.start(LINGER).await;
    let spawner = spawner_of(&first);
    first.kill().await;
    send(spawner, Signal::SIGSTOP);
    eventually("it is frozen", || status(spawner, "State").unwrap().starts_with('T')).await;

    let moment = Duration::from_millis(100);
    assert!(timeout(moment, rig.spawner.launch(rig.shell(LINGER))).await.is_err());
    assert!(timeout(moment, recover(&rig.state_dir())).await.is_err(), "it is too soon to tell");
    spawner
}

#[tokio::test]
async fn recovery_waits_for_a_launch_in_flight_and_finds_its_task() {
    let rig = Rig::new();
    send(abandon_a_launch(&rig).await, Signal::SIGCONT);
    let Ok(Recovered::Running(task)) = recover(&rig.state_dir()).await else { panic!("not found") };
    assert!(!task.kill().await.shim_lost);
}

#[tokio::test]
async fn a_launch_that_died_with_its_spawner_never_started() {
    let rig = Rig::new();
    send(abandon_a_launch(&rig).await, Signal::SIGKILL);
    assert!(matches!(recover(&rig.state_dir()).await, Ok(Recovered::NeverStarted)));
}

#[tokio::test]
async fn an_exit_file_that_is_empty_or_from_a_later_release_is_no_licence_to_start_again() {
    let rig = Rig::new();
    let exit_file = rig.state_dir().join("exit");
    fs::create_dir(rig.state_dir()).unwrap();

    fs::write(&exit_file, "").unwrap();
    assert!(matches!(recover(&rig.state_dir()).await, Ok(Recovered::Vanished)));
    fs::write(&exit_file, [0, 9, 0, 0, 0, 0]).unwrap();
    let error = recover(&rig.state_dir()).await.unwrap_err();
    assert!(error.to_string().contains("its format is version 9"), "{error}");
}
