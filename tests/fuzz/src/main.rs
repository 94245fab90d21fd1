//! Five fuzz targets in one program. `TRIMTAB_FUZZ` names the one to run, and `input.rs` describes what they read.
#![no_main]

mod calls;
mod decoders;
mod input;
mod memory;
mod mutate;
mod scrape;
mod stepping;
mod values;

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("TRIMTAB_FUZZ").as_deref() {
    Ok("policy") => decoders::policy,
    Ok("snapshot") => decoders::snapshot,
    Ok("log") => decoders::log,
    Ok("calls") => calls::run,
    Ok("scrape") => scrape::run,
    _ => panic!("TRIMTAB_FUZZ must be policy, snapshot, log, calls or scrape"),
});
static IS_TEXT: LazyLock<bool> = LazyLock::new(|| std::env::var("TRIMTAB_FUZZ").as_deref() == Ok("scrape"));

fuzz_target!(|input: &[u8]| TARGET(input));

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    if *IS_TEXT { fuzzer_mutate(data, size, most) } else { mutate::mutate(data, size, most, seed) }
});
