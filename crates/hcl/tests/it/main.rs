mod bounds;
mod expressions;
mod files;
mod functions;
mod hcl1;
mod round_trips;
mod saved;

use decamp_hcl::hcl2::{self, Options};
use decamp_hcl::{Body, Diagnostic, Source};

fn evaluate(text: &str) -> Result<Body, Diagnostic> {
    hcl2::evaluate(&Source::new("job.hcl", text), &Options::default())
}

/// The JSON of the attribute `v`.
fn json_of(body: &Body) -> String {
    body.attribute("v").unwrap().value.to_json().to_string()
}
