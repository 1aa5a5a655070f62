//! Which temporaries are live into and out of each block, as bit sets.
//!
//! A set with a bit for every temporary would make the whole quadratic. Instead each temporary that
//! leaves its block holds a *column* over the blocks in which it may be live, and then gives it up to
//! another. [`Exiles`] keeps that to a few times the registers, so a set is a few words, whatever the
//! size of the program. One backward sweep fills the sets, and a second takes loops into account
//! (Brandner et al., "Computing Liveness Sets for SSA-Form Programs"). Unlike in the paper, a
//! temporary is never live before its definition, because an SGPR's may be skipped.
//!
//! Later passes go through the blocks in order, and look only at what changes from one to the next.

use super::super::lists::Lists;
use super::super::mir::{BlockId, Program, Temp};
use super::super::spans::Exiles;
use super::Demand;
use crate::abi::File;

const WORD_BITS: usize = u64::BITS as usize;

/// The blocks over which a temporary holds its column.
#[derive(Clone, Copy)]
struct Tenancy {
    temp: Temp,
    defined: BlockId,
    last: BlockId,
    column: u32,
}

/// The index of a tenancy, or [`NONE`].
type Tenant = u32;
const NONE: Tenant = Tenant::MAX;

pub struct LiveSets {
    /// In order of definition.
    tenancies: Vec<Tenancy>,
    /// For each block and one more, the first tenancy that is not defined before it.
    first_defined: Vec<Tenant>,
    /// For each temporary.
    tenants: Vec<Tenant>,
    /// For each block, the temporaries of earlier blocks that it reads.
    uses: Lists<Temp>,
    /// The file whose columns each word of a set has.
    word_files: Vec<File>,
    /// For each block, the set on entry, which leaves out its own phis, and the set on exit.
    words: Vec<u64>,
    /// The registers that those two sets need.
    demands: Vec<[Demand; 2]>,
}

#[derive(Clone, Copy)]
pub enum End {
    Entry,
    Exit,
}

impl LiveSets {
    pub fn find(program: &Program, exiles: &Exiles) -> LiveSets {
        let loops = find_loops(program);
        let mut sets = LiveSets::of_uses(program, exiles, &loops);
        if sets.tenancies.is_empty() {
            return sets;
        }
        let ends: Vec<_> = sets.tenancies.iter().map(|each| each.last).zip(0..).collect();
        let ending = Lists::group(program.blocks.len(), &ends);
        sets.assign_columns(&ending);
        sets.sweep(program, &ending);
        if !loops.is_empty() {
            sets.spread_to_inner_headers(&loops);
            sets.sweep(program, &ending);
        }
        sets
    }

    /// Empty sets, with a tenancy for each temporary that a later block reads.
    fn of_uses(program: &Program, exiles: &Exiles, loops: &[Loop]) -> LiveSets {
        let count = program.blocks.len();
        // For each temporary: the block that defines it, the last that read it, and its tenancy's last.
        let mut blocks = vec![[0; 3]; if count > 1 { program.temp_count } else { 0 }];
        let (mut uses, mut leaving) =
            (Vec::with_capacity(blocks.len()), Vec::with_capacity(blocks.len() / 4));
        let (mut loops, mut open) = (loops.iter().peekable(), Vec::<Loop>::new());
        for block in 0..if count > 1 { count as BlockId } else { 0 } {
            open.truncate(open.partition_point(|each| each.latch >= block));
            open.extend(loops.next_if(|each| each.header == block));
            for inst in program.block_insts(block as usize) {
                for temp in program.used(inst) {
                    let [defined, read, last] = &mut blocks[temp.index()];
                    let defined = *defined;
                    if defined != block
                        && std::mem::replace(read, block) != block
                        && !exiles.contains(temp)
                    {
                        // A read in a loop that began after the definition happens in every iteration.
                        let outermost =
                            open.get(open.partition_point(|each| each.header <= defined));
                        leaving.extend((*last == 0).then_some((defined, temp)));
                        *last = outermost.map_or(block, |each| each.latch);
                        uses.push((block, temp));
                    }
                }
                program.defined(inst).for_each(|temp| blocks[temp.index()][0] = block);
            }
        }
        leaving.sort_by_key(|&(defined, _)| defined);
        let (mut tenancies, mut first_defined) =
            (Vec::with_capacity(leaving.len()), Vec::with_capacity(count + 1));
        let mut tenants = vec![NONE; blocks.len()];
        for defined in 0..count as BlockId {
            first_defined.push(tenancies.len() as Tenant);
            for &(_, temp) in leaving[tenancies.len()..].iter().take_while(|each| each.0 == defined)
            {
                tenants[temp.index()] = tenancies.len() as Tenant;
                tenancies.push(Tenancy { temp, defined, last: blocks[temp.index()][2], column: 0 });
            }
        }
        first_defined.push(tenancies.len() as Tenant);
        LiveSets {
            tenancies,
            first_defined,
            tenants,
            uses: Lists::group(count, &uses),
            word_files: Vec::new(),
            words: Vec::new(),
            demands: vec![Default::default(); count],
        }
    }

    /// A linear scan. `ending` has the tenancies that end with each block.
    fn assign_columns(&mut self, ending: &Lists<Tenant>) {
        let mut free: [Vec<u32>; 2] = Default::default();
        for block in 0..self.demands.len() {
            for tenant in self.first_defined[block]..self.first_defined[block + 1] {
                let tenancy = &mut self.tenancies[tenant as usize];
                let free = &mut free[tenancy.temp.file() as usize];
                if free.is_empty() {
                    let first = (self.word_files.len() * WORD_BITS) as u32;
                    free.extend((first..first + WORD_BITS as u32).rev());
                    self.word_files.push(tenancy.temp.file());
                }
                tenancy.column = free.pop().expect("a word has been added");
            }
            for &tenant in ending.get(block) {
                let Tenancy { temp, column, .. } = self.tenancies[tenant as usize];
                free[temp.file() as usize].push(column);
            }
        }
        self.words = vec![0; 2 * self.demands.len() * self.word_files.len()];
    }

    /// Works out each block's sets from those of its successors.
    fn sweep(&mut self, program: &Program, ending: &Lists<Tenant>) {
        let width = self.word_files.len();
        let mut holders = vec![NONE; width * WORD_BITS];
        let mut scratch = vec![0; 3 * width];
        let (live, rest) = scratch.split_at_mut(width);
        // The columns whose holders take several registers are `wide`.
        let (arriving, wide) = rest.split_at_mut(width);
        for block in (0..program.blocks.len()).rev() {
            for &tenant in ending.get(block) {
                let Tenancy { temp, column, .. } = self.tenancies[tenant as usize];
                holders[column as usize] = tenant;
                set_bit(wide, column, temp.dwords() > 1);
            }
            live.fill(0);
            for file in File::ALL {
                for next in program.blocks[block].successors(file) {
                    for (word, arriving) in arriving.iter_mut().enumerate() {
                        let is_own = self.word_files[word] == file;
                        *arriving = if is_own { self.set(next, End::Entry)[word] } else { 0 };
                    }
                    if next > block + 1 {
                        self.drop_later_definitions(arriving, block, next, &holders);
                    }
                    live.iter_mut().zip(&*arriving).for_each(|(live, more)| *live |= more);
                }
            }
            self.record(block, End::Exit, live, wide, &holders);
            self.defined_in(block..block + 1)
                .iter()
                .for_each(|each| set_bit(live, each.column, false));
            for temp in self.uses.get(block) {
                set_bit(live, self.tenancies[self.tenants[temp.index()] as usize].column, true);
            }
            self.record(block, End::Entry, live, wide, &holders);
        }
    }

    /// Of what is live into `next`, keeps what is defined by the end of `block`. It looks through the
    /// definitions between the two, or through the set if that is shorter.
    fn drop_later_definitions(
        &self,
        set: &mut [u64],
        block: usize,
        next: usize,
        holders: &[Tenant],
    ) {
        let between = self.defined_in(block + 1..next);
        if between.len() <= holders.len() {
            return between.iter().for_each(|each| set_bit(set, each.column, false));
        }
        for (index, word) in set.iter_mut().enumerate() {
            for column in columns(index, *word) {
                let holder = &self.tenancies[holders[column] as usize];
                if holder.defined as usize > block || (holder.last as usize) < next {
                    *word &= !(1 << (column % WORD_BITS));
                }
            }
        }
    }

    fn record(&mut self, block: usize, end: End, live: &[u64], wide: &[u64], holders: &[Tenant]) {
        let mut demand = Demand::default();
        for (index, (&live, &wide)) in live.iter().zip(wide).enumerate() {
            demand[self.word_files[index]] += (live & !wide).count_ones();
            for column in columns(index, live & wide) {
                demand.insert(self.tenancies[holders[column] as usize].temp);
            }
        }
        self.demands[block][end as usize] = demand;
        let start = (2 * block + end as usize) * live.len();
        self.words[start..start + live.len()].copy_from_slice(live);
    }

    /// What is live into a loop is live throughout the loops inside it. Knowing that, the second
    /// sweep finds every header's set complete when it comes to the back edge.
    fn spread_to_inner_headers(&mut self, loops: &[Loop]) {
        let width = self.word_files.len();
        let mut open = Vec::<Loop>::new();
        for &inner in loops {
            open.truncate(open.partition_point(|each| each.latch >= inner.header));
            if let Some(outer) = open.last() {
                let [from, to] = [outer, &inner].map(|each| 2 * each.header as usize * width);
                (0..width).for_each(|word| self.words[to + word] |= self.words[from + word]);
            }
            open.push(inner);
        }
    }

    fn set(&self, block: usize, end: End) -> &[u64] {
        let width = self.word_files.len();
        &self.words[(2 * block + end as usize) * width..][..width]
    }

    fn defined_in(&self, blocks: std::ops::Range<usize>) -> &[Tenancy] {
        &self.tenancies
            [self.first_defined[blocks.start] as usize..self.first_defined[blocks.end] as usize]
    }

    /// Whether some block reads `temp` that does not define it.
    pub fn leaves_block(&self, temp: Temp) -> bool {
        self.tenants.get(temp.index()).is_some_and(|&tenant| tenant != NONE)
    }

    pub fn is_live(&self, temp: Temp, block: usize, end: End) -> bool {
        self.leaves_block(temp) && {
            let Tenancy { defined, last, column, .. } =
                self.tenancies[self.tenants[temp.index()] as usize];
            let (word, bit) = (column as usize / WORD_BITS, column as usize % WORD_BITS);
            (defined..=last).contains(&(block as BlockId))
                && self.set(block, end)[word] >> bit & 1 != 0
        }
    }

    pub fn demand(&self, block: usize, end: End) -> Demand {
        self.demands[block][end as usize]
    }

    /// The temporaries that `block` defines or reads, and that are live after it.
    pub fn named_and_live_out(&self, block: usize) -> impl Iterator<Item = Temp> {
        let defined = self.defined_in(block..block + 1).iter().map(|each| each.temp);
        let named = defined.chain(self.uses.get(block).iter().copied());
        named.filter(move |&temp| self.is_live(temp, block, End::Exit))
    }

    /// For each word, the columns that differ between the entry of `block` and the exit before it.
    fn changed_words(&self, block: usize) -> impl Iterator<Item = u64> {
        let before = block.checked_sub(1).map_or(&[][..], |before| self.set(before, End::Exit));
        before.iter().zip(self.set(block, End::Entry)).map(|(before, after)| before ^ after)
    }

    /// How many temporaries [`Walk::changes`] gives for all the blocks.
    pub fn change_count(&self) -> usize {
        let words = (0..self.demands.len()).flat_map(|block| self.changed_words(block));
        words.filter(|&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    pub fn walk(&self) -> Walk<'_> {
        Walk { sets: self, holders: vec![NONE; self.word_files.len() * WORD_BITS], seen: 0 }
    }
}

/// Lists the members of sets, for blocks that are asked about in order.
pub struct Walk<'a> {
    sets: &'a LiveSets,
    holders: Vec<Tenant>,
    /// How many tenancies have been given their columns.
    seen: Tenant,
}

impl Walk<'_> {
    /// The temporaries that are live either into `block` or out of the one before it, but not both.
    pub fn changes(&mut self, block: usize) -> impl Iterator<Item = Temp> {
        let sets = self.sets;
        self.members(block, sets.changed_words(block))
    }

    pub fn live(&mut self, block: usize, end: End) -> impl Iterator<Item = Temp> {
        let sets = self.sets;
        self.members(block + end as usize, sets.set(block, end).iter().copied())
    }

    /// The temporaries of a set, all of which are defined before `block`.
    fn members(
        &mut self,
        block: usize,
        words: impl Iterator<Item = u64>,
    ) -> impl Iterator<Item = Temp> {
        let (tenancies, end) = (&self.sets.tenancies, self.sets.first_defined[block]);
        for tenant in std::mem::replace(&mut self.seen, end)..end {
            self.holders[tenancies[tenant as usize].column as usize] = tenant;
        }
        let columns = words.enumerate().flat_map(|(index, word)| columns(index, word));
        columns.map(|column| tenancies[self.holders[column] as usize].temp)
    }
}

/// The two ends of a back edge.
#[derive(Clone, Copy)]
struct Loop {
    header: BlockId,
    latch: BlockId,
}

/// In order of their headers.
fn find_loops(program: &Program) -> Vec<Loop> {
    let mut loops = Vec::new();
    for (latch, block) in (0..).zip(&program.blocks) {
        let targets = block.successors(File::Sgpr).map(|next| next as BlockId);
        loops.extend(targets.filter(|&next| next <= latch).map(|header| Loop { header, latch }));
    }
    loops.sort_unstable_by_key(|each| each.header);
    loops
}

fn set_bit(words: &mut [u64], column: u32, value: bool) {
    let (word, bit) = (&mut words[column as usize / WORD_BITS], column as usize % WORD_BITS);
    *word = *word & !(1 << bit) | u64::from(value) << bit;
}

/// The columns that are set in the word of a set that has this `index`.
fn columns(index: usize, mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let column = (word != 0).then(|| index * WORD_BITS + word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        column
    })
}
