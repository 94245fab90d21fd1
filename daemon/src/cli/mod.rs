//! The commands. An `Err` from one is printed, and the exit status is then 2, as for a mistake on the command line.

mod check;
mod compile;
mod hold;
mod init;
#[cfg(feature = "kubernetes")]
mod remote;
mod run;
mod status;
mod subject;
mod time;
mod why;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::io::journal;

const UNMODELLED: &str = "is read from the real fleet, as the policy says too little to model it, so it may mislead";

/// Watches metrics and scales workloads.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run until SIGTERM or SIGINT. SIGHUP reloads the configuration, and SIGUSR2 upgrades the program
    Run(run::Options),
    /// Validate a configuration, read each source and target once, and print what would be decided
    Check(check::Options),
    /// Print a running daemon's workloads as a table
    Status(status::Options),
    /// Explain the decision that was in force at a time, and the last change before it
    Why(why::Options),
    /// Freeze a workload's count, or pin it, for an hour or a given time
    Hold(hold::Options),
    /// End a hold early
    Release(subject::Options),
    /// Write a native policy as stored bytes or a C header
    Compile(compile::Options),
    /// Print the definition of the Autoscaler resource
    #[cfg(feature = "kubernetes")]
    Crd,
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    // While a server hangs, every workload that reads it holds a socket, and the usual 1,024 would starve the others.
    let _ = rlimit::increase_nofile_limit(65_536);
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string());
    let outcome = outcome.and_then(|runtime| {
        let outcome = match command {
            Command::Run(_) if std::process::id() == 1 => {
                runtime.block_on(init::run()).map_err(|error| format!("cannot run as PID 1: {error}"))
            }
            Command::Run(options) => return run::run(options, runtime),
            Command::Check(options) => runtime.block_on(check::run(options)),
            Command::Status(options) => runtime.block_on(status::run(options)),
            Command::Why(options) => runtime.block_on(why::run(options)),
            Command::Hold(options) => runtime.block_on(hold::hold(options)),
            Command::Release(options) => runtime.block_on(hold::release(options)),
            Command::Compile(options) => compile::run(&options),
            #[cfg(feature = "kubernetes")]
            Command::Crd => print(trimtab_config::crd()).map(|()| ExitCode::SUCCESS),
        };
        // A call that hangs on a disk or a resolver must not keep the daemon from ending.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|problem| {
        eprintln!("trimtabd: {}", journal::printable(&problem));
        ExitCode::from(2)
    })
}

/// A reader that has left, such as `head`, is no error.
fn print(bytes: impl AsRef<[u8]>) -> Result<(), String> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("standard output: {error}")),
        _ => Ok(()),
    }
}
