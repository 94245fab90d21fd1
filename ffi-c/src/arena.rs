//! Lays a controller out in the caller's memory: a header, then rules, rings and words, found by offset.

use core::ffi::c_void;

use heapless::Deque;
use trimtab::host::{Core, Entry, Needs, Parts, PartsMut, Ring, Rule};
use trimtab::{Controller, Decision, Memory, Policy, with_ring_size};

use crate::message::Refusal;
use crate::pointer;
use crate::status::{TRIMTAB_MISALIGNED, TRIMTAB_TOO_SMALL, TRIMTAB_UNINITIALISED, trimtab_status};

/// The alignment that a controller's memory needs.
pub const TRIMTAB_ALIGN: u32 = 8;

/// A controller, at the start of the memory that it was initialised in.
pub struct trimtab_controller {
    _opaque: [u8; 0],
}

/// cbindgen:ignore
#[repr(C)]
struct Header {
    stamp: u64,
    layout: Layout,
    latest: Option<Decision>,
    core: Core,
}

impl Header {
    /// Out of line, so that its copy of the header is off the stack when the policy is compiled.
    #[inline(never)]
    unsafe fn write(place: *mut Self, layout: Layout) {
        // SAFETY: the caller's memory is aligned and long enough.
        unsafe { place.write(Self { stamp: 0, layout, latest: None, core: Core::default() }) };
    }
}

const _: () = assert!(align_of::<Header>() <= TRIMTAB_ALIGN as usize);

/// Marks initialised memory. It differs between builds that may lay a controller out differently.
pub(crate) const STAMP: u64 = {
    let mut stamp = u64::from_le_bytes(*b"trimtab\0") ^ (size_of::<Header>() << 16 | size_of::<Rule>()) as u64;
    let mut version = env!("CARGO_PKG_VERSION").as_bytes();
    while let [byte, rest @ ..] = version {
        (stamp, version) = (stamp.rotate_left(7) ^ *byte as u64, rest);
    }
    stamp
};

#[derive(Clone, Copy)]
struct Layout {
    // The rules are few, so these two share a word.
    rule_count: u16,
    first_ring_at: u16,
    later_rings_at: [u32; 3],
    ring_capacities: [u16; 4],
    words_at: u32,
    word_count: u32,
}

impl Layout {
    fn of(needs: &Needs) -> Self {
        let mut end = size_of::<Header>() + needs.rules * size_of::<Rule>();
        let rings = needs.rings.map(|entries| {
            let at = end;
            let (capacity, bytes) = with_ring_size!(entries, SIZE => (SIZE, size_of::<Deque<Entry, SIZE>>()));
            end += bytes.next_multiple_of(8);
            (at as u32, capacity as u16)
        });
        let [first_ring_at, later_rings_at @ ..] = rings.map(|(at, _)| at);
        Self {
            rule_count: needs.rules as u16,
            first_ring_at: first_ring_at as u16,
            later_rings_at,
            ring_capacities: rings.map(|(_, capacity)| capacity),
            words_at: end as u32,
            word_count: needs.words as u32,
        }
    }

    const fn rings_at(&self) -> [u32; 4] {
        let [second, third, fourth] = self.later_rings_at;
        [self.first_ring_at as u32, second, third, fourth]
    }

    const fn bytes(&self) -> usize {
        self.words_at as usize + 8 * self.word_count as usize
    }
}

pub fn storage_size(policy: &Policy) -> usize {
    Layout::of(&policy.needs()).bytes()
}

/// Initialised memory.
pub struct Arena(*mut Header);

pub(crate) fn aligned<T>(memory: *const c_void) -> Result<*mut T, trimtab_status> {
    pointer::check(memory)?;
    if memory.addr().is_multiple_of(TRIMTAB_ALIGN as usize) {
        Ok(memory.cast_mut().cast())
    } else {
        Err(TRIMTAB_MISALIGNED)
    }
}

impl Arena {
    pub unsafe fn initialise(
        memory: *mut c_void,
        bytes: usize,
        policy: &Policy,
    ) -> Result<*mut trimtab_controller, Refusal> {
        let (header, layout) = (aligned::<Header>(memory)?, Layout::of(&policy.needs()));
        if bytes < layout.bytes() {
            return Err(TRIMTAB_TOO_SMALL.into());
        }
        // SAFETY: the memory is aligned and holds the layout, and each part is made valid before it is borrowed.
        unsafe {
            memory.write_bytes(0, layout.bytes());
            Header::write(header, layout);
            for index in 0..layout.rule_count as usize {
                header.add(1).cast::<Rule>().add(index).write(Rule::UNUSED);
            }
            for (at, entries) in layout.rings_at().into_iter().zip(layout.ring_capacities) {
                let ring = header.byte_add(at as usize);
                with_ring_size!(entries as usize, SIZE => ring.cast::<Deque<Entry, SIZE>>().write(Deque::new()));
            }
            Controller::with_memory(policy, Self(header))?;
            (*header).stamp = STAMP;
        }
        Ok(header.cast())
    }

    pub unsafe fn open(controller: *const trimtab_controller) -> Result<Self, trimtab_status> {
        let header = aligned::<Header>(controller.cast())?;
        // SAFETY: the caller's memory holds at least the stamp, which is not trusted to be part of a controller yet.
        let stamp = unsafe { (&raw const (*header).stamp).read() };
        if stamp == STAMP { Ok(Self(header)) } else { Err(TRIMTAB_UNINITIALISED) }
    }

    pub unsafe fn attach(memory: *mut c_void, bytes: usize) -> Result<*mut trimtab_controller, trimtab_status> {
        let header = aligned::<Header>(memory)?;
        // SAFETY: the memory is long enough for a header.
        let fits = bytes >= size_of::<Header>() && bytes >= unsafe { Self::open(header.cast()) }?.layout().bytes();
        if fits { Ok(header.cast()) } else { Err(TRIMTAB_TOO_SMALL) }
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the header is initialised.
        unsafe { &(*self.0).layout }
    }

    pub fn latest(&self) -> Option<Decision> {
        // SAFETY: the header is initialised.
        unsafe { (*self.0).latest }
    }

    pub fn controller(&self) -> Controller<Self> {
        Controller::resume(Self(self.0))
    }

    /// Where the latest decision is kept. The controller does not borrow it.
    pub fn latest_mut(&mut self) -> &mut Option<Decision> {
        // SAFETY: the header is initialised, and nothing else borrows this field.
        unsafe { &mut (*self.0).latest }
    }

    fn pointers(&self) -> (*mut Core, *mut [Rule], *mut [u64], [*mut Ring; 4]) {
        let layout = self.layout();
        let at = |offset: u32| self.0.wrapping_byte_add(offset as usize);
        let rules = core::ptr::slice_from_raw_parts_mut(self.0.wrapping_add(1).cast(), layout.rule_count as usize);
        let words = core::ptr::slice_from_raw_parts_mut(at(layout.words_at).cast(), layout.word_count as usize);
        // A view of a deque is its address and its capacity.
        let ring = |offset: u32, capacity: u16| {
            core::ptr::slice_from_raw_parts_mut(at(offset).cast::<Entry>(), capacity as usize) as *mut Ring
        };
        let ([a, b, c, d], [highs, lows, events, fleet]) = (layout.rings_at(), layout.ring_capacities);
        // SAFETY: the field is within the header.
        (
            unsafe { &raw mut (*self.0).core },
            rules,
            words,
            [ring(a, highs), ring(b, lows), ring(c, events), ring(d, fleet)],
        )
    }
}

impl Memory for Arena {
    fn parts(&self) -> Parts<'_> {
        let (core, rules, words, rings) = self.pointers();
        // SAFETY: `initialise` made each part valid.
        unsafe { Parts { core: &*core, rules: &*rules, words: &*words, rings: rings.map(|ring| &*ring) } }
    }

    fn parts_mut(&mut self) -> PartsMut<'_> {
        let (core, rules, words, rings) = self.pointers();
        // SAFETY: `initialise` made each part valid, they do not overlap, and one call has the controller to itself.
        unsafe {
            PartsMut { core: &mut *core, rules: &mut *rules, words: &mut *words, rings: rings.map(|ring| &mut *ring) }
        }
    }
}
