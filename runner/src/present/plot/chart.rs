//! One chart: axes, curves with their intervals, and what the report's script reads from them.

use super::canvas::{Canvas, UNITS, text_width};
use super::scale::Scale;
use super::style::{self, INK};
use crate::present::escape;
use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub type Area = DrawingArea<Canvas, Shift>;
type Plot<'a> = ChartContext<'a, Canvas, Cartesian2d<Scale, Scale>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::convert::Infallible>>;

const DIGITS: &[u8; 64] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";

#[derive(Clone, Debug, Default)]
pub struct Mark {
    /// A position on the horizontal scale.
    pub x: f64,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    /// What hovering shows.
    pub text: String,
    /// The single launches behind it.
    pub singles: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub label: String,
    pub slot: usize,
    /// The cell's index, by which the report filters.
    pub cell: Option<usize>,
    pub marks: Vec<Mark>,
    /// The positions at which launches died.
    pub stops: Vec<f64>,
}

pub struct Chart<'a> {
    pub x: Scale,
    pub y: Scale,
    pub x_title: &'a str,
    /// Two lines: the quantity, and which way is better.
    pub y_title: [&'a str; 2],
    pub curves: &'a [Curve],
    /// A log ratio, shaded on both sides of 1.
    pub margin: Option<f64>,
    /// Positions marked by a vertical line.
    pub rules: Vec<f64>,
    /// Positions at which nothing was measured, marked by a cross on the axis.
    pub gaps: Vec<f64>,
    /// Unconnected points, as position and value.
    pub dots: Vec<(f64, f64)>,
}

pub fn write(area: &Area, text: &str, size: f64, at: (f64, f64), anchor: HPos) {
    let style = TextStyle::from(("sans-serif", size)).pos(Pos::new(anchor, VPos::Center));
    let _infallible = area.draw_text(text, &style, (at.0 as i32, at.1 as i32));
}

/// The sign for a launch that died, centred on a point of the canvas.
pub fn cross((x, y): (i32, i32), size: f64, colour: &str) -> String {
    let (arm, width) = ((0.45 * size) as i32, (0.2 * size) as i32);
    let strokes = format!("M{},{}l{full},{full}m0,-{full}l-{full},{full}", x - arm, y - arm, full = 2 * arm);
    format!("<path d=\"{strokes}\" stroke=\"{colour}\" stroke-width=\"{width}\" stroke-linecap=\"round\"/>")
}

pub fn line_width(font_size: f64) -> u32 {
    (font_size / 8.0).round() as u32
}

impl<'a> Chart<'a> {
    pub fn new(x: Scale, y: Scale, x_title: &'a str, y_title: [&'a str; 2], curves: &'a [Curve]) -> Self {
        Self {
            x,
            y,
            x_title,
            y_title,
            curves,
            margin: None,
            rules: Vec::new(),
            gaps: Vec::new(),
            dots: Vec::new(),
        }
    }

    /// An `<svg>` for a report, where charts one above another share their left edge.
    pub fn inline(&self, width: f64, height: f64, description: &str) -> String {
        let canvas = Canvas::new(width, height, 12.0);
        self.draw(&canvas, &canvas.clone().into_drawing_area(), 44.0 * UNITS, true);
        canvas.finish("class=\"chart\" ", description)
    }

    /// The room that the vertical axis' labels need.
    pub fn label_width(&self, height: f64, font_size: f64) -> f64 {
        let fitted = self.y.fitted(height, font_size, false);
        fitted.ticks().iter().map(|tick| text_width(&tick.1, font_size)).fold(0.0, f64::max)
    }

    pub fn draw(&self, canvas: &Canvas, area: &Area, label_width: f64, for_report: bool) {
        self.try_draw(canvas, area, label_width, for_report).expect("the canvas cannot fail");
    }

    fn try_draw(&self, canvas: &Canvas, area: &Area, label_width: f64, for_report: bool) -> Drawn {
        let font = canvas.font_size();
        let (width, height) = (f64::from(area.dim_in_pixel().0), f64::from(area.dim_in_pixel().1));
        let (top, right) = (0.6 * font, 2.1 * font);
        let left = label_width + font * if self.y_title[0].is_empty() { 0.9 } else { 3.4 };
        let bottom = font * if self.x_title.is_empty() { 1.9 } else { 3.2 };
        let (x, y) = (
            self.x.fitted(width - left - right, font, true),
            self.y.fitted(height - top - bottom, font, false),
        );
        let mut builder = ChartBuilder::on(area);
        builder
            .margin_top(top as u32)
            .margin_right(right as u32)
            .y_label_area_size(left as u32)
            .x_label_area_size(bottom as u32);
        let mut plot = builder.build_cartesian_2d(x, y)?;
        let hairline = line_width(font).div_ceil(2);
        plot.configure_mesh()
            .label_style(("sans-serif", font))
            .set_all_tick_mark_size((0.25 * font) as i32)
            .axis_style(INK.mix(0.6).stroke_width(hairline))
            .bold_line_style(INK.mix(0.12).stroke_width(hairline))
            .draw()?;
        write(
            area,
            self.x_title,
            font,
            (left + (width - left - right) / 2.0, height - 0.8 * font),
            HPos::Center,
        );
        for (line, text) in self.y_title.iter().enumerate() {
            // A short panel gets a smaller title rather than a clipped one.
            let size = font.min(font * (height - bottom / 2.0) / text_width(text, font).max(1.0));
            let style = ("sans-serif", size).into_font().transform(FontTransform::Rotate270);
            let at = ((font * (0.7 + 1.2 * line as f64)) as i32, ((height - bottom / 2.0) / 2.0) as i32);
            area.draw_text(text, &TextStyle::from(style).pos(Pos::new(HPos::Center, VPos::Center)), at)?;
        }
        self.draw_guides(canvas, &mut plot, hairline)?;
        self.curves.iter().try_for_each(|curve| draw_curve(canvas, &mut plot, curve, for_report))
    }

    fn draw_guides(&self, canvas: &Canvas, plot: &mut Plot, hairline: u32) -> Drawn {
        let (across, up) = (&self.x.range, &self.y.range);
        if let Some(margin) = self.margin {
            plot.draw_series([Rectangle::new(
                [(across.start, -margin), (across.end, margin)],
                INK.mix(0.1).filled(),
            )])?;
            plot.draw_series([PathElement::new(
                [(across.start, 0.0), (across.end, 0.0)],
                INK.mix(0.6).stroke_width(hairline),
            )])?;
        }
        let rule =
            |x: &f64| PathElement::new([(*x, up.start), (*x, up.end)], INK.mix(0.5).stroke_width(hairline));
        plot.draw_series(self.rules.iter().map(rule))?;
        for &gap in &self.gaps {
            canvas.raw(&cross(
                plot.backend_coord(&(gap, up.start)),
                canvas.font_size(),
                &style::css_colour(4),
            ));
        }
        if !self.dots.is_empty() {
            let dots = self
                .dots
                .iter()
                .map(|(x, value)| plot.backend_coord(&(*x, value.ln())))
                .map(|(x, y)| format!("M{x},{y}h0"))
                .join("");
            canvas.raw(&format!("<path d=\"{dots}\" stroke=\"currentColor\" stroke-width=\"{}\" stroke-linecap=\"round\" opacity=\".4\"/>", 5 * hairline));
        }
        Ok(())
    }
}

fn draw_curve(canvas: &Canvas, plot: &mut Plot, curve: &Curve, for_report: bool) -> Drawn {
    let (colour, width) = (style::colour(curve.slot), line_width(canvas.font_size()));
    canvas.raw(&format!("<g{}>", if for_report { script_data(plot, curve) } else { String::new() }));
    for run in curve.marks.chunk_by(|a, b| a.interval.is_some() == b.interval.is_some()) {
        let edge = |side: usize| run.iter().filter_map(move |mark| Some((mark.x, mark.interval?[side].ln())));
        let outline = edge(0).chain(edge(1).rev()).collect_vec();
        match outline.len() {
            0 => continue,
            2 => plot.draw_series([PathElement::new(outline, colour.mix(0.7).stroke_width(width))])?,
            _ => plot.draw_series([Polygon::new(outline, colour.mix(0.13))])?,
        };
    }
    let mut line = curve.marks.iter().map(|mark| (mark.x, mark.value.ln())).collect_vec();
    // A marker needs a line to sit on, however short.
    if let [only] = line[..] {
        line.push(only);
    }
    canvas.raw(&format!("<g{}>", style::marked(curve.slot)));
    plot.draw_series([PathElement::new(line.clone(), colour.stroke_width(width))])?;
    canvas.raw("</g>");
    for &stop in &curve.stops {
        // No value was measured there, so the sign stays level with the last one that was.
        if let Some(last) = line.iter().rev().find(|point| point.0 <= stop).or(line.first()) {
            canvas.raw(&cross(
                plot.backend_coord(&(stop, last.1)),
                canvas.font_size(),
                &style::css_colour(curve.slot),
            ));
        }
    }
    canvas.raw("</g>");
    Ok(())
}

/// Each single launch is two base-64 digits of its height on the canvas, which keeps a million of them small.
fn script_data(plot: &Plot, curve: &Curve) -> String {
    let heights = |mark: &Mark| -> String {
        let each = mark
            .singles
            .iter()
            .map(|value| plot.backend_coord(&(mark.x, value.ln())).1.clamp(0, 4095) as usize);
        each.flat_map(|height| [height / 64, height % 64]).map(|digit| char::from(DIGITS[digit])).collect()
    };
    let cell = curve.cell.map(|cell| format!(" data-cell=\"{cell}\"")).unwrap_or_default();
    let texts = escape::xml(&curve.marks.iter().map(|mark| &mark.text).join("\t"));
    let singles = curve.marks.iter().map(heights).join(" ");
    format!(
        "{cell} data-label=\"{}\" data-texts=\"{texts}\" data-singles=\"{}\"",
        escape::xml(&curve.label),
        singles.trim_end()
    )
}
