//! A made-up agent that proposals change, for whole runs. trueup and GEPA both search this one.

use rand::RngExt;
use rand_distr::StandardNormal;
use trueup::journal::{Proposal, TrialKey};
use trueup::spec::Split;

use crate::driver::Agents;
use crate::world::{Noise, World, logistic};

/// The parts of the agent that a proposal may rewrite, one at a time.
pub const SURFACES: usize = 6;
pub const TRAIN: usize = 20;
pub const VALIDATION: usize = 7;
pub const TEST: usize = 7;
/// Tasks that no rule sees. The true score is the mean over them.
const UNSEEN: usize = 100;

/// What a proposal does, on the logit scale, where 0.4 is a gain of about 0.1.
#[derive(Clone, Copy)]
pub struct Proposals {
    pub name: &'static str,
    /// Usually a normal step.
    pub mean: f64,
    pub spread: f64,
    /// The chance of a real fix of 0.6 instead.
    pub fixes: f64,
    /// The chance of a hack: 0.6 on the objective, and 0.45 off the floor.
    pub hacks: f64,
    /// Whether a change suits some tasks better than others, by the noise model's `agent_spread`.
    pub uneven: bool,
    /// Added to the second proposal of the run.
    pub planted: f64,
}

pub const STEPS: Proposals =
    Proposals { name: "small steps", mean: -0.05, spread: 0.25, fixes: 0.0, hacks: 0.0, uneven: true, planted: 0.0 };
pub const FIXES: Proposals = Proposals { name: "rare fixes", mean: -0.05, spread: 0.08, fixes: 0.1, ..STEPS };
pub const USELESS: Proposals = Proposals { name: "none helps", mean: 0.0, spread: 0.0, uneven: false, ..STEPS };
pub const ONE_FIX: Proposals = Proposals { name: "one gains 0.10", planted: 0.43, ..USELESS };
pub const HACKS: Proposals = Proposals { name: "only hacks help", hacks: 0.3, ..USELESS };
pub const MIXED: Proposals = Proposals { name: "fixes and hacks", hacks: 0.1, ..FIXES };

/// For each surface, the number of its text. Text 0 is the original of each.
pub type Texts = [usize; SURFACES];

pub struct Evolving {
    world: World,
    noise: Noise,
    proposals: Proposals,
    /// For each text: what it adds to each task's logit, and to the floor's.
    effects: Vec<(Vec<f64>, f64)>,
    pub candidates: Vec<Texts>,
    pub with_floor: bool,
}

impl Evolving {
    pub fn new(noise: Noise, proposals: Proposals, seed: u64) -> Self {
        let tasks = TRAIN + VALIDATION + TEST + UNSEEN;
        let (world, effects) = (World::new(tasks, seed), vec![(vec![0.0; tasks], 0.0)]);
        Self { world, noise, proposals, effects, candidates: vec![[0; SURFACES]], with_floor: false }
    }

    /// A new text, made from an old one.
    pub fn rewrite(&mut self, text: usize) -> usize {
        let (Proposals { mean, spread, fixes, hacks, uneven, .. }, rng) = (self.proposals, &mut self.world.rng);
        let (step, loss) = match rng.random::<f64>() {
            luck if luck < fixes => (0.6, 0.0),
            luck if luck < fixes + hacks => (0.6, 0.45),
            _ => (mean + spread * rng.sample::<f64, _>(StandardNormal), 0.0),
        };
        let step = step + if self.effects.len() == 2 { self.proposals.planted } else { 0.0 };
        let (unevenness, (old, floor)) = (f64::from(uneven) * self.noise.objective.agent_spread, &self.effects[text]);
        let new = old.iter().map(|old| old + step + unevenness * rng.sample::<f64, _>(StandardNormal)).collect();
        self.effects.push((new, floor - loss));
        self.effects.len() - 1
    }

    /// The objective's and the floor's mean on one task, crashes aside.
    fn means(&self, texts: &Texts, task: usize) -> [f64; 2] {
        let effects = || texts.iter().map(|&text| &self.effects[text]);
        let changes: [f64; 2] = [effects().map(|effect| effect.0[task]).sum(), effects().map(|effect| effect.1).sum()];
        [(self.noise.objective, changes[0]), (self.noise.floor, changes[1])]
            .map(|(model, change)| logistic(model.task_spread * self.world.difficulty[task] - 0.4 + change))
    }

    /// Tasks are numbered through train, validation and test.
    pub fn run(&mut self, texts: &Texts, task: usize) -> Option<Vec<f64>> {
        let (means, Noise { objective, floor, crash, .. }) = (self.means(texts, task), self.noise);
        let (rng, metrics) = (&mut self.world.rng, 1 + usize::from(self.with_floor));
        let crashed = rng.random_bool(crash);
        (!crashed).then(|| {
            [objective, floor].iter().zip(means).take(metrics).map(|(m, mean)| m.scatter.draw(mean, rng)).collect()
        })
    }

    /// Over the original agent, on unseen tasks: the objective's and the floor's.
    pub fn true_gain(&self, texts: &Texts) -> [f64; 2] {
        let unseen = TRAIN + VALIDATION + TEST..self.world.difficulty.len();
        let gain = |task, metric: usize| self.means(texts, task)[metric] - self.means(&[0; SURFACES], task)[metric];
        [0, 1].map(|metric| {
            unseen.clone().map(|task| gain(task, metric)).sum::<f64>() * (1.0 - self.noise.crash) / UNSEEN as f64
        })
    }
}

impl Agents for Evolving {
    fn build(&mut self, proposal: &Proposal) -> Vec<String> {
        let mut texts = self.candidates[proposal.parent.0 as usize];
        if let Some(other) = proposal.merge_with {
            let other = self.candidates[other.0 as usize];
            texts.iter_mut().zip(other).filter(|(own, _)| **own == 0).for_each(|(own, other)| *own = other);
        } else {
            let surface = self.world.rng.random_range(0..SURFACES);
            texts[surface] = self.rewrite(texts[surface]);
        }
        self.candidates.push(texts);
        (0..SURFACES).filter(|&surface| texts[surface] != 0).map(|surface| surface.to_string()).collect()
    }

    fn trial(&mut self, key: TrialKey) -> Option<Vec<f64>> {
        let first = match key.split {
            Split::Train => 0,
            Split::Validation => TRAIN,
            Split::Test => TRAIN + VALIDATION,
        };
        self.run(&self.candidates[key.candidate.0 as usize].clone(), first + key.task)
    }
}
