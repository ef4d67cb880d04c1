//! `skepline` is a binary of this package so that one `cargo install` gives both commands. It links no query engine.

fn main() -> std::process::ExitCode {
    skep_client::skepline::main()
}
