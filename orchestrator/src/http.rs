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

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::http::{HeaderMap, StatusCode};
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    /// A server on loopback whose `/key` answers with the key that it was sent.
    async fn serve(routes: Router) -> String {
        let echo = async |headers: HeaderMap| headers["x-api-key"].to_str().unwrap().to_owned();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes.route("/key", get(echo))).into_future());
        url
    }

    #[tokio::test]
    async fn a_key_follows_a_redirect_only_within_its_origin() {
        let to = |url: &str| {
            let redirect = Redirect::temporary(url);
            get(move || std::future::ready(redirect.clone()))
        };
        let elsewhere = format!("{}/key", serve(Router::new()).await);
        let routes = Router::new().route("/near", to("/key")).route("/far", to(&elsewhere));
        let own = serve(routes.route("/near-then-far", to("/far")).route("/loop", to("/loop"))).await;
        let client = client().unwrap().no_proxy().build().unwrap();
        let ask = |path: &str| client.get(format!("{own}/{path}")).header("x-api-key", "secret").send();

        assert_eq!(ask("near").await.unwrap().text().await.unwrap(), "secret");
        for path in ["far", "near-then-far"] {
            let response = ask(path).await.unwrap();
            assert_eq!(response.status(), StatusCode::TEMPORARY_REDIRECT);
            assert_eq!(response.headers()["location"], elsewhere);
        }
        assert!(ask("loop").await.unwrap_err().is_redirect());
    }
}
