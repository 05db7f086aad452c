//! Reads a text file that a person wrote.

use std::io::Read;
use std::path::Path;

use super::Problem;

const MAX_TEXT_MIB: u64 = 16;

/// The file's text without its byte-order mark, with `\n` line ends.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    read_text_up_to(path, MAX_TEXT_MIB)
}

pub fn read_text_up_to(path: &Path, max_mib: u64) -> Result<String, Problem> {
    let refuse = |cause: String, hint: &str| Problem::new(cause, hint).in_file(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take((max_mib << 20) + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("cannot be read: {error}"), "check the path and its permissions"))?;
    if bytes.len() as u64 > max_mib << 20 {
        return Err(refuse(format!("is larger than {max_mib} MiB"), "move the bulk of it to a file of its own"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(refuse("is not UTF-8 text".into(), "save it as UTF-8")),
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
    }
}

/// The 1-based line that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Files that an editor or a file browser leaves behind.
pub fn is_litter(name: &str) -> bool {
    matches!(name, ".DS_Store" | "Thumbs.db" | "desktop.ini" | "__MACOSX")
        || name.starts_with("._")
        || name.starts_with(".#")
        || name.ends_with('~')
        || (name.starts_with('.') && name.ends_with(".swp"))
}
