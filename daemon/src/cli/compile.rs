//! `trimtabd compile`: a policy for a C host or firmware, on a machine with no Python.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::SystemTime;

use super::print;
use crate::io::file;
use crate::providers::read_policy;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Binary,
    C,
}

#[derive(clap::Args)]
pub struct Options {
    /// A native or a stored policy
    policy: PathBuf,
    /// [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: c for .c and .h, or else binary]
    #[arg(long)]
    format: Option<Format>,
    /// The C array's name
    #[arg(long, default_value = "trimtab_policy")]
    symbol: String,
}

pub fn run(options: &Options) -> Result<ExitCode, String> {
    let translation = read_policy(&options.policy)?;
    translation.warnings(SystemTime::now()).iter().for_each(|warning| eprintln!("trimtabd: warning: {warning}"));
    let is_c =
        options.output.as_ref().and_then(|path| path.extension()).is_some_and(|suffix| suffix == "c" || suffix == "h");
    let format = options.format.unwrap_or(if is_c { Format::C } else { Format::Binary });
    let content = match format {
        Format::Binary => translation.policy.to_bytes(),
        Format::C => {
            trimtab_config::c_header(&translation.policy, &options.symbol).map_err(|error| error.to_string())?.into()
        }
    };
    match &options.output {
        None if format == Format::Binary && std::io::stdout().is_terminal() => {
            Err("give --output FILE or --format c, or redirect the bytes".into())
        }
        None => print(content),
        Some(path) => {
            // A link is followed, and what is not a file, such as /dev/stdout, is written to and not replaced.
            let real = path.canonicalize().unwrap_or_else(|_| path.clone());
            if options.policy.canonicalize().is_ok_and(|policy| policy == real) {
                return Err(format!("--output: {} is the policy itself", path.display()));
            }
            let written = if real.exists() && !real.is_file() {
                std::fs::write(real, content)
            } else {
                file::replace(&real, &content)
            };
            written.map_err(|error| format!("{}: {error}", path.display()))
        }
    }
    .map(|()| ExitCode::SUCCESS)
}
