//! Union-find over the numbers below a count.

pub(super) struct Groups {
    parents: Vec<u32>,
}

impl Groups {
    pub(super) fn new(count: usize) -> Self {
        Self { parents: (0..count as u32).collect() }
    }

    /// The lowest member of the group.
    #[inline]
    pub(super) fn root(&mut self, mut member: u32) -> u32 {
        loop {
            let parent = self.parents[member as usize];
            let grandparent = self.parents[parent as usize];
            if parent == grandparent {
                return parent;
            }
            self.parents[member as usize] = grandparent;
            member = grandparent;
        }
    }

    #[inline]
    pub(super) fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }

    #[inline]
    pub(super) fn join_three(&mut self, a: u32, b: u32, c: u32) {
        let (a, b, c) = (self.root(a), self.root(b), self.root(c));
        // Storing only on a change lets the next look-up start before this one ends.
        if (a ^ b) | (a ^ c) != 0 {
            let lowest = a.min(b).min(c);
            [a, b, c].into_iter().for_each(|root| self.parents[root as usize] = lowest);
        }
    }

    /// Each member's group, numbered from 0 in order of first appearance, and the number of groups.
    pub(super) fn into_labels(mut self) -> (Vec<u32>, usize) {
        let mut count = 0;
        // A parent is never above its child, so it has its label by the time the child is reached.
        for member in 0..self.parents.len() {
            let parent = self.parents[member] as usize;
            self.parents[member] = if parent == member { count } else { self.parents[parent] };
            count += u32::from(parent == member);
        }
        (self.parents, count as usize)
    }
}
