//! How a measured figure is written for a reader.

/// A figure below this comes of rounding.
const NOISE: f64 = 1e-7;

/// With `usual` decimals, or two significant digits where those would hide it. dom.js has the same rule.
fn with_decimals(value: f64, usual: i32) -> String {
    let size = value.abs();
    let value = if size < NOISE { 0.0 } else { value };
    let is_small = (NOISE..1.0 / 10f64.powi(usual)).contains(&size);
    let decimals = if is_small { 1 - size.log10().floor() as i32 } else { usual };
    format!("{value:.0$}", decimals as usize)
}

pub fn number(value: f64) -> String {
    with_decimals(value, if value.abs() < 100.0 { 3 } else { 0 })
}

pub fn signed(value: f64) -> String {
    let size = number(value.abs());
    if value < 0.0 && size != "0.000" { format!("-{size}") } else { format!("+{size}") }
}

/// An unknown price is never shown as zero.
pub fn dollars(cost_usd: Option<f64>) -> String {
    match cost_usd {
        Some(cost) if cost > 0.0 && cost < 1.0 => format!("{} USD", with_decimals(cost, 4)),
        Some(cost) => format!("{cost:.2} USD"),
        None => "unknown".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_figure_keeps_two_digits_and_noise_keeps_none() {
        let shown = [0.5, 0.001, 0.000_42, -0.000_003_14, 1e-9, -1e-9, 0.0, 250.4].map(number);
        assert_eq!(shown, ["0.500", "0.001", "0.00042", "-0.0000031", "0.000", "0.000", "0.000", "250"]);
        assert_eq!([-0.000_42, -1e-9].map(signed), ["-0.00042", "+0.000"]);
        assert_eq!(dollars(Some(0.000_02)), "0.000020 USD");
    }
}
