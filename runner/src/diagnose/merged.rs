//! A merged campaign's cells. Each is diagnosed in the campaign that measured it.

use super::CellResult;
use crate::error::Result;
use crate::store::{Campaign, Member, Merged};

pub fn cells(campaign: &Campaign, merged: &Merged) -> Result<Vec<CellResult>> {
    let mut results = Vec::new();
    for (member, (_, own)) in merged.members.iter().zip(campaign.members()) {
        results.extend(super::cells(&own)?.into_iter().map(|result| within(&member.name, result)));
    }
    for (result, cell) in results.iter_mut().zip(&campaign.manifest.cells) {
        (result.id, result.axes) = (cell.id.clone(), cell.axes.clone());
    }
    Ok(results)
}

/// Two sites may give out the same job id, and equal ids would pair their rounds.
fn within(member: &str, mut result: CellResult) -> CellResult {
    let rows = result.series.iter_mut().flat_map(|series| &mut series.rows);
    for name in rows.flat_map(|row| [&mut row.allocation, &mut row.company]).flatten() {
        *name = format!("{member}/{name}");
    }
    for log in result.findings.iter_mut().filter_map(|finding| finding.log.as_mut()) {
        *log = format!("{}/{log}", Member::place(member));
    }
    result
}
