//! The `variable`, `variables` and `locals` blocks.

use std::collections::{BTreeMap, BTreeSet};

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};

use super::blocks::{check_keys, expect_labels, required};
use super::expression::{Binding, Evaluator};
use super::fault::{Cause, Fault, Locate, Outcome, span_of};
use super::syntax;
use super::types::Type;
use crate::{Diagnostic, Source, Span, Value, hcl1};

/// The top-level blocks that this module uses up.
pub(super) const DECLARATIONS: [&str; 3] = ["variable", "variables", "locals"];

struct Variable<'f> {
    span: Span,
    kind: Type,
    value: Option<Value>,
    validations: Vec<&'f Block>,
}

type Declared<'f> = BTreeMap<&'f str, Variable<'f>>;

impl Evaluator<'_> {
    /// Gives each variable its value: the default, under the environment, files and `-var`.
    pub fn define_variables(&mut self, file: &Body) -> Result<(), Diagnostic> {
        let (source, options) = (self.source, self.options);
        let mut declared = self.declarations(file).map_err(|fault| fault.report(source))?;

        for (key, text) in &options.env {
            if let Some(variable) =
                key.strip_prefix("NOMAD_VAR_").and_then(|name| declared.get_mut(name))
            {
                variable.value = Some(self.read_text(&Source::new(key, text), &variable.kind)?);
            }
        }
        for var_file in &options.var_files {
            self.apply_file(var_file, &mut declared)?;
        }
        for (name, text) in &options.vars {
            let flag = Source::new(format!("-var {name}"), text);
            let Some(variable) = declared.get_mut(name.as_str()) else {
                if options.allow_undeclared {
                    continue;
                }
                return Err(undeclared(&flag, Span::default(), name, &declared));
            };
            variable.value = Some(self.read_text(&flag, &variable.kind)?);
        }

        for (name, variable) in &mut declared {
            let value = variable.value.take().ok_or_else(|| {
                source.error(variable.span, format!("variable \"{name}\" has no value")).with_hint(
                    format!("give it a default, or set it with -var {name}=… or NOMAD_VAR_{name}"),
                )
            })?;
            let binding =
                Binding { value: value.into(), is_set: matches!(variable.kind, Type::Set(_)) };
            self.variables.insert((*name).to_owned(), binding);
        }
        declared
            .iter()
            .flat_map(|(name, variable)| variable.validations.iter().map(move |rule| (name, rule)))
            .try_for_each(|(name, rule)| self.validate(name, rule))
            .map_err(|fault| fault.report(source))
    }

    /// Evaluates the locals, each after those that it turns out to need. The waiting ones are kept
    /// in a list, so that a long chain of locals uses no stack.
    pub fn define_locals(&mut self, file: &Body) -> Outcome<()> {
        let mut definitions = BTreeMap::new();
        for block in file.get_blocks("locals") {
            for (name, expression) in definitions_in(block)? {
                if definitions.insert(name, expression).is_some() {
                    return Err(
                        Fault::new(format!("local \"{name}\" is declared twice")).at(expression)
                    );
                }
                self.locals.insert(name.to_owned(), None);
            }
        }
        let mut started = BTreeSet::new();
        for (&name, &expression) in &definitions {
            let mut waiting = Vec::from_iter(started.insert(name).then_some((name, expression)));
            while let Some(&(name, expression)) = waiting.last() {
                match self.eval(expression) {
                    Ok(value) => {
                        let binding =
                            Binding { value: value.into(), is_set: self.is_set(expression) };
                        self.locals.insert(name.to_owned(), Some(binding));
                        waiting.pop();
                    }
                    Err(fault) => {
                        let Cause::Awaits(needed) = fault.cause() else { return Err(fault) };
                        match definitions.get_key_value(needed.as_str()) {
                            Some((&needed, &expression)) if started.insert(needed) => {
                                waiting.push((needed, expression))
                            }
                            _ => return Err(fault),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn declarations<'f>(&mut self, file: &'f Body) -> Outcome<Declared<'f>> {
        let mut declared = Declared::new();
        let mut declare = |name, variable, block: &Block| match declared.insert(name, variable) {
            Some(_) => Err(Fault::new(format!("variable \"{name}\" is declared twice")).at(block)),
            None => Ok(()),
        };
        for block in file.get_blocks("variables") {
            for (name, default) in definitions_in(block)? {
                declare(name, self.declaration(span_of(default), None, Some(default))?, block)?;
            }
        }
        for block in file.get_blocks("variable") {
            expect_labels(block, 1)?;
            check_keys(block, &["type", "default", "description", "sensitive"], &["validation"])?;
            let (name, setting) =
                (&block.labels[0], |key| block.body.get_attribute(key).map(|it| &it.value));
            let mut variable =
                self.declaration(span_of(name), setting("type"), setting("default"))?;
            variable.validations.extend(block.body.blocks());
            declare(name.as_str(), variable, block)?;
        }
        Ok(declared)
    }

    fn declaration<'f>(
        &mut self,
        span: Span,
        kind: Option<&Expression>,
        default: Option<&Expression>,
    ) -> Outcome<Variable<'f>> {
        let (mut kind, mut value) = (kind.map(Type::read).transpose()?, None);
        if let Some(expression) = default {
            let default = self.eval(expression)?;
            let converted = kind.get_or_insert_with(|| Type::implied_by(&default)).convert(default);
            value =
                Some(converted.map_err(|fault| fault.during("invalid default")).at(expression)?);
        }
        Ok(Variable { span, kind: kind.unwrap_or(Type::Any), value, validations: Vec::new() })
    }

    fn validate(&mut self, name: &str, rule: &Block) -> Outcome<()> {
        expect_labels(rule, 0)?;
        check_keys(rule, &["condition", "error_message"], &[])?;
        let (condition, message) = (required(rule, "condition")?, required(rule, "error_message")?);
        if self.eval_bool(condition)? {
            return Ok(());
        }
        let message =
            format!("invalid value for variable \"{name}\": {}", self.eval_text(message)?);
        Err(Fault::new(message).at(condition))
    }

    /// A value from `-var` or the environment.
    fn read_text(&self, text: &Source, kind: &Type) -> Result<Value, Diagnostic> {
        let value = if kind.is_plain() {
            Ok(text.text().into())
        } else {
            Evaluator::new(text, self.options, self.budget).eval(&syntax::parse_expression(text)?)
        };
        value.and_then(|value| kind.convert(value)).map_err(|fault| fault.report(text))
    }

    fn apply_file(&self, file: &Source, declared: &mut Declared) -> Result<(), Diagnostic> {
        let body = if hcl1::is_json(file) {
            hcl1::read_json_values(file)?
        } else {
            let mut evaluator = Evaluator::new(file, self.options, self.budget);
            evaluator.body(&syntax::parse_body(file)?).map_err(|fault| fault.report(file))?
        };
        if let Some(block) = body.blocks.first() {
            return Err(
                file.error(block.name_span, "a variable file holds only lines of name = value")
            );
        }
        for crate::Attribute { name, name_span, value, value_span } in body.attributes {
            match declared.get_mut(name.as_str()) {
                Some(variable) => {
                    let converted = variable.kind.convert(value);
                    variable.value =
                        Some(converted.map_err(|fault| {
                            fault.during(&name).within(value_span).report(file)
                        })?);
                }
                None if self.options.allow_undeclared => {}
                None => return Err(undeclared(file, name_span, &name, declared)),
            }
        }
        Ok(())
    }
}

/// The names and expressions of a `locals` or `variables` block.
fn definitions_in(block: &Block) -> Outcome<impl Iterator<Item = (&str, &Expression)>> {
    expect_labels(block, 0)?;
    if let Some(inner) = block.body.blocks().next() {
        let message = format!("a {} block holds only lines of name = value", block.ident.as_str());
        return Err(Fault::new(message).at(&inner.ident));
    }
    Ok(block.body.attributes().map(|attribute| (attribute.key.as_str(), &attribute.value)))
}

fn undeclared(source: &Source, span: Span, name: &str, declared: &Declared) -> Diagnostic {
    let message = format!("the job declares no variable \"{name}\"");
    source.error(span, message).suggesting(name, declared.keys().copied())
}
