//! The `pawl` command.

fn main() -> std::process::ExitCode {
    pawl::cli::main()
}
