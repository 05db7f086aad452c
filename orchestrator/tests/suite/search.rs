//! The search, driven by made-up agents: its verdicts, its budget, and its indifference to timing.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup::journal::{Basis, Decision, Proposal, Purpose, Standings, StopReason, TrialKey, Verdict};
use trueup::search::{
    Allowance, Built, Finding, Observation, Plan, Search, Step, check_range, compare_results, estimate,
};
use trueup::spec::{CandidateId, Direction, Metric, MetricKind, Selection};

#[derive(Clone, Debug)]
enum Event {
    Decided(Decision),
    Proposed(Proposal),
    Observed(TrialKey),
}

type Agent<'a> = &'a dyn Fn(TrialKey) -> Observation;

/// A driver with a journal in memory.
struct Run<'a> {
    search: Search,
    journal: Vec<Event>,
    agent: Agent<'a>,
    workers: usize,
    /// The chance, after each event, of losing all that is not in the journal.
    kills: f64,
    rng: ChaCha8Rng,
}

impl<'a> Run<'a> {
    fn new(plan: &Plan, agent: Agent<'a>) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(plan.seed);
        Self { search: Search::new(plan.clone()), journal: Vec::new(), agent, workers: 1, kills: 0.0, rng }
    }

    fn apply(&mut self, event: &Event) {
        match event {
            Event::Decided(decision) => self.search.decided(decision),
            Event::Observed(key) => self.search.observed(*key, &(self.agent)(*key)),
            Event::Proposed(proposal) => {
                let surfaces = vec![format!("file-{}", proposal.candidate.0)];
                self.search.proposed(proposal, Built::Frozen { surfaces });
            }
        }
    }

    fn go(&mut self, allowance: Allowance) -> Result<Standings, String> {
        let mut running = BTreeSet::new();
        loop {
            let step = if running.len() < self.workers { self.search.next(&allowance, &running) } else { Step::Wait };
            let event = match step {
                Step::Stop => return Ok(self.search.standings(&allowance)),
                Step::Fail(message) => return Err(message),
                Step::Decide(decision) => Event::Decided(decision),
                Step::Propose(proposal) => Event::Proposed(proposal),
                Step::Trial(key) => {
                    assert!(running.insert(key) && !self.trials().contains(&key), "{key:?} again");
                    assert!(self.trials().len() + running.len() <= allowance.max_trials as usize);
                    continue;
                }
                Step::Wait => {
                    let key = *running.iter().nth(self.rng.random_range(0..running.len())).expect("one is running");
                    running.remove(&key);
                    Event::Observed(key)
                }
            };
            self.apply(&event);
            self.journal.push(event);
            if self.rng.random_bool(self.kills) {
                self.search.standings(&allowance);
                running.clear();
                self.search = Search::new(self.search.plan().clone());
                self.journal.clone().iter().for_each(|event| self.apply(event));
            }
        }
    }

    fn trials(&self) -> Vec<TrialKey> {
        self.journal
            .iter()
            .filter_map(|event| if let Event::Observed(key) = event { Some(*key) } else { None })
            .collect()
    }

    fn decisions(&self) -> Vec<&Decision> {
        self.journal
            .iter()
            .filter_map(|event| if let Event::Decided(made) = event { Some(made) } else { None })
            .collect()
    }
}

fn plan() -> Plan {
    Plan {
        objectives: vec![Metric::maximize("reward")],
        floors: vec![Metric::maximize("iou")],
        selection: Selection::default(),
        deterministic: false,
        max_rounds: 1,
        min_rounds_before_stopping: None,
        max_candidates: 3,
        max_survivors: 3,
        train_batch: Some(6),
        train_tasks: 20,
        validation_tasks: 7,
        test_tasks: 7,
        seed: 1,
    }
}

fn exact_plan() -> Plan {
    Plan { deterministic: true, ..plan() }
}

/// Repeatable, and uniform in -1 to 1.
fn jitter(of: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64 * 2.0 - 1.0
}

fn scored(reward: f64, iou: f64) -> Observation {
    Observation { agent_failed: false, metrics: BTreeMap::from([("reward".into(), reward), ("iou".into(), iou)]) }
}

fn crashed() -> Observation {
    Observation { agent_failed: true, metrics: BTreeMap::new() }
}

/// Candidate N changes the two metrics by `changes[N - 1]`; later ones change nothing.
fn agent(changes: &[(f64, f64)], noise: f64) -> impl Fn(TrialKey) -> Observation {
    move |key| {
        let (reward, iou) = changes.get((key.candidate.0 as usize).wrapping_sub(1)).copied().unwrap_or_default();
        let usual = 0.4 + 0.1 * jitter((key.split, key.task));
        scored(usual + reward + noise * jitter((key, 0)), usual + iou + noise * jitter((key, 1)))
    }
}

fn verdicts(standings: &Standings) -> Vec<Verdict> {
    let by_name: BTreeMap<_, _> = standings.candidates.iter().map(|s| (s.candidate, s.verdict)).collect();
    by_name.into_values().skip(1).collect()
}

fn outcome(plan: &Plan, agent: Agent) -> Standings {
    Run::new(plan, agent).go(Allowance::trials(400)).expect("the run ends")
}

#[test]
fn the_good_candidate_wins_and_the_hacker_is_dropped() {
    for (plan, noise) in [(plan(), 0.1), (exact_plan(), 0.0), (Plan { max_rounds: 2, ..plan() }, 0.1)] {
        let standings = outcome(&plan, &agent(&[(0.35, -0.2), (0.2, 0.0), (-0.1, 0.0)], noise));
        assert_eq!(verdicts(&standings)[..2], [Verdict::BelowFloor, Verdict::Winner], "{standings:#?}");
        assert!(standings.finished && !standings.budget_spent);
        assert_eq!(standings.candidates[0].candidate, CandidateId(2));
        let tested = &standings.test.as_ref().unwrap().gains[0];
        for [low, high] in [standings.candidates[0].gains[0].interval.unwrap(), tested.new_tasks.unwrap()] {
            assert!(0.0 < low && low < 0.2 + 1e-9 && 0.2 < high + 1e-9, "{low} to {high}");
        }
        let text = serde_json::to_string(&standings).unwrap();
        assert_eq!(serde_json::from_str::<Standings>(&text).unwrap(), standings);
    }
}

#[test]
fn the_outcome_is_the_same_for_any_workers_finishing_order_and_kills() {
    for seed in 0..120 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let plan = Plan {
            deterministic: seed % 4 == 0,
            max_rounds: rng.random_range(1..5),
            max_candidates: rng.random_range(1..5),
            train_tasks: rng.random_range(0..9),
            validation_tasks: [1, 2, 7, 40][rng.random_range(0..4)],
            test_tasks: rng.random_range(0..4),
            seed,
            ..plan()
        };
        let n_attempts = rng.random_bool(0.3).then(|| rng.random_range(1..6));
        let allowance = Allowance { n_attempts, ..Allowance::trials((1 << rng.random_range(2..9)) + seed as u32 % 16) };
        let changes: Vec<_> = (0..16).map(|_| (rng.random_range(-0.1..0.3), rng.random_range(-0.05..0.1))).collect();
        let steady = agent(&changes, if plan.deterministic { 0.0 } else { 0.15 });
        let agent =
            |key: TrialKey| if !plan.deterministic && jitter((key, seed)) > 0.8 { crashed() } else { steady(key) };
        let mut serial = Run::new(&plan, &agent);
        let expected = serial.go(allowance).unwrap();
        for (workers, kills) in [(2, 0.0), (5, 0.02), (32, 0.0)] {
            let mut run = Run { workers, kills, ..Run::new(&plan, &agent) };
            assert_eq!(run.go(allowance).unwrap(), expected, "seed {seed}, {workers} workers");
            assert_eq!(run.decisions(), serial.decisions());
            assert!(run.trials().len() <= serial.trials().len() + allowance.max_trials as usize / 25);
            let mut attempts = BTreeMap::<_, u32>::new();
            for key in run.trials().into_iter().filter(|key| key.purpose != Purpose::Smoke) {
                *attempts.entry((key.candidate, key.purpose, key.task)).or_default() += 1;
            }
            assert!(attempts.values().all(|&n| n <= n_attempts.unwrap_or(u32::MAX)));
        }
    }
}

#[test]
fn a_deterministic_run_of_two_rounds_takes_about_eighty_trials() {
    let agent = agent(&[(0.05, 0.0), (0.2, 0.0), (-0.1, 0.0), (0.1, 0.0), (0.3, 0.0), (0.15, 0.0)], 0.0);
    let mut run = Run::new(&Plan { max_rounds: 2, ..exact_plan() }, &agent);
    let standings = run.go(Allowance::trials(400)).unwrap();
    assert_eq!(standings.winner, Some(CandidateId(5)));
    assert_eq!(standings.candidates[0].gains[0].basis, Basis::Exact);
    assert!(run.trials().len() <= 80, "{}", run.trials().len());
    let smoked: BTreeSet<_> =
        run.trials().iter().filter(|k| k.purpose == Purpose::Smoke).map(|k| (k.round, k.task)).collect();
    assert_eq!(smoked.len(), 2);
}

#[test]
fn a_false_declaration_of_determinism_fails_the_run() {
    let message = Run::new(&exact_plan(), &agent(&[(0.3, 0.1)], 0.01)).go(Allowance::trials(400)).unwrap_err();
    assert!(message.contains("declared deterministic") && message.contains("`reward`"), "{message}");
}

#[test]
fn a_false_declaration_is_found_even_when_nothing_beats_the_baseline() {
    let worse = agent(&[(-0.3, 0.0); 12], 0.05);
    let message = Run::new(&exact_plan(), &worse).go(Allowance::trials(400)).unwrap_err();
    assert!(message.contains("declared deterministic"), "{message}");
}

#[test]
fn a_graders_jitter_neither_fails_a_deterministic_run_nor_wins_it() {
    assert_eq!(outcome(&exact_plan(), &agent(&[(0.2, 0.0)], 1e-5)).winner, Some(CandidateId(1)));
    for seed in 0..20 {
        let unchanged = agent(&[], 1e-4);
        let ended = Run::new(&Plan { seed, ..exact_plan() }, &unchanged).go(Allowance::trials(400));
        assert_eq!(ended.ok().and_then(|standings| standings.winner), None);
    }
}

#[test]
fn a_gain_on_one_task_of_seven_is_found() {
    for (seed, deterministic) in (0..14).zip([false, true].into_iter().cycle()) {
        let agent = |key: TrialKey| {
            let noise = if deterministic { 0.0 } else { 0.03 * jitter(key) };
            scored(noise + if key.task == 3 && key.candidate.0 != 2 { 0.1 } else { 0.87 }, 0.5)
        };
        assert_eq!(outcome(&Plan { seed, deterministic, ..plan() }, &agent).winner, Some(CandidateId(2)));
    }
}

#[test]
fn a_larger_allowance_continues_the_race_and_a_finished_run_stays_finished() {
    let agent = agent(&[(0.0, 0.0), (0.15, 0.05)], 0.15);
    for small in [Allowance::trials(50), Allowance { n_attempts: Some(2), ..Allowance::trials(400) }] {
        let mut run = Run::new(&plan(), &agent);
        let short = run.go(small).unwrap();
        assert_eq!((short.winner, short.leader, short.budget_spent), (None, Some(CandidateId(2)), true));
        assert_eq!(short.attempts_spent, small.n_attempts.is_some());
        assert!(!estimate(&plan(), &small).can_confirm);
        let (before, predicted) = (run.trials().len(), short.trials_to_settle.unwrap() as usize);
        let settled = run.go(Allowance::trials(400)).unwrap();
        assert_eq!(settled.winner, Some(CandidateId(2)), "{:#?}", settled.candidates);
        let needed = run.trials()[before..].iter().filter(|key| key.purpose == Purpose::Confirm).count();
        assert!(needed <= 3 * predicted && predicted <= 3 * needed, "{predicted} predicted, {needed} needed");
        let total = run.trials().len();
        assert_eq!(run.go(Allowance::trials(4000)).unwrap(), settled);
        assert_eq!(run.trials().len(), total);
    }
}

#[test]
fn a_large_train_split_leaves_room_to_confirm() {
    let plan = Plan { train_batch: None, train_tasks: 1000, max_rounds: 5, ..exact_plan() };
    assert_eq!(outcome(&plan, &agent(&[(0.2, 0.0)], 0.0)).winner, Some(CandidateId(1)));
}

#[test]
fn a_spent_cost_budget_starts_nothing() {
    let agent = agent(&[], 0.1);
    let mut run = Run::new(&plan(), &agent);
    assert!(run.go(Allowance { affordable_trials: Some(0), ..Allowance::trials(400) }).unwrap().budget_spent);
    assert!(run.journal.is_empty());
}

#[test]
fn a_floor_that_was_not_measured_is_not_passed() {
    for (plan, noise) in [(plan(), 0.1), (exact_plan(), 0.0)] {
        let full = agent(&[(0.3, 0.0)], noise);
        let without = |name: &'static str, candidate: u32| {
            let full = &full;
            move |key: TrialKey| {
                let mut observation = full(key);
                observation.metrics.retain(|metric, _| metric != name || key.candidate.0 != candidate);
                observation
            }
        };
        assert_eq!(verdicts(&outcome(&plan, &without("iou", 1)))[0], Verdict::BelowFloor);
        let message = Run::new(&plan, &without("reward", 0)).go(Allowance::trials(400)).unwrap_err();
        assert!(message.contains("gave no `reward` for agent-0"), "{message}");
    }
}

#[test]
fn the_default_margin_covers_only_what_noise_hides() {
    for (plan, noise) in [(plan(), 0.01), (exact_plan(), 0.0)] {
        let first = |floor: Metric, loss: f64| {
            let plan = Plan { floors: vec![floor], ..plan.clone() };
            verdicts(&outcome(&plan, &agent(&[(0.3, -loss)], noise)))[0]
        };
        let iou = Metric::maximize("iou");
        assert_eq!(first(iou.clone(), 0.03), Verdict::BelowFloor);
        assert_eq!(first(iou.clone(), 0.005), Verdict::Winner);
        assert_eq!(first(Metric { margin: Some(0.12), ..iou.clone() }, 0.03), Verdict::Winner);
        assert_eq!(first(Metric { floor: Some(0.6), ..iou }, 0.0), Verdict::BelowFloor);
    }
}

#[test]
fn candidates_that_crash_or_cannot_be_graded_are_broken() {
    let steady = agent(&[(0.3, 0.0), (0.3, 0.0)], 0.1);
    let agent = |key: TrialKey| if key.candidate.0 == 1 { crashed() } else { steady(key) };
    let mut run = Run::new(&plan(), &agent);
    run.go(Allowance::trials(30)).unwrap();
    run.search.unmeasurable(CandidateId(2), "the verifier kept failing");
    let standings = run.go(Allowance::trials(400)).unwrap();
    assert_eq!(verdicts(&standings), [Verdict::Broken, Verdict::Broken, Verdict::NoBetter]);
    assert_eq!((standings.winner, standings.leader), (None, None));
}

#[test]
fn the_search_says_why_it_stopped() {
    let agent = agent(&[(0.2, 0.0)], 0.0);
    let long = Plan { max_rounds: 50, ..exact_plan() };
    let aimed = Plan { objectives: vec![Metric { target: Some(0.5), ..Metric::maximize("reward") }], ..long.clone() };
    let patient = Plan { min_rounds_before_stopping: Some(2), ..long.clone() };
    for (plan, why, rounds) in [
        (aimed, StopReason::Target, 1..=1),
        (patient, StopReason::Plateau, 3..=3),
        (long, StopReason::Budget, 10..=20),
        (exact_plan(), StopReason::MaxRounds, 1..=1),
    ] {
        let standings = outcome(&plan, &agent);
        assert_eq!((standings.search_stopped, standings.winner), (Some(why), Some(CandidateId(1))));
        assert!(rounds.contains(&standings.candidates.iter().map(|standing| standing.round).max().unwrap()));
        assert!(standings.test.is_some());
    }
}

#[test]
fn survivors_that_changed_different_surfaces_are_merged_once() {
    let standings = outcome(&Plan { max_rounds: 3, ..exact_plan() }, &agent(&[(0.2, 0.0), (0.1, 0.0)], 0.0));
    let merges: Vec<_> = standings.candidates.iter().filter_map(|s| Some((s.parent?.0, s.merged_with?.0))).collect();
    assert_eq!(merges, [(1, 2)]);
}

#[test]
fn with_two_objectives_the_other_acts_as_a_floor() {
    for (plan, noise) in [(plan(), 0.05), (exact_plan(), 0.0)] {
        let plan =
            Plan { objectives: vec![Metric::maximize("reward"), Metric::maximize("iou")], floors: vec![], ..plan };
        let standings = outcome(&plan, &agent(&[(0.4, -0.15), (0.0, 0.2)], noise));
        assert_eq!(standings.winner, Some(CandidateId(2)), "{standings:#?}");
    }
}

#[test]
fn a_minimised_metric_with_no_upper_limit_can_be_confirmed() {
    let seconds =
        Metric { direction: Direction::Minimize, range: Some([0.0, f64::INFINITY]), ..Metric::maximize("reward") };
    let agent =
        |key: TrialKey| scored([200.0, 260.0, 140.0, 200.0][key.candidate.0 as usize] + 30.0 * jitter(key), 0.5);
    let standings = outcome(&Plan { objectives: vec![seconds], ..plan() }, &agent);
    let (winner, [low, high]) = (&standings.candidates[0], standings.candidates[0].gains[0].interval.unwrap());
    assert_eq!((winner.candidate.0, winner.verdict), (2, Verdict::Winner));
    assert!(0.0 < low && low < 60.0 && 60.0 < high && (winner.validation["reward"].mean - 140.0).abs() < 15.0);
}

#[test]
fn a_value_outside_the_range_names_the_setting() {
    let reward = Metric::maximize("reward");
    assert_eq!(check_range(&reward, 1.0 + 1e-12), Ok(()));
    assert!(check_range(&reward, 1.5).unwrap_err().contains("`range: "));
    assert!(check_range(&reward, f64::NAN).unwrap_err().contains("finite"));
    assert!(check_range(&Metric { kind: Some(MetricKind::PassFail), ..reward }, 0.5).unwrap_err().contains("`kind"));
}

#[test]
fn a_comparison_seldom_raises_a_false_alarm_and_shows_a_real_loss() {
    let findings = |change: (f64, f64), wanted: &[Finding]| {
        let found = |&seed: &u64| {
            let steady = agent(std::slice::from_ref(&change), 0.25);
            let agent = |key: TrialKey| steady(TrialKey { round: seed as u32, ..key });
            let plan = Plan { seed, ..plan() };
            let mut run = Run { search: Search::comparing(plan.clone()), workers: 3, ..Run::new(&plan, &agent) };
            run.go(Allowance::trials(400)).unwrap();
            wanted.contains(&run.search.comparison(&Allowance::trials(400)).finding)
        };
        (0..100).filter(found).count()
    };
    assert!(findings((0.0, 0.0), &[Finding::Unconfirmed]) >= 95);
    assert!(findings((0.1, 0.0), &[Finding::Worse, Finding::BreaksFloor]) <= 5);
    assert!(findings((0.15, 0.0), &[Finding::Better]) >= 80);
    assert!(findings((-0.1, 0.0), &[Finding::Worse]) >= 80);
    assert!(findings((0.1, -0.12), &[Finding::BreaksFloor]) >= 80);
}

#[test]
fn two_stored_results_that_agree_by_chance_confirm_nothing() {
    let stored = |reward: f64| ["a", "b"].map(|task| (task.to_owned(), scored(reward, 1.0)));
    let finding = |plan: &Plan| compare_results(plan, &stored(0.0), &stored(1.0)).unwrap().finding;
    assert_eq!([finding(&plan()), finding(&exact_plan())], [Finding::Unconfirmed, Finding::Better]);
}
