//! The way to the terminal.
//!
//! Names and messages come from whoever may submit a job, so no control character gets through.
//! A closed pipe stops the output and not the command: a drain's exit code stays true.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use serde_json::Value;

static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Like `println!`, for exactly one line.
macro_rules! say {
    () => { $crate::cli::output::line("") };
    ($($format:tt)+) => { $crate::cli::output::line(&format!($($format)+)) };
}
pub(crate) use say;

pub fn line(text: &str) {
    if let Err(error) = writeln!(io::stdout(), "{}", escape(text))
        && error.kind() != ErrorKind::BrokenPipe
    {
        FAILURE.get_or_init(|| error);
    }
}

/// Fails if output was lost to anything but a reader that went away.
pub fn check() -> Result<()> {
    match FAILURE.get() {
        Some(error) => bail!("cannot write the output: {error}"),
        None => Ok(()),
    }
}

/// Prints any number of lines to standard error.
pub fn complain(text: &str) {
    for line in text.lines() {
        // There is nowhere left to report a failure to.
        let _ = writeln!(io::stderr(), "{}", escape(&line.replace('\t', "    ")));
    }
}

/// Asks a question, and fails unless the answer is yes.
pub fn confirm(question: &str) -> Result<()> {
    let _ = write!(io::stderr(), "{} [y/N] ", escape(question));
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).context("cannot read the answer")? == 0 {
        complain("\n");
        bail!("no answer, so nothing was changed; pass -yes to skip the question");
    }
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("not confirmed, so nothing was changed");
    }
    Ok(())
}

pub fn json(value: &Value) {
    format!("{value:#}").lines().for_each(line);
}

/// Starts a part of the output.
pub fn heading(title: &str) {
    line("");
    line(title);
}

/// Prints aligned `Key = value` lines.
pub fn fields<K: AsRef<str>>(fields: impl IntoIterator<Item = (K, String)>) {
    let row =
        |(key, value): (K, String)| vec![key.as_ref().to_owned(), format!("= {}", or_none(&value))];
    align(fields.into_iter().map(row).collect(), 1).iter().for_each(|text| line(text));
}

/// Columns of text under a header.
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self(vec![header.iter().map(ToString::to_string).collect()])
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.0.push(cells.iter().map(|cell| or_none(&cell.to_string()).to_owned()).collect());
    }

    pub fn lines(self) -> Vec<String> {
        align(self.0, 2)
    }

    pub fn print(self) {
        self.lines().iter().for_each(|text| line(text));
    }
}

fn or_none(text: &str) -> &str {
    if text.is_empty() { "<none>" } else { text }
}

fn align(mut rows: Vec<Vec<String>>, gap: usize) -> Vec<String> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &mut rows {
        for (cell, width) in row.iter_mut().zip(&mut widths) {
            *cell = escape(cell);
            *width = cell.chars().count().max(*width);
        }
    }
    let join = |row: &Vec<String>| {
        let mut text = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            text.push_str(cell);
            text.push_str(&" ".repeat(width - cell.chars().count() + gap));
        }
        text.trim_end().to_owned()
    };
    rows.iter().map(join).collect()
}

/// Spells out what could move the cursor or reorder a line, in a form that is also valid in JSON.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c == '\n' {
            safe.push_str("\\n");
        } else if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_stays_aligned_whatever_its_cells_hold() {
        let mut table = Table::new(&["ID", "Class", "N"]);
        table.row(&[&"é\x1b[2J\n", &"", &1]);
        assert_eq!(table.lines(), ["ID            Class   N", "é\\u001b[2J\\n  <none>  1"]);
    }

    #[test]
    fn escaped_json_means_the_same() {
        let value = Value::from("\u{9b}\u{7f}\u{202e}\n");
        let shown = escape(&value.to_string());
        assert!(shown.is_ascii() && !shown.contains('\u{7f}'));
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
    }
}
