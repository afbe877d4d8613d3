//! Tells a cell that is broken from one that only does not fit beside other worlds.

use super::finding::{Code, Finding};
use super::known::telling_lines;
use crate::ingest::{Apart, Death, Launch, Round};
use crate::text::count;
use itertools::Itertools;

/// The attempts that failed although the launch alone then worked.
fn failed_only_in_company(rounds: &[Round]) -> impl Iterator<Item = (&Round, &Launch)> {
    let works_alone = |round: &&Round| round.launches.first().is_some_and(|launch| launch.death.is_none());
    rounds.iter().filter(works_alone).filter_map(|round| Some((round, round.attempt.as_ref()?)))
}

/// The failures in company that count as the cell's own. It has taken turns in other rounds, so the worlds
/// do fit. Memory is shared, so running out of it is never one world's fault.
pub fn own_failures(rounds: &[Round]) -> Vec<(&Round, &Launch)> {
    let fits = rounds.iter().flat_map(|round| &round.launches).any(|launch| launch.company.is_some());
    let is_own = |attempt: &Launch| {
        fits && attempt.unfit.is_none()
            && !attempt.failed_with_others
            && attempt.death != Some(Death::OutOfMemory)
    };
    failed_only_in_company(rounds).filter(|(_, attempt)| is_own(attempt)).collect()
}

fn obstacle(attempt: &Launch) -> String {
    let lines = telling_lines(&[&attempt.errors, &attempt.output], 3);
    let how = match (&attempt.unfit, attempt.death, attempt.position) {
        (Some(reason), ..) => return format!("It declined: {reason}."),
        (_, Some(Death::OutOfMemory), _) => "ran out of memory",
        (_, _, None) => "did not start",
        (_, Some(Death::Crash), _) => "died",
        _ => "hung",
    };
    format!("Beside other worlds it {how}, and alone it worked.\n{lines}").trim_end().into()
}

/// The caveat for a working cell that was meant to take turns, and in some rounds could not.
pub fn fallback(rounds: &[Round]) -> Option<Finding> {
    let own = own_failures(rounds).iter().map(|(round, _)| round.number).collect_vec();
    let misfits =
        failed_only_in_company(rounds).filter(|(round, _)| !own.contains(&round.number)).collect_vec();
    let kept_apart = |reason| rounds.iter().filter(|round| round.apart == Some(reason)).count();
    let cause = match misfits.first() {
        Some((_, attempt)) => obstacle(attempt),
        None if kept_apart(Apart::NoOverlap) > 0 => {
            "Slurm would not start a second step beside the first.".into()
        }
        None => return None,
    };
    let alone = misfits.len() + kept_apart(Apart::Misfit) + kept_apart(Apart::NoOverlap);
    let finding = Finding::new(
        Code::NoTurns,
        "It could not take turns with the cells that it is compared with, and was launched alone.",
        format!("In {alone} of {}. {cause}", count(rounds.len(), "round")),
        "Its comparisons hold, but need more rounds. `interleave: launches` saves the attempts.",
    );
    Some(Finding { log: misfits.first().map(|(_, attempt)| attempt.log.clone()), ..finding })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dead(death: Death) -> Launch {
        Launch { death: Some(death), ..Launch::default() }
    }

    fn after(attempt: Launch, alone: Launch) -> Round {
        Round { number: 1, attempt: Some(attempt), launches: vec![alone], ..Round::default() }
    }

    /// How many failures in company are the cell's own, and whether it gets the caveat.
    fn judged(first: Round, has_taken_turns: bool) -> (usize, bool) {
        let launch = Launch { company: has_taken_turns.then(String::new), ..Launch::default() };
        let rounds = [first, Round { number: 2, launches: vec![launch], ..Round::default() }];
        (own_failures(&rounds).len(), fallback(&rounds).is_some())
    }

    #[test]
    fn a_death_in_company_is_the_cells_own_only_if_it_fits_there_otherwise() {
        assert_eq!(judged(after(dead(Death::Crash), Launch::default()), true), (1, false));
        assert_eq!(judged(after(dead(Death::Crash), Launch::default()), false), (0, true));
    }

    #[test]
    fn what_the_company_may_have_caused_is_a_caveat() {
        let together = Launch { failed_with_others: true, ..dead(Death::Stall) };
        let declined = Launch { unfit: Some("no room".into()), ..dead(Death::Crash) };
        for attempt in [dead(Death::OutOfMemory), together, declined] {
            assert_eq!(judged(after(attempt, Launch::default()), true), (0, true));
        }
    }

    #[test]
    fn a_cell_that_fails_alone_too_is_judged_by_that_launch() {
        assert_eq!(judged(after(dead(Death::Crash), dead(Death::Crash)), true), (0, false));
    }
}
