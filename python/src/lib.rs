//! `trimtab._native`. It translates between Python and the core, and decides nothing.

mod controller;
mod convert;
mod decision;
mod delimited;
mod forecast;
mod log;
mod observation;
mod policy;
mod replay;
mod simulate;
mod text;
mod tree;
mod vertical;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::controller::Controller;
    #[pymodule_export]
    use crate::decision::{Decision, Proposal};
    #[pymodule_export]
    use crate::delimited::split_csv;
    #[pymodule_export]
    use crate::policy::{
        c_header, duration_ms, duration_text, key_table, policy_outline, policy_settings, policy_timings, read_policy,
        refusals, store_policy,
    };
    #[pymodule_export]
    use crate::replay::walk_log;
    #[pymodule_export]
    use crate::simulate::{Run, reason_and_alert_names, serve_recorded};
    #[pymodule_export]
    use crate::text::Text;
    #[pymodule_export]
    use crate::vertical::{VerticalConfig, VerticalRecommender, VerticalSizing};

    #[pymodule_export]
    const LOGIC_REVISION: u32 = trimtab::log::LOGIC_REVISION;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
