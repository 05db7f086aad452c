//! journal.jsonl: one JSON record a line, each ending in a checksum that runs through the whole file.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Event, History};
use crate::spec::Problem;

pub const FORMAT: u32 = 1;
const SUM_KEY: &[u8] = b",\"sum\":\"";
/// The key, eight digits, a quote, a brace and the line's end.
const SUM_LENGTH: usize = SUM_KEY.len() + 11;

#[derive(Debug, Deserialize, Serialize)]
pub struct Record {
    /// On the first line only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<u32>,
    pub at: jiff::Timestamp,
    /// Seconds that the experiment has been running, pauses left out.
    pub elapsed: f64,
    pub event: Event,
}

/// How far the file is whole.
#[derive(Clone, Copy, Default)]
struct Position {
    bytes: u64,
    sum: u32,
}

fn sealed(previous: u32, body: &[u8]) -> (u32, Vec<u8>) {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(body);
    let sum = hasher.finalize();
    (sum, [SUM_KEY, format!("{sum:08x}\"}}\n").as_bytes()].concat())
}

/// Folds the journal. A last line that was cut off mid-write is ignored; any other damage is an error.
pub fn read(path: &Path) -> Result<Option<History>> {
    Ok(scan(path)?.0)
}

fn scan(path: &Path) -> Result<(Option<History>, Position)> {
    let mut reader = BufReader::with_capacity(1 << 20, fs_err::File::open(path)?);
    let (mut history, mut position, mut line) = (None::<History>, Position::default(), Vec::new());
    for number in 1.. {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            break;
        }
        let damaged = |cause: String| {
            let hint = "restore the journal from a copy, or delete this line and all after it to resume from there";
            Problem::new(format!("the journal is damaged: {cause}"), hint).in_file(path).on_line(number)
        };
        if number == 1 {
            check_format(&line).map_err(|problem| problem.in_file(path))?;
        }
        // A checkout on Windows may have changed the line ends.
        let length = line.len() as u64;
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        let (body, ending) = line.split_at(line.len().saturating_sub(SUM_LENGTH));
        let (sum, expected) = sealed(position.sum, body);
        if ending != expected {
            return Err(damaged("this line was changed, or the one before it is missing".into()).into());
        }
        let record: Record = serde_json::from_slice(&line).map_err(|error| damaged(error.to_string()))?;
        match &mut history {
            Some(history) => history.add(record),
            None => history = Some(History::begin(record).ok_or_else(|| damaged("it has no start".into()))?),
        }
        position = Position { bytes: position.bytes + length, sum };
    }
    Ok((history, position))
}

fn check_format(first_line: &[u8]) -> Result<(), Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_slice(first_line) {
        Ok(Versioned { format }) if format > FORMAT => {
            Err(Problem::new(format!("is in format {format}, and this trueup reads up to {FORMAT}"), "upgrade trueup"))
        }
        _ => Ok(()),
    }
}

/// The one writer of a journal. Whoever opens it must hold the experiment's lock.
pub struct Journal {
    file: fs_err::File,
    position: Position,
    opened: Instant,
    elapsed_before: f64,
}

impl Journal {
    pub fn open(path: &Path) -> Result<(Self, Option<History>)> {
        let file = fs_err::OpenOptions::new().append(true).create(true).open(path)?;
        let (history, position) = scan(path)?;
        let elapsed_before = history.as_ref().map_or(0.0, |history| history.elapsed);
        Ok((Self { file, position, opened: Instant::now(), elapsed_before }, history))
    }

    pub fn elapsed(&self) -> f64 {
        self.elapsed_before + self.opened.elapsed().as_secs_f64()
    }

    /// Returns once the event is on the disk.
    pub fn append(&mut self, event: Event) -> Result<Record> {
        let format = (self.position.bytes == 0).then_some(FORMAT);
        let record =
            Record { format, at: jiff::Timestamp::now(), elapsed: (self.elapsed() * 1e3).round() / 1e3, event };
        let mut line = serde_json::to_vec(&record)?;
        line.pop();
        let (sum, ending) = sealed(self.position.sum, &line);
        line.extend(ending);
        let mut write = || {
            // Cuts off what a kill or a full disk left of an earlier line.
            self.file.set_len(self.position.bytes)?;
            self.file.write_all(&line)?;
            self.file.sync_data()
        };
        write().context("cannot write the journal")?;
        self.position = Position { bytes: self.position.bytes + line.len() as u64, sum };
        Ok(record)
    }
}
