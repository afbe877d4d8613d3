//! `report`.

use super::flags::{Elsewhere, Folder, Look, OtherTerms, Slice};
use crate::config::load_figures;
use crate::error::{Error, Result};
use crate::judge::sweep::SweepResult;
use crate::model::Preset;
use crate::present::answers::answers;
use crate::present::report::{self, Templates};
use crate::present::{self, sweep, table::Table, views};
use crate::store::Campaign;
use crate::{diagnose, note, words};
use clap::Args;
use std::path::{Path, PathBuf};

words!(Markup { Markdown = "markdown", Latex = "latex" });

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,
    /// Print the verdict table as markdown or latex
    #[arg(long, conflicts_with = "json")]
    format: Option<Markup>,
    #[command(flatten)]
    slice: Slice,
    #[command(flatten)]
    terms: OtherTerms,
    /// Make figures and LaTeX tables for this: column, page, blog or slide [default: blog, and column for tables]
    #[arg(long)]
    preset: Option<Preset>,
    /// Draw the `figures` of this YAML file in place of the campaign's
    #[arg(long, value_name = "FILE")]
    figures: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
    #[command(flatten)]
    elsewhere: Elsewhere,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut campaign = Campaign::open(&arguments.folder.dir)?;
    let templates = Templates::load(arguments.look.templates.as_deref())?;
    let (is_json, view) = (arguments.folder.json, arguments.terms.view(arguments.slice.filter()));
    if campaign.manifest.matrix.sweep.is_some() {
        if !view.is_whole() {
            let message = "a sweep's nodes are judged against each other, and all together";
            return Err(Error::input(message, "drop --where, --baseline and --margin"));
        }
        let result = SweepResult::of(&campaign)?;
        let path = arguments.write(&campaign, &campaign.folder, |folder| {
            sweep::write_all(folder, &campaign.manifest, &result, &templates)
        })?;
        return present::show(is_json, &result, || {
            arguments.text(|| sweep::tables::faults(&result), || sweep::words::terminal(&result), &path)
        });
    }
    if let Some(file) = &arguments.figures {
        campaign.manifest.matrix.figures = load_figures(file)?;
    }
    let usual = if view.is_whole() {
        campaign.folder.clone()
    } else {
        campaign.folder.join("views").join(view.name())
    };
    let cells = diagnose::cells(&campaign)?;
    let summary = view.judge(&mut campaign.manifest, cells)?;
    let average = arguments.look.average;
    let path = arguments.write(&campaign, &usual, |folder| {
        report::write_for(arguments.preset, folder, &campaign, &summary, &templates, average)
    })?;
    let terminal = || views::campaign(&summary, &answers(&summary, &campaign.manifest));
    present::show(is_json, &summary, || {
        arguments.text(|| views::verdicts(&summary.comparisons), terminal, &path)
    })
}

impl Arguments {
    /// Returns the line that says where the report is.
    fn write(
        &self,
        campaign: &Campaign,
        usual: &Path,
        write: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<String> {
        let is_printed = self.folder.json || self.format.is_some();
        let folder = self.elsewhere.write(campaign, usual, is_printed, |folder| write(folder).map(drop))?;
        let path = folder
            .map(|folder| format!("Report: {}", folder.join("report.html").display()))
            .unwrap_or_default();
        if is_printed && !path.is_empty() {
            note!("{path}");
        }
        Ok(path)
    }

    fn text(&self, table: impl FnOnce() -> Table, terminal: impl FnOnce() -> String, path: &str) -> String {
        match self.format {
            Some(Markup::Markdown) => table().markdown(),
            Some(Markup::Latex) => table().latex(self.preset.unwrap_or(Preset::Column)),
            None => format!("{}\n{path}\n", terminal()),
        }
    }
}
