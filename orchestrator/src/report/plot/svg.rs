//! The few marks that plots are made of.

use minijinja::HtmlEscape;

use crate::journal::Verdict;
use crate::report::lineage::class;
use crate::report::text::one_line;

/// About the width of a Markdown file on GitHub.
pub const WIDTH: f64 = 830.0;
/// A generous mean for the font, which is the reader's.
pub const LETTER_WIDTH: f64 = 6.4;

pub type Point = (f64, f64);

pub struct Svg {
    pub title: String,
    height: f64,
    marks: Vec<String>,
}

impl Svg {
    pub fn new(title: String, height: f64) -> Self {
        Self { title, height, marks: Vec::new() }
    }

    pub fn line(&mut self, points: &[Point], class: &str) {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        self.marks.push(format!(r#"<polyline class="line {class}" points="{}"/>"#, points.join(" ")));
    }

    pub fn tint(&mut self, (left, top): Point, (right, bottom): Point, class: &str) {
        self.marks
            .push(format!(r#"<path class="tint {class}" d="M{left:.1} {top:.1}H{right:.1}V{bottom:.1}H{left:.1}z"/>"#));
    }

    /// Centred on `y`.
    pub fn text(&mut self, (x, y): Point, class: &str, text: &str) {
        let text = one_line(text);
        self.marks.push(format!(r#"<text class="{class}" x="{x:.1}" y="{:.1}">{}</text>"#, y + 4.0, HtmlEscape(&text)));
    }

    /// Verdicts differ in shape as well as in colour.
    pub fn marker(&mut self, (x, y): Point, verdict: Verdict) {
        let (look, shape) = match (verdict, class(verdict)) {
            (Verdict::Baseline, _) => ("dot", "m-4-4h8v8h-8z"),
            (_, "won") => ("dot won", "m0-7 7 7-7 7-7-7z"),
            (_, "kept") => ("dot kept", "m-4 0a4 4 0 0 0 8 0a4 4 0 0 0-8 0"),
            (_, "lost") => ("line lost", "m-4 0a4 4 0 0 0 8 0a4 4 0 0 0-8 0"),
            _ => ("line thick faulty", "m-4-4 8 8m0-8-8 8"),
        };
        self.marks.push(format!(r#"<path class="{look}" d="M{x:.1} {y:.1}{shape}"/>"#));
    }

    /// Along the bottom: the verdicts that are drawn, then the styles of lines. A `tint` style is an area.
    pub fn legend(&mut self, drawn: &[Verdict], lines: &[(&str, &str)]) {
        let (mut x, y) = (24.0, self.height - 16.0);
        let mut label = |svg: &mut Self, indent: f64, words: &str| {
            svg.text((x + indent, y), "soft", words);
            x += indent + words.len() as f64 * (LETTER_WIDTH - 0.6) + 24.0;
            x
        };
        let mut at = 24.0;
        for (verdict, words) in [
            (Verdict::Winner, "winner"),
            (Verdict::Undecided, "not confirmed"),
            (Verdict::NoBetter, "no better"),
            (Verdict::BelowFloor, "below a floor, or broken"),
        ] {
            if drawn.iter().any(|other| *other != Verdict::Baseline && class(*other) == class(verdict)) {
                self.marker((at, y), verdict);
                at = label(self, 12.0, words);
            }
        }
        for (style, words) in lines {
            match style.strip_prefix("tint ") {
                Some(colour) => self.tint((at - 4.0, y - 7.0), (at + 14.0, y + 7.0), colour),
                None => self.line(&[(at - 4.0, y), (at + 14.0, y)], style),
            }
            at = label(self, 20.0, words);
        }
    }

    /// It has a background of its own, so it stays readable where a page's theme is not the system's.
    pub fn finish(self) -> String {
        let (height, title) = (self.height, one_line(&self.title));
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>{}</title>
<style>
{}</style>
<rect class="paper" width="100%" height="100%" rx="6"/>
{}
</svg>
"#,
            HtmlEscape(&title),
            include_str!("style.css"),
            self.marks.join("\n")
        )
    }
}

/// Maps values to a stretch of the picture.
pub struct Axis {
    pub low: f64,
    pub high: f64,
    from: f64,
    to: f64,
}

impl Axis {
    /// Holds all the values, with some room at each end.
    pub fn over(values: impl IntoIterator<Item = f64>, from: f64, to: f64) -> Self {
        let usable = values.into_iter().filter(|value| value.abs() < 1e150);
        let ends = usable.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or_default();
        let size = low.abs().max(high.abs());
        let room = if high - low > (size * 1e-6).max(1e-9) { (high - low) * 0.08 } else { (size * 0.1).max(0.01) };
        Self { low: low - room, high: high + room, from, to }
    }

    pub fn at(&self, value: f64) -> f64 {
        self.from + ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0) * (self.to - self.from)
    }

    /// Round values, at most about `most`, each with its label.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let least = (self.high - self.low) / most as f64;
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|factor| factor * power)
            .into_iter()
            .find(|step| *step >= least)
            .unwrap_or(10.0 * power);
        let (unit, suffix) =
            [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| step >= *unit).unwrap_or((1.0, ""));
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let label =
            |value: f64| if value == 0.0 { "0".to_owned() } else { format!("{:.decimals$}{suffix}", value / unit) };
        let steps = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        steps.map(|count| count as f64 * step).map(|value| (value, label(value))).collect()
    }
}
