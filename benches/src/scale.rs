//! How things grow: larger arrays, one frame of a stack, a map, and two threads at once.

use serde_hdf5::{Archive, Compression, Options, Region};
use serde_json::{Value, json};

use crate::measure::{Run, best};
use crate::works::{SIDE, floats};

pub fn measure(run: &Run<'_>) -> Value {
    let (options, stack) = (Options::new().sync(false), run.path.with_file_name("stack.h5"));
    let ours = Run { peer: "serde-hdf5", path: run.path.clone() };
    let time = |work: &dyn Fn()| json!({"load": best(|| (), work).0});
    match run.peer {
        "2.5 GiB in a Vec" => ours.serde(&floats(10 * SIDE * SIDE), options),
        "2.5 GiB in ndarray" => {
            ours.serde(&ndarray::Array2::from_shape_vec((10 * SIDE, SIDE), floats(10 * SIDE * SIDE)).unwrap(), options)
        }
        "4.5 GiB in a Vec" => {
            let value: Vec<u32> = (0..18 * (SIDE * SIDE) as u32).collect();
            let load = |path: &std::path::Path| {
                Some(options.from_file::<Vec<u32>>(path).unwrap())
                    .filter(|loaded| loaded.last() == value.last())
                    .unwrap()
            };
            options.to_file(&run.path, &value).unwrap();
            assert!(load(&run.path) == value);
            ours.both(|path| options.to_file(path, &value).unwrap(), load)
        }
        "one frame" => time(&|| {
            let frame = Archive::open(&stack)
                .unwrap()
                .entry("frames")
                .unwrap()
                .slice::<u16>(&Region::new([700, 0, 0], [1, 1024, 1024]));
            assert_eq!(frame.unwrap()[5], 700);
        }),
        "map 1 MiB" | "map 256 MiB" => {
            options.to_file(&run.path, &floats(if run.peer == "map 1 MiB" { 1 << 18 } else { SIDE * SIDE })).unwrap();
            // SAFETY: nothing writes to the file.
            time(&|| {
                assert_eq!(
                    unsafe { Archive::open(&run.path).unwrap().entry("").unwrap().map::<f32>() }.unwrap()[5],
                    5.0
                )
            })
        }
        peer => {
            let (options, len) = if peer.ends_with("gzip") {
                (options.compression(Compression::Gzip(1)), SIDE * SIDE / 4)
            } else {
                (options, SIDE * SIDE)
            };
            let paths = ["one", "other"].map(|name| run.path.with_file_name(name));
            paths.iter().for_each(|path| options.to_file(path, &floats(len)).unwrap());
            let load = |path| assert_eq!(Options::new().threads(1).from_file::<Vec<f32>>(path).unwrap().len(), len);
            let together =
                || std::thread::scope(|scope| paths.iter().for_each(|path| drop(scope.spawn(move || load(path)))));
            if peer.starts_with("two threads") { time(&together) } else { time(&|| paths.iter().for_each(load)) }
        }
    }
}
