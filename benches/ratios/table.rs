//! Timing side by side, and the Markdown table of the results.

use std::time::{Duration, Instant};

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// It is only reported.
    Stated,
}

/// Prints each row as soon as it is measured.
pub struct Table(());

impl Table {
    pub fn start() -> Self {
        println!("| Ratio | World | Measured | Result | Target |\n| --- | --- | --- | --- | --- |");
        Self(())
    }

    /// A row for `top / bottom`, which `name` describes in that order. Both are in `unit`.
    pub fn row(
        &mut self,
        name: &str,
        world: &str,
        [top, bottom]: [f64; 2],
        unit: &str,
        target: Target,
    ) {
        let ratio = top / bottom;
        let verdict = |met| if met { "" } else { " **missed**" };
        let target = match target {
            Target::AtMost(limit) => format!("≤ {limit}{}", verdict(ratio <= limit)),
            Target::AtLeast(limit) => format!("≥ {limit}{}", verdict(ratio >= limit)),
            Target::Stated => "none".into(),
        };
        let short = |value: f64| {
            format!("{value:.*}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
        };
        println!(
            "| {name} | {world} | {} / {} {unit} | {} | {target} |",
            short(top),
            short(bottom),
            short(ratio)
        );
    }
}

/// How long `work` takes.
pub fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let result = std::hint::black_box(work());
    let elapsed = start.elapsed();
    drop(result);
    elapsed
}

/// The median time of each contender, in microseconds. They take turns, so that a noisy machine
/// slows all alike. Each gets the round's number and [times](time) its own work.
pub fn race<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut(usize) -> Duration; N],
) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    for round in 0..rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.push(contender(round).as_secs_f64() * 1e6);
        }
    }
    times.map(|times| percentile(times, 50))
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) * percent / 100]
}
