//! What the traces with low grades do that the others do not, and the reverse.

use std::collections::BTreeMap;

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::{Finding, Trace};
use crate::spec::{Metric, slug};

/// The chance, over all habits together, of reporting one that has nothing to do with the grade.
const ALPHA: f64 = 0.05;
const MOST_FINDINGS: usize = 3;
const MOST_NAMED: usize = 4;

/// A habit is a tool that is called, or a name in a call's arguments. It is reported when Fisher's exact test ties it
/// to the worse half of the traces, allowing for the number of habits tried.
pub(super) fn shared_by_low_scorers(traces: &[Trace], metrics: &[Metric]) -> Vec<Finding> {
    let graded: Vec<(&Trace, f64)> =
        traces.iter().filter_map(|trace| Some((trace, trace.grade(metrics)?.share))).collect();
    let mean = graded.iter().map(|(_, share)| share).sum::<f64>() / graded.len() as f64;
    let is_low = |place: usize| graded[place].1 < mean;
    let lows = (0..graded.len()).filter(|place| is_low(*place)).count();

    let mut first_steps = BTreeMap::<&str, BTreeMap<usize, u64>>::new();
    for (place, (trace, _)) in graded.iter().enumerate() {
        for (number, call) in trace.steps().flat_map(|(number, step)| step.tool_calls.iter().map(move |c| (number, c)))
        {
            let texts = call.arguments.values().filter_map(|value| value.as_str());
            let words = texts.flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
            let names = words.filter(|word| (4..40).contains(&word.len()) && word.starts_with(char::is_alphabetic));
            for habit in names.chain([call.function_name.as_str()]) {
                first_steps.entry(habit).or_default().entry(place).or_insert(number);
            }
        }
    }
    // Habits of exactly the same traces are one test.
    let mut groups = BTreeMap::<Vec<usize>, Vec<&str>>::new();
    for (habit, places) in first_steps.iter().filter(|(_, places)| (2..graded.len()).contains(&places.len())) {
        groups.entry(places.keys().copied().collect()).or_default().push(habit);
    }
    let test = |(places, habits): (&Vec<usize>, _)| {
        let chance = Hypergeometric::new(graded.len() as u64, lows as u64, places.len() as u64).ok()?;
        let seen = places.iter().filter(|place| is_low(**place)).count() as u64;
        let (as_few, as_many) = (chance.cdf(seen), seen.checked_sub(1).map_or(1.0, |fewer| chance.sf(fewer)));
        let p = 2.0 * as_few.min(as_many);
        (p * groups.len() as f64 <= ALPHA).then_some((p, as_many < as_few, habits))
    };
    let mut tied: Vec<(f64, bool, &Vec<&str>)> = groups.iter().filter_map(test).collect();
    tied.sort_by(|a, b| a.0.total_cmp(&b.0));

    let describe = |(_, used, habits): (f64, bool, &Vec<&str>)| {
        let steps = &first_steps[habits[0]];
        let cite = |place: usize| match (used, steps.get(&place)) {
            (true, Some(step)) => graded[place].0.cite([*step]),
            (false, None) => graded[place].0.cite_ending(),
            _ => None,
        };
        let (verb, names) = (if used { "use" } else { "omit" }, habits[..habits.len().min(MOST_NAMED)].join(", "));
        Finding::signal(
            &format!("low-scorers-{verb}-{}", slug(habits[0])),
            &format!("Low scorers {verb} {names}"),
            &format!(
                "The tool calls of traces that are graded below the mean {verb} this more often than chance explains. \
                 That may be the cause of the grade, or only a mark of the harder tasks."
            ),
            (0..graded.len()).filter(|place| is_low(*place)).filter_map(cite).collect(),
        )
    };
    tied.into_iter().take(MOST_FINDINGS).map(describe).collect()
}
