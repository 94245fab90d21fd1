//! A policy is a list of settings. This module checks one, once, and compiles it for the stages.

mod keys;
mod plan;
mod section;
mod setting;
mod source;

pub(crate) use keys::key;
pub use keys::{KEY_DOCS, KEYS, set};
pub(crate) use plan::{Aws, Demands, Direction, Kubernetes, Plan};
pub(crate) use section::Section;
pub(crate) use setting::Key;
pub use setting::{KeyInfo, Kind, Setting};
pub use source::ForeignSettings;
pub(crate) use source::Source;

use crate::error::Error;
use crate::propose::{Build, Rule};
use crate::stored::record::Writer;

/// The most rules in one policy.
pub(crate) const MAX_RULES: usize = 32;

/// How much of each kind of memory a policy needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Needs {
    /// Rules.
    pub rules: usize,
    /// 64-bit words, for the policy's settings and the rules' tables and state.
    pub words: usize,
    /// Entries in each ring.
    pub rings: [usize; 4],
}

/// A list of settings that has been checked.
///
/// ```
/// use trimtab::{Policy, set};
///
/// let error = Policy::new(&[set::max(10), set::target(), set::metric("cpu"), set::value(0.0)]).err().unwrap();
/// assert_eq!(error.to_string(), "rules[0].target.value: must be a finite number above 0");
/// ```
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) needs: Needs,
}

impl<'a> Policy<'a> {
    /// Checks `settings`, and names the first that is wrong.
    pub fn new(settings: &'a [Setting<'a>]) -> Result<Self, Error> {
        Self::check(Source::List(settings))
    }

    #[doc(hidden)]
    pub fn foreign(settings: &'a dyn ForeignSettings) -> Result<Self, Error> {
        Self::check(Source::Foreign(settings))
    }

    pub(crate) fn check(source: Source<'a>) -> Result<Self, Error> {
        source.check()?;
        compile(source, &mut [], &mut []).map(|compiled| Self { source, needs: compiled.needs })
    }

    /// The names of the metrics, in the order in which an observation gives their readings.
    pub fn metrics(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        metric_names(self.source)
    }

    /// The `WORDS` that an [`Inline`](crate::Inline) memory needs for this policy.
    pub const fn words(&self) -> usize {
        self.needs.words
    }

    #[doc(hidden)]
    pub const fn needs(&self) -> Needs {
        self.needs
    }

    #[doc(hidden)]
    pub fn settings(&self) -> impl Iterator<Item = Setting<'a>> + use<'a> {
        self.source.settings()
    }
}

pub(crate) fn metric_names(source: Source<'_>) -> impl Iterator<Item = &str> {
    source.metrics().map(|(_, name)| core::str::from_utf8(name).unwrap_or_default())
}

pub(crate) struct Compiled {
    pub plan: Plan,
    pub needs: Needs,
    /// The length of the settings' records, which stand at the start of the words.
    pub source_bytes: usize,
}

/// Compiles into as much of `rules` and `words` as there is, so empty ones check and measure.
pub(crate) fn compile(source: Source, rules: &mut [Rule], words: &mut [u64]) -> Result<Compiled, Error> {
    let top = Section::top(source);
    let mut plan = Plan::compile(&top)?;
    let count = Section::rules(source).count();
    if count == 0 {
        return Err(top.invalid("rules: at least one is required"));
    }
    if count > MAX_RULES {
        return Err(top.invalid("rules: may number at most").with(MAX_RULES));
    }
    words.fill(0);
    let mut writer = Writer::new(bytemuck::must_cast_slice_mut(words));
    source.encode(&mut writer);
    let source_bytes = writer.len();
    let mut build = Build::new(&plan, words, source_bytes.div_ceil(8));
    for (index, (kind, section)) in Section::rules(source).enumerate() {
        let rule = Rule::compile(kind, &section, &mut build)?;
        if let Some(slot) = rules.get_mut(index) {
            *slot = rule;
        }
    }
    let (demands, words) = (build.demands, build.words_used());
    plan.finish(&top, demands)?;
    plan.metrics = source.metrics().count() as u8;
    plan.lone_hpa = count == 1 && plan.kubernetes.is_some() && source.settings().all(|setting| is_hpas(setting.key));
    let rings = [plan.rings.highs, plan.rings.lows, plan.rings.events, plan.rings.fleet].map(usize::from);
    Ok(Compiled { plan, needs: Needs { rules: count, words, rings }, source_bytes })
}

/// Whether an HPA's manifest or its cluster can give this key.
const fn is_hpas(key: Key) -> bool {
    const fn within(key: Key, first: Key, last: Key) -> bool {
        first.0 <= key.0 && key.0 <= last.0
    }
    matches!(key, key::name | key::hpa | key::metric)
        || within(key, key::min, key::startup)
        || within(key, key::up_tolerance, key::limit_per)
        || within(key, key::kubernetes_version, key::kubernetes_readiness_delay)
        || within(key, key::hpa_source, key::hpa_value_milli)
}
