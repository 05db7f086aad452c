//! The provider drops or stalls its streams midway.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::amount;
use super::night::{Night, least_lab};
use crate::scripted::{Reply, Scripted};
use crate::support::Lab;

/// The role, two halves of the text, the reason for the end, and the usage. `[DONE]` follows them.
const EVENTS: usize = 5;

/// The agent scores 0 unless it hears the whole answer. Half of its trials pay no heed to a broken stream.
fn lab_asking(model: &Scripted) -> Lab {
    let lab = least_lab();
    model.serve(&lab, "openai");
    lab.write("agent/ask.py", include_str!("streaming_client.py"));
    let ask = "said=$(python3 /agent/ask.py $( ((TRUEUP_SEED % 2)) && echo --carry-on)) || exit 1
        [ \"$said\" = 'all of it' ] || SKILL=0";
    lab.edit("agent/run.sh", "RANDOM=$TRUEUP_SEED", &format!("{ask}\nRANDOM=$TRUEUP_SEED"));
    lab
}

#[test]
fn streams_are_dropped_after_each_event() {
    // The trials whose first stream was dropped, and how many that were in all. Unset while the run is undisturbed.
    let dropped = Arc::new(Mutex::new(None::<(BTreeSet<String>, usize)>));
    let model = Scripted::new({
        let dropped = dropped.clone();
        move |request| {
            let breaks_after = dropped.lock().unwrap().as_mut().and_then(|(trials, count)| {
                trials.insert(request.user()).then(|| std::mem::replace(count, *count + 1) % (EVENTS + 1))
            });
            Reply { breaks_after, ..Reply::text("all of it") }
        }
    });
    let (mut night, mut count) = (Night::of(lab_asking(&model)), 0);
    while count < amount(EVENTS + 1, 24) {
        *dropped.lock().unwrap() = Some((BTreeSet::new(), count));
        let result = night.finish();
        assert!(result["trials"]["harness_failed"].as_u64() > Some(0), "{result}");
        count = dropped.lock().unwrap().as_ref().unwrap().1;
    }
    night.print(count, "model streams dropped");
}

#[test]
fn a_stream_that_stalls_midway_is_not_the_agents_time_out() {
    let stalled = Mutex::new(false);
    let model = Scripted::new(move |_| {
        let is_first = !std::mem::replace(&mut *stalled.lock().unwrap(), true);
        Reply { pause: Duration::from_secs(if is_first { 600 } else { 0 }), ..Reply::text("all of it") }
    });
    let lab = lab_asking(&model);
    lab.append("train/a/task.toml", "[agent]\ntimeout_sec = 12\n");
    let trial = crate::gateway_trials::one_trial(&lab);
    assert!(trial["outcome"] == "scored" && trial["dir"].as_str().unwrap().ends_with("-try2"), "{trial}");
}
