//! What a folder gives as input. All that it leaves out gets a warning.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use tracecvt_model::{Error, Result, Warnings};

/// The files that stand directly in `folder`.
pub(crate) fn files_in(folder: &Path, warnings: &mut Warnings) -> Result<Vec<PathBuf>> {
    let (files, others): (Vec<_>, _) =
        visible(folder)?.into_iter().partition(|path| path.is_file());
    for other in others {
        let what = "subfolders, pipes and broken links in a folder, which were left out";
        warnings.count_at(what, 1, || other.display().to_string());
    }
    Ok(files)
}

/// Warns of the files in `folder` that reading it as a dataset passes over.
pub(crate) fn files_beside_dataset(folder: &Path, warnings: &mut Warnings) -> Result<()> {
    for file in visible(folder)?.into_iter().filter(|path| path.is_file()) {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if !name.starts_with('_') && !name.ends_with(".parquet") {
            let what = "files that were left out, since their folder was read as a Parquet dataset";
            warnings.count_at(what, 1, || file.display().to_string());
        }
    }
    Ok(())
}

/// The entries that are not hidden, with `rank.2` before `rank.10`.
pub(crate) fn visible(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let entries = entries.map_err(|error| Error::from(error).in_file(folder.display()))?;
    let shown =
        entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths = Vec::from_iter(shown.map(fs::DirEntry::path));
    paths.sort_by_cached_key(|path| {
        let runs = path
            .as_os_str()
            .as_encoded_bytes()
            .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        Vec::from_iter(
            runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())),
        )
    });
    Ok(paths)
}
