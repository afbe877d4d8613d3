//! One SVG into PNG and vector PDF, with a bundled font so that every machine gives the same bytes.

use super::sheet::paper;
use crate::matrix::{Format, Preset};
use resvg::{tiny_skia, usvg};

/// SVG counts this many pixels to the inch.
const SVG_DPI: f32 = 96.0;
const PRINT_DPI: f32 = 600.0;

pub fn convert(svg: &str, format: Format, preset: Preset) -> Result<Vec<u8>, String> {
    let tree = || {
        let mut options = usvg::Options::default();
        options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
        usvg::Tree::from_str(svg, &options).map_err(|error| error.to_string())
    };
    match format {
        Format::Svg => Ok(svg.into()),
        Format::Pdf => {
            let page = svg2pdf::PageOptions { dpi: SVG_DPI };
            svg2pdf::to_pdf(&tree()?, svg2pdf::ConversionOptions::default(), page)
                .map_err(|error| error.to_string())
        }
        Format::Png => {
            let (tree, zoom) = (tree()?, if paper(preset).unit == "pt" { PRINT_DPI / SVG_DPI } else { 2.0 });
            let size = tree.size().to_int_size().scale_by(zoom).ok_or("the figure is empty")?;
            let mut pixels =
                tiny_skia::Pixmap::new(size.width(), size.height()).ok_or("the figure is too large")?;
            pixels.fill(tiny_skia::Color::WHITE);
            resvg::render(&tree, tiny_skia::Transform::from_scale(zoom, zoom), &mut pixels.as_mut());
            pixels.encode_png().map_err(|error| error.to_string())
        }
    }
}
