//! Reads what a campaign folder holds, without judging it.

mod evidence;
pub mod import;
mod launch;
mod records;
pub mod tables;

pub use evidence::{Counters, Evidence, Mount, Place};
pub use launch::{Death, Launch, Position};
pub use records::is_record;

use crate::campaign::Campaign;
use crate::error::{IoContext, Result};
use crate::words;
use records::records;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Of a log's other lines, this much is kept: an MPI can repeat one complaint for gigabytes.
const NOISE_LIMIT: usize = 1 << 20;

/// Whether a number could be a measurement at all.
fn is_plausible(value: f64) -> bool {
    value == 0.0 || (1e-9..1e15).contains(&value)
}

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
pub fn rounds(campaign: &Campaign, cell: usize, sizes: &[u64]) -> Result<(Vec<Round>, Vec<u32>)> {
    let (mut whole, mut damaged) = (Vec::new(), Vec::new());
    for number in campaign.recorded_rounds(cell)? {
        match round(campaign, cell, number, sizes)? {
            Some(round) => whole.push(round),
            None => damaged.push(number),
        }
    }
    Ok((whole, damaged))
}

fn round(campaign: &Campaign, cell: usize, number: u32, sizes: &[u64]) -> Result<Option<Round>> {
    let Some(text) = read_log(&campaign.record(cell, number))? else { return Ok(None) };
    let described = &campaign.manifest.cells[cell];
    let mut round = Round { number, ..Round::default() };
    for record in records(&text) {
        match record.kind {
            "allocation" => {
                (round.allocation, round.nodes) = (record.text("id"), record.text("nodes"));
                round.booted = record.number("booted");
            }
            "job" => round.job = Place::read(record),
            "given-up" => round.given_up.push(record.text("part")),
            "apart" => round.apart = record.number("reason"),
            "launch" | "attempt" => {
                let name = record.text("log");
                let read = |ending| read_log(&campaign.raw(cell).join(format!("{name}.{ending}")));
                let Some(output) = read("out")? else { return Ok(None) };
                let launch =
                    Launch::read(record, &described.axes, sizes, output, read("err")?.unwrap_or_default());
                let launch = Launch { log: format!("raw/{}/{name}", described.id), ..launch };
                if record.kind == "attempt" {
                    round.attempt = Some(launch);
                } else if launch.is_truncated() {
                    return Ok(None);
                } else {
                    round.launches.push(launch);
                }
            }
            "done" => return Ok(Some(round)),
            _ => {}
        }
    }
    Ok(None)
}

fn read_log(path: &Path) -> Result<Option<String>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        opened => BufReader::new(opened.reading(path)?),
    };
    let (mut text, mut line, mut noise) = (String::new(), Vec::new(), 0);
    while file.read_until(b'\n', &mut line).reading(path)? > 0 {
        let decoded = String::from_utf8_lossy(&line);
        let is_data = decoded.starts_with(|c: char| c == '#' || c.is_ascii_digit()) || is_record(&decoded);
        if is_data || noise < NOISE_LIMIT || decoded.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            noise += if is_data { 0 } else { decoded.len() };
            text += &decoded;
        }
        line.clear();
    }
    Ok(Some(text))
}
