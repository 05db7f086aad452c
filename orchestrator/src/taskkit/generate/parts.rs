//! Decides which parts a dataset holds.

use clap::ValueEnum;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::family::Family;
use super::recipe::Recipe;
use crate::spec::Split;

/// What to generate.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub seed: u64,
    pub train: u16,
    pub validation: u16,
    pub test: u16,
    /// Kept out of train and validation, to show whether a gain carries over to a new kind of part.
    pub test_only: Family,
}

#[derive(Debug, PartialEq)]
pub struct Part {
    pub split: Split,
    /// It says nothing of the family, because a proposer sees it.
    pub name: String,
    pub family: Family,
    /// How far the mesh may stray from the solid, in millimetres.
    pub deflection: f64,
    pub(super) recipe: Recipe,
}

impl Order {
    /// Families take turns within a split. Each part has a random stream of its own, so asking for more parts
    /// changes none of the others.
    pub fn parts(&self) -> Vec<Part> {
        let mut families = Family::value_variants().to_vec();
        families.sort_by_key(|family| *family != self.test_only);
        let splits = [(Split::Train, self.train), (Split::Validation, self.validation), (Split::Test, self.test)];
        let mut parts = Vec::new();
        for (split, count) in splits {
            let turns = families.iter().filter(|family| split == Split::Test || **family != self.test_only).cycle();
            for (number, &family) in (1..=count).zip(turns) {
                let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
                rng.set_stream((split as u64) << 16 | u64::from(number));
                let deflection = f64::from(rng.random_range(4..=12)) / 100.0;
                let name = format!("{split}-{number:02}");
                parts.push(Part { split, name, family, deflection, recipe: family.draw(&mut rng) });
            }
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ORDER: Order = Order { seed: 5, train: 20, validation: 7, test: 7, test_only: Family::Scoop };

    #[test]
    fn splits_are_balanced_and_one_family_is_only_in_test() {
        let parts = ORDER.parts();
        let count = |split, family| parts.iter().filter(|part| (part.split, part.family) == (split, family)).count();
        for &family in Family::value_variants() {
            let counts = [Split::Train, Split::Validation, Split::Test].map(|split| count(split, family));
            match family {
                Family::Scoop => assert_eq!(counts, [0, 0, 2]),
                _ => assert!(matches!(counts, [4, 1 | 2, 1]), "{family:?}: {counts:?}"),
            }
        }
    }

    #[test]
    fn no_two_parts_are_alike_and_more_parts_change_none() {
        let (parts, more, other) =
            (ORDER.parts(), Order { train: 50, ..ORDER }.parts(), Order { seed: 6, ..ORDER }.parts());
        for part in &parts {
            let alike = more.iter().chain(&other).filter(|other| other.recipe.dimensions == part.recipe.dimensions);
            assert_eq!(alike.collect::<Vec<_>>(), [part]);
        }
    }
}
