//! A checked policy that borrows nothing.

use alloc::boxed::Box;
use core::fmt;

use crate::Policy;
use crate::host::Needs;
use crate::record;
use crate::settings::Source;

/// A checked policy that owns its settings, so it can be kept, sent to another thread and compared.
///
/// Two are equal when they have the same settings in the same order.
///
/// ```
/// use trimtab::{Controller, OwnedPolicy, Policy, set};
///
/// fn policy_for(queue: &str) -> Result<OwnedPolicy, trimtab::Error> {
///     Ok(Policy::new(&[set::max(50), set::total(), set::metric(queue), set::per_replica(30.0)])?.into())
/// }
///
/// let controller = Controller::on_heap(&policy_for("mail")?.as_policy())?;
/// assert!(controller.metrics().eq(["mail"]));
/// # Ok::<(), trimtab::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct OwnedPolicy {
    records: Box<[u8]>,
    needs: Needs,
}

impl OwnedPolicy {
    /// The policy, for whatever takes one. It is not checked again, so this costs nothing.
    pub fn as_policy(&self) -> Policy<'_> {
        Policy { source: Source::Records(&self.records), needs: self.needs }
    }

    /// Opens and checks a policy that `trimtab export` or [`to_bytes`](Self::to_bytes) stored.
    #[cfg(feature = "stored")]
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, crate::Error> {
        Policy::from_bytes(bytes).map(Self::from)
    }

    /// The stored form, which C hosts, firmware and every later release can open.
    #[cfg(feature = "stored")]
    pub fn to_bytes(&self) -> alloc::vec::Vec<u8> {
        record::to_vec(&|writer| crate::stored::policy::write(writer, self.as_policy().source))
    }
}

impl From<Policy<'_>> for OwnedPolicy {
    fn from(policy: Policy<'_>) -> Self {
        Self { records: record::to_vec(&|writer| policy.source.encode(writer)).into(), needs: policy.needs }
    }
}

impl fmt::Debug for OwnedPolicy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.as_policy().settings()).finish()
    }
}
