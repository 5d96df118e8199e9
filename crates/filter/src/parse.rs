//! Text to an expression.
//!
//! ```text
//! or    = and {"or" and}
//! and   = unary {"and" unary}
//! unary = "not" unary | "(" or ")" | ("any" | "all") term "as" word ["," word] "{" or "}" | test
//! test  = term ("==" | "!=") term | term ["not"] ("in" | "contains" | "matches") term
//!       | term "is" ["not"] ("empty" | "nil")
//! term  = string | word {"." word | "[" (string | word) "]"}
//! ```

use std::collections::BTreeSet;
use std::fmt::Display;

use regex::{Regex, RegexBuilder};
use winnow::Parser as _;
use winnow::combinator::{alt, delimited, eof, opt, preceded, repeat};
use winnow::error::EmptyError;
use winnow::token::{any, none_of, take_till, take_while};

use crate::syntax::{Expr, Names, Selector, Test};
use crate::{Error, Filter};

const MAX_BYTES: usize = 32 << 10;
const MAX_DEPTH: usize = 32;
const MAX_PATTERNS: usize = 32;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;

type Lexed<T> = Result<T, EmptyError>;

pub(crate) fn filter(text: &str) -> Result<Filter, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error(format!("it is longer than the limit of {MAX_BYTES} bytes")));
    }
    let mut parser = Parser { text, rest: text, ..Parser::default() };
    let expr = parser.or()?;
    parser.expect(eof, "`and`, `or` or the end")?;
    Ok(Filter { expr, members: parser.members })
}

/// Whether it is a selector or a literal depends on which side of the operator it stands.
enum Term {
    Quoted(String),
    Path(Selector),
}

impl Term {
    fn into_literal(self) -> String {
        match self {
            Self::Quoted(text) => text,
            Self::Path(path) => path.to_string(),
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    depth: usize,
    patterns: usize,
    /// The names that the enclosing `any` and `all` have bound.
    bound: Vec<&'a str>,
    members: BTreeSet<String>,
}

impl<'a> Parser<'a> {
    fn or(&mut self) -> Result<Expr, Error> {
        self.chain("or", Self::and).map(Expr::Or)
    }

    fn and(&mut self) -> Result<Expr, Error> {
        self.chain("and", Self::unary).map(Expr::And)
    }

    fn chain(
        &mut self,
        joint: &str,
        operand: fn(&mut Self) -> Result<Expr, Error>,
    ) -> Result<Vec<Expr>, Error> {
        let mut operands = vec![operand(self)?];
        while self.keyword(joint) {
            operands.push(operand(self)?);
        }
        Ok(operands)
    }

    fn unary(&mut self) -> Result<Expr, Error> {
        if self.depth > MAX_DEPTH {
            return Err(self.error(format_args!("nested beyond the limit of {MAX_DEPTH} levels")));
        }
        self.depth += 1;
        let expr = if self.keyword("not") {
            Expr::Not(self.unary()?.into())
        } else if self.keyword("any") {
            self.each(false)?
        } else if self.keyword("all") {
            self.each(true)?
        } else if self.take('(').is_some() {
            let inner = self.or()?;
            self.expect(')', "`)`")?;
            inner
        } else {
            self.test()?
        };
        self.depth -= 1;
        Ok(expr)
    }

    fn each(&mut self, all: bool) -> Result<Expr, Error> {
        let of = self.term("a selector")?;
        let of = self.selector(of)?;
        self.expect(word.verify(|word: &str| word == "as"), "`as`")?;
        let first = self.expect(word, "a name")?;
        let second = self.take(',').map(|_| self.expect(word, "a name")).transpose()?;

        let outer = self.bound.len();
        self.bound.extend([first].into_iter().chain(second));
        self.expect('{', "`{`")?;
        let body = self.or()?.into();
        self.expect('}', "`}`")?;
        self.bound.truncate(outer);

        let names = match second {
            None => Names::One(first.into()),
            Some(second) => Names::Two(first.into(), second.into()),
        };
        Ok(Expr::Each { all, of, names, body })
    }

    fn test(&mut self) -> Result<Expr, Error> {
        let left = self.term("a selector")?;
        let (negated, subject, test) = if let Some(sign) = self.take(alt(("==", "!="))) {
            (sign == "!=", left, Test::Equals(self.literal()?))
        } else if self.keyword("is") {
            let negated = self.keyword("not");
            let state = word.verify_map(|word| match word {
                "empty" => Some(Test::IsEmpty),
                "nil" => Some(Test::IsNil),
                _ => None,
            });
            (negated, left, self.expect(state, "`empty` or `nil`")?)
        } else {
            let negated = self.keyword("not");
            if self.keyword("in") {
                (negated, self.term("a selector")?, Test::Contains(left.into_literal()))
            } else if self.keyword("contains") {
                (negated, left, Test::Contains(self.literal()?))
            } else if self.keyword("matches") {
                (negated, left, Test::Matches(self.pattern()?))
            } else {
                return Err(self.error("expected `==`, `!=`, `is`, `in`, `contains` or `matches`"));
            }
        };
        let test = Expr::Test(self.selector(subject)?, test);
        Ok(if negated { Expr::Not(test.into()) } else { test })
    }

    fn selector(&mut self, term: Term) -> Result<Selector, Error> {
        let selector = match term {
            Term::Path(selector) => selector,
            Term::Quoted(text) => from_pointer(&text).ok_or_else(|| {
                self.error(format_args!("{text:?} is a value, where a selector must stand"))
            })?,
        };
        if !self.bound.contains(&selector.start.as_str()) {
            self.members.insert(selector.start.clone());
        }
        Ok(selector)
    }

    fn literal(&mut self) -> Result<String, Error> {
        self.term("a value").map(Term::into_literal)
    }

    fn pattern(&mut self) -> Result<Regex, Error> {
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Err(self.error(format_args!("more than the limit of {MAX_PATTERNS} patterns")));
        }
        let pattern = self.literal()?;
        let regex = RegexBuilder::new(&pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build();
        regex.map_err(|error| self.error(error))
    }

    fn term(&mut self, what: &str) -> Result<Term, Error> {
        match self.take(alt((string.map(Term::Quoted), path.map(Term::Path)))) {
            Some(term) => Ok(term),
            None if self.rest.starts_with(['"', '`']) => Err(self.error(
                "the string does not end, or has an unknown escape; `backticks` take no escapes",
            )),
            None => Err(self.error(format_args!("expected {what}"))),
        }
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.take(word.verify(|word: &str| word == keyword)).is_some()
    }

    fn take<T>(&mut self, token: impl winnow::Parser<&'a str, T, EmptyError>) -> Option<T> {
        self.rest = self.rest.trim_start();
        opt(token).parse_next(&mut self.rest).ok().flatten()
    }

    fn expect<T>(
        &mut self,
        token: impl winnow::Parser<&'a str, T, EmptyError>,
        what: &str,
    ) -> Result<T, Error> {
        self.take(token).ok_or_else(|| self.error(format_args!("expected {what}")))
    }

    fn error(&self, message: impl Display) -> Error {
        let column = self.text.chars().count() - self.rest.chars().count() + 1;
        Error(format!("column {column}: {message}"))
    }
}

fn word<'a>(input: &mut &'a str) -> Lexed<&'a str> {
    take_while(1.., |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '/')).parse_next(input)
}

fn string(input: &mut &str) -> Lexed<String> {
    let character = alt((preceded('\\', any), none_of('"')));
    let quoted = ('"', repeat::<_, _, (), _, _>(0.., character), '"').take();
    let raw = delimited('`', take_till(0.., '`'), '`');
    alt((quoted.verify_map(|text| serde_json::from_str(text).ok()), raw.map(str::to_owned)))
        .parse_next(input)
}

fn path(input: &mut &str) -> Lexed<Selector> {
    let name = || word.map(str::to_owned);
    let step = alt((preceded('.', name()), delimited('[', alt((string, name())), ']')));
    (name(), repeat(0.., step)).map(|(start, steps)| Selector { start, steps }).parse_next(input)
}

/// A JSON pointer, such as `/Meta/rack`.
fn from_pointer(text: &str) -> Option<Selector> {
    let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
    let mut steps = text.strip_prefix('/')?.split('/').map(unescape);
    Some(Selector { start: steps.next()?, steps: steps.collect() })
}
