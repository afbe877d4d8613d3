//! `report`.

use super::flags::{Elsewhere, Folder, Look};
use crate::error::Result;
use crate::judge::{Summary, sweep::SweepResult};
use crate::present::answers::answers;
use crate::present::report::{self, Templates};
use crate::present::{self, sweep, table::Table, views};
use crate::store::Campaign;
use crate::{note, words};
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
    #[arg(long)]
    preset: Option<crate::model::Preset>,
    #[arg(long)]
    figures: Option<PathBuf>,
    #[command(flatten)]
    look: Look,
    #[command(flatten)]
    elsewhere: Elsewhere,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut campaign = Campaign::open(&arguments.folder.dir)?;
    if let Some(file) = &arguments.figures {
        campaign.manifest.matrix.figures = crate::config::load_figures(file)?;
    }
    let templates = Templates::load(arguments.look.templates.as_deref())?;
    let is_json = arguments.folder.json;
    if campaign.manifest.matrix.sweep.is_some() {
        let result = SweepResult::of(&campaign)?;
        let path = arguments
            .write(&campaign, |folder| sweep::write_all(folder, &campaign.manifest, &result, &templates))?;
        return present::show(is_json, &result, || {
            arguments.text(|| sweep::tables::faults(&result), || sweep::words::terminal(&result), &path)
        });
    }
    let summary = Summary::of(&campaign)?;
    let average = arguments.look.average;
    let path = arguments.write(&campaign, |folder| {
        report::write_for(arguments.preset, folder, &campaign, &summary, &templates, average)
    })?;
    let terminal = || views::campaign(&summary, &answers(&summary, &campaign.manifest));
    present::show(is_json, &summary, || {
        arguments.text(|| views::verdicts(&summary.comparisons), terminal, &path)
    })
}

impl Arguments {
    /// Returns the line that says where the report is.
    fn write(&self, campaign: &Campaign, write: impl FnOnce(&Path) -> Result<PathBuf>) -> Result<String> {
        let is_printed = self.folder.json || self.format.is_some();
        let page = self.elsewhere.write(&campaign.folder, is_printed, write)?;
        let path = page.map(|page| format!("Report: {}", page.display())).unwrap_or_default();
        if is_printed && !path.is_empty() {
            note!("{path}");
        }
        Ok(path)
    }

    fn text(&self, table: impl FnOnce() -> Table, terminal: impl FnOnce() -> String, path: &str) -> String {
        match self.format {
            Some(Markup::Markdown) => table().markdown(),
            Some(Markup::Latex) => table().latex(crate::model::Preset::Column),
            None => format!("{}\n{path}\n", terminal()),
        }
    }
}
