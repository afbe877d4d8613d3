//! Cases that the lab cannot stage. The end-to-end tests cause the others for real.

use super::identity::{Label, contradictions};
use super::*;
use crate::config::tests::expand;
use crate::ingest::{Evidence, Launch, Place};
use crate::model::{Axes, Family};
use crate::workload::Reading;

fn axes(grid: &str) -> Axes {
    expand(&format!("mpi: {{a: {{}}}}\nimages: {{x: x}}\nmatrix: {{target: container, {grid}}}"))
        .unwrap()
        .cells
        .remove(0)
        .axes
}

fn place(host: &str, userns: &str) -> Place {
    Place { host: host.into(), userns: userns.into(), uid_map: "1000 1000 1".into(), ..Place::default() }
}

fn codes(grid: &str, ranks: &[(&str, &str)]) -> Vec<String> {
    let ranks =
        ranks.iter().map(|(host, userns)| Place { markers: "/.singularity.d".into(), ..place(host, userns) });
    let launch = Launch {
        evidence: Evidence { ranks: ranks.collect(), ..Evidence::default() },
        reading: Reading { finished: true, ..Reading::default() },
        ..Launch::default()
    };
    let label = Label { axes: &axes(grid), environment: &Default::default(), host_library: None };
    contradictions(&label, &place("n1", "job"), &launch).into_iter().map(|finding| finding.code).collect()
}

#[test]
fn a_job_in_a_user_namespace_is_the_reference_for_the_mode() {
    let (unchanged, separate, shared) = ([("n1", "job"); 2], [("n1", "a"), ("n1", "b")], [("n1", "a"); 2]);
    for (mode, fitting) in [("suid", unchanged), ("userns", separate), ("sharens", shared)] {
        for ranks in [unchanged, separate, shared] {
            let expected = if ranks == fitting { vec![] } else { vec!["wrong-mode"] };
            assert_eq!(codes(&format!("mode: {mode}"), &ranks), expected, "{mode} with {ranks:?}");
        }
    }
    assert!(codes("mode: suid, nodes: 2", &[("n1", "job"), ("n2", "its own number")]).is_empty());
}

#[test]
fn signatures_match_under_any_prefix_and_harmless_lines_match_nothing() {
    let known = KnownFailures::built_in();
    let found =
        |text: &str, failed| known.recognise(&[text], &axes("mode: userns"), Some(Family::OpenMpi), failed);
    for prefix in ["", " 80: ", "[1,1]<stderr>:", "[0] "] {
        let findings = found(&format!("{prefix}[n1:21] Read -1, expected 6144, errno = 1"), false);
        assert_eq!(
            (findings[0].code.as_str(), findings[0].evidence.as_str()),
            ("userns-shared-memory", "[n1:21] Read -1, expected 6144, errno = 1")
        );
        assert!(findings[0].advice.contains("no-cma"));
    }
    let harmless = "INFO:    fuse2fs not found, will not be able to mount EXT3 filesystems\n\
                    srun: Job 9 step creation temporarily disabled, retrying\nRead -1, expected 6144, errno = 38";
    assert!(found(harmless, true).is_empty());
}

#[test]
fn the_cause_is_shown_before_its_consequences() {
    let log = "INFO: fuse2fs not found\nsrun: error: n1: task 0: Aborted\nhello\nfoo.c:12 Fatal: no queue\nfoo.c:13 Fatal: no queue";
    assert_eq!(telling_lines(&[log], 5), "foo.c:12 Fatal: no queue\nsrun: error: n1: task 0: Aborted");
}
