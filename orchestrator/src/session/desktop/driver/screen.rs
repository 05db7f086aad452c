//! The screen's pixels, through memory that the X server shares.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{RgbImage, imageops};
use rustix::fs::MemfdFlags;
use x11rb::connection::Connection;
use x11rb::protocol::shm::ConnectionExt;
use x11rb::protocol::xproto::ImageFormat;
use x11rb::rust_connection::RustConnection;

pub struct Screen {
    pub size: [u16; 2],
    /// Blue, green, red and an unused byte for each pixel, as last captured.
    pub pixels: Arc<Vec<u8>>,
    /// Goes up whenever `pixels` changes.
    pub version: u64,
    spare: Vec<u8>,
    shared: File,
    segment: u32,
    root: u32,
}

impl Screen {
    pub fn new(x: &RustConnection, root: u32, size: [u16; 2]) -> Result<Self> {
        let bytes = usize::from(size[0]) * usize::from(size[1]) * 4;
        let shared = File::from(rustix::fs::memfd_create("screen", MemfdFlags::CLOEXEC)?);
        shared.set_len(bytes as u64)?;
        let segment = x.generate_id()?;
        x.shm_attach_fd(segment, shared.try_clone()?, false)?.check()?;
        Ok(Self { size, pixels: vec![0; bytes].into(), version: 0, spare: vec![0; bytes], shared, segment, root })
    }

    pub fn capture(&mut self, x: &RustConnection) -> Result<()> {
        let [width, height] = self.size;
        x.shm_get_image(self.root, 0, 0, width, height, !0, ImageFormat::Z_PIXMAP.into(), self.segment, 0)?.reply()?;
        self.shared.read_exact_at(&mut self.spare, 0)?;
        if self.spare != *self.pixels {
            let old = std::mem::replace(&mut self.pixels, Arc::new(std::mem::take(&mut self.spare)));
            self.spare = Arc::unwrap_or_clone(old);
            self.version += 1;
        }
        Ok(())
    }

    /// The part from `corner` that has `size`, scaled to `shown`.
    pub fn png(&self, corner: [u16; 2], size: [u16; 2], shown: [u16; 2]) -> Result<Vec<u8>> {
        let ([left, top], [width, height]) = (corner.map(usize::from), size.map(usize::from));
        let mut rgb = vec![0; width * height * 3];
        let rows = self.pixels.chunks_exact(usize::from(self.size[0]) * 4).skip(top);
        for (to, from) in rgb.chunks_exact_mut(width * 3).zip(rows) {
            let (to, from) = (to.as_chunks_mut::<3>().0, &from.as_chunks::<4>().0[left..]);
            for (to, [blue, green, red, _]) in to.iter_mut().zip(from) {
                *to = [*red, *green, *blue];
            }
        }
        let mut picture =
            RgbImage::from_raw(size[0].into(), size[1].into(), rgb).context("the picture is cut short")?;
        if shown != size {
            picture = imageops::resize(&picture, shown[0].into(), shown[1].into(), imageops::FilterType::Triangle);
        }
        let mut png = Vec::new();
        picture.write_with_encoder(PngEncoder::new_with_quality(&mut png, CompressionType::Fast, FilterType::Up))?;
        Ok(png)
    }
}
