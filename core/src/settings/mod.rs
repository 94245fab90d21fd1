//! Reads a list of settings, wherever it is kept.

mod section;
mod source;

pub(crate) use section::{Refused, Section};
pub use source::ForeignSettings;
pub(crate) use source::Source;
