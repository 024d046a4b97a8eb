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

/// The measurements of all runs, by row.
#[derive(Default)]
pub struct Table(Vec<Row>);

struct Row {
    /// Its first two cells.
    title: String,
    unit: String,
    runs: Vec<[f64; 2]>,
}

impl Table {
    /// A run of the row for `top / bottom`, which `name` describes in that order. Both are in
    /// `unit`. It is reported at once, with its target, on standard error.
    pub fn row(
        &mut self,
        name: &str,
        world: &str,
        [top, bottom]: [f64; 2],
        unit: &str,
        target: Target,
    ) {
        let ratio = top / bottom;
        let verdict = |met| if met { "" } else { ": MISSED" };
        let target = match target {
            Target::AtMost(limit) => format!(", at most {limit}{}", verdict(ratio <= limit)),
            Target::AtLeast(limit) => format!(", at least {limit}{}", verdict(ratio >= limit)),
            Target::Stated => String::new(),
        };
        eprintln!("{name}, {world}: {} = {}{target}", fraction([top, bottom], unit), short(ratio));
        let title = format!("{name} | {world}");
        match self.0.iter_mut().find(|row| row.title == title) {
            Some(row) => row.runs.push([top, bottom]),
            None => self.0.push(Row { title, unit: unit.into(), runs: vec![[top, bottom]] }),
        }
    }

    pub fn print(self) {
        println!("| Ratio | World | The median run | Range |\n| --- | --- | --- | --- |");
        for Row { title, unit, mut runs } in self.0 {
            let ratio = |[top, bottom]: [f64; 2]| top / bottom;
            runs.sort_by(|a, b| ratio(*a).total_cmp(&ratio(*b)));
            let mut range = [0, runs.len() - 1].map(|run| short(ratio(runs[run]))).to_vec();
            range.dedup();
            let median = fraction(runs[runs.len() / 2], &unit);
            println!("| {title} | {median} | {} |", range.join(" to "));
        }
    }
}

fn fraction([top, bottom]: [f64; 2], unit: &str) -> String {
    format!("{} / {} {unit}", short(top), short(bottom))
}

fn short(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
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
