//! Takes out of a request what would get round the pinned model, the meter or a sandbox's lack of a network.

use serde_json::{Map, Value};

use super::format::text;

/// These would pick another model, server, payer or tariff, or work that the meter does not see.
const WITHHELD_KEYS: [&str; 13] = [
    "api_base",
    "background",
    "base_url",
    "billing_policy",
    "container",
    "fallbacks",
    "mcp_servers",
    "models",
    "plugins",
    "search_parameters",
    "service_tier",
    "speed",
    "web_search_options",
];
/// How the types of the tools start that the caller runs, or that only pick among them or call them.
/// Providers keep adding tools that they run themselves, so those cannot be listed.
const CALLERS_TOOLS: [&str; 13] = [
    "apply_patch",
    "bash_",
    "browser_toolset",
    "computer",
    "custom",
    "function",
    "local_shell",
    "memory_",
    "namespace",
    "programmatic_tool_calling",
    "shell",
    "text_editor_",
    "tool_search",
];

pub(super) fn withhold(request: &mut Map<String, Value>) {
    request.retain(|key, _| !WITHHELD_KEYS.contains(&key.as_str()));
    // In the Responses format an item of the conversation can add tools.
    let items = request.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten();
    let adds_tools = |item: &&mut Value| matches!(text(&item["type"]), "additional_tools" | "tool_search_output");
    items.filter(adds_tools).filter_map(|item| item.get_mut("tools")).for_each(|tools| _ = leaves_none(tools));
    // OpenAI refuses an empty list, and a choice among no tools.
    if request.get_mut("tools").is_some_and(leaves_none) {
        request.retain(|key, _| !["tools", "tool_choice", "parallel_tool_calls"].contains(&key.as_str()));
    }
}

/// Removes the hosted tools, and says whether that took the last one.
fn leaves_none(tools: &mut Value) -> bool {
    let Some(tools) = tools.as_array_mut().filter(|tools| !tools.is_empty()) else { return false };
    tools.retain(|tool| {
        let kind = text(&tool["type"]);
        let is_callers = kind.is_empty() || CALLERS_TOOLS.iter().any(|start| kind.starts_with(start));
        is_callers && !text(&tool["environment"]["type"]).starts_with("container")
    });
    tools.is_empty()
}
