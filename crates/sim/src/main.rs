//! Runs any number of seeds, replays one with a trace, or plays a scenario.

use std::error::Error;
use std::process::ExitCode;

use decamp_sim::{Failure, Sim};

const USAGE: &str =
    "usage: decamp-sim seeds COUNT [FIRST] | raft COUNT [FIRST] | trace SEED | play FILE";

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
        [mode @ ("seeds" | "raft"), count, ref first @ ..] if first.len() <= 1 => {
            let sim = Sim { raft: mode == "raft", ..Sim::default() };
            seeds(sim, count.parse()?, first.first().map_or(Ok(0), |first| first.parse())?)
        }
        ["trace", seed] => show(Sim { trace: true, ..Sim::default() }.run(seed.parse()?)),
        ["play", file] => show(Sim::default().play(&std::fs::read_to_string(file)?)),
        _ => return Err("unknown arguments".into()),
    })
}

fn seeds(sim: Sim, count: usize, first: u64) -> bool {
    let failures = (first..).take(count).filter_map(|seed| sim.run(seed).err());
    let failed = failures.inspect(|failure| println!("{failure}")).count();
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
