//! The recording. The screen is sampled ten times a second, and only a frame that differs is encoded: the one before lasts longer.

use std::fs::File;
use std::io::{Cursor, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};
use mp4e::{Codec, Mp4e};

use super::screen::Screen;

pub const ENCODER: &str = "x264";
const FRAME_MS: u32 = 100;
/// Frames that may wait for the encoder. Past that they are left out, and the agent is not kept waiting.
const BACKLOG: usize = 4;
/// A still screen is encoded again after this many samples. The muxer cannot hold a frame of over 47 s.
const LONGEST_FRAME: u32 = 200;
/// What H.264 puts before each unit of a stream.
const START_CODE: [u8; 3] = [0, 0, 1];
const SLICE: u8 = 1;
const KEY_SLICE: u8 = 5;
const SEQUENCE_SETTINGS: u8 = 7;
const PICTURE_SETTINGS: u8 = 8;
/// Rows are compared in pieces of this many pixels, and only one that has changed is converted.
const PIECE: usize = 64;
const POINTER_HEIGHT: usize = 14;

type Frame = (Arc<Vec<u8>>, [i16; 2]);

pub struct Recorder {
    began: Instant,
    size: [u16; 2],
    /// The number of the last sample, and that of each frame that was encoded.
    sampled: Option<u32>,
    encoded: Vec<u32>,
    shown: Option<(u64, [i16; 2])>,
    frames: SyncSender<Frame>,
    feeder: JoinHandle<std::io::Result<()>>,
    encoder: Child,
    stream: File,
}

impl Recorder {
    pub fn start(pack: &Path, size: [u16; 2]) -> Result<Self> {
        let stream = tempfile::tempfile()?;
        let mut encoder = Command::new(pack.join("bin").join(ENCODER))
            .args(["--demuxer", "raw", "--input-res", &format!("{}x{}", size[0], size[1]), "--fps", "10"])
            .args(["--preset", "ultrafast", "--tune", "zerolatency", "--qp", "24", "--keyint", "60", "--threads", "1"])
            .args(["--colormatrix", "smpte170m", "--quiet", "--no-progress", "--muxer", "raw", "-o", "-", "-"])
            .stdin(Stdio::piped())
            .stdout(stream.try_clone()?)
            .spawn()
            .context("cannot start the video encoder")?;
        let (input, (frames, waiting)) = (encoder.stdin.take().context("no input")?, mpsc::sync_channel(BACKLOG));
        let feeder = std::thread::spawn(move || feed(waiting, input, size.map(usize::from)));
        let began = Instant::now();
        Ok(Self { began, size, sampled: None, encoded: Vec::new(), shown: None, frames, feeder, encoder, stream })
    }

    fn sample_number(&self) -> u32 {
        (self.began.elapsed().as_millis() / u128::from(FRAME_MS)) as u32
    }

    pub fn is_due(&self) -> bool {
        self.sampled < Some(self.sample_number())
    }

    pub fn offer(&mut self, screen: &Screen, pointer: [i16; 2]) {
        let number = self.sampled.map_or(0, |_| self.sample_number());
        self.sampled = Some(number);
        let shown = Some((screen.version, pointer));
        let is_stale = self.encoded.last().is_some_and(|last| number - last >= LONGEST_FRAME);
        if (shown != self.shown || is_stale) && self.frames.try_send((screen.pixels.clone(), pointer)).is_ok() {
            self.shown = shown;
            self.encoded.push(number);
        }
    }

    /// The MP4 file.
    pub fn finish(mut self, screen: &Screen, pointer: [i16; 2]) -> Result<Vec<u8>> {
        let last = self.sample_number() + 1;
        // If the feeder has stopped, its own error says why.
        let _ = self.frames.send((screen.pixels.clone(), pointer));
        self.encoded.extend([last, last + 1]);
        drop(self.frames);
        self.feeder.join().ok().context("the recording stopped")?.context("the video encoder stopped")?;
        anyhow::ensure!(self.encoder.wait()?.success(), "the video encoder failed");
        let mut stream = Vec::new();
        self.stream.rewind()?;
        self.stream.read_to_end(&mut stream)?;
        mux(
            &stream,
            self.size,
            self.encoded.windows(2).map(|pair| (pair[1] - pair[0]).min(2 * LONGEST_FRAME) * FRAME_MS),
        )
    }
}

/// Puts a stream with one slice a frame into an MP4.
fn mux(stream: &[u8], size: [u16; 2], mut durations_ms: impl Iterator<Item = u32>) -> Result<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    let mut video = Mp4e::new(&mut file);
    video.set_video_track(size[0].into(), size[1].into(), Codec::AVC);
    let starts: Vec<usize> = memchr::memmem::find_iter(stream, &START_CODE).chain([stream.len()]).collect();
    for ends in starts.windows(2) {
        let unit = &stream[ends[0]..ends[1]];
        // A last zero belongs to the next start code.
        let unit = unit.strip_suffix(&[0]).unwrap_or(unit);
        match unit.get(START_CODE.len()).map(|header| header & 0x1f) {
            Some(SLICE | KEY_SLICE) => video.encode_video(unit, durations_ms.next().context("a frame too many")?)?,
            Some(SEQUENCE_SETTINGS | PICTURE_SETTINGS) => video.encode_video(unit, 0)?,
            _ => {}
        }
    }
    anyhow::ensure!(durations_ms.next().is_none(), "the video encoder lost frames");
    video.flush()?;
    Ok(file.into_inner())
}

fn feed(frames: Receiver<Frame>, mut encoder: ChildStdin, [width, height]: [usize; 2]) -> std::io::Result<()> {
    let (mut light, mut before) = (vec![16; width * height], Arc::new(vec![0; width * height * 4]));
    let (mut blue, mut red) = (vec![128; width * height / 4], vec![128; width * height / 4]);
    for (pixels, pointer) in frames {
        for (y, left) in (0..height).flat_map(|y| (0..width).step_by(PIECE).map(move |left| (y, left))) {
            let (mut at, end) = (y * width + left, y * width + width.min(left + PIECE));
            if pixels[at * 4..end * 4] == before[at * 4..end * 4] {
                continue;
            }
            // BT.601, with the colour of each two by two pixels taken from the first.
            let (piece, mut colour_at) = (&pixels[..end * 4], y / 2 * (width / 2) + left / 2);
            let light = &mut light[..];
            while at < end {
                let (b, g, r) = (piece[at * 4] as i32, piece[at * 4 + 1] as i32, piece[at * 4 + 2] as i32);
                light[at] = (((66 * r + 129 * g + 25 * b + 128) >> 8) + 16) as u8;
                if (y | at) & 1 == 0 {
                    blue[colour_at] = (((112 * b - 38 * r - 74 * g + 128) >> 8) + 128) as u8;
                    red[colour_at] = (((112 * r - 94 * g - 18 * b + 128) >> 8) + 128) as u8;
                    colour_at += 1;
                }
                at += 1;
            }
        }
        before = pixels;
        [&with_pointer(&light, width, pointer), &blue, &red]
            .into_iter()
            .try_for_each(|plane| encoder.write_all(plane))?;
    }
    Ok(())
}

/// The X server leaves the pointer out of what it captures. This draws a black arrowhead with a white edge.
fn with_pointer(light: &[u8], width: usize, pointer: [i16; 2]) -> Vec<u8> {
    let (mut light, [left, top]) = (light.to_vec(), pointer.map(|side| usize::from(side.unsigned_abs())));
    for (down, row) in light.chunks_exact_mut(width).skip(top).take(POINTER_HEIGHT).enumerate() {
        let length = down * 2 / 3 + 1;
        for (across, value) in row.iter_mut().skip(left).take(length).enumerate() {
            *value = if across == 0 || across + 1 == length || down + 1 == POINTER_HEIGHT { 235 } else { 16 };
        }
    }
    light
}
