//! Collects findings, each with the blocks around it. Nothing is formatted for a sound job.

use std::fmt::Display;

use super::Report;

const MAX_FINDINGS: usize = 25;
const MAX_MESSAGE_CHARS: usize = 200;
const MAX_NAME_CHARS: usize = 64;

#[derive(Default)]
pub struct Checker<'a> {
    /// The kind and name of each enclosing block.
    place: Vec<(&'static str, &'a str)>,
    errors: Findings,
    warnings: Findings,
}

impl<'a> Checker<'a> {
    pub fn within(&mut self, kind: &'static str, name: &'a str, check: impl FnOnce(&mut Self)) {
        self.place.push((kind, name));
        check(self);
        self.place.pop();
    }

    pub fn error(&mut self, message: impl Display) {
        self.errors.add(&self.place, &message);
    }

    pub fn require(&mut self, holds: bool, otherwise: impl Display) {
        if !holds {
            self.error(otherwise);
        }
    }

    /// Like `require`, but the job may run.
    pub fn advise(&mut self, holds: bool, otherwise: impl Display) {
        if !holds {
            self.warnings.add(&self.place, &otherwise);
        }
    }

    pub fn finish(self) -> Report {
        Report { errors: self.errors.finish(), warnings: self.warnings.finish() }
    }
}

#[derive(Default)]
struct Findings {
    shown: Vec<String>,
    left_out: usize,
}

impl Findings {
    fn add(&mut self, place: &[(&str, &str)], message: &dyn Display) {
        if self.shown.len() == MAX_FINDINGS {
            self.left_out += 1;
            return;
        }
        let steps =
            place.iter().map(|(kind, name)| format!("{kind} {:?}: ", cut(name, MAX_NAME_CHARS)));
        self.shown.push(steps.chain([cut(&message.to_string(), MAX_MESSAGE_CHARS)]).collect());
    }

    fn finish(mut self) -> Vec<String> {
        if self.left_out > 0 {
            self.shown.push(format!("and {} more", self.left_out));
        }
        self.shown
    }
}

fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
