//! The parts that a rule which learns is built from: a forecast of demand, the risk around it, damping, and
//! the load to shed.
//!
//! They know nothing of policies or of the pipeline. Time is in seconds, demand in replicas and work in
//! replica-seconds. `docs/reference/auto.md` gives the equations.
//!
//! A rule keeps a [`Clock`], a [`Demand`] and a [`Damping`] in its state. At each step it takes a [`Timing`] from the
//! clock, calls [`Demand::predict`], adds the headroom that its own goal calls for, and has [`Damping::count`] turn
//! that into replicas. Only then does it call [`Demand::learn`]. The reading thus enters the decision only through
//! weights that earlier steps fixed, which is why more demand never gives fewer replicas.
//!
//! Every part is a struct of doubles that goes into snapshots as it is: all zeros is a fresh start, any finite values
//! are safe, and no field may move. On microcontrollers the larger functions stay out of line, so that their stack
//! frames do not add up.

pub(crate) mod arithmetic;
mod clock;
pub(crate) mod constants;
mod damping;
mod demand;
mod forecast;
mod overload;
mod risk;
mod trend;

pub(crate) use clock::{Clock, Timing};
pub(crate) use damping::{Damping, Need};
pub(crate) use demand::{Demand, Prediction};
pub(crate) use overload::Overload;
