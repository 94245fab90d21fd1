//! Steps controllers in the default memory through the Rust API. `../../__init__.py` describes the input.

use std::error::Error;
use std::str::SplitWhitespace;

use trimtab::{Condition, Controller, Decision, Observation, Phase, Pod, Policy, Reading};

const PHASES: [Phase; 5] = [Phase::Running, Phase::Pending, Phase::Succeeded, Phase::Failed, Phase::Unknown];
const CONDITIONS: [Condition; 4] =
    [Condition::AbleToScale, Condition::ScalingActive, Condition::ScalingLimited, Condition::ScaledToZero];

struct Input<'a>(SplitWhitespace<'a>);

impl Input<'_> {
    fn whole(&mut self) -> i64 {
        self.0.next().and_then(|word| word.parse().ok()).expect("a number")
    }

    fn real(&mut self) -> f64 {
        f64::from_bits(self.whole() as u64)
    }

    fn optional(&mut self) -> Option<i64> {
        let (given, number) = (self.whole(), self.whole());
        (given != 0).then_some(number)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> T) -> Vec<T> {
        (0..self.whole()).map(|_| item(self)).collect()
    }

    fn pod(&mut self) -> Pod {
        let pod = Pod::new(PHASES[self.whole() as usize]);
        let pod = if self.whole() != 0 { pod.terminating() } else { pod };
        let pod = self.optional().map_or(pod, |t_ms| pod.started_at(t_ms));
        let (ready, since_ms) = (self.optional(), self.whole());
        ready.map_or(pod, |ready| pod.ready(ready != 0, since_ms))
    }

    fn reading(&mut self) -> Reading<'static> {
        let (taken_ms, window_ms) = (self.optional(), self.whole() as u32);
        let reading = if self.whole() == 0 {
            Reading::value(self.real())
        } else {
            let values = self.list(Self::real).leak();
            let requests = values.iter().map(|_| self.real()).collect::<Vec<_>>().leak();
            Reading::per_replica(values).requests(requests)
        };
        taken_ms.map_or(reading, |t_ms| reading.taken_at(t_ms)).window(window_ms)
    }

    fn step_on_total(&mut self, controller: &mut Controller) -> Result<Decision, trimtab::Error> {
        let (t_ms, replicas, ready) = (self.whole(), self.whole() as u32, self.whole() as u32);
        let readings = [Reading::value(self.real())];
        let mut seen = Observation::new(t_ms, replicas, &readings);
        seen.ready = ready;
        controller.step(&seen)
    }

    fn step(&mut self, controller: &mut Controller) -> Result<Decision, trimtab::Error> {
        let (t_ms, replicas, status_replicas) = (self.whole(), self.whole() as u32, self.whole() as u32);
        let (pods, readings) = (self.list(Self::pod), self.list(Self::reading));
        let mut seen = Observation::new(t_ms, replicas, &readings);
        (seen.status_replicas, seen.pods) = (Some(status_replicas), Some(&pods[..]));
        controller.step(&seen)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let (mut input, mut controller) = (Input(text.split_whitespace()), None);
    while let Some(command) = input.0.next() {
        if command == "P" {
            controller = Some(Controller::new(&Policy::from_bytes(&input.list(|input| input.whole() as u8))?)?);
            continue;
        }
        let controller = controller.as_mut().ok_or("a step before any policy")?;
        let decision = if command == "T" { input.step_on_total(controller) } else { input.step(controller) }?;
        let conditions = CONDITIONS.map(|kind| decision.conditions.get(kind).map_or("-", |reason| reason.name()));
        println!("{} {} {}", decision.desired, decision.reason.name(), conditions.join(" "));
    }
    Ok(())
}
