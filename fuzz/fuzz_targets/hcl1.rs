//! The reader of agent files, in HCL1 and in JSON.

#![no_main]

use decamp_fuzz::check_error;
use decamp_hcl::{Source, hcl1};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Source::read("agent.hcl", bytes) {
        Ok(source) => hcl1::read(&source).map_or_else(check_error, drop),
        Err(error) => check_error(error),
    }
});
