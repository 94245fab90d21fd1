//! Prints `include/trimtab.h`: cbindgen's declarations, with constants from the core's own tables.

use cbindgen::{Builder, Config};
use heck::ToShoutySnakeCase;
use textwrap::{Options, WordSplitter::NoHyphenation};
use trimtab::host::{KEYS, KeyInfo, Kind};

const LINE_LENGTH: usize = 120;

fn define(name: &str, value: u32, doc: &str) -> String {
    let words = doc.split_whitespace().collect::<Vec<_>>().join(" ");
    let comment = textwrap::fill(
        &words,
        Options::new(LINE_LENGTH).initial_indent("// ").subsequent_indent("// ").word_splitter(NoHyphenation),
    );
    format!("{comment}\n#define TRIMTAB_{} {value}\n", name.to_shouty_snake_case())
}

macro_rules! codes {
    ($prefix:literal, $type:ty) => {
        <$type>::ALL
            .iter()
            .map(|&(value, name, doc)| define(&format!("{}_{}", $prefix, name), value as u32, doc))
            .collect::<String>()
    };
}

fn settings() -> String {
    let defines = KEYS.iter().map(|&KeyInfo { tag, identifier, doc, name, kind, .. }| {
        let takes = match kind {
            Kind::Rule(_) => "no value",
            Kind::Item(_) => "no value; begins one entry",
            Kind::Millis => "milliseconds",
            Kind::Flag => "0 or 1",
            kind if kind.is_text() => "text",
            _ => "number",
        };
        define(&format!("SET_{identifier}"), tag.into(), &format!("`{name}` ({takes}).{doc}"))
    });
    defines.collect()
}

fn constants() -> String {
    let version = [
        ("MAJOR", env!("CARGO_PKG_VERSION_MAJOR")),
        ("MINOR", env!("CARGO_PKG_VERSION_MINOR")),
        ("PATCH", env!("CARGO_PKG_VERSION_PATCH")),
    ];
    let groups = [
        version.map(|(part, number)| format!("#define TRIMTAB_VERSION_{part} {number}\n")).concat(),
        include_str!("macros.h").to_owned(),
        settings(),
        codes!("PHASE", trimtab::Phase),
        codes!("REASON", trimtab::Reason),
        codes!("STATE", trimtab::Workload),
        codes!("ALERT", trimtab::Alert),
        codes!("BASIS", trimtab::Basis),
        codes!("CONDITION", trimtab::Condition),
        codes!("BECAUSE", trimtab::ConditionReason),
        codes!("EVENT", trimtab::log::Event),
        codes!("OUTCOME", trimtab::meter::Outcome),
        codes!("VERTICAL", trimtab::vertical::Setting),
        codes!("RESOURCE", trimtab::vertical::Resource),
        codes!("UPDATE_MODE", trimtab::vertical::UpdateMode),
        codes!("RESIZE", trimtab::vertical::Resize),
        codes!("ACTION", trimtab::vertical::Action),
        codes!("CAUSE", trimtab::vertical::Cause),
    ];
    format!("\n{}", groups.join("\n").trim_end())
}

fn main() -> Result<(), cbindgen::Error> {
    let config = Config::from_root_or_default(env!("CARGO_MANIFEST_DIR"));
    let config = Config { after_includes: Some(constants()), line_length: LINE_LENGTH, ..config };
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ffi-c/src/lib.rs");
    Builder::new().with_config(config).with_src(source).generate()?.write(std::io::stdout());
    Ok(())
}
