//! How many bytes have been read and written so far, as Linux counts them.

pub struct IoCounts {
    pub read: u64,
    pub written: u64,
}

impl IoCounts {
    pub fn of_thread() -> Self {
        Self::from_file("/proc/thread-self/io")
    }

    pub fn of_process() -> Self {
        Self::from_file("/proc/self/io")
    }

    fn from_file(path: &str) -> Self {
        let text = std::fs::read_to_string(path).unwrap();
        let words: Vec<_> = text.split_whitespace().collect();
        let ["rchar:", read, "wchar:", written, ..] = words[..] else {
            panic!("{path} has another form: {text}");
        };
        Self {
            read: read.parse().unwrap(),
            written: written.parse().unwrap(),
        }
    }
}
