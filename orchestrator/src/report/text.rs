//! Keeps what a user, an agent or a task wrote as text, wherever it is shown.

use std::borrow::Cow;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use crate::spec::{dollars, number, signed, single_spaced};

const MOST_VALUE_CHARS: usize = 2000;

/// Whether it steers a terminal or turns text around.
fn steers(letter: char) -> bool {
    (letter.is_control() && !matches!(letter, '\n' | '\t'))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Without the characters that steer a terminal or turn text around.
pub fn plain(text: &str) -> String {
    text.replace(steers, "\u{fffd}")
}

/// As `plain`, but with those characters escaped, so that a program reads the same values.
pub fn plain_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match steers(letter) {
            true => escaped += &format!("\\u{:04x}", u32::from(letter)),
            false => escaped.push(letter),
        }
    }
    escaped
}

pub fn one_line(text: &str) -> String {
    plain(&single_spaced(text))
}

/// The first `most` characters, with a mark if there were more.
pub fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Safe inside a line or a table cell. On GitHub it also makes no link, and mentions no person or issue.
fn markdown(text: &str) -> String {
    const WORD_JOINER: &str = "&#8288;";
    let line = one_line(&clipped(text, MOST_VALUE_CHARS));
    let mut escaped = String::new();
    for (at, letter) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + letter.len_utf8()..]);
        let is_markup = match letter {
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => true,
            '#' | '>' | '=' => at == 0,
            '-' | '+' => at == 0 && !after.starts_with(char::is_numeric),
            '.' | ')' if after.starts_with(' ') => at > 0 && before.chars().all(|letter| letter.is_ascii_digit()),
            '.' => before.get(at.saturating_sub(3)..).is_some_and(|word| word.eq_ignore_ascii_case("www")),
            ':' => after.starts_with("//"),
            _ => false,
        };
        match letter {
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            _ if is_markup => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
        // These are found in the rendered text, where a backslash no longer shows.
        if letter == '@' || (letter == '#' && after.starts_with(char::is_numeric)) {
            escaped += WORD_JOINER;
        }
    }
    escaped
}

/// A code block that nothing in it can close.
fn fenced(text: &str, language: &str) -> Value {
    let longest_run = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    Value::from_safe_string(format!("{fence}{language}\n{}\n{fence}", plain(text).trim_end()))
}

pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{seconds:.1} s"),
        whole @ 10..60 => format!("{whole} s"),
        whole @ 60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        whole => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// A model's prose without its figures, which a reader could take for measurements. Names such as `agent-2` stay.
pub fn without_figures(prose: &str) -> String {
    let is_figure = |part: &str| {
        let core = part.trim_matches(|letter: char| !letter.is_alphanumeric()).trim_end_matches('x');
        !core.is_empty() && core.chars().all(|letter| !letter.is_alphabetic())
    };
    let masked = prose.split_inclusive(|letter: char| letter.is_whitespace() || "=:(".contains(letter)).map(|part| {
        match part.find(char::is_numeric).zip(part.rmatch_indices(char::is_numeric).next()) {
            Some((first, (last, digit))) if is_figure(part) => {
                format!("{}…{}", &part[..first], &part[last + digit.len()..])
            }
            _ => part.to_owned(),
        }
    });
    masked.collect()
}

/// Templates named `.md` escape every value as Markdown, and `.xml`, `.svg` and `.html` as markup.
pub fn templates() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("xml" | "svg" | "html") => AutoEscape::Html,
        _ => AutoEscape::None,
    });
    templates.set_formatter(|output, state, value| {
        if state.name().ends_with(".md") && !value.is_safe() {
            return Ok(output.write_str(&markdown(&value.to_string()))?);
        }
        minijinja::escape_formatter(output, state, value)
    });
    templates.add_filter("fenced", fenced);
    templates.add_filter("clipped", |text: &str, most: usize| clipped(text, most).into_owned());
    templates.add_filter("counted", counted);
    templates.add_filter("duration", duration);
    templates.add_filter("dollars", dollars);
    templates.add_filter("without_figures", without_figures);
    templates.add_filter("number", number);
    templates.add_filter("signed", signed);
    Ok(templates)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_value_stays_text() {
        let hostile = "a|b\n# c <img src=x> ![d](e) `f` \u{1b}[2J eval_iou";
        let page =
            templates().unwrap().render_named_str("page.md", "{{ it }}", minijinja::context!(it => hostile)).unwrap();
        assert_eq!(page, "a\\|b # c &lt;img src=x> !\\[d\\](e) \\`f\\` \u{fffd}\\[2J eval_iou");
    }

    #[test]
    fn a_models_figures_are_left_out_and_its_names_stay() {
        assert_eq!(
            without_figures("agent-2 lifts iou=0.93 (+40%), 3x, in 7/8 trials of Sketch001."),
            "agent-2 lifts iou=… (+…%), …x, in … trials of Sketch001."
        );
    }

    #[test]
    fn json_for_a_terminal_keeps_its_values() {
        let value = serde_json::json!({"a\u{202e}": "\\\u{9b}\u{7f}\u{1b}\né"});
        let printed = plain_json(&serde_json::to_string_pretty(&value).unwrap());
        assert_eq!(printed, plain(&printed));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap(), value);
    }

    #[test]
    fn a_block_cannot_be_closed_from_inside() {
        assert_eq!(fenced("```\n# out", "diff").to_string(), "````diff\n```\n# out\n````");
    }
}
