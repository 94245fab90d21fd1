//! `trimtabd`. All of it is in the library.

fn main() -> std::process::ExitCode {
    trimtabd::cli::main()
}
