//! A number that a program prints.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Answer, Source};
use crate::io::command::Program;

pub struct Command {
    pub program: Program,
    pub timeout: Duration,
}

impl Source for Command {
    fn read(&mut self) -> BoxFuture<'_, Answer> {
        Box::pin(async {
            let printed = self.program.output(self.timeout).await;
            let number =
                |text: String| text.trim().parse().map_err(|_| self.program.fault("did not print a number", &text));
            printed.and_then(number).into()
        })
    }
}
