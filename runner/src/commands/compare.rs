//! `compare` and `history`.

use super::judging::{CheckFiles, Outcome};
use crate::analysis::attribution::did_not_build;
use crate::analysis::history::History;
use crate::analysis::regression::Regression;
use crate::analysis::{Side, Terms};
use crate::cli::{self, Compare};
use crate::error::{Exit, Result};
use crate::output::{self, trend_views};
use crate::report::{self, Templates};
use crate::{files, note};
use itertools::Itertools;

pub fn compare(arguments: &Compare) -> Result<Exit> {
    let (judging, page) = (&arguments.judging, &arguments.page);
    judging.conduct(CheckFiles::with_page(page.html.clone()), |check_files| {
        let (templates, criteria) = (Templates::load(page.templates.as_deref())?, judging.criteria());
        let (old, new) = (Side::open_all(&arguments.old, false)?, Side::open(&arguments.new)?);
        let regression =
            Regression::between(&old.iter().collect_vec(), &new, &Terms::for_regression(&criteria))?;
        if let Some(file) = &page.html {
            files::write(file, report::regression_page(&regression, &templates)?)?;
        }
        let outcome = Outcome { cells: &new.cells, ..Outcome::of(None, Some(&regression), &criteria) };
        check_files.deliver(
            &outcome,
            judging.json.then_some(&regression),
            page.html.as_slice(),
            trend_views::regression(&regression),
            || trend_views::regression_markdown(&regression),
        )?;
        Ok(if judging.git_bisect && new.cells.iter().any(did_not_build) {
            Exit::Untestable
        } else {
            outcome.exit
        })
    })
}

pub fn history(arguments: &cli::History) -> Result<()> {
    let templates = Templates::load(arguments.page.templates.as_deref())?;
    let sides = Side::open_all(&arguments.dirs, arguments.keep_order)?;
    let history =
        History::of(&sides.iter().collect_vec(), &Terms::for_history(&arguments.tolerance.criteria()))?;
    output::show(arguments.json, &history, || trend_views::history(&history))?;
    if let Some(file) = &arguments.page.html {
        files::write(file, report::history_page(&history, &templates)?)?;
        note!("Report: {}", file.display());
    }
    Ok(())
}
