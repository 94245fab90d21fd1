//! `trimtabd` watches metrics and scales workloads. Every decision is the core's; this program observes and acts.

mod cli;
mod config;
mod fault;
mod io;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod server;
mod source;
mod store;
mod target;
mod workload;

use std::process::ExitCode;

use clap::Parser;

/// Watches metrics and scales workloads.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run until SIGTERM or SIGINT. SIGHUP reloads the configuration
    Run(cli::run::Options),
    /// Validate a configuration, read each source and target once, and print what would be decided
    Check(cli::check::Options),
    /// Print a running daemon's workloads as a table
    Status(cli::status::Options),
    /// Write a native policy as stored bytes or a C header
    Compile(cli::compile::Options),
    /// Print the definition of the Autoscaler resource
    #[cfg(feature = "kubernetes")]
    Crd,
}

fn main() -> ExitCode {
    let command = Command::parse();
    cli::raise_descriptor_limit();
    // One thread is plenty. It is also what workers end with: the kernel signals them when their parent thread ends.
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string());
    let outcome = outcome.and_then(|runtime| {
        let outcome = match command {
            Command::Run(options) => runtime.block_on(cli::run::run(options)),
            Command::Check(options) => runtime.block_on(cli::check::run(options)),
            Command::Status(options) => runtime.block_on(cli::status::run(options)),
            Command::Compile(options) => cli::compile::run(&options),
            #[cfg(feature = "kubernetes")]
            Command::Crd => cli::kubernetes::crd(),
        };
        // A call that hangs on a disk or a resolver must not keep the daemon from ending.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|problem| {
        eprintln!("trimtabd: {}", io::journal::printable(&problem));
        ExitCode::from(cli::REFUSED)
    })
}
