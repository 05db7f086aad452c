//! Where every HTTP client starts, and which addresses are this machine's.

use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder};
use url::{Host, Url};

/// Trusts the system's certificates and Mozilla's, since an image may have none.
/// It follows a redirect only within one origin: elsewhere, a key in a header would go along.
pub fn client() -> reqwest::Result<ClientBuilder> {
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|root| Certificate::from_der(root));
    let same_origin = Policy::custom(|attempt| match attempt.previous().first() {
        Some(first) if first.origin() == attempt.url().origin() => Policy::default().redirect(attempt),
        _ => attempt.stop(),
    });
    Ok(Client::builder().tls_certs_merge(roots.collect::<Result<Vec<_>, _>>()?).redirect(same_origin))
}

/// For a server of our own, or the user's FreeCAD. Neither speaks TLS, so the time to load certificates is spared.
pub fn plain_client() -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([])
}

pub fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    })
}
