//! Slots, and one trial's use of one.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::attached::Attached;
use super::managed::Managed;
use crate::sandbox::cache::{self, Lock};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Blueprint, Pod};
use crate::spec::{App, Image, SessionSpec, Task};

pub struct Sessions {
    spec: SessionSpec,
    /// One a slot. Other `trueup` processes respect them.
    locks: Vec<PathBuf>,
}

/// What a session needs to know of a trial.
pub struct Visit<'a> {
    pub task: &'a Task,
    pub agent_dir: Option<&'a Path>,
    /// Host folders that an agent has no business naming.
    pub held_out: &'a [PathBuf],
    /// Tells the user why the run is waiting.
    pub notify: &'a (dyn Fn(String) + Send + Sync),
}

#[derive(Debug, PartialEq)]
pub enum SessionEnd {
    Sound,
    /// The agent's own call crashed or hung FreeCAD.
    KilledByAgent(String),
    /// FreeCAD was killed or frozen during a call, which something outside the trial may have done.
    Struck(String),
    /// The agent named a held-out folder in a call.
    Trespass,
    Lost(String),
}

enum Kind {
    Managed(Option<Managed>),
    Attached(Attached),
    /// The trial starts it, since a task may ask for one with no session.
    Desktop,
}

/// A trial's claim on a session. The slot is free again when this is dropped.
pub struct Booking<'a> {
    sessions: &'a Sessions,
    visit: Visit<'a>,
    kind: Kind,
    lease: Option<Lock>,
}

impl Sessions {
    pub fn new(spec: SessionSpec) -> Self {
        let names = match &spec.attach {
            Some(address) => vec![format!("attached-{}", address.rsplit(':').next().unwrap_or_default())],
            None if spec.app == App::Desktop => (0..spec.slots()).map(|slot| format!("desktop-{slot}")).collect(),
            None => (0..spec.slots()).map(|slot| format!("freecad-{slot}")).collect(),
        };
        let locks = names.iter().map(|name| cache::dir().join("leases").join(name)).collect();
        Self { locks, spec }
    }

    pub fn is_attached(&self) -> bool {
        self.spec.attach.is_some()
    }

    /// Adds what the session needs to a sandbox that has not started yet.
    pub fn book<'a>(&'a self, visit: Visit<'a>, blueprint: &mut Blueprint, routes: &mut Routes) -> Result<Booking<'a>> {
        let kind = match &self.spec.attach {
            Some(address) => Kind::Attached(Attached::new(address, visit.held_out, routes)?),
            None if self.spec.app == App::Desktop => Kind::Desktop,
            None => {
                blueprint.sidecar = Some(Image::Toolbox { freecad: true });
                if let Image::Toolbox { freecad } = &mut blueprint.image {
                    *freecad = true;
                }
                Kind::Managed(None)
            }
        };
        Ok(Booking { sessions: self, visit, kind, lease: None })
    }
}

impl Booking<'_> {
    /// A fresh FreeCAD touches nothing shared, so it starts while the trial before still holds the slot.
    pub async fn prepare(&mut self, pod: &Pod) -> Result<()> {
        if let Kind::Managed(managed) = &mut self.kind {
            *managed = Some(Managed::start(pod, &self.sessions.spec).await?);
        }
        Ok(())
    }

    /// Waits for a slot, and returns once FreeCAD answers in the sandbox.
    pub async fn begin(&mut self, pod: &Pod) -> Result<()> {
        self.lease = Some(Lock::take_any(&self.sessions.locks).await?);
        if let Kind::Attached(attached) = &mut self.kind {
            attached.begin(pod, &self.visit).await?;
        }
        Ok(())
    }

    /// Saves the trial's documents into the working directory, writes the session's log and frees the slot.
    pub async fn end(self, pod: &Pod, log: &Path) -> Result<SessionEnd> {
        match self.kind {
            Kind::Managed(None) | Kind::Desktop => Ok(SessionEnd::Sound),
            Kind::Managed(Some(managed)) => {
                drop(self.lease);
                managed.end(log).await
            }
            Kind::Attached(attached) => attached.end(pod, &self.visit, log).await,
        }
    }
}
