//! Axes, cells and filters on them.

use super::words::{BuiltinRuntime, Mode, Model, Suite, Target};
use crate::text::slug;
use crate::words;
use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeMap;
use std::str::FromStr;

words!(Axis {
    Mpi = "mpi",
    Target = "target",
    Image = "image",
    Mode = "mode",
    Runtime = "runtime",
    Model = "model",
    Variant = "variant",
    Suite = "suite",
    Nodes = "nodes",
    RanksPerNode = "ranks_per_node",
    /// Only on imported tables that state their own rank count.
    Ranks = "ranks",
});

impl Axis {
    pub fn is_container_only(self) -> bool {
        matches!(self, Self::Image | Self::Mode | Self::Runtime | Self::Model)
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Nodes | Self::RanksPerNode | Self::Ranks)
    }

    /// The value that ids and labels leave out.
    pub fn unspoken(self) -> Option<&'static str> {
        match self {
            Self::Runtime => Some("apptainer"),
            Self::Model => Some("contained"),
            Self::Variant => Some("default"),
            Self::Suite => Some("builtin"),
            _ => None,
        }
    }

    /// A value's one spelling. The error reads "cause; remedy".
    pub fn canonical(self, text: &str) -> Result<String, String> {
        match self {
            Self::Target => text.parse::<Target>().map(|word| word.to_string()),
            Self::Mode => text.parse::<Mode>().map(|word| word.to_string()),
            Self::Model => text.parse::<Model>().map(|word| word.to_string()),
            Self::Suite => text.parse::<Suite>().map(|word| word.to_string()),
            Self::Runtime if text.parse::<BuiltinRuntime>().is_ok() => Ok(text.to_lowercase()),
            Self::Variant if text.eq_ignore_ascii_case("default") => Ok(text.to_lowercase()),
            _ if self.is_number() => match text.parse::<u32>() {
                Ok(number @ 1..=1_000_000) => Ok(number.to_string()),
                _ => Err(format!(
                    "`{text}` is not a usable value for {self}; write a whole number from 1 to 1000000"
                )),
            },
            _ if text.trim().is_empty() || text.contains(char::is_control) => Err(format!(
                "the {self} name {text:?} is empty or holds a control character; give it a one-line name"
            )),
            _ => Ok(text.into()),
        }
    }

    /// A value as a label that can stand without its axis.
    pub fn label(self, value: &str) -> String {
        let plural = if value == "1" { "" } else { "s" };
        match self {
            Self::Nodes => format!("{value} node{plural}"),
            Self::RanksPerNode => format!("{value} rank{plural}/node"),
            Self::Ranks => format!("{value} rank{plural}"),
            _ => value.into(),
        }
    }
}

/// `AXIS=VALUE` on the command line.
#[derive(Clone, Debug)]
pub struct Setting(pub Axis, pub String);

impl FromStr for Setting {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (axis, value) = text.split_once('=').ok_or("write AXIS=VALUE, as in target=host")?;
        let axis: Axis = axis.parse()?;
        Ok(Self(axis, axis.canonical(value)?))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Axes(pub BTreeMap<Axis, String>);

impl Axes {
    pub fn get(&self, axis: Axis) -> Option<&str> {
        self.0.get(&axis).map(String::as_str)
    }

    pub fn parsed<T: FromStr>(&self, axis: Axis) -> Option<T> {
        self.get(axis)?.parse().ok()
    }

    pub fn set(&mut self, axis: Axis, value: impl ToString) {
        self.0.insert(axis, value.to_string());
    }

    pub fn keeping(&self, wanted: impl Fn(Axis) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(axis, _)| wanted(**axis))
                .map(|(axis, value)| (*axis, value.clone()))
                .collect(),
        )
    }

    pub fn mpi(&self) -> &str {
        self.get(Axis::Mpi).unwrap_or_default()
    }

    pub fn in_container(&self) -> bool {
        self.get(Axis::Target) == Some(Target::Container.word())
    }

    pub fn mode(&self) -> Option<Mode> {
        self.parsed(Axis::Mode)
    }

    pub fn binds_host_mpi(&self) -> bool {
        self.get(Axis::Model) == Some(Model::Bind.word())
    }

    pub fn suite(&self) -> Suite {
        self.parsed(Axis::Suite).unwrap_or(Suite::Builtin)
    }

    pub fn nodes(&self) -> u64 {
        self.parsed(Axis::Nodes).unwrap_or(1)
    }

    pub fn ranks_per_node(&self) -> u64 {
        self.parsed(Axis::RanksPerNode).unwrap_or(1)
    }

    /// Unknown only for imported cells.
    pub fn stated_ranks(&self) -> Option<u64> {
        let product = || Some(self.parsed::<u64>(Axis::Nodes)? * self.parsed::<u64>(Axis::RanksPerNode)?);
        self.parsed(Axis::Ranks).or_else(product)
    }

    pub fn ranks(&self) -> u64 {
        self.nodes() * self.ranks_per_node()
    }

    /// Leaves out default values, so that an axis added later changes no id.
    pub fn id(&self) -> String {
        let named = self.0.iter().filter(|(axis, value)| !axis.is_number() && axis.unspoken() != Some(value));
        let layout = match (self.get(Axis::Nodes), self.get(Axis::RanksPerNode)) {
            (Some(nodes), Some(per_node)) => Some(format!("{nodes}x{per_node}")),
            (Some(nodes), None) => Some(format!("{nodes}nodes")),
            (None, per_node) => per_node.map(|per_node| format!("{per_node}pernode")),
        };
        let ranks = self.get(Axis::Ranks).map(|ranks| format!("{ranks}ranks"));
        named.map(|(_, value)| slug(value)).chain(layout).chain(ranks).join("_")
    }

    /// The values of `shown` axes in words. "container" goes without saying beside an image or a mode.
    pub fn label(&self, shown: &[Axis]) -> String {
        let implies_container =
            shown.iter().any(|axis| axis.is_container_only() && self.get(*axis).is_some());
        let said = shown.iter().filter(|axis| !(**axis == Axis::Target && implies_container));
        said.filter_map(|axis| Some(axis.label(self.get(*axis)?))).join(", ")
    }
}

/// The axes that take more than one value among `cells`.
pub fn varying<'a>(cells: impl Iterator<Item = &'a Axes> + Clone) -> Vec<Axis> {
    let varies = |axis: &Axis| {
        // Lacking an axis is a difference too, except where `target` already tells it.
        let values = cells.clone().map(|axes| axes.get(*axis));
        !values.filter(|value| value.is_some() || !axis.is_container_only()).all_equal()
    };
    Axis::ALL.iter().copied().filter(varies).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored<T> {
    Number(u64),
    Text(T),
}

impl Serialize for Axes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(axis, value)| match value.parse() {
            Ok(number) if axis.is_number() => (axis, Stored::Number(number)),
            _ => (axis, Stored::Text(value)),
        }))
    }
}

impl<'de> Deserialize<'de> for Axes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = BTreeMap::<Axis, Stored<String>>::deserialize(deserializer)?;
        let text = |(axis, value)| match value {
            Stored::Number(number) => (axis, number.to_string()),
            Stored::Text(text) => (axis, text),
        };
        Ok(Self(stored.into_iter().map(text).collect()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub id: String,
    pub axes: Axes,
}

/// Matches the cells that have one of the listed values on every named axis.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter(pub IndexMap<Axis, Vec<String>>);

impl Filter {
    pub fn matches(&self, axes: &Axes) -> bool {
        self.0.iter().all(|(axis, values)| axes.0.get(axis).is_some_and(|value| values.contains(value)))
    }

    pub fn of(settings: &[Setting]) -> Self {
        let mut filter = Self::default();
        for Setting(axis, value) in settings {
            filter.0.entry(*axis).or_default().push(value.clone());
        }
        filter
    }
}
