//! The network mode that a sandbox's proxy enforces now.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::sync::CancellationToken;

use crate::spec::Network;

#[derive(Clone, Debug)]
pub struct Gate(Arc<Mutex<Phase>>);

#[derive(Clone, Debug)]
pub(super) struct Phase {
    pub network: Arc<Network>,
    /// Ends the connections that this mode let through.
    pub over: CancellationToken,
}

impl Gate {
    pub fn new(network: Network) -> Self {
        Self(Arc::new(Mutex::new(Phase { network: Arc::new(network), over: CancellationToken::new() })))
    }

    pub fn set(&self, network: &Network) {
        let mut phase = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *phase.network != *network {
            phase.over.cancel();
            *phase = Phase { network: Arc::new(network.clone()), over: CancellationToken::new() };
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
