//! The runtime's driver, for a virtual card that runs by itself. Nothing here knows of the debugger.

use ipudbg::arch::tdi::{self, tdi_sts};
use ipudbg::arch::{Address, Context, Csr, State, TdiRegister, Tile, TileSet, TileStatus, abi, csr};
use ipudbg::image::Program;
use ipudbg::isa::rows;
use ipudbg::sim::{Quirks, SharedSimulator, Simulator};
use ipudbg::window::{Access, Port, Window};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::{io, thread, time::Duration};

const TICK: Duration = Duration::from_micros(100);
const MOST_POLLS: usize = 1000;

pub struct Device {
    card: Arc<SharedSimulator>,
    /// How many reads and writes there have been.
    pub accesses: [AtomicU64; 2],
}

impl Device {
    /// Powers up a card, whose clock ticks until it is dropped.
    pub fn open(quirks: Quirks) -> Self {
        let card = Arc::new(SharedSimulator::from(Simulator::new(quirks)));
        card.lock().set_host_answers(false);
        let clock = Arc::downgrade(&card);
        thread::spawn(move || {
            while Weak::upgrade(&clock).is_some_and(|card| card.lock().wait(TICK).is_ok()) {
                thread::sleep(TICK);
            }
        });
        Self { card, accesses: Default::default() }
    }

    pub fn read_config(&self, offset: u32) -> io::Result<u32> {
        Ok(self.access(Access::Read(port(offset)?))?[0])
    }

    pub fn write_config(&self, offset: u32, value: u32) -> io::Result<()> {
        self.access(Access::Write(port(offset)?, value)).map(drop)
    }

    fn access(&self, access: Access) -> io::Result<Vec<u32>> {
        self.accesses[usize::from(!access.is_read())].fetch_add(1, Ordering::Relaxed);
        let mut reads = Vec::new();
        self.card.lock().transact(&[access], &mut reads).map_err(io::Error::other)?;
        Ok(reads)
    }

    pub fn reset(&self) {
        self.card.lock().reset();
    }

    pub fn load(&self, program: &Program, tiles: &TileSet) {
        self.card.lock().load(program, tiles, false);
    }

    /// Lets the tiles through their host barrier.
    pub fn acknowledge(&self) {
        self.card.lock().acknowledge_host_barrier();
    }

    /// Whether every tile is at a host barrier.
    pub fn awaits_host(&self) -> bool {
        self.card.lock().waits_for_host()
    }

    /// One context, to inject into.
    pub fn context(&self, tile: Tile, context: Context) -> Injector<'_> {
        Injector { device: self, tile, context }
    }
}

fn port(offset: u32) -> io::Result<Port> {
    Port::from_offset(offset).ok_or_else(|| io::Error::other(format!("no register at {offset:#x}")))
}

/// The runtime's own use of the debug registers, by the sequences that are proven on hardware.
pub struct Injector<'a> {
    device: &'a Device,
    tile: Tile,
    context: Context,
}

impl Injector<'_> {
    fn read(&self, register: TdiRegister) -> io::Result<u32> {
        self.device.read_config(Port { tile: self.tile.physical(), register }.offset())
    }

    fn write(&self, register: TdiRegister, value: u32) -> io::Result<()> {
        self.device.write_config(Port { tile: self.tile.physical(), register }.offset(), value)
    }

    pub fn state(&self) -> io::Result<State> {
        Ok(TileStatus(self.read(tdi::CTXT_STS)?).state(self.context))
    }

    pub fn clear_exception(&self) -> io::Result<()> {
        self.write(tdi::DBG_ECLR, 1 << self.context.number())
    }

    fn execute(&self, instruction: u32) -> io::Result<()> {
        self.write(tdi::TDI_CLR, tdi_sts::CNQ.mask() | tdi_sts::INV.mask() | tdi_sts::DBLE.mask())?;
        self.write(tdi::DBG_IOWNER, self.context.number())?;
        self.write(tdi::DBG_IEXEC, instruction)?;
        for _ in 0..MOST_POLLS {
            match self.read(tdi::TDI_STS)? {
                0 => return Ok(()),
                status if tdi_sts::BUSY.is_set(status) => {}
                _ => break,
            }
        }
        Err(io::Error::other(format!("tile {} refused the instruction {instruction:#010x}", self.tile)))
    }

    fn register(&self, number: u32) -> io::Result<u32> {
        self.execute(rows::PUT_MMMN_ZI.pack(&[csr::DBG_DATA.index(), number]))?;
        self.read(tdi::DBG_DATA)
    }

    fn set_register(&self, number: u32, value: u32) -> io::Result<()> {
        self.write(tdi::DBG_DATA, value)?;
        self.execute(rows::GET_MMMN_ZI.pack(&[number, csr::DBG_DATA.index()]))
    }

    /// Executes `instruction` with `$m0` and `$m1` borrowed for these values, and returns what it left in `$m0`.
    fn execute_with(&self, values: [u32; 2], instruction: u32) -> io::Result<u32> {
        let saved = [self.register(0)?, self.register(1)?];
        let set_both = |[m0, m1]: [u32; 2]| self.set_register(0, m0).and_then(|()| self.set_register(1, m1));
        set_both(values)?;
        self.execute(instruction)?;
        let result = self.register(0)?;
        set_both(saved).map(|()| result)
    }

    pub fn csr(&self, register: Csr) -> io::Result<u32> {
        self.execute_with([0, 0], rows::GET_MMMN_ZI.pack(&[0, register.index()]))
    }

    pub fn load(&self, address: Address) -> io::Result<u32> {
        self.execute_with([0, address.0], rows::LD32_MMMN_ZI.pack(&[0, 1, abi::ZERO, 0]))
    }

    pub fn store(&self, address: Address, value: u32) -> io::Result<()> {
        self.execute_with([value, address.0], rows::ST32_MMMN_ZI.pack(&[0, 1, abi::ZERO, 0])).map(drop)
    }
}
