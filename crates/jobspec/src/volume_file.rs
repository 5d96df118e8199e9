//! Reads a file for `volume register` or `volume create`.

use decamp_hcl::{Block, Body, Diagnostic, Source, Span, hcl1};
use serde_json::Value;

use crate::{Error, from_hcl, schema};

/// Reads HCL1 or its JSON form into one of the `Volumes` that the API takes.
pub fn parse_volume(source: &Source) -> Result<Value, Error> {
    let body = hcl1::read(source)?;
    check_kind(source, &body)?;
    let name = "the volume".to_owned();
    let file = Block { name, name_span: Span::default(), labels: Vec::new(), body };
    let mut volume = from_hcl::decode(source, &file, &schema::VOLUME_FILE)?;
    // The route says it.
    volume.as_object_mut().map(|members| members.remove("Type"));
    Ok(volume)
}

/// Files of another kind or age have keys of their own, which are not what is wrong with them.
fn check_kind(source: &Source, body: &Body) -> Result<(), Diagnostic> {
    if let Some(kind) = body.attribute("type") {
        let refuse = |message| Err(source.error(kind.value_span, message));
        match kind.value.to_text().unwrap_or_default().to_lowercase().as_str() {
            "csi" => {}
            "host" => {
                return refuse(
                    "Decamp does not support dynamic host volumes; \
                     offer the folder in the client's host_volume block",
                );
            }
            _ => return refuse("type must be \"csi\""),
        }
    }
    match body.attribute("access_mode").or(body.attribute("attachment_mode")) {
        Some(mode) => {
            Err(source
                .error(mode.name_span, format!("{} belongs in a capability block", mode.name)))
        }
        None => Ok(()),
    }
}
