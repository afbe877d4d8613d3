//! `cancel`.

use super::flags::Folder;
use crate::error::Result;
use crate::present::show;
use crate::run::drive;
use crate::store::Campaign;
use crate::text::count;

pub fn run(arguments: &Folder) -> Result<()> {
    let cancelled = drive::cancel(&Campaign::open(&arguments.dir)?)?;
    show(arguments.json, &serde_json::json!({"cancelled": cancelled}), || {
        format!("Cancelled {}. What was measured is kept.\n", count(cancelled, "job"))
    })
}
