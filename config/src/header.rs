//! A policy as C source, for hosts with no YAML parser and no file system.

use std::collections::HashMap;

use crc::{CRC_32_ISO_HDLC, Crc};
use trimtab::OwnedPolicy;

use crate::error::{Error, brief};

const BYTES_A_LINE: usize = 16;

/// A header with the stored policy as the array `symbol`, and a constant for the index of each metric's reading.
pub fn c_header(policy: &OwnedPolicy, symbol: &str) -> Result<String, Error> {
    let is_identifier = symbol.starts_with(|character: char| !character.is_ascii_digit())
        && symbol.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if !is_identifier {
        return Err(Error::new(format!("'{}' is not a C identifier", brief(symbol))));
    }
    let mut text =
        format!("/* A trimtab policy, for trimtab_init_stored. */\nstatic const unsigned char {symbol}[] = {{\n");
    for row in policy.to_bytes().chunks(BYTES_A_LINE) {
        let bytes: Vec<_> = row.iter().map(|byte| format!("0x{byte:02x},")).collect();
        text += &format!("    {}\n", bytes.join(" "));
    }
    let (prefix, names) = (symbol.to_ascii_uppercase(), policy.as_policy().metrics().collect::<Vec<_>>());
    text += "};\n\n/* How many readings an observation has, and the index of each. */\n";
    text += &format!("#define {prefix}_METRICS {}\n", names.len());
    for (index, (name, identifier)) in names.iter().zip(identifiers(&names)).enumerate() {
        text += &format!("#define {prefix}_METRIC_{identifier} {index} /* {} */\n", in_comment(name));
    }
    Ok(text)
}

/// A different identifier for each name. Which name gets which must not depend on their order, or reordering a policy
/// would swap a host's readings unseen. So names that would share one each get a checksum, and none gets the plain one.
fn identifiers(names: &[&str]) -> Vec<String> {
    let stems: Vec<_> = names.iter().map(|name| stem(name)).collect();
    let mut uses = HashMap::new();
    let identifier = |(&name, stem): (&&str, &String)| {
        let mut parts = vec![stem.clone()];
        // Stems are in capitals, so no stem ends as these do.
        if stem.is_empty() || names.iter().zip(&stems).any(|(&other, its_stem)| its_stem == stem && other != name) {
            parts.push(format!("x{:08x}", Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(name.as_bytes())));
        }
        // An HPA may give one name to several readings, which only their order tells apart.
        let nth = *uses.entry(parts.clone()).and_modify(|uses| *uses += 1).or_insert(1);
        if nth > 1 {
            parts.push(format!("n{nth}"));
        }
        parts.join("_").trim_start_matches('_').to_owned()
    };
    names.iter().zip(&stems).map(identifier).collect()
}

/// The name's ASCII words in capitals, with underscores between them.
fn stem(name: &str) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_ascii_uppercase()
}

/// Escapes what could end a comment, begin one or form a trigraph, and all that is not ASCII.
fn in_comment(name: &str) -> String {
    let escaped = |character: char| match character {
        ' '..='~' if !"*?\\".contains(character) => character.to_string(),
        _ => character.escape_unicode().to_string(),
    };
    name.chars().map(escaped).collect()
}
