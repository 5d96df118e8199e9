//! A job in JSON: as a request to the API, and as a file.

#![no_main]

use decamp_fuzz::{check_draft, check_error};
use decamp_jobspec::{ParseOptions, parse_checked};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let request = match decamp_json::parse(bytes) {
        Ok(request) => request,
        Err(error) => return check_error(error),
    };
    check_draft(decamp_json::member(&request, "Job").unwrap_or(&request));

    let text = String::from_utf8_lossy(bytes);
    if let Err(error) = parse_checked("job.json", &text, &ParseOptions::default()) {
        check_error(error);
    }
});
