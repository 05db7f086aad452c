//! What all tickets share: the providers, the keys and the budget.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::purse::Purse;
use super::{Fault, Provider, Ticket};
use crate::journal::ModelCall;
use crate::spec::{Budget, HostVariables, ModelSpec, Problem, Profile, Role};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// A model may think this long before its first word.
const SILENCE_LIMIT: Duration = Duration::from_secs(900);

/// Cheap to clone. It makes no connection until a ticket is used.
#[derive(Clone, Default)]
pub struct Gateway(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    models: BTreeMap<String, Result<Arc<Provider>, Problem>>,
    pub purse: Purse,
    /// What ended all calls: a bad key, or the budget.
    pub stop: OnceLock<Fault>,
    pub stopped: CancellationToken,
    client: OnceCell<reqwest::Client>,
    pub own_client: OnceCell<genai::Client>,
}

impl Gateway {
    /// A fault in a model shows when a ticket for it is asked for.
    pub fn new(models: &BTreeMap<String, ModelSpec>, variables: &HostVariables) -> Self {
        let provider = |(id, spec): (&String, _)| (id.clone(), Provider::new(id, spec, variables).map(Arc::new));
        Self(Arc::new(Shared { models: models.iter().map(provider).collect(), ..Shared::default() }))
    }

    /// With the profile's whole budget left.
    pub fn of(profile: &Profile) -> Self {
        let gateway = Self::new(&profile.settings.models, &profile.variables);
        gateway.limit(&profile.config.budget, 0.0, 0.0);
        gateway
    }

    /// Sets the budget, and what earlier work has used of it.
    pub fn limit(&self, budget: &Budget, spent_usd: f64, elapsed_seconds: f64) {
        self.0.purse.limit(budget, spent_usd, elapsed_seconds);
    }

    /// Takes calls that another process made off the budget.
    pub fn charge(&self, calls: &[ModelCall]) {
        calls.iter().for_each(|call| self.0.purse.pay("", call.cost_usd.unwrap_or(f64::INFINITY)));
    }

    /// Cancelled once no more calls will be served.
    pub fn stopped(&self) -> CancellationToken {
        self.0.stopped.child_token()
    }

    /// Fails with the cause, once no more calls will be served.
    pub fn check(&self) -> anyhow::Result<()> {
        self.0.stop.get().map_or(Ok(()), |fault| Err(fault.clone().into_error()))
    }

    pub fn serves(&self, role: Role) -> bool {
        role.pick(&self.0.models).is_some()
    }

    /// A new meter for the role's model: `models.ROLE`, else `models.default`.
    pub fn ticket(&self, role: Role) -> Result<Ticket, Problem> {
        let own = role.pick(&self.0.models).ok_or_else(|| role.lacks_model())?.clone()?;
        own.check_key()?;
        let others = self.0.models.iter().filter(|(id, _)| !Role::is_reserved(id));
        let others = others.map(|(_, provider)| provider.clone()).collect::<Result<Vec<_>, _>>()?;
        others.iter().try_for_each(|provider| provider.check_key())?;
        Ok(Ticket::new(self.0.clone(), role, own, others))
    }
}

impl Shared {
    pub async fn client(&self) -> reqwest::Result<&reqwest::Client> {
        // A redirect could turn the call into a GET.
        let build = async || {
            let client = crate::http::client()?.redirect(reqwest::redirect::Policy::none());
            client.connect_timeout(CONNECT_LIMIT).read_timeout(SILENCE_LIMIT).build()
        };
        self.client.get_or_try_init(build).await
    }

    pub fn stop(&self, fault: Fault) {
        let _ = self.stop.set(fault);
        self.stopped.cancel();
    }
}
