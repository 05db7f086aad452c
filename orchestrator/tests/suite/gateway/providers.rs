//! The gateway and the host's client, against what hosted providers are known to send and to refuse.

use genai::chat::{ChatMessage, ChatRequest, ContentPart, Tool, ToolResponse};
use serde_json::{Value, json};
use trueup::model::{Refused, Ticket, Unreadable};
use trueup::spec::{Problem, Role};

use super::{Caller, gateway_of, in_turn};
use crate::scripted::{Reply, Scripted};

fn whole(body: Value) -> Reply {
    Reply { body: Some(body), ..Reply::default() }
}

fn failing(status: u16, error: Value) -> Reply {
    Reply { status: Some(status).filter(|status| *status != 200), ..whole(json!({"error": error})) }
}

fn with_header(name: &'static str, value: &str, reply: Reply) -> Reply {
    Reply { headers: vec![(name, value.into()), ("retry-after-ms", "0".into())], ..reply }
}

fn ticket(server: &Scripted, provider: &str, model: &str) -> Ticket {
    let named = server.model(provider).replace("model: scripted", &format!("model: {model}"));
    gateway_of(&format!("{{default: {}, other: {named}}}", server.model(provider))).ticket(Role::Agent).unwrap()
}

fn with_tool(name: &str) -> ChatRequest {
    ChatRequest::from_user("Go.").with_tools([Tool::new(name).with_schema(json!({"type": "object"}))])
}

/// What becomes of the second call, after one that worked and before another that would.
async fn fate(reply: Reply, path: &str, stream: bool) -> &'static str {
    let server = in_turn(vec![Reply::text("first"), reply, Reply::text("again")]);
    let caller = Caller::of(&server).await;
    caller.ask(path, false).await;
    let (_, text) = caller.ask(path, stream).await;
    match caller.ticket.close().await {
        Ok(()) if text.contains("again") || server.requests().len() == 3 => "retried",
        Ok(()) => "agent's",
        Err(error) if error.is::<Problem>() => "stops",
        Err(_) => "outage",
    }
}

#[tokio::test]
async fn an_account_that_fails_midway_is_never_the_agents_fault() {
    let said = |message: &str| json!({"type": "invalid_request_error", "message": message});
    let cases = [
        (failing(400, said("You have reached your specified API usage limits.")), "stops"),
        (failing(400, json!({"details": {"error_code": "organization_on_hold"}})), "stops"),
        (failing(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})), "stops"),
        (failing(429, json!({"type": "insufficient_quota", "code": "project_spend_limit_exceeded"})), "stops"),
        (failing(404, json!({"type": "invalid_request_error", "code": "model_not_found"})), "stops"),
        (failing(402, said("no credit")), "stops"),
        (with_header("retry-after", "0", failing(402, said("calls under way hold it"))), "retried"),
        (Reply::error(403, "not from this address"), "retried"),
        (with_header("x-should-retry", "true", failing(400, said("the body came too slowly"))), "retried"),
        (with_header("x-should-retry", "false", failing(500, said("never"))), "outage"),
        (failing(403, said("Your input was flagged")), "agent's"),
        (failing(404, said("Previous response not found")), "agent's"),
        (failing(400, said("prompt is too long")), "agent's"),
    ];
    for (reply, expected) in cases {
        assert_eq!(fate(reply.clone(), "messages", false).await, expected, "{reply:?}");
    }
}

#[tokio::test]
async fn an_error_with_a_status_of_success_is_judged_like_any_other() {
    let failed = |code: &str| whole(json!({"type": "response.failed", "response": {"error": {"code": code}}}));
    let ended = |end: &str| whole(json!({"choices": [{"message": {"content": "half"}, "finish_reason": end}]}));
    let cases = [
        (failed("insufficient_quota"), "responses", true, "stops"),
        (failed("server_error"), "responses", true, "retried"),
        (failed("bio_policy"), "responses", true, "agent's"),
        (failed("image_too_small"), "responses", true, "agent's"),
        (failing(200, json!({"type": "overloaded_error"})), "messages", true, "retried"),
        (failing(200, json!({"code": 402})), "chat/completions", false, "stops"),
        (failing(200, json!({"code": 413})), "chat/completions", false, "agent's"),
        (ended("error"), "chat/completions", false, "retried"),
        (ended("length"), "chat/completions", false, "agent's"),
    ];
    let fates = cases.iter().map(|(reply, path, stream, _)| fate(reply.clone(), path, *stream));
    assert_eq!(futures::future::join_all(fates).await, cases.map(|case| case.3));
}

#[tokio::test]
async fn cache_writes_and_compactions_are_billed() {
    let written = json!({"cache_write_tokens": 600, "cache_write_tokens_details": {"ttl_12h_tokens": 200}});
    let anthropic = json!({"input_tokens": 400, "cache_creation_input_tokens": 600,
        "cache_creation": {"ephemeral_5m_input_tokens": 400, "ephemeral_1h_input_tokens": 200}});
    let compacted = json!({"input_tokens": 100, "iterations": [
        {"type": "compaction", "input_tokens": 900, "output_tokens": 50}, {"type": "message", "input_tokens": 100}]});
    // At $10 for input, $12.50 and $20 for the two kinds of write, and $20 for output.
    for (path, usage, millionths) in [
        (
            "chat/completions",
            json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cache_write_tokens": 600}}),
            11_500.0,
        ),
        ("responses", json!({"input_tokens": 1000, "input_tokens_details": written}), 13_000.0),
        ("messages", anthropic, 13_000.0),
        ("messages", compacted, 11_000.0),
    ] {
        let server = in_turn(vec![whole(json!({"usage": usage}))]);
        let caller = Caller::of(&server).await;
        caller.ask(path, false).await;
        let call = caller.ticket.calls().remove(0);
        assert_eq!((call.input_tokens, (call.cost_usd.unwrap() * 1e6).round()), (1000, millionths), "{usage}");
    }
}

#[tokio::test]
async fn only_tools_that_the_caller_runs_reach_the_provider() {
    let server = in_turn(vec![Reply::text("hi")]);
    let caller = Caller::of(&server).await;
    let own =
        json!([{"name": "plain"}, {"type": "bash_20250124"}, {"type": "shell", "environment": {"type": "local"}}]);
    let hosted = json!([{"type": "advisor_20260301", "model": "dearer"}, {"type": "x_search"},
        {"type": "shell", "environment": {"type": "container_auto"}}]);
    let adding = |tools: &Value| json!([{"type": "additional_tools", "tools": tools}]);
    caller.post("responses", json!({"tools": own, "input": adding(&hosted), "speed": "fast"})).await;
    caller.post("responses", json!({"tools": hosted, "tool_choice": "auto"})).await;
    let sent: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(sent[0], json!({"model": "scripted", "tools": own, "input": adding(&json!([]))}));
    assert_eq!(sent[1], json!({"model": "scripted"}));
}

#[tokio::test]
async fn the_hosts_client_sends_what_was_meant() {
    let server = in_turn(vec![Reply::text("hi")]);
    let sent = async |provider, model, request| {
        let mut chat = ticket(&server, provider, model).chat().with_model("other");
        chat.options.seed = Some(1);
        chat.send(request).await.unwrap();
        server.requests().pop().unwrap().body
    };
    let body = sent("openai", "mistral-medium", with_tool("look")).await;
    assert_eq!((&body["model"], &body["reasoning_effort"]), (&json!("mistral-medium"), &Value::Null));
    let body = sent("openai", "gpt-5.6", with_tool("look")).await;
    assert!(!body.to_string().contains("prompt_cache"), "the provider's own caching stays on: {body}");
    assert_eq!(sent("openai_resp", "any", with_tool("look")).await["seed"], Value::Null);
    let body = sent("anthropic", "any", with_tool("web_search")).await;
    assert_eq!(body["tools"][0]["input_schema"], json!({"type": "object"}));

    let pictures =
        [("image/png", "/9j/4AAQSkZJRgABAQAAAQABAAD/2w=="), ("image/svg+xml", "PHN2Zy8+"), ("image/png", "")];
    let parts = pictures.map(|(kind, content)| ContentPart::from_binary_base64(kind, content, None));
    let body = sent("anthropic", "any", ChatRequest::new(vec![ChatMessage::user(parts.to_vec())])).await;
    let parts = &body["messages"][0]["content"];
    assert_eq!(
        [&parts[0]["source"]["media_type"], &parts[1]["type"], &parts[2]["type"]],
        ["image/jpeg", "text", "text"]
    );
}

#[tokio::test]
async fn a_signed_tool_call_goes_back_with_its_signature() {
    let call = json!({"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "c2lnbmVk"}}});
    let server = in_turn(vec![whole(json!({"choices": [{"message": {"tool_calls": [call]}}]}))]);
    let (chat, mut request) = (ticket(&server, "gemini", "any").chat(), with_tool("look"));
    let said = chat.send(request.clone()).await.unwrap().response.into_assistant_message_for_tool_use().unwrap();
    request.messages.extend([said, ToolResponse::new("1", "seen").into()]);
    chat.send(request).await.unwrap();
    assert_eq!(server.requests()[1].body["messages"][1]["tool_calls"][0], call);
}

#[tokio::test]
async fn a_tool_call_that_was_cut_short_is_not_run_and_a_refusal_is_no_answer() {
    let cut = json!({"type": "tool_use", "id": "1", "name": "execute", "input": {"command": "rm -r /app"}});
    let server = in_turn(vec![
        whole(json!({"content": [cut], "stop_reason": "max_tokens"})),
        failing(200, json!({"code": 400, "message": "too long"})),
    ]);
    let error = ticket(&server, "anthropic", "any").chat().send(with_tool("execute")).await.err().unwrap();
    assert!(error.is::<Unreadable>(), "{error:?}");
    let error = ticket(&server, "openai", "any").chat().send(with_tool("execute")).await.err().unwrap();
    assert!(error.is::<Refused>() && error.to_string().contains("too long"), "{error:?}");
}

#[tokio::test]
async fn a_schema_that_the_provider_will_not_enforce_is_given_in_words() {
    let server = Scripted::new(|request| match request.body["output_config"].is_null() {
        true if request.user().contains("maximum") => Reply::text("3"),
        _ => Reply::error(400, "`maximum` is not supported"),
    });
    let (chat, schema) = (ticket(&server, "anthropic", "any").chat(), json!({"type": "integer", "maximum": 5}));
    assert_eq!(chat.json::<u8>("Be brief.", "How big?", &schema).await.unwrap(), 3);
}

#[tokio::test]
async fn an_answer_that_is_lost_is_still_charged() {
    let failed = json!({"error": {"code": "server_error"}, "usage": {"input_tokens": 7}});
    for (lost, stream) in [
        (Reply { breaks_after: Some(0), ..Reply::default() }, false),
        (whole(json!({"type": "response.failed", "response": failed})), true),
    ] {
        let server = in_turn(vec![lost, Reply::text("again")]);
        let caller = Caller::of(&server).await;
        assert!(caller.ask("responses", stream).await.1.contains("again"));
        caller.ticket.close().await.unwrap();
        assert_eq!(caller.ticket.calls().iter().map(|call| call.estimated).collect::<Vec<_>>(), [true, false]);
    }
}

#[tokio::test]
async fn a_streams_refusal_after_a_retry_is_the_agents_fault() {
    let refusal = failing(200, json!({"code": "context_length_exceeded"}));
    let server = in_turn(vec![Reply::error(429, "slow down"), refusal]);
    let caller = Caller::of(&server).await;
    assert!(caller.ask("responses", true).await.1.contains("context_length_exceeded"));
    caller.ticket.close().await.unwrap();
}

#[tokio::test]
async fn a_gateway_that_cannot_be_reached_is_not_the_agents_fault() {
    let server = in_turn(vec![Reply::text("hi")]);
    let closed = ticket(&server, "openai", "any");
    closed.close().await.unwrap();
    let error = closed.chat().send(with_tool("look")).await.err().unwrap();
    assert!(!error.is::<Refused>() && error.to_string().contains("the gateway did not answer"), "{error:?}");
}
