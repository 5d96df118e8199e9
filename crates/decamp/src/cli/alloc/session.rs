//! Joins this terminal, or these pipes, to a command in an allocation.

use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use console::Term;
use decamp_api::exec::{ExecEvent, ExecInput, ExecOutput};
use nix::sys::termios::{self, SetArg, Termios};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::screen::Screen;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// As from a shell, for a command whose reader has gone.
const BROKEN_PIPE: u8 = 141;

#[derive(clap::Args)]
pub struct Session {
    /// Pass standard input on; -i=false does not
    #[arg(short = 'i', default_value_t = true)]
    interactive: bool,
    /// Give the command a terminal, which is the default if standard input is one
    #[arg(short = 't', default_value_t = io::stdin().is_terminal())]
    tty: bool,
    /// In a terminal, this and a dot at the start of a line hang up; or `none`
    #[arg(short = 'e', default_value = "~", value_name = "CHARACTER")]
    escape: String,
}

impl Session {
    /// Also checks the flags.
    pub fn has_terminal(&self) -> Result<bool> {
        ensure!(self.escape == "none" || self.escape.len() == 1, "-e takes one character, or none");
        ensure!(!self.tty || io::stdin().is_terminal(), "-t needs a terminal on standard input");
        Ok(self.tty && self.interactive)
    }

    pub async fn hold(&self, (input, output): (ExecInput, ExecOutput)) -> Result<ExitCode> {
        let tty = self.has_terminal()?;
        let mut terminated = signal(SignalKind::terminate())?;
        let _raw = tty.then(RawMode::enter).transpose().context("cannot set up the terminal")?;
        tokio::select! {
            code = show(output, tty) => code,
            Ok(()) = self.feed(input, tty) => bail!("hung up, which ends the command"),
            _ = terminated.recv() => bail!("terminated, which ends the command"),
        }
    }

    /// Returns `Ok` for the escape sequence. After an error, the output says what went wrong.
    async fn feed(&self, mut input: ExecInput, tty: bool) -> Result<()> {
        let key = self.escape.bytes().next().filter(|_| tty && self.escape != "none");
        let (mut escape, mut resized) = (Escape::new(key), signal(SignalKind::window_change())?);
        let (mut typed, mut is_open) = (read_stdin(self.interactive), true);
        let mut size = None;
        loop {
            let now = Term::stdout().size_checked().or_else(|| Term::stderr().size_checked());
            if let Some((rows, columns)) = now.filter(|_| tty && now != size) {
                size = now;
                input.resize(rows, columns).await?;
            }
            tokio::select! {
                data = typed.recv(), if is_open => match data.map(|data| escape.filter(&data)) {
                    Some(Some(data)) => input.write(&data).await?,
                    Some(None) => return Ok(()),
                    None => {
                        is_open = false;
                        input.close().await?;
                    }
                },
                _ = resized.recv() => {}
                () = tokio::time::sleep(HEARTBEAT) => input.heartbeat().await?,
            }
        }
    }
}

async fn show(mut output: ExecOutput, tty: bool) -> Result<ExitCode> {
    let (mut stdout, mut stderr) = (Screen::new(io::stdout()), Screen::new(io::stderr()));
    loop {
        let is_read = match output.next().await.context("the command did not run to its end")? {
            ExecEvent::Stdout(data) if tty => {
                io::stdout().write_all(&data).and_then(|()| io::stdout().flush()).is_ok()
            }
            ExecEvent::Stdout(data) => stdout.show(&data)?,
            ExecEvent::Stderr(data) => stderr.show(&data)?,
            ExecEvent::Exited(code) => return Ok(u8::try_from(code).unwrap_or(u8::MAX).into()),
            _ => true,
        };
        if !is_read {
            return Ok(BROKEN_PIPE.into());
        }
    }
}

/// On a thread that nobody joins, as a read cannot be cancelled.
fn read_stdin(wanted: bool) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(1);
    if wanted {
        std::thread::spawn(move || {
            let mut buffer = vec![0; 32 << 10];
            while let Ok(count @ 1..) = io::stdin().read(&mut buffer)
                && sender.blocking_send(buffer[..count].to_vec()).is_ok()
            {}
        });
    }
    receiver
}

/// Until it is dropped, every key goes to the command.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> nix::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        termios::cfmakeraw(&mut raw);
        termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0).ok();
    }
}

/// Watches for the escape key at the start of a line, as `ssh` does.
struct Escape {
    key: Option<u8>,
    at_line_start: bool,
    held: Option<u8>,
}

impl Escape {
    fn new(key: Option<u8>) -> Self {
        Self { key, at_line_start: true, held: None }
    }

    /// What to pass on, or nothing to hang up.
    fn filter(&mut self, typed: &[u8]) -> Option<Vec<u8>> {
        let mut passed = Vec::with_capacity(typed.len());
        for &byte in typed {
            match self.held.take() {
                Some(_) if byte == b'.' => return None,
                Some(key) if byte != key => passed.extend([key, byte]),
                None if self.at_line_start && Some(byte) == self.key => self.held = self.key,
                _ => passed.push(byte),
            }
            self.at_line_start = matches!(byte, b'\r' | b'\n');
        }
        Some(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_escape_key_counts_only_at_the_start_of_a_line() {
        let mut escape = Escape::new(Some(b'~'));
        assert_eq!(escape.filter(b"a~.\r~~.\r~x\r~").unwrap(), b"a~.\r~.\r~x\r");
        assert_eq!(escape.filter(b"."), None);
        assert_eq!(Escape::new(None).filter(b"~.").unwrap(), b"~.");
    }
}
