//! A series' look: Okabe and Ito's colours for colour-blind readers, and markers for greyscale.

use super::canvas::paint;
use plotters::style::RGBColor;

pub const INK: RGBColor = RGBColor(0, 0, 0);
const COLOURS: [RGBColor; 7] = [
    INK,
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
];
/// Outlines around the origin, and whether each is filled. Eight of them against seven colours
/// gives 56 distinct pairs.
const MARKERS: [(&str, bool); 8] = [
    ("M-4,0A4,4 0 1 0 4,0A4,4 0 1 0 -4,0", true),
    ("M-4,-4H4V4H-4Z", false),
    ("M0,-5L4.5,3.5H-4.5Z", true),
    ("M0,-5.5L5.5,0L0,5.5L-5.5,0Z", false),
    ("M0,5L4.5,-3.5H-4.5Z", true),
    ("M-4.5,0A4.5,4.5 0 1 0 4.5,0A4.5,4.5 0 1 0 -4.5,0", false),
    ("M-3.5,-3.5H3.5V3.5H-3.5Z", true),
    ("M-6,0H6M0,-6V6", false),
];
pub const SLOTS: usize = COLOURS.len() * MARKERS.len();

pub fn colour(slot: usize) -> RGBColor {
    COLOURS[slot % COLOURS.len()]
}

pub fn css_colour(slot: usize) -> String {
    let RGBColor(red, green, blue) = colour(slot);
    paint((red, green, blue))
}

pub fn marker(slot: usize) -> String {
    let ((outline, is_filled), colour) = (MARKERS[slot % MARKERS.len()], css_colour(slot));
    format!(
        "<path d=\"{outline}\" fill=\"{}\" stroke=\"{colour}\" stroke-width=\"1.8\"/>",
        if is_filled { &colour } else { "none" }
    )
}

/// The attribute that puts a slot's marker on every point of a line.
pub fn marked(slot: usize) -> String {
    ["start", "mid", "end"].map(|place| format!(" marker-{place}=\"url(#m{})\"", slot % SLOTS)).concat()
}

pub fn marker_definitions(slots: impl IntoIterator<Item = usize>) -> String {
    let define = |slot: usize| {
        let frame = "viewBox=\"-7 -7 14 14\" markerWidth=\"4.6\" markerHeight=\"4.6\" overflow=\"visible\"";
        format!("<marker id=\"m{}\" {frame}>{}</marker>", slot % SLOTS, marker(slot))
    };
    format!("<defs>{}</defs>", slots.into_iter().map(define).collect::<String>())
}

/// A legend's sample of a series, for HTML.
pub fn swatch(slot: usize) -> String {
    format!(
        "<svg viewBox=\"-14 -7 28 14\" aria-hidden=\"true\"><path d=\"M-14,0H14\" stroke=\"{}\" stroke-width=\"2\"/>{}</svg>",
        css_colour(slot),
        marker(slot)
    )
}
