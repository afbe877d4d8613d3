//! What every command that judges shares: its criteria, and the files that must never show an older result.

use crate::analysis::regression::Regression;
use crate::analysis::{self, Comparison, Summary};
use crate::campaign::series::SeriesFolder;
use crate::campaign::{Campaign, Criteria};
use crate::cli::{Cli, Judging, Tolerance};
use crate::diagnose::CellResult;
use crate::error::{Error, Exit, Result};
use crate::matrix::Matrix;
use crate::output::{self, escape, junit, prometheus};
use crate::{files, note, report};
use clap::CommandFactory;
use std::path::{Path, PathBuf};

impl Tolerance {
    pub fn criteria(&self) -> Criteria {
        Criteria {
            margin: self.margin,
            drift: self.drift,
            ignore: self.ignore.clone(),
            ..Criteria::default()
        }
    }
}

impl Judging {
    pub fn criteria(&self) -> Criteria {
        Criteria { require: self.require, ..self.tolerance.criteria() }
    }

    /// Runs a check. If it ends in an error, its files say so.
    pub fn conduct(
        &self,
        mut files: CheckFiles,
        check: impl FnOnce(&mut CheckFiles) -> Result<Exit>,
    ) -> Result<Exit> {
        files.junit.extend(self.junit.clone());
        (files.markdown, files.prometheus) = (self.markdown.clone(), self.prometheus.clone());
        files.withdraw_old_results();
        let outcome = check(&mut files).inspect_err(|error| files.report(error));
        // Under --git-bisect, whatever could not be judged is a commit to skip.
        let translate = |exit| match exit {
            Exit::Undecided | Exit::BadInput if self.git_bisect => Exit::Untestable,
            _ => exit,
        };
        outcome.map(translate).map_err(|mut error: Error| {
            error.exit = translate(error.exit);
            error
        })
    }
}

/// The result of a check.
pub struct Outcome<'a> {
    pub campaign: Option<(&'a Matrix, &'a Summary)>,
    pub regression: Option<&'a Regression>,
    /// The cells that were judged.
    pub cells: &'a [CellResult],
    pub exit: Exit,
    /// Why the exit is not 0, where the campaign and the regression do not say.
    pub reason: Option<String>,
}

impl<'a> Outcome<'a> {
    pub fn of(
        campaign: Option<(&'a Matrix, &'a Summary)>,
        regression: Option<&'a Regression>,
        criteria: &Criteria,
    ) -> Self {
        let own = campaign.map_or(Exit::Fine, |(matrix, summary)| summary.exit(matrix));
        let exit = own.or(regression.map_or(Exit::Fine, |regression| regression.conclusion().0));
        let cells = campaign.map_or(&[][..], |(_, summary)| &summary.cells);
        let mut outcome = Self { campaign, regression, cells, exit, reason: None };
        if let Some(verdict) = criteria.require {
            let is_any_missing = campaign.is_some_and(|(_, summary)| !summary.uncompared.is_empty());
            let required = analysis::require(verdict, &outcome.comparisons(), is_any_missing);
            outcome.add(
                required,
                format!("Not every comparison was made and found {verdict}, as --require asks."),
            );
        }
        outcome
    }

    fn comparisons(&self) -> Vec<&'a Comparison> {
        let within = self.campaign.into_iter().flat_map(|(_, summary)| &summary.comparisons);
        within.chain(self.regression.into_iter().flat_map(|against| &against.comparisons)).collect()
    }

    pub fn add(&mut self, exit: Exit, reason: String) {
        if exit != Exit::Fine {
            self.exit = self.exit.or(exit);
            self.reason =
                Some(self.reason.take().map_or(reason.clone(), |earlier| format!("{earlier} {reason}")));
        }
    }
}

#[derive(Default)]
pub struct CheckFiles {
    junit: Vec<PathBuf>,
    markdown: Option<PathBuf>,
    prometheus: Option<PathBuf>,
    page: Option<PathBuf>,
    /// A campaign's folder, which must stay empty until the campaign is made.
    campaign_to_be: Option<PathBuf>,
}

impl CheckFiles {
    pub fn with_page(page: Option<PathBuf>) -> Self {
        Self { page, ..Self::default() }
    }

    pub fn for_new_campaign(folder: Option<PathBuf>) -> Self {
        Self { campaign_to_be: folder, ..Self::default() }
    }

    pub fn add_series(&mut self, series: &SeriesFolder) {
        self.junit.push(series.junit());
        self.withdraw_old_results();
    }

    /// A check that is killed or detached writes nothing, and CI would show the last one's result.
    /// Prometheus' file stays, since its time shows its age and an alert should not flap.
    fn withdraw_old_results(&self) {
        let error = Error::run(
            "the check has not finished",
            "if it was stopped or detached, `mpimatrix resume` finishes it",
        );
        self.write_error(&error, |file| {
            file.is_file() && !file.starts_with("/dev") && !file.starts_with("/proc")
        });
    }

    fn report(&self, error: &Error) {
        let is_premature = |file: &Path| {
            self.campaign_to_be
                .as_ref()
                .is_some_and(|folder| file.starts_with(folder) && !Campaign::exists(folder))
        };
        self.write_error(error, |file| !is_premature(file));
        if let Some(file) = self.prometheus.as_ref().filter(|file| !is_premature(file)) {
            let _ = output::deliver(file, &prometheus::render(file, error.exit, &[], &[]));
        }
    }

    /// The error itself goes to the terminal, so a file that cannot be written adds nothing to it.
    fn write_error(&self, error: &Error, is_wanted: impl Fn(&Path) -> bool) {
        let markdown = format!(
            "# No result\n\n**{}**\n\n{}\n",
            escape::markdown(&error.message),
            escape::markdown(&error.remedy)
        );
        let junit = junit::of_error(error).unwrap_or_default();
        let page = report::error_page(error);
        let texts = self.junit.iter().map(|file| (file, &junit));
        let texts = texts.chain(self.markdown.iter().map(|file| (file, &markdown)));
        for (file, text) in
            texts.chain(self.page.iter().map(|file| (file, &page))).filter(|(file, _)| is_wanted(file))
        {
            let _ = output::deliver(file, text);
        }
    }

    /// Writes each requested form. The terminal's goes to stdout unless another does.
    pub fn deliver(
        &self,
        outcome: &Outcome,
        json: Option<&impl serde::Serialize>,
        pages: &[PathBuf],
        terminal: String,
        markdown: impl FnOnce() -> String,
    ) -> Result<()> {
        let reason = outcome.reason.iter().map(|reason| format!("{reason}\n")).collect::<String>();
        if let Some(destination) = &self.markdown {
            let reason = outcome.reason.iter().map(|reason| format!("\n**{}**\n", escape::markdown(reason)));
            output::deliver(destination, &(markdown() + &reason.collect::<String>()))?;
        }
        for destination in &self.junit {
            let text =
                junit::render(outcome.campaign, outcome.regression, outcome.exit, outcome.reason.as_deref())?;
            output::deliver(destination, &text)?;
        }
        if let Some(destination) = &self.prometheus {
            output::deliver(
                destination,
                &prometheus::render(destination, outcome.exit, outcome.cells, &outcome.comparisons()),
            )?;
        }
        let paths: String = pages.iter().map(|page| format!("Report: {}\n", page.display())).collect();
        let mut destinations = self.markdown.iter().chain(&self.junit).chain(&self.prometheus);
        if json.is_none() && !destinations.any(|destination| output::is_stdout(destination)) {
            let gap = if paths.is_empty() { "" } else { "\n" };
            return output::print(&crate::text::printable(&format!("{terminal}{reason}{gap}{paths}")));
        }
        if !paths.is_empty() || !reason.is_empty() {
            note!("{}", (reason + &paths).trim_end());
        }
        json.map_or(Ok(()), |value| output::print(&files::json(value)))
    }
}

/// A command line that does not parse may still name the files that CI will read.
pub fn report_bad_usage(problem: &clap::Error) {
    let words: Vec<String> =
        std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let judges = Cli::command()
        .find_subcommand(words.first().map_or("", String::as_str))
        .is_some_and(|command| command.get_arguments().any(|argument| argument.get_id() == "junit"));
    let value_of = |flag: &str| {
        let spaced = words.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
        let joined = words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        spaced.or(joined).filter(|_| judges).map(PathBuf::from)
    };
    // With the usage wrong, the word after a flag may be something else, so only our own files are replaced.
    let ours = |file: PathBuf, sign: &str| {
        let text = file.is_file().then(|| std::fs::read_to_string(&file).ok()).flatten();
        text.is_some_and(|text| text.contains(sign)).then_some(file)
    };
    let of_series = value_of("--series").map(|folder| SeriesFolder(folder).junit());
    let junit = value_of("--junit").into_iter().chain(of_series);
    let files = CheckFiles {
        junit: junit.filter_map(|file| ours(file, "<testsuites name=\"mpimatrix\"")).collect(),
        prometheus: value_of("--prometheus").and_then(|file| ours(file, "# TYPE mpimatrix_")),
        ..CheckFiles::default()
    };
    let text = problem.to_string();
    let message = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
    files.report(&Error::input(message, "correct the command line"));
}
