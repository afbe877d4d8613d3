//! `tune`: brief trials find the ways of running an image that work here, and one campaign ranks them.

mod allocation;
mod choices;
mod contents;
pub mod findings;
mod ground;
mod matrix;
mod outcome;
mod search;
mod standings;
mod way;

use super::drive;
use crate::config::{self, Document};
use crate::diagnose::{self, CellResult, Software};
use crate::error::{Error, Result};
use crate::judge::RESULT_FORMAT;
use crate::model::{Family, Filter, Kernel, Scheduler, Seconds, SizeRange, Slurm, TimeLimit, Transport};
use crate::script::by_hand;
use crate::store::{Build, Campaign, Lock};
use crate::text::count;
use crate::{files, note, plan};
use allocation::Allocation;
use findings::{Standing, Tried, Tuned};
use ground::Ground;
use itertools::Itertools;
use outcome::Outcome;
use search::Search;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use way::Way;

/// So many can take turns with each other.
const MOST_MEASURED: usize = 12;
const LEAST_MEASURED_IN_CONTAINERS: usize = 6;

pub struct Request {
    pub image: String,
    pub folder: PathBuf,
    pub runtime: Option<String>,
    pub mpi: Option<Family>,
    pub scheduler: Option<Scheduler>,
    pub in_allocation: bool,
    pub slurm: Slurm,
    pub time: TimeLimit,
    pub ranks_per_node: u64,
    pub benchmarks: Vec<Kernel>,
    pub sizes: Vec<SizeRange>,
    pub repeats: u32,
    pub stall: Seconds,
}

struct Tuning<'a> {
    request: &'a Request,
    ground: &'a Ground,
    scheduler: Scheduler,
    /// The campaign in which each way last ran.
    homes: HashMap<Way, PathBuf>,
    on_fabric: Option<Software>,
}

/// Returns the last campaign too.
pub fn tune(request: &Request) -> Result<(Tuned, Campaign)> {
    if request.folder.is_file() || !files::names_in(&request.folder)?.is_empty() {
        return Err(Error::input(
            format!("{} is taken, and is never overwritten", request.folder.display()),
            "name another folder with -o",
        ));
    }
    let scheduler = drive::choose_scheduler(request.scheduler, request.in_allocation)?;
    let ground = ground::survey(request, scheduler)?;
    let mut tuning = Tuning { request, ground: &ground, scheduler, homes: HashMap::new(), on_fabric: None };
    let first_ways = ground.choices.first_ways();
    if first_ways.is_empty() {
        let message = format!(
            "there is no MPI to try, on the host or in the image. {}",
            ground.choices.not_tried.join("; ")
        );
        return Err(Error::run(message, "make the host's MPI or its module available"));
    }
    // A mistake in the options is better found before the wait for nodes.
    tuning.expand(&request.folder.join("matrix.yaml"), tuning.full_matrix(&first_ways, None))?;
    let nodes = ground.frame.layouts.len() as u64;
    let enter = || Allocation::enter(&ground.frame.slurm, nodes, request.ranks_per_node, request.time);
    let _held = (scheduler == Scheduler::Slurm && !request.in_allocation).then(enter).transpose()?;
    let (tried, last_trial) = tuning.search(first_ways)?;
    tuning.conclude(tried, last_trial)
}

impl Tuning<'_> {
    fn expand(&self, file: &Path, text: String) -> Result<config::Expanded> {
        config::interpret(&Document::parse(file, text)?)
    }

    fn full_matrix(&self, ways: &[Way], baseline: Option<&Way>) -> String {
        let Request { benchmarks, sizes, repeats, stall, .. } = self.request;
        let baseline = baseline
            .map_or("baselines: {}".into(), |way| format!("baseline_cell: {}", matrix::filter(&way.axes())));
        let (benchmarks, sizes) = (benchmarks.iter().join(", "), sizes.iter().join(", "));
        let (stall, timeout) = (Seconds(3.0 * stall.0), Seconds(30.0 * stall.0));
        let settings = format!(
            "name: tuned\n{baseline}\nbenchmarks: [{benchmarks}]\nsizes: [{sizes}]\nrepeats: {repeats}\nstall: {stall}\ntimeout: {timeout}\n"
        );
        self.ground.frame.matrix(&self.ground.choices, ways, &settings)
    }

    fn trial_matrix(&self, ways: &[Way]) -> String {
        let (benchmark, stall) = (self.request.benchmarks[0], self.request.stall);
        // The second size is large enough for every single-copy path, and for the transport to show.
        let settings = format!(
            "name: trial\nbaselines: {{}}\nbenchmarks: {benchmark}\nsizes: [8, 1MiB]\nrepeats: 1\ninterleave: launches\nstall: {stall}\ntimeout: {}\n",
            Seconds(6.0 * stall.0)
        );
        self.ground.frame.matrix(&self.ground.choices, ways, &settings)
    }

    /// Runs the ways of a matrix in a campaign of their own.
    fn run(
        &mut self,
        ways: &[Way],
        text: String,
        file: &Path,
        folder: &Path,
    ) -> Result<(Campaign, Vec<CellResult>)> {
        files::write(file, &text)?;
        let mut manifest = drive::plan(self.expand(file, text)?, self.scheduler)?;
        if manifest.matrix.repeats.max == 1 {
            plan::as_one_round(&mut manifest);
        }
        let campaign = drive::create(folder, manifest)?;
        let _lock = Lock::take(&campaign.folder)?;
        if !drive::complete(&campaign, self.scheduler == Scheduler::Slurm)? {
            return Err(Error::run(
                "the launches ended early, so nothing is ranked",
                "see the reason above; --time gives it longer",
            ));
        }
        self.homes.extend(ways.iter().map(|way| (way.clone(), folder.into())));
        let cells = diagnose::cells(&campaign)?;
        let used_fabric = cells.iter().find(|cell| cell.transport.between_nodes == Some(Transport::Fabric));
        self.on_fabric = self.on_fabric.take().or(used_fabric.map(|cell| cell.transport.software.clone()));
        Ok((campaign, cells))
    }

    fn outcomes(&self, ways: &[Way], cells: &[CellResult]) -> Vec<(Way, Outcome)> {
        let judge = |way: &Way| {
            (way.clone(), outcome::judge(&standings::cells_of(way, cells), self.on_fabric.as_ref()))
        };
        ways.iter().map(judge).collect()
    }

    fn search(&mut self, mut ways: Vec<Way>) -> Result<(Vec<(Way, Outcome)>, Campaign)> {
        let (mut search, mut number) = (Search::new(&self.ground.choices), 0);
        loop {
            number += 1;
            note!("Trial {number}: {}", count(ways.len(), "way"));
            let folder = self.request.folder.join(format!("trials/{number}"));
            let (trial, cells) =
                self.run(&ways, self.trial_matrix(&ways), &folder.with_extension("yaml"), &folder)?;
            ways = search.learn(self.outcomes(&ways, &cells));
            if ways.is_empty() {
                return Ok((search.tried, trial));
            }
        }
    }

    fn conclude(
        &mut self,
        mut tried: Vec<(Way, Outcome)>,
        last_trial: Campaign,
    ) -> Result<(Tuned, Campaign)> {
        let (folder, ways) = (&self.request.folder, survivors(&tried));
        let (file, mut cells, mut campaign) = (folder.join("matrix.yaml"), Vec::new(), last_trial);
        if ways.iter().any(|way| way.model.is_some()) {
            note!("Measuring {}", count(ways.len(), "way"));
            (campaign, cells) =
                self.run(&ways, self.full_matrix(&ways, ways.first()), &file, &folder.join("campaign"))?;
            tried.retain(|(way, _)| !ways.contains(way));
            tried.extend(self.outcomes(&ways, &cells));
        } else {
            files::write(
                &file,
                self.full_matrix(&tried.iter().map(|(way, _)| way.clone()).collect_vec(), None),
            )?;
        }
        let standings::Standings { baseline, ranked, is_settled, doubt } =
            standings::rank(&tried, &cells, campaign.manifest.matrix.margin, &self.homes);
        if let Some(baseline) = &baseline {
            campaign.manifest.matrix.baseline_cell = Some(Filter::of(baseline.axes()));
            campaign.save()?;
            files::write(&file, self.full_matrix(&ways, Some(baseline)))?;
        }
        let winner = ranked.iter().find(|way| way.standing == Standing::Winner && way.way.model.is_some());
        let script = winner.map(|winner| self.write_script(&campaign, winner)).transpose()?;
        let (choices, (ways, hosts)) =
            (&self.ground.choices, ranked.into_iter().partition(|way| way.way.model.is_some()));
        let tuned = Tuned {
            format: RESULT_FORMAT,
            image: self.ground.frame.image.clone(),
            contents: choices.contents.clone(),
            baseline: baseline.map(|way| way.to_string()),
            ways,
            hosts,
            not_tried: choices.not_tried.clone(),
            is_settled: is_settled && doubt.is_none(),
            doubt,
            changes_needed: if script.is_some() {
                Vec::new()
            } else {
                search::changes_needed(choices, &tried)
            },
            script,
            matrix: file,
            campaign: campaign.folder.clone(),
        };
        files::write_json(&folder.join("tune.json"), &tuned)?;
        Ok((tuned, campaign))
    }

    fn write_script(&self, campaign: &Campaign, winner: &Tried) -> Result<PathBuf> {
        let manifest = &campaign.manifest;
        let cell = manifest
            .cells
            .iter()
            .rposition(|cell| winner.way.owns(&cell.axes))
            .expect("the winner was measured");
        let mut heading = format!("The way that `mpimatrix tune` found best here: {}.", winner.way);
        if manifest.cells[cell].axes.binds_host_mpi() {
            heading += &format!(
                "\nYour program must be built for {}, with no rpath to another MPI.",
                winner.way.mpi
            );
        }
        let text =
            by_hand::job_script(manifest, &Build::read(campaign)?, cell, &self.ground.pmix_folders, &heading);
        let file = self.request.folder.join(if self.scheduler == Scheduler::Slurm {
            "run.sbatch"
        } else {
            "run.sh"
        });
        files::write_program(&file, text).map(|()| file)
    }
}

/// The hosts first. Where there are too many, each MPI and model keeps its simplest ways.
fn survivors(tried: &[(Way, Outcome)]) -> Vec<Way> {
    let working = tried.iter().filter(|(way, outcome)| outcome.works(way)).map(|(way, _)| way.clone());
    let (hosts, contained): (Vec<_>, Vec<_>) =
        working.sorted_by_key(Way::intricacy).partition(|way| way.model.is_none());
    let simpler_kin = |(place, way): &(usize, &Way)| {
        contained[..*place].iter().filter(|other| (&other.mpi, other.model) == (&way.mpi, way.model)).count()
    };
    let room = MOST_MEASURED.saturating_sub(hosts.len()).max(LEAST_MEASURED_IN_CONTAINERS);
    let kept = contained.iter().enumerate().sorted_by_key(simpler_kin).take(room).map(|(_, way)| way.clone());
    hosts.iter().cloned().chain(kept).collect()
}
