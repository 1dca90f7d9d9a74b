//! One conversion, from the first check to the final rename.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tracecvt_flow::{Progress, Source, Target};
use tracecvt_model::{Error, Result};

use crate::{
    Options, OutputFormat, Replace,
    inputs::Inputs,
    recognise::recognise,
    run::run,
    staging::{Staging, folder_of},
    verify,
};

/// What a conversion did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The rows that went to the writer.
    pub rows: u64,
    /// The stored bytes that were read.
    pub input_bytes: u64,
    /// The bytes of all outputs.
    pub output_bytes: u64,
    /// The outputs, side files first.
    pub outputs: Vec<PathBuf>,
    /// What the user should know, one printable line each.
    pub warnings: Vec<String>,
}

/// Converts `inputs` into `output`. If it fails, no output is left, and older ones are untouched.
pub fn convert(
    inputs: &[impl AsRef<Path>],
    output: impl AsRef<Path>,
    options: &Options,
) -> Result<Converted> {
    let (paths, output) = (owned_paths(inputs), output.as_ref());
    let format = OutputFormat::of_output(output, options.to)?;
    if options.split_every.is_some_and(|ns| ns <= 0 || !format.is_perfetto()) {
        return Err(Error::usage(
            "--split-every takes a time above 0, and a .pftrace, .json or .json.gz output",
        ));
    }
    options.thread_pool()?.install(|| convert_to(format, &paths, output, options))
}

pub(crate) fn owned_paths(paths: &[impl AsRef<Path>]) -> Vec<PathBuf> {
    paths.iter().map(|path| path.as_ref().to_owned()).collect()
}

fn convert_to(
    format: OutputFormat,
    paths: &[PathBuf],
    output: &Path,
    options: &Options,
) -> Result<Converted> {
    let reading = options.reading(folder_of(output).as_deref())?;
    let mut inputs = Inputs::open(paths, options, &reading)?;
    let staging = Arc::new(Staging::new(
        output,
        options.replace != Replace::Never,
        std::mem::take(&mut inputs.protected),
    )?);
    if options.replace != Replace::Always && is_like_an_input(output, format, &inputs) {
        let cause =
            "the output seems to be missing: this last argument exists, and has an input's format";
        let hint = "add the output's name; to replace this file, give it as `-f -o FILE`";
        return Err(Error::usage(cause).in_file(output.display()).with_hint(hint));
    }
    if options.split_every.is_none() && !staging.is_stream() {
        staging.check_replaceable(output)?;
    }
    if options.verify {
        verify::check_request(&inputs, format, &staging, options)?;
    }
    let target = Target {
        path: output.to_owned(),
        outputs: Arc::clone(&staging) as _,
        contents: inputs.contents(),
        selection: options.selection.clone(),
        temp_dir: reading.temp_dir.clone(),
    };
    let writer = format.create(&target, options.split_every)?;
    let mut outcome = run(&mut inputs, &*writer, options, &reading.temp_dir)?;
    let finished = writer.finish().map_err(|error| match &outcome.nothing_selected {
        Some(message) => error.with_hint(message),
        None => error,
    });
    outcome.warnings.merge(finished?);
    if options.verify {
        verify::compare(&staging, &target, &inputs.digests[0], &reading)?;
    }
    let committed = staging.commit()?;
    if matches!(format, OutputFormat::Prv | OutputFormat::PrvGzip) && !target.is_stdout() {
        let tracecvt_paraver::SideFiles { pcf, row } = tracecvt_paraver::SideFiles::beside(output);
        for stale in pcf.into_iter().chain(row).filter(|path| !committed.paths.contains(path)) {
            outcome.warnings.note(format!(
                "{} is not from this run, and Paraver will use it with the new trace",
                stale.display()
            ));
        }
    }
    Ok(Converted {
        rows: outcome.rows,
        input_bytes: options.progress.bytes(),
        output_bytes: committed.bytes,
        outputs: committed.paths,
        warnings: outcome.warnings.lines(),
    })
}

/// Whether the output may be the last file of a glob, with the real output forgotten.
fn is_like_an_input(output: &Path, format: OutputFormat, inputs: &Inputs) -> bool {
    let content =
        || recognise(&mut Source::open(output, &Progress::default()).ok()?, None).ok()?.format();
    output.is_file()
        && format.read_as().into_iter().chain(content()).any(|format| inputs.has_format(format))
}
