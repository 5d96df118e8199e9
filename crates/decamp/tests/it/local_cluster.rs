//! A real server and three clients, running the service `web`: `decamp demo -keep`.
//!
//! Set `TEST_AGENT` to the path of `nomad` to run the same tests against Nomad.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub struct LocalCluster {
    demo: Child,
    pub address: String,
    /// What the demo printed up to the address.
    pub transcript: String,
}

impl LocalCluster {
    pub fn start() -> Self {
        let mut command = decamp(&["demo", "-keep"]);
        if let Some(program) = std::env::var_os("TEST_AGENT") {
            command.arg("-agent").arg(program);
        }
        let mut demo = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(demo.stdout.take().unwrap()).lines();
        let mut cluster = Self { demo, address: String::new(), transcript: String::new() };
        for line in lines.map(Result::unwrap) {
            if let Some((_, address)) = line.split_once("NOMAD_ADDR=") {
                cluster.address = address.to_owned();
                return cluster;
            }
            cluster.transcript += &(line + "\n");
        }
        panic!("the demo ended early:\n{}", cluster.transcript);
    }

    /// A command line, split at spaces, aimed at this cluster.
    pub fn command(&self, line: &str) -> Command {
        let mut command = decamp(&Vec::from_iter(line.split(' ')));
        command.env("NOMAD_ADDR", &self.address);
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str, stdin: &str, code: i32) -> String {
        run(self.command(line), stdin, code)
    }

    /// Presses Ctrl-C, and waits for the demo to clean up.
    pub fn stop(&mut self) -> ExitStatus {
        if self.demo.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.demo.id().cast_signed()), Signal::SIGINT).unwrap();
        }
        self.demo.wait().unwrap()
    }
}

impl Drop for LocalCluster {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The binary, without the `NOMAD_*` variables of whoever runs the tests.
pub fn decamp(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_decamp"));
    command.args(args).env_clear().envs(
        std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("NOMAD_")),
    );
    command
}

/// Checks a command's exit code, and returns all that it printed.
#[track_caller]
pub fn run(mut command: Command, stdin: &str, code: i32) -> String {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{command:?} printed:\n{text}");
    text
}

/// The value of the first `Key = value` line with this key.
#[track_caller]
pub fn field<'a>(text: &'a str, key: &str) -> &'a str {
    let mut fields = text.lines().filter_map(|line| line.split_once(" = "));
    fields.find(|(name, _)| name.trim() == key).unwrap_or_else(|| panic!("no {key} in:\n{text}")).1
}

/// A batch job that sleeps, and so holds a drain.
pub fn sleeper(name: &str, memory_mb: u32) -> String {
    format!(
        r#"job "{name}" {{
  type = "batch"
  task "t" {{
    driver = "raw_exec"
    config {{
      command = "/bin/sleep"
      args    = ["600"]
    }}
    resources {{
      memory = {memory_mb}
    }}
  }}
}}"#
    )
}
