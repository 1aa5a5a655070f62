//! The stores that silicon would still have in flight, and what a wave must not do until a wait on `vscnt` covers them.

use scoria_sim_mem::Fault;

#[derive(Clone, Copy)]
pub(crate) enum Store {
    /// One that a pixel shader may read.
    Plain,
    /// To the attribute ring.
    Attribute,
    Scratch,
    /// One that only takes a place in the count.
    Other,
}

#[derive(Clone, Copy)]
struct Pending {
    /// How many stores the wave had issued, itself included.
    ticket: u32,
    va: u64,
}

#[derive(Default)]
pub(crate) struct Stores {
    issued: u32,
    /// The last of each kind, unless it is known to have ended. Stores end in order.
    last: [Option<Pending>; Store::Other as usize + 1],
    has_attributes: bool,
    /// The address of a plain store that was in flight at the last position export.
    behind_position: Option<u64>,
    /// That of a store to the attribute ring which had not ended at the last export, or came after it.
    behind_export: Option<u64>,
}

impl Stores {
    fn in_flight(&self, kind: Store) -> Option<u64> {
        self.last[kind as usize].map(|store| store.va)
    }

    /// The address of one that other waves are to see, and that has not ended.
    pub fn any_in_flight(&self) -> Option<u64> {
        self.in_flight(Store::Plain).or(self.in_flight(Store::Other))
    }

    #[inline]
    pub fn issue(&mut self, kind: Store, lanes: u64, va: u64) {
        self.issued = self.issued.wrapping_add(1);
        if lanes != 0 {
            self.last[kind as usize] = Some(Pending { ticket: self.issued, va });
            if let Store::Attribute = kind {
                (self.has_attributes, self.behind_export) = (true, Some(va));
            }
        }
    }

    pub fn wait(&mut self, count: u16) {
        for last in &mut self.last {
            last.take_if(|store| self.issued.wrapping_sub(store.ticket) >= count.into());
        }
    }

    /// RADV leaves the stores of a merged stage's first half in flight.
    pub fn pass_barrier(&mut self) {
        self.last[Store::Plain as usize] = None;
    }

    pub fn pass_export(&mut self, is_last_position: bool) {
        self.behind_export = self.in_flight(Store::Attribute);
        if is_last_position {
            self.behind_position = self.in_flight(Store::Plain);
        }
    }

    /// Freeing a wave's VGPRs frees its scratch memory too (`deallocate_vgprs` in ACO's `aco_insert_waitcnt.cpp`).
    pub fn check_dealloc(&self) -> Result<(), Fault> {
        let Some(va) = self.in_flight(Store::Scratch) else { return Ok(()) };
        let message = format!(
            "a wave frees its scratch memory before a wait on vscnt covers the store at {va:#x}"
        );
        Err(Fault::strict("missing-wait", message))
    }

    /// With no parameters to wait for, pixel waves start at the last position export (ACO's `README-ISA.md`).
    pub fn check_before_pixels(&self, exports_parameters: bool) -> Result<(), Fault> {
        let Some(va) = self.behind_position.filter(|_| !exports_parameters && !self.has_attributes)
        else {
            return Ok(());
        };
        let message =
            format!("pixel waves can start before a wait on vscnt covers the store at {va:#x}");
        Err(Fault::strict("missing-wait", message))
    }

    /// For a chip with `Bugs::attribute_stores_need_wait`.
    pub fn check_attributes(&self) -> Result<(), Fault> {
        let Some(va) = self.behind_export else { return Ok(()) };
        let message = format!(
            "a wave's last export gives its part of the attribute ring away before a wait on vscnt covers the \
             store at {va:#x}"
        );
        Err(Fault::strict("attribute-wait", message))
    }
}
