//! Recognises failures by what they print.

use crate::config::Document;
use crate::error::{Error, Result};
use crate::model::{Axes, Code, Family, Filter, Finding, Matrix, Weight};
use crate::protocol::is_record;
use crate::text::shorten;
use crate::workload::tables::undecorated;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use std::path::Path;

#[derive(Debug, Deserialize)]
struct Entry {
    code: String,
    /// A line that holds any of these matches; `...` stands for any text.
    #[serde(rename = "match")]
    signs: Vec<String>,
    #[serde(default, rename = "where")]
    filter: Filter,
    /// Also report it for a launch that completed.
    #[serde(default)]
    always: bool,
    cause: String,
    fix: String,
    #[serde(default)]
    fix_for: IndexMap<Family, String>,
}

pub struct KnownFailures(Vec<Entry>);

impl KnownFailures {
    pub fn built_in() -> Self {
        let document = Document::parse("failures.yaml".as_ref(), include_str!("failures.yaml").into());
        Self(document.and_then(|document| document.to()).expect("the built-in failures are valid"))
    }

    /// A site's entries come first, so they can overrule the built-in ones.
    pub fn load(site_files: &[impl AsRef<Path>], matrix: &Matrix) -> Result<Self> {
        let mut entries = Vec::new();
        for file in site_files.iter().map(AsRef::as_ref) {
            let own: Vec<Entry> = Document::read(file)?.to()?;
            for axis in own.iter().flat_map(|entry| entry.filter.0.keys()) {
                axis.require_known(matrix.own_axes())
                    .map_err(|problem| Error::from(format!("{}: {problem}", file.display())))?;
            }
            entries.extend(own);
        }
        entries.extend(Self::built_in().0);
        Ok(Self(entries))
    }

    pub fn recognise(
        &self,
        texts: &[&str],
        axes: &Axes,
        family: Option<Family>,
        failed: bool,
    ) -> Vec<Finding> {
        let applies = |entry: &&Entry| (failed || entry.always) && entry.filter.matches(axes);
        let entries = self.0.iter().enumerate().filter(|(_, entry)| applies(entry)).collect_vec();
        let explain =
            |line: &str| entries.iter().find(|(_, entry)| entry.signs.iter().any(|sign| holds(line, sign)));
        let shown = lines(texts).filter_map(|line| Some((explain(line)?.0, line))).into_group_map();
        let found =
            shown.into_iter().sorted().map(|(index, lines)| self.0[index].finding(family, excerpt(lines, 3)));
        let outcome = if failed { "" } else { " The launch went on, perhaps over a slower path." };
        found.unique_by(|finding| finding.code.clone()).update(|finding| finding.message += outcome).collect()
    }

    /// The table's fix for a fault that was recognised by other means.
    pub fn fix(&self, code: Code, family: Option<Family>) -> String {
        let entry = self.0.iter().find(|entry| entry.code == code.word());
        entry.map(|entry| entry.finding(family, String::new()).advice).unwrap_or_default()
    }
}

impl Entry {
    fn finding(&self, family: Option<Family>, evidence: String) -> Finding {
        let own_fix = family.and_then(|family| self.fix_for.get(&family));
        let advice = [&self.fix].into_iter().chain(own_fix).join(" ");
        Finding {
            code: self.code.clone(),
            weight: Weight::Cause,
            message: self.cause.clone(),
            evidence,
            advice,
            log: None,
        }
    }
}

fn holds(line: &str, sign: &str) -> bool {
    !sign.is_empty()
        && sign.split("...").try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

fn lines<'a>(texts: &'a [&str]) -> impl Iterator<Item = &'a str> {
    texts
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| !is_record(line) && line.contains(char::is_alphabetic))
}

/// The first lines that differ by more than their numbers, as ranks repeat each other.
fn excerpt<'a>(lines: impl IntoIterator<Item = &'a str>, limit: usize) -> String {
    let plain = lines.into_iter().map(|line| shorten(undecorated(line).trim(), 300));
    plain.unique_by(|line| line.replace(|c: char| c.is_ascii_hexdigit(), "")).take(limit).join("\n")
}

const HARMLESS: [&str; 6] = [
    "lacks support for cpu binding",
    "info:",
    "debug",
    "step creation",
    "step created",
    "have been reloaded",
];
const CONSEQUENCES: [&str; 7] =
    ["srun:", "slurmstepd:", "cancelled", "bad termination", "exited with", "[proxy:", "[mpiexec@"];
const ALARMS: [&str; 13] = [
    "error",
    "fatal",
    "abort",
    "fail",
    "denied",
    "not permitted",
    "cannot",
    "not found",
    "no such",
    "signal",
    "killed",
    "segmentation",
    "mpimatrix:",
];

/// What a line says of a failure, the most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tenor {
    Alarm,
    Consequence,
    Other,
    Harmless,
}

fn tenor(line: &str) -> Tenor {
    let line = line.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
    match () {
        () if has(&HARMLESS) || line.starts_with('#') => Tenor::Harmless,
        () if has(&CONSEQUENCES) => Tenor::Consequence,
        () if has(&ALARMS) => Tenor::Alarm,
        () => Tenor::Other,
    }
}

/// The line that best shows that a program died, if any does.
pub fn sign_of_death(lines: &[String]) -> Option<&String> {
    lines.iter().min_by_key(|line| tenor(line)).filter(|line| tenor(line) <= Tenor::Consequence)
}

/// Lines that look like a failure's cause, ahead of those that only report its consequences.
pub fn telling_lines(texts: &[&str], limit: usize) -> String {
    let ranked = lines(texts).map(|line| (tenor(line), line)).collect_vec();
    let has_alarm = ranked.iter().any(|(tenor, _)| *tenor == Tenor::Alarm);
    let worst_kept = if has_alarm { Tenor::Consequence } else { Tenor::Other };
    let kept =
        ranked.into_iter().filter(|(tenor, _)| *tenor <= worst_kept).sorted_by_key(|(tenor, _)| *tenor);
    excerpt(kept.map(|(_, line)| line), limit)
}
