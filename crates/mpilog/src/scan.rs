//! The work on a block that needs nothing from other blocks.

use memchr::{memchr, memchr2};
use tracecvt_demux::{Label, find_label};
use tracecvt_flow::without_bom;

use crate::{
    blocks::{Block, Boundary},
    layout::Layout,
    line::Line,
};

const ESCAPE: u8 = 0x1b;

/// How a stretch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    /// With a newline, or the blank that stands for one.
    Newline,
    /// In the middle of a line.
    Torn,
    /// With the log, which may or may not be the middle of a line.
    Log,
}

/// One line of the file or, in a collapsed log, what stands between two labels.
pub(crate) struct Stretch<'a> {
    pub(crate) offset: u64,
    /// Without the line end.
    pub(crate) bytes: &'a [u8],
    pub(crate) end: End,
    /// Whether it is part of a line that was cut for its length.
    pub(crate) overlong: bool,
    /// What it is, provided that it does not continue a torn line.
    pub(crate) alone: Option<(Option<Label<'a>>, Line<'a>)>,
}

/// Splits a block, cleans the parts in place, and recognises those that stand alone.
pub(crate) fn scan<'a>(block: &'a mut Block, layout: &Layout) -> Vec<Stretch<'a>> {
    let noisy = memchr2(ESCAPE, 0, &block.bytes).is_some();
    let (mut offset, mut overlong) = (block.offset, block.continues);
    let mut rest = &mut block.bytes[..];
    if offset == 0 {
        let bom = rest.len() - without_bom(rest).len();
        (offset, rest) = (bom as u64, &mut rest[bom..]);
    }
    let mut stretches = Vec::with_capacity(rest.len() / 64);
    while !rest.is_empty() {
        let len = if layout.collapsed { until_label(rest) } else { until_newline(rest) };
        let (raw, after) = std::mem::take(&mut rest).split_at_mut(len);
        let kept = if noisy { remove_noise(raw) } else { len };
        let boundary = if after.is_empty() { block.boundary } else { Boundary::Line };
        let (bytes, end) = without_line_end(&raw[..kept], boundary, layout.collapsed);
        overlong |= boundary == Boundary::Forced;
        let stands_alone = end != End::Torn && !overlong && !layout.self_labelled;
        let alone = stands_alone.then(|| recognise(offset, bytes, layout)).flatten();
        stretches.push(Stretch { offset, bytes, end, overlong, alone });
        (offset, overlong, rest) = (offset + len as u64, false, after);
    }
    stretches
}

fn recognise<'a>(
    offset: u64,
    bytes: &'a [u8],
    layout: &Layout,
) -> Option<(Option<Label<'a>>, Line<'a>)> {
    let (label, text) = layout.labels.untorn(bytes)?;
    Some((label, Line::new(offset, label, str::from_utf8(text).ok()?, false)))
}

fn until_newline(text: &[u8]) -> usize {
    memchr(b'\n', text).map_or(text.len(), |at| at + 1)
}

fn until_label(text: &[u8]) -> usize {
    match find_label(text) {
        Some((_, own)) if own.start == 0 => {
            find_label(&text[own.end..]).map_or(text.len(), |(_, next)| own.end + next.start)
        }
        first => first.map_or(text.len(), |(_, place)| place.start),
    }
}

fn without_line_end(raw: &[u8], boundary: Boundary, collapsed: bool) -> (&[u8], End) {
    let mut text = raw;
    let mut ended = false;
    if !collapsed || boundary == Boundary::End {
        if let Some(line) = text.strip_suffix(b"\n") {
            // An editor may have added the newline of a collapsed log.
            (text, ended) = (line, !collapsed);
        }
        while let Some(line) = text.strip_suffix(b"\r") {
            text = line;
        }
    }
    if collapsed && text.last().is_some_and(u8::is_ascii_whitespace) {
        (text, ended) = (text.trim_ascii_end(), true);
    }
    let unended = if boundary == Boundary::End { End::Log } else { End::Torn };
    (text, if ended { End::Newline } else { unended })
}

/// Moves all but NUL bytes and terminal control sequences to the front, and returns its length.
pub(crate) fn remove_noise(text: &mut [u8]) -> usize {
    let (mut kept, mut next) = (0, 0);
    while next < text.len() {
        let clean = memchr2(ESCAPE, 0, &text[next..]).unwrap_or(text.len() - next);
        text.copy_within(next..next + clean, kept);
        (kept, next) = (kept + clean, next + clean);
        next += control_sequence_len(&text[next..]).unwrap_or(1);
    }
    kept
}

fn control_sequence_len(text: &[u8]) -> Option<usize> {
    let parameters = text.strip_prefix(&[ESCAPE, b'['])?;
    let len = parameters.iter().position(|byte| !(b'0'..=b'?').contains(byte))?;
    parameters[len].is_ascii_alphabetic().then_some(len + 3)
}
