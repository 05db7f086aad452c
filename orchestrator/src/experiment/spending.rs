//! Brings a proposer's model calls into the journal, also after a kill.

use crate::journal::{Event, Folder, History, Spending};
use crate::model::Ticket;
use crate::propose::CALLS_FILE;

/// The calls for the candidate that is being built, as far as the journal lacks them.
pub(super) fn unrecorded_calls(folder: &Folder, history: &History) -> Option<Event> {
    let candidate = history.next_candidate();
    let recorded = history.spendings().filter(|spent| spent.candidate == candidate).map(|spent| spent.calls.len());
    let calls = Ticket::read_log(&folder.audit_file(candidate, CALLS_FILE)).get(recorded.sum()..)?.to_vec();
    (!calls.is_empty()).then_some(Event::Spent(Spending { candidate, calls }))
}
