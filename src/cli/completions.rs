//! The command `completions`.

use std::io::Write;

use clap::CommandFactory;

use crate::cli::failure::Result;
use crate::cli::{Command, Status};

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  serde-hdf5 completions bash > ~/.local/share/bash-completion/completions/serde-hdf5"
)]
pub struct CompletionsArguments {
    shell: clap_complete::Shell,
}

pub fn run(arguments: &CompletionsArguments) -> Result<Status> {
    // `generate` panics if it cannot write, as on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(
        arguments.shell,
        &mut Command::command(),
        "serde-hdf5",
        &mut script,
    );
    std::io::stdout().write_all(&script)?;
    Ok(Status::Good)
}
