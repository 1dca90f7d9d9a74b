//! Cuts a `.prv` into jobs, and keeps the count of lines that errors and warnings need.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use memchr::{memchr, memchr_iter};
use tracecvt_flow::{Chunk, ChunkEnd, Chunks, ReadOptions, Source, lock, without_bom};
use tracecvt_model::{
    Batch, CallStyle, Contents, Error, ErrorKind, Fact, Family, Gate, Job, Kind, Reader, Result,
    Trace, Turn, Warnings,
};

use super::{
    SideFiles, TextDigest,
    digest::normalised,
    header::parse_header,
    lines::{LineParser, without_carriage_returns},
    scan::scan,
};

const LOCATIONS_PER_BATCH: usize = 16 << 10;

/// Reads one trace: its settings and threads, then its lines.
pub struct PrvReader {
    shared: Arc<Shared>,
    chunks: Chunks,
    /// The rest of the chunk that held the header.
    first_chunk: Option<Chunk>,
    gate: Gate,
    /// Set until the first job takes them.
    warnings: Option<Warnings>,
    threads_listed: usize,
    digest: Option<Arc<Mutex<TextDigest>>>,
}

struct Shared {
    trace: Arc<Trace>,
    lenient: bool,
    lines_read: Mutex<u64>,
}

impl PrvReader {
    /// Reads the header and the side files.
    pub fn open(
        source: Source,
        side_files: &SideFiles,
        call_styles: &BTreeMap<i64, CallStyle>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let name = source.name().to_owned();
        let mut chunks = source.into_chunks(options.chunk_bytes)?;
        let mut line = 1;
        let header = find_header(&mut chunks, &mut line)
            .and_then(|(header, rest)| Ok((parse_header(&header)?, header, rest)));
        let (mut trace, header, rest) =
            header.map_err(|error| error.in_file(&name).at_line(line))?;
        trace.source = name;
        trace.call_styles = call_styles.clone();
        let mut warnings = Warnings::default();
        side_files.load(&mut trace, header, &mut warnings)?;
        let shared = Shared {
            trace: Arc::new(trace),
            lenient: options.lenient,
            lines_read: Mutex::new(line),
        };
        Ok(PrvReader {
            shared: Arc::new(shared),
            chunks,
            first_chunk: Some(rest),
            gate: Gate::default(),
            warnings: Some(warnings),
            threads_listed: 0,
            digest: None,
        })
    }

    /// Hashes the text as it is read. Ask before the first job.
    pub fn digest(&mut self) -> Arc<Mutex<TextDigest>> {
        let mut digest = TextDigest::default();
        digest.update(
            self.shared.trace.originals.as_ref().map_or(&[], |originals| &originals.header),
        );
        digest.update(b"\n");
        Arc::clone(self.digest.insert(Arc::new(Mutex::new(digest))))
    }
}

/// The first line that is not blank, and the rest of its chunk. `line` ends up as its number.
fn find_header(chunks: &mut Chunks, line: &mut u64) -> Result<(Vec<u8>, Chunk)> {
    for pending in chunks {
        let mut chunk = pending.load();
        if chunk.offset == 0 {
            chunk.advance(chunk.text().len() - without_bom(chunk.text()).len());
        }
        while let Some(newline) = memchr(b'\n', chunk.text()) {
            let text = without_carriage_returns(&chunk.text()[..newline]).to_vec();
            chunk.advance(newline + 1);
            if !text.trim_ascii().is_empty() {
                return Ok((text, chunk));
            }
            *line += 1;
        }
        match std::mem::replace(&mut chunk.end, ChunkEnd::Clean) {
            ChunkEnd::LineTooLong => return Err(ChunkEnd::line_too_long()),
            ChunkEnd::Broken(error) => return Err(error),
            _ if chunk.text().trim_ascii().is_empty() => {}
            end => {
                let text = without_carriage_returns(chunk.text()).to_vec();
                chunk.advance(chunk.text().len());
                chunk.end = end;
                return Ok((text, chunk));
            }
        }
    }
    Err(Error::input("the file is empty, and so has no `#Paraver` header"))
}

impl Reader for PrvReader {
    fn contents(&self) -> Contents {
        Contents {
            traces: vec![Arc::clone(&self.shared.trace)],
            traces_only: true,
            ..Contents::of(Family::Paraver)
        }
    }

    fn next_job(&mut self) -> Result<Option<Job>> {
        let shared = Arc::clone(&self.shared);
        if self.warnings.is_some() || self.threads_listed < shared.trace.topology.thread_count() {
            let (warnings, first) = (self.warnings.take().unwrap_or_default(), self.threads_listed);
            self.threads_listed += LOCATIONS_PER_BATCH;
            return Ok(Some(Box::new(move |batch| {
                batch.warnings = warnings;
                describe(&shared.trace, first, batch);
                Ok(())
            })));
        }
        let load: Box<dyn FnOnce() -> Chunk + Send> = match self.first_chunk.take() {
            Some(chunk) => Box::new(|| chunk),
            None => match self.chunks.next() {
                Some(pending) => Box::new(|| pending.load()),
                None => return Ok(None),
            },
        };
        let (turn, digest) = (self.gate.turn(), self.digest.clone());
        Ok(Some(Box::new(move |batch| shared.read(load(), turn, digest.as_deref(), batch))))
    }
}

/// The `location` rows from thread `first` on, and with the first of them the settings.
fn describe(trace: &Arc<Trace>, first: usize, batch: &mut Batch) {
    batch.trace = Some(Arc::clone(trace));
    let row = |kind, name| Fact { source: Some(&trace.source), ..Fact::new(kind, name) };
    if first == 0 {
        let duration = trace.duration_ns.to_string();
        batch.facts.push(&Fact {
            text: Some(&duration),
            value: Some(trace.duration_ns),
            ..row(Kind::Setting, "duration_ns")
        });
        batch.facts.push(&Fact { text: Some(&trace.date), ..row(Kind::Setting, "start_time") });
    }
    for place in trace.topology.threads_from(first).take(LOCATIONS_PER_BATCH) {
        batch.facts.push(&Fact {
            name: &trace.thread_name(place),
            app: Some(place.app),
            rank: Some(place.rank),
            thread: Some(place.thread),
            host: trace.host(place.app, place.rank),
            ..row(Kind::Location, "")
        });
    }
}

impl Shared {
    fn read(
        &self,
        mut chunk: Chunk,
        turn: Turn,
        digest: Option<&Mutex<TextDigest>>,
        batch: &mut Batch,
    ) -> Result<()> {
        batch.trace = Some(Arc::clone(&self.trace));
        let end = std::mem::replace(&mut chunk.end, ChunkEnd::Clean);
        let (text, offset, name) = (chunk.text(), chunk.offset as i64, &self.trace.source);
        let mut parser = LineParser::new(&self.trace, batch);
        let (lines, whole_len) = scan(chunk.padded(), text.len(), offset, &mut parser);
        let (tail, tail_offset) = (&text[whole_len..], offset + whole_len as i64);
        match &end {
            _ if tail.is_empty() => {}
            ChunkEnd::Broken(error) => {
                parser.reject(without_carriage_returns(tail), tail_offset, error.to_string())
            }
            _ => parser.line(tail, tail_offset),
        }
        let (unreadable, first_unreadable) = (parser.unreadable, parser.first_unreadable);

        let hashed = digest.map(|digest| (digest, normalised(text)));
        let lines_before = turn.run(|| {
            if let Some((digest, text)) = hashed {
                lock(digest).update_normalised(&text);
            }
            let mut read = lock(&self.lines_read);
            *read += lines;
            *read - lines
        });
        let line_at = |at: i64| {
            lines_before + 1 + memchr_iter(b'\n', &text[..(at - offset) as usize]).count() as u64
        };

        if let Some((at, cause)) = first_unreadable {
            if !self.lenient {
                let hint =
                    "--lenient keeps what is unreadable as `raw` rows, and converts the rest";
                return Err(Error::input(cause).in_file(name).at_line(line_at(at)).with_hint(hint));
            }
            let first = || format!("{name}:{} ({cause})", line_at(at));
            batch.warnings.count_at("unreadable lines, kept as `raw` rows", unreadable, first);
        }
        for oddity in batch.oddities() {
            batch.warnings.count_at(oddity.what, oddity.count, || {
                format!("{name}:{}", line_at(oddity.first_offset))
            });
        }
        self.judge_end(end, lines_before + lines + 1, tail.is_empty(), &mut batch.warnings)
    }

    fn judge_end(
        &self,
        end: ChunkEnd,
        line: u64,
        in_header: bool,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let name = &self.trace.source;
        match end {
            ChunkEnd::Clean => {}
            ChunkEnd::NoNewline => {
                let line = line - u64::from(in_header);
                warnings.note(format!("{name}:{line}: the last line has no newline; if the run was killed, its last number may be cut short"));
            }
            ChunkEnd::LineTooLong => {
                return Err(ChunkEnd::line_too_long().in_file(name).at_line(line));
            }
            ChunkEnd::Broken(error) if error.kind() != ErrorKind::Input => {
                return Err(error.in_file(name).at_line(line));
            }
            ChunkEnd::Broken(error) if self.lenient => {
                warnings.note(format!(
                    "{}; what came before is kept",
                    error.in_file(name).at_line(line)
                ));
            }
            ChunkEnd::Broken(error) => {
                return Err(error
                    .in_file(name)
                    .at_line(line)
                    .with_hint("--lenient converts the part that is readable"));
            }
        }
        Ok(())
    }
}
