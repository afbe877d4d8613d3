//! `bisect`: each step is a campaign, so running the command again picks up where it stopped.

mod range;

use crate::analysis::attribution::{Likeness, Symptom, did_not_build};
use crate::analysis::regression::Regression;
use crate::analysis::{Side, Terms};
use crate::campaign::{Campaign, Lock};
use crate::cli::Bisect;
use crate::diagnose::facts::Change;
use crate::error::{Error, Exit, Result};
use crate::matrix::Repeats;
use crate::stats::Verdict;
use crate::text::slug;
use crate::{build, drive, files, note, output};
use itertools::Itertools;
use range::Range;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct Step {
    value: String,
    result: Likeness,
    /// False where the most rounds still left it close to halfway.
    sure: bool,
}

#[derive(Serialize)]
struct Found {
    symptom: String,
    /// Absent where skipped steps leave several candidates.
    first_bad: Option<String>,
    candidates: Vec<String>,
    last_good: String,
    changes: Vec<Change>,
    steps: Vec<Step>,
}

pub fn bisect(arguments: &Bisect) -> Result<Exit> {
    let search = Search { arguments, range: Range::of(arguments)? };
    let _lock = search.claim_folder()?;
    let (mut low, mut high) = (0, search.range.candidates.len() - 1);
    let (good, bad, symptom) = search.measure_ends(high)?;
    note!("At the bad end, {symptom}");
    let (mut steps, mut sides) = (BTreeMap::new(), BTreeMap::new());
    // The untried candidate nearest the middle, which steps around those that had to be skipped.
    while let Some(index) = (low + 1..high)
        .filter(|index| !steps.contains_key(index))
        .min_by_key(|index| index.abs_diff((low + high) / 2))
    {
        let (result, sure, side) = search.classify(index, &symptom, [&good, &bad])?;
        note!("{}: {result}{}", search.range.describe(index), if sure { "" } else { " (not sure)" });
        match result {
            Likeness::Good => low = index,
            Likeness::Bad => high = index,
            Likeness::Untestable => {}
        }
        steps.insert(index, Step { value: search.range.candidates[index].clone(), result, sure });
        sides.extend(side.map(|side| (index, side)));
    }
    let facts = |side: &Side| {
        side.cells
            .iter()
            .find(|cell| cell.id == symptom.cell())
            .map(|cell| cell.facts.clone())
            .unwrap_or_default()
    };
    let candidates = search.range.candidates[low + 1..=high].to_vec();
    let found = Found {
        symptom: symptom.to_string(),
        first_bad: candidates.iter().exactly_one().ok().cloned(),
        candidates,
        last_good: search.range.candidates[low].clone(),
        changes: facts(sides.get(&high).unwrap_or(&bad))
            .changes_from(&facts(sides.get(&low).unwrap_or(&good))),
        steps: steps.into_values().collect(),
    };
    let is_sure = found.steps.iter().all(|step| step.sure);
    output::show(arguments.json, &found, || {
        let lead = if found.first_bad.is_some() {
            "First bad:"
        } else {
            "Skipped steps hide the first bad one, which is among:"
        };
        let culprits = (low + 1..=high).map(|index| format!("  {}\n", search.range.describe(index))).join("");
        let changes = found.changes.iter().map(|change| format!("  {change}\n")).join("");
        let changes = if changes.is_empty() { changes } else { format!("What changed:\n{changes}") };
        let doubt = if is_sure {
            ""
        } else {
            "Some steps stayed close to halfway; raise --max-rounds and run this again.\n"
        };
        format!("{lead}\n{culprits}Symptom: {symptom}\n{changes}{doubt}")
    })?;
    Ok(if found.first_bad.is_some() && is_sure { Exit::Fine } else { Exit::Undecided })
}

struct Search<'a> {
    arguments: &'a Bisect,
    range: Range,
}

impl Search<'_> {
    /// Steps measured for another range or matrix must not be taken for this one's.
    fn claim_folder(&self) -> Result<Lock> {
        let (folder, source) = (&self.arguments.output, &self.arguments.source);
        let matrix =
            crate::text::digest(format!("{} {:?}", files::read_text(&source.matrix)?, source.define));
        let (file, subject) = (
            folder.join("bisect.json"),
            serde_json::json!({"candidates": self.range.candidates, "matrix": matrix}),
        );
        let is_ours = if file.exists() {
            files::read_json::<serde_json::Value>(&file)? == subject
        } else {
            files::names_in(folder)?.is_empty()
        };
        if !is_ours {
            let message = format!(
                "{} holds something other than this bisection, and is never overwritten",
                folder.display()
            );
            return Err(Error::input(
                message,
                "choose another folder, or give the same matrix and range as before",
            ));
        }
        files::write_json(&file, &subject)?;
        Lock::take(folder)
    }

    /// Runs a candidate's campaign, twice as long if `more`. `None` if it cannot be built.
    fn measure(&self, index: usize, more: bool) -> Result<Option<Side>> {
        let in_allocation = self.arguments.placement.in_allocation;
        let name: String = slug(&self.range.candidates[index]).chars().take(12).collect();
        let folder = self.arguments.output.join(format!("steps/{index:04}-{name}"));
        let mut campaign = if Campaign::exists(&folder) {
            Campaign::open(&folder)?
        } else {
            let source = self.range.source(self.arguments, index)?;
            let mut expanded = match source.load() {
                Err(error) if index > 0 => return Ok(self.skip(&error)),
                loaded => loaded?,
            };
            let rounds = expanded.matrix.repeats.min;
            expanded.matrix.repeats = Repeats { min: rounds, max: rounds.max(self.arguments.max_rounds) };
            let scheduler = source.scheduler_here(&expanded, in_allocation)?;
            drive::create(&folder, drive::plan(expanded, scheduler)?)?
        };
        drive::reopen(&mut campaign, None, in_allocation)?;
        if more {
            let (cells, rounds) =
                ((0..campaign.manifest.cells.len()).collect_vec(), 2 * campaign.manifest.last_round());
            drive::extend(&mut campaign, &cells, rounds.min(self.arguments.max_rounds))?;
        }
        if !drive::is_finished(&campaign)? {
            note!("Measuring {}", self.range.describe(index));
            if let Err(error) = build::build(&campaign) {
                return Ok(self.skip(&error));
            }
        }
        if !drive::complete(&campaign, in_allocation)? {
            return Err(Error::run(
                "a step of the bisection did not finish",
                "run the same command again to resume",
            ));
        }
        Side::open(&folder).map(Some)
    }

    fn terms(&self) -> Terms {
        Terms::for_regression(&self.arguments.tolerance.criteria())
    }

    fn skip(&self, error: &Error) -> Option<Side> {
        note!("{error}");
        None
    }

    fn may_add_rounds(&self, side: &Side) -> bool {
        side.campaign.manifest.last_round() < self.arguments.max_rounds
    }

    fn measure_ends(&self, last: usize) -> Result<(Side, Side, Symptom)> {
        let end = |index: usize, more: bool| {
            let side = self.measure(index, more)?.filter(|side| !side.cells.iter().all(did_not_build));
            side.ok_or_else(|| {
                Error::run(
                    format!("{} does not build", self.range.describe(index)),
                    "choose ends that both build",
                )
            })
        };
        let (mut good, mut bad) = (end(0, false)?, end(last, false)?);
        loop {
            let regression = Regression::between(&[&good], &bad, &self.terms())?;
            if let Some(symptom) = Symptom::of(&regression, &bad) {
                return Ok((good, bad, symptom));
            }
            let is_open = regression.with_verdict(Verdict::Inconclusive).next().is_some()
                || !regression.broken.is_empty();
            if !is_open || !self.may_add_rounds(&bad) {
                let message = format!(
                    "the bad end is not measurably worse than the good one. {}",
                    regression.conclusion().1
                );
                return Err(Error::run(message, "check the ends, or lower --margin, or raise --max-rounds"));
            }
            (good, bad) = (end(0, self.may_add_rounds(&good))?, end(last, true)?);
        }
    }

    fn classify(
        &self,
        index: usize,
        symptom: &Symptom,
        [good, bad]: [&Side; 2],
    ) -> Result<(Likeness, bool, Option<Side>)> {
        let mut more = false;
        while let Some(side) = self.measure(index, more)? {
            let (likeness, sure) = symptom.likeness([good, bad, &side], self.terms().drift.log_ratio());
            if sure || !self.may_add_rounds(&side) {
                return Ok((likeness, sure, Some(side)));
            }
            more = true;
        }
        Ok((Likeness::Untestable, true, None))
    }
}
