//! The command `verify`. A child process reads the file, since damage can crash or hang libhdf5.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::de::{IgnoredAny, MapAccess};
use serde::{Deserialize, Serialize};
use serde_hdf5::{Entry, EntryKind, Error, ErrorKind, Value};

use crate::Status;
use crate::failure::{Failure, Result, cause};
use crate::reading::{BLOCK, Reading};
use crate::terminal::{self, ADDED, CHANGED, Escaped, REMOVED, counted};

/// Set for the child, which gets the same arguments.
const CHILD: &str = "SERDE_HDF5_VERIFY_CHILD";

const HELP: &str = "\
It checks the seal and any checksums, decodes every dataset and attribute, and then reads the values
that they make up. A changed number goes unnoticed unless the file has a seal or checksums.

Exit status: 0 if the file is sound, 1 if it is damaged, 2 if part of it could not be checked.

Examples:
  serde-hdf5 verify download.h5
  serde-hdf5 verify scan.h5 --external-files same-folder --timeout 3600";

/// Read all of a file under limits, and say what is damaged
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// Any HDF5 file
    file: PathBuf,
    /// The time allowed [default: 60, plus 1 for every 10 MB of the file]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// The memory allowed
    #[arg(long, value_name = "MIB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(64..))]
    memory: u32,
    #[command(flatten)]
    reading: Reading,
}

/// A line from the child.
#[derive(Serialize, Deserialize)]
enum Message {
    Reading(String),
    Damaged { path: String, cause: String },
    Unchecked { path: String, cause: String },
    Done { objects: u64, sealed: bool },
}

pub fn run(arguments: &Arguments) -> Result<Status> {
    let file = &arguments.file;
    let metadata = std::fs::File::open(file).and_then(|file| file.metadata());
    let size = metadata.map_err(|cause| Failure::in_file(file, cause))?.len();
    let seconds = arguments.timeout.map_or(60 + size / 10_000_000, u64::from);
    if std::env::var_os(CHILD).is_some() { check(arguments, seconds) } else { supervise(arguments, seconds) }
}

fn supervise(arguments: &Arguments, seconds: u64) -> Result<Status> {
    let unsupervised = |cause| Failure::in_file(&arguments.file, format_args!("the reading process failed: {cause}"));
    let spawn = |program| {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).env(CHILD, "1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
    };
    let mut child = std::env::current_exe().and_then(spawn).map_err(unsupervised)?;
    let (lines, (sender, messages)) = (child.stdout.take().expect("it is piped"), mpsc::sync_channel(1024));
    std::thread::spawn(move || {
        let lines = BufReader::new(lines).lines().map_while(io::Result::ok);
        lines.filter_map(|line| serde_json::from_str::<Message>(&line).ok()).try_for_each(|line| sender.send(line))
    });
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let (mut place, mut done, mut damaged, mut unchecked) = ("/".to_owned(), None, Vec::new(), Vec::new());
    let timed_out = loop {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else { break true };
        match messages.recv_timeout(left) {
            Ok(Message::Reading(path)) => place = path,
            Ok(Message::Damaged { path, cause }) => damaged.push((path, cause)),
            Ok(Message::Unchecked { path, cause }) => unchecked.push((path, cause)),
            Ok(Message::Done { objects, sealed }) => done = Some((objects, sealed)),
            Err(reason) => break reason == RecvTimeoutError::Timeout,
        }
    };
    if timed_out {
        child.kill().map_err(unsupervised)?;
    }
    let status = child.wait().map_err(unsupervised)?;
    if done.is_none() {
        let memory = format!("or needs more than {} MiB (`--memory`)", arguments.memory);
        let cause = match status.signal() {
            _ if timed_out => format!("reading hangs here, or needs more than {seconds} s (`--timeout`)"),
            Some(libc::SIGABRT | libc::SIGKILL) => format!("reading crashes here with {status}, {memory}"),
            _ => format!("reading crashes here with {status}"),
        };
        damaged.push((place, cause));
    }

    let (mut out, file) = (terminal::styled(), arguments.file.to_string_lossy());
    for (style, word, problems) in [(REMOVED, "damaged", &damaged), (CHANGED, "not checked", &unchecked)] {
        for (path, cause) in problems {
            writeln!(out, "{style}{word}{style:#} {}: {}", Escaped(path), Escaped(cause))?;
        }
    }
    let (style, verdict, status) = match done {
        Some((objects, sealed)) if damaged.is_empty() && unchecked.is_empty() => {
            let seal = if sealed { ", seal intact" } else { "" };
            (ADDED, format!("sound ({}{seal})", counted(objects, "object")), Status::Good)
        }
        _ if damaged.is_empty() => (CHANGED, "no damage found in what could be checked".into(), Status::Trouble),
        _ => (REMOVED, "damaged".into(), Status::Bad),
    };
    writeln!(out, "{}: {style}{verdict}{style:#}", Escaped(&file)).and_then(|()| out.flush())?;
    Ok(status)
}

fn check(arguments: &Arguments, seconds: u64) -> Result<Status> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    // The limit on processor time ends a child whose parent was killed.
    let (memory, time) = (u64::from(arguments.memory) << 20, (seconds + 1) * cores);
    for (resource, most) in [(libc::RLIMIT_DATA, memory), (libc::RLIMIT_CPU, time), (libc::RLIMIT_CORE, 0)] {
        // SAFETY: the record outlives the call. That fails only if a lower limit holds already.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
    }
    let (file, options) = (&arguments.file, arguments.reading.options());
    let mut walk = Walk { arguments, seen: HashSet::new(), is_logical: false, is_clean: true };
    let sealed = options.clone().seal(true).open(file);
    let (is_sealed, mut objects) = (sealed.is_ok(), 0);
    let opened = sealed.or_else(|_| options.open(file)).or_else(|error| match error.kind() {
        // The rest may show where the damage is.
        ErrorKind::Seal => walk.failed(&error).map_err(Error::from).and_then(|()| options.seal(false).open(file)),
        _ => Err(error),
    });
    let read = opened.and_then(|archive| {
        let root = archive.entry("")?;
        root.raw()?.map_or(Ok(()), |raw| walk.value(&raw))?;
        objects = walk.seen.len() as u64;
        if walk.is_clean {
            (walk.seen, walk.is_logical) = (HashSet::new(), true);
            walk.value(&root)?;
        }
        Ok(objects.max(walk.seen.len() as u64))
    });
    let objects = read.or_else(|error| walk.failed(&error).map(|()| 0))?;
    send(&Message::Done { objects, sealed: is_sealed })?;
    Ok(Status::Good)
}

fn send(message: &Message) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(message)?)
}

/// The names in a group, for which none of its members is opened.
struct Names(Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> serde::de::Visitor<'de> for Names {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a group")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, IgnoredAny)) = map.next_entry()? {
            self.0.push(name);
        }
        Ok(self)
    }
}

/// The first walk reads the file as HDF5. The second reads its values, which checks their markers.
struct Walk<'a> {
    arguments: &'a Arguments,
    seen: HashSet<u128>,
    is_logical: bool,
    is_clean: bool,
}

impl Walk<'_> {
    fn failed(&mut self, error: &Error) -> io::Result<()> {
        let (path, cause) = (error.path().to_owned(), cause(error));
        let message = match error.kind() {
            // HDF5 allows a link back to an enclosing group.
            ErrorKind::Cycle => return Ok(()),
            ErrorKind::External if self.arguments.reading.refuses_other_files() => Message::Unchecked { path, cause },
            ErrorKind::Limit | ErrorKind::Unsupported | ErrorKind::Version => Message::Unchecked { path, cause },
            _ => Message::Damaged { path, cause },
        };
        self.is_clean = false;
        send(&message)
    }

    fn value(&mut self, entry: &Entry<'_>) -> Result<(), Error> {
        if let Some(id) = entry.object_id() {
            if !self.seen.insert(id) {
                return Ok(());
            }
            send(&Message::Reading(entry.path().into()))?;
        }
        let (kind, is_dataset) = (entry.kind(), entry.storage().is_some());
        if entry.element_type().is_some() {
            if !(self.is_logical && is_dataset) {
                entry.blocks(BLOCK)?.try_for_each(|block| block.map(drop))?;
            }
        } else if kind == EntryKind::Sequence && (is_dataset || entry.is_columns()) {
            entry.iter::<Value>()?.try_for_each(|row| row.map(drop))?;
        } else if matches!(kind, EntryKind::Struct | EntryKind::Sequence | EntryKind::Map) {
            self.members(entry)?;
        } else if kind == EntryKind::SparseMatrix {
            entry.iter::<Value>().map_or(Ok(()), |mut rows| rows.try_for_each(|row| row.map(drop)))?;
        } else {
            entry.get::<Value>()?;
        }
        entry.attributes()?.iter().try_for_each(|attribute| self.value(attribute))
    }

    fn members(&mut self, group: &Entry<'_>) -> Result<(), Error> {
        // Opening a member can crash too, so its name must be known before.
        let is_named = !self.is_logical && group.kind() == EntryKind::Struct && group.object_id().is_some();
        let names = is_named.then(|| group.get::<Names>().ok()).flatten().map_or_else(Vec::new, |names| names.0);
        let (mut members, mut names) = (group.members()?, names.into_iter());
        loop {
            if let Some(name) = names.next() {
                send(&Message::Reading(format!("{}/{name}", group.path().trim_end_matches('/'))))?;
            }
            let Some(member) = members.next() else { return Ok(()) };
            if let Err(error) = member.and_then(|member| self.value(&member)) {
                self.failed(&error)?;
            }
        }
    }
}
