//! The table of keys, and policies between lists of settings and stored bytes.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use trimtab::host::{KEY_DOCS, KEYS, Kind};
use trimtab::{Policy, Setting};

use crate::convert::{refused, written, wrong};

/// Each key's tag, path, kind, the scopes it may stand in, the scope it opens, and its documentation.
#[pyfunction]
pub fn key_table() -> Vec<(u16, &'static str, &'static str, u32, u32, &'static str)> {
    let rows = KEYS.iter().zip(KEY_DOCS).map(|(info, &(_, doc))| {
        let (kind, opens) = match info.kind {
            Kind::Rule(scope) => ("rule", scope),
            Kind::Item(scope) => ("item", scope),
            Kind::Count => ("count", 0),
            Kind::Millis => ("duration", 0),
            Kind::Flag => ("flag", 0),
            Kind::Metric => ("metric", 0),
            Kind::Choice(_) => ("choice", 0),
            Kind::Text => ("text", 0),
            Kind::Signed | Kind::Amount | Kind::Positive | Kind::Share => ("number", 0),
        };
        (info.tag, info.name, kind, info.scope, opens, doc.trim())
    });
    rows.collect()
}

/// Has the core check settings, given as tag, number and text, and stores them.
#[pyfunction]
pub fn store_policy(py: Python<'_>, settings: Vec<(u16, f64, String)>) -> PyResult<Bound<'_, PyBytes>> {
    let settings: Vec<_> =
        settings.iter().map(|(tag, number, text)| Setting::raw(*tag, *number, text.as_bytes())).collect();
    let policy = Policy::new(&settings).map_err(refused)?;
    written(py, policy.stored_len(), |buffer| policy.to_bytes(buffer))
}

/// The settings of a stored policy.
#[pyfunction]
pub fn policy_settings(stored: &[u8]) -> PyResult<Vec<(u16, f64, String)>> {
    let settings = Policy::from_bytes(stored).map_err(refused)?.settings().map(|setting| setting.parts());
    Ok(settings.map(|(tag, number, text)| (tag, number, String::from_utf8_lossy(text).into_owned())).collect())
}

/// A stored policy's metrics, and its main settings with defaults filled in.
#[pyfunction]
pub fn policy_outline(stored: &[u8]) -> PyResult<(Vec<String>, HashMap<&'static str, f64>)> {
    let controller =
        Policy::from_bytes(stored).and_then(|policy| trimtab::Controller::on_heap(&policy)).map_err(refused)?;
    let settings = controller.settings();
    let outline = [
        ("min", settings.min.into()),
        ("max", settings.max.into()),
        ("interval_ms", settings.interval_ms.into()),
        ("startup_ms", settings.startup_ms.into()),
        ("up_window_ms", settings.up_window_ms.into()),
        ("down_window_ms", settings.down_window_ms.into()),
        ("up_tolerance", settings.up_tolerance),
        ("down_tolerance", settings.down_tolerance),
    ];
    Ok((controller.metrics().map(str::to_owned).collect(), outline.into()))
}

/// The stored form of a `trimtab.Policy`.
pub fn stored<'py>(policy: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let stored = policy.getattr("_stored").ok().and_then(|stored| stored.cast_into().ok());
    stored.ok_or_else(|| wrong("policy", "a trimtab.Policy, from trimtab.load or Policy.from_dict", policy))
}
