//! Fetches a git `agent_source`, and pushes to it, with the user's usual credentials.

use std::path::{Path, PathBuf};

use git2::build::{CheckoutBuilder, RepoBuilder};
use git2::{Config, Cred, CredentialType, Error, FetchOptions, ProxyOptions, PushOptions, RemoteCallbacks, Repository};

use crate::spec::{GitSource, Problem, Source};

/// Clones into `scratch`, and gives the agent's folder there and the commit.
pub fn check_out(source: &GitSource, scratch: &Path) -> Result<(PathBuf, String), Problem> {
    let shown = Source::Git(source.clone()).to_string();
    let commit = clone(source, scratch).map_err(|error| {
        let cause = format!("cannot fetch {shown}: {}", source.conceal(error.message()));
        Problem::new(cause, "check the URL and the ref, and that `git clone` works for you")
    })?;
    let folder = scratch.join(source.subfolder.clone().unwrap_or_default()).canonicalize().ok();
    let folder =
        folder.filter(|folder| folder.is_dir() && scratch.canonicalize().is_ok_and(|top| folder.starts_with(top)));
    Ok((folder.ok_or_else(|| Problem::new(format!("{shown} has no such folder"), "check the part after `#`"))?, commit))
}

fn clone(source: &GitSource, scratch: &Path) -> Result<String, Error> {
    let mut options = FetchOptions::new();
    options.remote_callbacks(credentials()).proxy_options(proxy());
    let repository = RepoBuilder::new().fetch_options(options).clone(&source.url, scratch)?;
    let reference = source.reference.as_deref().unwrap_or("HEAD");
    let branch = source.reference.as_ref().and_then(|name| repository.revparse_single(&format!("origin/{name}")).ok());
    let commit = branch.map_or_else(|| repository.revparse_single(reference), Ok)?.peel_to_commit()?;
    repository.checkout_tree(commit.as_object(), Some(CheckoutBuilder::new().force()))?;
    Ok(commit.id().to_string())
}

pub fn push(repository: &Repository, url: &str, refspecs: &[String]) -> Result<(), Error> {
    if refspecs.is_empty() {
        return Ok(());
    }
    let (mut options, mut callbacks) = (PushOptions::new(), credentials());
    // A server that refuses a branch does not fail the push; it only says so here.
    callbacks.push_update_reference(|name, refusal| {
        refusal.map_or(Ok(()), |why| Err(Error::from_str(&format!("{name} was refused: {why}"))))
    });
    options.remote_callbacks(callbacks).proxy_options(proxy());
    repository.remote_anonymous(url)?.push(refspecs, Some(&mut options))
}

fn proxy() -> ProxyOptions<'static> {
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    proxy
}

/// The user's credential helper, SSH agent and usual key files, each tried once.
fn credentials() -> RemoteCallbacks<'static> {
    let home = dirs::home_dir().unwrap_or_default();
    let mut keys = ["id_ed25519", "id_ecdsa", "id_rsa"].map(|name| home.join(".ssh").join(name)).into_iter();
    let mut first = true;
    let mut callbacks = RemoteCallbacks::new();
    callbacks.credentials(move |url, user, allowed| {
        let name = user.unwrap_or("git");
        if allowed == CredentialType::USERNAME {
            return Cred::username(name);
        }
        match (allowed.contains(CredentialType::SSH_KEY), std::mem::take(&mut first)) {
            (true, true) => Cred::ssh_key_from_agent(name),
            (true, false) => {
                let key = keys.find(|key| key.is_file()).ok_or_else(|| Error::from_str("no SSH key was accepted"))?;
                Cred::ssh_key(name, None, &key, None)
            }
            (false, true) => Cred::credential_helper(&Config::open_default()?, url, user),
            (false, false) => Err(Error::from_str("the credentials were refused")),
        }
    });
    callbacks
}
