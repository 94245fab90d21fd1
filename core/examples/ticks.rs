//! Simulates ticks for `benches/ticks.py` to count: `ticks COUNT fluid|queueing TARGET TICKS_AN_INTERVAL`.

use trimtab::sim::{Feed, Fleet, Queueing, Signal, Simulation};
use trimtab::{Controller, Policy, set};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [count, model, target, ticks] = arguments.as_slice() else { return Err("expected four arguments".into()) };
    let settings =
        [set::max(1000), set::interval(30_000), set::total(), set::metric("rate"), set::per_replica(target.parse()?)];
    let mut fleet = Fleet::new(10.0, 30_000 / ticks.parse::<u32>()?);
    (fleet.startup_ms, fleet.max_wait_ms) = (60_000, Some(10_000));
    fleet.queueing = (model == "queueing").then(|| Queueing::new(4.0, 2000));
    let controller = Controller::new(&Policy::new(&settings)?)?;
    let mut simulation = Simulation::new(controller, fleet, &[Feed::total(Signal::Rate)], [0.0; 64])?;
    let rates = (0..count.parse()?).map(|tick: u32| f64::from(100 + (tick % 1000).abs_diff(500)));
    simulation.run(rates, |_, _| ())?;
    println!("{:?} {:?}", simulation.summary(), simulation.utilization());
    Ok(())
}
