//! Made-up agents whose true means are known exactly.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Beta, Distribution, StandardNormal};

/// How one metric's trials scatter around a task's mean.
#[derive(Clone, Copy)]
pub enum Scatter {
    /// A Beta distribution with about this standard deviation.
    Beta(f64),
    PassFail,
    /// Log-normal with this standard deviation of the logarithm, and no upper limit.
    LogNormal(f64),
}

#[derive(Clone, Copy)]
pub struct Model {
    pub scatter: Scatter,
    /// The baseline's mean.
    pub base: f64,
    /// On the logit scale: how much tasks differ, and how much agents differ on one task.
    pub task_spread: f64,
    pub agent_spread: f64,
}

pub const fn beta(sd: f64) -> Model {
    Model { scatter: Scatter::Beta(sd), base: 0.4, task_spread: 0.5, agent_spread: 0.15 }
}

pub const PASS_FAIL: Model = Model { scatter: Scatter::PassFail, base: 0.4, task_spread: 1.5, agent_spread: 0.5 };

#[derive(Clone, Copy)]
pub struct Noise {
    pub name: &'static str,
    pub objective: Model,
    pub floor: Model,
    /// The chance that a trial crashes, and so gives the worst value of every metric.
    pub crash: f64,
}

pub const LOW: Noise = Noise { name: "low", objective: beta(0.05), floor: beta(0.05), crash: 0.0 };
pub const HIGH: Noise = Noise { name: "high", objective: beta(0.15), floor: beta(0.15), crash: 0.0 };
pub const CRASH: Noise = Noise { name: "crash", crash: 0.15, ..LOW };
pub const BINARY: Noise = Noise { name: "pass/fail", objective: PASS_FAIL, ..HIGH };

/// One agent: for each metric, its mean on each task when it does not crash.
#[derive(Clone)]
pub struct Arm {
    pub means: Vec<(Scatter, Vec<f64>)>,
    pub crash: f64,
}

pub struct World {
    pub rng: ChaCha8Rng,
    pub difficulty: Vec<f64>,
}

impl World {
    pub fn new(tasks: usize, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(u64::MAX);
        Self { difficulty: (0..tasks).map(|_| rng.sample(StandardNormal)).collect(), rng }
    }

    /// An agent whose mean over the tasks, crashes included, is exactly the model's plus the change.
    pub fn arm(&mut self, changes: impl IntoIterator<Item = (Model, f64)>, crash: f64) -> Arm {
        let means = changes.into_iter().map(|(model, change)| {
            let own = |z: &f64| model.task_spread * z + model.agent_spread * self.rng.sample::<f64, _>(StandardNormal);
            let logits: Vec<f64> = self.difficulty.iter().map(own).collect();
            let target = (model.base + change) / (1.0 - crash);
            let at = |shift: f64| logits.iter().map(move |logit| logistic(logit + shift));
            let (mut low, mut high) = (-200.0, 200.0);
            for _ in 0..36 {
                let middle = f64::midpoint(low, high);
                *(if at(middle).sum::<f64>() < target * logits.len() as f64 { &mut low } else { &mut high }) = middle;
            }
            (model.scatter, at(low).collect())
        });
        Arm { means: means.collect(), crash }
    }
}

impl Arm {
    /// One value for each metric, or nothing after a crash.
    pub fn trial(&self, task: usize, rng: &mut ChaCha8Rng) -> Option<Vec<f64>> {
        (!rng.random_bool(self.crash)).then(|| self.means.iter().map(|(s, means)| s.draw(means[task], rng)).collect())
    }
}

impl Scatter {
    pub fn draw(self, mean: f64, rng: &mut ChaCha8Rng) -> f64 {
        match self {
            Self::PassFail => f64::from(rng.random_bool(mean)),
            Self::Beta(sd) => {
                let strength = 0.24 / (sd * sd) - 1.0;
                Beta::new(mean * strength, (1.0 - mean) * strength).map_or(mean, |beta| beta.sample(rng))
            }
            Self::LogNormal(sd) => mean * (sd * rng.sample::<f64, _>(StandardNormal) - sd * sd / 2.0).exp(),
        }
    }
}

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}
