//! Policies and controllers on the heap, for hosts that learn their policy at run time.

mod heap;
mod policy;

pub use heap::Heap;
pub use policy::OwnedPolicy;
