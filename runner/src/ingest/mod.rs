//! Reads what a campaign folder holds, without judging it.

mod evidence;
pub mod import;
mod launch;
pub mod sheet;

pub use evidence::{Counters, Evidence, Mount, Place};
pub use launch::{Death, Launch};

use crate::error::{IoContext, Result};
use crate::protocol::{Kind, Record, is_record, records};
use crate::store::Campaign;
use crate::words;
use crate::workload::{self, Workload};
use launch::Logs;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Of a log's other lines, this much is kept: an MPI can repeat one complaint for gigabytes.
const NOISE_LIMIT: usize = 1 << 20;
/// Any line of an application's may hold a result.
const APPLICATION_LIMIT: usize = 64 << 20;

words!(Apart { Failing = "failing", Misfit = "misfit", NoPartner = "no-partner", NoOverlap = "no-overlap" });

/// One cell's share of one round.
#[derive(Clone, Debug, Default)]
pub struct Round {
    pub number: u32,
    pub allocation: String,
    pub nodes: String,
    /// When the job's first node booted, in seconds since the epoch.
    pub booted: Option<i64>,
    pub job: Place,
    pub launches: Vec<Launch>,
    /// A launch among other worlds that did not get through, and that `launches` repeat alone.
    pub attempt: Option<Launch>,
    /// Why it did not even try to take turns.
    pub apart: Option<Apart>,
    /// The benchmarks that were left out for having failed three rounds running.
    pub given_up: Vec<String>,
}

/// A cell's rounds, and the numbers of those whose files are not whole.
pub fn rounds(campaign: &Campaign, cell: usize) -> Result<(Vec<Round>, Vec<u32>)> {
    let setup = campaign.manifest.setup(cell);
    let reader = Reader { campaign, cell, workloads: workload::of(&setup) };
    let (mut whole, mut damaged) = (Vec::new(), Vec::new());
    for number in campaign.recorded_rounds(cell)? {
        match reader.round(number)? {
            Some(round) => whole.push(round),
            None => damaged.push(number),
        }
    }
    Ok((whole, damaged))
}

struct Reader<'a> {
    campaign: &'a Campaign,
    cell: usize,
    workloads: Vec<Box<dyn Workload + 'a>>,
}

impl Reader<'_> {
    fn round(&self, number: u32) -> Result<Option<Round>> {
        let Some(log) = read_log(&self.campaign.record(self.cell, number), NOISE_LIMIT)? else {
            return Ok(None);
        };
        let mut round = Round { number, ..Round::default() };
        for record in records(&log.text) {
            match record.kind {
                Kind::Allocation => {
                    (round.allocation, round.nodes) = (record.text("id"), record.text("nodes"));
                    round.booted = record.number("booted");
                }
                Kind::Job => round.job = Place::read(record),
                Kind::GivenUp => round.given_up.push(record.text("part")),
                Kind::Apart => round.apart = record.number("reason"),
                Kind::Attempt | Kind::Launch => match self.launch(record)? {
                    Some(attempt) if record.kind == Kind::Attempt => round.attempt = Some(attempt),
                    Some(launch) if !launch.is_truncated() => round.launches.push(launch),
                    _ => return Ok(None),
                },
                Kind::Done => return Ok(Some(round)),
                _ => {}
            }
        }
        Ok(None)
    }

    fn launch(&self, entry: Record) -> Result<Option<Launch>> {
        let (name, part) = (entry.text("log"), entry.text("part"));
        let Some(workload) = self.workloads.iter().find(|workload| workload.owns(&part)) else {
            return Ok(None);
        };
        let limit = if workload.is_application() { APPLICATION_LIMIT } else { NOISE_LIMIT };
        let read =
            |ending: &str| read_log(&self.campaign.raw(self.cell).join(format!("{name}.{ending}")), limit);
        let Some(output) = read("out")? else { return Ok(None) };
        let files = (0..workload.kept_files().len()).map(|index| read(&format!("file{index}")));
        let files = files.collect::<Result<Vec<_>>>()?;
        let is_cut_short = files.iter().flatten().chain([&output]).any(|log| log.is_cut_short);
        let logs = Logs {
            is_cut_short,
            output: output.text,
            errors: read("err")?.unwrap_or_default().text,
            files: files.into_iter().map(|file| Some(file?.text)).collect(),
        };
        let log = format!("raw/{}/{name}", self.campaign.manifest.cells[self.cell].id);
        Ok(Some(Launch { log, ..Launch::read(entry, &**workload, logs) }))
    }
}

#[derive(Default)]
struct Log {
    text: String,
    is_cut_short: bool,
}

/// Keeps our own lines and what may be a table's, and up to `limit` bytes of others.
fn read_log(path: &Path, limit: usize) -> Result<Option<Log>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        opened => BufReader::new(opened.reading(path)?),
    };
    let (mut log, mut line, mut noise) = (Log::default(), Vec::new(), 0);
    while file.read_until(b'\n', &mut line).reading(path)? > 0 {
        let decoded = String::from_utf8_lossy(&line);
        let may_be_a_row = decoded.trim_start().starts_with(|c: char| c == '#' || c.is_ascii_digit());
        let is_data = is_record(&decoded) || (may_be_a_row && log.text.len() < APPLICATION_LIMIT);
        if is_data || noise < limit {
            noise += if is_data { 0 } else { decoded.len() };
            log.text += &decoded;
        } else {
            log.is_cut_short = true;
        }
        if log.text.len() >= APPLICATION_LIMIT {
            noise = limit;
        }
        line.clear();
    }
    Ok(Some(log))
}
