//! Scripts that were saved on Windows. An agent's files are copied byte for byte, and a shell misreads those.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::spec::{Problem, Problems};

const LOOKED_AT: u64 = 4096;

/// An error for a shell script that `command` names under `mount`, and a warning for any other among `files`.
pub fn check(dir: &Path, files: &[PathBuf], command: &[String], mount: &str, problems: &mut Problems) {
    for file in files {
        let named_at = command.iter().position(|word| Path::new(word) == Path::new(mount).join(file));
        let by_shell = command.first().is_some_and(|program| program.ends_with("sh"));
        let is_run = named_at == Some(0) || (by_shell && named_at == Some(1));
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        if !is_run && ending != "sh" && ending != "bash" && !(by_shell && ending == "env") {
            continue;
        }
        let (path, mut start) = (dir.join(file), Vec::new());
        // A file that cannot be read is reported when it is copied.
        let _ = std::fs::File::open(&path).and_then(|file| file.take(LOOKED_AT).read_to_end(&mut start));
        let what = match start.split(|byte| *byte == b'\n').next().unwrap_or_default() {
            line if line.contains(&0) => continue,
            [0xef, 0xbb, 0xbf, ..] => "starts with a byte-order mark",
            [.., b'\r'] => "has Windows line ends (CRLF)",
            _ => continue,
        };
        let problem = Problem::new(format!("{what}, which a shell misreads"), "save it as UTF-8 with LF and no mark");
        problems.push(if is_run { problem } else { problem.warning() }.in_file(path));
    }
}
