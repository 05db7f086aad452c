//! The network mode that a sandbox's proxy enforces now.

use std::sync::{Arc, Mutex, PoisonError};

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::spec::Network;

/// A phase ends when the mode changes, or when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Gate(Arc<Mutex<(Phase, DropGuard)>>);

#[derive(Clone, Debug)]
pub(super) struct Phase {
    pub network: Arc<Network>,
    /// Ends the connections that this mode let through.
    pub over: CancellationToken,
}

impl Phase {
    fn begin(network: Network) -> (Self, DropGuard) {
        let over = CancellationToken::new();
        (Self { network: Arc::new(network), over: over.clone() }, over.drop_guard())
    }
}

impl Gate {
    pub fn new(network: Network) -> Self {
        Self(Arc::new(Mutex::new(Phase::begin(network))))
    }

    pub fn set(&self, network: &Network) {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *current.0.network != *network {
            *current = Phase::begin(network.clone());
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_end_with_their_mode_or_their_sandbox() {
        let gate = Gate::new(Network::Public);
        let first = gate.phase().over;
        gate.set(&Network::Public);
        assert!(!first.is_cancelled());
        gate.set(&Network::None);
        let second = gate.phase().over;
        assert!(first.is_cancelled() && !second.is_cancelled());
        drop(gate);
        assert!(second.is_cancelled());
    }
}
