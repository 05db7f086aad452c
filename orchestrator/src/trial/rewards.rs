//! Reads what a verifier wrote to /logs/verifier.

use std::path::Path;

use serde_json::{Map, Value};

use super::verify::Graded;
use crate::spec::read_text;

/// An error follows the words "the verifier".
pub fn read(logs: &Path) -> Graded {
    let name = ["reward.json", "reward.txt"].into_iter().find(|name| logs.join(name).exists());
    let name = name.ok_or("wrote neither reward.json nor reward.txt")?;
    let text = read_text(&logs.join(name)).map_err(|problem| format!("wrote a {name} that {}", problem.cause))?;
    if name == "reward.txt" {
        let reward = text.trim().parse::<f64>().ok().filter(|reward| reward.is_finite());
        return Ok([("reward".to_owned(), reward.ok_or("wrote a reward.txt that is not one finite number")?)].into());
    }
    let metrics: Map<String, Value> = serde_json::from_str(&text)
        .map_err(|error| format!("wrote a reward.json that is not an object of finite numbers ({error})"))?;
    let number = |(name, value): (String, Value)| match value.as_f64().or(value.as_bool().map(f64::from)) {
        Some(number) => Ok((name, number)),
        None => Err(format!("wrote a reward.json whose `{name}` is not a number")),
    };
    metrics.into_iter().map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graded(files: &[(&str, &str)]) -> Graded {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
        read(dir.path())
    }

    #[test]
    fn json_comes_first_and_has_no_fallback() {
        let both = graded(&[("reward.json", r#"{"a": 0.5, "b": true}"#), ("reward.txt", "1")]).unwrap();
        assert_eq!(both, [("a".into(), 0.5), ("b".into(), 1.0)].into());
        assert!(graded(&[("reward.json", "1"), ("reward.txt", "1")]).is_err());
        assert_eq!(graded(&[("reward.txt", "\u{feff} 0.25\r\n")]).unwrap()["reward"], 0.25);
    }

    #[test]
    fn what_is_not_a_finite_number_is_no_reward() {
        for (name, text) in [
            ("reward.txt", ""),
            ("reward.txt", "nan"),
            ("reward.txt", "inf"),
            ("reward.json", r#"{"a": NaN}"#),
            ("reward.json", r#"{"a": "1"}"#),
            ("reward.json", r#"{"a": null}"#),
            ("other.txt", "1"),
        ] {
            assert!(graded(&[(name, text)]).is_err(), "{name}: {text}");
        }
    }
}
