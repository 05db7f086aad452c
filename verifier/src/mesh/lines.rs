//! A file as a stream of lines, words or bytes. Only a small part of it is ever in memory.

use std::io::{ErrorKind, Read};

use super::MeshProblem;
use super::read::MAX_BYTES;

const CHUNK: usize = 64 << 10;
pub(super) const MAX_LINE: usize = 16 << 20;

pub(super) struct Input<'a> {
    source: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    bytes_read: u64,
    lines_read: u64,
}

impl<'a> Input<'a> {
    pub(super) fn new(source: &'a mut dyn Read) -> Self {
        Self { source, buffer: vec![0; CHUNK], start: 0, end: 0, bytes_read: 0, lines_read: 0 }
    }

    /// Reads more, keeping what has not been used. False at the end of the file.
    #[cold]
    fn refill(&mut self) -> Result<bool, MeshProblem> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        if self.end == self.buffer.len() {
            self.buffer.resize(self.end * 2, 0);
        }
        let count = loop {
            match self.source.read(&mut self.buffer[self.end..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.end += count;
        self.bytes_read += count as u64;
        if self.bytes_read > MAX_BYTES { Err(MeshProblem::TooManyBytes) } else { Ok(count > 0) }
    }

    /// The next `count` bytes, or all that are left, without using them up.
    #[inline]
    pub(super) fn peek(&mut self, count: usize) -> Result<&[u8], MeshProblem> {
        while self.end - self.start < count && self.refill()? {}
        Ok(&self.buffer[self.start..self.end.min(self.start + count)])
    }

    #[inline]
    pub(super) fn take(&mut self, count: usize) -> Result<&[u8], MeshProblem> {
        if self.peek(count)?.len() < count {
            return Err(MeshProblem::Truncated);
        }
        self.start += count;
        Ok(&self.buffer[self.start - count..self.start])
    }

    pub(super) fn skip_rest(&mut self) -> Result<(), MeshProblem> {
        self.start = self.end;
        while self.refill()? {
            self.start = self.end;
        }
        Ok(())
    }

    /// Steps over the mark that Windows editors put before text.
    pub(super) fn skip_byte_order_mark(&mut self) -> Result<(), MeshProblem> {
        match self.peek(3)? {
            [0xef, 0xbb, 0xbf] => self.take(3).map(drop),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(MeshProblem::Utf16),
            _ => Ok(()),
        }
    }

    /// The next line, which ends in LF, CRLF or CR.
    #[inline]
    pub(super) fn line(&mut self) -> Result<Option<Words<'_>>, MeshProblem> {
        let mut length = 0;
        loop {
            if let Some(more) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.start + length..self.end]) {
                length += more;
                break;
            }
            length = self.end - self.start;
            if length >= MAX_LINE {
                let cause = format!("it is longer than {} MiB", MAX_LINE >> 20);
                return Err(MeshProblem::Syntax { line: self.lines_read + 1, cause });
            }
            if !self.refill()? {
                if length == 0 {
                    return Ok(None);
                }
                break;
            }
        }
        let ending = match &self.peek(length + 2)?[length..] {
            b"\r\n" => 2,
            rest => rest.len().min(1),
        };
        let start = self.start;
        self.start += length + ending;
        self.lines_read += 1;
        Ok(Some(Words { rest: &self.buffer[start..start + length], line: self.lines_read }))
    }
}

/// What is left of a line.
pub(super) struct Words<'a> {
    pub(super) rest: &'a [u8],
    pub(super) line: u64,
}

impl<'a> Words<'a> {
    #[inline]
    pub(super) fn is_empty(&mut self) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.is_empty()
    }

    /// The next word, which is empty at the end of the line.
    #[inline]
    pub(super) fn word(&mut self) -> &'a [u8] {
        let rest = self.rest.trim_ascii_start();
        let word;
        (word, self.rest) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
        word
    }

    #[inline]
    pub(super) fn number(&mut self) -> Result<f64, MeshProblem> {
        let rest = self.rest.trim_ascii_start();
        match fast_float2::parse_partial(rest) {
            Ok((number, used)) if rest.get(used).is_none_or(|&next| next.is_ascii_whitespace() || next == b'#') => {
                self.rest = &rest[used..];
                Ok(number)
            }
            _ => Err(self.expected("a number such as -1.25")),
        }
    }

    #[inline]
    pub(super) fn point(&mut self) -> Result<[f64; 3], MeshProblem> {
        Ok([self.number()?, self.number()?, self.number()?])
    }

    /// A whole number, and with it the rest of its word if that starts with `/`.
    #[inline]
    pub(super) fn integer(&mut self) -> Result<i64, MeshProblem> {
        let rest = self.rest.trim_ascii_start();
        let (sign, digits) = match rest {
            [b'-', digits @ ..] => (-1, digits),
            [b'+', digits @ ..] | digits => (1, digits),
        };
        let (mut value, mut used) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = digits.get(used).filter(|_| used < 18) {
            (value, used) = (value * 10 + i64::from(digit - b'0'), used + 1);
        }
        match digits.get(used) {
            Some(b'/') if used > 0 => {
                self.rest = &digits[used..];
                self.word();
            }
            None | Some(b' ' | b'\t' | b'#') if used > 0 => self.rest = &digits[used..],
            _ => return Err(self.expected("a whole number")),
        }
        Ok(sign * value)
    }

    /// An error about the next word.
    #[cold]
    pub(super) fn expected(&mut self, what: &str) -> MeshProblem {
        let found = match self.word() {
            [] => "the end of the line".to_owned(),
            word => format!("\"{}\"", word[..word.len().min(40)].escape_ascii()),
        };
        self.problem(format!("expected {what}, found {found}"))
    }

    #[cold]
    pub(super) fn problem(&self, cause: impl Into<String>) -> MeshProblem {
        MeshProblem::Syntax { line: self.line, cause: cause.into() }
    }
}
