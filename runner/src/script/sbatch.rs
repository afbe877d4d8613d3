//! The #SBATCH lines of a job script.

use crate::campaign::{Manifest, Scheduler};
use crate::matrix::Matrix;
use crate::plan::Job;
use crate::text::{digest, slug};
use itertools::Itertools;

/// Unique to this job in this folder, so that the queue can be searched for it whoever submitted it.
pub fn job_name(manifest: &Manifest, job: &Job) -> String {
    let tag = digest(format!("{} {}", manifest.provenance.created, manifest.folder));
    format!("{}-{}-{}", slug(&manifest.matrix.name), &tag[..8], job.name)
}

/// sbatch splits its lines at spaces and ends them at `#`, unless they are in double quotes.
fn directive(name: &str, value: &str) -> String {
    let is_plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=.,:/@%".contains(c));
    if is_plain { format!("--{name}={value}") } else { format!("--{name}=\"{value}\"") }
}

pub fn directives(manifest: &Manifest, job: &Job) -> String {
    if manifest.scheduler == Scheduler::Local {
        return String::new();
    }
    let slurm = &manifest.matrix.slurm;
    let per_node =
        job.cells.iter().map(|&cell| manifest.cells[cell].axes.ranks_per_node()).max().unwrap_or(1);
    let mut lines = vec![
        directive("job-name", &job_name(manifest, job)),
        directive("nodes", &job.nodes.to_string()),
        directive("ntasks-per-node", &per_node.to_string()),
        directive("time", &job.time_limit.to_string()),
        directive("output", &format!("{}/logs/{}-%j.log", manifest.folder.replace('%', "%%"), job.name)),
        directive("open-mode", "append"),
    ];
    if slurm.exclusive != Some(false) {
        lines.push("--exclusive".into());
        // Slurm refuses two requests for memory.
        if !slurm
            .options
            .iter()
            .any(|option| option.starts_with("--mem") && !option.starts_with("--mem-bind"))
        {
            lines.push("--mem=0".into());
        }
    }
    lines.extend(slurm.named_options().map(|(name, value)| directive(name, value)));
    let hosts = Matrix::expand_hosts(slurm.nodelist.as_slice()).unwrap_or_default();
    if !hosts.is_empty() {
        lines.push(directive("nodelist", &hosts.iter().take(job.nodes as usize).join(",")));
    }
    if slurm.reboot {
        lines.push("--reboot".into());
    }
    lines.extend(slurm.options.iter().map(|option| {
        let long = option.strip_prefix("--").and_then(|rest| rest.split_once(['=', ' ']));
        long.map_or_else(|| option.clone(), |(name, value)| directive(name, value))
    }));
    lines.iter().map(|line| format!("#SBATCH {line}\n")).join("")
}
