use decamp_drivers::{Recovered, recover};

use super::*;

const INT: decamp_drivers::Signal = decamp_drivers::Signal::INT;

#[tokio::test]
async fn an_exit_has_its_code_or_its_signal() {
    let rig = Rig::new();
    for (script, code, signal) in
        [("exit 7", 7, None), ("kill $$", 143, Some(15)), ("kill -40 $$", 168, Some(40))]
    {
        let task = rig.start(script).await;
        let exit = task.wait().await;
        assert_eq!((exit.code, exit.signal, exit.shim_lost), (code, signal, false));
        assert_eq!(exit.started_at, task.started_at());
        assert_eq!(task.kill().await, exit);
    }
}

#[tokio::test]
async fn a_task_that_heeds_its_signal_is_not_killed() {
    let rig = Rig::new();
    let task = rig.start(&format!("trap 'echo bye; exit 4' INT; echo $$ > pids; {LINGER}")).await;
    assert_eq!(rig.pids(1).await, [task.pid()]);
    let (waited, stopped) = tokio::join!(task.wait(), task.stop(INT, Duration::MAX));
    assert_eq!((waited, stopped.code), (stopped, 4));
    assert_eq!(rig.read("logs/t.stdout.0"), "bye\n");
}

#[tokio::test]
async fn a_task_that_ignores_its_signal_is_killed() {
    let rig = Rig::new();
    let task = rig.start(&format!("trap '' INT; echo $$ > pids; {LINGER}")).await;
    rig.pids(1).await;
    let exit = task.stop(INT, Duration::from_millis(10)).await;
    assert_eq!((exit.code, exit.signal, exit.shim_lost), (137, Some(9), false));
}

#[tokio::test]
async fn every_descendant_has_gone_when_the_exit_is_reported() {
    let rig = Rig::new();
    let script = format!(
        "sleep 100 & echo $! >> pids
        (sleep 100 & echo $! >> pids)
        setsid sh -c 'setsid sleep 100 & echo $! >> pids; echo $$ >> pids; wait' &
        {LINGER}"
    );
    let task = rig.start(&script).await;
    let family = rig.pids(4).await;
    assert!(family.iter().all(|pid| is_alive(*pid)));

    let stopped = task.stop(decamp_drivers::Signal::TERM, Duration::MAX);
    tokio::time::timeout(Duration::from_secs(60), stopped).await.unwrap();
    assert!(!family.into_iter().any(is_alive));
}

#[tokio::test]
async fn a_killed_shim_takes_its_task_along() {
    let rig = Rig::new();
    let task = rig.start(&format!("({LINGER}) & echo $! >> pids; echo $$ >> pids; wait")).await;
    let family = rig.pids(2).await;

    send(shim_of(&task), Signal::SIGKILL);
    assert!(task.wait().await.shim_lost);
    eventually("the task has ended", || !family.iter().any(|pid| is_alive(*pid))).await;
    assert!(matches!(recover(&rig.state_dir()).await, Ok(Recovered::Vanished)));
    assert_eq!(rig.start("exit 3").await.wait().await.code, 3);
}

#[tokio::test]
async fn a_shim_outlasts_the_signals_that_stop_an_agent() {
    let rig = Rig::new();
    let task = rig.start(LINGER).await;
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM] {
        send(shim_of(&task), signal);
    }
    assert!(!task.kill().await.shim_lost);
}
