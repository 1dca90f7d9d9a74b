//! Tells an input's format from its content.

use tracecvt_flow::{Source, without_bom};
use tracecvt_model::{Error, Result};

use crate::{
    InputFormat,
    foreign::{Foreign, identify},
};

/// Nearly all files show their format at once, and there may be ten thousand of them.
const SHORT_HEAD: usize = 16 << 10;
const LONG_HEAD: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Parquet,
    Trace,
    Labels,
    Pvar,
    Log,
    /// Nothing marks it, but beside a log it is one too.
    OtherText,
    Empty,
    Binary,
    Foreign(Foreign),
}

type Detect = fn(&[u8]) -> bool;

// The first match wins, so the strictest signature comes first. Logs, the loosest, come last of all.
const SIGNATURES: &[(Detect, Content)] = &[
    (|head| head.starts_with(b"PAR1"), Content::Parquet),
    (tracecvt_paraver::is_prv, Content::Trace),
    (tracecvt_paraver::is_pcf, Content::Labels),
    (tracecvt_pvar::detect, Content::Pvar),
];

/// A damaged file of these names gets its own reader's error, and is never taken for a log.
const NAMES: &[(&str, Content)] = &[
    (".prv", Content::Trace),
    (".pcf", Content::Labels),
    (".parquet", Content::Parquet),
    (".prof", Content::Pvar),
];

impl Content {
    pub(crate) fn format(self) -> Option<InputFormat> {
        match self {
            Content::Parquet => Some(InputFormat::Parquet),
            Content::Trace | Content::Labels => Some(InputFormat::Paraver),
            Content::Pvar => Some(InputFormat::Pvar),
            Content::Log => Some(InputFormat::MpiLog),
            Content::OtherText | Content::Empty | Content::Binary | Content::Foreign(_) => None,
        }
    }

    /// Why an input of no format is refused.
    pub(crate) fn unreadable(self) -> Error {
        if let Content::Foreign(Foreign { what, step }) = self {
            return Error::input(format!("this is {what}")).at_line(1).with_hint(step);
        }
        if self == Content::Empty {
            return Error::input("the file is empty").at_line(1);
        }
        let what = if self == Content::Binary {
            "a binary file"
        } else {
            "text with no `#Paraver` header and no sign of MPI"
        };
        Error::input(format!(
            "this is {what}; tracecvt reads Paraver traces (.prv, .pcf), MPI job and debug logs, \
             MPI_T pvar dumps and Parquet tables, plain or in gzip or zstd"
        ))
        .at_line(1)
        .with_hint("--from mpilog reads any text as a log")
    }
}

pub(crate) fn recognise(source: &mut Source, from: Option<InputFormat>) -> Result<Content> {
    let head = source.peek(SHORT_HEAD).map_err(|error| error.at_line(1))?;
    let name = source.name().to_owned();
    if let Some(foreign) = identify(&name, &head, false) {
        return Ok(Content::Foreign(foreign));
    }
    let signed = |head: &[u8]| {
        SIGNATURES.iter().find(|(detect, _)| detect(head)).map(|&(_, content)| content)
    };
    match from {
        Some(InputFormat::Paraver) if tracecvt_paraver::is_pcf(&head) => {
            return Ok(Content::Labels);
        }
        Some(InputFormat::Paraver) => return Ok(Content::Trace),
        Some(InputFormat::Parquet) => return Ok(Content::Parquet),
        Some(InputFormat::Pvar) => return Ok(Content::Pvar),
        Some(InputFormat::MpiLog) => return Ok(Content::Log),
        None => {}
    }
    if let Some(content) = signed(&head) {
        return Ok(content);
    }
    if let Some(foreign) = identify(&name, &head, true) {
        return Ok(Content::Foreign(foreign));
    }
    let long_head = source.peek(LONG_HEAD)?;
    let lower = name.to_lowercase();
    let plain_name = lower.strip_suffix(".gz").or(lower.strip_suffix(".zst")).unwrap_or(&lower);
    let named =
        NAMES.iter().find(|(end, _)| plain_name.ends_with(end)).map(|&(_, content)| content);
    Ok(match signed(&long_head).or(named) {
        _ if without_bom(&long_head).trim_ascii().is_empty() && long_head.len() < LONG_HEAD => {
            Content::Empty
        }
        Some(content) => content,
        None if tracecvt_mpilog::detect(&long_head) => Content::Log,
        None if is_binary(&head) => Content::Binary,
        None => Content::OtherText,
    })
}

/// Logs hold the odd NUL or escape, so only a real share of control bytes counts.
fn is_binary(head: &[u8]) -> bool {
    head.iter().filter(|&&byte| byte < b' ' && !byte.is_ascii_whitespace() && byte != 0x1b).count()
        * 20
        > head.len()
}
