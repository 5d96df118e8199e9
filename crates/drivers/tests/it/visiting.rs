//! Commands that run beside a task.

use decamp_drivers::{Output, Visit};

use super::*;

async fn gather(mut visit: Visit) -> (String, String, i32) {
    let (mut out, mut err) = (String::new(), String::new());
    loop {
        match visit.next().await {
            Output::Stdout(data) => out += str::from_utf8(&data).unwrap(),
            Output::Stderr(data) => err += str::from_utf8(&data).unwrap(),
            Output::Exited(exit) => return (out, err, exit.code),
        }
    }
}

#[tokio::test]
async fn a_command_has_three_streams_and_an_exit_code() {
    let rig = Rig::new();
    let task = rig.start(LINGER).await;
    let launch = rig.shell("cat; echo no >/dev/stderr; exit 7");
    let (visit, mut input) = rig.spawner.visit(&task, launch, false).await.unwrap();
    let text = "row\n".repeat(100_000);
    let feed = async {
        input.write(text.as_bytes()).await;
        input.close().await;
    };
    let (gathered, ()) = tokio::join!(gather(visit), feed);
    assert!(gathered == (text, "no\n".into(), 7));
    task.kill().await;
}

#[tokio::test]
async fn a_terminal_takes_its_size() {
    let rig = Rig::new();
    let task = rig.start(LINGER).await;
    let launch = rig.shell("read _; stty size </dev/tty");
    let (visit, mut input) = rig.spawner.visit(&task, launch, true).await.unwrap();
    input.resize(31, 97);
    input.write(b"\n").await;
    assert_eq!(gather(visit).await, ("\r\n31 97\r\n".into(), String::new(), 0));
    task.kill().await;
}

#[tokio::test]
async fn a_command_ends_with_its_caller_and_with_its_task() {
    let rig = Rig::new();
    let task = rig.start(LINGER).await;
    let launch = rig.shell("setsid sleep 100 & echo $! >>pids; echo $$ >>pids; wait");
    let visit = rig.spawner.visit(&task, launch, false).await.unwrap();
    let pids = rig.pids(2).await;
    drop(visit);
    eventually("both have ended", || !pids.iter().any(|pid| is_alive(*pid))).await;
    assert!(is_alive(task.pid()));

    let (visit, _input) = rig.spawner.visit(&task, rig.shell(LINGER), false).await.unwrap();
    task.kill().await;
    assert_eq!(gather(visit).await.2, 137);
}
