//! The YAML parser's settings, and its errors in the form that policies' errors have.

use serde::de::DeserializeOwned;
use serde_path_to_error::{Path, Segment, Track};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};
use trimtab_config::suggest;

/// Ten times what 10,000 workloads take. Aliases count for what they expand to.
const MOST_NODES: usize = 4_000_000;
/// How far aliases may expand a file, in the parser's events. That lets a short line repeat a whole workload.
const EXPANSION_A_BYTE: usize = 10;

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        // The lines around an error may hold a password.
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: EXPANSION_A_BYTE * bytes.len() },
        budget: serde_saphyr::budget! {
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_merge_keys: MOST_NODES,
            // Many workloads may share one anchor.
            enforce_alias_anchor_ratio: false,
        },
    };
    let mut track = Track::new();
    let parsed = serde_saphyr::with_deserializer_from_reader_with_options(bytes, options, |yaml| {
        T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    parsed.map_err(|error| {
        let line = error.location().map(|location| format!("line {}", location.line()));
        // Text pasted from a web page has these, and they cannot be seen.
        let pasted = String::from_utf8_lossy(bytes).contains('\u{a0}');
        let hint =
            if pasted { "; the file has no-break spaces (U+00A0), which YAML does not take for spaces" } else { "" };
        let parts = [line.unwrap_or_default(), field(&track.path()), problem(&error) + hint];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    })
}

fn field(path: &Path) -> String {
    let mut field = String::new();
    for segment in path {
        match segment {
            Segment::Seq { index } => field += &format!("[{index}]"),
            // `Spanned` holds its value under this key.
            Segment::Map { key } if key == "value" && !field.ends_with(".metrics") => {}
            Segment::Map { key } | Segment::Enum { variant: key } if is_word(key) => field += &format!(".{key}"),
            _ => {}
        }
    }
    field.trim_start_matches('.').into()
}

/// A URL or a header that stands where a key belongs may hold a secret, and is not repeated.
fn is_word(text: &str) -> bool {
    !text.contains([':', '@', '='])
}

fn problem(error: &Error) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => format!("unknown key; {}", suggest(field, expected)),
        Error::SerdeUnknownVariant { variant, expected, .. } => suggest(variant, expected),
        Error::SerdeInvalidType { expected, .. } => format!("expected {expected}"),
        Error::Unexpected { expected: "mapping start", .. } => "expected keys and values".into(),
        Error::Unexpected { expected: "string scalar", .. } => {
            "expected text; put {port} and the like in quotes".into()
        }
        Error::Eof { .. } => "the file is empty, or ends too soon".into(),
        _ => UserMessageFormatter.format_message(error).into_owned(),
    }
}
