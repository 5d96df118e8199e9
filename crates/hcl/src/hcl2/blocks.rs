//! Bodies and blocks, and the expansion of `dynamic` blocks.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{self as syntax, Structure};

use super::budget::OBJECT_BYTES;
use super::expression::Evaluator;
use super::fault::{Fault, Locate, Outcome, span_of};
use super::variables::DECLARATIONS;
use crate::{Attribute, Block, Body, Label, Value};

impl Evaluator<'_> {
    /// The top level of a file, less its declarations.
    pub fn file(&mut self, file: &syntax::Body) -> Outcome<Body> {
        let declares = |block: &syntax::Block| DECLARATIONS.contains(&block.ident.as_str());
        self.body(file.iter().filter(|item| !item.as_block().is_some_and(declares)))
    }

    pub fn body<'s>(&mut self, items: impl IntoIterator<Item = &'s Structure>) -> Outcome<Body> {
        let mut body = Body::default();
        for item in items {
            match item {
                Structure::Attribute(syntax::Attribute { key, value, .. }) => {
                    self.budget.allocate(size_of::<Attribute>() + key.len()).at(key)?;
                    body.attributes.push(Attribute {
                        name: key.as_str().to_owned(),
                        name_span: span_of(key),
                        value: self.eval(value)?,
                        value_span: span_of(value),
                    });
                }
                Structure::Block(block) if block.has_ident("dynamic") => {
                    self.dynamic(block, &mut body.blocks)?
                }
                Structure::Block(block) => {
                    let label = |label: &syntax::BlockLabel| Label {
                        text: label.as_str().into(),
                        span: span_of(label),
                    };
                    let labels = block.labels.iter().map(label).collect();
                    body.blocks.push(self.block(
                        block.ident.as_str(),
                        &block.ident,
                        labels,
                        &block.body,
                    )?);
                }
            }
        }
        Ok(body)
    }

    fn block(
        &mut self,
        name: &str,
        place: &impl hcl_edit::Span,
        labels: Vec<Label>,
        body: &syntax::Body,
    ) -> Outcome<Block> {
        let labelled: usize =
            labels.iter().map(|label| size_of::<Label>() + label.text.len()).sum();
        self.budget.allocate(OBJECT_BYTES + name.len() + labelled).at(place)?;
        Ok(Block {
            name: name.to_owned(),
            name_span: span_of(place),
            labels,
            body: self.body(body)?,
        })
    }

    fn dynamic(&mut self, block: &syntax::Block, made: &mut Vec<Block>) -> Outcome<()> {
        expect_labels(block, 1)?;
        check_keys(block, &["for_each", "iterator", "labels"], &["content"])?;
        let name = &block.labels[0];
        let [content] = block.body.blocks().collect::<Vec<_>>()[..] else {
            return Err(Fault::new("a dynamic block needs exactly one content block").at(name));
        };
        expect_labels(content, 0)?;
        let iterator = match block.body.get_attribute("iterator").map(|it| &it.value) {
            None => name.as_str(),
            Some(Expression::Variable(iterator)) => iterator.as_str(),
            Some(other) => {
                return Err(Fault::new("iterator must be a name, without quotes").at(other));
            }
        };
        for (key, value) in self.entries(required(block, "for_each")?)? {
            let entry = Value::Object([("key".into(), key), ("value".into(), value)].into());
            let expansion = self.with([(iterator, entry)], |this| {
                let labels = block.body.get_attribute("labels").map(|it| this.labels(&it.value));
                this.block(
                    name.as_str(),
                    name,
                    labels.transpose()?.unwrap_or_default(),
                    &content.body,
                )
            });
            made.push(expansion.at(name)?);
        }
        Ok(())
    }

    fn labels(&mut self, list: &Expression) -> Outcome<Vec<Label>> {
        let label =
            |value: &Value| Ok(Label { text: value.to_text().at(list)?, span: span_of(list) });
        self.eval(list)?.as_list().at(list)?.iter().map(label).collect()
    }
}

pub(super) fn expect_labels(block: &syntax::Block, count: usize) -> Outcome<()> {
    if block.labels.len() == count {
        return Ok(());
    }
    let wanted = if count == 0 { "no label" } else { "one label" };
    Err(Fault::new(format!("a {} block takes {wanted}", block.ident.as_str())).at(&block.ident))
}

/// Refuses whatever `block` holds besides these attributes and blocks.
pub(super) fn check_keys(
    block: &syntax::Block,
    attributes: &[&str],
    blocks: &[&str],
) -> Outcome<()> {
    block.body.iter().try_for_each(|item| {
        let (what, name, known) = match item {
            Structure::Attribute(attribute) => ("key", &attribute.key, attributes),
            Structure::Block(block) => ("block", &block.ident, blocks),
        };
        if known.contains(&name.as_str()) {
            return Ok(());
        }
        let message =
            format!("unknown {what} \"{}\" in a {} block", name.as_str(), block.ident.as_str());
        Err(Fault::new(message).at(name).suggesting(name, known.iter().copied()))
    })
}

pub(super) fn required<'b>(block: &'b syntax::Block, key: &str) -> Outcome<&'b Expression> {
    let attribute = block.body.get_attribute(key).map(|attribute| &attribute.value);
    attribute.ok_or_else(|| {
        Fault::new(format!("a {} block needs {key}", block.ident.as_str())).at(&block.ident)
    })
}
