//! A number that a program prints.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Answer, Round, Source};
use crate::io::command::Program;

pub struct Command {
    pub program: Program,
    pub timeout: Duration,
}

impl Source for Command {
    fn read<'a>(&'a mut self, _: &'a Round) -> BoxFuture<'a, Vec<Answer>> {
        Box::pin(async {
            let printed = self.program.output(self.timeout).await;
            let number =
                |text: String| text.trim().parse().map_err(|_| self.program.fault("did not print a number", &text));
            vec![printed.and_then(number).into()]
        })
    }
}
