//! Reads HCL1 and its JSON form, as Nomad does for agent files.
//!
//! HCL1 makes no difference between `a { … }`, `a = { … }` and `a = [{ … }]`, so all of them, and
//! their JSON forms, become blocks. JSON cannot mark a label, so there `plugin "x" { … }` arrives
//! as a block `x` inside a block `plugin`. A JSON member that is `null` is left out.

mod lexer;

use self::lexer::{Lexer, Token};
use crate::limits::{self, MAX_DEPTH, MAX_NAME_BYTES};
use crate::{Attribute, Block, Body, Diagnostic, Label, Source, Span, Value};

/// Reads a file as JSON if it starts with `{`, and otherwise as HCL1.
pub fn read(source: &Source) -> Result<Body, Diagnostic> {
    Parser::parse(source).map(into_body)
}

pub(crate) fn is_json(source: &Source) -> bool {
    source.text().trim_start().starts_with('{')
}

/// Reads a JSON object as attributes alone, whose values may be objects.
pub(crate) fn read_json_values(source: &Source) -> Result<Body, Diagnostic> {
    let attributes = Parser::parse(source)?.into_iter().map(Item::into_attribute).collect();
    Ok(Body { attributes, blocks: Vec::new() })
}

/// `key labels… = node`
struct Item {
    key: Label,
    labels: Vec<Label>,
    node: Node,
    span: Span,
}

enum Node {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<Item>),
}

impl Item {
    fn into_attribute(self) -> Attribute {
        let labelled = |value, label: Label| Value::Object([(label.text, value)].into());
        let value = self.labels.into_iter().rfold(self.node.into_value(), labelled);
        Attribute { name: self.key.text, name_span: self.key.span, value, value_span: self.span }
    }
}

impl Node {
    fn into_value(self) -> Value {
        match self {
            Self::Scalar(value) => value,
            Self::List(nodes) => nodes.into_iter().map(Self::into_value).collect(),
            Self::Object(items) => Value::Object(
                items.into_iter().map(Item::into_attribute).map(|it| (it.name, it.value)).collect(),
            ),
        }
    }
}

fn into_body(items: Vec<Item>) -> Body {
    let is_object = |node: &Node| matches!(node, Node::Object(_));
    let mut body = Body::default();
    for item in items {
        let objects = match item.node {
            Node::Scalar(Value::Null) => continue,
            Node::Object(_) => vec![item.node],
            Node::List(nodes) if !nodes.is_empty() && nodes.iter().all(is_object) => nodes,
            _ => {
                body.attributes.push(item.into_attribute());
                continue;
            }
        };
        for object in objects {
            if let Node::Object(items) = object {
                let Label { text: name, span: name_span } = item.key.clone();
                body.blocks.push(Block {
                    name,
                    name_span,
                    labels: item.labels.clone(),
                    body: into_body(items),
                });
            }
        }
    }
    body
}

struct Parser<'a> {
    source: &'a Source,
    lexer: Lexer<'a>,
    json: bool,
    token: Token,
    span: Span,
    /// Where the token before this one ended.
    end: usize,
}

impl<'a> Parser<'a> {
    fn parse(source: &'a Source) -> Result<Vec<Item>, Diagnostic> {
        limits::check_size(source)?;
        let json = is_json(source);
        let mut lexer = Lexer::new(source, json);
        let (token, span) = lexer.next_token()?;
        let mut parser = Self { source, lexer, json, token, span, end: 0 };
        if !json {
            return parser.items(None, 0);
        }
        parser.advance()?;
        let items = parser.items(Some(span), 0)?;
        if parser.token != Token::End {
            return Err(parser.expected("the end of the file"));
        }
        Ok(items)
    }

    /// The items up to the end of the file, or past the brace that closes the one at `open`.
    fn items(&mut self, open: Option<Span>, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let mut items = Vec::new();
        loop {
            match open {
                None if self.token == Token::End => return Ok(items),
                Some(open) if self.closes(open, '}')? => return Ok(items),
                _ => items.push(self.item(depth)?),
            }
            if !self.accept(',')?
                && self.json
                && !matches!(self.token, Token::Sign('}') | Token::End)
            {
                return Err(self.expected("\",\" or \"}\""));
            }
        }
    }

    fn item(&mut self, depth: usize) -> Result<Item, Diagnostic> {
        let key = self.name()?.ok_or_else(|| self.expected("a key"))?;
        let mut labels = Vec::new();
        if self.json {
            if !self.accept(':')? {
                return Err(self.expected("\":\""));
            }
        } else if !self.accept('=')? {
            while let Some(label) = self.name()? {
                labels.push(label);
            }
            if self.token != Token::Sign('{') {
                return Err(self.source.syntax_error(
                    key.span,
                    format!("expected \"=\" or \"{{\" after {}", key.text),
                ));
            }
        }
        let start = self.span.start;
        let node = self.node(depth + labels.len())?;
        Ok(Item { key, labels, node, span: (start..self.end).into() })
    }

    fn name(&mut self) -> Result<Option<Label>, Diagnostic> {
        let (Token::Word(text) | Token::String(text)) = &mut self.token else { return Ok(None) };
        if text.len() > MAX_NAME_BYTES {
            return Err(self.source.error(self.span, limits::name_too_long()));
        }
        let label = Label { text: std::mem::take(text), span: self.span };
        self.advance()?;
        Ok(Some(label))
    }

    fn node(&mut self, depth: usize) -> Result<Node, Diagnostic> {
        let span = self.span;
        if depth >= MAX_DEPTH {
            return Err(self.source.error(span, limits::too_deep()));
        }
        if self.accept('{')? {
            return self.items(Some(span), depth + 1).map(Node::Object);
        }
        if self.accept('[')? {
            return self.list(span, depth + 1).map(Node::List);
        }
        let value = match &mut self.token {
            Token::String(text) => std::mem::take(text).into(),
            Token::Number(number) => Value::Number(*number),
            Token::Word(word) if word == "true" || word == "false" => Value::Bool(word == "true"),
            Token::Word(word) if word == "null" && self.json => Value::Null,
            Token::Word(_) => {
                return Err(self.expected("a value").with_hint("a string needs quotes"));
            }
            Token::Sign(_) | Token::End => return Err(self.expected("a value")),
        };
        self.advance()?;
        Ok(Node::Scalar(value))
    }

    fn list(&mut self, open: Span, depth: usize) -> Result<Vec<Node>, Diagnostic> {
        let mut nodes = Vec::new();
        while !self.closes(open, ']')? {
            nodes.push(self.node(depth)?);
            if !self.accept(',')? && !matches!(self.token, Token::Sign(']') | Token::End) {
                return Err(self.expected("\",\" or \"]\""));
            }
        }
        Ok(nodes)
    }

    fn closes(&mut self, open: Span, sign: char) -> Result<bool, Diagnostic> {
        if self.token == Token::End {
            return Err(self.source.error(open, "this bracket is never closed"));
        }
        self.accept(sign)
    }

    fn accept(&mut self, sign: char) -> Result<bool, Diagnostic> {
        let found = self.token == Token::Sign(sign);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn advance(&mut self) -> Result<(), Diagnostic> {
        self.end = self.span.end;
        (self.token, self.span) = self.lexer.next_token()?;
        Ok(())
    }

    fn expected(&self, what: &str) -> Diagnostic {
        self.source.syntax_error(self.span, format!("expected {what}"))
    }
}
