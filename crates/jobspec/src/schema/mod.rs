//! Every block and attribute of a job file, with its name in HCL and in JSON.
//!
//! The tables also say what a draft holds for a member that was left out. That copies
//! `nomad job run -output`, and is not the member's default: those are in `complete`.

mod connect;
mod job;
mod service;
mod shorthand;
mod task;
mod volume;

use decamp_hcl::TypeError;
use decamp_model::Duration;
use serde_json::Value;

pub use self::job::{JOB, REQUEST};
pub use self::volume::VOLUME_FILE;

pub type Object = serde_json::Map<String, Value>;

/// Rewrites a block's short forms, or says why they contradict each other.
type Expand = fn(&mut Object) -> Result<(), String>;

/// One kind of block.
pub struct Schema {
    pub members: &'static [Member],
    /// The members that get the block's label. With none, it takes no label.
    pub label: &'static [&'static str],
    /// Members that JSON may have and HCL cannot write.
    pub json_only: &'static [&'static str],
    pub expand: Option<Expand>,
}

impl Schema {
    const fn of(members: &'static [Member]) -> Self {
        Self { members, label: &[], json_only: &[], expand: None }
    }

    const fn labelled(self, label: &'static [&'static str]) -> Self {
        Self { label, ..self }
    }

    const fn json_only(self, json_only: &'static [&'static str]) -> Self {
        Self { json_only, ..self }
    }

    const fn expanded(self, expand: Expand) -> Self {
        Self { expand: Some(expand), ..self }
    }
}

pub struct Member {
    /// Empty for a member that only drafts have.
    pub hcl: &'static str,
    pub json: &'static str,
    pub shape: Shape,
    pub unset: Unset,
}

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Flag,
    Whole,
    Duration,
    Texts,
    Wholes,
    TextMap,
    TextsMap,
    /// A single value with rules of its own.
    Converted(fn(&decamp_hcl::Value) -> Result<Value, TypeError>),
    /// Anything at all.
    Config,
    Block(&'static Schema),
    /// Any number of blocks, which make a list.
    Blocks(&'static Schema),
    /// Any number of labelled blocks, which make an object.
    Keyed(&'static Schema),
}

impl Shape {
    pub fn zero(self) -> Value {
        match self {
            Self::Text => "".into(),
            Self::Flag => false.into(),
            Self::Whole | Self::Duration => 0.into(),
            Self::Texts | Self::Wholes | Self::Blocks(_) => Value::Array(Vec::new()),
            _ => Object::new().into(),
        }
    }
}

/// What becomes of a member that is left out.
#[derive(Clone, Copy)]
pub enum Unset {
    Absent,
    Zero,
    Text(&'static str),
    Lasting(Duration),
    True,
    Refused,
}

/// A member that a draft has only if it was written.
const fn optional(hcl: &'static str, json: &'static str, shape: Shape) -> Member {
    Member { hcl, json, shape, unset: Unset::Absent }
}

/// A member that a draft always has.
const fn zeroed(hcl: &'static str, json: &'static str, shape: Shape) -> Member {
    Member { hcl, json, shape, unset: Unset::Zero }
}

const fn preset(hcl: &'static str, json: &'static str, shape: Shape, unset: Unset) -> Member {
    Member { hcl, json, shape, unset }
}

/// A short form. It keeps its HCL name until an `expand` function rewrites it.
const fn short(hcl: &'static str, shape: Shape) -> Member {
    optional(hcl, hcl, shape)
}

impl Member {
    pub fn is_shorthand(&self) -> bool {
        self.hcl == self.json
    }
}
