//! An HTTP proxy on the host: the only way out of a sandbox that has no network of its own.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use futures::FutureExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::gate::Phase;
use super::{Gate, Route};
use crate::spec::Network;

pub const PROXY_PORT: u16 = 13128;

pub fn variables() -> impl Iterator<Item = (String, String)> {
    variables_at("127.0.0.1", &[])
}

/// For a proxy on `host`, with the `neighbours` that are reached without it.
pub fn variables_at(host: &str, neighbours: &[String]) -> impl Iterator<Item = (String, String)> + use<> {
    let proxy = format!("http://{host}:{PROXY_PORT}");
    let direct = neighbours.iter().fold("localhost,127.0.0.1,::1".to_owned(), |list, name| list + "," + name);
    [("http_proxy", proxy.clone()), ("https_proxy", proxy), ("no_proxy", direct)]
        .into_iter()
        .flat_map(|(name, value)| [(name.to_uppercase(), value.clone()), (name.to_owned(), value)])
}

pub fn route(gate: Gate) -> Route {
    Arc::new(move |connection| {
        let phase = gate.phase();
        let over = phase.over.clone();
        let service = service_fn(move |request| {
            forward(request, phase.clone()).map(|answer| Ok::<_, Infallible>(answer.unwrap_or_else(refusal)))
        });
        let served = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(connection), service);
        over.run_until_cancelled_owned(served.with_upgrades()).map(drop).boxed()
    })
}

#[derive(Debug, thiserror::Error)]
#[error("the task's network mode does not allow {0}")]
struct Forbidden(String);

/// A client gives up on a 403, and may try again after a 502.
fn refusal(error: anyhow::Error) -> Response<Body> {
    let mut response = Response::new(Body::from(format!("trueup: {error:#}\n")));
    *response.status_mut() = if error.is::<Forbidden>() { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
    response
}

async fn forward(mut request: Request<Incoming>, Phase { network, over }: Phase) -> Result<Response<Body>> {
    let uri = request.uri().clone();
    let host = uri
        .host()
        .ok_or_else(|| Forbidden("a request that names no host".into()))?
        .trim_matches(['[', ']'])
        .to_lowercase();
    let mut upstream = connect(&network, &host, uri.port_u16().unwrap_or(80)).await?;
    if request.method() == Method::CONNECT {
        tokio::spawn(over.run_until_cancelled_owned(async move {
            let mut tunnel = TokioIo::new(hyper::upgrade::on(request).await?);
            anyhow::Ok(tokio::io::copy_bidirectional(&mut tunnel, &mut upstream).await?)
        }));
        return Ok(Response::new(Body::empty()));
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(upstream)).await?;
    tokio::spawn(connection);
    *request.uri_mut() = uri.path_and_query().map_or("/", |path| path.as_str()).parse()?;
    Ok(sender.send_request(request).await?.map(Body::new))
}

async fn connect(network: &Network, host: &str, port: u16) -> Result<TcpStream> {
    // Even a look-up carries data out, so a name that cannot be allowed is not resolved.
    anyhow::ensure!(may_resolve(network, host), Forbidden(host.to_owned()));
    let addresses = tokio::net::lookup_host((host, port)).await?;
    let addresses: Vec<SocketAddr> = addresses.filter(|address| allows(network, host, address.ip())).collect();
    anyhow::ensure!(!addresses.is_empty(), Forbidden(host.to_owned()));
    Ok(TcpStream::connect(&addresses[..]).await?)
}

fn names(entry: &str, host: &str) -> bool {
    let entry = entry.to_lowercase();
    entry.strip_prefix('*').map_or(entry == host, |suffix| suffix.starts_with('.') && host.ends_with(suffix))
}

fn range(entry: &str) -> Option<ipnet::IpNet> {
    entry.parse().ok().or_else(|| entry.parse::<IpAddr>().ok().map(Into::into))
}

fn may_resolve(network: &Network, host: &str) -> bool {
    match network {
        Network::Allowlist(entries) => entries.iter().any(|entry| names(entry, host) || range(entry).is_some()),
        other => *other == Network::Public,
    }
}

/// The host's own services, such as a live FreeCAD, are reached only through an address that the task lists.
fn allows(network: &Network, host: &str, address: IpAddr) -> bool {
    let address = address.to_canonical();
    let private_to_host = address.is_loopback()
        || address.is_unspecified()
        || match address {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local(),
        };
    match network {
        Network::Public => !private_to_host,
        Network::None => false,
        Network::Allowlist(entries) => entries
            .iter()
            .any(|entry| range(entry).map_or(names(entry, host) && !private_to_host, |range| range.contains(&address))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowlist_admits_its_names_and_ranges_and_nothing_else() {
        let list = Network::Allowlist(["API.example.com", "*.files.example", "192.0.2.0/28"].map(Into::into).into());
        let admits = |host, address: &str| allows(&list, host, address.parse().unwrap());
        assert!(admits("api.example.com", "198.51.100.1"));
        assert!(admits("a.files.example", "198.51.100.1"));
        assert!(admits("other.example", "192.0.2.7"));
        assert!(!admits("evilfiles.example", "198.51.100.1"));
        assert!(!admits("other.example", "192.0.2.17"));
        assert!(!admits("api.example.com", "127.0.0.1"));
    }

    #[tokio::test]
    async fn a_host_that_is_down_is_told_from_one_that_is_forbidden() {
        // Bound and not listening, so the port is this test's and refuses.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listed = Network::Allowlist(["127.0.0.1"].map(Into::into).into());
        for (network, status) in [(listed, 502), (Network::Public, 403), (Network::None, 403)] {
            let error = connect(&network, "127.0.0.1", closed.local_addr().unwrap().port()).await.unwrap_err();
            assert_eq!(refusal(error).status(), status);
        }
    }

    #[test]
    fn the_public_network_does_not_include_the_host_itself() {
        for address in ["127.0.0.1", "0.0.0.0", "::1", "::ffff:127.0.0.1", "169.254.0.7", "fe80::1"] {
            assert!(!allows(&Network::Public, "any.example", address.parse().unwrap()), "{address}");
        }
        assert!(allows(&Network::Public, "any.example", "198.51.100.1".parse().unwrap()));
    }
}
