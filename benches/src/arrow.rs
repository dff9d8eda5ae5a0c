//! Records as an Arrow IPC file, through serde_arrow.

use std::fs::File;
use std::path::Path;

use arrow_ipc::reader::FileReader;
use arrow_ipc::writer::FileWriter;
use arrow_schema::FieldRef;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_json::Value;

use crate::measure::Run;

/// The schema is worked out before the clock starts, and all records are one batch.
pub fn records<T: Serialize + DeserializeOwned>(run: &Run<'_>, records: &[T]) -> Value {
    let options = TracingOptions::default()
        .allow_null_fields(true)
        .enums_without_data_as_strings(true);
    let fields = Vec::<FieldRef>::from_type::<T>(options).unwrap();
    let save = |path: &Path| {
        let batch = serde_arrow::to_record_batch(&fields, &records).unwrap();
        let file = File::create(path).unwrap();
        let mut writer = FileWriter::try_new_buffered(file, &batch.schema()).unwrap();
        writer.write(&batch).unwrap();
        writer.finish().unwrap();
    };
    let load = |path: &Path| {
        let mut batches = FileReader::try_new(File::open(path).unwrap(), None).unwrap();
        let batch = batches.next().unwrap().unwrap();
        serde_arrow::from_record_batch::<Vec<T>>(&batch).unwrap()
    };
    run.both(save, load)
}
