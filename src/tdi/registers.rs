//! A context's registers, reached through the mailbox and borrowed scratch registers.

use super::{Change, Fault, Link};
use crate::arch::{Address, Context, Csr, Register, abi, csr, tdi};
use crate::isa::rows;

const MAILBOX: u32 = csr::DBG_DATA.index();
const SETZI_MASK: u32 = 0xfffff;
const M0: Register = Register::M(0);
const A0: Register = Register::A(0);

/// Copies `$m<number>` to the mailbox.
pub(super) fn send(number: u32) -> u32 {
    rows::PUT_MMMN_ZI.pack(&[MAILBOX, number])
}

/// Copies the mailbox to `$m<number>`.
pub(super) fn receive(number: u32) -> u32 {
    rows::GET_MMMN_ZI.pack(&[number, MAILBOX])
}

impl Link<'_> {
    fn borrowed(&self, owner: Context, wanted: Register) -> Option<u32> {
        self.changes().rev().find_map(|change| match change {
            Change::Register { context, register, original } if (context, register) == (owner, wanted) => {
                Some(original)
            }
            _ => None,
        })
    }

    async fn read_m(&mut self, context: Context, number: u8) -> Result<u32, Fault> {
        if u32::from(number) == abi::ZERO {
            return self.quiescent(context).map(|_| 0);
        }
        let known = self.m_values[context.index()][usize::from(number)];
        if let Some(value) = known.or_else(|| self.borrowed(context, Register::M(number))) {
            return Ok(value);
        }
        self.select(self.quiescent(context)?).await?;
        let value = self.execute_for_value(send(number.into())).await?;
        self.m_values[context.index()][usize::from(number)] = Some(value);
        Ok(value)
    }

    /// Selects `context`, and frees its lowest `count` `$m` registers for our use until `tidy`.
    pub(super) async fn borrow(&mut self, context: Context, count: u8) -> Result<(), Fault> {
        self.select(self.quiescent(context)?).await?;
        for number in 0..count {
            if self.borrowed(context, Register::M(number)).is_none() {
                let original = self.read_m(context, number).await?;
                self.record(Change::Register { context, register: Register::M(number), original })?;
            }
        }
        Ok(())
    }

    async fn read_a(&mut self, context: Context, number: u8) -> Result<u32, Fault> {
        self.borrow(context, 1).await?;
        self.execute(rows::ATOM_MAMN.pack(&[0, number.into()])).await?;
        self.execute_for_value(send(0)).await
    }

    async fn borrow_a0(&mut self, context: Context) -> Result<(), Fault> {
        self.borrow(context, 1).await?;
        if self.borrowed(context, A0).is_none() {
            let original = self.read_a(context, 0).await?;
            self.record(Change::Register { context, register: A0, original })?;
        }
        Ok(())
    }

    /// Sets `$m<number>` or `$a<number>` of the selected context.
    pub(super) async fn load(&mut self, register: Register, value: u32) -> Result<(), Fault> {
        match register {
            Register::M(number) if value <= SETZI_MASK => {
                self.execute(rows::SETZI_MMMN_ZI.pack(&[number.into(), value])).await
            }
            Register::M(number) => {
                self.write(tdi::DBG_DATA, value);
                self.execute(receive(number.into())).await
            }
            // Nothing copies from an `$m` register to an `$a` register.
            Register::A(number) => {
                self.execute(rows::SETZI_AAAN_ZI.pack(&[number.into(), value & SETZI_MASK])).await?;
                self.execute(rows::OR_AAAN_IZ.pack(&[number.into(), number.into(), value & !SETZI_MASK])).await
            }
            Register::Csr(_) => Err(Fault::ReadOnly(register)),
        }
    }

    /// The program's value of a register.
    pub async fn read_register(&mut self, context: Context, register: Register) -> Result<u32, Fault> {
        self.last_context = Some(context);
        match register {
            _ if !register.exists_in(context) => Err(Fault::NoRegister(register)),
            Register::M(number) => self.read_m(context, number).await,
            Register::A(number) => match self.borrowed(context, register) {
                Some(original) => Ok(original),
                None => self.read_a(context, number).await,
            },
            Register::Csr(csr::DBG_DATA) => self.preserve(tdi::DBG_DATA).await,
            Register::Csr(csr) if csr.index() >= Csr::UPPER => {
                self.borrow_a0(context).await?;
                self.execute(rows::UGET_AAAN_ZI.pack(&[0, csr.index() - Csr::UPPER])).await?;
                self.read_a(context, 0).await
            }
            Register::Csr(csr) => {
                self.borrow(context, 1).await?;
                self.execute(rows::GET_MMMN_ZI.pack(&[0, csr.index()])).await?;
                self.execute_for_value(send(0)).await
            }
        }
    }

    /// Changes a register for good. The PC is set by `set_pc`.
    pub async fn write_register(&mut self, context: Context, register: Register, value: u32) -> Result<(), Fault> {
        self.last_context = Some(context);
        match register {
            _ if !register.exists_in(context) => Err(Fault::NoRegister(register)),
            Register::M(number) if u32::from(number) >= abi::WRITABLE_M => Err(Fault::ReadOnly(register)),
            Register::A(number) if u32::from(number) >= abi::WRITABLE_A => Err(Fault::ReadOnly(register)),
            Register::PC => Err(Fault::ReadOnly(register)),
            Register::Csr(csr::DBG_DATA) => {
                self.tidy().await?;
                self.write(tdi::DBG_DATA, value);
                self.bus.flush().await
            }
            Register::Csr(csr) if csr.index() >= Csr::UPPER => {
                self.borrow_a0(context).await?;
                self.load(A0, value).await?;
                self.execute(rows::UPUT_AAAN_ZI.pack(&[csr.index() - Csr::UPPER, 0])).await
            }
            Register::Csr(csr) => {
                self.borrow(context, 1).await?;
                self.load(M0, value).await?;
                self.execute(rows::PUT_MMMN_ZI.pack(&[csr.index(), 0])).await
            }
            Register::M(_) | Register::A(_) => {
                self.select(self.quiescent(context)?).await?;
                self.forget(context.into());
                self.load(register, value).await?;
                self.strike(|change| matches!(change, Change::Register { context: c, register: r, .. } if (c, r) == (context, register)));
                Ok(())
            }
        }
    }

    /// Changes one of the supervisor's debug CSRs, until `restore_csrs`.
    pub async fn override_csr(&mut self, csr: Csr, value: u32) -> Result<(), Fault> {
        let (context, register) = (Context::SUPERVISOR, Register::Csr(csr));
        if self.borrowed(context, register).is_none() {
            let original = self.read_register(context, register).await?;
            self.record(Change::Register { context, register, original })?;
        }
        self.write_register(context, register, value).await
    }

    /// Undoes each `override_csr`, the enable bits first.
    pub async fn restore_csrs(&mut self) -> Result<(), Fault> {
        if !self.changes().any(|change| matches!(change, Change::Register { register: Register::Csr(_), .. })) {
            return Ok(());
        }
        for register in [csr::DBG_CTL].into_iter().chain(Csr::all()).map(Register::Csr) {
            if let Some(original) = self.borrowed(Context::SUPERVISOR, register) {
                self.write_register(Context::SUPERVISOR, register, original).await?;
                self.strike(|change| matches!(change, Change::Register { register: r, .. } if r == register));
            }
        }
        Ok(())
    }

    /// Sets the PC as the vendor does, with `bri`, and checks it: no card has been seen to obey.
    pub async fn set_pc(&mut self, context: Context, pc: Address) -> Result<(), Fault> {
        self.select(self.quiescent(context)?).await?;
        match self.execute(rows::BRI_MMMN_ZI.pack(&[pc.0])).await {
            Ok(()) | Err(Fault::Invalid(_)) => {}
            Err(fault) => return Err(fault),
        }
        if self.read_register(context, Register::PC).await? == pc.0 { Ok(()) } else { Err(Fault::PcUnchanged(pc)) }
    }

    pub(super) async fn return_scratch(&mut self) -> Result<(), Fault> {
        let scratch =
            |change: &Change| matches!(change, Change::Register { register: Register::M(_) | Register::A(_), .. });
        loop {
            let next = self.changes().rev().find(scratch);
            let Some(change @ Change::Register { context, register, original }) = next else { return Ok(()) };
            self.select(self.quiescent(context)?).await?;
            self.load(register, original).await?;
            self.strike(|other| other == change);
        }
    }

    /// Gives back every scratch register, the mailbox and the mirror. It comes before any context
    /// is released, and ends each operation.
    pub async fn tidy(&mut self) -> Result<(), Fault> {
        self.return_scratch().await?;
        if self.owner.take().is_none() && self.original(tdi::DBG_DATA).is_some() {
            // The injections were an earlier operation's, which failed or was killed.
            self.await_idle().await?;
            self.clear_flags();
        }
        self.restore(&[tdi::DBG_ECSR, tdi::DBG_DATA]).await
    }
}
