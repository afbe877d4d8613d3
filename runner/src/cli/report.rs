//! `report`.

use super::flags::{Folder, Look};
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
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let campaign = Campaign::open(&arguments.folder.dir)?;
    let templates = Templates::load(arguments.look.templates.as_deref())?;
    let summary = Summary::of(&campaign)?;
    let page = report::write_all(&campaign, &summary, &templates, arguments.look.average)?;
    let path = format!("Report: {}", page.display());
    if arguments.folder.json || arguments.format.is_some() {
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
