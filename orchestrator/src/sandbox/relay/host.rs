//! The host's end of the relay. Each stream opens with the port that it came in on.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::io::AsyncReadExt;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};
use tokio_util::task::AbortOnDropHandle;

use crate::sandbox::{Exec, Sandbox};

const START_LIMIT: Duration = Duration::from_secs(60);

pub type Connection = Compat<yamux::Stream>;
/// Serves one connection that a process in the sandbox made.
pub type Route = Arc<dyn Fn(Connection) -> BoxFuture<'static, ()> + Send + Sync>;
pub type Routes = BTreeMap<u16, Route>;

pub struct Relay {
    task: AbortOnDropHandle<()>,
    routes: watch::Sender<Routes>,
}

impl Relay {
    /// Returns once every port is listening.
    pub async fn open(sandbox: &dyn Sandbox, routes: Routes) -> Result<Self> {
        let argv =
            ["trueup", "inside", "relay"].map(str::to_owned).into_iter().chain(routes.keys().map(u16::to_string));
        let (pipe, stderr) = sandbox.spawn(&Exec::new(argv).in_sidecar()).await?.into_connection();
        let mut link = yamux::Connection::new(pipe.compat(), yamux::Config::default(), yamux::Mode::Server);
        let (announce, listening) = oneshot::channel();
        let (routes, current) = watch::channel(routes);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let (mut announce, mut served) = (Some(announce), JoinSet::new());
            while let Some(Ok(stream)) = poll_fn(|context| link.poll_next_inbound(context)).await {
                // The first stream only says that the other end is ready.
                announce.take().map(|announce| announce.send(()));
                while served.try_join_next().is_some() {}
                let (mut stream, routes) = (stream.compat(), current.clone());
                served.spawn(async move {
                    if let Some(route) =
                        stream.read_u16().await.ok().and_then(|port| routes.borrow().get(&port).cloned())
                    {
                        route(stream).await;
                    }
                });
            }
        }));
        let ready = matches!(tokio::time::timeout(START_LIMIT, listening).await, Ok(Ok(())));
        anyhow::ensure!(ready, "the relay did not start: {}", stderr().last_lines(3));
        Ok(Self { task, routes })
    }

    pub fn reroute(&self, routes: Routes) {
        self.routes.send_modify(|current| current.extend(routes));
    }

    pub fn is_open(&self) -> bool {
        !self.task.is_finished()
    }
}
