//! A finished profile, as numbers, text and folded stacks.

use super::{Doing, Times};
use crate::arch::{Address, Tile, TileSet};
use crate::image::{Image, Place, Program};
use crate::inspect::threads::tiles_phrase;
use crate::inspect::{Unread, sampling};
use crate::text::counted;
use crate::text::printable;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// The part of all running time that went to one function or line.
#[derive(Clone, Debug, Serialize)]
pub struct Share {
    /// The function, or the address where there is no symbol.
    pub function: String,
    /// The line, or the address where there is none. A whole function has neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// From 0 to 1.
    pub share: f64,
}

/// How one tile spent its time. In a finished profile each figure is a fraction, from 0 to 1.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TileTime {
    /// The tile.
    pub tile: Tile,
    #[serde(skip)]
    pub(super) sampled: f64,
    /// How many of its six workers were running, on average.
    pub workers_busy: f64,
    /// How long its supervisor was running.
    pub supervisor_busy: f64,
    /// How long it waited at barriers.
    pub at_barrier: f64,
    /// Its part of the blame for all the time that tiles waited at barriers.
    pub waited_for: f64,
}

/// Tiles that the others waited for about equally.
#[derive(Clone, Debug, Serialize)]
pub struct WaitedFor {
    /// The tiles.
    pub tiles: TileSet,
    /// Their part, together, of all the time that tiles waited at barriers.
    pub share: f64,
}

/// Where a chip's time went. It prints as a summary.
#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    /// How many times each tile was sampled.
    pub samples: u32,
    /// The fraction of the workers that were running, on average.
    pub workers_busy: f64,
    /// The fraction of the tiles that waited at a barrier, on average.
    pub at_barrier: f64,
    /// Running time by function, largest first.
    pub functions: Vec<Share>,
    /// Running time by line, largest first.
    pub lines: Vec<Share>,
    /// Who the others waited for, the most awaited tile first.
    pub waited_for: Vec<WaitedFor>,
    /// Each tile that has a program.
    pub tiles: Vec<TileTime>,
    /// What could not be read, and why.
    pub unread: Vec<Unread>,
    #[serde(skip)]
    stacks: BTreeMap<String, u64>,
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

fn name(place: &Place) -> String {
    place.function.as_deref().map_or_else(|| place.address.to_string(), |name| printable(name).into())
}

impl Profile {
    pub(super) fn new(
        program: &Program,
        samples: u32,
        times: Times,
        mut tiles: Vec<TileTime>,
        unread: Vec<Unread>,
    ) -> Self {
        let (mut functions, mut lines, mut stacks) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut chains = FxHashMap::default();
        program.analyse(&times.keys().map(|key| key.0).collect());
        for ((tile, is_supervisor, site, doing), time) in times {
            let Some(site) = site else { continue };
            let (image, root) = (program.image(tile), if is_supervisor { "supervisor" } else { "worker" });
            let function = image.function_at(site).map_or(site, |function| function.start);
            let chain = chains.entry((tile, function, image.is_outermost(site))).or_insert_with(|| chain(image, site));
            let stack = match doing {
                Doing::Waiting(zone) => format!("{root};{chain};[{}]", sampling::awaited(zone)),
                Doing::Running => {
                    let place = image.place(site);
                    let line = place.source().unwrap_or_else(|| site.to_string());
                    *functions.entry((name(&place), None)).or_default() += time;
                    *lines.entry((name(&place), Some(line))).or_default() += time;
                    format!("{root};{chain}")
                }
            };
            *stacks.entry(stack).or_default() += time;
        }

        tiles.retain(|time| time.sampled > 0.0);
        let total = |part: fn(&TileTime) -> f64| tiles.iter().map(part).sum::<f64>();
        let (sampled, waiting) = (total(|time| time.sampled), total(|time| time.at_barrier));
        let workers_busy = ratio(total(|time| time.workers_busy), sampled);
        for time in &mut tiles {
            [&mut time.workers_busy, &mut time.supervisor_busy, &mut time.at_barrier]
                .into_iter()
                .for_each(|part| *part /= time.sampled);
            time.waited_for = ratio(time.waited_for, waiting);
        }
        let (functions, lines, waited_for) = (shares(functions), shares(lines), fold_blame(&tiles));
        Self {
            samples,
            workers_busy,
            at_barrier: ratio(waiting, sampled),
            functions,
            lines,
            waited_for,
            tiles,
            unread,
            stacks,
        }
    }

    /// A line for each stack, with its time, as flame graph tools read.
    pub fn folded(&self) -> String {
        self.stacks.iter().map(|(stack, time)| format!("{stack} {time}\n")).collect()
    }
}

/// The mirror gives only a PC, so the callers are those that the code leaves no doubt about.
fn chain(image: &Image, site: Address) -> String {
    const DEEPEST: usize = 64;
    let sites: Vec<_> = std::iter::successors(Some(site), |&site| image.only_caller(site)).take(DEEPEST).collect();
    let unknown = sites.last().filter(|&&outer| !image.is_outermost(outer)).map(|_| "[caller unknown]".to_string());
    let names = sites.iter().rev().map(|&site| name(&image.place(site)).replace(';', ":"));
    unknown.into_iter().chain(names).collect::<Vec<_>>().join(";")
}

fn shares(times: BTreeMap<(String, Option<String>), u64>) -> Vec<Share> {
    let total = times.values().sum::<u64>() as f64;
    let share = |((function, source), time)| Share { function, source, share: ratio(time as f64, total) };
    let mut shares: Vec<Share> = times.into_iter().map(share).collect();
    shares.sort_by(|a, b| b.share.total_cmp(&a.share));
    shares
}

fn fold_blame(tiles: &[TileTime]) -> Vec<WaitedFor> {
    /// A tile joins a group while its blame is at least this much of the group's first.
    const ALIKE: f64 = 0.75;
    let mut awaited: Vec<_> = tiles.iter().filter(|time| time.waited_for > 0.0).collect();
    awaited.sort_by(|a, b| b.waited_for.total_cmp(&a.waited_for));
    let mut groups = Vec::new();
    let mut rest = &awaited[..];
    while let Some(first) = rest.first() {
        let (group, after) = rest.split_at(rest.partition_point(|time| time.waited_for >= ALIKE * first.waited_for));
        groups.push(WaitedFor {
            tiles: group.iter().map(|time| time.tile).collect(),
            share: group.iter().map(|time| time.waited_for).sum(),
        });
        rest = after;
    }
    groups
}

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_ROWS: usize = 10;
        const MOST_AWAITED: usize = 5;
        writeln!(f, "{} of {}", counted(self.samples as usize, "sample"), counted(self.tiles.len(), "tile"))?;
        writeln!(
            f,
            "workers were {} busy, and tiles spent {} of their time at barriers",
            percent(self.workers_busy),
            percent(self.at_barrier)
        )?;
        if self.functions.is_empty() && self.unread.is_empty() {
            writeln!(f, "nothing was running: `resume` starts a stopped program, and `why` explains one that waits")?;
        }
        for (heading, shares) in
            [("function", &self.functions), ("line", &self.lines)].into_iter().filter(|table| !table.1.is_empty())
        {
            writeln!(f, "\nrunning time by {heading}")?;
            for Share { function, source, share } in shares.iter().take(MOST_ROWS) {
                let text = source.as_ref().map_or(function.clone(), |source| format!("{source} in {function}"));
                writeln!(f, "  {:>6}  {text}", percent(*share))?;
            }
            if let Some(rest) = shares.get(MOST_ROWS..).filter(|rest| !rest.is_empty()) {
                writeln!(f, "  {:>6}  {} more", percent(rest.iter().map(|each| each.share).sum()), rest.len())?;
            }
        }
        if !self.waited_for.is_empty() {
            writeln!(f, "\ntime at barriers, by who was waited for")?;
        }
        for WaitedFor { tiles, share } in self.waited_for.iter().take(MOST_AWAITED) {
            let each = if tiles.len() > 1 { format!(" ({})", counted(tiles.len(), "tile")) } else { String::new() };
            writeln!(f, "  {:>6}  {}{each}", percent(*share), tiles_phrase(tiles))?;
        }
        self.unread.iter().try_for_each(|unread| writeln!(f, "{unread}"))
    }
}
