//! From the paths that the user gave to a reader for each.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rayon::prelude::*;
use tracecvt_analysis::InputFile;
use tracecvt_flow::{Compression, ReadOptions, Source};
use tracecvt_model::{Column, Contents, Error, Reader, Result, Warnings};
use tracecvt_mpilog::LogReader;
use tracecvt_paraver::{PcfReader, PrvReader, SideFiles, TextDigest, describe_trace};
use tracecvt_parquet::ParquetReader;
use tracecvt_pvar::PvarReader;

use crate::{
    InputFormat, Options,
    folders::{files_beside_dataset, files_in},
    foreign::Foreign,
    recognise::{Content, recognise},
    staging::FileIds,
};

/// The opened inputs of a run.
#[derive(Default)]
pub(crate) struct Inputs {
    pub(crate) readers: Vec<Box<dyn Reader>>,
    pub(crate) files: Vec<InputFile>,
    /// Every file that is read, side files too.
    pub(crate) protected: FileIds,
    /// One per `.prv`, if the run is to be verified.
    pub(crate) digests: Vec<Arc<Mutex<TextDigest>>>,
    pub(crate) warnings: Warnings,
}

struct Candidate {
    path: PathBuf,
    /// The folder that it was found in, if the user did not name it.
    folder: Option<PathBuf>,
}

/// What a path turned out to be.
enum Found {
    Dataset(PathBuf),
    File(Source, Content),
}

impl Found {
    fn holds(&self, wanted: Content) -> bool {
        matches!(self, Found::File(_, content) if *content == wanted)
    }
}

fn is_dataset(path: &Path) -> bool {
    path.is_dir() && tracecvt_parquet::is_dataset(path)
}

impl Inputs {
    pub(crate) fn open(
        paths: &[PathBuf],
        options: &Options,
        reading: &ReadOptions,
    ) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        let candidates = inputs.list(paths)?;
        let found = inputs.recognise_all(candidates, options)?;
        let traces = found.iter().filter(|found| found.holds(Content::Trace)).count();
        if traces != 1 && (options.pcf.is_some() || options.row.is_some()) {
            return Err(Error::usage(format!(
                "--pcf and --row go with one .prv, and the inputs have {traces}"
            )));
        }
        inputs.open_readers(found, options, reading)?;
        if inputs.readers.is_empty() {
            let Some(folder) = paths.first() else { return Err(Error::usage("there is no input")) };
            let cause = "is a directory that holds no trace, log, pvar dump or table";
            let error = Error::input(cause).in_file(folder.display());
            return Err(match inputs.warnings.lines().join("; ") {
                left_out if left_out.is_empty() => error,
                left_out => error.with_hint(left_out),
            });
        }
        inputs.warn_of_twins();
        options.progress.set_total(
            inputs.files.iter().map(|file| file.bytes).sum::<Option<u64>>().unwrap_or(0),
        );
        Ok(inputs)
    }

    pub(crate) fn contents(&self) -> Contents {
        let each = self.readers.iter().map(|reader| reader.contents());
        let mut contents =
            each.reduce(Contents::followed_by).expect("`open` refuses an empty list");
        if self.files.len() > 1 {
            contents.columns = contents.columns.with(Column::Source);
        }
        contents
    }

    pub(crate) fn has_format(&self, format: InputFormat) -> bool {
        self.files.iter().any(|file| file.format == format.name())
    }

    fn protect_once(&mut self, path: &Path) -> Result<()> {
        if self.protected.insert(path) {
            return Ok(());
        }
        Err(Error::usage("is given twice, and its rows would count double").in_file(path.display()))
    }

    /// A folder or a glob easily holds a trace and also its `.prv.gz` or its table.
    fn warn_of_twins(&mut self) {
        let traces = self.contents().traces;
        let mut seen = HashMap::new();
        for trace in &traces {
            let Some(originals) = &trace.originals else { continue };
            if let Some(earlier) = seen.insert(&originals.header, &trace.source) {
                let what =
                    "traces with the header of an earlier input, whose rows may count double";
                self.warnings.count_at(what, 1, || format!("{} (like {earlier})", trace.source));
            }
        }
    }

    /// The datasets and files among `paths`, and the files in other folders. Side files go with
    /// their trace.
    fn list(&mut self, paths: &[PathBuf]) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for path in paths {
            if path.is_dir() && !is_dataset(path) {
                let files = files_in(path, &mut self.warnings)?;
                candidates.extend(
                    files
                        .into_iter()
                        .map(|file| Candidate { path: file, folder: Some(path.clone()) }),
                );
            } else {
                candidates.push(Candidate { path: path.clone(), folder: None });
            }
        }
        let mut side_files = FileIds::default();
        for Candidate { path, .. } in &candidates {
            self.protect_once(path)?;
            if path
                .file_name()
                .is_some_and(|name| name.to_string_lossy().to_lowercase().contains(".prv"))
            {
                let SideFiles { pcf, row } = SideFiles::beside(path);
                side_files.extend(pcf.iter().chain(&row));
            }
        }
        candidates.retain(|candidate| !side_files.contains(&candidate.path));
        Ok(candidates)
    }

    fn recognise_all(
        &mut self,
        candidates: Vec<Candidate>,
        options: &Options,
    ) -> Result<Vec<Found>> {
        let look = |Candidate { path, .. }: &Candidate| {
            if path.is_dir() {
                return Ok(Found::Dataset(path.clone()));
            }
            let mut source = Source::open(path, &options.progress)?;
            recognise(&mut source, options.from).map(|content| Found::File(source, content))
        };
        let looked: Vec<Result<_>> = candidates.par_iter().map(look).collect();
        let has = |wanted| looked.iter().flatten().any(|found| found.holds(wanted));
        let (has_log, has_pvars) = (has(Content::Log), has(Content::Pvar));
        let mut kept = Vec::new();
        for (candidate, looked) in candidates.iter().zip(looked) {
            let (source, content) = match looked? {
                Found::File(source, content) => (source, content),
                dataset => {
                    kept.push(dataset);
                    continue;
                }
            };
            let is_rank_dump = has_pvars && source.name().ends_with(".prof");
            match content {
                _ if content.format().is_some() => kept.push(Found::File(source, content)),
                Content::Empty if is_rank_dump => kept.push(Found::File(source, Content::Pvar)),
                Content::OtherText | Content::Empty if has_log && !is_rank_dump => {
                    kept.push(Found::File(source, Content::Log))
                }
                Content::Foreign(Foreign { what, .. })
                    if candidate.folder.is_some()
                        && !is_rank_dump
                        && !source.name().to_lowercase().contains(".prv") =>
                {
                    let left_out = "files in a folder that tracecvt does not read, and left out";
                    self.warnings.count_at(left_out, 1, || format!("{} ({what})", source.name()));
                }
                // A trace that cannot be read is never passed over.
                Content::Foreign(_) => return Err(content.unreadable().in_file(source.name())),
                _ if candidate.folder.is_some() && !is_rank_dump => {
                    let what = "files in a folder that are of no known format, and were left out";
                    self.warnings.count_at(what, 1, || source.name().to_owned());
                }
                _ => return Err(content.unreadable().in_file(source.name())),
            }
        }
        Ok(kept)
    }

    /// Logs share one reader, and so do pvar dumps: their files complete each other.
    fn open_readers(
        &mut self,
        found: Vec<Found>,
        options: &Options,
        reading: &ReadOptions,
    ) -> Result<()> {
        let (mut logs, mut pvars) = (Vec::new(), Vec::new());
        for found in found {
            let (source, content) = match found {
                Found::File(source, content) => (source, content),
                Found::Dataset(folder) => {
                    self.open_dataset(&folder, options, reading)?;
                    continue;
                }
            };
            self.files.push(describe(&source, content));
            match content {
                Content::Trace => self.open_trace(source, options, reading)?,
                Content::Labels => self.readers.push(Box::new(PcfReader::open(source)?)),
                Content::Parquet => {
                    self.readers.push(Box::new(ParquetReader::open(
                        source,
                        describe_trace,
                        &options.call_styles,
                        reading,
                    )?));
                }
                Content::Pvar => pvars.push(source),
                _ => logs.push(source),
            }
        }
        if !logs.is_empty() {
            self.readers.push(Box::new(LogReader::new(logs, reading)?));
        }
        if !pvars.is_empty() {
            self.readers.push(Box::new(PvarReader::new(pvars, reading)?));
        }
        Ok(())
    }

    fn open_dataset(
        &mut self,
        folder: &Path,
        options: &Options,
        reading: &ReadOptions,
    ) -> Result<()> {
        files_beside_dataset(folder, &mut self.warnings)?;
        let name = folder.display().to_string();
        self.files.push(InputFile { name, format: "parquet", compression: None, bytes: None });
        self.readers.push(Box::new(ParquetReader::open_dataset(
            folder,
            &options.progress,
            describe_trace,
            &options.call_styles,
            reading,
        )?));
        Ok(())
    }

    fn open_trace(
        &mut self,
        source: Source,
        options: &Options,
        reading: &ReadOptions,
    ) -> Result<()> {
        // A name is text, and a path need not be.
        let beside = SideFiles::beside(source.path().unwrap_or(Path::new(source.name())));
        let named = [&options.pcf, &options.row].into_iter().flatten();
        if source.name() == "standard input" {
            if named.clone().any(|path| path == Path::new("-")) {
                return Err(Error::usage(
                    "standard input cannot be both the trace and a side file",
                ));
            }
            // It may be a redirected file.
            let SideFiles { pcf, row } = SideFiles::beside(Path::new("/dev/stdin"));
            self.protected.extend(pcf.iter().chain(&row));
        }
        let side_files = SideFiles {
            pcf: options.pcf.clone().or(beside.pcf.clone()),
            row: options.row.clone().or(beside.row.clone()),
        };
        self.protected.extend(beside.pcf.iter().chain(&beside.row).chain(named));
        let mut reader = PrvReader::open(source, &side_files, &options.call_styles, reading)?;
        if options.verify {
            self.digests.push(reader.digest());
        }
        self.readers.push(Box::new(reader));
        Ok(())
    }
}

fn describe(source: &Source, content: Content) -> InputFile {
    let compression = match source.compression() {
        Compression::None => None,
        Compression::Gzip => Some("gzip"),
        Compression::Zstd => Some("zstd"),
    };
    let format = content.format().unwrap_or(InputFormat::MpiLog).name();
    InputFile { name: source.name().to_owned(), format, compression, bytes: source.size() }
}
