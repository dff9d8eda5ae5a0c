//! The parent process of `verify`, which starts the child, listens to it and keeps the time.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::diagnosis::Diagnosis;
use super::{CHILD_VARIABLE, ChildMessage, Problem, VerifyArguments};
use crate::cli::{Invocation, system};

/// How many messages may wait before the child has to.
const QUEUE_LEN: usize = 1024;

/// Why the child's messages ended.
#[derive(PartialEq)]
enum Ending {
    Exited,
    TimedOut,
}

/// What the child has said so far.
struct Transcript {
    diagnosis: Diagnosis,
    last_path: String,
}

pub(super) fn run(
    arguments: &VerifyArguments,
    invocation: &Invocation<'_>,
    file: &Path,
    seconds: u64,
) -> io::Result<Diagnosis> {
    let mut child = spawn_child(invocation, file)?;
    let lines = child.stdout.take().expect("its output is piped");
    let (sender, messages) = mpsc::sync_channel(QUEUE_LEN);
    // A read from a pipe cannot time out, and a read from a channel can.
    thread::Builder::new().spawn(move || forward_messages(lines, &sender))?;

    let mut transcript = Transcript {
        diagnosis: Diagnosis::default(),
        last_path: "/".into(),
    };
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let ending = transcript.listen(&messages, deadline);
    if ending == Ending::TimedOut {
        child.kill()?;
    }
    let exit = child.wait()?;

    let mut diagnosis = transcript.diagnosis;
    if diagnosis.completion.is_none() {
        // Neither ending proves damage. A sound file can be slow, exhaust the memory or meet a bug
        // in libhdf5 or in a filter, and anyone can send the child any signal.
        let cause = match ending {
            Ending::TimedOut => {
                format!("reading hangs here, or needs more than {seconds} s (`--timeout`)")
            }
            Ending::Exited => explain_death(exit, arguments.memory),
        };
        let path = transcript.last_path;
        diagnosis.not_checked.push(Problem { path, cause });
    }
    Ok(diagnosis)
}

fn spawn_child(invocation: &Invocation<'_>, file: &Path) -> io::Result<Child> {
    invocation
        .again()?
        .env(CHILD_VARIABLE, file)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
}

fn forward_messages(lines: ChildStdout, sender: &SyncSender<ChildMessage>) {
    for line in BufReader::new(lines).lines() {
        let Ok(line) = line else {
            return;
        };
        // A filter plugin may print lines of its own.
        let Ok(message) = serde_json::from_str(&line) else {
            continue;
        };
        if sender.send(message).is_err() {
            return;
        }
    }
}

impl Transcript {
    fn listen(&mut self, messages: &Receiver<ChildMessage>, deadline: Instant) -> Ending {
        loop {
            let Some(time_left) = deadline.checked_duration_since(Instant::now()) else {
                return Ending::TimedOut;
            };
            match messages.recv_timeout(time_left) {
                Ok(message) => self.record(message),
                Err(RecvTimeoutError::Timeout) => return Ending::TimedOut,
                Err(RecvTimeoutError::Disconnected) => return Ending::Exited,
            }
        }
    }

    fn record(&mut self, message: ChildMessage) {
        match message {
            ChildMessage::Reading(path) => self.last_path = path,
            ChildMessage::Damaged(problem) => self.diagnosis.damaged.push(problem),
            ChildMessage::NotChecked(problem) => self.diagnosis.not_checked.push(problem),
            ChildMessage::Done(completion) => self.diagnosis.completion = Some(completion),
        }
    }
}

fn explain_death(exit: ExitStatus, memory: u32) -> String {
    if system::may_have_run_out_of_memory(exit) {
        format!("reading crashes here with {exit}, or needs more than {memory} MiB (`--memory`)")
    } else {
        format!("reading crashes here with {exit}")
    }
}
