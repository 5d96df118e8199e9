//! The two dialects of HCL that Nomad's files are written in.
//!
//! Both readers turn a [`Source`] into a [`Body`] of plain values that remember where they were
//! written. What the keys mean is the caller's business.

pub mod hcl1;
pub mod hcl2;

mod body;
mod diagnostic;
mod encoding;
mod escape;
mod limits;
mod number;
mod pasted;
mod source;
mod value;

pub use body::{Attribute, Block, Body, Label};
pub use diagnostic::{Diagnostic, nearest};
pub use limits::MAX_SOURCE_BYTES;
pub use number::Number;
pub use source::{Source, Span};
pub use value::{TypeError, Value};
