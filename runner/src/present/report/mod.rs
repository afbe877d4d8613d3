//! The HTML reports, and the tables and figures that are written with a campaign's.

mod campaign_page;
mod catalogue;
mod grid;
mod methods;
mod parts;
mod plots;
pub mod sweep_page;
mod templates;
mod trend_pages;
mod values;

pub use templates::Templates;
pub use trend_pages::{error_page, history_page, regression_page};

use crate::error::Result;
use crate::judge::Summary;
use crate::model::{Average, Figure};
use crate::present::plot::figure::compose;
use crate::present::{results, views};
use crate::process::side_by_side;
use crate::store::Campaign;
use crate::text::slug;
use crate::{files, note};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// Writes everything that is derived from a campaign into `folder`, and returns the report's path.
pub fn write_all(
    folder: &Path,
    campaign: &Campaign,
    summary: &Summary,
    templates: &Templates,
    average: Average,
) -> Result<PathBuf> {
    let page = folder.join("report.html");
    let (data, pictures) = side_by_side(
        || results::collect(folder, summary).and_then(|()| write_tables(folder, summary, average)),
        || {
            write_figures(folder, campaign, summary, average)?;
            files::write(&page, campaign_page::render(&campaign.manifest, summary, templates, average)?)
        },
    );
    data.and(pictures)?;
    Ok(page)
}

fn write_tables(folder: &Path, summary: &Summary, average: Average) -> Result<()> {
    let general = [
        ("verdicts".into(), views::verdicts(&summary.comparisons)),
        ("cells".into(), views::cells(&summary.cells)),
    ];
    let values = summary
        .benchmarks()
        .into_iter()
        .map(|name| (slug(name), views::values(&summary.cells, name, average)));
    general.into_iter().chain(values).try_for_each(|(name, table)| {
        files::write(&folder.join(format!("tables/{name}.md")), table.markdown())?;
        files::write(&folder.join(format!("tables/{name}.tex")), table.latex())
    })
}

/// The matrix's figures, or else one for each benchmark that fits on a sheet.
fn write_figures(folder: &Path, campaign: &Campaign, summary: &Summary, average: Average) -> Result<()> {
    let listed = &campaign.manifest.matrix.figures;
    let plain =
        |name: &str| Figure { name: Some(name.into()), benchmark: Some(name.into()), ..Figure::default() };
    let figures = if listed.is_empty() {
        summary.benchmarks().into_iter().map(plain).collect()
    } else {
        listed.clone()
    };
    let mut taken = HashSet::new();
    for (index, wanted) in figures.iter().enumerate() {
        match compose(&summary.cells, wanted, average) {
            Ok(figure) => {
                let name = wanted.name.as_deref().map_or(figure.default_name(), slug);
                let name = if taken.insert(name.clone()) { name } else { format!("{name}-{}", index + 1) };
                figure.write(&folder.join("figures").join(name), &wanted.format)?;
            }
            Err(error) if !listed.is_empty() => {
                note!("Note: figure {} is left out: {error}; {}", index + 1, error.remedy)
            }
            Err(_) => {}
        }
    }
    Ok(())
}
