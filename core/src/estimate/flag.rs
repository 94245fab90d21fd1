//! A boolean in a rule's state.

use bytemuck::{Pod, Zeroable};

/// Stored as the double 0 or 1.
#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Flag(f64);

impl Flag {
    pub fn get(self) -> bool {
        self.0 > 0.0
    }

    pub fn set(&mut self, value: bool) {
        self.0 = if value { 1.0 } else { 0.0 };
    }
}
