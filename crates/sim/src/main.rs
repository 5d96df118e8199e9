//! Runs any number of seeds, replays one with a trace, or plays a scenario.

use std::error::Error;
use std::process::ExitCode;

use decamp_sim::{Failure, Sim};

const USAGE: &str = "usage: decamp-sim seeds COUNT [FIRST] | trace SEED | play FILE";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether everything passed.
fn run(arguments: &[&str]) -> Result<bool, Box<dyn Error>> {
    Ok(match *arguments {
        ["seeds", count] => seeds(count.parse()?, 0),
        ["seeds", count, first] => seeds(count.parse()?, first.parse()?),
        ["trace", seed] => show(Sim { trace: true, ..Sim::default() }.run(seed.parse()?)),
        ["play", file] => show(Sim::default().play(&std::fs::read_to_string(file)?)),
        _ => return Err("unknown arguments".into()),
    })
}

fn seeds(count: usize, first: u64) -> bool {
    let failed = (first..).take(count).filter(|&seed| !show(Sim::default().run(seed))).count();
    println!("{} of {count} seeds passed, from seed {first}", count - failed);
    failed == 0
}

fn show(outcome: Result<String, Failure>) -> bool {
    match &outcome {
        Ok(transcript) => print!("{transcript}"),
        Err(failure) => println!("{failure}"),
    }
    outcome.is_ok()
}
