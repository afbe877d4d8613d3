//! Holds the code to the layers of docs/architecture.md.

use regex::Regex;
use std::path::{Path, PathBuf};

/// Lowest first. A module imports only from earlier rows, so none knows its neighbours and no cycle can form.
const LAYERS: &[&[&str]] = &[
    &["protocol", "text"],
    &["error", "shell"],
    &["files", "process", "words"],
    &["model"],
    &["stats"],
    &["site", "store", "workload"],
    &["config"],
    &["build", "ingest", "plan", "script"],
    &["diagnose"],
    &["judge"],
    &["present", "run"],
    &["cli"],
];
const SITE_PIECES: [&str; 4] = ["launcher", "runtime", "scheduler", "stack"];

fn source_files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| source_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|ending| *ending == "rs").map(|_| path.into())),
    }
}

/// Each source file's path without its ending, and its code without tests, which may use any layer.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for file in source_files(&root) {
        let name = file.strip_prefix(&root).unwrap().with_extension("").display().to_string();
        let text = std::fs::read_to_string(&file).unwrap();
        if !name.contains("tests") && !["lib", "main", "layers"].contains(&&*name) {
            sources.push((name, text.split("#[cfg(test)]\nmod tests {").next().unwrap().into()));
        }
    }
    sources
}

/// The names that follow `prefix::`, alone or in braces.
fn imports<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let paths = Regex::new(&format!(r"\b(?:{prefix})::(?:(\w+)|\{{([^;]*)\}};)")).unwrap();
    let lists = paths.captures_iter(code).map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    lists.flat_map(|list| list.split(',')).filter_map(|path| path.trim().split("::").next()).collect()
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

#[test]
fn every_module_imports_only_from_lower_layers() {
    let mut breaches = Vec::new();
    for (file, code) in sources() {
        let module = file.split('/').next().unwrap();
        let own_layer = layer_of(module).unwrap_or_else(|| panic!("{module} has no layer"));
        let is_breach =
            |used: &&str| *used != module && layer_of(used).is_some_and(|layer| layer >= own_layer);
        breaches.extend(
            imports("crate", &code).into_iter().filter(is_breach).map(|used| format!("{file}: {used}")),
        );
    }
    assert_eq!(breaches, [""; 0]);
}

#[test]
fn the_pieces_of_a_site_know_nothing_of_each_other() {
    for (file, code) in sources().iter().filter(|(file, _)| file.starts_with("site/")) {
        let piece = file.split('/').nth(1).unwrap();
        for used in imports("super|site", code) {
            assert!(used == piece || !SITE_PIECES.contains(&used), "{file} uses {used}");
        }
    }
}

#[test]
fn imports_are_found_in_either_form() {
    assert_eq!(
        imports("crate", "use crate::{files, run::drive};\ncrate::cli::main()"),
        ["files", "run", "cli"]
    );
}
