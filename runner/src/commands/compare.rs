//! `compare` and `history`, and the options of every command that judges.

use crate::analysis::history::History;
use crate::analysis::regression::{Regression, Side, Terms};
use crate::analysis::{self, Comparison};
use crate::cli::{self, Compare, Judging, Tolerance};
use crate::error::{Error, Exit, Result};
use crate::matrix::Percent;
use crate::output::{self, junit, views};
use crate::report::{self, Templates};
use crate::{files, note};
use std::path::PathBuf;

const REGRESSION_MARGIN: Percent = Percent(10.0);
const HISTORY_MARGIN: Percent = Percent(5.0);

pub fn compare(arguments: &Compare) -> Result<Exit> {
    let judging = &arguments.judging;
    judging.translate((|| {
        let templates = Templates::load(arguments.page.templates.as_deref())?;
        let (old, new) = (Side::open_all(&arguments.old, false)?, Side::open(&arguments.new)?);
        let regression = Regression::between(&old, &new, &judging.tolerance.terms())?;
        if let Some(file) = &arguments.page.html {
            files::write(file, report::regression_page(&regression, &templates)?)?;
        }
        judging.deliver(
            &regression,
            arguments.page.html.as_slice(),
            || views::regression(&regression),
            || views::regression_markdown(&regression),
            || junit::render(None, Some(&regression)),
        )?;
        if judging.git_bisect && new.cells.iter().any(analysis::attribution::did_not_build) {
            return Ok(Exit::Untestable);
        }
        Ok(regression.conclusion().0.or(judging.required(&regression.comparisons.iter().collect::<Vec<_>>())))
    })())
}

pub fn history(arguments: &cli::History) -> Result<()> {
    let templates = Templates::load(arguments.page.templates.as_deref())?;
    let terms =
        Terms { margin: arguments.tolerance.margin.unwrap_or(HISTORY_MARGIN), ..arguments.tolerance.terms() };
    let history = History::of(&Side::open_all(&arguments.dirs, arguments.keep_order)?, &terms)?;
    output::show(arguments.json, &history, || views::history(&history))?;
    if let Some(file) = &arguments.page.html {
        files::write(file, report::history_page(&history, &templates)?)?;
        note!("Report: {}", file.display());
    }
    Ok(())
}

impl Tolerance {
    pub fn terms(&self) -> Terms {
        Terms {
            margin: self.margin.unwrap_or(REGRESSION_MARGIN),
            drift: self.drift,
            ignore: self.ignore.clone(),
        }
    }
}

impl Judging {
    pub fn required(&self, comparisons: &[&Comparison]) -> Exit {
        self.require.map_or(Exit::Fine, |verdict| analysis::require(verdict, comparisons))
    }

    /// Under --git-bisect, whatever could not be judged is a commit to skip.
    pub fn translate(&self, outcome: Result<Exit>) -> Result<Exit> {
        let translate = |exit| {
            if self.git_bisect && matches!(exit, Exit::Undecided | Exit::BadInput) {
                Exit::Untestable
            } else {
                exit
            }
        };
        outcome.map(translate).map_err(|mut error: Error| {
            error.exit = translate(error.exit);
            error
        })
    }

    /// Writes each requested form. The terminal's goes to stdout unless another does.
    pub fn deliver(
        &self,
        value: &impl serde::Serialize,
        pages: &[PathBuf],
        terminal: impl FnOnce() -> String,
        markdown: impl FnOnce() -> String,
        junit: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        if let Some(destination) = &self.markdown {
            output::deliver(destination, &markdown())?;
        }
        if let Some(destination) = &self.junit {
            output::deliver(destination, &junit()?)?;
        }
        let paths: String = pages.iter().map(|page| format!("\nReport: {}", page.display())).collect();
        let stdout_is_taken =
            self.markdown.iter().chain(&self.junit).any(|destination| output::is_stdout(destination));
        if (self.json || stdout_is_taken) && !paths.is_empty() {
            note!("{}", paths.trim_start());
        }
        let with_paths = || if paths.is_empty() { terminal() } else { terminal() + &paths + "\n" };
        if self.json || !stdout_is_taken { output::show(self.json, value, with_paths) } else { Ok(()) }
    }
}
