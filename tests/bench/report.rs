//! The rounds' figures, as a Markdown table of medians and ranges.

use std::fmt::{self, Display};

/// What was measured, with its unit, and one round's value.
pub type Figure = (String, f64);

/// Every figure so far. The first server is the one that ratios are about.
pub struct Report {
    servers: Vec<&'static str>,
    /// For each kind of work, each server's values.
    rows: Vec<(String, Vec<Vec<f64>>)>,
}

impl Report {
    pub fn new(servers: Vec<&'static str>) -> Self {
        Self { servers, rows: Vec::new() }
    }

    pub fn add(&mut self, server: &str, figures: impl IntoIterator<Item = Figure>) {
        let column = self.servers.iter().position(|name| *name == server).unwrap();
        for (work, value) in figures {
            let row = self.rows.iter().position(|row| row.0 == work).unwrap_or_else(|| {
                self.rows.push((work, vec![Vec::new(); self.servers.len()]));
                self.rows.len() - 1
            });
            self.rows[row].1[column].push(value);
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |work: &str, cells: Vec<String>| {
            let cells: String = cells.iter().map(|cell| format!(" {cell:<24} |")).collect();
            writeln!(f, "| {work:<42} |{cells}")
        };
        let mut headings: Vec<_> = self.servers.iter().map(ToString::to_string).collect();
        headings.extend(self.servers[1..].iter().map(|peer| format!("{} / {peer}", self.servers[0])));
        let rule = vec!["-".repeat(24); headings.len()];
        line("Median of the rounds (least–most)", headings)?;
        line(&"-".repeat(42), rule)?;
        for (work, columns) in &self.rows {
            // Ratios are taken within a round, where both met the same machine.
            let ratios = columns[1..]
                .iter()
                .map(|peer| spread(&columns[0].iter().zip(peer).map(|(a, b)| a / b).collect::<Vec<_>>()));
            line(work, columns.iter().map(|values| spread(values)).chain(ratios).collect())?;
        }
        Ok(())
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn spread(values: &[f64]) -> String {
    let Some(least) = values.iter().copied().reduce(f64::min) else { return String::new() };
    let most = values.iter().copied().fold(least, f64::max);
    let middle = median(values);
    let places = usize::from(middle < 100.0) + usize::from(middle < 10.0);
    format!("{middle:.places$} ({least:.places$}–{most:.places$})")
}
