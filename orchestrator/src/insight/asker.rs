//! Questions to a model, with the answers kept so that none is paid for twice.

use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::candidate::sha256;
use crate::journal::write_json;
use crate::model::{Refused, Ticket};

pub struct Asker {
    pub ticket: Ticket,
    /// The folder of earlier answers.
    pub memo: PathBuf,
}

impl Asker {
    pub(super) async fn ask<T: DeserializeOwned>(&self, system: &str, prompt: &str, schema: &Value) -> Result<T> {
        let file = self.memo.join(sha256(json!([self.ticket.model(), system, prompt, schema]).to_string()) + ".json");
        if let Some(answer) = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(answer);
        }
        let answer: Value = self.ticket.chat().json(system, prompt, schema).await?;
        write_json(&file, &answer)?;
        Ok(serde_json::from_value(answer).map_err(|error| Refused(error.to_string()))?)
    }

    /// For when the same questions should get new answers.
    pub(super) fn forget(&self) {
        let _ = std::fs::remove_dir_all(&self.memo);
    }
}

/// The schema of an object with exactly these keys, as providers' strict modes want it.
pub(super) fn record(properties: Value) -> Value {
    let keys: Vec<&String> = properties.as_object().into_iter().flat_map(|keys| keys.keys()).collect();
    json!({"type": "object", "required": keys, "properties": properties, "additionalProperties": false})
}

pub(super) fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

pub(super) fn text() -> Value {
    json!({"type": "string"})
}
