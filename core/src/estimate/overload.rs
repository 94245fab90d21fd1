//! How much of an overload a queue cannot absorb, and so has to be shed.

use super::arithmetic::{TINY, at_least, at_most};

/// A fleet and its queue at one step.
pub(crate) struct Overload {
    pub demand: f64,
    /// Demand before this step's reading.
    pub earlier_demand: Option<f64>,
    pub backlog: f64,
    /// The longest backlog that the fleet can serve in time, counting the replicas on their way.
    pub servable: f64,
    /// The time for which the answer will hold.
    pub interval: f64,
    /// Whether the host has been shedding.
    pub shedding: bool,
}

impl Overload {
    /// The demand that must be served at once or turned away, in replicas.
    ///
    /// A share to admit applies to demand that is yet to come, and turns work away even if the burst has ended by
    /// then. So shedding begins only when the queue is full, and only for demand that two readings agree on.
    pub fn load(&self) -> f64 {
        let demand = match self.earlier_demand {
            _ if self.shedding => self.demand,
            _ if self.backlog < self.servable * (1.0 - TINY) => return 0.0,
            Some(earlier) => at_most(self.demand, earlier),
            None => self.demand,
        };
        at_least(demand - at_least(self.servable - self.backlog, 0.0) / self.interval, 0.0)
    }
}
