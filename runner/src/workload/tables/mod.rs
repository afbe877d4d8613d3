//! Finds OSU's and IMB's tables in whatever surrounds them.

mod columns;
mod names;
#[cfg(test)]
mod tests;

use crate::model::{Buffers, Unit};
use crate::words;
use columns::{Columns, Reading};
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

words!(
    /// The suite that printed a table.
    Dialect { Osu = "osu", Imb = "imb" }
);

#[derive(Clone, Debug, PartialEq)]
pub struct TableRow {
    pub size: Option<u64>,
    pub value: f64,
    pub message_rate: Option<f64>,
    pub repetitions: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub suite: Dialect,
    pub benchmark: String,
    /// Where the table states them.
    pub ranks: Option<u64>,
    pub unit: Unit,
    pub rows: Vec<TableRow>,
    /// The sizes whose payload failed validation.
    pub failed: Vec<Option<u64>>,
    /// How many rows held nan, inf or a negative number.
    pub impossible_rows: usize,
    pub resolution: f64,
    /// Whether rows went backwards, as when two runs write to one file.
    pub is_jumbled: bool,
    /// The last line before it that spoke of nodes or a launcher.
    pub setting: String,
    /// Its datatype, window and synchronisation lines.
    pub options: String,
    /// The first lines after its last row, up to the next table.
    pub aftermath: Vec<String>,
}

impl Table {
    /// Its name without the words that say where its buffers were, or how it contradicts that they were on `gpu`.
    pub fn name_with_buffers(&self, gpu: Buffers) -> Result<String, String> {
        let (name, device) = (&self.benchmark, format!("_{gpu}"));
        // These programs' titles are the same on any device.
        let is_silent = name.starts_with("mbw_mr") && !name.contains("_cuda") && !name.contains("_rocm");
        let placed_otherwise = ["_hd", "_dh", "_hh", "_mm", "_md", "_dm", "_hm", "_mh"]
            .iter()
            .any(|places| name.ends_with(places));
        if self.suite == Dialect::Osu
            && !placed_otherwise
            && (name.contains(&device) || is_silent || name == "barrier")
        {
            Ok(name.replace(&device, "").trim_end_matches("_dd").into())
        } else {
            Err(format!("its table is {name}, and not one of {gpu} buffers on both sides"))
        }
    }
}

const AFTERMATH_LINES: usize = 20;
/// No title or row is longer.
const LONGEST_LINE: usize = 64 << 10;

macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is valid"));
        &PATTERN
    }};
}

/// A line without colour codes, and without the rank that srun, Open MPI or Hydra put before it.
pub fn undecorated(line: &str) -> Cow<'_, str> {
    let prefix = pattern!(r"^(\s*\d+: |\s*\d+:$|\[[^\]]*\](\[[^\]]*\])?<std(out|err)>: ?|\[\d+\] )");
    match pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B|\x{feff}").replace_all(line, "") {
        Cow::Borrowed(plain) => prefix.replace(plain, ""),
        Cow::Owned(plain) => prefix.replace(&plain, "").into_owned().into(),
    }
}

pub fn parse(text: &str) -> Vec<Table> {
    let mut parser = Parser::default();
    for line in text.split_inclusive('\n').filter(|line| line.len() <= LONGEST_LINE) {
        // A log that was pasted from a web page has other spaces.
        let line = pattern!(r"[\u{a0}\u{2000}-\u{200a}\u{202f}]").replace_all(line, " ");
        parser.read(undecorated(line.trim_end_matches(['\r', '\n'])).trim(), line.ends_with('\n'));
    }
    parser.tables
}

#[derive(Default)]
struct Parser {
    tables: Vec<Table>,
    /// The name from the last title, before any suffix.
    titled: String,
    setting: String,
    columns: Option<Columns>,
    /// How many of IMB's groups the last row is the mean of.
    groups_in_row: f64,
}

impl Parser {
    fn begin(&mut self, suite: Dialect, benchmark: String) {
        self.titled.clone_from(&benchmark);
        self.columns = None;
        self.tables.push(Table {
            suite,
            benchmark,
            ranks: None,
            unit: Unit::MICROSECONDS,
            rows: Vec::new(),
            failed: Vec::new(),
            impossible_rows: 0,
            resolution: 0.0,
            is_jumbled: false,
            setting: self.setting.clone(),
            options: String::new(),
            aftermath: Vec::new(),
        });
    }

    /// Starts another table under the same title, if the present one has begun.
    fn continue_as(&mut self, suffix: &str) {
        let Some(last) = self.tables.last().filter(|table| !table.rows.is_empty()) else { return };
        let benchmark = format!("{}{suffix}", self.titled);
        self.tables.push(Table {
            benchmark,
            rows: Vec::new(),
            failed: Vec::new(),
            impossible_rows: 0,
            is_jumbled: false,
            options: String::new(),
            aftermath: Vec::new(),
            ..last.clone()
        });
    }

    fn read(&mut self, line: &str, is_terminated: bool) {
        if let Some(title) = pattern!(r"# OSU (.+?) Test\b").captures(line) {
            return self.begin(Dialect::Osu, names::from_osu_title(&title[1]));
        } else if let Some(title) = pattern!(r"^# Benchmarking (\S+)$").captures(line) {
            return self.begin(Dialect::Imb, title[1].to_lowercase());
        } else if let Some(datatype) = pattern!(r"^# Datatype: MPI_(\w+)").captures(line) {
            self.continue_as(&format!("_{}", datatype[1].to_lowercase()));
        } else if let Some(columns) =
            self.tables.last().and_then(|table| Columns::from_header(table.suite, line))
        {
            // A header after rows has lost its title, so nothing says what its table measured.
            let table = self.tables.last_mut().filter(|table| table.rows.is_empty());
            self.columns = table.map(|table| table.unit = columns.unit).map(|()| columns);
            return;
        }
        if pattern!(r"^[^#\[{]*\b(nodes|hosts|mpirun|mpiexec|srun) ").is_match(line) {
            self.setting = line.into();
        }
        let Some(table) = self.tables.last_mut() else { return };
        if table.rows.is_empty() {
            annotate(table, line);
        }
        let Some(columns) = &mut self.columns else { return };
        let reading = columns.read(line, is_terminated);
        // A stray line can look like a row. It gives itself away when the sizes go on doubling around it.
        if let (Some(Reading::Row(row)), [.., before, last]) = (&reading, &table.rows[..])
            && row.size == before.size.map(|size| size.saturating_mul(2))
            && last.size > row.size
        {
            table.rows.pop();
        }
        match reading {
            Some(Reading::Impossible) => table.impossible_rows += 1,
            Some(Reading::Failed(size)) => table.failed.push(size),
            Some(Reading::Row(row)) => match table.rows.last_mut().filter(|last| last.size >= row.size) {
                None => {
                    table.resolution = columns.resolution();
                    table.rows.push(row);
                    table.aftermath.clear();
                    self.groups_in_row = 1.0;
                }
                Some(last) if columns.has_groups && last.size == row.size => {
                    self.groups_in_row += 1.0;
                    last.value += (row.value - last.value) / self.groups_in_row;
                }
                Some(last) => table.is_jumbled |= last.size.is_some(),
            },
            None if !line.is_empty() && table.aftermath.len() < AFTERMATH_LINES => {
                table.aftermath.push(crate::text::shorten(line, 300));
            }
            None => {}
        }
    }
}

/// Takes in the lines between a title and the first row.
fn annotate(table: &mut Table, line: &str) {
    let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
    if let Some(found) = pattern!(r"^# #processes = (\d+)").captures(line) {
        table.ranks = number(&found[1]);
    } else if let Some(found) = pattern!(r"^# \( (\d+) groups? of +(\d+) processes").captures(line) {
        table.ranks = number(&found[1]).zip(number(&found[2])).map(|(groups, each)| groups * each);
        // Two groups of four are as many ranks as four groups of two, but another measurement.
        if &found[2] != "2" {
            table.benchmark += &format!("_of_{}", &found[2]);
        }
    } else if pattern!(r"^# (Datatype|Synchronization|Window creation):").is_match(line) {
        table.options += &line[1..];
    } else if let Some(found) = pattern!(r"\[ pairs: (\d+) \]").captures(line) {
        table.ranks = number(&found[1]).map(|pairs| 2 * pairs);
    } else if let Some(found) = pattern!(r"^#\s+MODE: ([A-Z-]+)").captures(line) {
        table.benchmark += &format!("_{}", found[1].to_lowercase());
    } else if let Some(found) =
        pattern!(r"^# .*Buffer on \w+ \((\w+)\) and .*Buffer on \w+ \((\w+)\)").captures(line)
    {
        if (&found[1], &found[2]) != ("H", "H") {
            table.benchmark += &format!("_{}{}", &found[1], &found[2]).to_lowercase();
        }
    } else if let Some(found) = pattern!(r"^nprocs: (\d+),.* avg: (\d+) ms").captures(line)
        && let Some(milliseconds) = number(&found[2]).filter(|_| table.benchmark == "init")
    {
        (table.ranks, table.resolution) = (number(&found[1]), 1000.0);
        table.rows.push(TableRow {
            size: None,
            value: milliseconds as f64 * 1000.0,
            message_rate: None,
            repetitions: None,
        });
    }
}
