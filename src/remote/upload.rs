//! Writing a file to an object, wholly or not at all.

use std::fs::File;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, resume_unwind};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, TryFutureExt};
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};

use super::failure::request_failed;
use super::object::RemoteObject;
use super::runtime;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::progress::Progress;
use crate::base::source::Source;

const PART_BYTES: u64 = 8 << 20;
/// S3 takes no more, so the parts of a larger file grow.
const MAX_PARTS: u64 = 10_000;
const MAX_PARTS_AT_ONCE: usize = 4;

pub(super) fn upload(file: &File, object: &RemoteObject, progress: &Progress) -> Result<()> {
    let size = file.size()?;
    progress.expect(|| Ok(size))?;
    if size <= PART_BYTES {
        // After the request, it would be too late for the callback to cancel.
        progress.report(size as usize)?;
        runtime::wait_for(upload_at_once(read(file, 0..size)?, object))
    } else {
        runtime::wait_for(upload_in_parts(file, object, progress))
    }
}

async fn upload_at_once(bytes: PutPayload, object: &RemoteObject) -> Result<()> {
    let put = object.store()?.put(&object.key, bytes);
    put.await.map_err(request_failed)?;
    Ok(())
}

async fn upload_in_parts(file: &File, object: &RemoteObject, progress: &Progress) -> Result<()> {
    let start = object.store()?.put_multipart(&object.key);
    let mut upload = start.await.map_err(request_failed)?;
    let sending = AssertUnwindSafe(send_and_complete(file, &mut *upload, progress));
    let outcome = match sending.catch_unwind().await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => Ok(error),
        // The user's callback has panicked.
        Err(panic) => Err(panic),
    };
    let aborted = upload.abort().await;
    let error = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    match aborted {
        Ok(()) => Err(error),
        Err(cause) => Err(error.noting(format_args!(
            "its parts may still be in the store, since {}",
            request_failed(cause).message()
        ))),
    }
}

async fn send_and_complete(
    file: &File,
    upload: &mut dyn MultipartUpload,
    progress: &Progress,
) -> Result<()> {
    let size = file.size()?;
    let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
    let mut starts = (0..size).step_by(part_bytes as usize);
    let mut under_way = FuturesUnordered::new();

    let sending = async {
        loop {
            while under_way.len() < MAX_PARTS_AT_ONCE
                && let Some(start) = starts.next()
            {
                let part = read(file, start..size.min(start + part_bytes))?;
                let len = part.content_length();
                under_way.push(upload.put_part(part).map_ok(move |()| len));
            }
            match under_way.next().await {
                Some(sent) => progress.report(sent.map_err(request_failed)?)?,
                None => return Result::<()>::Ok(()),
            }
        }
    };
    let outcome = sending.await;
    // A part that arrived after the upload has been aborted would stay in the store.
    while under_way.next().await.is_some() {}
    outcome?;

    upload.complete().await.map_err(request_failed)?;
    Ok(())
}

fn read(file: &File, range: Range<u64>) -> Result<PutPayload> {
    let mut bytes: Vec<u8> = memory::zeroed((range.end - range.start) as usize)?;
    file.read_at(range.start, &mut bytes)?;
    Ok(bytes.into())
}
