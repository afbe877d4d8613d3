//! One launch's output: its values, its evidence, and how it ended.

use super::evidence::Evidence;
use super::records::{Record, records};
use super::tables;
use crate::matrix::{Axes, Benchmark, Suite};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Death {
    Stall,
    Timeout,
    Crash,
    OutOfMemory,
}

/// A benchmark, and a size if it has them.
pub type Position = (Benchmark, Option<u64>);

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The path of its output within the campaign, without `.out` or `.err`.
    pub log: String,
    pub output: String,
    pub errors: String,
    pub command: String,
    /// Microseconds since the epoch.
    pub started: i64,
    /// The launcher's, or that of the first rank that failed.
    pub status: i32,
    pub evidence: Evidence,
    pub values: Vec<(Position, f64)>,
    pub resolution: f64,
    /// The fewest bytes that the measurements sent within nodes, and between them.
    pub sent: [f64; 2],
    pub skipped: Vec<(Position, String)>,
    pub corrupt: Vec<Position>,
    /// What MPI said when it refused to spawn.
    pub refusal: Option<String>,
    pub death: Option<Death>,
    /// Whether the watchdog ended it, perhaps only after its last result.
    pub was_stopped: bool,
    /// What it was measuring when it died; nothing if it never started.
    pub position: Option<Position>,
    pub finished: bool,
    /// The name of the worlds that it took turns with.
    pub company: Option<String>,
    /// The cells among them that had been started, by their places in the manifest.
    pub members: Vec<usize>,
    /// Why it declined to take turns.
    pub unfit: Option<String>,
}

impl Launch {
    /// `entry` is the round's line about this launch.
    pub fn read(entry: Record, axes: &Axes, sizes: &[u64], output: String, errors: String) -> Self {
        let status = entry.number("status").unwrap_or(1);
        let mut launch = Self { started: entry.number("began").unwrap_or(0), status, ..Self::default() };
        launch.company = entry.get("company").map(String::from);
        launch.members = entry.text("members").split(',').filter_map(|cell| cell.parse().ok()).collect();
        let part: Vec<Benchmark> =
            entry.text("part").split(',').filter_map(|name| name.parse().ok()).collect();
        let out_of_memory = launch.read_records(&output);
        if let (Suite::Osu | Suite::Imb, [benchmark]) = (axes.suite(), &part[..]) {
            launch.read_table(*benchmark, axes, sizes, &output, &errors);
            let has_every_size = launch.position.is_some_and(|(_, next_size)| next_size.is_none());
            launch.finished &= status == 0 || has_every_size;
        }
        let says_so = |text: &str| {
            ["oom-kill", "oom_kill event", "Out Of Memory"].iter().any(|sign| text.contains(sign))
        };
        let death = match entry.get("ending") {
            Some("stall") => Death::Stall,
            Some("timeout") => Death::Timeout,
            _ if out_of_memory || says_so(&errors) => Death::OutOfMemory,
            _ => Death::Crash,
        };
        launch.was_stopped = matches!(death, Death::Stall | Death::Timeout);
        launch.death = (!launch.finished).then_some(death);
        if entry.get("ending") == Some("called-off") {
            (launch.death, launch.status) = (None, 0);
        }
        Self { output, errors, ..launch }
    }

    /// Returns whether a rank ran out of memory.
    fn read_records(&mut self, output: &str) -> bool {
        let (mut ready, mut probing, mut out_of_memory, mut rank_status) = (None, 0i64, false, None);
        for record in records(output) {
            let position = || Some((record.get("benchmark")?.parse().ok()?, record.number("size")));
            match record.kind {
                "start" => {
                    self.started = record.number("at").unwrap_or(self.started);
                    self.command = record.get("command").map_or(self.command.clone(), String::from);
                }
                "probed" => probing = probing.max(record.number("micros").unwrap_or(0)),
                "ready" => ready = record.number::<i64>("at"),
                "begin" | "size" => self.position = position(),
                "result" => {
                    self.values.extend(
                        position()
                            .zip(record.number::<f64>("value").filter(|value| super::is_plausible(*value))),
                    );
                    self.sent[0] += record.number("within").unwrap_or(0.0);
                    self.sent[1] += record.number("between").unwrap_or(0.0);
                }
                "finished" if record.get("benchmark") == Some("startup") => {
                    // MPI_Init waits for the rank that gathered evidence longest, which is no part of starting up.
                    let micros =
                        ready.map(|ready| ready.saturating_sub(self.started).saturating_sub(probing));
                    self.values.extend(
                        position().zip(micros.filter(|micros| *micros > 0).map(|micros| micros as f64)),
                    );
                }
                "skipped" => {
                    self.skipped.extend(position().map(|position| (position, record.text("reason"))))
                }
                "corrupt" => self.corrupt.extend(position()),
                "refused" => self.refusal = Some(record.text("reason")),
                // In company the counters were read around these bytes alone.
                "counted" => self.sent = ["within", "between"].map(|key| record.number(key).unwrap_or(0.0)),
                "unfit" => self.unfit = Some(record.text("reason")),
                "end" => self.finished = true,
                "out-of-memory" => out_of_memory = true,
                "exit" => {
                    rank_status = rank_status.or(record.number("status"));
                    out_of_memory |=
                        record.get("status") == Some("137") && record.number::<i64>("oom_kills") > Some(0);
                }
                _ => self.evidence.absorb(record),
            }
        }
        self.status = rank_status.filter(|_| self.status != 0).unwrap_or(self.status);
        out_of_memory
    }

    fn read_table(&mut self, benchmark: Benchmark, axes: &Axes, sizes: &[u64], output: &str, errors: &str) {
        let tables = tables::parse(output);
        // These programs state no world size, but give a lone rank away by complaining or by each printing a table.
        let complains = |text: &str| text.contains("This test requires") && text.contains("two processes");
        let is_valid_for_any_world = axes.ranks() == 2 || benchmark != Benchmark::Bibw;
        let stated = tables.first().and_then(|table| table.ranks);
        if tables.iter().skip(1).any(|table| table.benchmark == tables[0].benchmark)
            || ((complains(output) || complains(errors)) && is_valid_for_any_world)
        {
            self.evidence.world_sizes.push(1);
        } else {
            // Pairs leave an odd rank out.
            self.evidence
                .world_sizes
                .extend(stated.filter(|&stated| stated == 1 || stated != axes.ranks() / 2 * 2));
        }
        let Some(table) = tables.first() else { return };
        let is_wanted = |size: Option<u64>| size.is_none_or(|size| sizes.contains(&size));
        for row in &table.rows {
            let value = match benchmark {
                Benchmark::Msgrate => row.message_rate,
                _ => Some(row.value).filter(|_| table.unit == benchmark.unit()),
            };
            self.values
                .extend(value.filter(|_| is_wanted(row.size)).map(|value| ((benchmark, row.size), value)));
            // Neither suite ever repeats a size fewer times than this by default.
            let messages = row.repetitions.unwrap_or(20) * if benchmark.unit().is_rate() { 64 } else { 1 };
            let crosses_nodes = usize::from(axes.nodes() > 1);
            self.sent[crosses_nodes] += row.size.unwrap_or(0) as f64 * messages as f64;
        }
        self.resolution = table.resolution;
        self.corrupt = table.failed.iter().map(|size| (benchmark, *size)).collect();
        self.finished = !table.rows.is_empty();
        let reached = table.rows.last().and_then(|row| row.size);
        let next = sizes.iter().copied().find(|&size| size > 0 && Some(size) > reached);
        self.position = Some((benchmark, next.filter(|_| benchmark.has_sizes())));
        if self.finished && self.status == 0 && benchmark.has_sizes() {
            let absent = sizes
                .iter()
                .map(|&size| Some(size))
                .filter(|size| table.rows.iter().all(|row| row.size != *size));
            self.skipped = absent
                .map(|size| ((benchmark, size), format!("{} does not measure it", axes.suite())))
                .collect();
        }
    }

    /// A launch that exited well but whose output stops short has lost the rest of its file, not a rank.
    pub fn is_truncated(&self) -> bool {
        self.status == 0
            && self.death == Some(Death::Crash)
            && (self.position.is_some() || self.company.is_some())
            && (self.evidence.after.is_empty() || self.company.is_some())
    }

    /// Whether everything that it set out to measure was measured.
    pub fn is_complete(&self) -> bool {
        self.death.is_none() && self.corrupt.is_empty() && self.refusal.is_none()
    }
}
