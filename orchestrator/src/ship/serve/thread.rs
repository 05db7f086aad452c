//! A conversation, known by the hash of all that was said in it.
//!
//! A chat client sends the whole conversation each time and no id. The hash finds the turn that gave its last answer,
//! and so that turn's files, also after a restart or when the client edits an earlier message.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::candidate::sha256;
use crate::journal::write_json;
use crate::trace::{Source, Step, Trajectory};

const FILES_NOTE: &str = "<system>Your files are in the working directory, but nothing is open or running any more. \
    Open what you need, and save it again.</system>\n";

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

    /// All that came before the last message, for an agent that takes a history.
    pub fn history(&self) -> Trajectory {
        let mut history = Trajectory::new("history", "");
        let earlier = &self.said[..self.said.len().saturating_sub(1)];
        earlier.iter().for_each(|(source, text)| history.push(Step::new(*source, text.as_str())));
        history
    }

    /// The last message, after what the agent must be told first. A history leaves out only the caller's rules.
    pub fn prompt(&self, has_history: bool) -> String {
        let Some(((_, last), earlier)) = self.said.split_last() else { return String::new() };
        let quoted = earlier.iter().filter_map(|(source, text)| {
            let speaker = match source {
                Source::System => "system",
                _ if has_history => return None,
                Source::User => "user",
                Source::Agent => "you",
            };
            Some(format!("<{speaker}>\n{text}\n</{speaker}>\n"))
        });
        quoted.chain(self.turn.as_ref().map(|_| FILES_NOTE.to_owned())).chain([last.clone()]).collect()
    }
}
