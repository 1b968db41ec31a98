//! The tables of `--summary`, `--summary-per-domain` and `--summary-groups`.

use std::fmt::Write as _;
use std::io::{self, Write};

use rocprof_plugin_api::{Destination, Report, Sink};
use rocprof_run::Run;
use rocprof_settings::SummaryRequest;
use rocprof_settings::rocprofv3::Pattern;
use rocprof_text::terminal::escape;

use super::numbers::scientific;
use super::row::{Context, Domain, Format, Row};
use super::statistics::{Durations, Statistics};

pub struct Summary {
    destination: Destination,
    statistics: Statistics,
}

impl Summary {
    pub fn new(destination: &Destination) -> Self {
        Self { destination: destination.clone(), statistics: Statistics::default() }
    }

    fn table(&self, title: &str, domains: &[Domain], request: &SummaryRequest) -> String {
        let (unit, nanoseconds) = request.unit.clone().unwrap_or(("nsec".into(), 1));
        let rows = self.statistics.ranked(domains);
        let whole = Durations::total(rows.iter().map(|(.., durations)| durations));
        let scaled = |time: f64| time / nanoseconds as f64;
        let time = |time: u128| if nanoseconds == 1 { time.to_string() } else { scaled(time as f64).to_string() };
        let cells = |(name, domains, it): &(&str, Vec<Domain>, Durations)| {
            let (mean, deviation) = (scientific(scaled(it.mean()), 3), scientific(scaled(it.variance().sqrt()), 3));
            let (percent, least, most) =
                (format!("{:.6}", it.percent_of(&whole)), time(it.min.into()), time(it.max.into()));
            [escape(name), labels(domains), it.count.to_string(), time(it.sum), mean, percent, least, most, deviation]
        };
        let rows: Vec<_> = rows.iter().map(cells).collect();
        let widest = |column: usize, least| rows.iter().map(|row| row[column].chars().count()).fold(least, usize::max);
        let widths = [widest(0, 40), widest(1, 12), 15, 15, 15, 13, 15, 15, 15];
        let [duration, mean, least, most] =
            ["DURATION", "AVERAGE", "MIN", "MAX"].map(|name| format!("{name} ({unit})"));
        let headings = ["NAME", "DOMAIN", "CALLS", &duration, &mean, "PERCENT (INC)", &least, &most, "STDDEV"];

        let mut text = format!("\nROCPROFV3 {title}SUMMARY:\n\n");
        // A name can be longer than the widths that `format!` takes.
        let mut line = |cells: [&str; 9], fill: &str, share_before: fn(usize, usize) -> usize| {
            for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
                let room = width.saturating_sub(cell.chars().count());
                let before = share_before(column, room);
                let _ = write!(text, "|{}{cell}{}", fill.repeat(before + 1), fill.repeat(room - before + 1));
            }
            text += "|\n";
        };
        line(headings, " ", |_, room| room / 2);
        line([""; 9], "-", |_, _| 0);
        for row in &rows {
            line(row.each_ref().map(String::as_str), " ", |column, room| if column < 2 { 0 } else { room });
        }
        text + "\n"
    }
}

fn labels(domains: &[Domain]) -> String {
    domains.iter().map(|domain| domain.label()).collect::<Vec<_>>().join(" + ")
}

impl Format for Summary {
    fn row(&mut self, _: &Context, row: &Row<'_>) -> io::Result<()> {
        self.statistics.add(row);
        Ok(())
    }

    fn finish(&mut self, context: &Context, _: &Run) -> io::Result<Report> {
        let (request, all) = (&context.dialect.summary, self.statistics.domains().collect::<Vec<_>>());
        let mut report = Report::default();
        if all.is_empty() {
            return Ok(report);
        }
        let mut sets: Vec<_> = all.iter().filter(|_| request.of_each_domain).map(|&domain| vec![domain]).collect();
        for group in &request.groups {
            let pattern = Pattern::whole(group).map_err(io::Error::other)?;
            match all.iter().copied().filter(|domain| pattern.is_found_in(domain.label())).collect::<Vec<_>>() {
                none if none.is_empty() => {
                    report
                        .warnings
                        .push(format!("the summary group '{}' matches no domain that has rows", escape(group)));
                }
                matched => sets.push(matched),
            }
        }
        let tables = sets.iter().map(|set| self.table(&(labels(set) + " "), set, request));
        let text: String = tables.chain(request.of_all.then(|| self.table("", &all, request))).collect();
        let indent = |line: &str| if line == "\n" { line.to_owned() } else { format!("    {line}") };
        let indented = || text.split_inclusive('\n').map(indent).collect::<String>();
        let (mut sink, text) = match request.output.as_deref().unwrap_or("stdout") {
            name if name.eq_ignore_ascii_case("stderr") => {
                return io::stderr().write_all(indented().as_bytes()).map(|()| report);
            }
            name if name.eq_ignore_ascii_case("stdout") => (Sink::standard_output()?, indented()),
            name => (self.destination.trace(&name.trim_end_matches(".txt").replace('/', "_"), "txt")?, text.clone()),
        };
        sink.write_all(text.as_bytes())?;
        report.files.extend(sink.finish()?);
        Ok(report)
    }
}
