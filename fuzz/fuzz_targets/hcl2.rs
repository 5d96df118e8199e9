//! A job file, from the HCL2 evaluator to validation.

#![no_main]

use decamp_fuzz::{check_draft, check_error};
use decamp_jobspec::{ParseOptions, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match parse("job.hcl", &String::from_utf8_lossy(bytes), &ParseOptions::default()) {
        Ok(draft) => check_draft(&draft),
        Err(error) => check_error(error),
    }
});
