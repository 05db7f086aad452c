//! trueup is killed, its journal is torn or cut back, and a second run is started beside it.

use std::process::Child;

use rand::RngExt;

use super::night::{JOURNAL, Night, OUT, RUN, least_lab};
use super::{amount, seeded};
use crate::support::{Ran, candidate, wait_until};

fn await_lines(night: &Night, run: &mut Child, count: usize) {
    wait_until("the journal grows", || night.lines().len() >= count || run.try_wait().unwrap().is_some());
}

#[test]
fn killed_at_each_line_of_the_journal() {
    let (mut night, mut kills, mut stride) = (Night::eventful(), 0, 1);
    // Each start writes `resumed` and perhaps `spent` lines again, so the stride grows until a new line is reached.
    let is_new = |line: &String| !line.contains("{\"resumed\"") && !line.contains("{\"spent\"");
    while night.lab.events(OUT, "stopped").is_empty() {
        let before = night.lines();
        let goal = before.len() + stride;
        assert!(stride < 20 && kills < 2000, "the run makes no headway");
        let mut run = night.start();
        await_lines(&night, &mut run, goal);
        night.kill(run);
        // Lines that came before the signal did are taken back, so that the run resumes from exactly that line.
        let lines = night.lines();
        night.lab.write(JOURNAL, &lines[..goal.min(lines.len())].concat());
        stride = if night.lines()[before.len()..].iter().any(is_new) { amount(5, 1) } else { stride + 1 };
        kills += 1;
    }
    night.finish();
    assert!(kills >= 5);
    night.print(kills, "kills at a line of the journal");
}

#[test]
fn a_kill_among_the_lines_of_an_ungradable_trial_earns_it_no_more_tries() {
    // The first gives a reward outside its range, and the second one that is no number.
    for (change, tries) in
        [("echo SKILL=900 >> settings.env", 1), ("echo 'SKILL=5; echo() { printf NaN; }' >> settings.env", 3)]
    {
        let lab = least_lab();
        lab.propose(change);
        let calm = lab.trueup(RUN).exits(0).json();
        assert_eq!(calm["trials"]["harness_failed"], tries);
        let journal = lab.read(JOURNAL);
        let lines: Vec<_> = journal.split_inclusive('\n').collect();
        let dropped = lines.iter().position(|line| line.contains("{\"unmeasurable\"")).unwrap();
        for end in dropped - tries..=dropped {
            lab.write(JOURNAL, &lines[..end].concat());
            let resumed = lab.trueup(RUN).exits(0).json();
            assert_eq!((&resumed["trials"], candidate(&resumed, 1)), (&calm["trials"], candidate(&calm, 1)));
        }
    }
}

#[test]
fn killed_at_random_moments() {
    let (mut night, mut rng, mut kills) = (Night::eventful(), seeded(), 0);
    while kills < amount(10, 200) {
        let run = night.start();
        std::thread::sleep(night.length.mul_f64(rng.random_range(0.0..0.25)));
        if night.kill(run) { drop(night.finish()) } else { kills += 1 }
    }
    night.finish();
    night.print(kills, "kills at random moments");
}

#[test]
fn the_last_line_is_torn() {
    let (mut night, mut rng, tears) = (Night::eventful(), seeded(), amount(5, 30));
    for _ in 0..tears {
        let mut run = night.start();
        await_lines(&night, &mut run, night.lines().len() + rng.random_range(3..7));
        let is_over = night.kill(run);
        let lines = night.lines();
        let (whole, last) = (lines.concat(), lines.last().unwrap());
        let torn = &whole.as_bytes()[..whole.len() - rng.random_range(1..last.len())];
        std::fs::write(night.lab.path(JOURNAL), torn).unwrap();
        if is_over || last.contains("\"stopped\"") {
            night.finish();
        }
    }
    night.finish();
    night.print(tears, "torn last lines");
}

#[test]
fn two_runs_start_on_one_folder() {
    let (mut night, mut rng, mut refused) = (Night::eventful(), seeded(), 0);
    for round in 0..amount(1, 6) {
        let mut first = night.start();
        await_lines(&night, &mut first, if round % 2 == 0 { 0 } else { rng.random_range(1..10) });
        let both = [night.start(), first].map(Ran::of);
        assert!(both.iter().any(|ran| ran.status == Some(0)), "{both:?}");
        // One that waited the other out finds the work done.
        for ran in both.into_iter().filter(|ran| ran.status != Some(0)) {
            ran.exits(2).says("is in use by another trueup");
            refused += 1;
        }
        assert_eq!(night.lab.events(OUT, "resumed").len(), 0);
        night.finish();
    }
    night.print(refused, "second runs refused");
}

#[test]
fn a_journal_that_was_cut_back_gives_no_candidate_the_trials_of_another() {
    let lab = least_lab();
    // Like a model, it writes something else each time, and here something worse.
    let model = crate::scripted::Scripted::new({
        let asked = std::sync::atomic::AtomicBool::new(false);
        move |_| {
            let is_again = asked.swap(true, std::sync::atomic::Ordering::Relaxed);
            crate::scripted::Reply::text(if is_again { "SKILL=10" } else { "SKILL=70" })
        }
    });
    model.serve(&lab, "openai");
    lab.write("proposer/ask.py", include_str!("streaming_client.py"));
    lab.propose("python3 /proposer/ask.py >> settings.env");
    assert_eq!(lab.trueup(RUN).exits(0).json()["winner"], "agent-1");

    let journal = lab.read(JOURNAL);
    lab.write(
        JOURNAL,
        &journal.split_inclusive('\n').take_while(|line| !line.contains("\"proposed\"")).collect::<String>(),
    );
    assert_eq!(candidate(&lab.trueup(RUN).exits(0).json(), 1)["verdict"], "no_better");
    assert!(lab.path(OUT).join("set-aside").is_dir());

    lab.write(JOURNAL, "");
    lab.trueup(RUN).exits(2).says("holds trials, but its journal is empty");
}
