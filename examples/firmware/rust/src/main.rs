//! A gateway that scales the workers behind it, and carries on from a snapshot after a reset.
#![no_std]
#![no_main]

mod board;

use board::{Fleet, Retained};
use defmt::{error, info, warn};
use defmt_semihosting as _;
use trimtab::{Controller, Error, Inline, Observation, Policy, Reading, Resume};

static POLICY: &[u8] = include_bytes!("../policy.bin");

/// 512 words, 36 entries in each window, and one rule.
type Memory = Inline<512, 36, 1>;

#[cortex_m_rt::entry]
fn main() -> ! {
    let memory = cortex_m::singleton!(: Memory = Memory::default());
    let (memory, retained) = (defmt::unwrap!(memory), defmt::unwrap!(Retained::take()));
    let outcome = run(memory, retained);
    if let Err(error) = outcome {
        error!("{}", error);
    }
    semihosting::process::exit(outcome.is_err().into())
}

fn run(memory: &mut Memory, mut retained: Retained) -> Result<(), Error> {
    let mut controller = Controller::with_memory(&Policy::from_bytes(POLICY)?, memory)?;
    let mut fleet = Fleet::connect();
    // The clock starts from 0 at every boot. A snapshot has a checksum, so whatever RAM held at power-on is refused.
    let resume = Resume::NewClock { now_ms: 0, downtime_ms: fleet.downtime_ms() };
    match controller.restore(retained.snapshot(), resume) {
        Ok(()) => info!("resumed from a snapshot"),
        Err(error) => warn!("starting afresh: {}", error),
    }

    while let Some(report) = fleet.next_report() {
        let readings = [Reading::value(report.arrivals), Reading::value(report.depth)];
        let decision = controller.step(&Observation::new(report.uptime_ms, report.replicas, &readings))?;
        let (t_ms, desired, reason) = (decision.t_ms, decision.desired, decision.reason);
        info!("{} ms: {} a second, {} waiting: {} ({})", t_ms, report.arrivals, report.depth, desired, reason);
        fleet.request(decision.desired);
        retained.save(|buffer| controller.snapshot(buffer))?;
    }
    Ok(())
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(101)
}
