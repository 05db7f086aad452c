//! MCP servers over HTTP: what MCP allows them and a model's provider does not, and their faults.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use serde_json::{Value, json};

use super::{calling, lab_with};
use crate::scripted::Scripted;

async fn listen(servers: MethodRouter) -> SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/{server}", servers)).into_future());
    address
}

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
    let address = listen(post(answer)).await;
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

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_server_that_freezes_in_a_call_is_the_harness_failing_and_a_slow_tool_is_not() {
    for (freezes, outcome) in [(true, "scored"), (false, "agent_failed")] {
        // Each greeting outlasts the agent's time. The first call never ends, nor, if it freezes, the next request.
        let stalls = Arc::new(AtomicUsize::new(0));
        let serve = async move |server: Path<String>, call: Json<Value>| {
            let is_stalled = match stalls.load(Ordering::Relaxed) {
                0 => call["method"] == "tools/call",
                count => freezes && count == 1 && call["method"] == "initialize",
            };
            if is_stalled {
                stalls.fetch_add(1, Ordering::Relaxed);
                std::future::pending::<()>().await;
            }
            tokio::time::sleep(Duration::from_secs(if call["method"] == "initialize" { 5 } else { 0 })).await;
            answer(server, call).await
        };
        let url = format!("http://{}/shelf", listen(post(serve)).await);
        let model = Scripted::new(calling(vec![("files_get", json!({}))]));
        let spec = format!("mcp: {{servers: {{shelf: {{transport: http, url: '{url}'}}}}}}\n");
        let lab = lab_with(&model, "openai", &format!("{spec}runtime: {{timeout_seconds: 4}}\n"));
        let trial = lab.trueup("eval train/a --agent . --json -o out").exits(0).json()["trials"][0].take();
        assert!(trial["outcome"] == outcome && !model.requests().is_empty(), "{trial}");
    }
}
