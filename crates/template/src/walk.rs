//! Runs a template's tree.

use std::mem;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, SmolStr};

use crate::budget::{Budget, fits};
use crate::functions::{self, cluster, time};
use crate::value::{Members, Outcome, Value};
use crate::{Error, Inputs, Rendered, Template};

const MAX_DEPTH: usize = 150;

pub struct Run<'a> {
    pub inputs: &'a Inputs<'a>,
    pub rendered: Rendered,
    pub budget: Budget,
    pub scratch: Members,
    template: &'a Template,
    /// The innermost come last.
    variables: Vec<(&'a str, Value)>,
    line: usize,
    depth: usize,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

pub fn render(template: &Template, inputs: &Inputs) -> Result<Rendered, Error> {
    let mut run = Run {
        inputs,
        rendered: Rendered::default(),
        budget: Budget::new(),
        scratch: Members::new(),
        template,
        variables: vec![("$", Value::Nil)],
        line: 1,
        depth: 0,
    };
    match run.list(&template.body, &Value::Nil) {
        // With an answer missing, the error may come from the empty value that stands in for it.
        Err(message) if run.rendered.missing.is_empty() => Err(Error { line: run.line, message }),
        _ => Ok(run.rendered),
    }
}

impl<'a> Run<'a> {
    /// The text of the template that was defined under `name`.
    pub fn execute(&mut self, name: &str, dot: &Value) -> Outcome<String> {
        let before = self.rendered.text.len();
        self.include(name, dot)?;
        Ok(self.rendered.text.split_off(before))
    }

    fn include(&mut self, name: &str, dot: &Value) -> Outcome<()> {
        let body = self.template.defined.get(name).ok_or("no template of that name is defined")?;
        let outer = mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.list(body, dot)?;
        self.variables = outer;
        Ok(())
    }

    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.budget.step(1)?;
        if self.depth == MAX_DEPTH {
            return Err(format!("the template nests deeper than the limit of {MAX_DEPTH}"));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    fn list(&mut self, list: &'a ListNode, dot: &Value) -> Outcome<Flow> {
        self.nested(|run| {
            let (outer, mut flow) = (run.variables.len(), Flow::Next);
            for node in &list.nodes {
                flow = run.node(node, dot)?;
                if flow != Flow::Next {
                    break;
                }
            }
            run.variables.truncate(outer);
            Ok(flow)
        })
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Outcome<Flow> {
        match node {
            Node::Text(text) => self.write(&text.text)?,
            Node::Action(action) => match self.pipe(&action.pipe, dot)? {
                _ if !action.pipe.decl.is_empty() => {}
                Value::Nil => self.write("<no value>")?,
                value => self.write(&value.to_string())?,
            },
            Node::If(branch) | Node::With(branch) => {
                let outer = self.variables.len();
                let value = self.pipe(&branch.pipe, dot)?;
                let inner = if matches!(node, Node::With(_)) { &value } else { dot };
                let flow = if value.is_true() {
                    self.list(&branch.body, inner)
                } else {
                    self.otherwise(branch, dot)
                };
                self.variables.truncate(outer);
                return flow;
            }
            Node::Range(branch) => return self.range(branch, dot),
            Node::Template(call) => {
                let value = call.pipe.as_ref().map(|pipe| self.pipe(pipe, dot)).transpose()?;
                self.include(&call.name, &value.unwrap_or_default())?;
            }
            Node::List(list) => return self.list(list, dot),
            Node::Define(_) => {}
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, text: &str) -> Outcome<()> {
        self.budget.step(1)?;
        fits(self.rendered.text.len() + text.len())?;
        self.rendered.text.push_str(text);
        Ok(())
    }

    fn otherwise(&mut self, branch: &'a BranchNode, dot: &Value) -> Outcome<Flow> {
        branch.else_body.as_ref().map_or(Ok(Flow::Next), |body| self.list(body, dot))
    }

    fn range(&mut self, branch: &'a BranchNode, dot: &Value) -> Outcome<Flow> {
        let over = self.commands(&branch.pipe, dot)?;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &over {
            Value::Nil => Box::new(std::iter::empty()),
            Value::Int(count) => Box::new((0..*count).map(|n| (n.into(), n.into()))),
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Map(members) => {
                Box::new(members.iter().map(|(key, it)| (Value::Text(key.clone()), it.clone())))
            }
            other => return Err(format!("cannot range over {}", other.kind())),
        };
        let (outer, mut is_empty) = (self.variables.len(), true);
        for (key, item) in entries {
            is_empty = false;
            for (name, value) in branch.pipe.decl.iter().rev().zip([item.clone(), key]) {
                self.bind(name, value, branch.pipe.is_assign)?;
            }
            let flow = self.list(&branch.body, &item)?;
            self.variables.truncate(outer);
            if flow == Flow::Break {
                break;
            }
        }
        if is_empty { self.otherwise(branch, dot) } else { Ok(Flow::Next) }
    }

    fn bind(&mut self, name: &'a str, value: Value, exists: bool) -> Outcome<()> {
        if exists {
            *self.variable(name)? = value;
        } else {
            self.variables.push((name, value));
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Outcome<&mut Value> {
        self.budget.step(self.variables.len() / 16)?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| format!("the variable {name} has no value"))
    }

    fn pipe(&mut self, pipe: &'a PipeNode, dot: &Value) -> Outcome<Value> {
        let value = self.commands(pipe, dot)?;
        for name in &pipe.decl {
            self.bind(name, value.clone(), pipe.is_assign)?;
        }
        Ok(value)
    }

    fn commands(&mut self, pipe: &'a PipeNode, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for command in &pipe.commands {
            let (head, rest) = command.args.split_first().ok_or("a command is empty")?;
            self.line = command.pos.line;
            piped = Some(self.nested(|run| run.command(head, rest, piped, dot))?);
        }
        Ok(piped.unwrap_or_default())
    }

    fn argument(&mut self, expression: &'a Expr, dot: &Value) -> Outcome<Value> {
        self.nested(|run| run.command(expression, &[], None, dot))
    }

    fn command(
        &mut self,
        head: &'a Expr,
        rest: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Outcome<Value> {
        if let Expr::Identifier(_, name) = head
            && matches!(name.as_str(), "and" | "or")
        {
            return self.logic(name, rest, piped, dot);
        }
        let mut args = rest.iter().map(|it| self.argument(it, dot)).collect::<Outcome<Vec<_>>>()?;
        args.extend(piped);
        let (base, fields): (Value, &[SmolStr]) = match head {
            Expr::Identifier(_, name) => return self.call(name, &args, rest.first()),
            Expr::Chain(_, inner, fields) => match functions::scratch_method(inner, fields) {
                Some(name) => return self.call(&name, &args, None),
                None => (self.argument(inner, dot)?, fields),
            },
            Expr::Field(_, fields) => (dot.clone(), fields),
            Expr::Variable(_, name, fields) => (self.variable(name)?.clone(), fields),
            Expr::Pipe(_, pipe) => (self.pipe(pipe, dot)?, &[]),
            Expr::Dot(_) => (dot.clone(), &[]),
            Expr::String(_, text) => (text.as_ref().into(), &[]),
            Expr::Number(_, Number::Int(it)) => (Value::Int(*it), &[]),
            Expr::Number(_, Number::Float(it)) => (Value::Float(*it), &[]),
            Expr::Number(_, Number::Uint(_)) => return Err("the number is too large".into()),
            Expr::Bool(_, it) => (Value::Bool(*it), &[]),
            Expr::Nil(_) => (Value::Nil, &[]),
        };
        match fields.split_last() {
            Some((last, path)) => {
                let owner = path.iter().try_fold(base, |it, name| self.field(&it, name, &[]))?;
                self.field(&owner, last, &args)
            }
            None if args.is_empty() => Ok(base),
            None => Err(format!("{} is no function, and takes no argument", base.kind())),
        }
    }

    /// `and` and `or` go no further than they must.
    fn logic(
        &mut self,
        name: &str,
        rest: &'a [Expr],
        piped: Option<Value>,
        dot: &Value,
    ) -> Outcome<Value> {
        let mut last = None;
        for expression in rest {
            let value = self.argument(expression, dot)?;
            if value.is_true() == (name == "or") {
                return Ok(value);
            }
            last = Some(value);
        }
        self.call(name, piped.or(last).as_slice(), None)
    }

    fn call(&mut self, name: &str, args: &[Value], first: Option<&'a Expr>) -> Outcome<Value> {
        let value = functions::find(name)?.call(self, args)?;
        // Sprig changes the map itself. Values here never change, so the variable takes the new one.
        if matches!(name, "sprig_set" | "sprig_unset" | "sprig_merge" | "sprig_mergeOverwrite") {
            match first {
                Some(Expr::Variable(_, variable, fields)) if fields.is_empty() => {
                    self.bind(variable, value.clone(), true)?;
                }
                Some(Expr::Pipe(..) | Expr::Identifier(..)) => {}
                _ => return Err(format!("{name}: put the map in a variable, and pass that")),
            }
        }
        Ok(value)
    }

    fn field(&mut self, owner: &Value, name: &str, args: &[Value]) -> Outcome<Value> {
        self.budget.step(1)?;
        let method = match owner {
            Value::Time(at) => Some(time::method(*at, name, args)?),
            _ if !args.is_empty() => return Err(format!("{name} takes no argument")),
            _ => cluster::method(owner, name),
        };
        if let Some(value) = method {
            self.budget.keep(&value)?;
            return Ok(value);
        }
        match owner {
            Value::Map(members) | Value::Record(members) if members.contains_key(name) => {
                Ok(members[name].clone())
            }
            Value::Map(_) | Value::Nil if self.inputs.error_on_missing_key => {
                Err(format!("the map has no entry for the key {name:?}"))
            }
            Value::Map(members) => Ok(cluster::absent(members)),
            Value::Nil => Ok(Value::Nil),
            Value::Record(fields) => {
                let known: Vec<_> = fields.keys().map(AsRef::as_ref).collect();
                Err(format!("there is no field {name}, only {}", known.join(", ")))
            }
            other => Err(format!("{} has no field {name}", other.kind())),
        }
    }
}
