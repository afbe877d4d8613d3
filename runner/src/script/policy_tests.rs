//! The job script's decisions, on records that are made up.

use super::POLICY;
use crate::shell::Command;

/// What a function prints, if it succeeds. `$records` holds one record for each of `rounds`.
fn decide(rounds: &[&str], call: &str) -> Option<String> {
    let records = tempfile::tempdir().unwrap();
    for (round, line) in (1..).zip(rounds) {
        std::fs::write(records.path().join(format!("{round}.done")), format!("@mpimatrix\t{line}\t;\n"))
            .unwrap();
    }
    let script = format!("{POLICY}\nrecords={}\n{call}", Command::new(&records.path().to_string_lossy()));
    let outcome = crate::process::capture(std::process::Command::new("bash").args(["-c", &script]));
    outcome.succeeded.then_some(outcome.output)
}

const HANG: &str = "failure\tpart=bw\thow=stall 8,";

#[test]
fn a_part_is_given_up_after_failing_the_same_way_three_rounds_running() {
    let is_given_up = |rounds: &[&str], part| {
        decide(rounds, &format!("given_up $records {} {part}", rounds.len() + 1)).is_some()
    };
    assert!(is_given_up(&["done", HANG, HANG, HANG], "bw"));
    assert!(!is_given_up(&[HANG, HANG, HANG], "bibw"));
    for rounds in
        [&[HANG, HANG][..], &[HANG, HANG, "done", HANG], &[HANG, "failure\tpart=bw\thow=exit 8,", HANG]]
    {
        assert!(!is_given_up(rounds, "bw"), "{rounds:?}");
    }
}

#[test]
fn a_cell_stays_apart_while_its_kernels_fail_or_after_two_misfits() {
    let reason = |rounds: &[&str]| {
        decide(rounds, &format!("reason_to_stay_apart $records {} bw,latency", rounds.len() + 1))
    };
    let attempt = "attempt\tpart=bw,latency";
    assert_eq!(reason(&[HANG]).unwrap(), "failing");
    assert_eq!(reason(&["failure\tpart=bw,latency\thow=exit ,"]).unwrap(), "failing");
    assert_eq!(reason(&[attempt, "apart\treason=misfit"]).unwrap(), "misfit");
    for rounds in [&[][..], &[HANG, "done"], &["done", attempt], &["failure\tpart=lammps\thow=exit ,"]] {
        assert_eq!(reason(rounds), None, "{rounds:?}");
    }
}

#[test]
fn only_the_kernels_after_a_dead_one_are_launched_again() {
    let after = |dead| decide(&[], &format!("kernels_after bibw,bw,latency '{dead}'")).unwrap();
    assert_eq!(["bibw", "bw", "latency", ""].map(after), ["bw,latency", "latency", "", ""]);
}

#[test]
fn an_application_that_its_output_judges_is_not_given_up_for_its_status() {
    let counts = |words| decide(&[], &format!("counts_towards_giving_up {words}")).is_some();
    assert_eq!(
        ["'' exit 1", "exit timeout 137", "exit exit 1", "'' exit 0", "exit,timeout timeout 137"].map(counts),
        [true, true, false, false, false]
    );
}

#[test]
fn a_table_is_whole_once_its_last_size_has_a_row() {
    let has_row = |table: &str, size: &str| {
        decide(&[], &format!("has_printed_row <(printf '# Size\\n{table}\\n') '{size}'")).is_some()
    };
    assert!(has_row("8   1.50\\n16   1.60", "16") && has_row(" 0:     16   1000   1.60", "16"));
    assert!(has_row("      1.25", "") && has_row("   1000   0.31   0.31", ""));
    assert!(!has_row("8   16.50", "16") && !has_row("160   1.60", "16") && !has_row("", ""));
}
