use std::path::Path;

use crate::local_cluster::{LocalCluster, decamp, field, run};

#[test]
fn the_demo_empties_a_node_under_load_and_leaves_nothing_behind() {
    let mut cluster = LocalCluster::start();
    let transcript = cluster.transcript.clone();
    let number = |key| field(&transcript, key).parse::<usize>().unwrap();
    assert!(number("Requests served") > 0, "{transcript}");
    assert_eq!(transcript.matches("running -> complete").count(), 1, "{transcript}");
    // Nomad has no surge.
    let is_decamp = std::env::var_os("TEST_AGENT").is_none();
    assert_eq!(number("Requests dropped") == 0, is_decamp, "{transcript}");

    let home = transcript.lines().next().unwrap().split_once(" in ").unwrap().1;
    assert!(processes_in(home) >= 5, "four agents and a task");
    assert!(cluster.stop().success());
    assert!(!Path::new(home).exists());
    assert_eq!(processes_in(home), 0);
}

#[test]
fn an_agent_that_cannot_start_is_an_error_that_leaves_no_files() {
    let temporary = tempfile::tempdir().unwrap();
    let mut command = decamp(&["demo", "-agent", "false"]);
    command.env("TMPDIR", temporary.path());
    assert!(run(command, "", 1).contains(r#"the agent "server" ended"#));
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

/// The number of processes whose command line or environment names `directory`.
fn processes_in(directory: &str) -> usize {
    let names = |file| {
        std::fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(directory))
    };
    let processes = Path::new("/proc").read_dir().unwrap().flatten().map(|entry| entry.path());
    processes
        .filter(|process| names(process.join("cmdline")) || names(process.join("environ")))
        .count()
}
