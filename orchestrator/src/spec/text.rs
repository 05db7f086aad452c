//! Reads a text file that a person wrote.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Problem;

const MAX_TEXT_MIB: u64 = 16;

/// The file's text without its byte-order mark, with `\n` line ends.
pub fn read_text(path: &Path) -> Result<String, Problem> {
    read_text_up_to(path, MAX_TEXT_MIB)
}

pub fn read_text_up_to(path: &Path, max_mib: u64) -> Result<String, Problem> {
    let refuse = |cause: String, hint: &str| Problem::new(cause, hint).in_file(path);
    let mut bytes = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take((max_mib << 20) + 1).read_to_end(&mut bytes)).map_err(
        |error| match find_file(path).filter(|found| found != path) {
            Some(found) => refuse("does not exist".into(), &format!("rename {} to exactly that", found.display())),
            None => refuse(format!("cannot be read: {error}"), "check the path and its permissions"),
        },
    )?;
    if bytes.len() as u64 > max_mib << 20 {
        return Err(refuse(format!("is larger than {max_mib} MiB"), "move the bulk of it to a file of its own"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(refuse("is not UTF-8 text".into(), "save it as UTF-8")),
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
    }
}

/// With one space in place of each run of blanks and line ends.
pub fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The 1-based line that holds a byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The file at `path`, else one beside it whose name differs only in letter case, or in `.yml` for `.yaml`.
pub fn find_file(path: &Path) -> Option<PathBuf> {
    if path.is_file() {
        return Some(path.to_owned());
    }
    let plain = |path: &Path| Some(path.file_name()?.to_str()?.to_lowercase().replace(".yml", ".yaml"));
    let (wanted, dir) = (plain(path)?, path.parent()?);
    let beside = Path::new(".").join(dir).read_dir().ok()?.flatten().map(|entry| dir.join(entry.file_name()));
    beside.filter(|other| plain(other).as_ref() == Some(&wanted) && other.is_file()).min()
}

/// Files that an editor or a file browser leaves behind.
pub fn is_litter(name: &str) -> bool {
    const NAMES: [&str; 5] = [".DS_Store", "Thumbs.db", "desktop.ini", "__MACOSX", ".ipynb_checkpoints"];
    const STARTS_AND_ENDS: [(&str, &str); 8] =
        [("._", ""), (".#", ""), ("#", "#"), ("", "~"), ("~$", ""), (".~lock.", "#"), (".", ".swp"), (".", ".swo")];
    NAMES.iter().any(|known| known.eq_ignore_ascii_case(name))
        || STARTS_AND_ENDS.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
}
