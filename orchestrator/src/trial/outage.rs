//! Faults of the machine that must not use up a trial's tries.

use std::io;
use std::time::Duration;

use super::Bench;

const PATIENCE: Duration = Duration::from_secs(600);
const PERIOD: Duration = Duration::from_secs(1);

/// On the host. Another try would pay for the agent again, and fail in the same way.
pub(super) fn is_full_disk(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
}

impl Bench {
    /// Waits for an engine that has stopped answering, as in a restart, or whose disk is full.
    pub async fn await_backend(&self) {
        let ask = async || self.backend.sweep().await.and_then(|_| Ok(self.backend.check_room()?));
        let waiting = async {
            let Err(error) = ask().await else { return };
            let minutes = PATIENCE.as_secs() / 60;
            (self.notify)(format!("Waiting up to {minutes} minutes for the sandbox's engine: {}", error.root_cause()));
            while ask().await.is_err() {
                tokio::time::sleep(PERIOD).await;
            }
        };
        self.draining.run_until_cancelled(tokio::time::timeout(PATIENCE, waiting)).await;
    }
}
