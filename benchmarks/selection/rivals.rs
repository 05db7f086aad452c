//! Other rules for promoting one of several candidates, on one objective and one floor.

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use statrs::distribution::{Continuous, ContinuousCDF, Normal, StudentsT};

use crate::world::Arm;

const ALPHA: f64 = 0.05;
const DELTA: f64 = 0.10;
const MARGIN: f64 = 0.08;

/// The promoted arm (the baseline is arm 0), the gain that the rule saw in it, and the trials that it read.
#[derive(Clone, Copy)]
pub struct Choice {
    pub winner: Option<(usize, f64)>,
    pub trials: usize,
}

/// Each arm's trials on one shared order of shuffled sweeps, drawn when first read.
pub struct Tapes {
    arms: Vec<Arm>,
    rng: ChaCha8Rng,
    order: Vec<usize>,
    drawn: Vec<Vec<[f64; 2]>>,
}

impl Tapes {
    pub fn new(arms: Vec<Arm>, rng: ChaCha8Rng) -> Self {
        Self { drawn: vec![Vec::new(); arms.len()], arms, rng, order: Vec::new() }
    }

    fn tasks(&self) -> usize {
        self.arms[0].means[0].1.len()
    }

    fn get(&mut self, arm: usize, index: usize) -> [f64; 2] {
        while self.order.len() <= index {
            let start = self.order.len();
            self.order.extend(0..self.tasks());
            self.order[start..].shuffle(&mut self.rng);
        }
        for place in self.drawn[arm].len()..=index {
            let values = self.arms[arm].trial(self.order[place], &mut self.rng);
            self.drawn[arm].push(values.map_or([0.0; 2], |values| [values[0], values[1]]));
        }
        self.drawn[arm][index]
    }

    fn difference(&mut self, arm: usize, other: usize, index: usize) -> [f64; 2] {
        let (a, b) = (self.get(arm, index), self.get(other, index));
        [a[0] - b[0], a[1] - b[1]]
    }

    fn mean_difference(&mut self, arm: usize, other: usize, places: std::ops::Range<usize>) -> [f64; 2] {
        let n = places.len() as f64;
        places.map(|i| self.difference(arm, other, i)).fold([0.0; 2], |sum, d| [sum[0] + d[0] / n, sum[1] + d[1] / n])
    }

    /// The best mean above the baseline's, among arms whose floor mean is not below the baseline's.
    fn best_raw_mean(&mut self, arms: impl IntoIterator<Item = usize>, n: usize) -> Option<(usize, f64)> {
        let means = arms.into_iter().map(|arm| (arm, self.mean_difference(arm, 0, 0..n)));
        best(means.filter(|(_, [gain, floor])| *gain > 1e-12 && *floor >= 0.0).map(|(arm, [gain, _])| (arm, gain)))
    }
}

fn best(gains: impl Iterator<Item = (usize, f64)>) -> Option<(usize, f64)> {
    gains.min_by(|a, b| b.1.total_cmp(&a.1))
}

pub fn two_attempts(tapes: &mut Tapes) -> Choice {
    let (arms, n) = (tapes.arms.len(), 2 * tapes.tasks());
    Choice { winner: tapes.best_raw_mean(1..arms, n), trials: arms * n }
}

/// Beat the baseline on three trials, then one pass over the tasks.
pub fn minibatch(tapes: &mut Tapes) -> Choice {
    let (arms, tasks) = (tapes.arms.len(), tapes.tasks());
    let beats = |&arm: &usize| tapes.mean_difference(arm, 0, tasks + 3 * arm..tasks + 3 * arm + 3)[0] > 1e-12;
    let accepted: Vec<_> = (1..arms).filter(beats).collect();
    Choice { trials: 6 * (arms - 1) + tasks * (1 + accepted.len()), winner: tapes.best_raw_mean(accepted, tasks) }
}

/// Candidates in turn, each up to `n` trials, pruned against the best so far by a signed-rank test at 0.1.
pub fn wilcoxon_pruner(tapes: &mut Tapes, n: usize) -> Choice {
    let mut turns: Vec<_> = (1..tapes.arms.len()).collect();
    turns.shuffle(&mut tapes.rng);
    let (mut leader, mut finished, mut trials) = (0, Vec::new(), n);
    for arm in turns {
        let mut looks = std::iter::successors(Some(4), |look| Some(look + look / 4)).take_while(|&look| look < n);
        let pruned = looks.find(|&look| {
            let mut differences: Vec<_> = (0..look).map(|index| tapes.difference(arm, leader, index)[0]).collect();
            signed_rank(&mut differences) < -1.2816 && differences.iter().sum::<f64>() < 0.0
        });
        trials += pruned.unwrap_or(n);
        if pruned.is_none() {
            finished.push(arm);
            leader = if tapes.mean_difference(arm, leader, 0..n)[0] > 0.0 { arm } else { leader };
        }
    }
    Choice { winner: tapes.best_raw_mean(finished, n), trials }
}

fn signed_rank(differences: &mut [f64]) -> f64 {
    differences.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    let (mut below, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for ties in differences.chunk_by(|a, b| a.abs() == b.abs()) {
        let (count, signs) = (ties.len() as f64, ties.iter().filter(|d| **d != 0.0).map(|d| d.signum()).sum::<f64>());
        let rank = below + (count + 1.0) / 2.0;
        (below, sum, squares) = (below + count, sum + rank * signs, squares + count * rank * rank);
    }
    sum / squares.sqrt()
}

/// A fixed number of trials for every arm, then Dunnett's test on the objective and a t test on the floor.
pub struct Fixed {
    /// Critical values for the objective and the floor, by sample size from 2.
    critical: Vec<[f64; 2]>,
}

impl Fixed {
    /// With `shared_floor` the floor's 5% covers all candidates together, as trueup's does; else each has its own.
    pub fn new(candidates: usize, shared_floor: bool, most: usize) -> Self {
        let tails = [dunnett_tail(candidates), if shared_floor { dunnett_tail(candidates) } else { ALPHA }];
        let critical = (2..=most).map(|n| {
            let t = StudentsT::new(0.0, 1.0, (candidates * (n - 1)) as f64).expect("there are degrees of freedom");
            tails.map(|tail| t.inverse_cdf(1.0 - tail))
        });
        Self { critical: critical.collect() }
    }

    /// What the test would choose at each sample size from 2.
    pub fn choices<'a>(&'a self, tapes: &'a mut Tapes) -> impl Iterator<Item = Choice> + 'a {
        let arms = tapes.arms.len();
        let (mut sums, mut squares) = (vec![[0.0; 2]; arms], [0.0; 2]);
        (1..self.critical.len() + 2).filter_map(move |n| {
            let block: Vec<_> = (0..arms).map(|arm| tapes.get(arm, n - 1)).collect();
            let se = [0, 1].map(|metric| {
                let mean = block.iter().map(|values| values[metric]).sum::<f64>() / arms as f64;
                for (sum, values) in sums.iter_mut().zip(&block) {
                    sum[metric] += values[metric] - mean;
                    squares[metric] += (values[metric] - mean).powi(2);
                }
                let residual = squares[metric] - sums.iter().map(|sum| sum[metric].powi(2)).sum::<f64>() / n as f64;
                (2.0 * residual / ((arms - 1) * (n - 1) * n) as f64).sqrt()
            });
            let critical = self.critical[n.checked_sub(2)?];
            let gain = |arm: usize, metric: usize| (sums[arm][metric] - sums[0][metric]) / n as f64;
            let passes =
                |&arm: &usize| gain(arm, 0) > critical[0] * se[0] && gain(arm, 1) + MARGIN > critical[1] * se[1];
            Some(Choice { winner: best((1..arms).filter(passes).map(|arm| (arm, gain(arm, 0)))), trials: arms * n })
        })
    }
}

/// The level for each comparison with one control at which any of them errs with chance `ALPHA`.
fn dunnett_tail(candidates: usize) -> f64 {
    let normal = Normal::standard();
    let none_errs = |critical: f64| {
        let given = |control: f64| normal.cdf(critical * 2f64.sqrt() + control).powi(candidates as i32);
        (-60..=60).map(|step| f64::from(step) / 10.0).map(|z| normal.pdf(z) * given(z) / 10.0).sum::<f64>()
    };
    let grid: Vec<_> = (1500..3500).map(|step| f64::from(step) / 1000.0).collect();
    normal.sf(grid[grid.partition_point(|&critical| none_errs(critical) < 1.0 - ALPHA)])
}

/// The textbook betting race: stakes on the paired difference only, and a look after every pair. Like trueup, it
/// shares the floor's 5% among the candidates and gives up on none before one sweep.
pub fn paired_race(tapes: &mut Tapes, pass_fail: bool) -> Choice {
    #[derive(Clone, Copy, Default)]
    struct Bet {
        sum: f64,
        squares: f64,
        wealth: f64,
        passed: bool,
    }
    let (arms, tasks) = (tapes.arms.len(), tapes.tasks());
    let start = |squares| Bet { squares, ..Bet::default() };
    let bets = [start(if pass_fail { 1.0 } else { 4.0 * DELTA * DELTA }), start(4.0 * MARGIN * MARGIN)];
    let (mut lanes, mut live) = (vec![(0.0, bets); arms], (1..arms).collect::<Vec<_>>());
    let se = |n: f64, bet: &Bet| (bet.squares - bet.sum * bet.sum / n).sqrt() / n;
    let priority = |(n, bets): &(f64, [Bet; 2])| if *n < 2.0 { f64::MAX } else { bets[0].sum / n + se(*n, &bets[0]) };
    let mut winner = None;
    while let Some((arm, _)) = best(live.iter().map(|&arm| (arm, priority(&lanes[arm])))).filter(|_| winner.is_none()) {
        let (n, bets) = &mut lanes[arm];
        let (differences, mut hopeless) = (tapes.difference(arm, 0, *n as usize), false);
        let claims = [(0.0, DELTA, -1.75), (MARGIN, MARGIN, -3.5)];
        for ((bet, difference), (margin, target, limit)) in bets.iter_mut().zip(differences).zip(claims) {
            let (x, hope) = (difference + margin, target.max(bet.sum / *n - se(*n, bet)));
            bet.wealth += (x * (hope * (*n + 1.0) / bet.squares).min(0.95 / (1.0 - margin))).ln_1p();
            bet.passed |= bet.wealth >= ((arms - 1) as f64 / ALPHA).ln();
            (bet.sum, bet.squares) = (bet.sum + x, bet.squares + x * x);
            let about_target = bet.squares - 2.0 * target * bet.sum + (*n + 1.0) * target * target;
            hopeless |= (*n + 2.0) / 2.0 * (bet.squares / about_target).ln() < limit;
        }
        *n += 1.0;
        if bets.iter().all(|bet| bet.passed) {
            winner = Some((arm, bets[0].sum / *n));
        } else if hopeless && *n >= tasks.max(2) as f64 {
            live.retain(|&other| other != arm);
        }
    }
    let pairs = || lanes.iter().map(|(n, _)| *n as usize);
    Choice { winner, trials: pairs().sum::<usize>() + pairs().max().unwrap_or(0) }
}
