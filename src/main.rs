//! The `ipudbg` command.

fn main() -> std::process::ExitCode {
    ipudbg::cli::main()
}
