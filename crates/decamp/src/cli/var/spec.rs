//! A variable's file, in HCL or as the API's JSON.

use anyhow::{Result, ensure};
use decamp_api::variables::Variable;
use decamp_hcl::{Attribute, Diagnostic, Source, Value, hcl1, nearest};

const KEYS: [&str; 4] = ["namespace", "path", "modify_index", "items"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Syntax {
    Hcl,
    Json,
}

pub fn parse(source: &Source, syntax: Option<Syntax>) -> Result<Variable> {
    let is_json = source.text().trim_start().starts_with('{');
    ensure!(is_json || syntax != Some(Syntax::Json), "{} is not a JSON object", source.name());
    Ok(read(source)?)
}

fn read(source: &Source) -> Result<Variable, Diagnostic> {
    let text = |Attribute { name, value_span, .. }: &Attribute, value: &Value| {
        value.to_text().map_err(|error| source.error(*value_span, format!("{name}: {error}")))
    };
    let unknown = |name: &str, span| {
        let hint = nearest(name, KEYS).map(|it| format!("; did you mean {it:?}?"));
        source.error(span, format!("a variable has no {name:?}{}", hint.unwrap_or_default()))
    };
    let (body, mut variable) = (hcl1::read(source)?, Variable::default());
    for it in &body.attributes {
        match it.name.to_lowercase().replace('_', "").as_str() {
            "namespace" => variable.namespace = text(it, &it.value)?,
            "path" => variable.path = text(it, &it.value)?,
            "modifyindex" => {
                let index = text(it, &it.value)?.parse();
                variable.modify_index =
                    index.map_err(|_| source.error(it.value_span, "this is not an index"))?;
            }
            "createindex" | "createtime" | "modifytime" => {}
            "items" => return Err(source.error(it.value_span, "items must be a block or a map")),
            _ => return Err(unknown(&it.name, it.name_span)),
        }
    }
    for block in &body.blocks {
        if !block.name.eq_ignore_ascii_case("items") || !block.labels.is_empty() {
            return Err(unknown(&block.name, block.name_span));
        }
        if let Some(nested) = block.body.blocks.first() {
            return Err(source.error(nested.name_span, "an item's value must be text"));
        }
        for item in &block.body.attributes {
            variable.items.insert(item.name.clone(), text(item, &item.value)?);
        }
    }
    Ok(variable)
}
