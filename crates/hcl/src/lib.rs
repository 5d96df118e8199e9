//! The two dialects of HCL that Nomad's files are written in.
//!
//! Both readers turn a [`Source`] into a [`Body`] of plain values that remember where they were
//! written. What the keys mean is the caller's business.

mod body;
mod diagnostic;
mod number;
mod source;
mod value;

pub use body::{Attribute, Block, Body, Label};
pub use diagnostic::{Diagnostic, nearest};
pub use number::Number;
pub use source::{Source, Span};
pub use value::{TypeError, Value};
