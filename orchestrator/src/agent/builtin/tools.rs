//! The file tools and the shell. Each is a command in the sandbox, run as the agent's user.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use base64::Engine;
use genai::chat::Tool;
use serde_json::{Map, Value, json};
use tokio::io::AsyncWriteExt;

use crate::sandbox::{Ending, Exec, Finished, Pod, Process};
use crate::trace::Image;

const DEFAULT_SECONDS: u64 = 120;
const MAX_SECONDS: u64 = 3600;
const DEFAULT_LINES: u64 = 500;
/// Below what a command's output keeps whole, even as base64.
const MAX_FILE_BYTES: usize = 1_500_000;
const IMAGE_ENDINGS: [(&str, &str); 5] =
    [(".png", "png"), (".jpg", "jpeg"), (".jpeg", "jpeg"), (".gif", "gif"), (".webp", "webp")];

/// Each as name and type. A `?` marks one that may be left out.
type Parameters = &'static [(&'static str, &'static str)];

/// Name, description and parameters.
const TOOLS: [(&str, &str, Parameters); 7] = [
    (
        "execute",
        "Runs a bash command in the working directory. `timeout` is in seconds, 120 if unset.",
        &[("command", "string"), ("timeout?", "integer")],
    ),
    ("ls", "Lists a folder.", &[("path?", "string")]),
    (
        "read_file",
        "Shows a picture, or `limit` numbered lines of text after the first `offset`.",
        &[("file_path", "string"), ("offset?", "integer"), ("limit?", "integer")],
    ),
    ("write_file", "Writes a file, and makes its folder.", &[("file_path", "string"), ("content", "string")]),
    (
        "edit_file",
        "Replaces exact text in a file. It must occur once, unless `replace_all` is set.",
        &[("file_path", "string"), ("old_string", "string"), ("new_string", "string"), ("replace_all?", "boolean")],
    ),
    (
        "glob",
        "Lists the files under `path` that match a pattern such as **/*.py.",
        &[("pattern", "string"), ("path?", "string")],
    ),
    (
        "grep",
        "Finds the lines that hold exact text, in the files under `path`.",
        &[("pattern", "string"), ("path?", "string")],
    ),
];

#[derive(Debug, Default)]
pub struct Outcome {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

impl Outcome {
    pub fn said(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn error(text: impl AsRef<str>) -> Self {
        Self { text: format!("Error: {}", text.as_ref()), is_error: true, ..Self::default() }
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().map(|(name, ..)| *name)
}

pub fn definitions() -> Vec<Tool> {
    TOOLS.iter().map(|(name, description, parameters)| define(name, description, parameters)).collect()
}

pub fn define(name: &str, description: &str, parameters: Parameters) -> Tool {
    let property = |(name, kind): &(&str, &str)| (name.trim_end_matches('?').to_owned(), json!({"type": kind}));
    let properties: Map<String, Value> = parameters.iter().map(property).collect();
    let required: Vec<_> = parameters.iter().map(|(name, _)| *name).filter(|name| !name.ends_with('?')).collect();
    let schema = json!({"type": "object", "properties": properties, "required": required});
    Tool::new(name).with_description(description).with_schema(schema)
}

pub struct Shell<'a> {
    pub pod: &'a Pod,
    pub user: Option<&'a str>,
    pub env: BTreeMap<String, String>,
    /// Words put before each command.
    pub wrapper: Vec<String>,
}

impl Shell<'_> {
    pub fn exec(&self, argv: impl IntoIterator<Item = impl Into<String>>) -> Exec {
        let argv = self.wrapper.iter().cloned().chain(argv.into_iter().map(Into::into));
        Exec::new(argv).env(self.env.clone()).user(self.user)
    }

    /// The arguments fit the tool's schema. An error is the sandbox's, not the tool's.
    pub async fn call(&self, name: &str, arguments: &Value) -> Result<Outcome> {
        let text = |key: &str| arguments[key].as_str().unwrap_or_default();
        let (file, folder) = (text("file_path"), arguments["path"].as_str().unwrap_or("."));
        let short =
            |script: &'static str, words: [&'_ str; 2]| self.run(script, words.map(str::to_owned), "", DEFAULT_SECONDS);
        if ["file_path", "path", "pattern"].iter().any(|key| text(key).len() > 4096 || text(key).contains('\0')) {
            return Ok(Outcome::error("a path or pattern is too long, or holds a null byte"));
        }
        Ok(match name {
            "execute" => {
                // By stdin, since an argument cannot be long.
                let seconds = arguments["timeout"].as_u64().unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS);
                outcome(self.run("eval \"$(cat)\"", Default::default(), text("command"), seconds).await?)
            }
            "ls" => outcome(short("ls -Ap -- \"$1\"", [folder, ""]).await?),
            "glob" => {
                let script = "shopt -s globstar nullglob; IFS=; cd -- \"$1\" && for f in $2; do [ ! -e \"$f\" ] || echo \"$f\"; done";
                outcome(short(script, [folder, text("pattern")]).await?)
            }
            "grep" => outcome(short("grep -rnIF -e \"$2\" -- \"$1\" || [ $? = 1 ]", [folder, text("pattern")]).await?),
            "write_file" => self.write(file, text("content")).await?,
            "edit_file" => {
                self.edit(file, text("old_string"), text("new_string"), arguments["replace_all"] == true).await?
            }
            _ => match IMAGE_ENDINGS.iter().find(|(ending, _)| file.to_lowercase().ends_with(ending)) {
                Some((_, kind)) => {
                    self.read(file).await?.map_or_else(|error| error, |bytes| picture(file, kind, &bytes))
                }
                None => {
                    let first = arguments["offset"].as_u64().unwrap_or_default().saturating_add(1);
                    let last = first.saturating_add(arguments["limit"].as_u64().unwrap_or(DEFAULT_LINES).max(1) - 1);
                    let lines = format!("{first},{last}p; {last}{{$!s/.*/[more lines follow]/p;q}}");
                    outcome(
                        short("cat -n -- \"$1\" | sed -n \"$2\"; [ -f \"$1\" ] && [ -r \"$1\" ]", [file, &lines])
                            .await?,
                    )
                }
            },
        })
    }

    async fn read(&self, file: &str) -> Result<Result<Vec<u8>, Outcome>> {
        let script = "set -o pipefail; head -c \"$2\" -- \"$1\" | base64 | tr -d '\\n'";
        let finished =
            self.run(script, [file.to_owned(), (MAX_FILE_BYTES + 1).to_string()], "", DEFAULT_SECONDS).await?;
        Ok(match base64::engine::general_purpose::STANDARD.decode(finished.stdout.text()) {
            Ok(bytes) if bytes.len() > MAX_FILE_BYTES => Err(Outcome::error("the file is over 1.5 MB; use `execute`")),
            Ok(bytes) if finished.ending == Ending::Exited(0) => Ok(bytes),
            _ => Err(outcome(finished)),
        })
    }

    async fn write(&self, file: &str, content: &str) -> Result<Outcome> {
        let script = "mkdir -p -- \"$(dirname -- \"$1\")\" && cat > \"$1\" && echo \"Wrote $1\"";
        Ok(outcome(self.run(script, [file.to_owned(), String::new()], content, DEFAULT_SECONDS).await?))
    }

    async fn edit(&self, file: &str, old: &str, new: &str, all: bool) -> Result<Outcome> {
        let text = match self.read(file).await?.map(String::from_utf8) {
            Ok(Ok(text)) => text,
            Ok(Err(_)) => return Ok(Outcome::error("the file is not UTF-8 text")),
            Err(error) => return Ok(error),
        };
        match text.matches(old).count() {
            count if count == 0 || old.is_empty() => Ok(Outcome::error("`old_string` is not in the file")),
            count if count > 1 && !all => {
                Ok(Outcome::error(format!("`old_string` occurs {count} times; give more of it")))
            }
            _ => self.write(file, &text.replace(old, new)).await,
        }
    }

    /// `timeout` ends only this command. The sandbox's own time-out would end the MCP servers too.
    async fn run(&self, script: &str, words: [String; 2], input: &str, seconds: u64) -> Result<Finished> {
        let start = ["timeout", "-k", "2", &seconds.to_string(), "bash", "-c", script, "bash"].map(str::to_owned);
        let Process { mut stdin, output } = self.pod.spawn(&self.exec(start.into_iter().chain(words))).await?;
        let limit = Duration::from_secs(seconds + 10);
        // A command that has ended takes no input, and its output says why.
        let feed =
            tokio::time::timeout(
                limit,
                async move { stdin.write_all(input.as_bytes()).await.and(stdin.shutdown().await) },
            );
        let (_, finished) = tokio::join!(feed, Process { stdin: Box::pin(tokio::io::sink()), output }.finish(limit));
        let finished = finished?;
        let is_late = finished.ending == Ending::Exited(124);
        Ok(Finished {
            ending: if is_late { Ending::TimedOut(Duration::from_secs(seconds)) } else { finished.ending },
            ..finished
        })
    }
}

fn outcome(finished: Finished) -> Outcome {
    let text = finished.log.text();
    match finished.ending.failure() {
        Some(failure) => Outcome::error(format!("the command {failure}\n{text}")),
        None if text.is_empty() => Outcome::said("(no output)"),
        None => Outcome::said(text),
    }
}

fn picture(file: &str, kind: &str, bytes: &[u8]) -> Outcome {
    let base64 = base64::engine::general_purpose::STANDARD.encode(bytes);
    Outcome {
        images: vec![Image { media_type: format!("image/{kind}"), base64 }],
        ..Outcome::said(format!("The picture {file}"))
    }
}
