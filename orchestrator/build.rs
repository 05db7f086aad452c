//! Packs the bundled profiles and tasks into one archive, so that a sandbox's copy of the program can go without it.

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::fs::File::create(PathBuf::from(std::env::var("OUT_DIR")?).join("bundled.tar"))?;
    let mut archive = tar::Builder::new(file);
    archive.mode(tar::HeaderMode::Deterministic);
    for folder in ["../profiles", "../datasets", "../task-template"] {
        println!("cargo::rerun-if-changed={folder}");
        let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.file_name() != "__pycache__" && entry.file_name() != ".env") {
            let entry = entry?;
            if entry.file_type().is_file() {
                archive.append_path_with_name(entry.path(), entry.path().strip_prefix("..")?)?;
            }
        }
    }
    Ok(archive.finish()?)
}
