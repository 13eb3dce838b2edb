//! Exchange between tiles: the model, the checker and the worked examples.

mod command;
mod examples;
mod mistakes;
mod model;
mod stops;

use ipudbg::arch::Tile;
use ipudbg::exchange::{Route, store_delay};

fn tile(number: u32) -> Tile {
    Tile::new(number).unwrap()
}

/// The simplest pair of rows, whose parts a test can spoil. The words leave at the event `start`.
#[derive(Clone, Copy)]
struct Pair {
    from: u32,
    to: u32,
    words: i64,
    start: i64,
}

const PAIR: Pair = Pair { from: 0, to: 3, words: 8, start: 100 };

impl Pair {
    fn route(self) -> Route {
        Route::between(tile(self.from).physical(), tile(self.to).physical())
    }

    fn send(self) -> String {
        format!("delay {}; send {}, outbox / 4, {}", self.start - 1, self.words - 1, self.route().direction)
    }

    /// The receiver's part, for a row in which `elapsed` events have passed.
    fn receive_after(self, elapsed: i64) -> String {
        let Self { words, .. } = self;
        format!(
            "delayxpic {}, 0, {}; delayxpic {}, 0, 0x640; delaypic {}, 0, inbox / 4; delay {}",
            self.start + self.route().flight - 1 - elapsed,
            tile(self.from).physical().number(),
            words - 1,
            store_delay(tile(self.to).physical()) - 1 - words,
            words + 4,
        )
    }

    fn receive(self) -> String {
        self.receive_after(0)
    }

    /// How long the receiver's part lasts.
    fn received(self) -> i64 {
        self.start + self.route().flight + store_delay(tile(self.to).physical()) + self.words + 5
    }
}

/// A program in which each of these tiles runs its row, and the others sit the phase out.
/// Tile 3's `sync` is `sync_3`, its row `row_3`, and the address after its call `back_3`.
fn program(rows: &[(u32, String)]) -> String {
    let each = |line: &dyn Fn(u32, &str) -> String| rows.iter().map(|(n, row)| line(*n, row)).collect::<String>();
    let dispatch = each(&|n, _| format!("cmpeq $m1, $m0, {}; brnz $m1, tile_{n}\n", tile(n).physical().number()));
    let calls = each(&|n, _| {
        format!(
            "tile_{n}: put $INCOMING_BASE, $mzero; put $OUTGOING_BASE, $mzero; setzi $m1, 1; put $INCOMING_DCOUNT, $m1\n\
             sync_{n}: sync 3\ncall $lr, row_{n}\nback_{n}: bri done\n"
        )
    });
    let rows = each(&|n, row| format!(".align 8\nrow_{n}:\n{}\nbr $lr\n", row.replace("; ", "\n")));
    format!(
        ".supervisor\n_start: get $m0, $TILE_ID\n{dispatch}sans 0; sync 1\n\
         done: zero $m0; zero $m1; trap 3\n{calls}{rows}\
         beside_the_rows: .space 64\n.data\n.align 16384\n\
         outbox: .long 1, 2, 3, 4, 5, 6, 7, 8\n.space 480\ninbox: .space 512\n"
    )
}
