//! Each metric's latest reading. A map of two would take ten times the room, in every workload.

use serde::{Serialize, Serializer};

#[derive(Default)]
pub struct Latest(Box<[(Box<str>, Option<f64>)]>);

impl Latest {
    /// The names are in order.
    pub(super) fn new<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self(names.map(|name| (name.as_str().into(), None)).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<f64>)> {
        self.0.iter().map(|(name, value)| (&**name, *value))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(name, _)| name)
    }

    pub fn get(&self, name: &str) -> Option<f64> {
        self.0[self.place(name)?].1
    }

    pub(super) fn set(&mut self, name: &str, value: Option<f64>) {
        self.place(name).inspect(|&at| self.0[at].1 = value);
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by_key(&name, |(name, _)| name).ok()
    }
}

impl Serialize for Latest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
