//! Temporary names, which a signal handler can find and remove.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard},
};

use tracecvt_flow::lock;

static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Removes the temporary files of all running conversions, and blocks those for good.
///
/// Call it just before the process ends on a signal. Outputs that are taking their names finish first.
pub fn discard_unfinished_outputs() {
    let unfinished = lock(&UNFINISHED);
    unfinished.iter().for_each(|path| remove(path));
    std::mem::forget(unfinished);
}

/// Keeps a signal from acting until the guard is dropped.
pub(super) fn uninterrupted() -> MutexGuard<'static, impl Sized> {
    lock(&UNFINISHED)
}

fn remove(path: &Path) {
    // It may have been renamed already, and no one is left to tell of any other failure.
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// A hidden file or folder beside an output. It is removed when dropped, unless renamed by then.
pub(super) struct Temporary(pub(super) PathBuf);

impl Temporary {
    pub(super) fn file(beside: &Path) -> io::Result<(File, Temporary)> {
        // The umask then gives the user's usual permissions.
        Temporary::make(beside, 0o666, |builder, folder| Ok(builder.tempfile_in(folder)?.keep()?))
    }

    pub(super) fn folder(beside: &Path) -> io::Result<Temporary> {
        Temporary::make(beside, 0o777, |builder, folder| {
            Ok(((), builder.tempdir_in(folder)?.keep()))
        })
        .map(|made| made.1)
    }

    fn make<T>(
        beside: &Path,
        mode: u32,
        create: impl FnOnce(&tempfile::Builder<'_, '_>, &Path) -> io::Result<(T, PathBuf)>,
    ) -> io::Result<(T, Temporary)> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tracecvt-").suffix(".tmp").permissions(Permissions::from_mode(mode));
        let mut unfinished = lock(&UNFINISHED);
        // The temporary name in the crate's message would only puzzle the user.
        let (made, path) = create(&builder, &super::parent(beside))
            .map_err(|error| io::Error::from(error.kind()))?;
        unfinished.insert(path.clone());
        Ok((made, Temporary(path)))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut unfinished = lock(&UNFINISHED);
        remove(&self.0);
        unfinished.remove(&self.0);
    }
}
