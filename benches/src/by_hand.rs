//! The peers that need code for each work.

use std::collections::BTreeMap;

use hdf5_metno as hdf5;
use hdf5_metno::{H5Type, ObjectReference1, ReferencedObject};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_hdf5::{SparseVector, Tensor};
use serde_json::Value;

use crate::measure::Run;

pub fn plain(run: &Run<'_>, floats: &[f32]) -> Value {
    run.both(|path| std::fs::write(path, bytemuck::cast_slice(floats)).unwrap(), |path| std::fs::read(path).unwrap())
}

pub fn dense(run: &Run<'_>, floats: &[f32]) -> Value {
    let save = |path: &std::path::Path| {
        let file = hdf5::File::create(path).unwrap();
        file.new_dataset_builder().with_data(floats).create("value").unwrap();
        file.close().unwrap();
    };
    run.both(save, |path| hdf5::File::open(path).unwrap().dataset("value").unwrap().read_raw::<f32>().unwrap())
}

/// Maps the file and copies each tensor out, which is safetensors' way into owned memory.
pub fn read_safetensors<T>(path: &std::path::Path, own: impl Fn(&TensorView<'_>) -> T) -> BTreeMap<String, T> {
    // SAFETY: nothing changes the file while it is mapped.
    let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).unwrap()) }.unwrap();
    SafeTensors::deserialize(&map).unwrap().iter().map(|(name, view)| (name.into(), own(&view))).collect()
}

pub fn safetensors(run: &Run<'_>, tensors: &BTreeMap<String, Tensor>) -> Value {
    let views = || {
        tensors.iter().map(|(name, tensor)| {
            (name, TensorView::new(Dtype::F32, tensor.shape().into(), tensor.as_bytes()).unwrap())
        })
    };
    run.both(
        |path| safetensors::serialize_to_file(views(), None, path).unwrap(),
        |path| read_safetensors(path, |view| view.data().to_vec()),
    )
}

#[derive(Clone, Copy, H5Type)]
#[repr(C)]
struct Entry {
    index: i64,
    value: f32,
}

pub fn sparse(run: &Run<'_>, vectors: &[SparseVector<f32>]) -> Value {
    let save = |path: &std::path::Path| {
        let file = hdf5::File::create(path).unwrap();
        let group = file.create_group("vectors").unwrap();
        let write = |(number, vector): (usize, &SparseVector<f32>)| {
            let entries: Vec<_> = vector.iter().map(|(index, &value)| Entry { index: index as i64, value }).collect();
            group.new_dataset_builder().with_data(&entries).create(&*number.to_string()).unwrap();
            group.reference::<ObjectReference1>(&number.to_string()).unwrap()
        };
        let references: Vec<_> = vectors.iter().enumerate().map(write).collect();
        file.new_dataset_builder().with_data(&references).create("value").unwrap();
        drop(group);
        file.close().unwrap();
    };
    let load = |path: &std::path::Path| {
        let file = hdf5::File::open(path).unwrap();
        let read = |reference: &ObjectReference1| {
            let ReferencedObject::Dataset(entries) = file.dereference(reference).unwrap() else {
                panic!("not a dataset")
            };
            let (indices, values) = entries
                .read_raw::<Entry>()
                .unwrap()
                .into_iter()
                .map(|entry| (entry.index as usize, entry.value))
                .unzip();
            SparseVector::new(vectors[0].dim(), indices, values).unwrap()
        };
        file.dataset("value").unwrap().read_raw().unwrap().iter().map(read).collect::<Vec<_>>()
    };
    run.both(save, load)
}
