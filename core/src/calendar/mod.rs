//! Calendar time without a time-zone database: POSIX zone rules and cron expressions, over the years 1 to 9999.
//!
//! An *instant* is a Unix second. A *local* time is what a wall clock shows, counted in seconds from 1970-01-01 00:00
//! on that clock.

mod civil;
mod cron;
mod cron_text;
mod text;
mod zone;

#[cfg(test)]
mod tests;

pub(crate) use cron::Cron;
pub(crate) use cron_text::Dialect;
pub(crate) use zone::Zone;

use crate::keys::key;
use crate::settings::{Refused, Section};

impl Zone {
    /// The zone that a section gives, or UTC.
    pub(crate) fn of(section: &Section) -> Result<Self, Refused> {
        Self::parse(section.text(key::zone).unwrap_or_default()).map_err(|problem| section.error(key::zone, problem))
    }
}

/// The time between the firings of two expressions.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Window {
    pub from: Cron,
    pub until: Cron,
    pub zone: Zone,
}

impl Window {
    pub fn of(rule: &Section, dialect: Dialect) -> Result<Self, Refused> {
        let cron = |key| Cron::parse(rule.required(key, Section::text)?, dialect).map_err(|why| rule.error(key, why));
        Ok(Self { from: cron(key::from)?, until: cron(key::until)?, zone: Zone::of(rule)? })
    }
}

/// Stands for a table of zones and expressions, for a rule whose state depends on them.
pub(crate) fn fingerprint<T: bytemuck::Pod>(table: &T) -> u32 {
    // FNV-1a.
    bytemuck::bytes_of(table).iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
