//! Scenarios with reviewed transcripts, random runs, and proof that the checker can fail.

mod checker;

use decamp_sim::Sim;

const SEEDS: u64 = 200;

#[test]
fn scenarios() {
    insta::glob!("scenarios/*.txt", |path| {
        let script = std::fs::read_to_string(path).unwrap();
        let transcript = Sim::default().play(&script).unwrap();
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(transcript);
        });
    });
}

fn run(seeds: impl Iterator<Item = u64>) {
    seeds.for_each(|seed| drop(Sim::default().run(seed).unwrap()));
}

#[test]
fn even_seeds_keep_every_rule_and_settle() {
    run((0..SEEDS).step_by(2));
}

#[test]
fn odd_seeds_keep_every_rule_and_settle() {
    run((1..SEEDS).step_by(2));
}

#[test]
fn seeds_on_real_rafts_keep_every_rule_and_settle() {
    (0..2).for_each(|seed| drop(Sim { raft: true, ..Sim::default() }.run(seed).unwrap()));
}

#[test]
fn a_seed_fixes_everything_that_happens() {
    let trace = |seed| Sim { trace: true, ..Sim::default() }.run(seed).unwrap();
    assert_eq!(trace(1), trace(1));
    assert_ne!(trace(1), trace(2));
}

#[test]
fn a_mistake_in_a_script_is_named() {
    for (script, mistake) in [("job web cuont=2", "cuont"), ("node n1\nreboot n1", "reboot")] {
        assert!(Sim::default().play(script).unwrap_err().cause.contains(mistake));
    }
}
