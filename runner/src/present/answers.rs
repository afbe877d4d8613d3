//! The questions that a campaign was run for, answered in sentences.

use crate::diagnose::CellResult;
use crate::judge::{Comparison, MissingVerdict, Outcome, Summary};
use crate::model::{Axis, Interleave, Pair, how_to_compare};
use crate::model::{Code, Status};
use crate::stats::Verdict;
use crate::store::Manifest;
use crate::text::{change, count, some_of};
use crate::words;
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;

words!(Tone { Bad = "bad", Open = "open", Good = "good" });

#[derive(Serialize)]
pub struct Answer {
    pub question: String,
    pub tone: Tone,
    pub headline: String,
    pub detail: String,
}

/// The comparisons along one axis, and the cells that broke where their baseline did not.
struct Evidence<'a> {
    comparisons: Vec<&'a Comparison>,
    broken: Vec<&'a CellResult>,
    missing: Vec<&'a MissingVerdict>,
}

pub fn answers(summary: &Summary, manifest: &Manifest) -> Vec<Answer> {
    let pairs = manifest.pairs();
    let cells: HashMap<&str, &CellResult> =
        summary.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect();
    let along = |axis: Axis, wanted: &dyn Fn(&CellResult) -> bool| {
        let sides = pairs
            .iter()
            .filter(|pair| pair.axis == axis)
            .map(|pair| (&summary.cells[pair.cell], &summary.cells[pair.baseline]));
        Evidence {
            comparisons: summary
                .comparisons
                .iter()
                .filter(|c| c.axis == axis.word() && wanted(cells[c.cell.as_str()]))
                .collect(),
            broken: sides
                .filter(|(cell, baseline)| wanted(cell) && cell.is_broken() && !baseline.is_broken())
                .map(|sides| sides.0)
                .collect(),
            missing: summary
                .uncompared
                .iter()
                .filter(|missing| missing.axis == axis.word() && wanted(cells[missing.subject.cell.as_str()]))
                .collect(),
        }
    };
    let mut answers = Vec::new();
    if let Some(advice) = how_to_compare(&manifest.matrix, &manifest.cells, &pairs) {
        answers.push(Answer {
            question: "What was compared?".into(),
            tone: Tone::Open,
            headline: format!("Nothing: {advice}."),
            detail: String::new(),
        });
    }
    for axis in pairs.iter().map(|pair| pair.axis).unique().sorted() {
        let values = |side: fn(&Pair) -> usize| {
            let values = pairs
                .iter()
                .filter(|pair| pair.axis == axis)
                .filter_map(|pair| summary.cells[side(pair)].axes.get(axis));
            values.unique().map(|value| axis.label(value)).collect_vec()
        };
        let (others, baseline) = (
            some_of(&values(|pair| pair.cell), 3).replace(", ", " or "),
            values(|pair| pair.baseline).concat(),
        );
        let question = match axis {
            Axis::Target if baseline == "host" => "Does the container cost anything?".into(),
            Axis::Image => format!("Does an OS image other than {baseline} cost anything?"),
            _ => format!("Does {others} cost anything against {baseline}?"),
        };
        answers.push(along(axis, &|_| true).answer(question, summary, &cells));
    }
    let shares_nodes = |cell: &CellResult| cell.axes.ranks_per_node() > 1;
    let (shared, alone) =
        (along(Axis::Target, &shares_nodes), along(Axis::Target, &|cell| !shares_nodes(cell)));
    if !shared.is_empty() && !alone.is_empty() {
        answers.push(ranks_per_node(&shared, &alone));
    }
    answers.extend(expectations(summary));
    answers.push(breakage(&summary.cells));
    answers
}

impl Evidence<'_> {
    fn is_empty(&self) -> bool {
        self.comparisons.is_empty() && self.broken.is_empty()
    }

    fn with(&self, verdict: Verdict) -> usize {
        self.comparisons.iter().filter(|comparison| comparison.verdict() == verdict).count()
    }

    fn tone(&self) -> Tone {
        match () {
            () if self.with(Verdict::Slower) > 0 || !self.broken.is_empty() => Tone::Bad,
            () if self.with(Verdict::Inconclusive) > 0 || self.comparisons.is_empty() => Tone::Open,
            () if !self.missing.is_empty() => Tone::Open,
            () => Tone::Good,
        }
    }

    fn why_missing(&self) -> String {
        some_of(&self.missing.iter().map(|missing| &missing.subject.reason).unique().collect_vec(), 3)
    }

    fn tally(&self) -> String {
        let verdicts = [Verdict::Equivalent, Verdict::Slower, Verdict::Faster, Verdict::Inconclusive];
        let judged = verdicts
            .iter()
            .filter(|verdict| self.with(**verdict) > 0)
            .map(|verdict| format!("{} {verdict}", self.with(*verdict)));
        judged
            .chain((!self.broken.is_empty()).then(|| format!("{} broken", count(self.broken.len(), "cell"))))
            .join(", ")
    }

    fn answer(&self, question: String, summary: &Summary, cells: &HashMap<&str, &CellResult>) -> Answer {
        let (slower, total) = (self.with(Verdict::Slower), count(self.comparisons.len(), "comparison"));
        let broken = format!("{} broke where the baseline worked", count(self.broken.len(), "cell"));
        let proven = self.comparisons.iter().filter(|comparison| comparison.verdict() == Verdict::Slower);
        let places =
            some_of(&proven.clone().map(|comparison| &comparison.benchmark).unique().collect_vec(), 4);
        let headline = match self.tone() {
            Tone::Bad if slower == 0 => format!("Yes: {broken}."),
            Tone::Bad if self.broken.is_empty() => format!("Yes: slower in {slower} of {total} ({places})."),
            Tone::Bad => format!("Yes: slower in {slower} of {total} ({places}), and {broken}."),
            Tone::Open if self.comparisons.is_empty() => {
                format!("Unknown: nothing could be compared, as {}.", self.why_missing())
            }
            Tone::Open if !self.missing.is_empty() => format!(
                "Not settled: {} could not be made, as {}. None of the other {} is proven slower.",
                count(self.missing.len(), "comparison"),
                self.why_missing(),
                self.comparisons.len()
            ),
            Tone::Open => format!(
                "Not settled: none of {total} is proven slower, but {} left open.",
                self.with(Verdict::Inconclusive)
            ),
            Tone::Good if self.with(Verdict::Faster) > 0 => {
                format!("No: equivalent within {} or faster in {total}.", summary.margin)
            }
            Tone::Good => format!("No: equivalent within {} in {total}.", summary.margin),
        };
        let mut detail = Vec::new();
        if !self.comparisons.is_empty() {
            let typical = crate::stats::median(self.comparisons.iter().map(|c| c.overall.slowdown).collect());
            detail.push(format!("{}. The median change in time is {}.", self.tally(), change(typical)));
        }
        if let Some(worst) = proven.max_by(|a, b| a.severity().total_cmp(&b.severity())) {
            let at = Some(worst.remark())
                .filter(|remark| !remark.is_empty())
                .unwrap_or(format!("by {}", change(worst.severity())));
            detail.push(format!("The worst is {} in {}, {at}.", worst.benchmark, worst.cell));
        }
        let confounded = self
            .comparisons
            .iter()
            .filter(|c| c.findings.iter().any(|finding| !finding.is(Code::Unstable)))
            .collect_vec();
        if !confounded.is_empty() {
            let codes = confounded
                .iter()
                .flat_map(|c| &c.findings)
                .filter(|f| !f.is(Code::Unstable))
                .map(|f| &f.code)
                .unique()
                .join(", ");
            detail.push(format!(
                "{} changed a second thing too ({codes}).",
                count(confounded.len(), "comparison")
            ));
        }
        let in_turns = self.comparisons.iter().filter(|c| c.interleave == Interleave::Turns).count();
        match self.comparisons.len() - in_turns {
            _ if in_turns == 0 => {}
            0 => detail.push("The cells took turns on the same cores.".into()),
            rest => detail
                .push(format!("In {in_turns} the cells took turns, and in {rest} they were launched apart.")),
        }
        let crowded =
            self.comparisons.iter().filter(|c| cells[c.cell.as_str()].has(Code::Oversubscribed)).count();
        if crowded > 0 {
            detail.push(format!("In {crowded}, ranks shared CPUs, so the timings say little."));
        }
        Answer { question, tone: self.tone(), headline, detail: detail.join(" ") }
    }
}

fn ranks_per_node(shared: &Evidence, alone: &Evidence) -> Answer {
    let breaks_only_shared = !shared.broken.is_empty() && alone.broken.is_empty();
    let (tone, headline) = match (shared.tone(), alone.tone()) {
        _ if breaks_only_shared => (Tone::Bad, "Yes: containers broke only with several ranks on a node."),
        (Tone::Bad, Tone::Good) => {
            (Tone::Bad, "Yes: the container costs something only with several ranks on a node.")
        }
        (Tone::Good, Tone::Bad) => {
            (Tone::Bad, "Yes: the container costs something only with one rank on each node.")
        }
        (Tone::Bad, Tone::Bad) => (Tone::Bad, "The container costs something either way."),
        (Tone::Good, Tone::Good) => (Tone::Good, "No: the container costs nothing either way."),
        _ => (Tone::Open, "Not settled: too much is left open to tell."),
    };
    Answer {
        question: "Do several ranks on a node change that?".into(),
        tone,
        headline: headline.into(),
        detail: format!(
            "Container against host, with one rank per node: {}. With several: {}.",
            alone.tally(),
            shared.tally()
        ),
    }
}

fn expectations(summary: &Summary) -> Option<Answer> {
    let worst = summary.expectations.iter().map(|checked| checked.outcome).min()?;
    let listed =
        summary.expectations.iter().filter(|checked| checked.outcome == worst && worst != Outcome::Met);
    let listed = listed
        .map(|checked| format!("{}: {} ({})", checked.cell, checked.expected, checked.found))
        .collect_vec();
    let total = count(summary.expectations.len(), "check");
    let (tone, headline) = match worst {
        Outcome::Missed => (Tone::Bad, format!("No: {} of {total} missed.", listed.len())),
        Outcome::Unknown => (Tone::Open, format!("Not known for {} of {total}.", listed.len())),
        Outcome::Met => (Tone::Good, format!("Yes: {total} passed.")),
    };
    Some(Answer {
        question: "Were the expectations met?".into(),
        tone,
        headline,
        detail: some_of(&listed, 3),
    })
}

fn breakage(cells: &[CellResult]) -> Answer {
    let troubled = cells.iter().filter(|cell| cell.is_broken() || cell.has(Code::TcpFallback)).collect_vec();
    let pending = cells.iter().filter(|cell| cell.status == Status::Pending).count();
    let total = count(cells.len(), "cell");
    let (tone, headline) = match (troubled.len(), pending) {
        (0, 0) if cells.iter().all(|cell| cell.facts.is_empty()) => {
            (Tone::Open, "Unknown: imported output holds no evidence of how it ran.".into())
        }
        (0, 0) => (Tone::Good, format!("Nothing, in {total}.")),
        (0, _) => (Tone::Open, format!("Nothing so far, with {pending} of {total} unfinished.")),
        (broken, 0) => (Tone::Bad, format!("{broken} of {total}.")),
        (broken, _) => (Tone::Bad, format!("{broken} of {total}, with {pending} more unfinished.")),
    };
    let causes =
        troubled.iter().filter_map(|cell| cell.findings.first()).into_group_map_by(|finding| &finding.code);
    let causes = causes.into_iter().sorted_by_key(|(code, cells)| (usize::MAX - cells.len(), *code));
    let detail = causes
        .take(4)
        .map(|(code, cells)| format!("{code} ({}): {}", count(cells.len(), "cell"), cells[0].message))
        .join(" ");
    Answer { question: "What broke?".into(), tone, headline, detail }
}
