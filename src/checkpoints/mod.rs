//! A folder with one file for each step of a training run.

mod background;
mod folder;
mod rotation;
mod saver;

pub use rotation::Better;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::folder::{Folder, Load, Loaded};
use self::rotation::Rotation;
use self::saver::Saver;
use crate::archive::Archive;
use crate::base::error::{Result, bail};
use crate::base::process::ProcessBound;
use crate::options::Options;

/// The checkpoints of one run: a folder with a plain, sealed HDF5 file for each step.
///
/// ```
/// use serde_hdf5::Checkpoints;
/// # let folder = tempfile::tempdir()?;
///
/// let checkpoints = Checkpoints::open(&folder)?.keep_last(2);
/// for step in [100, 200, 300] {
///     checkpoints.save(step, &vec![step as f32; 1000])?;
/// }
/// checkpoints.wait()?;
/// assert_eq!(checkpoints.steps()?, [200, 300]);
///
/// let (step, weights) = checkpoints.latest::<Vec<f32>>()?.unwrap();
/// assert_eq!((step, weights[0]), (300, 300.0));
/// # Ok::<(), serde_hdf5::Error>(())
/// ```
///
/// A save is finished in the background. If that fails, the next call returns the error and does
/// nothing else. Dropping this waits for the saves too, and prints such an error to standard error.
///
/// From its first save until it is dropped, it is the folder's one saver. Any number of others can
/// load from the folder meanwhile.
pub struct Checkpoints {
    folder: Folder,
    rotation: Rotation,
    /// It is `None` until the first save or rewind.
    saver: Mutex<Option<ProcessBound<Saver>>>,
}

impl Options {
    /// [`Checkpoints::open`] with these settings. Checkpoints are sealed whatever they say.
    pub fn checkpoints(&self, folder: impl AsRef<Path>) -> Result<Checkpoints> {
        Ok(Checkpoints {
            folder: Folder::open(folder.as_ref(), self)?,
            rotation: Rotation::default(),
            saver: Mutex::default(),
        })
    }
}

impl Checkpoints {
    /// Opens a folder, which is created if it is missing. All checkpoints are kept unless you say
    /// otherwise.
    ///
    /// Temporary files that killed saves have left in it are removed, now and after each save.
    ///
    /// # Errors
    /// It fails if the folder cannot be created or listed.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Options::new().checkpoints(folder)
    }

    /// Keeps only the last `count` checkpoints, and at least one.
    ///
    /// An old one is removed once a new one is on the disk. Those that have been found damaged do not
    /// count.
    #[must_use]
    pub fn keep_last(mut self, count: usize) -> Self {
        self.rotation.last = Some(count.max(1));
        self
    }

    /// Also keeps the `count` checkpoints that have the best metric.
    ///
    /// ```
    /// use serde_hdf5::{Better, Checkpoints};
    /// # let folder = tempfile::tempdir()?;
    ///
    /// let checkpoints = Checkpoints::open(&folder)?.keep_last(1).keep_best(1, Better::Lower);
    /// for (step, loss) in [(1, 0.9), (2, 0.3), (3, 0.5), (4, 0.4)] {
    ///     checkpoints.save_with_metric(step, &[step], loss)?;
    /// }
    /// assert_eq!(checkpoints.steps()?, [2, 4]);
    /// assert_eq!(checkpoints.best::<[u64; 1]>()?, Some((2, [2])));
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// Without [`keep_last`](Self::keep_last), only the last one is kept beside them.
    #[must_use]
    pub fn keep_best(mut self, count: usize, better: Better) -> Self {
        self.rotation.best = Some((count, better));
        self
    }

    /// Saves a value as the checkpoint of `step`, in place of any that it has. That one's metric stays.
    ///
    /// When it returns, the checkpoint is in its place, and only a power cut can lose it. Syncing it and
    /// removing old ones go on in the background. If two earlier saves are still unfinished, it waits
    /// for the first.
    ///
    /// # Errors
    /// It fails as [`to_file`](crate::to_file) does, and with the error of an earlier save. It also
    /// fails if the folder has another saver, or a whole checkpoint of a later step. For that, see
    /// [`Checkpoints::rewind`].
    pub fn save<T: ?Sized + Serialize>(&self, step: u64, value: &T) -> Result<()> {
        self.start_saving(step, value, None)
    }

    /// Does the same, and stores a number in the file that [`keep_best`](Self::keep_best) ranks it by.
    ///
    /// NaN is never the best. Of equal numbers, that of the earlier step is the better.
    ///
    /// # Errors
    /// It fails as [`Checkpoints::save`] does.
    pub fn save_with_metric<T: ?Sized + Serialize>(
        &self,
        step: u64,
        value: &T,
        metric: f64,
    ) -> Result<()> {
        self.start_saving(step, value, Some(metric))
    }

    fn start_saving<T: ?Sized + Serialize>(
        &self,
        step: u64,
        value: &T,
        metric: Option<f64>,
    ) -> Result<()> {
        self.with_saver(|saver| saver.save(self.folder.clone(), self.rotation, step, value, metric))
    }

    /// Moves the checkpoints after `step` into the subfolder `superseded`, so that the run can go on
    /// from there. Nothing is deleted. It [waits](Self::wait) first.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// let checkpoints = serde_hdf5::Checkpoints::open(&folder)?;
    /// checkpoints.save(100, "good")?;
    /// checkpoints.save(200, "diverged")?;
    ///
    /// checkpoints.rewind(100)?;
    /// checkpoints.save(150, "better")?;
    /// assert_eq!(checkpoints.steps()?, [100, 150]);
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`Checkpoints::wait`] does, if the folder has another saver, and if a file cannot be
    /// moved.
    pub fn rewind(&self, step: u64) -> Result<()> {
        self.with_saver(|saver| {
            saver.wait()?;
            self.folder.supersede_after(step)
        })
    }

    /// Waits until every save so far is on the disk, and the old checkpoints are gone.
    ///
    /// # Errors
    /// It fails with the error of a save that could not be finished.
    pub fn wait(&self) -> Result<()> {
        match &mut *lock(&self.saver) {
            Some(saver) => self.own(saver)?.wait(),
            None => Ok(()),
        }
    }

    fn with_saver(&self, work: impl FnOnce(&mut Saver) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.saver);
        let saver = match &mut *slot {
            Some(saver) => saver,
            None => slot.insert(ProcessBound::new(Saver::start(&self.folder)?)),
        };
        let saver = self.own(saver)?;
        saver.keep_claim(&self.folder)?;
        work(saver)
    }

    fn own<'a>(&self, saver: &'a mut ProcessBound<Saver>) -> Result<&'a mut Saver> {
        let saver = saver.get_mut();
        saver.map_err(|error| error.in_file(self.folder.path()))
    }

    /// The steps that have a checkpoint, in ascending order. It [waits](Self::wait) first.
    ///
    /// # Errors
    /// It fails as [`Checkpoints::wait`] does, and if the folder cannot be listed.
    pub fn steps(&self) -> Result<Vec<u64>> {
        // A child of `fork` can read, and the saves are not its own to wait for.
        if let Some(Ok(saver)) = lock(&self.saver).as_mut().map(ProcessBound::get_mut) {
            saver.wait()?;
        }
        self.folder.steps()
    }

    /// The file of a step, whether or not it exists.
    pub fn path(&self, step: u64) -> PathBuf {
        self.folder.path_of(step)
    }

    /// Loads the last checkpoint that is whole, with its step. It [waits](Self::wait) first.
    ///
    /// One that fails to load and whose seal is broken is passed over, and [`Checkpoints::damaged`] then lists it.
    ///
    /// # Errors
    /// It fails as [`Checkpoints::steps`] does, and for any reason but damage that keeps the checkpoint
    /// from loading. If it does not fit `T`, an older one is not tried. If there are checkpoints and
    /// all are damaged, that is an error too, so that it is not taken for a new run.
    pub fn latest<T: DeserializeOwned>(&self) -> Result<Option<(u64, T)>> {
        self.first_whole(latest_first, |options: &Options, path: &Path| {
            options.from_file(path)
        })
    }

    /// Does the same, but gives the checkpoint to `load` as an archive. An older one is tried if `load`
    /// fails and the seal is broken, so `load` should read or verify all that will be used.
    ///
    /// ```
    /// # use std::collections::BTreeMap;
    /// # let folder = tempfile::tempdir()?;
    /// let checkpoints = serde_hdf5::Checkpoints::open(&folder)?;
    /// checkpoints.save(7, &BTreeMap::from([("loss", 0.5), ("rate", 0.01)]))?;
    /// let loss = checkpoints.latest_with(|archive| archive.get::<f64>("loss"))?;
    /// assert_eq!(loss, Some((7, 0.5)));
    /// # Ok::<(), serde_hdf5::Error>(())
    /// ```
    ///
    /// # Errors
    /// It fails as [`Checkpoints::latest`] does.
    pub fn latest_with<T>(&self, load: impl Fn(Archive) -> Result<T>) -> Result<Option<(u64, T)>> {
        self.first_whole(latest_first, |options: &Options, path: &Path| {
            load(options.open(path)?)
        })
    }

    /// Does [`Checkpoints::latest`] for the checkpoint that has the best metric.
    ///
    /// # Errors
    /// It fails as [`Checkpoints::latest`] does, and unless [`keep_best`](Self::keep_best) has said
    /// which metric is better.
    pub fn best<T: DeserializeOwned>(&self) -> Result<Option<(u64, T)>> {
        self.best_whole(|options: &Options, path: &Path| options.from_file(path))
    }

    /// Does [`Checkpoints::latest_with`] for the checkpoint that has the best metric.
    ///
    /// # Errors
    /// It fails as [`Checkpoints::best`] does.
    pub fn best_with<T>(&self, load: impl Fn(Archive) -> Result<T>) -> Result<Option<(u64, T)>> {
        self.best_whole(|options: &Options, path: &Path| load(options.open(path)?))
    }

    fn best_whole<T>(&self, load: impl Load<T>) -> Result<Option<(u64, T)>> {
        let Some((_, better)) = self.rotation.best else {
            bail!(
                Invalid,
                "`Checkpoints::keep_best` must say whether a lower or a higher metric is better"
            );
        };
        self.first_whole(|steps| better.rank(&self.folder, &steps), load)
    }

    /// The steps that [`latest`](Self::latest), [`best`](Self::best) or the rotation has found
    /// damaged, and that have not been saved again since.
    pub fn damaged(&self) -> Vec<u64> {
        self.folder.damaged()
    }

    /// Loads the first whole checkpoint, in the order that `order` puts the steps in.
    fn first_whole<T>(
        &self,
        order: impl Fn(Vec<u64>) -> Result<Vec<u64>>,
        load: impl Load<T>,
    ) -> Result<Option<(u64, T)>> {
        let mut steps = self.steps()?;
        loop {
            let outcome = self.load_first_whole(&order(steps.clone())?, &load);
            let may_be_outdated = match &outcome {
                Ok(loaded) => loaded.is_none(),
                Err(error) => folder::is_damage(error) || folder::is_missing(error),
            };
            if !may_be_outdated {
                return outcome;
            }
            // Another process may have saved a new checkpoint and removed those that were listed.
            let steps_now = self.folder.steps()?;
            if steps_now == steps {
                return outcome;
            }
            steps = steps_now;
        }
    }

    fn load_first_whole<T>(&self, steps: &[u64], load: &impl Load<T>) -> Result<Option<(u64, T)>> {
        let mut first_damage = None;
        for &step in steps {
            match self.folder.load(step, load)? {
                Loaded::Whole(value) => return Ok(Some((step, value))),
                Loaded::Damaged(error) => first_damage.get_or_insert(error),
            };
        }
        match first_damage {
            Some(error) => Err(error.noting("no other checkpoint is whole")),
            None => Ok(None),
        }
    }
}

fn latest_first(mut steps: Vec<u64>) -> Result<Vec<u64>> {
    steps.reverse();
    Ok(steps)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoints")
            .field("folder", &self.folder.path())
            .field("keep_last", &self.rotation.last)
            .field("keep_best", &self.rotation.best)
            .finish_non_exhaustive()
    }
}
