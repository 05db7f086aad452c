//! Saves a trajectory, with its pictures as files beside it.

use std::io;
use std::path::Path;

use base64::Engine;
use sha2::{Digest, Sha256};

use super::atif::MediaFile;
use super::{Content, Part, Trajectory};

pub const TRAJECTORY_FILE: &str = "trajectory.json";
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// A picture as models and tools exchange it.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

impl Trajectory {
    /// Text and pictures as one content. The pictures are kept for `write`.
    pub fn content(&mut self, text: &str, images: &[Image]) -> Content {
        let mut keep = |image: &Image| {
            let ending =
                image.media_type.strip_prefix("image/").filter(|_| IMAGE_TYPES.contains(&&*image.media_type))?;
            let bytes = base64::engine::general_purpose::STANDARD.decode(&image.base64).ok()?;
            let path = format!("images/{}.{ending}", hex::encode(&Sha256::digest(&bytes)[..8]));
            self.images.insert(path.clone(), bytes);
            Some(Part::Image { source: MediaFile { media_type: image.media_type.clone(), path } })
        };
        let pictures: Vec<Part> = images.iter().filter_map(&mut keep).collect();
        if pictures.is_empty() {
            return text.into();
        }
        Content::Parts([Part::Text { text: text.to_owned() }].into_iter().chain(pictures).collect())
    }

    /// Writes `trajectory.json`, with its totals, and its pictures.
    pub fn write(&mut self, dir: &Path) -> io::Result<()> {
        self.final_metrics = Some(self.totals());
        fs_err::create_dir_all(dir)?;
        for (path, bytes) in self.subagent_trajectories.iter().flat_map(|sub| &sub.images).chain(&self.images) {
            fs_err::create_dir_all(dir.join("images"))?;
            let _ = std::fs::remove_dir_all(dir.join(path));
            fs_err::write(dir.join(path), bytes)?;
        }
        fs_err::write(dir.join(TRAJECTORY_FILE), serde_json::to_vec_pretty(self)?)
    }
}
