//! What a rule may ask for while it is compiled.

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
    /// Some schedule's floor is a multiple of the count.
    pub multiplies: bool,
    /// For how long the ready count must be remembered.
    pub fleet_span_ms: u32,
}

/// Hands out a controller's words to its rules. With too few words it only counts them.
pub(crate) struct Build<'a> {
    pub plan: &'a Plan,
    pub demands: Demands,
    words: &'a mut [u64],
    used: usize,
    cells: usize,
    cached: usize,
}

impl<'a> Build<'a> {
    pub fn new(plan: &'a Plan, words: &'a mut [u64], used: usize) -> Self {
        Self { plan, demands: Demands::default(), words, used, cells: 0, cached: 0 }
    }

    /// Appends `value`, whose size is a multiple of 8, to the rule's table of settings.
    #[allow(dead_code, reason = "only some features' rules have tables")]
    pub fn store<T: bytemuck::Pod>(&mut self, value: &T) {
        let end = self.used + size_of::<T>() / 8;
        let words = self.words.get_mut(self.used..end).unwrap_or_default();
        if let Ok([slot]) = bytemuck::try_cast_slice_mut::<u64, T>(words) {
            *slot = *value;
        }
        self.used = end;
    }

    /// Reserves `count` structs of doubles as the rule's state.
    #[allow(dead_code, reason = "only some features' rules have state")]
    pub fn keep<T: bytemuck::Pod>(&mut self, count: usize) {
        self.cells += count * (size_of::<T>() / 8);
    }

    /// Reserves a struct after the rule's state, for what follows from that. Snapshots leave it out, and a restore
    /// zeroes it.
    #[allow(dead_code, reason = "only some features' rules have caches")]
    pub fn cache<T: bytemuck::Pod>(&mut self) {
        self.cached += size_of::<T>() / 8;
    }

    /// Places the state and cache of the rule just compiled after its table. Gives their starts and their end.
    pub fn close_rule(&mut self) -> [u32; 3] {
        let cells = self.used;
        let cache = cells + core::mem::take(&mut self.cells);
        self.used = cache + core::mem::take(&mut self.cached);
        [cells as u32, cache as u32, self.used as u32]
    }

    pub const fn words_used(&self) -> usize {
        self.used
    }
}
