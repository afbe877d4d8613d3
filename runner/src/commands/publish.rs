//! `collect`, `report` and `figure`: everything that is derived from a campaign.

use crate::analysis::{Summary, answers::answers};
use crate::campaign::Campaign;
use crate::cli::{self, Folder, Markup, Report};
use crate::error::{Error, Result};
use crate::matrix::{Figure, Filter, Format};
use crate::output::{self, results, views};
use crate::report::{self, Templates};
use crate::{diagnose, note, plot};

pub fn collect(arguments: &Folder) -> Result<()> {
    let campaign = Campaign::open(&arguments.dir)?;
    let summary = Summary::of(&campaign)?;
    results::collect(&campaign.folder, &summary)?;
    note!("Wrote results.csv, results.parquet and summary.json in {}", campaign.folder.display());
    output::show(arguments.json, &summary, || views::cells(&summary.cells).terminal(200))
}

pub fn report(arguments: &Report) -> Result<()> {
    let campaign = Campaign::open(&arguments.folder.dir)?;
    let templates = Templates::load(arguments.look.templates.as_deref())?;
    let summary = Summary::of(&campaign)?;
    let page = report::write_all(&campaign, &summary, &templates, arguments.look.average)?;
    let path = format!("Report: {}", page.display());
    if arguments.folder.json || arguments.format.is_some() {
        note!("{path}");
    }
    output::show(arguments.folder.json, &summary, || match arguments.format {
        Some(Markup::Markdown) => views::verdicts(&summary.comparisons).markdown(),
        Some(Markup::Latex) => views::verdicts(&summary.comparisons).latex(),
        None => {
            format!("{}\n{path}\n", views::campaign(&summary, &answers(&summary, &campaign.manifest)))
        }
    })
}

pub fn figure(arguments: cli::Figure) -> Result<()> {
    let cli::Figure {
        dir,
        benchmark,
        filter,
        series,
        panels,
        x,
        size,
        preset,
        mut format,
        title,
        average,
        output,
    } = arguments;
    let campaign = Campaign::open(&dir)?;
    let ending = output
        .as_ref()
        .and_then(|file| file.extension())
        .map(|ending| ending.to_string_lossy().parse::<Format>());
    let stem = match ending {
        Some(Ok(named)) => {
            format.insert(0, named);
            output.map(|file| file.with_extension(""))
        }
        Some(Err(problem)) if format.is_empty() => {
            return Err(Error::input(problem, "end the name in .svg, .pdf or .png"));
        }
        _ => output,
    };
    let wanted = Figure {
        name: None,
        title,
        benchmark,
        filter: Filter::of(&filter),
        series,
        panels,
        x,
        size,
        preset,
        format,
    };
    let cells = diagnose::cells(&campaign)?;
    let figure = plot::figure::compose(&cells, &wanted, average)?;
    let stem = stem.unwrap_or_else(|| campaign.folder.join("figures").join(figure.default_name()));
    figure
        .write(&stem, &wanted.format)?
        .iter()
        .try_for_each(|file| output::print(&format!("{}\n", file.display())))
}
