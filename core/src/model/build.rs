//! What a rule may ask for while it is compiled.

use core::ops::Range;

use bytemuck::Pod;

use super::plan::Plan;

/// What a policy's rules need of the pipeline. Each rule adds its part as it is compiled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demands {
    /// Some rule has a signal that exists without replicas.
    pub wakes: bool,
    /// Some rule wakes the workload by the clock.
    pub wakes_on_time: bool,
    /// Some rule leaves damping to the default down window.
    pub damped: bool,
    /// Some rule has its own way to keep the fleet that it starts with.
    pub holds_its_start: bool,
    /// Some rule may raise the maximum.
    pub moves_max: bool,
    /// Some schedule's floor is a multiple of the count.
    pub multiplies: bool,
    /// The least idle time that some rule wants, where the policy states none.
    pub idle_after_ms: u32,
    /// For how long work may still be running once no signal shows it.
    pub unseen_work_ms: u32,
    /// For how long the ready count must be remembered.
    pub fleet_span_ms: u32,
}

impl Demands {
    /// Keeps the last replica for `seconds` after the last sign of work.
    pub fn let_work_finish(&mut self, seconds: f64) {
        self.unseen_work_ms = self.unseen_work_ms.max((seconds * 1000.0) as u32);
    }
}

/// Where in a controller's words a rule's table, state and cache are. They follow each other.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent([u32; 4]);

impl Extent {
    pub const EMPTY: Self = Self([0; 4]);

    pub const fn table(&self) -> Range<usize> {
        self.0[0] as usize..self.0[1] as usize
    }

    pub const fn state(&self) -> Range<usize> {
        self.0[1] as usize..self.0[2] as usize
    }

    pub const fn cache(&self) -> Range<usize> {
        self.0[2] as usize..self.0[3] as usize
    }

    /// The table, and the state with the cache after it.
    pub fn split<'a>(&self, words: &'a mut [u64]) -> (&'a [u64], &'a mut [u64]) {
        let own = words.get_mut(self.table().start..self.cache().end).unwrap_or_default();
        let (table, rest) = own.split_at_mut_checked(self.table().len()).unwrap_or_default();
        (table, rest)
    }

    /// The one struct that the rule stored and the one that it reserved.
    pub fn table_and_state<'a, T: Pod, S: Pod>(&self, words: &'a mut [u64]) -> Option<(&'a T, &'a mut S)> {
        let (table, state) = self.split(words);
        Some((bytemuck::try_cast_slice(table).ok()?.first()?, bytemuck::try_cast_slice_mut(state).ok()?.first_mut()?))
    }
}

/// Hands out a controller's words to its rules. With too few words it only counts them.
pub(crate) struct Build<'a> {
    pub plan: &'a Plan,
    pub demands: Demands,
    words: &'a mut [u64],
    /// Where the rule being compiled begins.
    start: usize,
    pub used: usize,
    cells: usize,
    cached: usize,
}

impl<'a> Build<'a> {
    pub fn new(plan: &'a Plan, words: &'a mut [u64], used: usize) -> Self {
        Self { plan, demands: Demands::default(), words, start: used, used, cells: 0, cached: 0 }
    }

    /// Appends `value`, whose size is a multiple of 8, to the rule's table of settings.
    pub fn store<T: Pod>(&mut self, value: &T) {
        let end = self.used + size_of::<T>() / 8;
        let words = self.words.get_mut(self.used..end).unwrap_or_default();
        if let Ok([slot]) = bytemuck::try_cast_slice_mut::<u64, T>(words) {
            *slot = *value;
        }
        self.used = end;
    }

    /// Reserves `count` structs of doubles as the rule's state.
    pub fn keep<T: Pod>(&mut self, count: usize) {
        self.cells += count * (size_of::<T>() / 8);
    }

    /// Reserves a struct after the rule's state, for what follows from that. Snapshots leave it out, and a restore
    /// zeroes it.
    pub fn cache<T: Pod>(&mut self) {
        self.cached += size_of::<T>() / 8;
    }

    /// Places the state and cache of the rule just compiled after its table.
    pub fn close_rule(&mut self) -> Extent {
        let cells = self.used;
        let cache = cells + core::mem::take(&mut self.cells);
        self.used = cache + core::mem::take(&mut self.cached);
        let table = core::mem::replace(&mut self.start, self.used);
        Extent([table as u32, cells as u32, cache as u32, self.used as u32])
    }
}
