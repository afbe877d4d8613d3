//! A campaign that is made of others. It keeps a copy of each, and reads that as the campaign that it was.

use super::{Campaign, Manifest};
use crate::model::{Axes, Axis, Pair, Percent, along, twins_along};
use itertools::Itertools;
use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Merged {
    /// The standard deviation between campaigns that comparisons across members allow for.
    pub drift: Percent,
    /// None of them is itself merged.
    pub members: Vec<Member>,
    /// For each cell: its member, and its place among that member's cells.
    pub origins: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// That of its folder.
    pub name: String,
    /// Its values on the axes that tell the members apart.
    pub labels: Axes,
    pub manifest: Manifest,
}

impl Member {
    /// Where the member of that name lies within the merged campaign.
    pub fn place(name: &str) -> String {
        format!("raw/merged/{name}")
    }
}

impl Merged {
    /// The merged campaign has its members' cells in their order.
    pub fn new(members: Vec<Member>, drift: Percent) -> Self {
        let of_member = |(place, member): (usize, &Member)| {
            (0..member.manifest.cells.len()).map(move |cell| (place, cell))
        };
        let origins = members.iter().enumerate().flat_map(of_member).collect();
        Self { drift, members, origins }
    }

    pub fn axes(&self) -> Vec<Axis> {
        self.members.iter().flat_map(|member| member.labels.names()).unique().collect()
    }

    /// The comparisons that each member made by itself.
    pub(super) fn inner_pairs(&self) -> Vec<Pair> {
        let places: HashMap<_, _> = self.origins.iter().copied().zip(0..).collect();
        let mut pairs = Vec::new();
        for (member, Member { manifest, .. }) in self.members.iter().enumerate() {
            pairs.extend(manifest.pairs().into_iter().filter_map(|pair| {
                let [cell, baseline] = [pair.cell, pair.baseline].map(|side| places.get(&(member, side)));
                Some(Pair { cell: *cell?, baseline: *baseline?, ..pair })
            }));
        }
        pairs
    }
}

impl Manifest {
    /// The campaigns in which its cells were measured: itself, unless it is merged.
    pub fn runs(&self) -> Vec<&Self> {
        let Some(merged) = &self.merged else { return vec![self] };
        merged
            .origins
            .iter()
            .map(|origin| origin.0)
            .dedup()
            .map(|member| &merged.members[member].manifest)
            .collect()
    }

    /// The campaign in which a cell was measured, and its place there.
    pub fn origin(&self, cell: usize) -> (&Self, usize) {
        let Some(merged) = &self.merged else { return (self, cell) };
        let (member, place) = merged.origins[cell];
        (&merged.members[member].manifest, place)
    }

    pub fn pairs_along(&self, axis: Axis, value: &str) -> Vec<Pair> {
        let parts_members = self.merged.as_ref().is_some_and(|merged| merged.axes().contains(&axis));
        if parts_members { twins_along(axis, value, &self.cells) } else { along(axis, value, &self.cells) }
    }
}

impl Campaign {
    /// Each with its labels. A campaign that is not merged is its own only member, and has none.
    pub fn members(&self) -> Vec<(Axes, Self)> {
        let at = |folder: PathBuf, manifest: &Manifest| Self { folder, manifest: manifest.clone() };
        let Some(merged) = &self.manifest.merged else {
            return vec![(Axes::default(), at(self.folder.clone(), &self.manifest))];
        };
        let open = |member: &Member| {
            (member.labels.clone(), at(self.folder.join(Member::place(&member.name)), &member.manifest))
        };
        merged.members.iter().map(open).collect()
    }
}
