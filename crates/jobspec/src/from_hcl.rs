//! Turns an evaluated HCL file into a draft, as the schema directs.

use decamp_hcl::{Attribute, Block, Body, Diagnostic, Source, Span, TypeError, Value as Hcl};
use decamp_model::Duration;
use decamp_model::job::Job;
use serde_json::{Value, json};

use crate::schema::{self, Member, Object, Schema, Shape, Unset};

pub fn draft(source: &Source, file: &Body) -> Result<Value, Diagnostic> {
    let attributes = file.attributes.iter().map(|it| (&it.name, it.name_span));
    let blocks =
        file.blocks.iter().filter(|it| it.name != "job").map(|it| (&it.name, it.name_span));
    if let Some((name, span)) = attributes.chain(blocks).next() {
        let error = source.error(span, format!("{name:?} is not allowed outside the job block"));
        return Err(error.suggesting(name, ["job", "variable", "variables", "locals"]));
    }
    match file.blocks.as_slice() {
        [] => Err(source.error(Span::default(), "the file has no job block")),
        [job] => decode(source, job, &schema::JOB),
        [_, second, ..] => Err(source.error(second.name_span, "a file may hold only one job")),
    }
}

pub fn decode(source: &Source, block: &Block, schema: &Schema) -> Result<Value, Diagnostic> {
    Decoder { source }.block(block, schema)
}

/// A draft whose values all fit the job's types.
pub fn checked_draft(source: &Source, file: &Body) -> Result<Value, Diagnostic> {
    let draft = draft(source, file)?;
    let Err(error) = decamp_json::from_value::<Job>(&draft) else { return Ok(draft) };
    let job = &file.blocks[0]; // the draft came from it
    let fails = |part: Value| {
        decamp_json::from_value::<Job>(&part).is_err_and(|it| it.cause() == error.cause())
    };
    Err(match (Decoder { source }).culprit(job, &schema::JOB, &fails) {
        Some(it) => source.error(it.value_span, format!("{}: {}", it.name, error.cause())),
        None => source.error(job.name_span, error.to_string()),
    })
}

struct Decoder<'a> {
    source: &'a Source,
}

impl Decoder<'_> {
    fn block(&self, block: &Block, schema: &Schema) -> Result<Value, Diagnostic> {
        let mut object = Object::new();
        for attribute in &block.body.attributes {
            let member = self.member(block, schema, &attribute.name, attribute.name_span)?;
            if !attribute.value.is_null() {
                object.insert(member.json.into(), self.attribute(attribute, member.shape)?);
            }
        }
        for inner in &block.body.blocks {
            let member = self.member(block, schema, &inner.name, inner.name_span)?;
            self.add_block(&mut object, inner, member)?;
        }

        self.expect_labels(block, usize::from(!schema.label.is_empty()))?;
        for (key, label) in schema.label.iter().zip(block.labels.iter().cycle()) {
            object.entry(*key).or_insert_with(|| label.text.as_str().into());
        }
        if let Some(expand) = schema.expand {
            expand(&mut object).map_err(|fault| self.source.error(block.name_span, fault))?;
        }
        self.fill_unset(&mut object, block, schema)?;
        Ok(object.into())
    }

    /// The first attribute that `fails` when it is all that its block holds.
    fn culprit<'b>(
        &self,
        block: &'b Block,
        schema: &Schema,
        fails: &dyn Fn(Value) -> bool,
    ) -> Option<&'b Attribute> {
        let member = |name: &str| schema.members.iter().find(|member| member.hcl == name);
        let own = block.body.attributes.iter().find(|attribute| {
            member(&attribute.name).is_some_and(|&Member { json, shape, .. }| {
                self.attribute(attribute, shape).is_ok_and(|value| fails(json!({json: value})))
            })
        });
        own.or_else(|| {
            block.body.blocks.iter().find_map(|inner| {
                let &Member { json, shape, .. } = member(&inner.name)?;
                let (Shape::Block(schema) | Shape::Blocks(schema) | Shape::Keyed(schema)) = shape
                else {
                    return None;
                };
                let nest = |part: Value| match shape {
                    Shape::Blocks(_) if json == "task" => {
                        json!({"TaskGroups": [{"Tasks": [part]}]})
                    }
                    Shape::Blocks(_) => json!({json: [part]}),
                    Shape::Keyed(_) => json!({json: {"label": part}}),
                    _ => json!({json: part}),
                };
                self.culprit(inner, schema, &|part| fails(nest(part)))
            })
        })
    }

    fn member<'s>(
        &self,
        block: &Block,
        schema: &'s Schema,
        name: &str,
        span: Span,
    ) -> Result<&'s Member, Diagnostic> {
        schema.members.iter().find(|member| member.hcl == name).ok_or_else(|| {
            let error = self.source.error(span, format!("unknown key {name:?} in {}", block.name));
            let names = schema.members.iter().map(|member| member.hcl);
            error.suggesting(name, names.filter(|name| !name.is_empty()))
        })
    }

    fn fill_unset(
        &self,
        object: &mut Object,
        block: &Block,
        schema: &Schema,
    ) -> Result<(), Diagnostic> {
        for member in schema.members {
            let value = match member.unset {
                _ if object.contains_key(member.json) => continue,
                Unset::Absent => continue,
                Unset::Zero => member.shape.zero(),
                Unset::Text(text) => text.into(),
                Unset::Lasting(length) => length.as_nanos().into(),
                Unset::True => true.into(),
                Unset::Refused => {
                    let message = format!("{} needs {:?}", block.name, member.hcl);
                    return Err(self.source.error(block.name_span, message));
                }
            };
            object.insert(member.json.into(), value);
        }
        Ok(())
    }

    fn attribute(&self, attribute: &Attribute, shape: Shape) -> Result<Value, Diagnostic> {
        let Attribute { name, value, .. } = attribute;
        let converted = match shape {
            Shape::Text => text(value),
            Shape::Flag => value.to_bool().map(Value::from),
            Shape::Whole => whole(value),
            Shape::Duration => duration(value),
            Shape::Texts => list(value, text),
            Shape::Wholes => list(value, whole),
            Shape::TextMap => map(value, text),
            Shape::TextsMap => map(value, |values| list(values, text)),
            Shape::Converted(convert) => convert(value),
            Shape::Config | Shape::Block(_) | Shape::Blocks(_) | Shape::Keyed(_) => {
                let error = self.source.error(attribute.name_span, format!("{name} is a block"));
                return Err(error.with_hint(format!("write {name} {{ … }}, without \"=\"")));
            }
        };
        converted
            .map_err(|error| self.source.error(attribute.value_span, format!("{name}: {error}")))
    }

    fn add_block(
        &self,
        object: &mut Object,
        block: &Block,
        member: &Member,
    ) -> Result<(), Diagnostic> {
        let name = &block.name;
        let value = match member.shape {
            Shape::Blocks(schema) => {
                return self.push(object, member.json, block, self.block(block, schema)?);
            }
            Shape::Keyed(schema) => {
                let value = self.block(block, schema)?;
                let label = &block.labels[0].text; // a keyed block has been checked to have one
                let entries = object.entry(member.json).or_insert_with(|| json!({}));
                if !std::mem::replace(&mut entries[label], value).is_null() {
                    return Err(self.repeated(block, &format!("{name} {label:?}")));
                }
                return Ok(());
            }
            Shape::Block(schema) => self.block(block, schema)?,
            Shape::TextMap => self.entries(block, Shape::Text)?,
            Shape::TextsMap => self.entries(block, Shape::Texts)?,
            Shape::Config => {
                self.expect_labels(block, 0).and_then(|()| self.config(&block.body))?
            }
            _ => {
                let error = self.source.error(block.name_span, format!("{name} is not a block"));
                return Err(error.with_hint(format!("write {name} = …")));
            }
        };
        match object.insert(member.json.into(), value) {
            Some(_) => Err(self.repeated(block, name)),
            None => Ok(()),
        }
    }

    /// A block of attributes with names of the user's choice, such as `meta`.
    fn entries(&self, block: &Block, shape: Shape) -> Result<Value, Diagnostic> {
        self.expect_labels(block, 0)?;
        if let Some(inner) = block.body.blocks.first() {
            let message = format!("{} may not hold a block", block.name);
            return Err(self.source.error(inner.name_span, message));
        }
        let entry = |it: &Attribute| Ok((it.name.clone(), self.attribute(it, shape)?));
        block.body.attributes.iter().map(entry).collect()
    }

    /// A body without a schema. Blocks and objects become lists of objects, as drivers expect.
    fn config(&self, body: &Body) -> Result<Value, Diagnostic> {
        let mut object = Object::new();
        for Attribute { name, value, .. } in &body.attributes {
            let json = value.to_json();
            object.insert(name.clone(), if json.is_object() { vec![json].into() } else { json });
        }
        for block in &body.blocks {
            if block.labels.len() > MAX_CONFIG_LABELS {
                let message = format!("a block may have at most {MAX_CONFIG_LABELS} labels");
                return Err(self.source.error(block.name_span, message));
            }
            let labels = block.labels.iter().map(|label| label.text.as_str());
            let under = |inner, label| Value::from_iter([(label, Value::Array(vec![inner]))]);
            let value = labels.rfold(self.config(&block.body)?, under);
            self.push(&mut object, &block.name, block, value)?;
        }
        Ok(object.into())
    }

    fn push(
        &self,
        object: &mut Object,
        key: &str,
        block: &Block,
        value: Value,
    ) -> Result<(), Diagnostic> {
        let items = object.entry(key).or_insert_with(|| json!([])).as_array_mut();
        items.ok_or_else(|| self.repeated(block, &block.name))?.push(value);
        Ok(())
    }

    fn expect_labels(&self, block: &Block, count: usize) -> Result<(), Diagnostic> {
        let name = &block.name;
        if let Some(extra) = block.labels.get(count) {
            let allowed = if count == 0 { "no label" } else { "only one label" };
            return Err(self.source.error(extra.span, format!("{name} takes {allowed}")));
        }
        if block.labels.len() < count {
            let error = self.source.error(block.name_span, format!("{name} needs a label"));
            return Err(error.with_hint(format!("write {name} \"name\" {{ … }}")));
        }
        Ok(())
    }

    fn repeated(&self, block: &Block, what: &str) -> Diagnostic {
        self.source.error(block.name_span, format!("{what} is given more than once"))
    }
}

/// Each label nests a draft two levels deeper.
const MAX_CONFIG_LABELS: usize = 4;

type Conversion = Result<Value, TypeError>;

fn text(value: &Hcl) -> Conversion {
    if value.is_null() { Ok("".into()) } else { value.to_text().map(Value::from) }
}

fn whole(value: &Hcl) -> Conversion {
    value.to_i64().map(Value::from)
}

/// A bare number counts nanoseconds.
fn duration(value: &Hcl) -> Conversion {
    let nanos = match value {
        Hcl::String(text) => text.parse().ok().map(Duration::as_nanos),
        other => other.to_i64().ok(),
    };
    nanos.map(Value::from).ok_or_else(|| value.mismatch("a duration such as \"30s\" or \"1h30m\""))
}

fn list(value: &Hcl, item: fn(&Hcl) -> Conversion) -> Conversion {
    value.as_list()?.iter().map(item).collect()
}

fn map(value: &Hcl, entry: fn(&Hcl) -> Conversion) -> Conversion {
    value.as_object()?.iter().map(|(key, value)| Ok((key, entry(value)?))).collect()
}
