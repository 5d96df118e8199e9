mod complete;
mod parse;
mod properties;
mod storage;
mod validate;

use decamp_jobspec::ParseOptions;
use decamp_model::job::Job;
use serde_json::Value;

/// Uses nearly everything that Decamp supports.
const SHOP: &str = include_str!("jobs/shop.nomad.hcl");
/// Uses the blocks that parse and are then refused.
const BEYOND: &str = include_str!("jobs/beyond.nomad.hcl");

fn draft(text: &str) -> Value {
    let parsed = decamp_jobspec::parse("test.hcl", text, &ParseOptions::default());
    parsed.unwrap_or_else(|error| panic!("{error}"))
}

fn job(text: &str) -> Job {
    decamp_jobspec::complete(&draft(text)).unwrap_or_else(|error| panic!("{error}"))
}

/// A valid job file with more text in its job (line 2), group (line 4) and task (line 6).
/// A `;` stands for a line break.
fn file(job: &str, group: &str, task: &str) -> String {
    let text = format!(
        r#"job "j" {{;{job};group "g" {{;{group};task "t" {{;{task}
        driver = "raw_exec";config {{ command = "/bin/true" }};}};}};}}"#
    );
    text.replace(';', "\n")
}
