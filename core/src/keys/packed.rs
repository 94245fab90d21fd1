//! The table as the core itself reads it: only this build's keys, in under half the flash. It is made while compiling.

use super::Kind;
use super::table::{BUILT, KEYS};

/// The kinds that hold nothing, in the order of their codes. The codes of the others follow.
const PLAIN: [Kind; 9] = [
    Kind::Count,
    Kind::Millis,
    Kind::Signed,
    Kind::Amount,
    Kind::Positive,
    Kind::Share,
    Kind::Flag,
    Kind::Text,
    Kind::Metric,
];
const RULE: u8 = PLAIN.len() as u8;
const ITEM: u8 = RULE + 1;
const CHOICE: u8 = RULE + 2;

#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Row {
    pub scope: u32,
    tag: u16,
    /// Where the name is in the text. Any choices follow it.
    name_at: u16,
    name_len: u8,
    code: u8,
    /// The number of the scope that the key opens, or the length of its choices.
    detail: u8,
}

struct Table<const ROWS: usize, const BYTES: usize> {
    rows: [Row; ROWS],
    text: [u8; BYTES],
}

const SIZES: (usize, usize) = pack::<0, 0>().1;
static TABLE: Table<{ SIZES.0 }, { SIZES.1 }> = pack().0;

pub(super) fn find(tag: u16) -> Option<&'static Row> {
    TABLE.rows.iter().find(|row| row.tag == tag)
}

impl Row {
    pub fn name(&self) -> &'static str {
        self.text(0, self.name_len)
    }

    pub fn kind(&self) -> Kind {
        match self.code {
            RULE => Kind::Rule(1u32.wrapping_shl(self.detail.into())),
            ITEM => Kind::Item(1u32.wrapping_shl(self.detail.into())),
            code => PLAIN
                .get(usize::from(code))
                .copied()
                .unwrap_or_else(|| Kind::Choice(self.text(self.name_len, self.detail))),
        }
    }

    fn text(&self, after: u8, len: u8) -> &'static str {
        let start = usize::from(self.name_at) + usize::from(after);
        TABLE.text.get(start..start + usize::from(len)).and_then(|text| str::from_utf8(text).ok()).unwrap_or_default()
    }
}

/// As much of the table as fits, and the rows and bytes that all of it takes.
#[allow(clippy::indexing_slicing, reason = "it runs only while compiling")]
const fn pack<const ROWS: usize, const BYTES: usize>() -> (Table<ROWS, BYTES>, (usize, usize)) {
    let empty = Row { scope: 0, tag: 0, name_at: 0, name_len: 0, code: 0, detail: 0 };
    let mut table = Table { rows: [empty; ROWS], text: [0; BYTES] };
    let (mut keys, mut rows, mut bytes) = (KEYS, 0, 0);
    while let [key, rest @ ..] = keys {
        keys = rest;
        if key.scope & BUILT == 0 {
            continue;
        }
        let (code, detail) = encode(key.kind);
        if rows < ROWS {
            let (name_at, name_len) = (bytes as u16, key.name.len() as u8);
            table.rows[rows] = Row { scope: key.scope, tag: key.tag, name_at, name_len, code, detail };
        }
        rows += 1;
        bytes = append(&mut table.text, bytes, key.name);
        if let Kind::Choice(choices) = key.kind {
            bytes = append(&mut table.text, bytes, choices);
        }
    }
    (table, (rows, bytes))
}

const fn append(buffer: &mut [u8], at: usize, text: &str) -> usize {
    if let Some((_, room)) = buffer.split_at_mut_checked(at)
        && let Some((place, _)) = room.split_at_mut_checked(text.len())
    {
        place.copy_from_slice(text.as_bytes());
    }
    at + text.len()
}

const fn encode(kind: Kind) -> (u8, u8) {
    match kind {
        Kind::Count => (0, 0),
        Kind::Millis => (1, 0),
        Kind::Signed => (2, 0),
        Kind::Amount => (3, 0),
        Kind::Positive => (4, 0),
        Kind::Share => (5, 0),
        Kind::Flag => (6, 0),
        Kind::Text => (7, 0),
        Kind::Metric => (8, 0),
        Kind::Rule(scope) => (RULE, scope.trailing_zeros() as u8),
        Kind::Item(scope) => (ITEM, scope.trailing_zeros() as u8),
        Kind::Choice(choices) => (CHOICE, choices.len() as u8),
    }
}

#[cfg(all(test, feature = "full"))]
mod tests {
    use super::{KEYS, find};

    #[test]
    fn a_full_build_reads_every_key_as_it_was_declared() {
        for key in KEYS {
            let row = find(key.tag).unwrap();
            assert_eq!((row.name(), row.kind(), { row.scope }), (key.name, key.kind, key.scope));
        }
    }
}
