//! From one cell's rounds to its status, findings and series.

use super::facts::{self, Facts};
use super::finding::{Code, Family, Finding, Weight};
use super::identity::{self, Label};
use super::known::{KnownFailures, sign_of_death};
use super::transport::{self, Transports};
use super::{company, deaths, placement};
use crate::build::Build;
use crate::campaign::Manifest;
use crate::ingest::{Launch, Round, import, tables::Table};
use crate::matrix::{Axes, Benchmark, Bytes, Cell};
use crate::stats::{Row, Series};
use crate::text::{count, some_of};
use crate::words;
use itertools::Itertools;
use serde::Serialize;

words!(Status { Invalid = "invalid", Failed = "failed", Partial = "partial", Pending = "pending", Ok = "ok" });

/// Where a curve ends because its launch died.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stop {
    pub benchmark: String,
    pub size_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CellResult {
    pub id: String,
    pub axes: Axes,
    pub status: Status,
    pub findings: Vec<Finding>,
    pub rounds: usize,
    pub rounds_planned: usize,
    pub failed_launches: usize,
    #[serde(skip)]
    pub failed_rounds: usize,
    pub stops: Vec<Stop>,
    pub transport: Transports,
    pub facts: Facts,
    pub command: String,
    #[serde(skip)]
    pub series: Vec<Series>,
    /// For an imported cell: each benchmark whose table an error follows, with that line.
    #[serde(skip)]
    pub errors_after: Vec<(String, String)>,
}

pub struct Context<'a> {
    pub manifest: &'a Manifest,
    pub build: &'a Build,
    pub known: &'a KnownFailures,
}

impl CellResult {
    /// A cell of which nothing is known but its series.
    pub fn bare(cell: &Cell, series: Vec<Series>) -> Self {
        let rounds = series.iter().map(|series| series.rows.len()).max().unwrap_or(0);
        Self {
            id: cell.id.clone(),
            axes: cell.axes.clone(),
            status: if rounds > 0 { Status::Ok } else { Status::Pending },
            findings: Vec::new(),
            rounds,
            rounds_planned: rounds,
            failed_launches: 0,
            failed_rounds: 0,
            stops: Vec::new(),
            transport: Transports::default(),
            facts: Facts::default(),
            command: String::new(),
            series,
            errors_after: Vec::new(),
        }
    }

    pub fn of_tables(cell: &Cell, tables: &[Table]) -> Self {
        let error_after =
            |table: &Table| Some((table.benchmark.clone(), sign_of_death(&table.aftermath)?.clone()));
        Self {
            errors_after: tables.iter().filter_map(error_after).collect(),
            ..Self::bare(cell, import::series(tables))
        }
    }

    pub fn of_rounds(
        context: &Context,
        cell: &Cell,
        rounds: &[Round],
        damaged: &[u32],
        planned: usize,
    ) -> Self {
        let (matrix, axes) = (&context.manifest.matrix, &cell.axes);
        let recorded =
            rounds.iter().flat_map(|round| round.launches.iter().map(move |launch| (round, launch)));
        let judged = recorded.chain(company::own_failures(rounds)).collect_vec();
        let launches = judged.iter().map(|(_, launch)| *launch).collect_vec();
        let failed = judged.iter().filter(|(_, launch)| !launch.is_complete()).map(|(round, _)| round.number);
        let given_up = rounds.iter().filter(|round| !round.given_up.is_empty()).map(|round| round.number);
        let stop =
            |(benchmark, size_bytes): (Benchmark, _)| Stop { benchmark: benchmark.to_string(), size_bytes };
        let deaths =
            launches.iter().filter(|launch| launch.death.is_some()).filter_map(|launch| launch.position);
        let mut result = Self {
            rounds: rounds.len(),
            rounds_planned: planned,
            failed_launches: launches.iter().filter(|launch| !launch.is_complete()).count(),
            failed_rounds: failed.chain(given_up).unique().count(),
            stops: deaths.sorted().dedup().map(stop).collect(),
            facts: Facts::gather(context.manifest, context.build, axes, rounds),
            command: launches.first().map(|launch| launch.command.clone()).unwrap_or_default(),
            ..Self::bare(
                cell,
                matrix.benchmarks_of(axes).into_iter().filter_map(|b| series(b, rounds)).collect(),
            )
        };
        if !result.series.is_empty() {
            result.transport = transport::of_cell(&launches, axes.nodes(), axes.ranks_per_node());
            result.facts.set(facts::TRANSPORT, Some(&result.transport.describe()));
        }
        let built = context.build.mpi.get(axes.mpi());
        if let Some((cause, remedy)) =
            built.and_then(|mpi| mpi.failure.as_ref()).filter(|_| result.series.is_empty())
        {
            result.add(Finding::new(
                Code::BuildFailed,
                format!("{} could not be made ready.", axes.mpi()),
                cause,
                remedy,
            ));
        }
        let label = Label {
            axes,
            environment: matrix.environment_of(axes),
            host_library: built.and_then(|mpi| mpi.library.as_deref()),
        };
        for (round, launch) in &judged {
            for finding in result.launch_findings(context, &label, round, launch) {
                result.add(Finding { log: Some(launch.log.clone()), ..finding });
            }
        }
        let of_campaign = result.campaign_findings(context.manifest, rounds, damaged);
        for finding in of_campaign.into_iter().chain(left_out(&launches)).chain(company::fallback(rounds)) {
            result.add(finding);
        }
        result.status = match () {
            () if result.findings.iter().any(|finding| finding.weight == Weight::Contradiction) => {
                Status::Invalid
            }
            () if result.series.is_empty()
                && (result.failed_launches > 0 || result.has(Code::BuildFailed)) =>
            {
                Status::Failed
            }
            () if result.failed_launches > 0 => Status::Partial,
            () if rounds.len() < planned => Status::Pending,
            () => Status::Ok,
        };
        result
    }

    fn launch_findings(
        &self,
        context: &Context,
        label: &Label,
        round: &Round,
        launch: &Launch,
    ) -> Vec<Finding> {
        let mut findings = identity::contradictions(label, &round.job, launch);
        // A program that finds its world wrong declines to run, which is no crash.
        if !findings.iter().any(|finding| finding.is(Code::SingletonRanks) || finding.is(Code::WrongLayout)) {
            findings.extend(deaths::findings(&context.manifest.matrix, launch));
            findings.extend(placement::findings(&context.manifest.matrix.binding, &launch.evidence));
            let texts = [launch.errors.as_str(), &launch.output];
            findings.extend(context.known.recognise(
                &texts,
                &self.axes,
                self.family(),
                launch.death.is_some(),
            ));
        }
        findings
    }

    fn campaign_findings(&self, manifest: &Manifest, rounds: &[Round], damaged: &[u32]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let given_up = rounds.iter().flat_map(|round| &round.given_up).counts();
        if !given_up.is_empty() {
            let message = "A launch failed the same way three rounds running, and was not tried again.";
            let left_out = |(part, rounds)| format!("{part} was left out of {}.", count(rounds, "round"));
            findings.push(Finding::new(
                Code::GivenUp,
                message,
                given_up.into_iter().sorted().map(left_out).join("\n"),
                "See the other findings.",
            ));
        }
        if !damaged.is_empty() {
            let rounds = format!("Rounds {} in raw/{}", some_of(damaged, 10), self.id);
            findings.push(Finding::new(
                Code::DamagedRecord,
                "Some records are not whole, and were not read.",
                rounds,
                "`mpimatrix resume` measures them again.",
            ));
        }
        let changed = |name: &str| self.facts.get(name).filter(|values| values.contains(facts::THEN));
        if let Some(values) = changed(facts::NODES) {
            let advice = "Pairs still share their nodes, but the averages mix them. Set `slurm.nodelist` to prevent this.";
            findings.push(Finding::new(
                Code::NodesChanged,
                "The rounds did not all run on the same nodes.",
                values,
                advice,
            ));
        }
        if let Some(values) = [facts::MPI_VERSION, facts::MPI_LIBRARY, "OS"].into_iter().find_map(changed) {
            let message = "The software changed between rounds, so the averages mix two stacks.";
            findings.push(Finding::new(Code::ChangedMidway, message, values, "Run the campaign again."));
        }
        let jobs = rounds.iter().unique_by(|round| &round.allocation).collect_vec();
        let is_stale = |round: &&&Round| {
            round.booted.is_some_and(|booted| booted < manifest.provenance.created.as_second())
                || jobs.iter().filter(|other| other.job.boot == round.job.boot).count() > 1
        };
        if let Some(round) = jobs.iter().find(is_stale).filter(|_| manifest.matrix.slurm.reboot) {
            findings.push(Finding::new(
                Code::NotRebooted,
                "A reboot was asked for, but the node was not rebooted for this job.",
                format!(
                    "Job {} found {} with the earlier boot id {}.",
                    round.allocation, round.job.host, round.job.boot
                ),
                "Slurm reboots nodes only for an admin, and only if it has a RebootProgram.",
            ));
        }
        findings
    }

    /// Keeps findings in order of weight, and each only once: per code, or per message where that names a place.
    pub fn add(&mut self, finding: Finding) {
        let names_a_place = finding.weight == Weight::Symptom || finding.is(Code::SizesLeftOut);
        let alike = self.findings.iter().filter(|known| known.code == finding.code).collect_vec();
        if alike.is_empty()
            || (names_a_place
                && alike.len() < 6
                && alike.iter().all(|known| known.message != finding.message))
        {
            self.findings
                .insert(self.findings.partition_point(|known| known.weight <= finding.weight), finding);
        }
    }

    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.is(code))
    }

    pub fn family(&self) -> Option<Family> {
        self.facts.get(facts::MPI_VERSION).and_then(Family::of).or(Family::of(self.axes.mpi()))
    }

    /// A series that may be judged: an invalid cell has none.
    pub fn usable(&self, benchmark: &str) -> Option<&Series> {
        self.usable_series().iter().find(|series| series.benchmark == benchmark)
    }

    pub fn usable_series(&self) -> &[Series] {
        if self.status == Status::Invalid { &[] } else { &self.series }
    }

    /// Whether it lost a launch that bears on a benchmark. Spawning has launches of its own.
    pub fn lost_launches(&self, benchmark: &str) -> bool {
        let only_spawn = self
            .findings
            .iter()
            .filter(|finding| finding.weight <= Weight::Symptom)
            .all(|f| f.is(Code::SpawnFailed));
        self.failed_launches > 0 && (benchmark == Benchmark::Spawn.word() || !only_spawn)
    }

    pub fn is_broken(&self) -> bool {
        self.status <= Status::Partial
    }
}

fn series(benchmark: Benchmark, rounds: &[Round]) -> Option<Series> {
    let mut series = Series::new(benchmark.word(), benchmark.unit());
    for round in rounds {
        let has_values =
            |launch: &&Launch| launch.values.iter().any(|((measured, _), _)| *measured == benchmark);
        let Some(launch) = round.launches.iter().find(has_values) else { continue };
        let values = launch.values.iter().filter(|((measured, _), _)| *measured == benchmark);
        let row = Row {
            round: round.number,
            allocation: Some(round.allocation.clone()),
            company: launch.company.clone(),
            started: Some(launch.started),
            values: Vec::new(),
        };
        series.resolution = launch.resolution;
        series.push(row, values.map(|((_, size), value)| (*size, *value)));
    }
    (!series.rows.is_empty()).then_some(series)
}

fn left_out(launches: &[&Launch]) -> Vec<Finding> {
    let skipped = launches.iter().flat_map(|launch| &launch.skipped).unique();
    let by_reason = skipped
        .map(|((benchmark, size), reason)| ((*benchmark, reason), Bytes(size.unwrap_or(0))))
        .into_group_map();
    // That an empty or a two-byte message cannot be summed is no news.
    let notable = by_reason.into_iter().filter(|(_, sizes)| sizes.iter().any(|size| size.0 > 3)).sorted();
    let finding = |((benchmark, reason), sizes): ((Benchmark, &String), Vec<Bytes>)| {
        let message = format!("{benchmark} left out {}.", some_of(&sizes, 12));
        Finding::new(
            Code::SizesLeftOut,
            message,
            format!("For each, {reason}."),
            "Change `sizes` or `memory_per_rank` if you need them.",
        )
    };
    notable.map(finding).collect()
}
