//! Reads the table back from a Parquet file or a dataset.
//!
//! A table that is still as tracecvt wrote it is read by its footer ([`own`]). Any other is
//! surveyed first, to rebuild what the footer would say ([`foreign`]). Both decode a few pages of
//! a row group at a time ([`group`]) into a [`frame`], whose rows then fill a batch.

mod cells;
mod extent;
mod folder;
mod foreign;
mod frame;
mod group;
mod guard;
mod own;
mod page_header;
mod pages;
mod part;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use folder::is_dataset;
use tracecvt_flow::{Progress, ReadOptions, Source};
use tracecvt_model::{
    Batch, CallStyle, Columns, Contents, Error, Job, Originals, Reader, Result, Selection, Trace,
    Warnings,
};

use self::{guard::damaged, own::OwnReader, part::Part};
use crate::footer::{Piece, ROWS_KEY, RowsInfo, StoredTrace, TRACES_KEY};

/// Parses a trace's header and side files, given its source's name.
pub type DescribeTrace = fn(&str, Originals) -> Result<Trace>;

/// Reads a table, whether tracecvt wrote it or another program did.
pub struct ParquetReader {
    rows: Box<dyn Reader>,
    /// Set until the first job takes them.
    warnings: Option<Warnings>,
}

impl ParquetReader {
    /// Opens one file. A table that others have written is read through once, in parallel.
    pub fn open(
        source: Source,
        describe: DescribeTrace,
        call_styles: &BTreeMap<i64, CallStyle>,
        options: &ReadOptions,
    ) -> Result<ParquetReader> {
        let progress = source.progress().clone();
        let part = Part::of_source(source, &options.temp_dir)?;
        let table =
            Table { name: part.name.clone(), folder: None, parts: vec![Arc::new(part)], progress };
        table.into_reader(describe, call_styles, options)
    }

    /// Opens all parts of a dataset as one table.
    pub fn open_dataset(
        folder: &Path,
        progress: &Progress,
        describe: DescribeTrace,
        call_styles: &BTreeMap<i64, CallStyle>,
        options: &ReadOptions,
    ) -> Result<ParquetReader> {
        let parts = folder::list_parts(folder)?
            .iter()
            .map(|path| Part::open(path).map(Arc::new))
            .collect::<Result<Vec<_>>>()?;
        if parts.is_empty() {
            return Err(Error::input("the folder holds no Parquet file").in_file(folder.display()));
        }
        let table = Table {
            name: folder.display().to_string(),
            folder: Some(folder.to_owned()),
            parts,
            progress: progress.clone(),
        };
        table.into_reader(describe, call_styles, options)
    }
}

impl Reader for ParquetReader {
    fn contents(&self) -> Contents {
        self.rows.contents()
    }

    fn narrow(&mut self, selection: &Selection) {
        self.rows.narrow(selection);
    }

    fn next_job(&mut self) -> Result<Option<Job>> {
        let Some(warnings) = self.warnings.take() else { return self.rows.next_job() };
        Ok(Some(Box::new(|batch| {
            batch.warnings = warnings;
            Ok(())
        })))
    }
}

/// The files that make one table.
struct Table {
    name: String,
    folder: Option<PathBuf>,
    parts: Vec<Arc<Part>>,
    progress: Progress,
}

/// What a footer says of the whole table.
struct Footer {
    /// Those that have their header; the others were rebuilt from rows.
    traces: Vec<Trace>,
    sources: Vec<String>,
    rows: RowsInfo,
    /// Set if all parts are as they were written.
    pieces: Option<Vec<Piece>>,
}

impl Table {
    fn into_reader(
        self,
        describe: DescribeTrace,
        call_styles: &BTreeMap<i64, CallStyle>,
        options: &ReadOptions,
    ) -> Result<ParquetReader> {
        let (name, mut warnings) = (self.name.clone(), Warnings::default());
        let rows = self.footer(describe, &mut warnings).and_then(
            |mut footer| -> Result<Box<dyn Reader>> {
                footer
                    .iter_mut()
                    .flat_map(|footer| &mut footer.traces)
                    .for_each(|trace| trace.call_styles.extend(call_styles));
                match footer {
                    Some(Footer { traces, sources, rows, pieces: Some(pieces) })
                        if traces.len() == sources.len() =>
                    {
                        Ok(Box::new(OwnReader::new(self, pieces, traces, &rows)?))
                    }
                    footer => Ok(Box::new(foreign::open(
                        self,
                        footer,
                        call_styles,
                        options,
                        &mut warnings,
                    )?)),
                }
            },
        );
        Ok(ParquetReader {
            rows: rows.map_err(|error| error.in_file(name))?,
            warnings: Some(warnings),
        })
    }

    fn footer(&self, describe: DescribeTrace, warnings: &mut Warnings) -> Result<Option<Footer>> {
        let mut described = self.parts.iter().filter(|part| part.key(TRACES_KEY).is_some());
        let Some(part) = described.next() else {
            if self.is_own_dataset() {
                warnings.note(format!(
                    "{}: the dataset's last part is missing, and others may be; the header and the labels are rebuilt from the rows that are left",
                    self.name
                ));
            }
            return Ok(None);
        };
        let differs = |other: &Arc<Part>| {
            other.seal.is_some()
                || [TRACES_KEY, ROWS_KEY].iter().any(|key| other.key(key) != part.key(key))
        };
        if described.any(differs) {
            return Err(Error::input("the folder holds the tables of several conversions")
                .with_hint("name its files as inputs"));
        }
        let (Some(stored), Some(rows)) =
            (part.json::<Vec<StoredTrace>>(TRACES_KEY)?, part.json(ROWS_KEY)?)
        else {
            return Ok(None);
        };
        let mut traces = Vec::new();
        for trace in &stored {
            let Some(originals) = trace.originals().map_err(damaged)? else { continue };
            let described = describe(&trace.source, originals)?;
            traces.push(Trace { call_styles: trace.call_styles().map_err(damaged)?, ..described });
        }
        let sources = stored.into_iter().map(|trace| trace.source).collect();
        Ok(Some(Footer { traces, sources, rows, pieces: self.pieces(part, warnings) }))
    }

    /// Whether this is the top folder of a dataset whose parts tracecvt wrote.
    fn is_own_dataset(&self) -> bool {
        let is_own = |part: &Arc<Part>| {
            part.seal.is_some()
                && Path::new(&part.name).ancestors().nth(2) == self.folder.as_deref()
        };
        self.folder.is_some() && self.parts.iter().all(is_own)
    }

    /// The layout in `described`, if the other parts are the very ones that it lists.
    fn pieces(&self, described: &Arc<Part>, warnings: &mut Warnings) -> Option<Vec<Piece>> {
        let layout = &described.seal.as_ref()?.layout;
        // One kind's folder, or one part, is not meant to hold the others.
        let is_top = |folder: &&PathBuf| Path::new(&described.name).parent() != Some(folder);
        let Some(folder) = self.folder.as_ref().filter(is_top) else {
            return (layout.parts.is_empty() && self.parts.len() == 1)
                .then(|| layout.pieces.clone());
        };
        let others = self.parts.iter().filter(|part| !Arc::ptr_eq(part, described));
        let mut found: BTreeMap<_, _> = others
            .map(|part| (&part.name, part.seal.as_ref().map(|seal| seal.footer_crc)))
            .collect();
        let mut intact = true;
        for (name, &crc) in &layout.parts {
            let path = folder.join(name).display().to_string();
            let seal = found.remove(&path);
            intact &= seal == Some(Some(crc));
            warnings.count_at(
                "parts of the dataset that are missing",
                seal.is_none().into(),
                || path,
            );
        }
        for &path in found.keys() {
            let what = "files that were added to the dataset, and are read with it";
            warnings.count_at(what, 1, || path.clone());
        }
        (intact && found.is_empty()).then(|| layout.pieces.clone())
    }

    fn columns(&self) -> Columns {
        self.parts.iter().map(|part| part.columns()).fold(Columns::default(), Columns::union)
    }

    fn meter(&self, steps: usize) -> Meter {
        let bytes = self.parts.iter().filter(|part| !part.is_spooled()).map(|part| part.size).sum();
        Meter { progress: self.progress.clone(), bytes, steps: steps as u64 }
    }
}

/// Spreads the files' size over the steps of reading them.
struct Meter {
    progress: Progress,
    bytes: u64,
    steps: u64,
}

impl Meter {
    fn step(&mut self) {
        let share = self.bytes / self.steps.max(1);
        self.progress.add(share);
        (self.bytes, self.steps) = (self.bytes - share, self.steps.saturating_sub(1));
    }
}

/// Gives a filled batch its trace, and counts what is odd in it.
fn attach(trace: Option<Arc<Trace>>, batch: &mut Batch) {
    batch.trace = trace;
    for oddity in batch.oddities() {
        match oddity.first_offset {
            offset @ 0.. => batch
                .warnings
                .count_at(oddity.what, oddity.count, || format!("source_offset {offset}")),
            _ => batch.warnings.count(oddity.what, oddity.count),
        }
    }
}
