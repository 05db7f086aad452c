//! JSON Schemas of the profile and the run config, made from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::config::IGNORED;
use super::{RunConfig, Settings};

pub fn profile_schema() -> Schema {
    schema_of::<Settings>("trueup profile")
}

pub fn config_schema() -> Schema {
    schema_of::<RunConfig>("trueup run config")
}

/// Draft 7 is the newest that editors' YAML plug-ins all read.
fn schema_of<T: JsonSchema>(title: &str) -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(allow_ignored_keys)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema
}

/// trueup only warns of NeMo's keys that have no effect, so the schema must not refuse them.
fn allow_ignored_keys(schema: &mut Schema) {
    let Some(config) = schema.get_mut("properties").filter(|keys| keys.get("objective_function").is_some()) else {
        return;
    };
    for (table, keys) in IGNORED {
        let known: &mut Value = if table.is_empty() { config } else { &mut config[table]["properties"] };
        keys.iter().for_each(|key| known[key] = json!({"description": "No effect in trueup", "deprecated": true}));
    }
}
