//! The way from a task's output and files to the terminal.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use decamp_api::tasks::Log;

use crate::cli::output;

const DEFAULT_LINES: usize = 10;

// The flags that ask for only the end of a file or a log.
#[derive(clap::Args)]
pub struct End {
    /// Show only the end: 10 lines, unless -n or -c says otherwise
    #[arg(long)]
    tail: bool,
    /// Show the last lines
    #[arg(short = 'n', value_name = "LINES")]
    lines: Option<usize>,
    /// Show the last bytes
    #[arg(short = 'c', value_name = "BYTES", conflicts_with = "lines")]
    pub bytes: Option<u64>,
}

impl End {
    pub fn lines(&self) -> Option<usize> {
        self.lines.or(self.tail.then_some(DEFAULT_LINES))
    }
}
/// How much is read first in the search for the last lines.
const FIRST_GUESS: u64 = 16 << 10;

pub async fn copy(mut from: Log, to: impl Write + IsTerminal) -> Result<()> {
    let mut screen = Screen::new(to);
    while let Some(piece) = from.next().await.context("the reply broke off")?
        && screen.show(&piece)?
    {}
    Ok(())
}

/// Has `open_end` open ever more of the end, as lines may have any length.
pub async fn last_lines(
    lines: usize,
    open_end: impl AsyncFn(u64) -> Result<Log>,
) -> Result<Vec<u8>> {
    let mut window = FIRST_GUESS;
    loop {
        let (mut end, mut text) = (open_end(window).await?, Vec::new());
        while let Some(piece) = end.next().await.context("the reply broke off")? {
            text.extend(piece);
        }
        let from_end = text.split_inclusive(|&byte| byte == b'\n').rev();
        let length: usize = from_end.take(lines).map(<[u8]>::len).sum();
        if length < text.len() || (text.len() as u64) < window {
            return Ok(text.split_off(text.len() - length));
        }
        window = window.saturating_mul(4);
    }
}

/// A file or a pipe gets the bytes as they are. A terminal gets no control character of a task's.
pub struct Screen<W> {
    out: W,
    is_terminal: bool,
    /// The start of a character whose end is in the next piece.
    unfinished: Vec<u8>,
}

impl<W: Write + IsTerminal> Screen<W> {
    pub fn new(out: W) -> Self {
        Self { is_terminal: out.is_terminal(), out, unfinished: Vec::new() }
    }

    /// Returns whether anyone still reads.
    pub fn show(&mut self, piece: &[u8]) -> Result<bool> {
        let tamed = self.is_terminal.then(|| tame(&mut self.unfinished, piece));
        let bytes = tamed.as_ref().map_or(piece, String::as_bytes);
        match self.out.write_all(bytes).and_then(|()| self.out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write the output"),
        }
    }
}

fn tame(unfinished: &mut Vec<u8>, piece: &[u8]) -> String {
    let mut bytes = std::mem::take(unfinished);
    bytes.extend(piece);
    let held = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    *unfinished = bytes.split_off(bytes.len() - held);

    let mut safe = String::new();
    for part in String::from_utf8_lossy(&bytes).split_inclusive(['\n', '\t']) {
        let (text, end) = part.split_at(part.trim_end_matches(['\n', '\t', '\r']).len());
        safe += &output::escape(text);
        safe += end.trim_start_matches('\r');
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_gets_whole_characters_and_no_control_sequence() {
        let log = "é\t日\x1b[2J\r\nend".as_bytes();
        for size in 1..log.len() {
            let mut unfinished = Vec::new();
            let shown: String = log.chunks(size).map(|it| tame(&mut unfinished, it)).collect();
            assert_eq!(shown, "é\t日\\u001b[2J\nend");
        }
    }
}
