//! A methods paragraph that an author can paste, from what really ran.

use crate::analysis::Summary;
use crate::campaign::{Manifest, Scheduler};
use crate::diagnose::{Code, Status, facts};
use crate::matrix::{Average, Bytes, Interleave, Suite};
use crate::plot::figure::describe;
use crate::text::{count, some_of};
use itertools::Itertools;

pub fn methods(manifest: &Manifest, summary: &Summary, average: Average) -> String {
    let measured = summary.cells.iter().filter(|cell| !cell.usable_series().is_empty()).collect_vec();
    let Some((fewest, most)) =
        measured.iter().flat_map(|cell| &cell.series).map(|series| series.rows.len()).minmax().into_option()
    else {
        return "Nothing was measured.".into();
    };
    let seen = |fact: &str| {
        measured
            .iter()
            .filter_map(|cell| cell.facts.get(fact))
            .flat_map(|value| value.split(facts::THEN))
            .unique()
            .collect_vec()
    };
    let sizes = measured
        .iter()
        .flat_map(|cell| &cell.series)
        .flat_map(|series| &series.sizes)
        .flatten()
        .minmax()
        .into_option();
    let suite = |suite| match suite {
        Suite::Builtin => "its built-in kernels, which follow the definitions of the OSU Micro-Benchmarks",
        Suite::Osu => "the OSU Micro-Benchmarks",
        Suite::Imb => "the Intel MPI Benchmarks",
    };
    let mut text = vec![format!(
        "We {} {}{} in {} with mpimatrix {}, using {}.",
        if manifest.jobs.is_empty() { "analysed" } else { "measured" },
        some_of(&summary.benchmarks(), 12),
        sizes
            .map(|(least, most)| format!(
                " for messages of {}",
                [Bytes(*least), Bytes(*most)].iter().dedup().join(" to ")
            ))
            .unwrap_or_default(),
        count(measured.len(), "configuration"),
        manifest.provenance.mpimatrix,
        measured.iter().map(|cell| cell.axes.suite()).unique().map(suite).join(", and "),
    )];
    for (fact, lead) in [
        (facts::MPI_VERSION, "The MPI libraries reported"),
        ("OS", "The operating systems were"),
        ("runtime", "Containers ran under"),
    ] {
        text.extend(
            Some(seen(fact))
                .filter(|values| !values.is_empty())
                .map(|values| format!("{lead} {}.", some_of(&values, 8))),
        );
    }
    let rounds = [fewest, most].iter().dedup().join(" to ");
    if manifest.jobs.is_empty() {
        text.push(format!("The runs ({rounds} for each configuration) were imported and are unpaired; how they ran was not verified."));
    } else {
        let launcher = if manifest.scheduler == Scheduler::Slurm {
            "srun, compared configurations sharing an allocation,"
        } else {
            "mpiexec"
        };
        let is_unbound =
            manifest.matrix.binding == "none" || measured.iter().any(|cell| cell.has(Code::Unbound));
        let binding = if is_unbound {
            "Ranks were not all bound to CPUs".into()
        } else {
            format!("Ranks were bound to {}", manifest.matrix.binding)
        };
        let crowded = if measured.iter().any(|cell| cell.has(Code::Oversubscribed)) {
            ", and some shared CPUs"
        } else {
            ""
        };
        text.push(format!("Each was launched by {launcher} in {rounds} rounds of shuffled order (seed {}). {binding}{crowded}.", manifest.seed));
    }
    text.extend(interleaving(summary).filter(|_| !manifest.jobs.is_empty()));
    if !manifest.jobs.is_empty() && !manifest.imports.is_empty() {
        text.push("Some configurations were imported from earlier output, and neither ran in these rounds nor were verified.".into());
    }
    let left_out =
        summary.cells.iter().filter(|cell| matches!(cell.status, Status::Invalid | Status::Failed)).count();
    if left_out > 0 {
        text.push(format!(
            "We left out {} that failed or did not run as labelled.",
            count(left_out, "configuration")
        ));
    }
    text.push(format!("Plots show the {} over rounds with its 95% interval.", describe(average)));
    if !summary.comparisons.is_empty() {
        let looks = manifest.matrix.repeats.looks().len();
        let stopping = if looks > 1 { format!(" and over {looks} interim analyses") } else { String::new() };
        text.push(format!(
            "Times were compared on a log scale by Yuen's test on 20% trimmed means, paired by round where possible. A configuration is called \
             slower or faster when it differs by more than {margin} at some size or band of sizes, significantly at 5% after a weighted Bonferroni \
             correction over all tests{stopping}, with variances moderated by empirical Bayes and single sizes also tested against their \
             launch's level. It is called equivalent when each band's 90% interval lies within {margin} and no size's estimate lies outside it.",
            margin = summary.margin,
        ));
    }
    text.join(" ")
}

fn interleaving(summary: &Summary) -> Option<String> {
    let (in_turns, apart): (Vec<_>, Vec<_>) =
        summary.comparisons.iter().partition(|comparison| comparison.interleave == Interleave::Turns);
    let turns = "ran as separate MPI worlds that were alive together and took turns on the same cores, 16 times for each message size";
    let always_apart =
        |benchmark: &&String| in_turns.iter().all(|comparison| comparison.benchmark != **benchmark);
    let alone =
        apart.iter().map(|comparison| &comparison.benchmark).filter(always_apart).unique().collect_vec();
    Some(match (in_turns.len(), apart.len()) {
        (0, 0) => return None,
        (0, _) => "Compared configurations were launched one after another.".into(),
        (_, 0) => format!("Compared configurations {turns}."),
        _ if apart.iter().all(|comparison| alone.contains(&&comparison.benchmark)) => {
            format!(
                "Compared configurations {turns}; for {} they were launched one after another.",
                some_of(&alone, 12)
            )
        }
        (together, apart) => format!(
            "In {} the configurations {turns}; in the other {apart} they were launched one after another.",
            count(together, "comparison")
        ),
    })
}
