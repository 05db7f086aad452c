//! What MCP allows a server, and a model's provider does not.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{calling, lab_with};
use crate::scripted::Scripted;

/// `shelf` lists its tools on two pages, and `notes` has none.
async fn answer(Path(server): Path<String>, Json(call): Json<Value>) -> Response {
    let tools = |names: &[String]| -> Value {
        names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect()
    };
    let mut reply = json!({"jsonrpc": "2.0", "id": call["id"]});
    match (call["method"].as_str().unwrap(), server == "shelf") {
        ("initialize", has_tools) => {
            let capabilities = if has_tools { json!({"tools": {}}) } else { json!({"resources": {}}) };
            reply["result"] = json!({"protocolVersion": "2025-03-26", "capabilities": capabilities, "serverInfo": {"name": server, "version": "1"}});
        }
        ("tools/list", false) => reply["error"] = json!({"code": -32601, "message": "Method not found"}),
        ("tools/list", _) if call["params"]["cursor"].is_null() => {
            let long = ["a", "b", "c"].map(|end| "x".repeat(70) + end);
            reply["result"] = json!({"tools": tools(&long), "nextCursor": "more"});
        }
        ("tools/list", _) => reply["result"] = json!({"tools": tools(&["files.get".into(), "files.burn".into()])}),
        ("tools/call", _) => {
            let files =
                [json!({"uri": "file:///a.txt", "text": "one\ntwo"}), json!({"uri": "file:///b.stl", "blob": "AAAA"})];
            reply["result"] = json!({"content": files.map(|file| json!({"type": "resource", "resource": file}))});
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    }
    Json(reply).into_response()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn every_page_of_tools_is_offered_in_a_form_that_providers_take() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/{server}", axum::routing::post(answer))).into_future(),
    );
    let model = Scripted::new(calling(vec![("files_get", json!({}))]));
    let servers =
        ["shelf", "notes"].map(|id| format!("{id}: {{transport: streamable-http, url: 'http://{address}/{id}'}}"));
    let lab = lab_with(
        &model,
        "openai",
        &format!("mcp: {{servers: {{{}}}}}\ntools: {{blocked: [files.burn]}}\n", servers.join(", ")),
    );
    lab.trueup("eval train/a --agent . -o out").exits(0);

    let last = model.requests().pop().unwrap();
    let names: BTreeSet<_> =
        last.tools().into_iter().filter(|name| name.contains("xxx") || name.contains("files")).collect();
    assert!(names.len() == 4 && names.iter().all(|name| name.len() <= 64 && !name.contains("burn")), "{names:?}");
    assert!(
        last.body["tools"]
            .as_array()
            .unwrap()
            .iter()
            .all(|tool| tool["function"]["parameters"]["properties"].is_object())
    );
    assert_eq!(last.results(), ["file:///a.txt:\none\ntwo\n[the binary file file:///b.stl]"]);
}
