//! The kernels that mpimatrix builds, all in one launch.

use super::{Output, Part, Places, Reading, Suite, Workload, seconds_moving};
use crate::model::{Code, Fact, Finding, Kernel, Measurement, Position, Setup, budget, is_plausible};
use crate::protocol::{self, Kind, Record, records};
use crate::shell::Command;
use crate::text::slug;
use itertools::Itertools;

pub const SUITE: Suite = Suite {
    name: "builtin",
    title: "mpimatrix's own kernels, which follow the definitions of the OSU Micro-Benchmarks",
    has_one_offs: true,
    has_gpu_buffers: false,
    has_any_size: true,
    workload: |setup, kernels| Box::new(BuiltIn { setup, kernels }),
};

/// Each turn begins with untimed iterations.
const COST_OF_TURNS: f64 = 1.3;

struct BuiltIn<'a> {
    setup: &'a Setup<'a>,
    kernels: Vec<Kernel>,
}

impl BuiltIn<'_> {
    fn kernel_in_image(&self) -> Option<&String> {
        self.setup.image.as_ref()?.kernel.as_ref()
    }

    /// The kernels of each launch. Spawning changes the job and often ends it, so it has a launch to itself.
    fn launches(&self, in_company: bool) -> Vec<Vec<Kernel>> {
        let is_apart = |kernel: &Kernel| *kernel == Kernel::Spawn || (in_company && !kernel.repeats());
        let (apart, together): (Vec<_>, Vec<_>) = self.kernels.iter().copied().partition(is_apart);
        let launches = [together].into_iter().chain(apart.into_iter().map(|kernel| vec![kernel]));
        launches.filter(|kernels| !kernels.is_empty()).collect()
    }

    fn words(&self, places: &Places) -> Command {
        let matrix = self.setup.matrix;
        let program = match self.kernel_in_image() {
            Some(kernel) => Command::new("--run").arg(kernel),
            None => {
                Command::new("--run").code(format!("{}/{}/kernel", places.bin, slug(&self.setup.stack_name)))
            }
        };
        program
            .args(["--ranks", &self.setup.axes.ranks().to_string(), "--sizes"])
            .code(r#""$sizes""#)
            .args(["--seconds-per-size", &matrix.time_per_size.0.to_string()])
            .args(["--memory-per-rank", &matrix.memory_per_rank.0.to_string(), "--benchmarks"])
            .code(r#""$part" "$@""#)
    }
}

impl Workload for BuiltIn<'_> {
    fn parts(&self, places: &Places, in_company: bool) -> Vec<Part> {
        let part = |kernels: Vec<Kernel>| {
            let name = kernels.iter().join(",");
            let call = Command::new("run_kernel").arg(&name);
            Part {
                call,
                name: None,
                words: self.words(places),
                in_turns: (in_company && kernels[0].repeats()).then_some(name),
            }
        };
        self.launches(in_company).into_iter().map(part).collect()
    }

    fn owns(&self, part: &str) -> bool {
        part.split(',').all(|name| name.parse::<Kernel>().is_ok())
    }

    fn read(&self, _: &str, output: &Output) -> Reading {
        let (mut reading, mut ready) = (Reading::default(), None);
        for record in records(output.text) {
            match record.kind {
                Kind::Ready => ready = record.number::<i64>("at"),
                Kind::Finished if record.get("benchmark") == Some(Kernel::Startup.word()) => {
                    let micros = ready.map(|ready| ready.saturating_sub(output.clock_start));
                    reading.values.extend(measurement(
                        record,
                        micros.filter(|micros| *micros > 0).map(|micros| micros as f64),
                    ));
                }
                _ => absorb(&mut reading, record),
            }
        }
        reading
    }

    fn effort(&self, in_company: bool) -> (usize, f64) {
        let sizes = self.setup.matrix.message_sizes();
        let per_size = self.setup.matrix.time_per_size.0 * if in_company { COST_OF_TURNS } else { 1.0 };
        let sweep: f64 = sizes.iter().map(|&size| budget::seconds_for(size, per_size)).sum();
        let seconds = |&kernel: &Kernel| match kernel {
            Kernel::Spawn => 1.5,
            Kernel::Barrier | Kernel::Startup => per_size,
            _ => sweep + 2.0 * seconds_moving(kernel, self.setup),
        };
        (self.launches(in_company).len(), self.kernels.iter().map(seconds).sum())
    }

    fn least_seconds(&self) -> f64 {
        let (sizes, per_size) = (self.setup.matrix.message_sizes(), self.setup.matrix.time_per_size.0);
        let one_size = |size| budget::seconds_for(size, per_size) + budget::longest_warm_up(size, per_size);
        let seconds = |kernel: &Kernel| {
            if kernel.metric().has_sizes { sizes.iter().copied().map(one_size).sum() } else { one_size(0) }
        };
        self.kernels.iter().filter(|kernel| kernel.repeats()).map(seconds).sum()
    }

    fn settings(&self) -> Vec<(Fact, String)> {
        let matrix = self.setup.matrix;
        vec![
            (Fact::BenchmarkKernel, self.kernel_in_image().cloned().unwrap_or_default()),
            (Fact::Setting("sizes"), matrix.sizes.iter().join(", ")),
            (Fact::Setting("time_per_size"), matrix.time_per_size.to_string()),
            (Fact::Setting("memory_per_rank"), matrix.memory_per_rank.to_string()),
        ]
    }

    fn needs_kernel(&self) -> bool {
        self.kernel_in_image().is_none()
    }
}

fn position(record: Record) -> Option<Position> {
    Some((record.number::<Kernel>("benchmark")?.word(), record.number("size")))
}

fn measurement(record: Record, value: Option<f64>) -> Option<Measurement> {
    let (benchmark, size) = position(record)?;
    Some(Measurement { benchmark, size, value: value.filter(|value| is_plausible(*value))?, resolution: 0.0 })
}

fn absorb(reading: &mut Reading, record: Record) {
    let sent = || ["within", "between"].map(|key| record.number(key).unwrap_or(0.0));
    match record.kind {
        Kind::Protocol if record.number("version") > Some(protocol::VERSION) => {
            reading.findings.push(Finding::new(
                Code::NewerProtocol,
                "The kernel is from a newer mpimatrix, and its lines may mean something else.",
                format!(
                    "It speaks version {}, and this one reads up to {}.",
                    record.text("version"),
                    protocol::VERSION
                ),
                "Install the newer mpimatrix, or remove the MPI's or image's `kernel`.",
            ))
        }
        Kind::Begin | Kind::Size => reading.position = position(record),
        Kind::Result => {
            reading.values.extend(measurement(record, record.number("value")));
            reading.sent.iter_mut().zip(sent()).for_each(|(total, bytes)| *total += bytes);
        }
        Kind::Skipped => {
            reading.skipped.extend(position(record).map(|position| (position, record.text("reason"))))
        }
        Kind::Corrupt => reading.corrupt.extend(position(record)),
        Kind::Refused => reading.refusal = Some(record.text("reason")),
        // In company the counters were read around these bytes alone.
        Kind::Counted => reading.sent = sent(),
        Kind::Unfit => reading.unfit = Some(record.text("reason")),
        Kind::End => reading.finished = true,
        _ => {}
    }
}
