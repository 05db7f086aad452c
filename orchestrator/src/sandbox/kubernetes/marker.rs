//! Finds the marker with which `shell/run.sh` ends a stream: a lead byte, a random text and three digits of status.

use bytes::Bytes;

/// It is in no UTF-8 text.
const LEAD: u8 = 0o365;
const DIGITS: usize = 3;

pub struct Scanner {
    marker: Vec<u8>,
    /// The end of what has come, where that may be the marker's start.
    held: Vec<u8>,
    /// How much of it has been released all the same.
    released: usize,
    pub status: Option<i32>,
}

impl Scanner {
    pub fn new(text: &str) -> Self {
        Self { marker: [&[LEAD], text.as_bytes()].concat(), held: Vec::new(), released: 0, status: None }
    }

    /// What is now known to be the command's own output.
    pub fn push(&mut self, bytes: Bytes) -> Bytes {
        if self.status.is_some() {
            return Bytes::new();
        }
        if self.held.is_empty() && !bytes.contains(&LEAD) {
            return bytes;
        }
        let all = Bytes::from([&self.held, &bytes[..]].concat());
        let may_start = |at: &usize| all[*at..].iter().zip(&self.marker).all(|(seen, wanted)| seen == wanted);
        let start = (0..all.len()).find(may_start).unwrap_or(all.len());
        let digits = all.get(start + self.marker.len()..).and_then(|rest| rest.get(..DIGITS));
        self.status = digits.map(|digits| String::from_utf8_lossy(digits).parse().unwrap_or(1));
        self.held = if self.status.is_some() { Vec::new() } else { all[start..].to_vec() };
        let own = all.slice(self.released.min(start)..start);
        self.released = self.released.saturating_sub(start);
        own
    }

    pub fn is_holding(&self) -> bool {
        self.held.len() > self.released
    }

    /// Gives up what is held, for a peer that waits for it. A marker that goes on after all is still found.
    pub fn release(&mut self) -> Bytes {
        let from = std::mem::replace(&mut self.released, self.held.len());
        Bytes::copy_from_slice(self.held.get(from..).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_found_wherever_the_stream_is_cut() {
        let stream = b"a\xf5\xf5mar\xf5mark137later";
        for size in 1..=stream.len() {
            let mut scanner = Scanner::new("mark");
            let own: Vec<u8> = stream.chunks(size).flat_map(|chunk| scanner.push(chunk.into())).collect();
            assert_eq!((&own[..], scanner.status), (&b"a\xf5\xf5mar"[..], Some(137)), "{size}");
        }
    }

    #[test]
    fn released_bytes_come_once() {
        let mut scanner = Scanner::new("mark");
        assert_eq!(scanner.push(b"a\xf5m"[..].into()), b"a"[..]);
        assert_eq!(scanner.release(), b"\xf5m"[..]);
        assert!(!scanner.is_holding());
        assert_eq!(scanner.push(b"ore\xf5"[..].into()), b"ore"[..]);
        assert_eq!(scanner.release(), b"\xf5"[..]);
        assert!(scanner.push(b"mark000"[..].into()).is_empty());
        assert_eq!(scanner.status, Some(0));
    }
}
