//! References, and the attributes, indexes and splats that follow them.

use std::rc::Rc;

use hcl_edit::Decorated;
use hcl_edit::expr::{Expression, Traversal, TraversalOperator as Operator};

use super::expression::{Binding, Evaluator};
use super::fault::{Cause, Fault, Locate, Outcome, span_of};
use crate::Value;

impl Evaluator<'_> {
    /// Whether `expression` refers to something that only a later stage knows.
    pub fn is_deferred(&self, expression: &Expression) -> bool {
        match expression {
            Expression::Variable(name) => {
                !matches!(name.as_str(), "var" | "local") && self.loop_variable(name).is_none()
            }
            Expression::Traversal(traversal) => {
                self.is_deferred(&traversal.expr)
                    && traversal.operators.iter().all(|operator| is_constant(operator))
            }
            _ => false,
        }
    }

    pub fn text_of(&self, node: &impl hcl_edit::Span) -> &str {
        let span = span_of(node);
        self.source.text().get(span.start..span.end).unwrap_or_default()
    }

    pub fn variable(&mut self, whole: &Expression, name: &str) -> Outcome<Value> {
        match (self.loop_variable(name), name) {
            (Some(value), _) => Ok(Value::clone(value)),
            (None, "var") => {
                self.whole(self.variables.iter().map(|(name, bound)| Ok((name, bound))))
            }
            (None, "local") => {
                self.whole(self.locals.keys().map(|name| Ok((name, self.local(name)?))))
            }
            (None, _) => Ok(self.deferred(whole)),
        }
    }

    pub fn traversal(&mut self, whole: &Expression, traversal: &Traversal) -> Outcome<Value> {
        self.budget.step(traversal.operators.len())?;
        if self.is_deferred(whole) {
            return Ok(self.deferred(whole));
        }
        if self.is_deferred(&traversal.expr) {
            let root = self.text_of(&traversal.expr);
            let message = format!(
                "\"{root}\" is not known while the file is read, so its keys must be constants"
            );
            return Err(Fault::new(message));
        }
        // Only the part that is asked for is copied.
        if let Some(binding) = self.binding(traversal)? {
            return self.follow(&Rc::clone(&binding.value), &traversal.operators[1..]);
        }
        let root = match traversal.expr.as_variable().and_then(|name| self.loop_variable(name)) {
            Some(value) => Rc::clone(value),
            None => Rc::new(self.eval(&traversal.expr)?),
        };
        self.follow(&root, &traversal.operators)
    }

    /// The binding, if the traversal starts with `var.name` or `local.name`.
    pub fn binding(&self, traversal: &Traversal) -> Outcome<Option<&Binding>> {
        let first = traversal.operators.first().map(Decorated::value);
        let (Expression::Variable(root), Some(Operator::GetAttr(name))) = (&traversal.expr, first)
        else {
            return Ok(None);
        };
        match root.as_str() {
            root if self.loop_variable(root).is_some() => Ok(None),
            "local" => self.local(name).map(Some),
            "var" => match self.variables.get(name.as_str()) {
                Some(binding) => Ok(Some(binding)),
                None => Err(self.missing(
                    "no variable is declared with the name",
                    name,
                    self.variables.keys(),
                )),
            },
            _ => Ok(None),
        }
    }

    fn local(&self, name: &str) -> Outcome<&Binding> {
        match self.locals.get(name) {
            Some(Some(binding)) => Ok(binding),
            Some(None) => {
                let message = format!("local.{name} depends on itself");
                Err(Fault::caused_by(Cause::Awaits(name.to_owned()), message))
            }
            None => {
                Err(self.missing("no local is declared with the name", name, self.locals.keys()))
            }
        }
    }

    fn loop_variable(&self, name: &str) -> Option<&Rc<Value>> {
        self.scope.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value)
    }

    fn deferred(&self, reference: &Expression) -> Value {
        format!("${{{}}}", self.text_of(reference)).into()
    }

    fn whole<'b>(
        &self,
        bindings: impl Iterator<Item = Outcome<(&'b String, &'b Binding)>>,
    ) -> Outcome<Value> {
        let members = bindings.map(|entry| {
            let (name, binding) = entry?;
            self.budget.charge(&binding.value)?;
            Ok((name.clone(), Value::clone(&binding.value)))
        });
        members.collect::<Outcome<_>>().map(Value::Object)
    }

    fn missing<'n>(
        &self,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'n String>,
    ) -> Fault {
        // `try()` may discard this in a loop, so the search for a suggestion is paid for.
        const CANDIDATES: usize = 100;
        let known: Vec<_> = known.take(CANDIDATES).map(String::as_str).collect();
        match self.budget.step(known.len() * (1 + name.len().min(100) / 10)) {
            Ok(()) => Fault::new(format!("{what} \"{name}\"")).suggesting(name, known),
            Err(exhausted) => exhausted,
        }
    }

    fn follow(&mut self, mut value: &Value, operators: &[Decorated<Operator>]) -> Outcome<Value> {
        for (position, operator) in operators.iter().enumerate() {
            let rest = &operators[position + 1..];
            let key = match operator.value() {
                Operator::GetAttr(name) => Value::from(name.as_str()),
                Operator::LegacyIndex(index) => Value::from(index.value().to_string()),
                Operator::Index(key) => self.eval(key)?,
                Operator::FullSplat(_) => return self.splat(value, rest),
                // The older `.*` spreads only the dotted steps that follow it.
                Operator::AttrSplat(_) => {
                    let dotted = rest.iter().take_while(|next| {
                        matches!(next.value(), Operator::GetAttr(_) | Operator::LegacyIndex(_))
                    });
                    let (each, after) = rest.split_at(dotted.count());
                    let list = self.splat(value, each)?;
                    return self.descend(|this| this.follow(&list, after));
                }
            };
            self.budget.step(1)?;
            self.budget.charge(&key)?;
            value = self.index(value, &key).at(operator)?;
        }
        self.budget.charge(value)?;
        Ok(value.clone())
    }

    fn splat(&mut self, value: &Value, each: &[Decorated<Operator>]) -> Outcome<Value> {
        let items = match value {
            Value::Null => &[],
            Value::List(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        items.iter().map(|item| self.descend(|this| this.follow(item, each))).collect()
    }

    fn index<'v>(&self, collection: &'v Value, key: &Value) -> Outcome<&'v Value> {
        match collection {
            Value::Object(members) => {
                let key = key.to_text()?;
                members
                    .get(&key)
                    .ok_or_else(|| self.missing("the object has no key", &key, members.keys()))
            }
            Value::List(items) => {
                let (index, length) = (key.to_i64()?, items.len());
                let item = usize::try_from(index).ok().and_then(|index| items.get(index));
                item.ok_or_else(|| {
                    Fault::new(format!("index {index} is outside a list of length {length}"))
                })
            }
            other => Err(other.mismatch("a list or an object").into()),
        }
    }
}

fn is_constant(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::GetAttr(_)
            | Operator::LegacyIndex(_)
            | Operator::Index(Expression::String(_) | Expression::Number(_))
    )
}
