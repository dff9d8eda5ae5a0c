//! Times a collective save beside plain MPI-IO writes of the same bytes. `scripts/mpi bench` runs it.

use std::ffi::{CString, c_int};
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use serde_hdf5::Options;
use serde_hdf5_mpi::{Sharded, Split};

const ROUNDS: usize = 9;
/// A way whose first round is so many times slower than the fastest is not run again.
const HOPELESS: f64 = 5.0;

/// Some `f32` arrays of one shape, which are all split along one axis.
struct Work {
    name: &'static str,
    arrays: usize,
    shape: [usize; 2],
    axis: usize,
    sync: bool,
}

const GIBIBYTE: Work = Work {
    name: "1 GiB by rows",
    arrays: 1,
    shape: [16_384, 16_384],
    axis: 0,
    sync: false,
};

const WORKS: [Work; 5] = [
    GIBIBYTE,
    Work {
        name: "1 GiB by rows, synced",
        sync: true,
        ..GIBIBYTE
    },
    Work {
        name: "1 GiB by columns",
        axis: 1,
        ..GIBIBYTE
    },
    Work {
        name: "1 GiB in 256 arrays, by rows",
        arrays: 256,
        shape: [1024, 1024],
        ..GIBIBYTE
    },
    Work {
        name: "100 tiny arrays",
        arrays: 100,
        shape: [4, 4],
        ..GIBIBYTE
    },
];

#[derive(Clone, Copy)]
enum PlainWay {
    /// Each rank writes each stretch of its box with `MPI_File_write_at`.
    Independent,
    /// All ranks write their boxes through a view, with `MPI_File_write_all`.
    Collective,
}

fn main() {
    let universe = mpi::initialize().expect("MPI has not been started before");
    let world = universe.world();
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sharded-benchmark");
    for work in &WORKS {
        let [ours, independent, collective] = measure(&world, &path, work);
        if world.rank() == 0 {
            let ratio = ours / independent.min(collective);
            println!(
                "| {} | {} | {ours:.0} | {independent:.0} | {collective:.0} | {ratio:.2} |",
                work.name,
                world.size()
            );
        }
    }
}

/// The best milliseconds of our save and of the two plain ways. They take turns at going first.
fn measure(world: &SimpleCommunicator, path: &Path, work: &Work) -> [f64; 3] {
    let ranges = Split::Along(work.axis).ranges(world, &work.shape).unwrap();
    let len = ranges.iter().map(Range::len).product();
    let array = Sharded::new(work.shape, ranges, vec![0.5f32; len]).unwrap();
    let model = vec![array; work.arrays];
    let options = Options::new().sync(work.sync);

    let ways: [&dyn Fn(); 3] = [
        &|| serde_hdf5_mpi::save_with(&options, world, path, &model).unwrap(),
        &|| write_plainly(world, path, &model, work, PlainWay::Independent),
        &|| write_plainly(world, path, &model, work, PlainWay::Collective),
    ];
    let mut best = [f64::INFINITY; 3];
    for round in 0..ROUNDS {
        for turn in 0..ways.len() {
            let way = (round + turn) % ways.len();
            let fastest = best.into_iter().fold(f64::INFINITY, f64::min);
            let is_ours = way == 0;
            if round == 0 || is_ours || best[way] < HOPELESS * fastest {
                best[way] = best[way].min(time(world, path, ways[way]));
            }
        }
    }
    best
}

/// The milliseconds until all ranks are done, by the clock of rank 0.
fn time(world: &SimpleCommunicator, path: &Path, write: &dyn Fn()) -> f64 {
    world.barrier();
    let start = Instant::now();
    write();
    world.barrier();
    let mut milliseconds = start.elapsed().as_secs_f64() * 1000.0;
    world.process_at_rank(0).broadcast_into(&mut milliseconds);
    if world.rank() == 0 {
        fs::remove_file(path).unwrap();
    }
    milliseconds
}

fn write_plainly(
    world: &SimpleCommunicator,
    path: &Path,
    model: &[Sharded<f32>],
    work: &Work,
    way: PlainWay,
) {
    let name = CString::new(path.as_os_str().as_bytes()).unwrap();
    let mode = (ffi::MPI_MODE_WRONLY | ffi::MPI_MODE_CREATE) as c_int;
    let array_bytes = work.shape[0] * work.shape[1] * size_of::<f32>();
    // SAFETY: the name outlives the call, and the file is used only while it is open.
    unsafe {
        let mut file = ffi::RSMPI_FILE_NULL;
        let info = ffi::RSMPI_INFO_NULL;
        check(ffi::MPI_File_open(
            world.as_raw(),
            name.as_ptr(),
            mode,
            info,
            &mut file,
        ));
        for (index, array) in model.iter().enumerate() {
            match way {
                PlainWay::Independent => write_stretches(file, index * array_bytes, array),
                PlainWay::Collective => write_through_view(file, index * array_bytes, array),
            }
        }
        if work.sync {
            check(ffi::MPI_File_sync(file));
        }
        check(ffi::MPI_File_close(&mut file));
    }
}

/// # Safety
/// The file must be open.
unsafe fn write_stretches(file: ffi::MPI_File, array_offset: usize, array: &Sharded<f32>) {
    let [rows, columns] = array.ranges() else {
        unreachable!("the arrays have two axes");
    };
    let row_len = array.shape()[1];
    let mut stretch_len = columns.len();
    if stretch_len == row_len {
        stretch_len *= rows.len();
    }
    for (row, stretch) in rows.clone().zip(array.as_slice().chunks(stretch_len)) {
        let offset = array_offset + (row * row_len + columns.start) * size_of::<f32>();
        // SAFETY: the elements come with their number.
        check(unsafe {
            ffi::MPI_File_write_at(
                file,
                offset as ffi::MPI_Offset,
                stretch.as_ptr().cast(),
                stretch.len() as c_int,
                ffi::RSMPI_FLOAT,
                ffi::RSMPI_STATUS_IGNORE,
            )
        });
    }
}

/// # Safety
/// The file must be open.
unsafe fn write_through_view(file: ffi::MPI_File, array_offset: usize, array: &Sharded<f32>) {
    let shape = [0, 1].map(|axis| array.shape()[axis] as c_int);
    let box_shape = [0, 1].map(|axis| array.ranges()[axis].len() as c_int);
    let box_start = [0, 1].map(|axis| array.ranges()[axis].start as c_int);
    // SAFETY: each list has two numbers, and the elements come with their number.
    unsafe {
        let mut view = ffi::RSMPI_DATATYPE_NULL;
        check(ffi::MPI_Type_create_subarray(
            2,
            shape.as_ptr(),
            box_shape.as_ptr(),
            box_start.as_ptr(),
            ffi::MPI_ORDER_C as c_int,
            ffi::RSMPI_FLOAT,
            &mut view,
        ));
        check(ffi::MPI_Type_commit(&mut view));
        check(ffi::MPI_File_set_view(
            file,
            array_offset as ffi::MPI_Offset,
            ffi::RSMPI_FLOAT,
            view,
            c"native".as_ptr(),
            ffi::RSMPI_INFO_NULL,
        ));
        check(ffi::MPI_File_write_all(
            file,
            array.as_slice().as_ptr().cast(),
            array.as_slice().len() as c_int,
            ffi::RSMPI_FLOAT,
            ffi::RSMPI_STATUS_IGNORE,
        ));
        check(ffi::MPI_Type_free(&mut view));
    }
}

#[track_caller]
fn check(code: c_int) {
    assert_eq!(code, ffi::MPI_SUCCESS as c_int);
}
