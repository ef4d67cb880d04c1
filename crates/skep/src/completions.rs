//! `skep completions`.

use std::io::Write;
use std::process::ExitCode;

use clap::{Args, CommandFactory, ValueEnum};
use clap_complete::Shell;

use crate::{Flags, Result};

#[derive(Args)]
pub struct Completions {
    shell: Shell,
    /// The command to complete
    #[arg(default_value = "skep")]
    program: Program,
}

#[derive(Clone, ValueEnum)]
enum Program {
    Skep,
    Skepline,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        let mut command = match self.program {
            Program::Skep => Flags::command(),
            Program::Skepline => skep_client::skepline::command(),
        };
        let name = command.get_name().to_owned();
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, name, &mut script);
        std::io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
