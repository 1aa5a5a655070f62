//! Turns measurements into tables. Every figure but the count of pipelines is taken over those
//! that both drivers compiled, so that failing on a hard pipeline earns nothing.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use crate::worker::{Measurement, Outcome};

/// What the two drivers made of one pipeline.
pub struct Row {
    pub name: String,
    pub subject: Outcome,
    pub peer: Outcome,
}

/// The subject's and the peer's values of one measure, for each pipeline.
struct Series(Vec<[f64; 2]>);

impl Series {
    fn new<'a>(
        rows: impl IntoIterator<Item = &'a Row>,
        measure: impl Fn(&Measurement) -> f64,
    ) -> Series {
        let both =
            |row: &Row| Some([row.subject.as_ref().ok()?, row.peer.as_ref().ok()?].map(&measure));
        Series(rows.into_iter().filter_map(both).collect())
    }

    fn total(&self) -> [f64; 2] {
        [0, 1].map(|side| self.0.iter().map(|pair| pair[side]).sum())
    }

    fn mean(&self) -> [f64; 2] {
        self.total().map(|total| total / self.0.len() as f64)
    }

    /// By the nearest rank.
    fn percentile(&self, percent: usize) -> [f64; 2] {
        [0, 1].map(|side| {
            let mut values: Vec<f64> = self.0.iter().map(|pair| pair[side]).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() * percent).div_ceil(100) - 1]
        })
    }

    /// The geometric mean of the subject's value over the peer's, where neither is zero.
    fn geometric_ratio(&self) -> Option<f64> {
        let logs: Vec<f64> =
            self.0.iter().filter(|[a, b]| a * b > 0.0).map(|[a, b]| (a / b).ln()).collect();
        (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
    }
}

fn time(measurement: &Measurement) -> f64 {
    measurement.milliseconds
}

/// A statistic, summed over a pipeline's executables.
fn sum_of(name: &str) -> impl Fn(&Measurement) -> f64 {
    move |measurement| {
        measurement.executables.iter().filter_map(|values| values.get(name)).sum::<u64>() as f64
    }
}

/// A statistic, averaged over a pipeline's executables.
fn mean_of(name: &str) -> impl Fn(&Measurement) -> f64 {
    move |measurement| sum_of(name)(measurement) / measurement.executables.len().max(1) as f64
}

fn show(ratio: Option<f64>) -> String {
    ratio
        .filter(|ratio| ratio.is_finite())
        .map_or_else(|| "-".to_owned(), |ratio| format!("{ratio:.3}"))
}

pub fn print_heading(out: &mut impl Write, [subject, peer]: [&str; 2], rows: &[Row]) -> Result<()> {
    writeln!(out, "subject: {subject}\npeer:    {peer}")?;
    print_failures(out, rows)
}

pub fn print_failures(out: &mut impl Write, rows: &[Row]) -> Result<()> {
    for row in rows {
        for (side, outcome) in [("subject", &row.subject), ("peer", &row.peer)] {
            if let Err(why) = outcome {
                writeln!(out, "{side} failed {}: {why}", row.name)?;
            }
        }
    }
    Ok(())
}

pub fn print_commands(out: &mut impl Write, rows: &[Row]) -> Result<()> {
    print_each(out, "CPU ns for each", 1, rows, |measurement| time(measurement) * 1e6)
}

pub fn print_milliseconds(out: &mut impl Write, title: &str, rows: &[Row]) -> Result<()> {
    print_each(out, title, 2, rows, time)
}

/// `scale` turns milliseconds into the title's unit.
pub fn print_times(out: &mut impl Write, title: &str, scale: f64, rows: &[Row]) -> Result<()> {
    print_failures(out, rows)?;
    print_each(out, title, 2, rows, |measurement| time(measurement) * scale)
}

/// One measure, row by row and then over all rows.
fn print_each(
    out: &mut impl Write,
    title: &str,
    digits: usize,
    rows: &[Row],
    measure: impl Fn(&Measurement) -> f64,
) -> Result<()> {
    writeln!(out, "\n{:>12}{:>12}{:>8}  {title}", "subject", "peer", "ratio")?;
    let all = Series::new(rows, &measure);
    let each = rows.iter().map(|row| (&*row.name, Series::new([row], &measure).total()));
    let total = (rows.len() > 1).then(|| ("total", all.total()));
    for (name, [ours, theirs]) in each.chain(total) {
        writeln!(
            out,
            "{ours:12.digits$}{theirs:12.digits$}{:>8}  {name}",
            show(Some(ours / theirs))
        )?;
    }
    total.map_or(Ok(()), |_| writeln!(out, "{:>32}  geometric mean", show(all.geometric_ratio())))
}

pub fn print_pipelines(out: &mut impl Write, rows: &[Row], each: bool) -> Result<()> {
    if each {
        print_groups(out, "pipeline", rows, |name| name)?;
    }
    print_groups(out, "source", rows, |name| {
        name.split_once('/').map_or(name, |(source, _)| source)
    })?;
    print_summary(out, rows)
}

fn print_groups(
    out: &mut impl Write,
    title: &str,
    rows: &[Row],
    group: impl Fn(&str) -> &str,
) -> Result<()> {
    let mut groups = BTreeMap::<&str, Vec<&Row>>::new();
    for row in rows {
        groups.entry(group(&row.name)).or_default().push(row);
    }
    writeln!(
        out,
        "\n{title:18}{:>8}{:>10}{:>10}{:>7}{:>14}{:>8}{:>7}{:>11}",
        "both", "ms", "peer", "ratio", "instructions", "peer", "ratio", "occupancy"
    )?;
    for (name, rows) in groups {
        let times = Series::new(rows.iter().copied(), time);
        let count = format!("{}/{}", times.0.len(), rows.len());
        let [ours, theirs] = times.total();
        write!(out, "{name:18}{count:>8}{ours:10.2}{theirs:10.2}{:>7}", show(Some(ours / theirs)))?;
        let [ours, theirs] = Series::new(rows.iter().copied(), sum_of("Instructions")).total();
        let occupancy = Series::new(rows, mean_of("Subgroups per SIMD")).geometric_ratio();
        writeln!(
            out,
            "{ours:14.0}{theirs:8.0}{:>7}{:>11}",
            show(Some(ours / theirs)),
            show(occupancy)
        )?;
    }
    Ok(())
}

fn print_summary(out: &mut impl Write, rows: &[Row]) -> Result<()> {
    writeln!(
        out,
        "\n{:28}{:>10}{:>10}{:>8}{:>16}",
        "", "subject", "peer", "ratio", "geometric mean"
    )?;
    let compiled = |side: fn(&Row) -> &Outcome| rows.iter().filter(|row| side(row).is_ok()).count();
    let title = format!("compiled, of {}", rows.len());
    writeln!(out, "{title:28}{:10}{:10}", compiled(|row| &row.subject), compiled(|row| &row.peer))?;
    let times = Series::new(rows, time);
    let mut line =
        |title: &str, digits: usize, [ours, theirs]: [f64; 2], geometric: Option<f64>| {
            writeln!(
                out,
                "{title:28}{ours:10.digits$}{theirs:10.digits$}{:>8}{:>16}",
                show(Some(ours / theirs)),
                show(geometric)
            )
        };
    line("CPU ms, total", 2, times.total(), times.geometric_ratio())?;
    line("CPU ms, median", 4, times.percentile(50), None)?;
    line("CPU ms, 99th percentile", 4, times.percentile(99), None)?;
    if Series::new(rows, sum_of("Instructions")).total() == [0.0; 2] {
        return Ok(());
    }
    for name in ["Instructions", "Code size", "Spilled VGPRs"] {
        let series = Series::new(rows, sum_of(name));
        line(name, 0, series.total(), series.geometric_ratio())?;
    }
    for name in ["VGPRs", "SGPRs", "Subgroups per SIMD"] {
        let series = Series::new(rows, mean_of(name));
        line(&format!("{name}, mean"), 1, series.mean(), series.geometric_ratio())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn took(milliseconds: f64) -> Outcome {
        Ok(Measurement { milliseconds, executables: Vec::new() })
    }

    #[test]
    fn ratios_leave_out_what_either_driver_failed_on() {
        let row = |subject, peer| Row { name: "source/0".to_owned(), subject, peer };
        let rows = [
            row(took(1.0), took(8.0)),
            row(took(2.0), took(1.0)),
            row(Err("crashed".to_owned()), took(900.0)),
        ];
        let times = Series::new(&rows, time);
        assert_eq!(times.total(), [3.0, 9.0]);
        assert!((times.geometric_ratio().unwrap() - 0.5).abs() < 1e-12);
        assert_eq!((times.percentile(50), times.percentile(99)), ([1.0, 1.0], [2.0, 8.0]));
    }
}
