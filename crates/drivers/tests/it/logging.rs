use std::os::unix::fs::symlink;

use super::*;

fn small_logs(rig: &Rig, script: &str) -> Launch {
    let mut launch = rig.shell(script);
    launch.logs.as_mut().unwrap().max_bytes = 10_000;
    launch
}

#[tokio::test]
async fn logs_rotate_between_lines_and_continue_across_restarts() {
    let rig = Rig::new();
    rig.output(small_logs(&rig, "seq 10000 19999; echo one >&2")).await;
    rig.output(small_logs(&rig, "seq 20000 20499; echo two >&2")).await;

    let mut names: Vec<_> =
        fs::read_dir(rig.path("logs")).unwrap().map(|it| it.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["t.stderr.0", "t.stdout.10", "t.stdout.8", "t.stdout.9"]);
    let files = [8, 9, 10].map(|index| rig.read(&format!("logs/t.stdout.{index}")));
    assert!(files.iter().all(|text| text.len() <= 10_000 && text.ends_with('\n')));
    let kept: Vec<u32> = files.concat().lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(kept, (kept[0]..20_500).collect::<Vec<_>>());
    assert_eq!(rig.read("logs/t.stderr.0"), "one\ntwo\n");
}

#[tokio::test]
async fn a_log_that_cannot_be_written_does_not_hold_up_the_task() {
    let rig = Rig::new();
    // The shim cannot open its second file.
    rig.output(small_logs(&rig, "mkdir logs/t.stdout.1; head -c 1000000 /dev/zero")).await;
    assert_eq!(rig.read("logs/t.stdout.0").len(), 10_000);
}

#[tokio::test]
async fn a_link_in_place_of_a_log_is_not_followed() {
    let rig = Rig::new();
    fs::create_dir(rig.path("logs")).unwrap();
    symlink(rig.path("other"), rig.path("logs/t.stdout.0")).unwrap();
    let error = rig.spawner.launch(rig.shell("echo hello")).await.unwrap_err();
    assert!(error.message.starts_with("cannot log to"), "{error:?}");
    assert!(!rig.path("other").exists());
}

#[tokio::test]
async fn disabled_logs_leave_no_files() {
    let rig = Rig::new();
    rig.output(Launch { logs: None, ..rig.shell("seq 100000") }).await;
    assert!(!rig.path("logs").exists());
}
