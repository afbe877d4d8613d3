//! `report`.

use super::flags::{Elsewhere, Folder, Look};
use crate::error::Result;
use crate::judge::Summary;
use crate::present::answers::answers;
use crate::present::report::{self, Templates};
use crate::present::{self, views};
use crate::store::Campaign;
use crate::{note, words};
use clap::Args;

words!(Markup { Markdown = "markdown", Latex = "latex" });

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,
    /// Print the verdict table as markdown or latex
    #[arg(long, conflicts_with = "json")]
    format: Option<Markup>,
    #[command(flatten)]
    look: Look,
    #[command(flatten)]
    elsewhere: Elsewhere,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let campaign = Campaign::open(&arguments.folder.dir)?;
    let templates = Templates::load(arguments.look.templates.as_deref())?;
    let summary = Summary::of(&campaign)?;
    let is_printed = arguments.folder.json || arguments.format.is_some();
    let write =
        |folder: &_| report::write_all(folder, &campaign, &summary, &templates, arguments.look.average);
    let page = arguments.elsewhere.write(&campaign.folder, is_printed, write)?;
    let path = page.map(|page| format!("Report: {}", page.display())).unwrap_or_default();
    if is_printed && !path.is_empty() {
        note!("{path}");
    }
    present::show(arguments.folder.json, &summary, || match arguments.format {
        Some(Markup::Markdown) => views::verdicts(&summary.comparisons).markdown(),
        Some(Markup::Latex) => views::verdicts(&summary.comparisons).latex(),
        None => {
            format!("{}\n{path}\n", views::campaign(&summary, &answers(&summary, &campaign.manifest)))
        }
    })
}
