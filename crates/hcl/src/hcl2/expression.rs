//! The evaluator, and the expressions that need no file of their own.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::rc::Rc;

use hcl_edit::expr::{Conditional, Expression, ForExpr, FuncCall, Object, ObjectKey};

use super::Options;
use super::budget::{Budget, limit};
use super::fault::{Cause, Fault, Locate, Outcome};
use super::types::Type;
use super::{functions, unify};
use crate::{Number, Source, Value};

/// The parser bounds nesting and operator chains, but not a chain of splats.
const MAX_RECURSION: usize = 200;

/// What a name stands for.
#[derive(Clone)]
pub(super) struct Binding {
    pub value: Rc<Value>,
    /// A set is held as a sorted list. It differs in loops, where each key is the element itself.
    pub is_set: bool,
}

pub(super) struct Evaluator<'a> {
    pub source: &'a Source,
    pub options: &'a Options,
    pub budget: &'a Budget,
    pub variables: BTreeMap<String, Binding>,
    /// `None` until it has been evaluated.
    pub locals: BTreeMap<String, Option<Binding>>,
    /// The variables of the enclosing loops, innermost last.
    pub scope: Vec<(String, Rc<Value>)>,
    recursion: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(source: &'a Source, options: &'a Options, budget: &'a Budget) -> Self {
        let (variables, locals, scope) = Default::default();
        Self { source, options, budget, variables, locals, scope, recursion: 0 }
    }

    pub fn eval(&mut self, expression: &Expression) -> Outcome<Value> {
        let value = self.descend(|this| this.compute(expression)).at(expression)?;
        self.budget.charge(&value).at(expression)?;
        Ok(value)
    }

    pub fn eval_bool(&mut self, expression: &Expression) -> Outcome<bool> {
        self.eval(expression)?.to_bool().at(expression)
    }

    pub fn eval_text(&mut self, expression: &Expression) -> Outcome<String> {
        self.eval(expression)?.to_text().at(expression)
    }

    /// Takes one step, one level further down the stack.
    pub fn descend<T>(&mut self, step: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.budget.step(1)?;
        if self.recursion == MAX_RECURSION {
            return Err(limit(format!(
                "the expression is deeper than the limit of {MAX_RECURSION} levels"
            )));
        }
        self.recursion += 1;
        let outcome = step(self);
        self.recursion -= 1;
        outcome
    }

    /// Runs `step` with loop variables in scope.
    pub fn with<'n, T>(
        &mut self,
        variables: impl IntoIterator<Item = (&'n str, Value)>,
        step: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let outer = self.scope.len();
        self.scope.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        let named = self.scope[outer..].iter().map(|(name, _)| name.len()).sum();
        let outcome = self.budget.allocate(named).and_then(|()| self.descend(step));
        self.scope.truncate(outer);
        outcome
    }

    /// The keys and values that a loop over `collection` visits.
    pub fn entries(&mut self, collection: &Expression) -> Outcome<Vec<(Value, Value)>> {
        Ok(match self.eval(collection)? {
            Value::List(items) if self.is_set(collection) => {
                items.into_iter().map(|item| (item.clone(), item)).collect()
            }
            Value::List(items) => (0..).map(Value::from).zip(items).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(key, value)| (key.into(), value)).collect()
            }
            other => return Err(other.mismatch("a list or an object to loop over")).at(collection),
        })
    }

    /// Whether `expression` names a set or makes one.
    pub fn is_set(&self, expression: &Expression) -> bool {
        match expression {
            Expression::Parenthesis(inner) => self.is_set(inner.inner()),
            Expression::Traversal(traversal) if traversal.operators.len() == 1 => {
                matches!(self.binding(traversal), Ok(Some(binding)) if binding.is_set)
            }
            Expression::FuncCall(call) => match call.name.name.as_str() {
                "convert" => matches!(call.args.get(1).map(Type::read), Some(Ok(Type::Set(_)))),
                name => matches!(name, "fileset" | "setunion" | "setintersection"),
            },
            _ => false,
        }
    }

    fn compute(&mut self, expression: &Expression) -> Outcome<Value> {
        match expression {
            Expression::Null(_) => Ok(Value::Null),
            Expression::Bool(bool) => Ok(Value::Bool(**bool)),
            Expression::Number(number) => literal(number),
            Expression::String(text) => Ok(text.as_str().into()),
            Expression::Array(items) => items.iter().map(|item| self.eval(item)).collect(),
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(template) => self.quoted(template),
            Expression::HeredocTemplate(heredoc) => self.heredoc(heredoc),
            Expression::Parenthesis(inner) => self.compute(inner.inner()),
            Expression::Variable(name) => self.variable(expression, name),
            Expression::Traversal(traversal) => self.traversal(expression, traversal),
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => self.call(call),
            Expression::UnaryOp(operation) => self.unary(operation),
            Expression::BinaryOp(operation) => self.binary(operation),
            Expression::ForExpr(comprehension) => self.comprehension(comprehension),
        }
    }

    fn object(&mut self, object: &Object) -> Outcome<Value> {
        let mut members = BTreeMap::new();
        for (key, value) in object {
            let key = match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(key) => self.eval_text(key)?,
            };
            members.insert(key, self.eval(value.expr())?);
        }
        Ok(Value::Object(members))
    }

    fn conditional(&mut self, choice: &Conditional) -> Outcome<Value> {
        let holds = self.eval_bool(&choice.cond_expr)?;
        let (yes, no) = (&choice.true_expr, &choice.false_expr);
        let (chosen, other) = if holds { (yes, no) } else { (no, yes) };
        unify::branch(self.eval(chosen)?, || match self.eval(other) {
            Err(fault) if matches!(fault.cause(), Cause::Mistake) => Ok(None),
            outcome => outcome.map(Some),
        })
    }

    fn comprehension(&mut self, spec: &ForExpr) -> Outcome<Value> {
        let intro = &spec.intro;
        let (mut items, mut members) = (Vec::new(), BTreeMap::new());
        for (key, value) in self.entries(&intro.collection_expr)? {
            let key = intro.key_var.as_ref().map(|name| (name.as_str(), key));
            self.with(key.into_iter().chain([(intro.value_var.as_str(), value)]), |this| {
                if let Some(filter) = &spec.cond
                    && !this.eval_bool(&filter.expr)?
                {
                    return Ok(());
                }
                let value = this.eval(&spec.value_expr)?;
                match &spec.key_expr {
                    Some(key) => {
                        add_member(&mut members, this.eval_text(key)?, value, spec.grouping)
                            .at(key)?
                    }
                    None => items.push(value),
                }
                Ok(())
            })?;
        }
        Ok(if spec.key_expr.is_some() { Value::Object(members) } else { Value::List(items) })
    }

    fn call(&mut self, call: &FuncCall) -> Outcome<Value> {
        if call.name.is_namespaced() {
            return Err(Fault::new("there are no functions with \"::\" in their names"));
        }
        self.budget.step(call.args.len())?;
        // These three take expressions, where the others take values.
        match (call.name.name.as_str(), call.args.iter().collect::<Vec<_>>().as_slice()) {
            ("try", [attempts @ .., last]) => {
                let first = attempts.iter().find_map(|attempt| self.attempt(attempt).transpose());
                first.unwrap_or_else(|| self.eval(last))
            }
            ("can", [attempt]) => Ok(self.attempt(attempt)?.is_some().into()),
            ("convert", [value, kind]) => {
                self.budget.step(self.text_of(*kind).len())?;
                Type::read(kind)?.convert(self.eval(value)?)
            }
            (name @ ("try" | "can" | "convert"), _) => {
                Err(Fault::new(format!("wrong number of arguments for {name}()")))
            }
            (name, args) => self.call_with_values(name, args, call.args.expand_final()),
        }
    }

    fn call_with_values(
        &mut self,
        name: &str,
        args: &[&Expression],
        expand: bool,
    ) -> Outcome<Value> {
        let function = functions::find(name, self.budget)?;
        let mut values = args.iter().map(|arg| self.eval(arg)).collect::<Outcome<Vec<_>>>()?;
        if let Some(last) = values.pop_if(|_| expand) {
            values.extend_from_slice(last.as_list()?);
        }
        function.call(&values, self.budget, self.options)
    }

    /// `None` if the expression holds a mistake.
    fn attempt(&mut self, expression: &Expression) -> Outcome<Option<Value>> {
        match self.eval(expression) {
            Err(fault) if *fault.cause() == Cause::Mistake => {
                self.budget.allocate(fault.size()).map(|()| None)
            }
            outcome => outcome.map(Some),
        }
    }
}

fn literal(number: &hcl_edit::Number) -> Outcome<Value> {
    let number = number.as_i64().map(Number::from).or_else(|| Number::from_f64(number.as_f64()?));
    number.map(Value::Number).ok_or_else(|| Fault::new("the number is too large"))
}

fn add_member(
    members: &mut BTreeMap<String, Value>,
    key: String,
    value: Value,
    grouping: bool,
) -> Outcome<()> {
    match members.entry(key) {
        Entry::Vacant(entry) => {
            entry.insert(if grouping { Value::List(vec![value]) } else { value });
        }
        Entry::Occupied(mut entry) => match entry.get_mut() {
            Value::List(group) if grouping => group.push(value),
            _ => {
                let fault = Fault::new(format!("the loop makes the key \"{}\" twice", entry.key()));
                return Err(fault.with_hint("write ... after the value to group such values"));
            }
        },
    }
    Ok(())
}
