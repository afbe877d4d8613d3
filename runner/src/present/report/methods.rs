//! A methods paragraph that an author can paste, from what really ran.

use crate::diagnose::CellResult;
use crate::judge::Summary;
use crate::model::{Average, Axis, Bytes, Code, Fact, Interleave, Scheduler, Status};
use crate::present::plot::figure::describe;
use crate::store::Manifest;
use crate::text::{count, some_of};
use crate::workload::suite_named;
use itertools::Itertools;

pub fn methods(manifest: &Manifest, summary: &Summary, average: Average) -> String {
    let measured = summary.cells.iter().filter(|cell| !cell.usable_series().is_empty()).collect_vec();
    let rounds = measured.iter().flat_map(|cell| &cell.series).map(|series| series.rows.len());
    let Some((fewest, most)) = rounds.minmax().into_option() else { return "Nothing was measured.".into() };
    let rounds = [fewest, most].iter().dedup().join(" to ");
    let mut text = vec![subject(manifest, summary, &measured)];
    text.extend(software(manifest, &measured));
    if manifest.jobs.is_empty() {
        let paired = if summary.comparisons.iter().any(|comparison| comparison.paired) {
            ""
        } else {
            " and are unpaired"
        };
        text.push(format!(
            "The runs ({rounds} for each configuration) were imported{paired}; how they ran was not verified."
        ));
    } else {
        text.push(launching(manifest, &measured, &rounds));
        text.extend(interleaving(summary));
        if !manifest.imports.is_empty() {
            text.push("Some configurations were imported from earlier output, and neither ran in these rounds nor were verified.".into());
        }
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
    text.extend((!summary.comparisons.is_empty()).then(|| statistics(manifest, summary)));
    text.join(" ")
}

fn subject(manifest: &Manifest, summary: &Summary, measured: &[&CellResult]) -> String {
    let sizes = measured.iter().flat_map(|cell| &cell.series).flat_map(|series| &series.sizes).flatten();
    let messages = sizes.minmax().into_option().map(|(least, most)| {
        format!(" for messages of {}", [Bytes(*least), Bytes(*most)].iter().dedup().join(" to "))
    });
    // An application's metrics have a dot in their names.
    let with_kernels =
        measured.iter().filter(|cell| cell.series.iter().any(|series| !series.benchmark.contains('.')));
    let suites = with_kernels.filter_map(|cell| Some(suite_named(cell.axes.get(Axis::Suite)?)?.title));
    let suites = suites.unique().join(", and ");
    format!(
        "We {} {}{} in {} with mpimatrix {}{}{suites}.",
        if manifest.jobs.is_empty() { "analysed" } else { "measured" },
        some_of(&summary.benchmarks(), 12),
        messages.unwrap_or_default(),
        count(measured.len(), "configuration"),
        manifest.provenance.mpimatrix,
        if suites.is_empty() { "" } else { ", using " },
    )
}

fn software(manifest: &Manifest, measured: &[&CellResult]) -> Vec<String> {
    let commands =
        manifest.matrix.applications.keys().map(|name| {
            (Fact::OfApplication(name.clone(), "command"), format!("The application {name} ran as"))
        });
    let stack = [
        (Fact::MpiVersion, "The MPI libraries reported"),
        (Fact::Os, "The operating systems were"),
        (Fact::Runtime, "Containers ran under"),
        (Fact::GpuDriver, "The GPU driver was"),
    ];
    let sentence = |(fact, lead): (Fact, String)| {
        let values = measured.iter().flat_map(|cell| cell.facts.values(&fact)).unique().collect_vec();
        (!values.is_empty()).then(|| format!("{lead} {}.", some_of(&values, 8)))
    };
    commands.chain(stack.map(|(fact, lead)| (fact, lead.into()))).filter_map(sentence).collect()
}

fn launching(manifest: &Manifest, measured: &[&CellResult], rounds: &str) -> String {
    let any_has = |code| measured.iter().any(|cell| cell.has(code));
    let launchers = manifest
        .launched()
        .into_iter()
        .map(|cell| manifest.setup(cell).launcher)
        .sorted()
        .dedup()
        .join(" or ");
    let allocation = match manifest.scheduler {
        Scheduler::Local => "",
        Scheduler::Slurm if manifest.pairs().iter().all(|pair| manifest.can_share_a_job(pair)) => {
            ", compared configurations sharing an allocation,"
        }
        Scheduler::Slurm => {
            ", compared configurations sharing an allocation unless they asked for different nodes,"
        }
    };
    let binding = match manifest.matrix.binding.as_str() {
        binding if binding == "none" || any_has(Code::Unbound) => "Ranks were not all bound to CPUs".into(),
        binding => format!("Ranks were bound to {binding}"),
    };
    let threads =
        measured.iter().filter_map(|cell| cell.axes.count(Axis::Threads)).sorted().dedup().join(" or ");
    let threads =
        if threads.is_empty() { threads } else { format!(", with OMP_NUM_THREADS set to {threads}") };
    let crowded = if any_has(Code::Oversubscribed) { ", and some shared CPUs" } else { "" };
    format!(
        "Each was launched by {launchers}{allocation} in {rounds} rounds of shuffled order (seed {}). {binding}{threads}{crowded}.",
        manifest.seed
    )
}

fn statistics(manifest: &Manifest, summary: &Summary) -> String {
    let looks = manifest.looks().count();
    let stopping = if looks > 1 { format!(" and over {looks} interim analyses") } else { String::new() };
    format!(
        "Times were compared on a log scale by Yuen's test on 20% trimmed means, paired by round where possible. A configuration is called \
         slower or faster when it differs by more than {margin} at some size or band of sizes, significantly at 5% after a weighted Bonferroni \
         correction over all tests{stopping}, with variances moderated by empirical Bayes and single sizes also tested against their \
         launch's level. It is called equivalent when each band's 90% interval lies within {margin} and no size's estimate lies outside it.",
        margin = summary.margin,
    )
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
