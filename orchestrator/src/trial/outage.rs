//! Waits for an engine that has stopped answering, so that a restart in the night does not use up a trial's tries.

use std::time::Duration;

use super::Bench;

const PATIENCE: Duration = Duration::from_secs(600);
const PERIOD: Duration = Duration::from_secs(1);

impl Bench {
    pub async fn await_backend(&self) {
        let waiting = async {
            let Err(error) = self.backend.sweep().await else { return };
            let minutes = PATIENCE.as_secs() / 60;
            (self.notify)(format!("Waiting up to {minutes} minutes for the sandbox's engine: {}", error.root_cause()));
            while self.backend.sweep().await.is_err() {
                tokio::time::sleep(PERIOD).await;
            }
        };
        self.draining.run_until_cancelled(tokio::time::timeout(PATIENCE, waiting)).await;
    }
}
