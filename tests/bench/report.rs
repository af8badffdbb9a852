//! Rounds of figures, as a Markdown table of medians and ranges.

use std::fmt::{self, Display};
use std::time::Instant;

use crate::Options;

/// What was measured, with its unit, and one round's value.
pub type Figure = (String, f64);

pub struct Report {
    columns: Vec<String>,
    /// For each kind of work, each column's values.
    rows: Vec<(String, Vec<Vec<f64>>)>,
}

impl Report {
    /// Measures each subject in each round. With two, the first is also shown as a ratio of the second.
    pub fn of<T>(
        options: &Options,
        subjects: &[(impl ToString, T)],
        mut measure: impl FnMut(&T) -> Vec<Figure>,
    ) -> Self {
        let mut report =
            Self { columns: subjects.iter().map(|(name, _)| name.to_string()).collect(), rows: Vec::new() };
        let mut order: Vec<_> = subjects.iter().enumerate().collect();
        for _ in 0..options.rounds {
            order.iter().for_each(|(column, (_, subject))| report.add(*column, measure(subject)));
            // The subject that goes first has an advantage, so the order alternates.
            order.reverse();
        }
        report
    }

    /// Measures Pawl alone.
    pub fn alone(options: &Options, mut measure: impl FnMut() -> Vec<Figure>) -> Self {
        Self::of(options, &[("Pawl", ())], |()| measure())
    }

    /// Figures that were measured once.
    pub fn once(figures: Vec<Figure>) -> Self {
        Self {
            columns: vec!["Pawl".into()],
            rows: figures.into_iter().map(|(work, value)| (work, vec![vec![value]])).collect(),
        }
    }

    fn add(&mut self, column: usize, figures: Vec<Figure>) {
        for (work, value) in figures {
            let row = self.rows.iter().position(|row| row.0 == work).unwrap_or_else(|| {
                self.rows.push((work, vec![Vec::new(); self.columns.len()]));
                self.rows.len() - 1
            });
            self.rows[row].1[column].push(value);
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ratio = (self.columns.len() == 2).then(|| "Ratio".to_owned());
        let headings: Vec<_> = self.columns.iter().cloned().chain(ratio).collect();
        writeln!(f, "| Median (least–most) | {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len() + 1))?;
        for (work, columns) in &self.rows {
            let mut cells: Vec<_> = columns.iter().map(|values| spread(values)).collect();
            // Ratios are taken within a round, where both subjects ran under the same conditions.
            if let [first, second] = &columns[..] {
                cells.push(spread(&first.iter().zip(second).map(|(a, b)| a / b).collect::<Vec<_>>()));
            }
            writeln!(f, "| {work} | {} |", cells.join(" | "))?;
        }
        Ok(())
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub fn p50(repeats: usize, sample: impl FnMut() -> f64) -> f64 {
    median(&std::iter::repeat_with(sample).take(repeats).collect::<Vec<_>>())
}

pub fn milliseconds<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}

/// The median time of some work, as a figure.
pub fn timed<T>(what: impl Display, repeats: usize, mut work: impl FnMut() -> T) -> Figure {
    (format!("{what} (ms)"), p50(repeats, || milliseconds(&mut work)))
}

/// A field of a process's status on Linux, such as `VmRSS`.
pub fn memory_mib(pid: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? / 1024.0)
}

fn spread(values: &[f64]) -> String {
    let Some(least) = values.iter().copied().reduce(f64::min) else { return String::new() };
    let (middle, most) = (median(values), values.iter().copied().fold(least, f64::max));
    let places = [100.0, 10.0, 0.1].iter().filter(|&&bound| middle < bound).count();
    if values.len() == 1 {
        format!("{middle:.places$}")
    } else {
        format!("{middle:.places$} ({least:.places$}–{most:.places$})")
    }
}
