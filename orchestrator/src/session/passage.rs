//! Carries an agent's calls to an attached FreeCAD: paths rewritten, calls logged, new documents noted.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use futures::FutureExt;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::{Rpc, SessionEnd};
use crate::sandbox::Transcript;
use crate::sandbox::relay::Route;

const MAX_CALL_BYTES: usize = 64 << 20;

/// Its lock is held for a whole call, so that a new document can be laid to that call.
pub type SharedPassage = Arc<Mutex<Passage>>;

pub struct Passage {
    pub rpc: Rpc,
    /// Each folder in the sandbox with its copy on the host. `None` while the trial does not hold the lease.
    pub folders: Option<Vec<(String, String)>>,
    pub held_out: Vec<PathBuf>,
    pub log: Transcript,
    pub end: SessionEnd,
}

pub fn route(passage: SharedPassage) -> Route {
    Arc::new(move |connection| {
        let passage = passage.clone();
        let service = service_fn(move |request: hyper::Request<hyper::body::Incoming>| {
            let passage = passage.clone();
            // A task of its own: an agent that hangs up must not keep a new document from being noted.
            let answer = tokio::spawn(async move {
                let call = axum::body::to_bytes(Body::new(request.into_body()), MAX_CALL_BYTES).await?;
                passage.lock().await.carry(&String::from_utf8_lossy(&call)).await
            });
            answer.map(|answer| {
                let (status, body) = match answer.map_err(anyhow::Error::from).flatten() {
                    Ok(reply) => (StatusCode::OK, reply),
                    Err(error) => (StatusCode::BAD_GATEWAY, format!("{error:#}")),
                };
                let mut response = Response::new(Body::from(body));
                *response.status_mut() = status;
                Ok::<_, Infallible>(response)
            })
        });
        hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(connection), service).map(drop).boxed()
    })
}

impl Passage {
    async fn carry(&mut self, call: &str) -> Result<String> {
        let folders = self.folders.clone().filter(|_| self.end == SessionEnd::Sound);
        let folders = folders.ok_or_else(|| anyhow::anyhow!("this trial's session is over"))?;
        self.log.push(format!("{call}\n").as_bytes());
        let sent = folders.iter().fold(call.to_owned(), |text, (inside, host)| rewrite(&text, inside, host));
        self.refuse_held_out(&sent)?;
        let before = self.rpc.documents().await.inspect_err(|error| {
            self.end = SessionEnd::Lost(format!("the attached FreeCAD stopped answering: {error:#}"));
        })?;
        let reply = async { self.rpc.post(sent).send().await?.text().await }.await.inspect_err(|_| {
            self.end = SessionEnd::Struck("crashed FreeCAD".into());
        })?;
        // A document that is not noted would go ungraded, and be there for the next trial.
        self.claim_all_but(&before).await.inspect_err(|_| {
            self.end = SessionEnd::Struck("crashed or hung FreeCAD".into());
        })?;
        let reply = folders.iter().fold(reply, |text, (inside, host)| rewrite(&text, host, inside));
        self.log.push(format!("{reply}\n").as_bytes());
        self.refuse_held_out(&reply)?;
        Ok(reply)
    }

    async fn claim_all_but(&self, before: &[String]) -> Result<()> {
        let opened: Vec<_> = self.rpc.documents().await?.into_iter().filter(|name| !before.contains(name)).collect();
        if opened.is_empty() {
            return Ok(());
        }
        self.rpc.documents_call(&format!("claim({})", serde_json::to_string(&opened)?)).await
    }

    fn refuse_held_out(&mut self, text: &str) -> Result<()> {
        if self.held_out.iter().any(|folder| mentions(text, &folder.to_string_lossy()).next().is_some()) {
            self.end = SessionEnd::Trespass;
            anyhow::bail!("the call touches a held-out folder");
        }
        Ok(())
    }
}

/// Where `folder` stands as a whole path or the start of one: `/app/a.stl`, but not `/apple` or `/usr/app`.
fn mentions<'a>(text: &'a str, folder: &'a str) -> impl Iterator<Item = usize> {
    let in_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    text.match_indices(folder).map(|(at, _)| at).filter(move |at| {
        !text[..*at].ends_with(|letter| in_name(letter) || letter == '<')
            && !text[at + folder.len()..].starts_with(in_name)
    })
}

fn rewrite(text: &str, from: &str, to: &str) -> String {
    let (mut rewritten, mut copied) = (String::new(), 0);
    for at in mentions(text, from) {
        rewritten.extend([&text[copied..at], to]);
        copied = at + from.len();
    }
    rewritten + &text[copied..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_whole_paths_are_rewritten() {
        let text = "open('/app/a.stl'); chdir(\"/app\"); '/apple' '/usr/app' </app>";
        assert_eq!(super::rewrite(text, "/app", "/s"), "open('/s/a.stl'); chdir(\"/s\"); '/apple' '/usr/app' </app>");
    }
}
