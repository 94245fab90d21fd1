//! What a target says of its replicas.

use crate::fault::Fault;

#[derive(Default)]
pub struct Fleet {
    pub requested: u32,
    pub ready: u32,
    /// What is wrong with some replica, though the counts are true.
    pub trouble: Option<Fault>,
    /// Every replica's state, in the order in which sources give one number for each.
    pub pods: Option<Vec<trimtab::Pod>>,
    /// The same pods, for the sources that read them.
    #[cfg(feature = "kubernetes")]
    pub members: Option<crate::kubernetes::pods::Members>,
    /// Whether a zero that the daemon finds is someone's doing, and not a fleet that has yet to be started.
    pub zero_is_deliberate: bool,
}

impl Fleet {
    pub fn new(requested: u32, ready: u32) -> Self {
        Self { requested, ready, ..Self::default() }
    }
}
