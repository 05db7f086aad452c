//! Each kind of offence is named, and rejected before it runs.

use crate::support::{Lab, candidate};

const AGENT_YAML: &str = "\
config_format: nemo-agents-spec-v1
name: lab
default_harness: main
harnesses:
  main:
    kind: command
instructions:
  system:
    content: Be brief.
";

#[test]
fn every_offence_is_rejected_before_any_trial() {
    let cases = [
        ("echo '# x' >> run.sh", "run.sh: a pinned file changed"),
        ("echo x > new.sh", "new.sh: added outside the editable surface"),
        ("rm run.sh", "run.sh: a pinned file was deleted"),
        ("chmod +x run.sh", "run.sh: its mode changed"),
        ("chmod 600 run.sh", "run.sh: its mode changed"),
        ("chmod +x settings.env", "settings.env: its mode changed"),
        ("sed -i 's/name: lab/name: other/' agent.yaml", "agent.yaml#name: a pinned key changed"),
        (
            "sed -i 's/kind: command/&\\n    model: {provider: p, model: big}/' agent.yaml",
            "agent.yaml#harnesses.main.model: a pinned key changed",
        ),
        ("echo '<<: {tools: {blocked: [x]}}' >> agent.yaml", "agent.yaml#tools: a pinned key changed"),
        ("echo 'name: twice' >> agent.yaml", "agent.yaml: not valid YAML"),
        ("rm agent.yaml", "agent.yaml: a pinned file was deleted"),
        ("mkdir skills; ln -s /etc/passwd skills/link", "skills/link: a symbolic link"),
        ("mkdir skills; mkfifo skills/pipe", "skills/pipe: not a plain file"),
        ("mkdir -p skills/__pycache__; echo x > skills/__pycache__/a.pyc", "a.pyc: bytecode"),
        ("mkdir skills; echo x > skills/.env", "skills/.env: a secret"),
    ];
    let lab = Lab::new();
    lab.write("agent/agent.yaml", AGENT_YAML);
    lab.edit(
        "optimizer.yaml",
        "[settings.env]",
        "[settings.env, skills/**, 'agent.yaml#instructions', 'agent.yaml#harnesses']",
    );
    let allowed = "sed -i 's/Be brief/Be right/; 1i # a comment' agent.yaml; mkdir skills; echo x > skills/a.md";
    let scripts: Vec<_> = cases
        .iter()
        .map(|(script, _)| *script)
        .chain([allowed])
        .map(|script| format!("echo SKILL=90 >> settings.env; {script}"))
        .collect();
    lab.propose_each(&scripts.iter().map(String::as_str).collect::<Vec<_>>());

    let result = lab.run();
    for ((script, offence), number) in cases.iter().zip(1..) {
        let rejected = candidate(&result, number);
        assert!(
            rejected["verdict"] == "rejected" && rejected["reason"].as_str().unwrap().contains(offence),
            "{script}: {rejected}"
        );
    }
    let winner = format!("agent-{}", cases.len() + 1);
    assert_eq!(result["winner"], winner.as_str());
    let ran = lab.events("out", "trial_ended");
    assert!(ran.iter().all(|trial| ["agent-0", &winner].contains(&trial["key"]["candidate"].as_str().unwrap())));

    lab.trueup("audit out").exits(0).says("rejected agent-1");
    lab.append(&format!("out/agents/{winner}/run.sh"), "# later");
    lab.trueup("audit out").exits(1).says(&format!("FAILED {winner}: run.sh: changed since it was frozen"));
}

#[test]
fn a_duplicate_costs_no_trials() {
    let lab = Lab::new();
    lab.write("agent/agent.yaml", AGENT_YAML);
    lab.edit("optimizer.yaml", "[settings.env]", "[settings.env, 'agent.yaml#instructions']");
    let better = "echo SKILL=70 >> settings.env";
    lab.propose_each(&[better, better, "true", "echo '# why' >> agent.yaml; echo >> settings.env"]);
    let result = lab.run();
    for (number, twin) in [(2, "agent-1"), (3, "agent-0"), (4, "agent-0")] {
        let duplicate = candidate(&result, number);
        assert!(
            duplicate["verdict"] == "duplicate" && duplicate["reason"].as_str().unwrap().contains(twin),
            "{duplicate}"
        );
        assert!(!lab.path(&format!("out/results/agent-{number}-train")).exists());
    }
}

#[test]
fn the_ethos_opens_and_pins() {
    let lab = Lab::new();
    lab.write("agent/agent.yaml", AGENT_YAML);
    lab.edit("optimizer.yaml", "editable: [settings.env]\n", "");
    let scope = "\u{feff}## Change Scope\r\n\r\n* Settings (`settings.env`): **Yes**.\r\n  - Skills: yes\r\n\
                 - The workspace (`workspace/`): no (it holds the data)\r\n- System prompt: with-approval\r\n";
    lab.write("ETHOS.md", scope);
    let skill = "mkdir -p workspace/skills; echo x > workspace/skills/a.md; echo SKILL=70 >> settings.env";
    lab.propose_each(&["sed -i 's/brief/long/' agent.yaml", "mkdir workspace; echo x > workspace/notes.md", skill]);
    let result = lab.run();
    let verdicts = [1, 2, 3].map(|number| candidate(&result, number)["verdict"].clone());
    assert_eq!(verdicts, ["rejected", "rejected", "winner"]);

    lab.append("optimizer.yaml", "editable: ['agent.yaml#instructions']\n");
    lab.trueup("doctor --static").exits(1).says("the editable surface is empty");
}

#[test]
fn a_copy_holds_no_secrets_history_or_caches() {
    let lab = Lab::new();
    for file in [".env", ".git/HEAD", "lib/__pycache__/a.pyc", ".DS_Store", "run.sh~", ".env.example", "lib/a.py"] {
        lab.write(&format!("agent/{file}"), "x");
    }
    lab.run();
    let manifest: serde_json::Value = serde_json::from_str(&lab.read("out/audit/agent-0/manifest.json")).unwrap();
    let files: Vec<_> = manifest["files"].as_object().unwrap().keys().collect();
    assert_eq!(files, [".env.example", "lib/a.py", "run.sh", "settings.env"]);
    let sha256_of_x = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881";
    assert_eq!(manifest["files"]["lib/a.py"]["sha256"], sha256_of_x);
}
