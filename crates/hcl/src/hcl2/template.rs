//! Quoted templates and heredocs.
//!
//! The parser neither applies `~` nor, inside a directive, escapes and the indent of `<<-`. So the
//! literal text is worked out here first, over the template laid flat, and then it is rendered.

use std::borrow::Cow;
use std::collections::BTreeMap;

use hcl_edit::template::{Directive, Element, ForDirective, HeredocTemplate, Strip, Template};

use super::budget::fits;
use super::expression::Evaluator;
use super::fault::{Fault, Locate, Outcome, span_of};
use crate::Value;
use crate::escape::unescape;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Quoted,
    /// The inside of a directive in a quoted template.
    QuotedDirective,
    Heredoc,
}

enum Piece {
    /// A line or less of the literal that starts at `literal`. `~` reaches no further than this.
    Text { literal: usize, text: String },
    /// `${…}` or `%{…}`
    Marker(Strip),
}

/// The final text of each literal, by its offset in the source.
type Literals = BTreeMap<usize, String>;

impl Evaluator<'_> {
    pub fn quoted(&mut self, template: &Template) -> Outcome<Value> {
        match template.as_single_element() {
            // "${x}" alone keeps the type of x.
            Some(Element::Interpolation(only)) if !self.is_deferred(&only.expr) => {
                self.eval(&only.expr)
            }
            _ => self.template(template, Style::Quoted, false),
        }
    }

    pub fn heredoc(&mut self, heredoc: &HeredocTemplate) -> Outcome<Value> {
        self.template(&heredoc.template, Style::Heredoc, self.text_of(heredoc).starts_with("<<-"))
    }

    fn template(&mut self, template: &Template, style: Style, indented: bool) -> Outcome<Value> {
        let mut pieces = Vec::new();
        self.flatten(template, style, &mut pieces)?;
        strip(&mut pieces);
        if indented {
            dedent(&mut pieces);
        }
        let mut literals = Literals::new();
        for piece in pieces {
            if let Piece::Text { literal, text } = piece {
                literals.entry(literal).or_default().push_str(&text);
            }
        }
        let mut out = String::new();
        self.render(template, &literals, &mut out)?;
        Ok(out.into())
    }

    fn flatten(&self, template: &Template, style: Style, pieces: &mut Vec<Piece>) -> Outcome<()> {
        let inner = if style == Style::Heredoc { style } else { Style::QuotedDirective };
        for element in template {
            self.budget.step(1)?;
            match element {
                Element::Literal(parsed) => {
                    let text = match style {
                        Style::Quoted => Cow::Borrowed(parsed.as_str()),
                        Style::QuotedDirective => {
                            unescape(parsed).map_err(Fault::new).at(parsed)?.into()
                        }
                        Style::Heredoc => {
                            self.text_of(parsed).replace("$${", "${").replace("%%{", "%{").into()
                        }
                    };
                    for line in text.split_inclusive(|c| c == '\n' && style == Style::Heredoc) {
                        self.budget.allocate(size_of::<Piece>() + line.len())?;
                        pieces.push(Piece::Text {
                            literal: span_of(parsed).start,
                            text: line.into(),
                        });
                    }
                }
                Element::Interpolation(interpolation) => {
                    pieces.push(Piece::Marker(interpolation.strip))
                }
                Element::Directive(directive) => {
                    let (branches, end) = match &**directive {
                        Directive::If(it) => {
                            let otherwise =
                                it.else_expr.as_ref().map(|it| (it.strip, &it.template));
                            (
                                [Some((it.if_expr.strip, &it.if_expr.template)), otherwise],
                                it.endif_expr.strip,
                            )
                        }
                        Directive::For(it) => (
                            [Some((it.for_expr.strip, &it.for_expr.template)), None],
                            it.endfor_expr.strip,
                        ),
                    };
                    for (start, branch) in branches.into_iter().flatten() {
                        pieces.push(Piece::Marker(start));
                        self.flatten(branch, inner, pieces)?;
                    }
                    pieces.push(Piece::Marker(end));
                }
            }
        }
        Ok(())
    }

    fn render(
        &mut self,
        template: &Template,
        literals: &Literals,
        out: &mut String,
    ) -> Outcome<()> {
        for element in template {
            self.budget.step(1)?;
            let text = match element {
                Element::Literal(literal) => {
                    literals.get(&span_of(literal).start).map_or("", String::as_str)
                }
                Element::Interpolation(it) if self.is_deferred(&it.expr) => self.text_of(it),
                Element::Interpolation(it) => &self.eval_text(&it.expr)?,
                Element::Directive(directive) => {
                    self.descend(|this| this.directive(directive, literals, out))?;
                    continue;
                }
            };
            self.budget.allocate(text.len())?;
            fits(out.len() + text.len())?;
            out.push_str(text);
        }
        Ok(())
    }

    fn directive(
        &mut self,
        directive: &Directive,
        literals: &Literals,
        out: &mut String,
    ) -> Outcome<()> {
        match directive {
            Directive::If(it) if self.eval_bool(&it.if_expr.cond_expr)? => {
                self.render(&it.if_expr.template, literals, out)
            }
            Directive::If(it) => {
                it.else_expr.iter().try_for_each(|it| self.render(&it.template, literals, out))
            }
            Directive::For(ForDirective { for_expr: it, .. }) => {
                for (key, value) in self.entries(&it.collection_expr)? {
                    let key = it.key_var.as_ref().map(|name| (name.as_str(), key));
                    let variables = key.into_iter().chain([(it.value_var.as_str(), value)]);
                    self.with(variables, |this| this.render(&it.template, literals, out))?;
                }
                Ok(())
            }
        }
    }
}

/// Removes the white space beside each `~`.
fn strip(pieces: &mut [Piece]) {
    for second in 1..pieces.len() {
        match &mut pieces[second - 1..=second] {
            [Piece::Text { text, .. }, Piece::Marker(strip)] if strip.strip_start() => {
                text.truncate(text.trim_end().len());
            }
            [Piece::Marker(strip), Piece::Text { text, .. }] if strip.strip_end() => {
                *text = text.trim_start().to_owned();
            }
            _ => {}
        }
    }
}

/// Removes the indent that all lines share. Blank lines neither count nor change.
fn dedent(pieces: &mut [Piece]) {
    let mut lines = Vec::new();
    let mut starts_line = true;
    for piece in pieces {
        match piece {
            Piece::Marker(_) if starts_line => return,
            Piece::Marker(_) => {}
            Piece::Text { text, .. } => {
                let ends_line = text.ends_with('\n');
                if starts_line && !(ends_line && text.trim().is_empty()) {
                    lines.push(text);
                }
                starts_line = ends_line;
            }
        }
    }
    let indents = lines.iter().map(|line| line.chars().take_while(|c| c.is_whitespace()).count());
    let shared = indents.min().unwrap_or_default();
    for line in lines {
        *line = line.chars().skip(shared).collect();
    }
}
