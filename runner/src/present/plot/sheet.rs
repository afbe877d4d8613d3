//! Lays panels, a title and a legend out on one sheet. The legend has rows of its own, so it covers no data.

use super::canvas::{Canvas, UNITS, text_width};
use super::chart::{Area, cross, line_width, write};
use super::curves::extent;
use super::{Chart, Curve, Scale, style};
use crate::model::Preset;
use crate::text::shorten;
use itertools::Itertools;
use plotters::prelude::IntoDrawingArea;
use plotters::style::text_anchor::HPos;

pub const FONT: &str = "DejaVu Sans";

pub struct Sheet {
    pub preset: Preset,
    pub title: String,
    /// Says what the lines and bands are.
    pub caption: String,
    pub x: Scale,
    pub x_title: String,
    pub y_title: [&'static str; 2],
    pub panels: Vec<(String, Vec<Curve>)>,
}

pub struct Paper {
    pub width: f64,
    /// A slide's; the others grow with their panels.
    height: Option<f64>,
    font: f64,
    /// `pt` for print, `px` for screens.
    pub unit: &'static str,
}

pub fn paper(preset: Preset) -> Paper {
    match preset {
        Preset::Column => Paper { width: 241.0, height: None, font: 7.0, unit: "pt" },
        Preset::Page => Paper { width: 504.0, height: None, font: 7.5, unit: "pt" },
        Preset::Blog => Paper { width: 900.0, height: None, font: 13.0, unit: "px" },
        Preset::Slide => Paper { width: 1280.0, height: Some(720.0), font: 18.0, unit: "px" },
    }
}

/// Breaks text into lines of at most `width`: at commas if that will do, otherwise at spaces.
fn wrap(text: &str, width: f64, font: f64) -> Vec<String> {
    let fit = |word: &str| {
        let lengths = (1..=word.chars().count()).rev();
        lengths
            .map(|length| shorten(word, length))
            .find(|short| text_width(short, font) <= width)
            .unwrap_or_default()
    };
    let join = |line: String, word: String| match format!("{line} {word}") {
        joined if text_width(&joined, font) <= width => Ok(joined),
        _ => Err((line, word)),
    };
    let clauses = text.split_inclusive(", ").map(str::trim);
    let is_list = clauses.clone().all(|clause| text_width(clause, font) <= width);
    let pieces = if is_list { clauses.collect_vec() } else { text.split_whitespace().collect() };
    pieces.into_iter().map(fit).coalesce(join).collect()
}

/// A legend entry's slot (none for the sign of a dead launch), lines of text and place.
struct Key {
    slot: Option<usize>,
    lines: Vec<String>,
    at: (f64, f64),
}

impl Sheet {
    fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.panels.iter().flat_map(|panel| &panel.1)
    }

    fn columns(&self) -> usize {
        match (self.preset, self.panels.len()) {
            (Preset::Column, ..=3) => 1,
            (Preset::Column, _) | (_, 4) => 2,
            (Preset::Slide, 7..) => 4,
            (_, panels) => panels.min(3),
        }
    }

    /// The entries, flowed into rows from `top`, and where they end.
    fn legend(&self, width: f64, font: f64, top: f64) -> (Vec<Key>, f64) {
        let named = self
            .curves()
            .filter(|curve| !curve.label.is_empty())
            .map(|curve| (Some(curve.slot), curve.label.as_str()));
        let stop = self.curves().any(|curve| !curve.stops.is_empty()).then_some((None, "launch died here"));
        let (mut keys, mut x, mut y, mut bottom) = (Vec::new(), 0.5 * font, top, top);
        for (slot, label) in named.sorted().dedup().chain(stop) {
            let lines = wrap(label, width - 4.0 * font, font);
            let length = 2.6 * font + lines.iter().map(|line| text_width(line, font)).fold(0.0, f64::max);
            if x + length > width {
                (x, y) = (0.5 * font, bottom);
            }
            bottom = bottom.max(y + 1.45 * font * lines.len() as f64);
            keys.push(Key { slot, lines, at: (x, y + 0.7 * font) });
            x += length + font;
        }
        (keys, bottom)
    }

    pub fn svg(&self) -> String {
        let paper = paper(self.preset);
        let (width, font, columns) = (paper.width * UNITS, paper.font * UNITS, self.columns());
        let rows = self.panels.len().div_ceil(columns);
        let (title, caption) =
            (wrap(&self.title, width - font, 1.2 * font), wrap(&self.caption, width - font, 0.85 * font));
        let (keys, panels_top) = self.legend(width, font, 0.4 * font + 1.6 * font * title.len() as f64);
        // The first column is wider by its axis title, and the last row taller by its own.
        let (y_title_width, x_title_height) =
            (2.5 * font, if self.x_title.is_empty() { 0.0 } else { 1.3 * font });
        let panel_width = (width - y_title_width) / columns as f64;
        let headings = self.panels.iter().map(|panel| wrap(&panel.0, panel_width - font, font)).collect_vec();
        let heading_height = font * (0.5 + 1.25 * headings.iter().map(Vec::len).max().unwrap_or(0) as f64);
        let fixed = panels_top + x_title_height + 1.1 * font * caption.len() as f64 + 0.4 * font;
        let natural =
            (panel_width * if columns == 1 { 0.58 } else { 0.76 }).max(11.0 * font) + heading_height;
        let row_height = paper.height.map_or(natural, |height| {
            ((height * UNITS - fixed) / rows as f64).max(7.0 * font + heading_height)
        });
        let height = ((fixed + row_height * rows as f64) / UNITS).round();

        let canvas = Canvas::new(paper.width, height, paper.font);
        let area = canvas.clone().into_drawing_area();
        canvas.raw("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>");
        canvas.raw(&style::marker_definitions(
            self.curves().map(|curve| curve.slot % style::SLOTS).sorted().dedup(),
        ));
        write_lines(&area, &title, 1.2 * font, (0.5 * font, 1.1 * font), HPos::Left);
        write_lines(
            &area,
            &caption,
            0.85 * font,
            (0.5 * font, panels_top + row_height * rows as f64 + x_title_height + 0.6 * font),
            HPos::Left,
        );
        keys.iter().for_each(|key| draw_key(&canvas, &area, key));
        let y = Scale::values(extent(self.curves()));
        for (index, ((_, curves), heading)) in self.panels.iter().zip(&headings).enumerate() {
            let (is_first, is_last) = (index % columns == 0, index + columns >= self.panels.len());
            let (x_title, y_title) = (
                if is_last { self.x_title.as_str() } else { "" },
                if is_first { self.y_title } else { [""; 2] },
            );
            let chart = Chart::new(self.x.clone(), y.clone(), x_title, y_title, curves);
            let (right, top) = (
                y_title_width + panel_width * (index % columns + 1) as f64,
                panels_top + row_height * (index / columns) as f64,
            );
            let left = if is_first { 0.0 } else { right - panel_width };
            let size =
                (right - left, row_height - heading_height + if is_last { x_title_height } else { 0.0 });
            write_lines(&area, heading, font, (right - panel_width / 2.0, top + 1.2 * font), HPos::Center);
            let place = area
                .clone()
                .shrink((left as i32, (top + heading_height) as i32), (size.0 as i32, size.1 as i32));
            chart.draw(
                &canvas,
                &place,
                chart.label_width(row_height - heading_height - 2.5 * font, font),
                false,
            );
        }
        let (unit, width) = (paper.unit, paper.width);
        let frame = format!(
            "xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}{unit}\" height=\"{height}{unit}\" color=\"#000\" font-family=\"{FONT}, Verdana, sans-serif\" "
        );
        canvas.finish(&frame, &format!("{}. {}", self.title, self.caption)) + "\n"
    }
}

fn write_lines(area: &Area, lines: &[String], font: f64, (x, y): (f64, f64), anchor: HPos) {
    lines
        .iter()
        .enumerate()
        .for_each(|(number, line)| write(area, line, font, (x, y + 1.25 * font * number as f64), anchor));
}

fn draw_key(canvas: &Canvas, area: &Area, key: &Key) {
    let (font, (x, y)) = (canvas.font_size(), key.at);
    let (middle, width) = (x + font, line_width(font));
    canvas.raw(&match key.slot {
        None => cross((middle as i32, y as i32), font, "currentColor"),
        Some(slot) => format!(
            "<path d=\"M{x:.0},{y:.0}H{middle:.0}h{font:.0}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{width}\" marker-mid=\"url(#m{})\"/>",
            style::css_colour(slot),
            slot % style::SLOTS,
        ),
    });
    write_lines(area, &key.lines, font, (x + 2.4 * font, y), HPos::Left);
}
