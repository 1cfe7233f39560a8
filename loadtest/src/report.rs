//! The table, the ratios and the chart.

use std::fmt::Write;

use anyhow::Result;
use serde_json::{Map, Value};

use crate::drive::Run;

#[derive(Default)]
pub struct Report {
    pub ratios: Map<String, Value>,
}

/// A contender's p99 in microseconds at each rate.
pub type Curve = (&'static str, Vec<(u64, u64)>);

pub fn heading() {
    println!(
        "{:<12} {:<24} {:>10} {:>8} {:>8} {:>9}  CPU a decision, and memory",
        "measure", "contender", "a second", "p50 µs", "p99 µs", "p99.9 µs"
    );
}

pub fn row(measure: &str, contender: &str, run: &Run, costs: &str) {
    let [p50, p99, p999] = [50.0, 99.0, 99.9].map(|percent| run.percentile(percent));
    println!(
        "{measure:<12} {contender:<24} {:>10} {p50:>8} {p99:>8} {p999:>9}  {costs}",
        run.per_second()
    );
}

impl Report {
    pub fn ratio(&mut self, name: &str, ours: u64, theirs: u64) -> Result<()> {
        let hundredths = ours * 100 / theirs.max(1);
        let ratio = format!("{}.{:02}", hundredths / 100, hundredths % 100);
        println!("{:<12} {name} = {ratio}", "");
        self.ratios.insert(name.into(), serde_json::from_str(&ratio)?);
        Ok(())
    }
}

/// Latency, on a scale of powers of ten from 0.1 ms to 1 s, against load.
pub fn chart(curves: &[Curve]) -> Result<String> {
    let most = curves
        .iter()
        .flat_map(|(_, points)| points)
        .map(|&(rate, _)| rate)
        .max()
        .unwrap_or(1)
        .next_multiple_of(10_000);
    let x = |rate: u64| 70 + rate * 520 / most;
    // A power's logarithm is eight times its root's, which gives eighths of a doubling in integers.
    let y = |micros: u64| {
        290 - u128::from(micros.clamp(100, 1_000_000) / 16).pow(8).ilog2().saturating_sub(21) * 5
            / 2
    };
    let mut svg = String::from(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 340" font-family="sans-serif" font-size="12"><rect width="640" height="340" fill="#fff"/>"##,
    );
    for (micros, label) in [
        (100, "0.1 ms"),
        (1000, "1 ms"),
        (10_000, "10 ms"),
        (100_000, "100 ms"),
        (1_000_000, "1 s"),
    ] {
        write!(
            svg,
            r##"<path d="M70 {0}H590" stroke="#ddd"/><text x="62" y="{0}" dy="4" text-anchor="end">{label}</text>"##,
            y(micros)
        )?;
    }
    for rate in (0..=most).step_by(10_000) {
        write!(svg, r#"<text x="{}" y="308" text-anchor="middle">{rate}</text>"#, x(rate))?;
    }
    svg += r#"<text x="330" y="330" text-anchor="middle">p99 latency against decisions a second</text>"#;
    for (((name, points), colour), place) in curves.iter().zip(["#4338ca", "#b45309"]).zip(0..) {
        let points: Vec<_> =
            points.iter().map(|&(rate, micros)| format!("{},{}", x(rate), y(micros))).collect();
        write!(
            svg,
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/><text x="84" y="{}" fill="{colour}">{name}</text>"#,
            points.join(" "),
            46 + 16 * place
        )?;
    }
    Ok(svg + "</svg>\n")
}
