//! `agent_source`: a folder, or `URL[@ref][#subfolder]`.

use std::fmt;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Folder(PathBuf),
    Git(GitSource),
}

#[derive(Clone, Debug, PartialEq)]
pub struct GitSource {
    pub url: String,
    pub reference: Option<String>,
    pub subfolder: Option<PathBuf>,
}

impl Source {
    /// A relative path starts at `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self, String> {
        let (repository, subfolder) = text.split_once('#').map_or((text, None), |(url, sub)| (url, Some(sub)));
        // `@` also appears in `git@host` and in credentials, so it starts a ref only directly after `.git`.
        let (url, reference) = match repository.rfind(".git@") {
            Some(at) => (&repository[..at + 4], Some(&repository[at + 5..])),
            None => (repository, None),
        };
        let is_short_form = short_form_host(url).is_some()
            && (url.starts_with("git@") || (url.ends_with(".git") && !resolve(url, base).exists()));
        let remote = url.contains("://") || is_short_form;
        if url.starts_with("http") && remote && !is_short_form && url::Url::parse(url).is_err() {
            return Err("it is not a URL; in a password, write `#` as %23, `/` as %2F and `?` as %3F".to_owned());
        }
        if !remote && !url.ends_with(".git") {
            return Ok(Self::Folder(resolve(text, base)));
        }
        let subfolder = subfolder.filter(|sub| !sub.is_empty()).map(PathBuf::from);
        if subfolder.iter().flat_map(|sub| sub.components()).any(|part| !matches!(part, Component::Normal(_))) {
            return Err("the part after `#` must be a plain relative path".to_owned());
        }
        let url = if remote { url.to_owned() } else { resolve(url, base).display().to_string() };
        Ok(Self::Git(GitSource { url, reference: reference.map(str::to_owned), subfolder }))
    }
}

/// Git reads `[USER@]HOST:PATH` as SSH if no slash comes before the colon.
fn short_form_host(url: &str) -> Option<&str> {
    let (start, _) = url.split_once(':').filter(|(start, rest)| !start.contains('/') && !rest.starts_with("//"))?;
    start.rsplit('@').next()
}

/// The credentials in an HTTP URL.
pub struct Login {
    pub origin: String,
    pub user: String,
    pub password: Option<String>,
}

impl GitSource {
    fn http_url(&self) -> Option<url::Url> {
        url::Url::parse(&self.url).ok().filter(|url| url.scheme().starts_with("http"))
    }

    pub fn login(&self) -> Option<Login> {
        let url = self.http_url()?;
        let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = (decoded(url.username()), url.password().map(decoded));
        (!user.is_empty() || password.is_some()).then(|| Login {
            origin: url.origin().ascii_serialization(),
            user,
            password,
        })
    }

    /// Without any credentials.
    pub fn shown_url(&self) -> String {
        match url::Url::parse(&self.url) {
            Ok(mut url) if url.scheme().starts_with("http") => {
                let _ = (url.set_username(""), url.set_password(None));
                url.into()
            }
            Ok(mut url) if url.password().is_some() => {
                let _ = url.set_password(None);
                url.into()
            }
            _ => self.url.clone(),
        }
    }

    /// A message from git without the credentials in the URL.
    pub fn conceal(&self, message: &str) -> String {
        let message = message.replace(&self.url, &self.shown_url());
        let Some(url) = self.http_url() else {
            return message;
        };
        // Git also quotes the address with the user alone, which is often a token, and with a submodule's path.
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        message.replace(&format!("//{user}:{password}@"), "//").replace(&format!("//{user}@"), "//")
    }

    /// Empty for a repository on this machine.
    pub fn host(&self) -> String {
        let short_form = short_form_host(&self.url).map(str::to_owned);
        short_form.or_else(|| Some(url::Url::parse(&self.url).ok()?.host_str()?.to_owned())).unwrap_or_default()
    }
}

/// Shows the source without any credentials in its URL.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let git = match self {
            Self::Folder(folder) => return folder.display().fmt(f),
            Self::Git(git) => git,
        };
        git.shown_url().fmt(f)?;
        git.reference.iter().try_for_each(|reference| write!(f, "@{reference}"))?;
        git.subfolder.iter().try_for_each(|subfolder| write!(f, "#{}", subfolder.display()))
    }
}

/// A path as a profile writes it: `~` is the home folder, and a relative path starts at `base`.
pub fn resolve(path: impl AsRef<Path>, base: &Path) -> PathBuf {
    let path = path.as_ref();
    let joined = match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    };
    joined.canonicalize().unwrap_or(joined)
}
