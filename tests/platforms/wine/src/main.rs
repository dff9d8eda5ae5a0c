//! A Windows program that stands in for Python under wine, and has this machine's Python do the work.
//!
//! wine can start a Unix program, but cannot wait for it or give it a pipe. So a shell runs Python,
//! and its output and its status come back through files.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs, process, thread};

/// wine shows the root of this machine as drive Z. A path from the build has no drive.
fn to_unix(argument: &str) -> String {
    let path = argument.strip_prefix("Z:").unwrap_or(argument);
    if path.starts_with(['/', '\\']) {
        return path.replace('\\', "/");
    }
    // A script may have a path as a string.
    let piece = |piece: &str| match piece.strip_prefix("Z:") {
        Some(path) => path.replace(r"\\", "/"),
        None => piece.into(),
    };
    argument
        .split('"')
        .map(piece)
        .collect::<Vec<_>>()
        .join("\"")
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn script(folder: &Path) -> String {
    let python = env::var("UNIX_PYTHON").expect("UNIX_PYTHON names the real interpreter");
    let modules = env::var("PYTHONPATH").unwrap_or_default();
    let modules: Vec<_> = modules.split(';').map(to_unix).collect();
    let modules = quoted(&modules.join(":"));

    let mut command = quoted(&python);
    for argument in env::args().skip(1) {
        command = format!("{command} {}", quoted(&to_unix(&argument)));
    }
    let folder = quoted(&to_unix(&folder.to_string_lossy()));
    format!(
        "PYTHONPATH={modules} {command} </dev/null >{folder}/output 2>{folder}/errors\n\
         echo $? >{folder}/status\n\
         mkdir {folder}/done\n"
    )
}

fn main() -> io::Result<ExitCode> {
    let folder = env::temp_dir().join(format!("python-{}", process::id()));
    fs::create_dir(&folder)?;
    let script_path = folder.join("script");
    fs::write(&script_path, script(&folder))?;

    let mut shell = Command::new(r"Z:\bin\sh");
    drop(shell.arg(to_unix(&script_path.to_string_lossy())).spawn()?);
    while !folder.join("done").exists() {
        thread::sleep(Duration::from_millis(10));
    }

    io::stdout().write_all(&fs::read(folder.join("output"))?)?;
    io::stderr().write_all(&fs::read(folder.join("errors"))?)?;
    let status = fs::read_to_string(folder.join("status"))?;
    fs::remove_dir_all(&folder)?;
    Ok(ExitCode::from(status.trim().parse().unwrap_or(u8::MAX)))
}
