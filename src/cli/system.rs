//! What differs between operating systems in the program.

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

#[cfg(unix)]
mod unix {
    use std::fs::{Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use rustix::process::{Resource, Rlimit, Signal, setrlimit};
    use tempfile::TempDir;

    /// It differs between two states of a file, as far as the system can tell.
    pub fn revision(metadata: &Metadata) -> impl PartialEq + use<> {
        let changed = [metadata.ctime(), metadata.ctime_nsec()];
        (metadata.ino(), metadata.len(), changed)
    }

    /// A temporary folder that no other user can look into.
    pub fn private_folder() -> io::Result<TempDir> {
        let only_owner = Permissions::from_mode(0o700);
        tempfile::Builder::new().permissions(only_owner).tempdir()
    }

    /// Limits the memory and the processor time of this process.
    pub fn limit_this_process(bytes: u64, seconds: u64) {
        limit(Resource::Data, bytes);
        limit(Resource::Cpu, seconds);
        limit(Resource::Core, 0);
    }

    fn limit(resource: Resource, most: u64) {
        let limit = Rlimit {
            current: Some(most),
            maximum: Some(most),
        };
        // This fails only if a lower limit holds already.
        let _ = setrlimit(resource, limit);
    }

    /// Rust aborts when an allocation fails, and the kernel kills when the machine has no memory.
    pub fn may_have_run_out_of_memory(exit: ExitStatus) -> bool {
        let signal = exit.signal().and_then(Signal::from_named_raw);
        matches!(signal, Some(Signal::ABORT | Signal::KILL))
    }
}

#[cfg(windows)]
mod windows {
    use std::fs::Metadata;
    use std::os::windows::fs::MetadataExt;
    use std::process::ExitStatus;
    use std::{io, ptr};

    use tempfile::TempDir;
    use windows_sys::Win32::Foundation::STATUS_STACK_BUFFER_OVERRUN;
    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
        JOB_OBJECT_LIMIT_PROCESS_MEMORY, JOB_OBJECT_LIMIT_PROCESS_TIME,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
        SetInformationJobObject,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    const TICKS_PER_SECOND: u64 = 10_000_000;

    /// It differs between two states of a file, as far as the system can tell.
    pub fn revision(metadata: &Metadata) -> impl PartialEq + use<> {
        let times = [metadata.creation_time(), metadata.last_write_time()];
        (metadata.len(), times)
    }

    /// Each user has a temporary folder of their own.
    pub fn private_folder() -> io::Result<TempDir> {
        tempfile::tempdir()
    }

    /// Limits the memory and the processor time of this process.
    pub fn limit_this_process(bytes: u64, seconds: u64) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION {
            ProcessMemoryLimit: bytes as usize,
            ..Default::default()
        };
        let ticks = seconds.saturating_mul(TICKS_PER_SECOND);
        let basic = &mut limits.BasicLimitInformation;
        basic.PerProcessUserTimeLimit = ticks.try_into().unwrap_or(i64::MAX);
        basic.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY
            | JOB_OBJECT_LIMIT_PROCESS_TIME
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the record comes with its length. If a call fails, the
        // process goes on within the time that its parent keeps.
        unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            );
            AssignProcessToJobObject(job, GetCurrentProcess());
        }
    }

    /// Rust aborts when an allocation fails, and an abort has this status.
    pub fn may_have_run_out_of_memory(exit: ExitStatus) -> bool {
        exit.code() == Some(STATUS_STACK_BUFFER_OVERRUN)
    }
}
