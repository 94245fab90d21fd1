//! Calls on a request meter.

use std::ptr::null_mut;

use trimtab_c::meter::*;
use trimtab_c::status::{TRIMTAB_ABSENT, TRIMTAB_OK, TRIMTAB_SHED};

use super::{on, relocate, sized};
use crate::memory::Block;
use crate::values::Values;

const SLOTS: u32 = 3;

pub struct Host {
    block: Block,
    now_us: i64,
}

impl Host {
    pub fn new() -> Self {
        let mut bytes = 0;
        assert_eq!(unsafe { trimtab_meter_size(SLOTS, &mut bytes) }, TRIMTAB_OK);
        let mut block = Block::new(bytes);
        assert_eq!(unsafe { trimtab_meter_init(block.pointer(), bytes, SLOTS, &mut null_mut()) }, TRIMTAB_OK);
        Self { block, now_us: 0 }
    }

    pub fn call(&mut self, call: u16, values: &mut Values) {
        self.now_us = values.after(self.now_us, 1000);
        let (now_us, slot, bytes) = (self.now_us as u64, values.below(SLOTS as usize) as u32, self.block.len);
        let slot = values.mostly(slot);
        if call == 0 {
            if values.rarely() {
                let slots = Some(values.count()).filter(|slots| !(1..SLOTS).contains(slots)).unwrap_or(SLOTS);
                on(&mut self.block, |memory| unsafe { trimtab_meter_init(memory, bytes, slots, &mut null_mut()) });
            }
            return relocate(&mut self.block, values, trimtab_meter_attach);
        }
        let (mut traffic, mut seconds) = (sized::<trimtab_traffic>(values), 0.0);
        let mut make = |meter: *mut trimtab_meter| unsafe {
            match call {
                1 => trimtab_meter_try_start(meter, slot, now_us),
                2 if values.flag() => trimtab_meter_reject(meter, slot),
                2 => trimtab_meter_start(meter, slot, now_us),
                3 => {
                    let started_us = if values.flag() { now_us / 2 } else { values.after(now_us as i64, -700) as u64 };
                    trimtab_meter_finish(meter, slot, started_us, now_us, values.below(3) as u32)
                }
                4 => trimtab_meter_reclaim(meter, slot, now_us, &mut 0),
                5 => trimtab_meter_publish(meter, values.real(), values.count() as i32),
                6 => trimtab_meter_collect(meter, now_us, &mut traffic),
                _ => trimtab_meter_latency(meter, values.real(), &mut seconds),
            }
        };
        // Shedding counts a rejection, and the first collection starts the clock.
        self.block.guarded(|it| make(it.cast()), |status| ![TRIMTAB_OK, TRIMTAB_SHED, TRIMTAB_ABSENT].contains(status));
        let trimtab_traffic { arrival_rate, served_rate, rejected_rate, concurrency, mean_duration, .. } = traffic;
        let figures = [seconds, traffic.seconds, arrival_rate, served_rate, rejected_rate, concurrency];
        assert!(figures.iter().all(|it| (0.0..=f64::MAX).contains(it)) && mean_duration.is_finite(), "{figures:?}");
    }
}
