//! The fixed words of the matrix file.

/// An enum that reads and prints as the given words.
#[macro_export]
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.word())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> std::result::Result<Self, String> {
                let found = Self::ALL.iter().find(|known| $crate::matrix::same_word(known.word(), text));
                found.copied().ok_or_else(|| {
                    let remedy = $crate::error::choose_from(text, Self::ALL.iter().map(|known| known.word()));
                    format!("unknown {} `{text}`; {remedy}", stringify!($name).to_lowercase())
                })
            }
        }
    };
}

words!(Target { Host = "host", Container = "container" });
words!(Mode { Suid = "suid", Userns = "userns", Sharens = "sharens" });
words!(Model { Contained = "contained", Bind = "bind" });
words!(Suite { Builtin = "builtin", Osu = "osu", Imb = "imb" });
words!(Interleave { Turns = "turns", Launches = "launches" });
words!(Order { Sequence = "sequence", Parallel = "parallel" });
words!(Average { Trimmed = "trimmed", Mean = "mean", Median = "median" });
words!(Preset { Column = "column", Page = "page", Blog = "blog", Slide = "slide" });
words!(Format { Svg = "svg", Pdf = "pdf", Png = "png" });
words!(Abscissa { Size = "size", Ranks = "ranks" });
words!(Transport { SharedMemory = "shared-memory", Tcp = "tcp", Fabric = "fabric", Unknown = "unknown" });
words!(BuiltinRuntime { Apptainer = "apptainer", Singularity = "singularity", Charliecloud = "charliecloud" });
words!(Benchmark {
    Bw = "bw",
    Bibw = "bibw",
    Latency = "latency",
    Msgrate = "msgrate",
    Alltoall = "alltoall",
    Allreduce = "allreduce",
    Bcast = "bcast",
    Allgather = "allgather",
    Barrier = "barrier",
    Startup = "startup",
    Spawn = "spawn",
});
words!(Unit { Microseconds = "us", MegabytesPerSecond = "MB/s", MessagesPerSecond = "msg/s" });

impl Unit {
    pub fn is_rate(self) -> bool {
        self != Self::Microseconds
    }
}

impl Benchmark {
    pub fn unit(self) -> Unit {
        match self {
            Self::Bw | Self::Bibw => Unit::MegabytesPerSecond,
            Self::Msgrate => Unit::MessagesPerSecond,
            _ => Unit::Microseconds,
        }
    }

    /// What happens once in a launch cannot be cut into turns.
    pub fn takes_turns(self) -> bool {
        !matches!(self, Self::Startup | Self::Spawn)
    }

    pub fn has_sizes(self) -> bool {
        !matches!(self, Self::Barrier | Self::Startup | Self::Spawn)
    }
}

impl BuiltinRuntime {
    pub fn modes(self) -> &'static [Mode] {
        match self {
            Self::Apptainer => Mode::ALL,
            Self::Singularity => &[Mode::Suid, Mode::Userns],
            Self::Charliecloud => &[Mode::Userns, Mode::Sharens],
        }
    }

    pub fn program(self) -> &'static str {
        if self == Self::Charliecloud { "ch-run" } else { self.word() }
    }
}
