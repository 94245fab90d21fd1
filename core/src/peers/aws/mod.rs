//! EC2 Auto Scaling and Application Auto Scaling around their policies, which are `rules::aws`.
//!
//! Their source is not public, so these follow their user guides.

#[cfg(feature = "aws")]
mod choice;

#[cfg(feature = "aws")]
pub(crate) use choice::choose;

use crate::keys::key;
use crate::model::Quirks;
use crate::settings::{Refused, Section};

pub(super) fn quirks(top: &Section) -> Result<Option<Quirks>, Refused> {
    if !top.has(key::aws_service) {
        return Ok(None);
    }
    top.ensure(cfg!(feature = "aws"), key::aws_service, "is not in this build")?;
    Ok(Some(Quirks {
        alarms_choose: true,
        ready_after_startup: true,
        hourly_forecast: true,
        never_idles: true,
        warm_pool_fills_to_max: true,
        ..Quirks::default()
    }))
}
