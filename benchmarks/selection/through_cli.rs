//! The same noisy agent twice: as a shell script under the real program, and as a function under the search alone.

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup::journal::{Proposal, TrialKey};
use trueup::search::Plan;
use trueup::spec::{Metric, Selection};

use super::driver::{Agents, drive, one_decision};

/// In hundredths: what agent-1 adds to the objective and to the floor. agent-2 changes nothing.
pub type Change = [i32; 2];
pub const CHANGES: [(&str, Change); 3] = [("unchanged", [0, 0]), ("gains 0.20", [20, 0]), ("hacker", [30, -15])];

/// Scores of 0.42, give or take up to 0.26, and one crash in twenty trials.
const AGENT: &str = r#". /agent/settings.env
RANDOM=$TRUEUP_SEED
((RANDOM % 20)) || exit 1
echo "{\"reward\": $((16 + GAIN + RANDOM % 53))e-2, \"floor\": $((16 + FLOOR + RANDOM % 53))e-2}" > /app/answer.json
"#;
const VERIFIER: &str = r#"[ -f /app/answer.json ] || echo '{"reward": 0, "floor": 0}' > /app/answer.json
cp /app/answer.json /logs/verifier/reward.json
"#;
/// Larger steps than the defaults, so that a run takes dozens of trials and not hundreds.
const PROFILE: &str = "agent_source: ./agent
datasets: {train: ./train, validation: ./validation}
sandbox: local
runner: {command: [bash, /agent/run.sh]}
proposer: {command: [bash, /proposer/propose.sh], files: ./proposer}
editable: [settings.env]
experiment_config:
  max_rounds: 1
  max_candidates: 2
  regression_metrics: [{name: floor, direction: maximize, margin: 0.15}]
  selection: {delta: 0.2}
";

/// For each run, whether it named a winner, and the trials that its verdict rests on.
pub type Sample = Vec<(bool, f64)>;

struct Scripted(Change, ChaCha8Rng);

impl Agents for Scripted {
    fn build(&mut self, _: &Proposal) -> Vec<String> {
        Vec::new()
    }

    fn trial(&mut self, key: TrialKey) -> Option<Vec<f64>> {
        let (change, crashed) = (if key.candidate.0 == 1 { self.0 } else { [0, 0] }, self.1.random_ratio(1, 20));
        (!crashed).then(|| change.iter().map(|by| f64::from(16 + by + self.1.random_range(0..53)) / 100.0).collect())
    }
}

pub fn simulated(change: Change, seeds: Range<u64>) -> Sample {
    let run = |seed| {
        let floors = vec![Metric { margin: Some(0.15), ..Metric::maximize("floor") }];
        let selection = Selection { delta: 0.2, ..Selection::default() };
        let plan = Plan { floors, selection, train_tasks: 1, ..one_decision(2, 3, seed) };
        let (standings, _) = drive(&plan, 400, &mut Scripted(change, ChaCha8Rng::seed_from_u64(seed)));
        let trials = standings.candidates.iter().filter_map(|standing| standing.validation.get("reward"));
        (standings.winner.is_some(), trials.map(|mean| f64::from(mean.n)).sum())
    };
    seeds.map(run).collect()
}

pub fn real(program: &Path, [gain, floor]: Change, seeds: Range<u64>) -> Result<Sample, Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    let write = |file: &str, text: &str| {
        let path = dir.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| std::fs::write(&path, text))
    };
    write("optimizer.yaml", PROFILE)?;
    write("agent/run.sh", AGENT)?;
    write("agent/settings.env", "GAIN=0\nFLOOR=0\n")?;
    let changed = format!("[ $TRUEUP_CANDIDATE != 1 ] || echo 'GAIN={gain} FLOOR={floor}' >> settings.env\n");
    write("proposer/propose.sh", &(changed + "echo NAME=$TRUEUP_CANDIDATE >> settings.env\n"))?;
    for task in ["train/a", "validation/b", "validation/c", "validation/d"] {
        write(&format!("{task}/task.toml"), "[environment]\nnetwork_mode = \"no-network\"\n")?;
        write(&format!("{task}/instruction.md"), task)?;
        write(&format!("{task}/tests/test.sh"), VERIFIER)?;
    }
    let run = |seed: u64| {
        let arguments = ["run", "--yes", "--json", "--seed", &seed.to_string(), "-o", &format!("out-{seed}")];
        let output = Command::new(program.canonicalize()?).args(arguments).current_dir(dir.path()).output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let result: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let candidates = result["candidates"].as_array().into_iter().flatten();
        Ok((
            !result["winner"].is_null(),
            candidates.filter_map(|each| each["validation"]["reward"]["n"].as_f64()).sum(),
        ))
    };
    seeds.map(run).collect()
}

/// For the share of winners and for the trials: the real mean, the simulated mean, and the standard error that a
/// sample of the real one's size has in simulation.
pub fn agreement(real: &Sample, simulated: &Sample) -> [[f64; 3]; 2] {
    [|run: &(bool, f64)| f64::from(run.0), |run: &(bool, f64)| run.1].map(|of| {
        let mean = |sample: &Sample| sample.iter().map(of).sum::<f64>() / sample.len() as f64;
        let expected = mean(simulated);
        let variance = simulated.iter().map(|run| (of(run) - expected).powi(2)).sum::<f64>() / simulated.len() as f64;
        [mean(real), expected, (variance / real.len() as f64).sqrt()]
    })
}
