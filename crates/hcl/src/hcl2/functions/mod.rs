//! The functions of Nomad's job files, in one table for each kind.
//!
//! `try`, `can` and `convert` are the evaluator's own, as they take expressions.

mod collections;
mod crypto;
mod dates;
mod encoding;
mod files;
mod fileset;
mod format;
mod network;
mod numbers;
mod strings;
pub(super) mod yaml_decode;
mod yaml_encode;

use std::ops::{Deref, RangeInclusive};

use super::Options;
use super::budget::Budget;
use super::fault::{Fault, Outcome};
use crate::Value;

const TABLES: [&[Function]; 9] = [
    collections::FUNCTIONS,
    crypto::FUNCTIONS,
    dates::FUNCTIONS,
    encoding::FUNCTIONS,
    files::FUNCTIONS,
    format::FUNCTIONS,
    network::FUNCTIONS,
    numbers::FUNCTIONS,
    strings::FUNCTIONS,
];

/// As the end of an arity: any number of arguments.
const MANY: usize = usize::MAX;

pub(super) struct Function {
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&Args) -> Outcome<Value>,
}

const fn function(
    name: &'static str,
    arity: RangeInclusive<usize>,
    body: fn(&Args) -> Outcome<Value>,
) -> Function {
    Function { name, arity, body }
}

pub(super) fn find(name: &str, budget: &Budget) -> Outcome<&'static Function> {
    let all = || TABLES.into_iter().flatten();
    if let Some(function) = all().find(|function| function.name == name) {
        return Ok(function);
    }
    budget.step(all().count())?;
    let fault = Fault::new(format!("there is no function named \"{name}\""));
    Err(fault.suggesting(name, all().map(|function| function.name)))
}

impl Function {
    pub fn call(&self, values: &[Value], budget: &Budget, options: &Options) -> Outcome<Value> {
        let Self { name, arity, body } = self;
        if !arity.contains(&values.len()) {
            let wanted = match (*arity.start(), *arity.end()) {
                (1, 1) => "1 argument".to_owned(),
                (least, MANY) => format!("{least} or more arguments"),
                (least, most) if least == most => format!("{least} arguments"),
                (least, most) => format!("{least} to {most} arguments"),
            };
            return Err(Fault::new(format!("{name}() takes {wanted}, not {}", values.len())));
        }
        body(&Args { values, budget, options }).map_err(|fault| fault.during(&format!("{name}()")))
    }
}

/// The arguments of a call, which are as many as the function's arity says.
struct Args<'a> {
    values: &'a [Value],
    budget: &'a Budget,
    options: &'a Options,
}

impl Args<'_> {
    fn text(&self, index: usize) -> Outcome<String> {
        Ok(self[index].to_text()?)
    }

    fn list(&self, index: usize) -> Outcome<&[Value]> {
        Ok(self[index].as_list()?)
    }

    fn texts(&self, index: usize) -> Outcome<Vec<String>> {
        self.list(index)?.iter().map(|item| Ok(item.to_text()?)).collect()
    }

    fn float(&self, index: usize) -> Outcome<f64> {
        Ok(self[index].to_number()?.as_f64())
    }

    fn count(&self, index: usize) -> Outcome<usize> {
        let count = usize::try_from(self[index].to_i64()?);
        Ok(count.map_err(|_| self[index].mismatch("a number that is not negative"))?)
    }
}

impl Deref for Args<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.values
    }
}

fn size(length: usize) -> Value {
    Value::from(i64::try_from(length).unwrap_or(i64::MAX))
}
