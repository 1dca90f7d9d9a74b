//! Outputs are written under temporary names, and take their own together once all is on disk.

mod ids;
mod replace;
mod sink;
mod temporary;

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, atomic::Ordering},
};

pub(crate) use ids::FileIds;
pub use temporary::discard_unfinished_outputs;
use tracecvt_flow::{Outputs, Sink, lock};
use tracecvt_model::{Error, Result};

use self::{
    sink::{FileSink, Ledger},
    temporary::{Temporary, uninterrupted},
};
use crate::formats::names_a_folder;

pub(crate) struct Staging {
    output: PathBuf,
    force: bool,
    inputs: FileIds,
    staged: Mutex<Vec<Staged>>,
    ledger: Arc<Ledger>,
}

struct Staged {
    temporary: Temporary,
    path: PathBuf,
}

pub(crate) struct Committed {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) bytes: u64,
}

/// Whether `path` is standard output, a pipe or a device, which are written directly.
fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
        || fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The file that `path` leads to, so that a link stays a link.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let path = PathBuf::from_iter(path.components());
        fs::read_link(&path).map_or(path.clone(), |target| path.with_file_name(target))
    })
}

fn parent(path: &Path) -> PathBuf {
    resolved(path)
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
        .to_owned()
}

/// The folder in which `output` will stand.
pub(crate) fn folder_of(output: &Path) -> Option<PathBuf> {
    (!is_stream(output)).then(|| parent(output))
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::from(io::Error::new(error.kind(), format!("cannot write it: {error}")))
            .in_file(path.display())
    }
}

impl Staging {
    pub(crate) fn new(output: &Path, force: bool, inputs: FileIds) -> Result<Staging> {
        let staging = Staging {
            output: output.to_owned(),
            force,
            inputs,
            staged: Mutex::default(),
            ledger: Arc::default(),
        };
        let stdout = Path::new("/dev/stdout");
        if output == Path::new("-") && stdout.is_file() {
            staging.refuse_input(stdout)?;
        }
        if staging.is_stream() {
            return Ok(staging);
        }
        staging.refuse_input(output)?;
        if !parent(output).is_dir() {
            return Err(Error::input(format!(
                "the folder {} does not exist",
                parent(output).display()
            ))
            .in_file(output.display()));
        }
        if names_a_folder(output) {
            staging.check_replaceable(output)?;
            // It would be swapped for a new one, and the user's shell left in a deleted folder.
            if resolved(output) == resolved(Path::new(".")) {
                let error = Error::usage("is the working folder").in_file(output.display());
                return Err(error.with_hint("give the dataset a folder of its own"));
            }
            let temporary = Temporary::folder(output).map_err(failed(output))?;
            lock(&staging.staged).push(Staged { temporary, path: output.to_owned() });
        } else {
            // Some writers create their file last, which may be an hour from now.
            Temporary::file(output).map_err(failed(output))?;
        }
        Ok(staging)
    }

    pub(crate) fn is_stream(&self) -> bool {
        is_stream(&self.output)
    }

    /// Where the only output lies until it is committed.
    pub(crate) fn staged_output(&self) -> PathBuf {
        lock(&self.staged)[0].temporary.0.clone()
    }

    fn open(&self, path: &Path) -> Result<(File, bool)> {
        if path == Path::new("-") {
            if io::stdout().is_terminal() {
                return Err(Error::usage("standard output is a terminal")
                    .with_hint("redirect it, or name an output file"));
            }
            return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), false));
        }
        if is_stream(path) {
            return Ok((File::options().write(true).open(path).map_err(failed(path))?, false));
        }
        if self.is_stream() {
            // A side file of a pipe has no place to go.
            return Ok((File::options().write(true).open("/dev/null")?, false));
        }
        if let Some(part) =
            path.strip_prefix(&self.output).ok().filter(|_| names_a_folder(&self.output))
        {
            let staged = self.staged_output().join(part);
            let _guard = uninterrupted();
            let created = fs::create_dir_all(parent(&staged)).and_then(|()| File::create(staged));
            return Ok((created.map_err(failed(path))?, true));
        }
        if path == self.output && lock(&self.staged).iter().any(|file| file.path == path) {
            let error = Error::usage("is the name of the trace's own side file");
            return Err(error.in_file(path.display()).with_hint("give the output another name"));
        }
        // A side file may turn out to be the same as the one that is there.
        if !self.is_side_file(path) {
            self.check_replaceable(path)?;
        }
        let (file, temporary) = Temporary::file(path).map_err(failed(path))?;
        lock(&self.staged).push(Staged { temporary, path: path.to_owned() });
        Ok((file, true))
    }

    /// Gives all outputs their names, side files first. Every sink must have been dropped.
    pub(crate) fn commit(&self) -> Result<Committed> {
        lock(&self.ledger.sync_error).take().map_or(Ok(()), Err)?;
        let mut staged = std::mem::take(&mut *lock(&self.staged));
        staged.sort_by_cached_key(|file| (!self.is_side_file(&file.path), file.path.clone()));
        let paths = staged.iter().map(|file| file.path.clone()).collect();
        staged.retain(|file| !self.is_in_place(file));
        staged.iter().try_for_each(|file| self.check_replaceable(&file.path))?;
        // A folder cannot be renamed over a full one, so that one steps aside first.
        let replaced_folder = names_a_folder(&self.output) && self.output.exists();
        let aside = replaced_folder
            .then(|| Temporary::folder(&self.output))
            .transpose()
            .map_err(failed(&self.output))?;
        {
            let _guard = uninterrupted();
            for Staged { temporary, path } in &staged {
                sync_folders(&temporary.0);
                let aside = aside.as_ref().map(|aside| &*aside.0);
                swap_in(&temporary.0, &resolved(path), aside).map_err(failed(path))?;
            }
        }
        if let Some(folder) = folder_of(&self.output) {
            sync_folder(&folder);
        }
        Ok(Committed { paths, bytes: self.ledger.bytes.load(Ordering::Relaxed) })
    }
}

impl Outputs for Staging {
    fn create(&self, path: &Path) -> Result<Sink> {
        let (file, durable) = self.open(path)?;
        let name = if path == Path::new("-") {
            "standard output".into()
        } else {
            path.display().to_string()
        };
        Ok(Box::new(FileSink::new(file, name, durable, &self.ledger)))
    }
}

/// Renames `new` to `target`. What is there moves `aside` first, and comes back on a failure.
fn swap_in(new: &Path, target: &Path, aside: Option<&Path>) -> io::Result<()> {
    let Some(aside) = aside else { return fs::rename(new, target) };
    fs::rename(target, aside)?;
    fs::rename(new, target).or_else(|error| fs::rename(aside, target).and(Err(error)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn sync_folders(path: &Path) {
    if path.is_dir() {
        entries(path).for_each(|inner| sync_folders(&inner));
        sync_folder(path);
    }
}

/// Some network file systems cannot sync a folder. The data is on disk either way.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_dataset_comes_back_if_the_new_one_cannot_take_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let [missing, target, aside] = ["new", "old", "aside"].map(|name| folder.path().join(name));
        fs::create_dir_all(target.join("kind=state")).unwrap();
        assert!(swap_in(&missing, &target, Some(&aside)).is_err());
        assert!(target.join("kind=state").is_dir());
    }
}
