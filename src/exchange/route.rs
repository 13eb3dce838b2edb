//! How long a word takes between two tiles, and which way it must leave.

use super::Event;
use crate::arch::{PhysicalTile, exchange, tiles};

/// The way from one tile to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The bit of `sctl` that a send needs: 1 or 2.
    pub direction: u32,
    /// Events from the send to the receiver's mux. It can be negative, as both count in a pipeline.
    pub flight: Event,
}

/// Where a tile lies on the chip.
struct Position {
    row: Event,
    column: Event,
    lane: Event,
    half: Event,
    /// Columns to the nearer edge.
    edge: Event,
}

const COLUMNS: Event = exchange::COLUMNS as Event;
const HALF: Event = COLUMNS / 2;

impl Position {
    fn of(tile: PhysicalTile) -> Self {
        let column = Event::from(tile.number() / exchange::LANES % exchange::COLUMNS);
        Self {
            row: (tile.number() / tiles::PER_ROW).into(),
            column,
            lane: (tile.number() % exchange::LANES).into(),
            half: column / HALF,
            edge: column.min(COLUMNS - 1 - column),
        }
    }

    fn is_near_side(&self) -> bool {
        self.half == self.lane % 2
    }
}

impl Route {
    /// The route from `sender` to `receiver`.
    pub fn between(sender: PhysicalTile, receiver: PhysicalTile) -> Self {
        let (from, to) = (Position::of(sender), Position::of(receiver));
        let to_mux = match (to.lane < 2, to.is_near_side()) {
            (true, true) => exchange::LOW_LANE_NEAR,
            (true, false) => exchange::LOW_LANE_FAR,
            (false, true) => exchange::HIGH_LANE_NEAR,
            (false, false) => exchange::HIGH_LANE_FAR,
        };
        let columns = to.edge - from.edge - Event::from(!from.is_near_side());
        let across = Event::from(exchange::PER_COLUMN_ACROSS) * columns + Event::from(to_mux);
        let turn = if from.half == to.half { from.column % HALF + 1 } else { COLUMNS - from.column % HALF };
        let flight = across.abs()
            + Event::from(exchange::PER_ROW) * (from.row - to.row)
            + Event::from(exchange::PER_COLUMN_TO_EDGE) * (from.edge - to.edge)
            + Event::from(exchange::PER_HALF) * from.half
            + (turn - to.column)
            - Event::from(exchange::ORIGIN);
        Self { direction: if across > 0 { 1 } else { 2 }, flight }
    }
}

/// Events from a tile's mux to its memory.
pub fn store_delay(receiver: PhysicalTile) -> Event {
    Event::from(exchange::STORE_DELAY) + Event::from(exchange::PER_ROW) * Position::of(receiver).row
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_match_those_of_a_planner_that_runs_on_a_card() {
        let known =
            [(0, 1, 1, -24), (1, 0, 2, -24), (63, 0, 1, -12), (0, 1471, 1, -71), (1471, 0, 1, 32), (700, 33, 1, 7)];
        for (sender, receiver, direction, flight) in known {
            let [sender, receiver] = [sender, receiver].map(|number| PhysicalTile::new(number).unwrap());
            assert_eq!(Route::between(sender, receiver), Route { direction, flight }, "{sender} to {receiver}");
        }
    }
}
