//! `task defects`.

use crate::harbor::kit::{BASE, on_docker, ran};
use crate::scripted::Scripted;
use crate::support::Lab;

const RUBRIC: &str = r#"deliverable = "part.txt"
[[row]]
name = "bore"
check = [{ measure = "command", run = ["grep", "-q", "bore", "/app/part.txt"] }]
[[row]]
name = "slot"
check = [{ measure = "command", run = ["grep", "-q", "slot", "/app/part.txt"] }]
"#;

const TASK: &str = r#"artifacts = ["/app/part.txt"]
verifier.environment_mode = "separate"
environment.network_mode = "no-network"
[metadata]
weights = { bore = 2, slot = 1 }
examples.adversarial_wrong_row = { breaks = "slot", description = "No slot." }
"#;

const DEFECTS: &str = "\u{feff}# Defects\r\nKeep all else.\r\n\r\n## adversarial_no_bore\r\nWrite: slot\r\n\r\n\
## Adversarial_wrong_row\r\nWrite: slot\r\n\r\n## adversarial_unseen\r\nWrite: bore slot crack\r\n";

#[test]
fn each_section_is_staged_with_its_row_and_the_task_stays_as_it_was() {
    let model = Scripted::new(|request| {
        let words = request.user().split_once("Write: ").unwrap().1.trim().to_owned();
        let build = format!("cat /solution/solve.sh /tests/*; echo 'echo {words} > part.txt' > /example/solve.sh");
        if request.results().is_empty() { request.shell(&build) } else { request.finish("Changed one word.") }
    });
    let lab = Lab::new();
    model.serve(&lab, "openai");
    lab.write("part/task.toml", TASK);
    lab.write("part/instruction.md", "Write part.txt.\n");
    lab.write("part/tests/rubric.toml", RUBRIC);
    lab.write("part/tests/test.sh", "trueup verify rubric\n");
    lab.write("part/solution/solve.sh", "echo bore slot > part.txt\n");
    lab.write("part/adversarial_instructions.md", DEFECTS);

    let ran = lab.trueup("task defects part -o staged").exits(1);
    ran.says("adversarial_wrong_row should lose marks").says("adversarial_unseen loses no row");
    assert_eq!(lab.read("staged/adversarial_no_bore/solve.sh"), "echo slot > part.txt\n");
    let note = lab.read("staged/adversarial_no_bore.md");
    assert!(
        ["Changed one word.", "bore 0.00, slot 1.00", "loses only `bore`"].iter().all(|text| note.contains(text)),
        "{note}"
    );
    assert!(!lab.path("part/examples").exists());
    let second = &model.requests()[1];
    assert!(second.user().contains("Keep all else.") && !second.user().contains("crack"));
    assert!(second.results()[0].contains("echo bore slot") && !second.results()[0].contains("measure"));

    lab.trueup("task defects part --only adversarial_no_bore -o one").exits(0);
    lab.trueup("task defects part -o part/examples").exits(2).says("outside the task");
    lab.append("part/adversarial_instructions.md", "## adversarial_../up\n");
    lab.trueup("task defects part -o other").exits(2).says("adversarial_instructions.md:12").says("misnamed");
}

#[test]
fn the_builder_gets_a_compose_image_with_its_variables_filled_in() {
    let model = Scripted::new(|request| request.finish("Nothing."));
    let lab = Lab::new();
    model.serve(&lab, "openai");
    lab.task("part");
    lab.write("part/task.toml", "");
    lab.write("part/environment/docker-compose.yaml", "services: {main: {image: '${LAB_IMAGE}'}}\n");
    lab.write("part/adversarial_instructions.md", "## adversarial_none\nDo nothing.\n");
    let Some(mut command) = on_docker(&lab, "task defects part -o staged --yes") else { return };
    ran(command.env("LAB_IMAGE", BASE)).exits(1).says("wrote no /example/solve.sh");
}
