//! What shows only over all of a cell's rounds.

use crate::ingest::Round;
use crate::model::{Code, Fact, Facts, Finding};
use crate::store::Manifest;
use crate::text::{count, some_of};
use itertools::Itertools;

pub fn findings(
    manifest: &Manifest,
    cell_id: &str,
    facts: &Facts,
    rounds: &[Round],
    damaged: &[u32],
) -> Vec<Finding> {
    let found = [
        given_up(rounds),
        damaged_records(cell_id, damaged),
        nodes_changed(facts),
        software_changed(facts),
        not_rebooted(manifest, rounds).filter(|_| manifest.matrix.slurm.reboot),
    ];
    found.into_iter().flatten().collect()
}

fn given_up(rounds: &[Round]) -> Option<Finding> {
    let rounds_without = rounds.iter().flat_map(|round| &round.given_up).counts();
    let left_out = |(part, rounds)| format!("{part} was left out of {}.", count(rounds, "round"));
    let evidence = rounds_without.into_iter().sorted().map(left_out).join("\n");
    let message = "A launch failed the same way three rounds running, and was not tried again.";
    (!evidence.is_empty()).then(|| Finding::new(Code::GivenUp, message, evidence, "See the other findings."))
}

fn damaged_records(cell_id: &str, rounds: &[u32]) -> Option<Finding> {
    (!rounds.is_empty()).then(|| {
        Finding::new(
            Code::DamagedRecord,
            "Some records are not whole, and were not read.",
            format!("Rounds {} in raw/{cell_id}", some_of(rounds, 10)),
            "`mpimatrix resume` measures them again.",
        )
    })
}

fn values_if_changed(facts: &Facts, fact: &Fact) -> Option<String> {
    facts.text(fact).filter(|_| facts.values(fact).len() > 1)
}

fn nodes_changed(facts: &Facts) -> Option<Finding> {
    Some(Finding::new(
        Code::NodesChanged,
        "The rounds did not all run on the same nodes.",
        values_if_changed(facts, &Fact::Nodes)?,
        "Pairs still share their nodes, but the averages mix them. Set `slurm.nodelist` to prevent this.",
    ))
}

fn software_changed(facts: &Facts) -> Option<Finding> {
    let software = [Fact::MpiVersion, Fact::MpiLibrary, Fact::Os, Fact::GpuDriver];
    Some(Finding::new(
        Code::ChangedMidway,
        "The software changed between rounds, so the averages mix two stacks.",
        software.iter().find_map(|fact| values_if_changed(facts, fact))?,
        "Run the campaign again.",
    ))
}

fn not_rebooted(manifest: &Manifest, rounds: &[Round]) -> Option<Finding> {
    let jobs = rounds.iter().unique_by(|round| &round.allocation).collect_vec();
    let stale = jobs.iter().find(|round| {
        round.booted.is_some_and(|booted| booted < manifest.provenance.created.as_second())
            || jobs.iter().filter(|other| other.job.boot == round.job.boot).count() > 1
    })?;
    Some(Finding::new(
        Code::NotRebooted,
        "A reboot was asked for, but the node was not rebooted for this job.",
        format!(
            "Job {} found {} with the earlier boot id {}.",
            stale.allocation, stale.job.host, stale.job.boot
        ),
        "Slurm reboots nodes only for an admin, and only if it has a RebootProgram.",
    ))
}
