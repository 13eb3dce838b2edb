//! A profile as a heat map of the chip, in SVG with no script, font or link.

use super::report::percent;
use super::{Profile, TileTime};
use crate::arch::tiles;
use crate::inspect::threads::tiles_phrase;
use crate::text::counted;
use std::fmt::{self, Write};

const CELL: u32 = 14;
const LEFT: u32 = 56;
const WIDTH: u32 = LEFT + CELL * tiles::PER_ROW + 24;
const HEADER: u32 = 64;
/// Above a panel's cells: its title and column numbers.
const PANEL_TOP: u32 = 48;
const PANEL_GAP: u32 = 16;
const LINE: u32 = 20;
const MOST_FUNCTIONS: usize = 6;
const LONGEST_NAME: usize = 70;

type Colour = [f64; 3];

/// A measure of each tile, shaded from pale at zero to `full` at `top`.
struct Panel {
    title: String,
    value: fn(&TileTime) -> f64,
    top: f64,
    full: Colour,
}

impl Panel {
    fn shade(&self, fraction: f64) -> String {
        const PALE: Colour = [238.0, 241.0, 245.0];
        let channel = |index: usize| (PALE[index] + (self.full[index] - PALE[index]) * fraction.clamp(0.0, 1.0)) as u8;
        format!("#{}", hex::encode([0, 1, 2].map(channel)))
    }
}

fn escape(text: &str) -> String {
    let is_forbidden = |c: char| matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(is_forbidden, "?")
}

fn text(svg: &mut String, x: u32, y: u32, attributes: &str, text: &str) -> fmt::Result {
    writeln!(svg, r#"<text x="{x}" y="{y}" {attributes}>{}</text>"#, escape(text))
}

const TITLE: &str = r#"font-size="14" font-weight="bold""#;
const LABEL: &str = r##"font-size="10" fill="#556""##;
const END_LABEL: &str = r##"font-size="10" fill="#556" text-anchor="end""##;

impl Profile {
    /// The chip as two heat maps, one cell a tile: how busy its workers were, and how long it was waited for.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&mut svg).expect("a string takes any text");
        svg
    }

    fn draw(&self, svg: &mut String) -> fmt::Result {
        let mut rows: Vec<u32> = self.tiles.iter().map(|time| time.tile.number() / tiles::PER_ROW).collect();
        rows.dedup();
        let functions = &self.functions[..self.functions.len().min(MOST_FUNCTIONS)];
        let panel_height = PANEL_TOP + CELL * rows.len() as u32 + PANEL_GAP;
        let panels = self.panels();
        let bars_top = HEADER + panel_height * panels.len() as u32;
        let height = bars_top + LINE * (functions.len() as u32 + 2);
        let size = format!(r#"width="{WIDTH}" height="{height}""#);
        writeln!(
            svg,
            r#"<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">"#
        )?;
        writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
        let title = format!("{}, {}", counted(self.tiles.len(), "tile"), counted(self.samples as usize, "sample"));
        text(svg, LEFT, 30, r#"font-size="18" font-weight="bold""#, &format!("ipudbg profile: {title}"))?;
        let (busy, waiting) = (percent(self.workers_busy), percent(self.at_barrier));
        let summary = format!(
            "Workers were {busy} busy, and tiles spent {waiting} of their time at barriers. A tile's logical number is its row's plus its column's."
        );
        text(svg, LEFT, 50, r##"font-size="12" fill="#556""##, &summary)?;
        for (panel, top) in panels.iter().zip((HEADER..).step_by(panel_height as usize)) {
            self.draw_panel(svg, panel, top, &rows)?;
        }

        const BAR: f64 = 240.0;
        text(svg, LEFT, bars_top + LINE, TITLE, "Running time by function")?;
        for (function, y) in functions.iter().zip((bars_top + 2 * LINE..).step_by(LINE as usize)) {
            let width = (BAR * function.share).max(1.0);
            writeln!(
                svg,
                r#"<rect x="{LEFT}" y="{}" width="{width:.1}" height="12" fill="{}"/>"#,
                y - 10,
                panels[0].shade(0.8)
            )?;
            let name: String = function.function.chars().take(LONGEST_NAME).collect();
            text(svg, LEFT + width as u32 + 8, y, r#"font-size="12""#, &format!("{} {name}", percent(function.share)))?;
        }
        writeln!(svg, "</svg>")
    }

    fn panels(&self) -> [Panel; 2] {
        let most = self.tiles.iter().map(|time| time.waited_for).fold(0.0, f64::max);
        let awaited = self
            .waited_for
            .first()
            .map_or("none".into(), |first| format!("most of all {}", tiles_phrase(&first.tiles)));
        let (blue, red) = ([8.0, 69.0, 148.0], [190.0, 24.0, 24.0]);
        [
            Panel { title: "Workers busy".into(), value: |time| time.workers_busy, top: 1.0, full: blue },
            Panel {
                title: format!("Waited for at barriers: {awaited}"),
                value: |time| time.waited_for,
                top: if most > 0.0 { most } else { 1.0 },
                full: red,
            },
        ]
    }

    fn draw_panel(&self, svg: &mut String, panel: &Panel, top: u32, rows: &[u32]) -> fmt::Result {
        const SWATCHES: u32 = 10;
        const LABEL_ROOM: u32 = 40;
        text(svg, LEFT, top + 22, TITLE, &panel.title)?;
        let scale_left = LEFT + CELL * (tiles::PER_ROW - SWATCHES) - LABEL_ROOM;
        text(svg, scale_left - 5, top + 21, END_LABEL, "0")?;
        for swatch in 0..SWATCHES {
            let (x, fill) = (scale_left + CELL * swatch, panel.shade(f64::from(swatch) / f64::from(SWATCHES - 1)));
            writeln!(svg, r#"<rect x="{x}" y="{}" width="{CELL}" height="10" fill="{fill}"/>"#, top + 12)?;
        }
        text(svg, scale_left + CELL * SWATCHES + 5, top + 21, LABEL, &percent(panel.top))?;

        let top = top + PANEL_TOP;
        (0..tiles::PER_ROW)
            .step_by(8)
            .try_for_each(|column| text(svg, LEFT + CELL * column, top - 5, LABEL, &format!("+{column}")))?;
        for (index, row) in (0..).zip(rows) {
            text(svg, LEFT - 6, top + CELL * index + 10, END_LABEL, &(row * tiles::PER_ROW).to_string())?;
        }
        for time in &self.tiles {
            let (number, value) = (time.tile.number(), (panel.value)(time));
            let row = rows.partition_point(|&row| row < number / tiles::PER_ROW) as u32;
            let (x, y, side) = (LEFT + CELL * (number % tiles::PER_ROW), top + CELL * row, CELL - 1);
            write!(
                svg,
                r#"<rect x="{x}" y="{y}" width="{side}" height="{side}" fill="{}">"#,
                panel.shade(value / panel.top)
            )?;
            writeln!(svg, "<title>tile {number} ({}): {}</title></rect>", time.tile.physical(), percent(value))?;
        }
        Ok(())
    }
}
