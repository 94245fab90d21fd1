//! An Autoscaler's latest changes and its day of history, which its status keeps for the next leader.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use trimtab_config::spec::status::Saved;

use crate::account::{Account, packed};

#[derive(Default)]
pub struct Past {
    changes: Part,
    history: Part,
}

#[derive(Default)]
struct Part {
    bytes: Box<[u8]>,
    edition: u64,
    saved_edition: u64,
}

impl Part {
    fn new(text: Option<&String>) -> Self {
        let bytes = text.and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default();
        Self { bytes: bytes.into(), ..Self::default() }
    }

    fn replace(&mut self, bytes: Vec<u8>) {
        (self.bytes, self.edition) = (bytes.into(), self.edition + 1);
    }

    const fn is_unsaved(&self) -> bool {
        self.edition != self.saved_edition
    }
}

impl Past {
    pub fn new(saved: &Saved) -> Self {
        Self { changes: Part::new(saved.changes.as_ref()), history: Part::new(saved.history.as_ref()) }
    }

    pub fn changes(&self) -> Result<Vec<Account>, String> {
        packed::unpack(&self.changes.bytes)
    }

    pub fn add(&mut self, account: Account) {
        let mut changes = self.changes().unwrap_or_default();
        if account.add_to(&mut changes) {
            self.changes.replace(packed::pack(&changes));
        }
    }

    /// The workload has the only copy from then on.
    pub fn take_history(&mut self) -> Vec<u8> {
        self.history.saved_edition = self.history.edition;
        std::mem::take(&mut self.history.bytes).into()
    }

    pub fn set_history(&mut self, history: Vec<u8>) {
        self.history.replace(history);
    }

    pub const fn has_unsaved_change(&self) -> bool {
        self.changes.is_unsaved()
    }

    /// Puts what is new into a merge patch of `saved`. Gives what to tell [`saved`](Self::saved) once that is written.
    pub fn patch(&self, saved: &mut Value) -> [u64; 2] {
        [("changes", &self.changes), ("history", &self.history)].map(|(key, part)| {
            if part.is_unsaved() {
                saved[key] = BASE64_STANDARD.encode(&part.bytes).into();
            }
            part.edition
        })
    }

    pub fn saved(&mut self, [changes, history]: [u64; 2]) {
        self.changes.saved_edition = changes;
        if history == self.history.edition && self.history.is_unsaved() {
            self.take_history();
        }
    }
}
