//! What a real gateway replaces: RAM that outlives a reset, and a simulation of the fleet and of a watchdog.

use core::mem::MaybeUninit;

use cortex_m::peripheral::SCB;
use trimtab::Error;

const INTERVAL_MS: i64 = 30_000;
const STEPS: u32 = 60;
/// The watchdog bites before this step, when there is something to forget.
const RESET_AT_STEP: u32 = 20;
const CAPACITY: f64 = 10.0;
const MAX_WAIT_S: f64 = 10.0;

// Start-up code neither clears nor fills `.uninit`.
#[unsafe(link_section = ".uninit.retained")]
static mut SAVED: MaybeUninit<Saved> = MaybeUninit::uninit();
#[unsafe(link_section = ".uninit.world")]
static mut WORLD: MaybeUninit<World> = MaybeUninit::uninit();

/// Snapshots go to each slot in turn, so a reset in the middle of one leaves the one before.
struct Saved {
    latest: usize,
    slots: [Slot; 2],
}

struct Slot {
    length: usize,
    bytes: [u8; 4608],
}

/// Tells the compiler that something unseen reads and writes `saved` here. Volatile accesses would do that too, but
/// take an instruction or more for each byte.
fn expose(saved: *mut Saved) {
    // SAFETY: it is only a comment.
    unsafe { core::arch::asm!("/* {} */", in(reg) saved, options(nostack, preserves_flags)) };
}

/// The latest snapshot.
pub struct Retained(&'static mut Saved);

impl Retained {
    /// What RAM held at boot. Only the first call gives it.
    pub fn take() -> Option<Self> {
        cortex_m::singleton!(: () = ())?;
        let saved = (&raw mut SAVED).cast::<Saved>();
        expose(saved);
        // SAFETY: this is the only reference, any bits are a `Saved`, and the compiler now takes them to be written.
        Some(Self(unsafe { &mut *saved }))
    }

    pub fn snapshot(&self) -> &[u8] {
        let slot = &self.0.slots[self.0.latest % 2];
        slot.bytes.get(..slot.length).unwrap_or_default()
    }

    pub fn save(&mut self, write: impl FnOnce(&mut [u8]) -> Result<usize, Error>) -> Result<(), Error> {
        let spare = !self.0.latest % 2;
        let slot = &mut self.0.slots[spare];
        slot.length = write(&mut slot.bytes)?;
        expose(self.0);
        self.0.latest = spare;
        expose(self.0);
        Ok(())
    }
}

/// What the workers report, once an interval.
pub struct Report {
    pub uptime_ms: i64,
    pub replicas: u32,
    pub arrivals: f64,
    pub depth: f64,
}

/// Everything outside the gateway, which a reset does not touch.
#[derive(Clone, Copy)]
struct World {
    magic: u32,
    step: u32,
    replicas: u32,
    depth: f64,
}

const MAGIC: u32 = u32::from_le_bytes(*b"wrld");

pub struct Fleet {
    world: World,
    booted_at_step: u32,
}

impl Fleet {
    pub fn connect() -> Self {
        // SAFETY: any bits are a `World`, and nothing interrupts.
        let found = unsafe { (&raw const WORLD).cast::<World>().read_volatile() };
        let world = if found.magic == MAGIC { found } else { World { magic: MAGIC, step: 0, replicas: 2, depth: 0.0 } };
        Self { world, booted_at_step: world.step }
    }

    /// The time since the last step before the reset, as a real-time clock would tell it.
    pub fn downtime_ms(&self) -> Option<u64> {
        (self.booted_at_step > 0).then_some(INTERVAL_MS as u64)
    }

    pub fn next_report(&mut self) -> Option<Report> {
        let world = &mut self.world;
        if world.step == RESET_AT_STEP && self.booted_at_step == 0 {
            // SAFETY: nothing interrupts.
            unsafe { (&raw mut WORLD).cast::<World>().write_volatile(*world) };
            SCB::sys_reset();
        }
        let arrivals = if (12..15).contains(&world.step) { 120.0 } else { 18.0 };
        let served = CAPACITY * f64::from(world.replicas);
        world.depth =
            (world.depth + (arrivals - served) * INTERVAL_MS as f64 / 1000.0).max(0.0).min(arrivals * MAX_WAIT_S);
        let uptime_ms = i64::from(world.step - self.booted_at_step) * INTERVAL_MS;
        world.step += 1;
        (world.step <= STEPS).then_some(Report { uptime_ms, replicas: world.replicas, arrivals, depth: world.depth })
    }

    pub fn request(&mut self, replicas: u32) {
        self.world.replicas = replicas;
    }
}
