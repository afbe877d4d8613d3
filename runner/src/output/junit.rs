//! JUnit XML, for CI systems.

use crate::analysis::regression::Regression;
use crate::analysis::{Comparison, Outcome, Summary};
use crate::diagnose::{Code, Finding, Status};
use crate::error::{IoContext, Result};
use crate::matrix::Matrix;
use crate::stats::Verdict;
use crate::text::{change, printable};
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

enum Mark {
    Pass,
    Skip,
    Fail,
}

fn case(cell: &str, name: &str, mark: Mark, message: &str, details: &str) -> TestCase {
    let mut status = match mark {
        Mark::Pass => TestCaseStatus::success(),
        Mark::Skip => TestCaseStatus::skipped(),
        Mark::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    status.set_message(printable(message)).set_description(printable(details));
    let mut case = TestCase::new(printable(&format!("{cell}: {name}")), status);
    case.set_classname(cell);
    case
}

fn findings(findings: &[Finding]) -> String {
    findings
        .iter()
        .map(|finding| {
            format!("{}: {}\n{}\n{}", finding.code, finding.message, finding.evidence, finding.advice)
        })
        .join("\n\n")
}

fn campaign_cases(matrix: &Matrix, summary: &Summary) -> Vec<TestCase> {
    let cells = summary.cells.iter().map(|cell| {
        let mark = match cell.is_broken() || cell.has(Code::TcpFallback) {
            true if !matrix.may_fail(&cell.axes) => Mark::Fail,
            false if cell.status == Status::Ok => Mark::Pass,
            _ => Mark::Skip,
        };
        case(&cell.id, "runs as labelled", mark, cell.status.word(), &findings(&cell.findings))
    });
    let expectations = summary.expectations.iter().map(|checked| {
        let mark = match checked.outcome {
            Outcome::Met => Mark::Pass,
            Outcome::Unknown => Mark::Skip,
            Outcome::Missed => Mark::Fail,
        };
        case(&checked.cell, &checked.expected, mark, &checked.found, "")
    });
    cells.chain(expectations).collect()
}

fn regression_cases(regression: &Regression) -> Vec<TestCase> {
    let judged = |comparison: &Comparison| {
        let mark = match comparison.verdict() {
            Verdict::Slower => Mark::Fail,
            Verdict::Inconclusive => Mark::Skip,
            Verdict::Equivalent | Verdict::Faster => Mark::Pass,
        };
        let overall = &comparison.overall;
        let message = format!(
            "{}: {} ({}) {}",
            overall.verdict,
            change(overall.slowdown),
            overall.interval_text(),
            comparison.remark()
        );
        case(
            &comparison.cell,
            &comparison.benchmark,
            mark,
            message.trim_end(),
            &comparison.changes.iter().join("\n"),
        )
    };
    let broken = regression.broken.iter().map(|broken| {
        let details = format!("{}\n\n{}", findings(&broken.findings), broken.changes.iter().join("\n"));
        case(
            &broken.cell,
            "still works",
            if broken.allowed { Mark::Skip } else { Mark::Fail },
            broken.status.word(),
            &details,
        )
    });
    broken.chain(regression.comparisons.iter().map(judged)).collect()
}

pub fn render(campaign: Option<(&Matrix, &Summary)>, regression: Option<&Regression>) -> Result<String> {
    let own = campaign.map(|(matrix, summary)| ("campaign", campaign_cases(matrix, summary)));
    let mut report = Report::new("mpimatrix");
    for (name, cases) in
        own.into_iter().chain(regression.map(|regression| ("regression", regression_cases(regression))))
    {
        let mut suite = TestSuite::new(name);
        suite.add_test_cases(cases);
        report.add_test_suite(suite);
    }
    report.to_string().writing("JUnit XML".as_ref())
}
