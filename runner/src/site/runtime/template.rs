//! A runtime that the matrix describes with a `command`.

use super::{BINDS, Piece, Request};
use crate::shell::{Command, quote};
use itertools::Itertools;

pub(super) fn piece(request: &Request) -> Piece {
    let template = &request.setup.runtime;
    let mut words = template.command.clone().unwrap_or_default().0;
    if let Some(program) = words.first_mut() {
        program.clone_from(&request.program);
    }
    Piece { before: vec![Command::new("spell_mounts").args(&template.bind.0)], words: fill(request, &words) }
}

pub(super) fn launcher_words(request: &Request) -> Command {
    fill(request, &request.setup.runtime.launcher_args.0)
}

fn fill(request: &Request, words: &[String]) -> Command {
    let mut command = Command::default();
    for word in words {
        command = match word.as_str() {
            "{binds}" => command.code(BINDS),
            "{args}" => command.args(&request.setup.variant.runtime_args.0),
            "{env}" => command.args(variables(request)),
            _ => command
                .code(word.split("{mounts}").map(|text| literal(request, text)).join(r#""$mount_list""#)),
        };
    }
    command
}

fn variables(request: &Request) -> Vec<String> {
    let each = request.setup.environment.iter().cartesian_product(&request.setup.runtime.env.0);
    each.map(|((name, value), word)| word.replace("{name}", name).replace("{value}", value)).collect()
}

fn literal(request: &Request, text: &str) -> String {
    let names = request.setup.environment.keys().map(String::as_str).chain(["MPIMATRIX_LAUNCH"]).join(",");
    let filled = text.replace("{env_names}", &names).replace("{image}", request.image);
    if text.is_empty() { String::new() } else { quote(&filled).into_owned() }
}
