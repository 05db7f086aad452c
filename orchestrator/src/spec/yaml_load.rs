//! YAML text to a value, within limits. A candidate's YAML is model-written, and is read on the host.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};
use yaml_serde::{Error, Value};

const MAX_EXPANDED_MIB: usize = 64;
/// About what a value takes in memory, beside its text.
const BYTES_A_VALUE: usize = 64;
/// The parser's time grows with the square of the depth before it gets to its own limit of 128 levels.
const MAX_OPEN_BRACKETS: usize = 1000;

pub(super) fn load(text: &str) -> Result<Value, Error> {
    let mut depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(b"[{".contains(&byte))).saturating_sub(b"]}".contains(&byte).into());
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_OPEN_BRACKETS) {
        return Err(de::Error::custom(format!("more than {MAX_OPEN_BRACKETS} brackets are open at once")));
    }
    Weigh(&Cell::new(0)).deserialize(yaml_serde::Deserializer::from_str(text))?;
    let mut value = yaml_serde::from_str(text)?;
    merge(&mut value)?;
    Ok(value)
}

/// Innermost first: the library alone does not follow a `<<` inside a mapping that is itself merged.
fn merge(value: &mut Value) -> Result<(), Error> {
    match value {
        Value::Mapping(mapping) => mapping.values_mut().try_for_each(merge)?,
        Value::Sequence(items) => items.iter_mut().try_for_each(merge)?,
        Value::Tagged(tagged) => return merge(&mut tagged.value),
        _ => {}
    }
    if value.get("<<").is_some() { value.apply_merge() } else { Ok(()) }
}

/// Adds up the document with its aliases written out, and keeps none of it.
#[derive(Clone, Copy)]
struct Weigh<'a>(&'a Cell<usize>);

impl Weigh<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.update(|so_far| so_far + bytes);
        match self.0.get() > MAX_EXPANDED_MIB << 20 {
            true => Err(E::custom(format!("with its aliases written out it takes over {MAX_EXPANDED_MIB} MiB"))),
            false => Ok(()),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Weigh<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.add(BYTES_A_VALUE)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! weightless {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $kind)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Weigh<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    weightless!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    weightless!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
