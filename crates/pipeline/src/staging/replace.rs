//! What an output may replace.

use std::{fs, path::Path};

use tracecvt_flow::lock;
use tracecvt_model::{Error, Result};

use super::{Staged, Staging, entries, resolved};
use crate::formats::names_a_folder;

impl Staging {
    pub(super) fn is_side_file(&self, path: &Path) -> bool {
        path != self.output
            && path.extension().is_some_and(|end| {
                end.eq_ignore_ascii_case("pcf") || end.eq_ignore_ascii_case("row")
            })
    }

    /// Whether `file` is a side file that is there already, to the byte.
    pub(super) fn is_in_place(&self, file: &Staged) -> bool {
        self.is_side_file(&file.path) && have_same_content(&file.temporary.0, &file.path)
    }

    /// Refuses now, and not an hour from now, the side files that a writer has copied up front.
    pub(crate) fn check_side_files(&self) -> Result<()> {
        lock(&self.staged)
            .iter()
            .filter(|file| self.is_side_file(&file.path) && !self.is_in_place(file))
            .try_for_each(|file| self.check_replaceable(&file.path))
    }

    pub(super) fn refuse_input(&self, path: &Path) -> Result<()> {
        if self.inputs.touches(path) {
            let error =
                Error::usage("writing here would replace an input, which even --force never does");
            return Err(error.in_file(path.display()).with_hint("give the output another name"));
        }
        Ok(())
    }

    pub(crate) fn check_replaceable(&self, path: &Path) -> Result<()> {
        let refuse = |cause, hint| Err(Error::input(cause).in_file(path.display()).with_hint(hint));
        let is_empty_folder =
            || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        if !resolved(path).exists() || names_a_folder(path) && is_empty_folder() {
            return Ok(());
        }
        self.refuse_input(path)?;
        match (names_a_folder(path), path.is_dir()) {
            (false, true) => refuse("is a folder", "a name that ends in / gives a Parquet dataset"),
            (true, false) => refuse("is a file, not a folder", "give the dataset another name"),
            (true, true) if !holds_only_a_dataset(path) => refuse(
                "holds more than a dataset, and is never replaced",
                "give the dataset a folder of its own",
            ),
            _ if !self.force => refuse("exists already", "-f or --force replaces it"),
            _ => Ok(()),
        }
    }
}

fn have_same_content(one: &Path, other: &Path) -> bool {
    let size = |path| fs::metadata(path).map(|found| found.len()).ok();
    size(one) == size(other)
        && fs::read(one).is_ok_and(|bytes| fs::read(other).is_ok_and(|same| same == bytes))
}

fn holds_only_a_dataset(folder: &Path) -> bool {
    let named = |path: &Path, start: &str| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start))
    };
    let is_partition = |path: &Path| {
        named(path, "kind=") && path.is_dir() && entries(path).all(|part| named(&part, "part-"))
    };
    let is_marker = |path: &Path| {
        ["_SUCCESS", "_metadata", "_common_metadata"].iter().any(|name| path.ends_with(name))
    };
    entries(folder).all(|path| is_partition(&path) || is_marker(&path) && path.is_file())
}
