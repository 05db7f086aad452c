//! Makes a trajectory that someone else wrote into one that Harbor accepts.

use std::collections::HashSet;

use super::{Source, Step, Trajectory};

impl Trajectory {
    /// Keeps what was said and done, and drops what the format forbids. `None` if there are no steps.
    pub fn repaired(self) -> Option<Self> {
        let mut repaired = Self { agent: self.agent, notes: self.notes, ..Self::new("", "") };
        for mut step in self.steps {
            if step.source != Source::Agent {
                step = Step {
                    timestamp: step.timestamp,
                    observation: step.observation,
                    ..Step::new(step.source, step.message)
                };
            }
            step.timestamp =
                step.timestamp.and_then(|time| Some(format!("{:.3}", time.parse::<jiff::Timestamp>().ok()?)));
            // The files that its parts name stayed in the sandbox.
            step.message = step.message.text().into();
            let calls: HashSet<&str> = step.tool_calls.iter().map(|call| call.tool_call_id.as_str()).collect();
            for result in step.observation.iter_mut().flat_map(|observation| &mut observation.results) {
                result.source_call_id.take_if(|id| !calls.contains(id.as_str()));
                result.content = result.content.text().into();
                result.subagent_trajectory_ref.clear();
            }
            repaired.push(step);
        }
        for (number, subagent) in (1..).zip(self.subagent_trajectories.into_iter().filter_map(Self::repaired)) {
            let trajectory_id = Some(format!("{}-{number}", subagent.agent.name));
            repaired.subagent_trajectories.push(Self { trajectory_id, ..subagent });
        }
        (!repaired.steps.is_empty()).then_some(repaired)
    }
}
