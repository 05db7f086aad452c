//! One role's metered access to the gateway, for one trial or one piece of work.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::gateway::Shared;
use super::transcript::Transcript;
use super::wire::Signatures;
use super::{Chat, Provider, serve};
use crate::journal::ModelCall;
use crate::spec::{Problem, Role, WITHHELD};
use crate::trace::Trajectory;

const PORT: u16 = 13129;
/// In a shared sandbox the agent and the verifier each have a ticket.
const JUDGE_PORT: u16 = 13130;
/// How long a call that its caller has left may take to end, so that its true usage is known.
const GRACE: Duration = Duration::from_secs(10);

/// Why calls failed through no fault of the caller.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// Worth trying again later.
    #[error("the model's provider failed: {0}")]
    Outage(String),
    #[error("`budget.{0}` is used up")]
    BudgetSpent(&'static str),
    /// Such as a bad key. As an error it is the `Problem` itself.
    #[error("{0}")]
    Rejected(Problem),
}

impl Fault {
    pub(super) fn into_error(self) -> anyhow::Error {
        if let Self::Rejected(problem) = self { problem.into() } else { self.into() }
    }

    pub fn is_budget(error: &anyhow::Error) -> bool {
        matches!(error.downcast_ref(), Some(Self::BudgetSpent(_)))
    }
}

/// Clones share one meter. Its token dies with the last of them.
#[derive(Clone)]
pub struct Ticket {
    pub(super) meter: Arc<Meter>,
    _open: Arc<DropGuard>,
}

pub(super) struct Meter {
    pub gateway: Arc<Shared>,
    pub role: Role,
    pub token: String,
    pub own: Arc<Provider>,
    /// The profile's models that belong to no role. A request may name one.
    pub others: Vec<Arc<Provider>>,
    pub under_way: TaskTracker,
    /// Set once the work that the ticket serves cannot count.
    pub halted: CancellationToken,
    pub closed: CancellationToken,
    /// Where the host's own client connects.
    pub address: OnceCell<SocketAddr>,
    readings: Mutex<Readings>,
}

#[derive(Default)]
pub(super) struct Readings {
    pub calls: Vec<ModelCall>,
    /// The calls of the host's own client, by the tag that it sent.
    pub tagged: HashMap<String, ModelCall>,
    pub signatures: Signatures,
    pub transcript: Transcript,
    /// Requests that the provider failed and has not answered since, by their hash.
    pub unanswered: BTreeMap<u64, String>,
    pub fault: Option<Fault>,
    pub delay: Duration,
    /// Since when the provider had said nothing to a call that was still open when the ticket closed.
    pub silent_since: Option<Instant>,
    log: Option<PathBuf>,
}

/// The relay's route for a connection of type `C`.
type Route<C> = Arc<dyn Fn(C) -> BoxFuture<'static, ()> + Send + Sync>;

impl Ticket {
    pub(super) fn new(gateway: Arc<Shared>, role: Role, own: Arc<Provider>, others: Vec<Arc<Provider>>) -> Self {
        let closed = CancellationToken::new();
        let meter = Meter {
            gateway,
            role,
            token: format!("trueup-{}", uuid::Uuid::new_v4().simple()),
            own,
            others,
            under_way: TaskTracker::new(),
            halted: CancellationToken::new(),
            closed: closed.clone(),
            address: OnceCell::new(),
            readings: Mutex::default(),
        };
        Self { meter: Arc::new(meter), _open: Arc::new(closed.drop_guard()) }
    }

    /// Also appends each call to this file as it ends, so that a kill forgets nothing that was paid for.
    pub fn logged_to(self, file: &Path) -> Self {
        self.meter.readings().log = Some(file.to_owned());
        self
    }

    /// The calls in a file that `logged_to` named.
    pub fn read_log(file: &Path) -> Vec<ModelCall> {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn provider(&self) -> &Provider {
        &self.meter.own
    }

    pub fn model(&self) -> &str {
        &self.meter.own.spec.model
    }

    fn port(&self) -> u16 {
        if self.meter.role == Role::Judge { JUDGE_PORT } else { PORT }
    }

    /// The gateway's address inside a sandbox, without `/v1`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// An entry for a sandbox's `Routes`: `Routes::from([ticket.route()])`.
    pub fn route<C: AsyncRead + AsyncWrite + Send + Unpin + 'static>(&self) -> (u16, Route<C>) {
        let meter = self.meter.clone();
        (self.port(), Arc::new(move |connection| serve::connection(meter.clone(), connection).boxed()))
    }

    /// What the usual clients read, in a sandbox that has the route.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let (url, token, model) = (self.url(), &self.meter.token, self.model());
        let usual = [
            ("OPENAI_BASE_URL", format!("{url}/v1")),
            ("OPENAI_API_BASE", format!("{url}/v1")),
            ("OPENAI_API_KEY", token.clone()),
            ("OPENAI_MODEL", model.to_owned()),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", token.clone()),
            ("ANTHROPIC_MODEL", model.to_owned()),
            ("TRUEUP_MODEL", model.to_owned()),
            ("TRUEUP_MODEL_PATH", self.meter.own.wire.path().to_owned()),
        ];
        usual.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// `env` with the ticket's variables on top, and its token wherever `env` asked for a key.
    pub fn admit(&self, env: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let filled = env.into_iter().map(|(name, value)| (name, value.replace(WITHHELD, &self.meter.token)));
        filled.chain(self.variables()).collect()
    }

    /// A client for the host, metered like any other.
    pub fn chat(&self) -> Chat {
        Chat::new(self.clone())
    }

    /// Lists and logs, with its own, calls that another ticket of the same gateway has paid for.
    pub fn adopt(&self, calls: impl IntoIterator<Item = ModelCall>) {
        calls.into_iter().for_each(|call| self.meter.readings().add(call));
    }

    pub fn calls(&self) -> Vec<ModelCall> {
        self.meter.readings().calls.clone()
    }

    /// The time lost to the provider's failures, and to waiting for the budget.
    pub fn delay(&self) -> Duration {
        self.meter.readings().delay
    }

    /// After `close`: whether the provider fell silent on a call before `time`, at its start or midway.
    pub fn hung_before(&self, time: Instant) -> bool {
        self.meter.readings().silent_since.is_some_and(|sent| sent < time)
    }

    /// The conversation that came through the route, rebuilt.
    pub fn trajectory(&self) -> Trajectory {
        self.meter.readings().transcript.trajectory.clone()
    }

    /// Ends once it is certain that `check` will fail, so that the work can be stopped.
    pub async fn halted(&self) {
        self.meter.halted.cancelled().await;
    }

    /// Fails if a call was lost through no fault of the caller: with a `Problem` for a bad key, else with a `Fault`.
    pub fn check(&self) -> Result<()> {
        let readings = self.meter.readings();
        let unanswered = || readings.unanswered.values().next().cloned().map(Fault::Outage);
        readings.fault.clone().or_else(unanswered).map_or(Ok(()), |fault| Err(fault.into_error()))
    }

    /// Takes no more calls, lets those under way end so that `calls` is complete, and then does `check`.
    pub async fn close(&self) -> Result<()> {
        let meter = &self.meter;
        meter.under_way.close();
        let _ = tokio::time::timeout(GRACE, meter.under_way.wait()).await;
        meter.closed.cancel();
        meter.under_way.wait().await;
        self.check()
    }
}

impl Meter {
    pub fn readings(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The model that a request for `name` gets.
    pub fn provider_for(&self, name: &str) -> &Arc<Provider> {
        let is_named = |provider: &&Arc<Provider>| provider.id == name || provider.spec.model == name;
        [&self.own].into_iter().chain(&self.others).find(is_named).unwrap_or(&self.own)
    }

    pub fn halt(&self, fault: Fault) {
        if !matches!(fault, Fault::Outage(_)) {
            self.gateway.stop(fault.clone());
        }
        self.readings().fault.get_or_insert(fault);
        self.halted.cancel();
    }
}

impl Readings {
    pub fn add(&mut self, call: ModelCall) {
        let append = |file: &PathBuf| {
            // The line break comes first, so that a line that a kill cut short spoils no other.
            let line = format!("\n{}", serde_json::to_string(&call)?);
            fs_err::OpenOptions::new().append(true).create(true).open(file)?.write_all(line.as_bytes())
        };
        if let Some(Err(error)) = self.log.as_ref().map(append) {
            self.fault.get_or_insert(Fault::Rejected(Problem::new(error.to_string(), "check that the disk has room")));
        }
        self.calls.push(call);
    }
}
