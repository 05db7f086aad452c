//! Ctrl-C and SIGTERM. The first lets running agents finish; the second, or the end of the grace, does not.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::terminal::note;

const GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct Interrupt {
    pub drain: CancellationToken,
    pub abandon: CancellationToken,
}

impl Interrupt {
    pub fn watch() -> Result<Self> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let tokens = Self::default();
        let Self { drain, abandon } = tokens.clone();
        tokio::spawn(async move {
            let mut next = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
            next().await;
            note(format!(
                "Stopping. Running trials have {} s to finish; press Ctrl-C again to drop them.",
                GRACE.as_secs()
            ));
            drain.cancel();
            let _ = tokio::time::timeout(GRACE, next()).await;
            abandon.cancel();
        });
        Ok(tokens)
    }
}
