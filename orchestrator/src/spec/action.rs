//! What can be done at a desktop. The comments on these types are what a model reads about its tools.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::closest;

pub type Point = [i32; 2];

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Shows the screen. Every point is [x, y] in the pixels of this picture, from its top left.
    Screenshot {},
    /// Shows a part of the screen enlarged. Points still refer to the whole screenshot.
    Zoom {
        /// Left, top, right and bottom.
        region: [i32; 4],
    },
    /// Clicks at a point, or where the pointer is.
    Click {
        at: Option<Point>,
        button: Option<Button>,
        /// 2 for a double click, 3 for a triple.
        count: Option<u32>,
        /// Keys to hold meanwhile, such as ctrl or ctrl+shift.
        hold: Option<String>,
    },
    /// Moves the pointer without clicking.
    Move { at: Point, hold: Option<String> },
    /// Presses a button at the first point, moves through the others, and lets go.
    Drag { path: Vec<Point>, button: Option<Button>, hold: Option<String> },
    /// Turns the wheel at a point, or where the pointer is.
    Scroll {
        at: Option<Point>,
        direction: Direction,
        /// Notches of the wheel; 3 if unset.
        amount: Option<u32>,
        hold: Option<String>,
    },
    /// Types text. A line break presses Return, and a tab presses Tab.
    Type { text: String },
    /// Presses a key or a combination, such as Return, F2 or ctrl+s. Spaces separate several, as in `v f`.
    Key {
        keys: String,
        repeat: Option<u32>,
        /// How long to keep it down.
        seconds: Option<f64>,
    },
    /// Lets time pass. Every other action already waits until the screen is still.
    Wait { seconds: Option<f64> },
    /// Presses a mouse button and keeps it down, or lets it go.
    MouseButton { down: bool, button: Option<Button> },
    /// Says where the pointer is.
    Pointer {},
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Button {
    #[default]
    Left,
    #[serde(alias = "wheel")]
    Middle,
    Right,
    Back,
    Forward,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Up,
    Down,
    Left,
    Right,
}

/// An action as a tool.
pub struct ActionTool {
    pub name: String,
    pub description: String,
    pub schema: Map<String, Value>,
}

impl Action {
    pub fn tools() -> Vec<ActionTool> {
        let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Self>().to_value();
        let tool = |variant: &Value| {
            let (name, schema) = variant["properties"].as_object()?.iter().next()?;
            let mut schema = schema.as_object()?.clone();
            // OpenAI refuses a tool that has no `properties`.
            schema.entry("properties").or_insert(json!({}));
            Some(ActionTool { name: name.clone(), description: variant["description"].as_str()?.to_owned(), schema })
        };
        schema["oneOf"].as_array().into_iter().flatten().filter_map(tool).collect()
    }

    /// The error is for the model or the person who wrote it.
    pub fn named(name: &str, arguments: Value) -> Result<Self, String> {
        serde_json::from_value(json!({name: arguments})).map_err(|error| {
            let tools = Self::tools();
            let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            match closest(name, names.iter().copied()) {
                _ if names.contains(&name) => format!("`{name}`: {error}"),
                Some(meant) => format!("there is no action `{name}`; did you mean `{meant}`?"),
                None => format!("there is no action `{name}`; there are {}", names.join(", ")),
            }
        })
    }

    /// What `named` would make it from.
    pub fn parts(&self) -> (String, Value) {
        let whole = json!(self);
        let (name, arguments) = whole.as_object().and_then(|whole| whole.iter().next()).unzip();
        let given = arguments.and_then(Value::as_object).into_iter().flatten().filter(|(_, value)| !value.is_null());
        (name.cloned().unwrap_or_default(), given.map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}
