//! Random control-flow graphs, in every shape that SPIR-V's rules for structured control flow allow
//! (section 2.11 of the specification). Nothing here makes a block reachable or a loop finite.

use fastrand::Rng;

/// An index into [`Graph::blocks`]. The entry is 0.
pub type Label = usize;

#[derive(Clone, Copy)]
pub enum Header {
    Selection { merge: Label },
    Loop { merge: Label, continue_target: Label },
}

#[derive(Clone, Default)]
pub enum Exit {
    Branch(Label),
    Conditional([Label; 2]),
    Switch {
        default: Label,
        cases: Vec<Label>,
    },
    Return,
    Kill,
    #[default]
    Unreachable,
}

#[derive(Clone, Default)]
pub struct Block {
    pub header: Option<Header>,
    pub exit: Exit,
}

impl Block {
    pub fn successors(&self) -> Vec<Label> {
        match &self.exit {
            Exit::Branch(target) => vec![*target],
            Exit::Conditional(targets) => targets.to_vec(),
            Exit::Switch { default, cases } => [&[*default], &cases[..]].concat(),
            Exit::Return | Exit::Kill | Exit::Unreachable => Vec::new(),
        }
    }
}

pub struct Graph {
    pub blocks: Vec<Block>,
}

impl Graph {
    pub fn generate(random: &mut Rng, constructs: usize, may_kill: bool) -> Graph {
        let mut generator = Generator {
            random,
            blocks: Vec::new(),
            continue_targets: Vec::new(),
            constructs,
            may_kill,
        };
        let entry = generator.block();
        generator.region(entry, &Scope { may_return: true, ..Scope::default() });
        generator.empty_dead_switches();
        generator.empty_unnamed();
        generator.add_orphans();
        Graph { blocks: generator.blocks }
    }

    pub fn predecessors(&self, label: Label) -> Vec<Label> {
        let all = 0..self.blocks.len();
        all.filter(|&from| self.blocks[from].successors().contains(&label)).collect()
    }

    /// For each block, the others that every path to it passes. An unreachable block is given the entry.
    pub fn dominators(&self) -> Vec<Vec<Label>> {
        let reachable = reached_without(&self.blocks, None);
        let mut dominators = vec![Vec::new(); self.blocks.len()];
        for dominator in 0..self.blocks.len() {
            for (label, reached) in
                reached_without(&self.blocks, Some(dominator)).into_iter().enumerate()
            {
                if label != dominator && !reached && (reachable[label] || dominator == 0) {
                    dominators[label].push(dominator);
                }
            }
        }
        dominators
    }
}

/// For each block, whether a path from the entry reaches it without passing `avoided`.
fn reached_without(blocks: &[Block], avoided: Option<Label>) -> Vec<bool> {
    let (mut reached, mut work) = (vec![false; blocks.len()], vec![0]);
    while let Some(label) = work.pop() {
        if Some(label) != avoided && !std::mem::replace(&mut reached[label], true) {
            work.extend(blocks[label].successors());
        }
    }
    reached
}

/// Where the blocks of one construct may branch to.
#[derive(Clone, Default)]
struct Scope {
    /// Where a path goes that does nothing special. With none, it returns.
    end: Option<Label>,
    /// Targets that only the construct's own blocks may name: the merge of a selection, its other arm, or
    /// the next case. A header has named each, so a branch to one needs no merge of its own.
    near: Vec<Label>,
    /// The merge and the continue target of the innermost loop.
    loop_exits: Vec<Label>,
    switch_merge: Option<Label>,
    /// A continue construct may be left only by its last block.
    may_return: bool,
}

impl Scope {
    fn far(&self) -> Vec<Label> {
        self.loop_exits.iter().copied().chain(self.switch_merge).collect()
    }

    fn exits(&self) -> Vec<Label> {
        [self.near.clone(), self.far()].concat()
    }
}

struct Generator<'a> {
    random: &'a mut Rng,
    blocks: Vec<Block>,
    continue_targets: Vec<Label>,
    /// How many more may be made.
    constructs: usize,
    may_kill: bool,
}

impl Generator<'_> {
    fn block(&mut self) -> Label {
        self.blocks.push(Block::default());
        self.blocks.len() - 1
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn either_way(&mut self, a: Label, b: Label) -> Exit {
        Exit::Conditional(if self.random.bool() { [a, b] } else { [b, a] })
    }

    /// Fills a construct's path from `first`, and ends it.
    fn region(&mut self, first: Label, scope: &Scope) {
        let last = self.sequence(first, scope);
        let exits = scope.exits();
        let (exit, other) = (self.random.choice(&exits).copied(), self.random.choice(exits));
        self.blocks[last].exit = match (self.random.u32(..24), scope.end, exit.zip(other)) {
            (0, ..) if scope.may_return && first != 0 => Exit::Unreachable,
            (1, ..) if scope.may_return && self.may_kill => Exit::Kill,
            (2..5, ..) if scope.may_return => Exit::Return,
            (5..8, _, Some((exit, _))) => Exit::Branch(exit),
            (8..10, _, Some((exit, other))) => Exit::Conditional([exit, other]),
            (10..13, Some(end), Some((exit, _))) => self.either_way(end, exit),
            (_, Some(end), _) => Exit::Branch(end),
            _ => Exit::Return,
        };
    }

    /// Some constructs in a row. Gives the block after them, which has no exit yet.
    fn sequence(&mut self, mut block: Label, scope: &Scope) -> Label {
        let is_outermost = block == 0;
        let mut share = if is_outermost { usize::MAX } else { self.random.usize(..3) };
        while share > 0 && self.constructs > 0 {
            (share, self.constructs) = (share - 1, self.constructs - 1);
            let next = self.block();
            match (self.random.u32(..12), self.random.choice(scope.exits())) {
                (0..3, _) => self.selection(block, next, scope),
                (3..5, _) => self.switch(block, next, scope),
                (5..8, _) if block != 0 => self.looping(block, next, scope),
                (8..11, Some(exit)) => self.blocks[block].exit = self.either_way(next, exit),
                (8, None) => self.blocks[block].exit = Exit::Conditional([next; 2]),
                _ => self.blocks[block].exit = Exit::Branch(next),
            }
            block = next;
        }
        block
    }

    fn selection(&mut self, header: Label, merge: Label, outer: &Scope) {
        let mut scope = Scope { end: Some(merge), near: vec![merge], ..outer.clone() };
        // The arms may meet before the merge.
        for _ in 0..[0, 0, 0, 0, 1, 2][self.random.usize(..6)] {
            let join = self.block();
            self.region(join, &scope);
            scope.end = Some(join);
        }
        let mut arms = Vec::new();
        for _ in 0..2 {
            // Unless the header names a join, only an arm leads there.
            let needs_arm = arms.is_empty() && scope.end != Some(merge);
            let arm = match self.random.u32(..8) {
                0 | 1 if !needs_arm => scope.end.unwrap_or(merge),
                2 if !needs_arm => self.random.choice(scope.exits()).unwrap_or(merge),
                _ => {
                    let arm = self.block();
                    self.region(arm, &scope);
                    // One arm may run on into the other.
                    if self.one_in(4) {
                        scope.near.push(arm);
                    }
                    arm
                }
            };
            arms.push(arm);
        }
        let exit = self.either_way(arms[0], arms[1]);
        self.blocks[header] = Block { header: Some(Header::Selection { merge }), exit };
    }

    fn switch(&mut self, header: Label, merge: Label, outer: &Scope) {
        let targets: Vec<Label> = (0..self.random.usize(..5)).map(|_| self.block()).collect();
        let default = *targets.get(self.random.usize(..=targets.len())).unwrap_or(&merge);
        let mut cases = Vec::new();
        let mut is_fallen_into = false;
        for (index, &target) in targets.iter().enumerate() {
            // A case stands directly before the one that it falls into, the default aside.
            if !is_fallen_into && self.one_in(6) {
                cases.push(merge);
            }
            let literals = if target == default { self.one_in(3).into() } else { 1 };
            cases.extend(vec![target; literals * self.random.usize(1..3)]);
            let next = targets.get(index + 1).copied().filter(|_| self.random.bool());
            let (end, near) = (next.or(Some(merge)), Vec::from_iter(next));
            self.region(target, &Scope { end, near, switch_merge: Some(merge), ..outer.clone() });
            is_fallen_into = next.is_some();
        }
        let exit = Exit::Switch { default, cases };
        self.blocks[header] = Block { header: Some(Header::Selection { merge }), exit };
    }

    fn looping(&mut self, header: Label, merge: Label, outer: &Scope) {
        let (mut continue_target, mut last, mut is_tested) = (header, header, false);
        // A single block is its own continue target, and no block is that of two loops.
        if !self.one_in(5) || self.continue_targets.contains(&header) {
            continue_target = self.block();
        }
        self.continue_targets.push(continue_target);
        if continue_target != header {
            let first = if self.one_in(8) { continue_target } else { self.block() };
            if first != continue_target {
                let (end, loop_exits) = (Some(continue_target), vec![merge, continue_target]);
                let may_return = outer.may_return;
                self.region(first, &Scope { end, loop_exits, may_return, ..Scope::default() });
            }
            is_tested = self.random.bool();
            self.blocks[header].exit = match is_tested {
                true => self.either_way(first, merge),
                false if self.one_in(4) => self.either_way(first, continue_target),
                false => Exit::Branch(first),
            };
            last = self.sequence(continue_target, &Scope::default());
        }
        let is_plain = self.one_in(if is_tested { 2 } else { 10 });
        self.blocks[last].exit =
            if is_plain { Exit::Branch(header) } else { self.either_way(header, merge) };
        self.blocks[header].header = Some(Header::Loop { merge, continue_target });
    }

    /// spirv-val 2023.1 misjudges how deep an unreachable case is nested, and then refuses its breaks.
    fn empty_dead_switches(&mut self) {
        let reachable = reached_without(&self.blocks, None);
        for (block, is_reachable) in self.blocks.iter_mut().zip(reachable) {
            if let (Some(Header::Selection { merge }), Exit::Switch { .. }, false) =
                (block.header, &block.exit, is_reachable)
            {
                block.exit = Exit::Switch { default: merge, cases: Vec::new() };
            }
        }
    }

    /// If every arm has left early, nothing names their join. The rules let no construct start there.
    fn empty_unnamed(&mut self) {
        let (mut named, mut work) = (vec![Block::default(); self.blocks.len()], vec![0]);
        let mut is_seen = vec![false; self.blocks.len()];
        while let Some(label) = work.pop() {
            if !std::mem::replace(&mut is_seen[label], true) {
                named[label] = self.blocks[label].clone();
                work.extend(named[label].successors());
                match named[label].header {
                    Some(Header::Selection { merge }) => work.push(merge),
                    Some(Header::Loop { merge, continue_target }) => {
                        work.extend([merge, continue_target])
                    }
                    None => {}
                }
            }
        }
        self.blocks = named;
    }

    /// Compilers leave a block that nothing names for the code after a `break` or a `return`. It is in no
    /// loop, and so may not branch to a continue target.
    fn add_orphans(&mut self) {
        for target in 1..self.blocks.len() {
            if self.one_in(16) && !self.continue_targets.contains(&target) {
                let orphan = self.block();
                self.blocks[orphan].exit = Exit::Branch(target);
            }
        }
    }
}
