//! Answers a script from standard input through the Rust API, on any target. `../../script.py` describes both.
#![no_std]
#![no_main]

// Plain builds unwind, and that takes std.
#[cfg(panic = "unwind")]
extern crate std;

mod platform;
mod script;

use heapless::Vec;
use script::{Transcript, Words};
use trimtab::vertical::{Amounts, Config, Current, Recommender, Setting};
use trimtab::{Condition, Controller, Error, Hold, Inline, Observation, Policy, Reading, Resume};

const QUIT: i64 = 0;
const CONTROLLER: i64 = 1;
const RECOMMENDER: i64 = 2;
const STEP: i64 = 3;
const USAGE: i64 = 4;
const SNAPSHOT: i64 = 5;
const RESTORE: i64 = 6;
const REBOOT: i64 = 7;

const LONGEST_COMMAND_WORDS: usize = 8192;

type Memory = Inline<4096, 1024, 16>;

enum Subject<'a> {
    Controller(Controller<&'a mut Memory>),
    Recommender(&'a mut Recommender),
}

impl Subject<'_> {
    fn snapshot<'a>(&self, buffer: &'a mut [u8]) -> &'a [u8] {
        let length = match self {
            Self::Controller(controller) => controller.snapshot(buffer),
            Self::Recommender(recommender) => recommender.snapshot(buffer),
        };
        &buffer[..length.expect("room for a snapshot")]
    }

    fn restore(&mut self, snapshot: &[u8], resume: Resume) -> Result<(), Error> {
        match self {
            Self::Controller(controller) => controller.restore(snapshot, resume),
            Self::Recommender(recommender) => recommender.restore(snapshot, resume),
        }
    }
}

fn run() -> ! {
    let (mut command, mut saved) = ([0; LONGEST_COMMAND_WORDS], [0; 8 * LONGEST_COMMAND_WORDS]);
    let (mut memory, mut recommender) = (Memory::default(), None);
    let (mut current, out) = (None, &mut Transcript::default());
    loop {
        let words = &mut Words::read(&mut command);
        let outcome = match (words.whole(), &mut current) {
            (QUIT, _) => break,
            (CONTROLLER, _) => {
                let policy = Policy::from_bytes(words.list()).expect("a policy");
                current = Some(Subject::Controller(Controller::with_memory(&policy, &mut memory).expect("room")));
                Ok(())
            }
            (RECOMMENDER, _) => {
                current = Some(Subject::Recommender(recommender.insert(Recommender::new(&config(words)))));
                Ok(())
            }
            (STEP, Some(Subject::Controller(controller))) => step(controller, words, out),
            (USAGE, Some(Subject::Recommender(recommender))) => usage(recommender, words, out),
            (SNAPSHOT, Some(subject)) => {
                out.hex(subject.snapshot(&mut saved));
                Ok(())
            }
            (RESTORE, Some(subject)) => subject.restore(words.list(), Resume::SameClock),
            (REBOOT, Some(subject)) => {
                let resume = Resume::NewClock { now_ms: words.whole(), downtime_ms: words.amount() };
                subject.restore(subject.snapshot(&mut saved), resume)
            }
            _ => panic!("a command out of place"),
        };
        out.put(if outcome.is_ok() { "\0" } else { "refused\0" });
    }
    out.flush();
    platform::exit(0)
}

fn reading<'a>(words: &mut Words<'a>) -> Reading<'a> {
    let (taken_ms, window_ms) = (words.optional(), words.whole() as u32);
    let reading = match words.whole() {
        0 => Reading::value(words.real()),
        _ => Reading::per_replica(words.list()).requests(words.list()),
    };
    taken_ms.map_or(reading, |t_ms| reading.taken_at(t_ms)).window(window_ms)
}

fn step(controller: &mut Controller<&mut Memory>, words: &mut Words, out: &mut Transcript) -> Result<(), Error> {
    let readings: Vec<_, 32> = (0..words.whole()).map(|_| reading(words)).collect();
    let mut seen = Observation::new(words.whole(), words.whole() as u32, &readings).ready(words.whole() as u32);
    seen.status_replicas = words.optional().map(|count| count as u32);
    (seen.unix_ms, seen.admitted) = (words.optional(), words.real());
    seen.pods = (words.whole() != 0).then(|| words.list());
    let hold = words.optional().map(|until_ms| Hold { until_ms, replicas: words.amount().map(|count| count as u32) });
    seen.hold = hold.as_ref();

    let decision = controller.step(&seen)?;
    let (desired, rule) = (Some(decision.desired), decision.rule.map(u32::from));
    for count in [desired, decision.proposed, rule, decision.concurrency_limit, decision.warm_pool, decision.startup_ms]
    {
        out.whole(count);
    }
    out.whole(decision.until_ms);
    out.bits(decision.admit.to_bits());
    out.name(decision.reason.name());
    out.name(decision.state.name());
    for (condition, ..) in Condition::ALL {
        out.name(decision.conditions.get(*condition).map_or("-", |reason| reason.name()));
    }
    for proposal in controller.proposals() {
        out.name(proposal.basis.name());
        out.whole(proposal.count);
        out.whole(Some(proposal.missing_ms));
        out.bits(proposal.reading.unwrap_or(-1.0).to_bits());
        out.bits(proposal.details().fold(0, |sum, (_, figure)| figure.to_bits().wrapping_add(sum)));
    }
    controller.explain(&decision, &mut |piece| out.put(piece));
    Ok(())
}

fn config(words: &mut Words) -> Config {
    let setting = |&[code, bits]: &[u64; 2]| Some((Setting::from_code(code as u32)?, f64::from_bits(bits)));
    let settings: Option<Vec<_, 32>> = words.list().iter().map(setting).collect();
    Config::new(&settings.expect("known settings")).expect("valid settings")
}

fn usage(recommender: &mut Recommender, words: &mut Words, out: &mut Transcript) -> Result<(), Error> {
    let (t_ms, pod, killed_at) = (words.whole(), words.whole() as u64, words.amount());
    let [usage, requests, limits] = [(); 3].map(|()| Amounts { cpu: words.amount(), memory: words.amount() });
    out.whole(Some(match killed_at {
        Some(request) => recommender.out_of_memory(t_ms, pod, request)?,
        None => recommender.observe(t_ms, pod, usage)?,
    }));
    let sizing = recommender.recommend(&Current::new(requests, limits));
    for advice in [sizing.cpu, sizing.memory].into_iter().flatten() {
        let amounts = [advice.target, advice.lower, advice.upper, advice.uncapped_target].map(Some);
        amounts.into_iter().chain([advice.limit]).for_each(|amount| out.whole(amount.map(|amount| amount as i64)));
        out.bits(advice.confidence.to_bits());
    }
    Ok(())
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let mut out = Transcript::default();
    let _ = core::fmt::write(&mut out, format_args!("{info}"));
    out.flush();
    platform::exit(1)
}
