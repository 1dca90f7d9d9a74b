//! The table of formats: their names, and the crate that writes each.

use std::path::Path;

use tracecvt_flow::Target;
use tracecvt_model::{Error, Result, Writer};
use tracecvt_perfetto::Encoding;

/// What can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// A `.prv` trace, or a `.pcf` alone.
    Paraver,
    /// A job or MPI debug log.
    MpiLog,
    /// A catalogue or dump of MPI_T performance variables.
    Pvar,
    /// The table, as a file or a dataset.
    Parquet,
}

impl InputFormat {
    /// Every format.
    pub const ALL: &[InputFormat] =
        &[InputFormat::Paraver, InputFormat::MpiLog, InputFormat::Pvar, InputFormat::Parquet];

    /// The word that `--from` takes.
    pub fn name(self) -> &'static str {
        match self {
            InputFormat::Paraver => "paraver",
            InputFormat::MpiLog => "mpilog",
            InputFormat::Pvar => "pvar",
            InputFormat::Parquet => "parquet",
        }
    }
}

/// What can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputFormat {
    /// The table; as a dataset if the output's name ends in `/`.
    Parquet,
    /// Chrome trace JSON.
    Json,
    /// Chrome trace JSON in gzip.
    JsonGzip,
    /// Perfetto's protobuf.
    Pftrace,
    /// A Paraver trace with its side files.
    Prv,
    /// A Paraver trace in gzip, with its side files.
    PrvGzip,
    /// Paraver labels alone.
    Pcf,
}

impl OutputFormat {
    /// Every format.
    pub const ALL: &[OutputFormat] = {
        use OutputFormat::*;
        &[Parquet, Json, JsonGzip, Pftrace, Prv, PrvGzip, Pcf]
    };

    /// The extension, which is also the word that `--to` takes.
    pub fn name(self) -> &'static str {
        match self {
            OutputFormat::Parquet => "parquet",
            OutputFormat::Json => "json",
            OutputFormat::JsonGzip => "json.gz",
            OutputFormat::Pftrace => "pftrace",
            OutputFormat::Prv => "prv",
            OutputFormat::PrvGzip => "prv.gz",
            OutputFormat::Pcf => "pcf",
        }
    }

    pub(crate) fn create(
        self,
        target: &Target,
        split_every: Option<i64>,
    ) -> Result<Box<dyn Writer>> {
        match self {
            OutputFormat::Parquet if names_a_folder(&target.path) => {
                tracecvt_parquet::create_dataset(target)
            }
            OutputFormat::Parquet => tracecvt_parquet::create(target),
            OutputFormat::Json => tracecvt_perfetto::create(target, Encoding::Json, split_every),
            OutputFormat::JsonGzip => {
                tracecvt_perfetto::create(target, Encoding::JsonGzip, split_every)
            }
            OutputFormat::Pftrace => {
                tracecvt_perfetto::create(target, Encoding::Protobuf, split_every)
            }
            OutputFormat::Prv => tracecvt_paraver::create_prv(target, false),
            OutputFormat::PrvGzip => tracecvt_paraver::create_prv(target, true),
            OutputFormat::Pcf => tracecvt_paraver::create_pcf(target),
        }
    }

    /// The format that reads what this one writes.
    pub(crate) fn read_as(self) -> Option<InputFormat> {
        match self {
            OutputFormat::Parquet => Some(InputFormat::Parquet),
            OutputFormat::Prv | OutputFormat::PrvGzip | OutputFormat::Pcf => {
                Some(InputFormat::Paraver)
            }
            OutputFormat::Json | OutputFormat::JsonGzip | OutputFormat::Pftrace => None,
        }
    }

    pub(crate) fn is_perfetto(self) -> bool {
        matches!(self, OutputFormat::Json | OutputFormat::JsonGzip | OutputFormat::Pftrace)
    }

    /// The format that was `named`, in gzip if the path says so; else the one that the path tells.
    pub(crate) fn of_output(path: &Path, named: Option<OutputFormat>) -> Result<OutputFormat> {
        let name = path.to_string_lossy().to_lowercase();
        match named {
            None | Some(OutputFormat::Parquet) if names_a_folder(path) => Ok(OutputFormat::Parquet),
            Some(_) if names_a_folder(path) => {
                Err(Error::usage("only Parquet is written as a folder").in_file(path.display()))
            }
            Some(OutputFormat::Json) if name.ends_with(".gz") => Ok(OutputFormat::JsonGzip),
            Some(OutputFormat::Prv) if name.ends_with(".gz") => Ok(OutputFormat::PrvGzip),
            Some(format) => {
                match [".gz", ".zst", ".bz2", ".xz"].iter().find(|end| name.ends_with(*end)) {
                    Some(end) if !format.name().ends_with(end) => {
                        let cause = format!(
                            "the name ends in {end}, but {} is not written that way",
                            format.name()
                        );
                        Err(Error::usage(cause)
                            .in_file(path.display())
                            .with_hint("write to `-`, and pipe that into the compressor"))
                    }
                    _ => Ok(format),
                }
            }
            None if name == "-" => {
                Err(Error::usage("standard output needs a format").with_hint("name it with --to"))
            }
            None => {
                let mut formats = OutputFormat::ALL.iter().copied();
                formats
                    .find(|format| name.ends_with(&format!(".{}", format.name())))
                    .ok_or_else(|| unknown_extension(path, &name))
            }
        }
    }
}

pub(crate) fn names_a_folder(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn unknown_extension(path: &Path, name: &str) -> Error {
    let extensions = || OutputFormat::ALL.iter().map(|format| format.name());
    let listed = format!(
        "an output ends in .{} or /, or --to names its format",
        Vec::from_iter(extensions()).join(", .")
    );
    let typed = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let nearest = match typed {
        "pq" | "parq" => Some("parquet"),
        "perfetto" | "perfetto-trace" | "pb" => Some("pftrace"),
        _ => {
            extensions().find(|known| strsim::damerau_levenshtein(typed, known) <= known.len() / 3)
        }
    };
    let (cause, hint) = match nearest {
        _ if path.is_file() => (
            "the output is missing: this last argument is an existing file of no output format",
            listed,
        ),
        Some(known) => (
            "the output's extension is unknown",
            format!("did you mean {}?", path.with_extension(known).display()),
        ),
        None => ("the output's name tells no format", listed),
    };
    Error::usage(cause).in_file(path.display()).with_hint(hint)
}
