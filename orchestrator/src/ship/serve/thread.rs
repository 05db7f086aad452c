//! A conversation, known by the hash of all that was said in it.
//!
//! A chat client sends the whole conversation each time and no id. The hash finds the turn that gave its last answer,
//! and so that turn's files, also after a restart or when the client edits an earlier message.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::candidate::sha256;
use crate::journal::write_json;
use crate::trace::Source;

pub struct Attachment {
    /// A plain file name.
    pub name: String,
    pub content: Vec<u8>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Thread {
    pub id: String,
    pub said: Vec<(Source, String)>,
    /// The name of the folder of the last turn that is known.
    pub turn: Option<String>,
    /// What has been attached since that turn.
    #[serde(skip)]
    pub attachments: Vec<Attachment>,
}

fn file(dir: &Path, id: &str) -> PathBuf {
    dir.join(".threads").join(sha256(id))
}

impl Thread {
    /// Conversations with different `owner`s never share files.
    pub fn new(owner: &str) -> Self {
        Self { id: sha256(owner), ..Self::default() }
    }

    pub fn find(dir: &Path, id: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file(dir, id)).ok()?).ok()
    }

    pub fn store(&self, dir: &Path) -> Result<()> {
        write_json(&file(dir, &self.id), self)
    }

    pub fn add(&mut self, source: Source, text: &str, attachments: Vec<Attachment>) {
        let mut text = text.trim().to_owned();
        text.extend(attachments.iter().map(|file| format!("\n\nAttached, in the working directory: {}", file.name)));
        let contents: Vec<_> = attachments.iter().map(|file| sha256(&file.content)).collect();
        self.id = sha256(format!("{:?}", (&self.id, source, &text, contents)));
        self.said.push((source, text));
        self.attachments.extend(attachments);
    }

    /// Takes up the files of the turn that ended here, if there was one.
    pub fn recall(&mut self, dir: &Path) {
        if let Some(known) = Self::find(dir, &self.id) {
            (self.turn, self.attachments) = (known.turn, Vec::new());
        }
    }

    /// The last message, after all that came before it.
    pub fn prompt(&self) -> String {
        let Some(((_, last), earlier)) = self.said.split_last() else { return String::new() };
        if earlier.is_empty() {
            return last.clone();
        }
        let quoted = earlier.iter().map(|(source, text)| {
            let speaker = match source {
                Source::System => "system",
                Source::User => "user",
                Source::Agent => "you",
            };
            format!("<{speaker}>\n{text}\n</{speaker}>\n")
        });
        let files = if self.turn.is_some() {
            "Your files from it are in the working directory. Nothing is open or running: open what you need, and save it again.\n"
        } else {
            ""
        };
        format!("The conversation so far:\n{}{files}\nThe user now says:\n{last}", quoted.collect::<String>())
    }
}
