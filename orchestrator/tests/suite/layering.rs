//! The code keeps to the table in docs/architecture.md, and the docs to the program.

use walkdir::WalkDir;

use crate::support::repository;

fn files(dir: &str, ending: &str) -> Vec<(std::path::PathBuf, String)> {
    let paths = WalkDir::new(repository().join(dir)).into_iter().map(|entry| entry.unwrap().into_path());
    let wanted = paths.filter(|path| path.extension().is_some_and(|own| own == ending));
    wanted.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn a_module_imports_only_from_those_after_it_in_the_table() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| ")?.split_once(" | "));
    let rows = rows.filter(|(number, _)| number.parse::<u8>().is_ok());
    let order: Vec<_> =
        rows.flat_map(|(_, rest)| rest.split(" | ").next().unwrap().split('`').skip(1).step_by(2)).collect();
    let mut upward = Vec::new();
    for module in repository().join("orchestrator/src").read_dir().unwrap().flatten().filter(|it| it.path().is_dir()) {
        let name = module.file_name().into_string().unwrap();
        let place = order.iter().position(|listed| *listed == name).unwrap_or_else(|| panic!("{name} is not listed"));
        for (path, code) in files(&format!("orchestrator/src/{name}"), "rs") {
            let above = order[..place].iter().filter(|other| code.contains(&format!("crate::{other}::")));
            upward.extend(above.map(|other| format!("{} uses {other}", path.display())));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn each_command_in_the_docs_parses_and_each_link_leads_somewhere() {
    let (mut faults, mut commands) = (Vec::new(), 0);
    for (path, page) in [files("docs", "md"), files("README.md", "md")].concat() {
        let blocks = page.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap().replace("\\\n", ""));
        for line in blocks
            .collect::<String>()
            .lines()
            .flat_map(|line| line.split(" && "))
            .filter(|line| line.starts_with("trueup "))
        {
            let words = shlex::split(line).unwrap().into_iter().take_while(|word| !word.starts_with(['>', '|']));
            faults.extend(
                trueup::cli::command().try_get_matches_from(words).err().map(|error| format!("{line}: {error}")),
            );
            commands += 1;
        }
        for link in
            page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let as_anchor = |line: &str| {
                let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                Some(title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""))
            };
            let has_anchor =
                || std::fs::read_to_string(&target).unwrap().lines().filter_map(as_anchor).any(|own| own == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                faults.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(faults.is_empty() && commands > 30, "{commands} commands: {faults:#?}");
}
