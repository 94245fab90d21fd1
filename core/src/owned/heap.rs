//! A controller's memory on the heap, sized for its policy.

use alloc::boxed::Box;
use alloc::vec;

use heapless::Deque;

use crate::host::{Core, Entry, Parts, PartsMut, Ring, Rule};
use crate::{Controller, Error, Memory, Policy, with_ring_size};

/// Memory on the heap that holds what one policy needs and no more. [`Controller::on_heap`] makes it.
#[derive(Clone, Debug)]
pub struct Heap {
    core: Core,
    rules: Box<[Rule]>,
    words: Box<[u64]>,
    rings: [BoxedRing; 4],
}

#[derive(Debug)]
struct BoxedRing(Box<Ring>);

impl BoxedRing {
    fn new(entries: usize) -> Self {
        Self(with_ring_size!(entries, SIZE => Box::new(Deque::<Entry, SIZE>::new()) as Box<Ring>))
    }
}

impl Clone for BoxedRing {
    fn clone(&self) -> Self {
        let mut copy = Self::new(self.0.storage_capacity());
        for &entry in self.0.iter() {
            // The copy has the original's capacity.
            let _ = copy.0.push_back(entry);
        }
        copy
    }
}

impl Controller<Heap> {
    /// A fresh controller in memory that is sized for `policy`, so every policy fits.
    ///
    /// This allocates. Nothing that the controller does afterwards does.
    ///
    /// ```
    /// use trimtab::{Controller, Observation, Policy, Reading, set};
    ///
    /// let settings = [set::max(50), set::total(), set::metric("jobs"), set::per_replica(30.0)];
    /// let mut controller = Controller::on_heap(&Policy::new(&settings)?)?;
    /// assert_eq!(controller.step(&Observation::new(0, 4, &[Reading::value(500.0)]))?.desired, 17);
    /// # Ok::<(), trimtab::Error>(())
    /// ```
    pub fn on_heap(policy: &Policy) -> Result<Self, Error> {
        let needs = policy.needs();
        let heap = Heap {
            core: Core::default(),
            rules: vec![Rule::UNUSED; needs.rules].into(),
            words: vec![0; needs.words].into(),
            rings: needs.rings.map(BoxedRing::new),
        };
        Self::with_memory(policy, heap)
    }
}

impl Memory for Heap {
    fn parts(&self) -> Parts<'_> {
        let rings = self.rings.each_ref().map(|ring| &*ring.0);
        Parts { core: &self.core, rules: &self.rules, words: &self.words, rings }
    }

    fn parts_mut(&mut self) -> PartsMut<'_> {
        let rings = self.rings.each_mut().map(|ring| &mut *ring.0);
        PartsMut { core: &mut self.core, rules: &mut self.rules, words: &mut self.words, rings }
    }
}
