//! Drives recommenders through the Rust API. `../../../vertical.py` describes the input.

use std::error::Error;
use std::str::{FromStr, SplitWhitespace};

use trimtab::vertical::{Amounts, Config, Current, Pod, Recommender, Setting, Slot};

const PODS: usize = 1000;
const REPLICAS: u32 = 4;

struct Input<'a>(SplitWhitespace<'a>);

impl Input<'_> {
    fn number<T: FromStr>(&mut self) -> T {
        self.0.next().and_then(|word| word.parse().ok()).expect("a number")
    }

    fn amount(&mut self) -> Option<u64> {
        self.number::<i64>().try_into().ok()
    }

    fn amounts(&mut self) -> Amounts {
        let mut amounts = Amounts::default();
        (amounts.cpu, amounts.memory) = (self.amount(), self.amount());
        amounts
    }

    fn recommend(&mut self, recommender: &Recommender<Vec<Slot>>) {
        let current = Current::new(self.amounts(), self.amounts());
        let sizing = recommender.recommend(&self.amount().map_or(current, |ms| current.killed_after_ms(ms)));
        for advice in [sizing.cpu, sizing.memory] {
            let amounts =
                advice.map(|it| [Some(it.target), Some(it.lower), Some(it.upper), Some(it.uncapped_target), it.limit]);
            amounts.unwrap_or_default().iter().for_each(|amount| print!("{} ", amount.map_or(-1, i128::from)));
        }
        let update = recommender.config().update(&Pod::new(self.number(), REPLICAS), [sizing]);
        println!("{} {} {:?}", update.action.name(), u8::from(update.grows), update.difference);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let (mut input, mut started) = (Input(text.split_whitespace()), None);
    while let Some(command) = input.0.next() {
        if command == "V" {
            let settings: Vec<_> = (0..input.number::<usize>())
                .map(|_| (Setting::from_code(input.number()).expect("a setting"), input.number()))
                .collect();
            started = Some(Recommender::with_slots(&Config::new(&settings)?, vec![Slot::default(); PODS]));
            continue;
        }
        let recommender = started.as_mut().ok_or("a call before any settings")?;
        match command {
            "O" => _ = recommender.observe(input.number(), input.number(), input.amounts())?,
            "K" => _ = recommender.out_of_memory(input.number(), input.number(), input.number())?,
            _ => input.recommend(recommender),
        }
    }
    Ok(())
}
