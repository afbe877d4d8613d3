//! How one launch in a log went, and why.

use super::known::{KnownFailures, Sighting};
use super::lines::{self, Line, Tenor};
use super::quoted::{Quoted, quotes};
use super::singletons::{self, Worlds};
use super::stretch::{Ending, Stretch};
use crate::model::{Axes, Bytes, Code, Consequence, Finding, Weight};
use crate::text::{shorten, some_of};
use crate::words;
use crate::workload::tables::Table;
use itertools::Itertools;
use std::ops::Range;

words!(Outcome { Failed = "failed", Partial = "partial", Unknown = "unknown", Ok = "ok" });

/// One launch's share of a log, or one table's where a launch prints several.
pub struct Part {
    /// The places of its tables.
    pub tables: Range<usize>,
    pub command: Option<String>,
    pub outcome: Outcome,
    pub has_died: bool,
    /// Whether it shows a failure that may have cost something, though its table is whole.
    pub has_later_failure: bool,
    pub findings: Vec<Quoted>,
    /// The most telling line after its last row, though it proves no death.
    pub error_after: Option<String>,
}

impl Part {
    fn new(stretch: &Stretch) -> Self {
        let last_row = stretch.table.map_or(usize::MAX, |table| table.lines.last_row);
        let errors =
            stretch.lines.iter().filter(|line| line.number > last_row && line.tenor <= Tenor::Consequence);
        Self {
            tables: stretch.tables.clone(),
            command: stretch.command().map(|line| line.text.clone()),
            outcome: Outcome::Ok,
            has_died: false,
            has_later_failure: false,
            findings: Vec::new(),
            error_after: errors.min_by_key(|line| line.tenor).map(|line| shorten(&line.text, 300)),
        }
    }

    /// `None` for the lines of some other command, which bear on no launch.
    pub fn of(
        stretch: &Stretch,
        known: &KnownFailures,
        axes: &Axes,
        is_one_of_several: bool,
    ) -> Option<Self> {
        let (mut part, seen) = (Self::new(stretch), known.sightings(stretch.lines, axes, true));
        let (worlds, ending) = (singletons::among(stretch.lines), stretch.ending(&seen));
        let is_aside = is_one_of_several && stretch.table.is_none() && part.command.is_none();
        let lost = if stretch.has_rows() { Outcome::Partial } else { Outcome::Failed };
        match ending {
            Ending::Died(_) | Ending::DiedAfterFinishing(_) => {
                part.account_for_death(stretch, &seen, axes, ending)
            }
            _ => part.findings = warnings(stretch, &known.sightings(stretch.lines, axes, false), axes),
        }
        match ending {
            Ending::Died(place) if is_aside && seen.is_empty() && !speaks_of_mpi(&stretch.lines[place]) => {
                return None;
            }
            Ending::Died(_) => part.outcome = lost,
            Ending::Unknown if is_aside && part.findings.is_empty() && matches!(worlds, Worlds::NoSign) => {
                return None;
            }
            Ending::Unknown if !is_aside && stretch.table.is_none_or(|table| table.benchmark != "hello") => {
                part.outcome = Outcome::Unknown;
                part.findings.extend(unfinished(stretch));
            }
            _ => {}
        }
        if let Some(table) = stretch.table.filter(|table| table.ends_within_a_row && part.outcome > lost) {
            let message = format!("The log ends within a row, {}.", stop_of(table));
            let advice = "The job was killed, its disk was full, or it still runs. Look at its state in the scheduler.";
            part.outcome = lost;
            part.findings.retain(|quoted| !quoted.finding.is(Code::Unfinished));
            part.findings
                .push(Quoted::new(Finding::new(Code::Unfinished, message, "", advice), stretch.lines.last()));
        }
        if let Some(damage) = damage(stretch) {
            part.outcome = lost;
            part.findings.insert(0, damage);
        }
        match worlds {
            Worlds::Singletons(lines) => {
                part.outcome = lost;
                part.findings.retain(|quoted| quoted.finding.code == "pmi-mismatch");
                part.findings.insert(0, singleton_ranks(lines));
            }
            Worlds::InDoubt => part.findings.retain(|quoted| quoted.finding.code != "layout-refused"),
            Worlds::NoSign => {}
        }
        part.settle_cause(stretch, ending);
        Some(part)
    }

    /// Adds the known messages. Only one among the launch's last words can be what ended it.
    fn account_for_death(&mut self, stretch: &Stretch, seen: &[Sighting], axes: &Axes, ending: Ending) {
        self.has_died = true;
        for Sighting { entry, messages } in seen {
            let last = messages.iter().filter(|places| stretch.is_among_last_words(places[0])).collect_vec();
            let is_fatal = !last.is_empty() && entry.can_end_a_launch();
            if is_fatal || entry.always || !entry.can_end_a_launch() {
                let mut finding = entry.finding_in_a_log(axes, !last.is_empty());
                if !is_fatal || matches!(ending, Ending::DiedAfterFinishing(_)) {
                    (finding.weight, finding.consequence) = (Weight::Caveat, Consequence::None);
                }
                let shown = if is_fatal { last } else { messages.iter().collect() };
                self.findings.push(Quoted::new(finding, quotes(stretch.lines, shown)));
            }
        }
    }

    /// Says how it died, and that the cause is unknown unless a finding names it.
    fn settle_cause(&mut self, stretch: &Stretch, ending: Ending) {
        let (Ending::Died(death) | Ending::DiedAfterFinishing(death)) = ending else { return };
        let has_cause = self.findings.iter().any(|quoted| quoted.finding.weight <= Weight::Cause);
        let is_caveat = |line: &Line| {
            let caveats = self.findings.iter().filter(|quoted| quoted.finding.weight == Weight::Caveat);
            !line.is_death()
                && caveats.flat_map(|quoted| &quoted.lines).any(|quote| quote.number == line.number)
        };
        let near = (0..stretch.lines.len()).filter(|&place| stretch.is_among_last_words(place));
        let near = near.map(|place| &stretch.lines[place]).filter(|line| !is_caveat(line));
        let mut shown = lines::telling(near.filter(|line| line.tenor <= Tenor::Consequence), 3);
        if shown.is_empty() {
            shown.push(&stretch.lines[death]);
        }
        // Where only the launcher speaks of it, the program's last line is the best lead.
        let last_line = stretch.lines[..death].iter().rfind(|line| line.tenor == Tenor::Ordinary);
        shown.extend(last_line.filter(|_| stretch.table.is_none() && shown[0].tenor == Tenor::Consequence));
        let finding = if ending == Ending::DiedAfterFinishing(death) {
            self.has_later_failure = !stretch.died_at_exit(death);
            let message = if self.has_later_failure {
                "The results are whole, and a failure follows them: at that program's exit, or in a later one."
            } else {
                "Everything was measured, and the program then died in MPI_Finalize."
            };
            Finding::new(
                Code::UncleanExit,
                message,
                "",
                "The data can be kept. A newer MPI or another transport may end cleanly.",
            )
        } else if has_cause && stretch.table.is_none() {
            return;
        } else {
            let at = stretch.table.map(|table| format!(" {}", stop_of(table))).unwrap_or_default();
            let (cause, advice) = match has_cause {
                true => ("", "Mend the cause, and measure the rest again."),
                false => (
                    " The cause is unknown.",
                    "Start from the first line that is quoted, and run again with the MPI's verbose settings.",
                ),
            };
            Finding::new(Code::Crash, format!("The launch died{at}.{cause}"), "", advice)
        };
        let first = stretch.lines.iter().position(|line| std::ptr::eq(line, shown[0]));
        let opening = quotes(stretch.lines, first.map(|place| vec![place]).iter());
        self.findings.push(Quoted::new(finding, lines::distinct(opening.into_iter().chain(shown), 4)));
    }
}

/// Any command of a script may print an error, but these lines are a launch's.
fn speaks_of_mpi(line: &Line) -> bool {
    line.is_death() || line.tenor == Tenor::Fault
}

pub fn stop_of(table: &Table) -> String {
    match table.rows.last().map(|row| row.size) {
        Some(Some(size)) => format!("after {} of {}", Bytes(size), table.benchmark),
        Some(None) => format!("after {}", table.benchmark),
        None => format!("before the first row of {}", table.benchmark),
    }
}

/// What the MPI said of a launch that did not die.
fn warnings(stretch: &Stretch, seen: &[Sighting], axes: &Axes) -> Vec<Quoted> {
    let known = |seen: &Sighting| {
        Quoted::new(seen.entry.finding_in_a_log(axes, false), quotes(stretch.lines, &seen.messages))
    };
    if !seen.is_empty() {
        return seen.iter().map(known).collect();
    }
    let is_warning = |line: &Line| matches!(line.tenor, Tenor::Fault | Tenor::Notice | Tenor::Warning);
    let others = stretch.lines.iter().positions(is_warning).map(|place| vec![place]).collect_vec();
    let message = "The MPI complained, and the launch went on. What that cost is unknown.";
    let finding = Finding::new(
        Code::Warned,
        message,
        "",
        "Check that the numbers come from the path that you meant to measure.",
    );
    Vec::from_iter((!others.is_empty()).then(|| Quoted::new(finding, quotes(stretch.lines, &others))))
}

/// For a launch that neither ends nor fails, where there is a table or an alarming line to point at.
fn unfinished(stretch: &Stretch) -> Option<Quoted> {
    let last_row = stretch.table.map_or(0, |table| table.lines.last_row);
    let last_lines = stretch.lines.iter().rev().take(100).filter(|line| line.number > last_row);
    let alarms =
        lines::telling(last_lines.filter(|line| matches!(line.tenor, Tenor::Error | Tenor::Alarm)), 2);
    let message = match stretch.table {
        Some(table) if !alarms.is_empty() => {
            format!("The table ends {}, and these lines follow.", stop_of(table))
        }
        Some(table) => format!("The log ends {}, without an error or a closing line.", stop_of(table)),
        None if alarms.is_empty() => return None,
        None => "These lines may mean trouble, but do not prove a failure.".into(),
    };
    let advice =
        "It may have hung, or still run. Look at the job's standard error and at its state in the scheduler.";
    let last = stretch.lines.last().filter(|_| alarms.is_empty());
    Some(Quoted::new(Finding::new(Code::Unfinished, message, "", advice), alarms.into_iter().chain(last)))
}

fn damage(stretch: &Stretch) -> Option<Quoted> {
    let table = stretch.table?;
    let first = table.lines.damage?;
    let sizes = table.failed.iter().flatten().copied().map(Bytes).collect_vec();
    let (at, advice) = match sizes.is_empty() {
        true => (String::new(), "The log does not say at which sizes."),
        false => (format!(" at {}", some_of(&sizes, 6)), "These sizes are left out."),
    };
    let advice = format!("{advice} Do not use this stack until the cause is known; try another transport.");
    let finding = Finding::new(
        Code::DataCorruption,
        format!("A payload arrived damaged in {}{at}.", table.benchmark),
        "",
        advice,
    );
    let shown =
        stretch.lines.iter().filter(|line| line.number == first || line.text.contains("Got invalid buffer"));
    Some(Quoted::new(finding, lines::distinct(shown.sorted_by_key(|line| line.tenor), 3)))
}

fn singleton_ranks(lines: Vec<&Line>) -> Quoted {
    let message = "Each process was rank 0 of a world of one: the launcher and the MPI share no PMI.";
    let advice = "Use the MPI's own mpiexec, or `srun --mpi=pmix` for Open MPI and `--mpi=pmi2` for the MPICH family. \
                  Do not clean the container's environment.";
    Quoted::new(Finding::new(Code::SingletonRanks, message, "", advice), lines)
}

/// Worlds of one that each print tables spread a launch's signs over several stretches.
pub fn singletons_with_tables(lines: &[Line], stretches: &[Stretch], parts: &[Part]) -> Option<Part> {
    let is_named =
        parts.iter().flat_map(|part| &part.findings).any(|quoted| quoted.finding.is(Code::SingletonRanks));
    let is_one_launch = stretches.iter().filter_map(Stretch::command).count() <= 1;
    let is_imb = stretches.iter().any(|stretch| stretch.table.is_some_and(|table| table.ranks == Some(1)));
    let Worlds::Singletons(shown) =
        (!is_named && is_one_launch && is_imb).then(|| singletons::among(lines))?
    else {
        return None;
    };
    Some(Part {
        outcome: Outcome::Failed,
        findings: vec![singleton_ranks(shown)],
        ..Part::new(&stretches[0])
    })
}
