//! The gateway: formats, metering, retries, budgets and the key.

mod providers;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trueup::model::{Fault, Gateway, Ticket};
use trueup::spec::{Budget, HostVariables, Problem, Role};

use crate::scripted::{KEY, KEY_VARIABLE, Reply, Scripted};
use crate::support::Lab;

pub const PATHS: [&str; 3] = ["chat/completions", "responses", "messages"];

pub fn gateway_of(models: &str) -> Gateway {
    let lab = Lab::empty();
    lab.write(".env", &format!("{KEY_VARIABLE}={KEY}"));
    Gateway::new(&yaml_serde::from_str(models).unwrap(), &HostVariables::beside(&lab.path("")).unwrap())
}

/// A caller on the far side of a ticket's route.
pub struct Caller {
    pub ticket: Ticket,
    url: String,
    client: reqwest::Client,
}

impl Caller {
    pub async fn of(server: &Scripted) -> Self {
        Self::new(&gateway_of(&format!("default: {}", server.model("openai")))).await
    }

    async fn new(gateway: &Gateway) -> Self {
        let (ticket, listener) =
            (gateway.ticket(Role::Agent).unwrap(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, (_, route)) = (format!("http://{}/v1", listener.local_addr().unwrap()), ticket.route());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(route(socket));
            }
        });
        Self { ticket, url, client: trueup::http::plain_client().build().unwrap() }
    }

    pub async fn post(&self, path: &str, body: Value) -> reqwest::Response {
        let token = &self.ticket.variables()["OPENAI_API_KEY"];
        self.client.post(format!("{}/{path}", self.url)).bearer_auth(token).json(&body).send().await.unwrap()
    }

    async fn ask(&self, path: &str, stream: bool) -> (u16, String) {
        let response = self.post(path, question(stream)).await;
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

fn question(stream: bool) -> Value {
    json!({"model": "dearer", "stream": stream, "messages": [{"role": "user", "content": "Hello"}]})
}

/// Gives the replies in turn, and the last from then on.
pub fn in_turn(replies: Vec<Reply>) -> Scripted {
    let next = AtomicUsize::new(0);
    Scripted::new(move |_| replies[next.fetch_add(1, Ordering::Relaxed).min(replies.len() - 1)].clone())
}

#[tokio::test]
async fn every_format_is_pinned_metered_and_recorded_streamed_or_not() {
    let server = Scripted::new(|_| Reply { text: "Grüße".into(), ..Reply::call("look", json!({"at": "é"})) });
    for (path, stream) in PATHS.into_iter().flat_map(|path| [(path, false), (path, true)]) {
        let caller = Caller::of(&server).await;
        let (status, text) = caller.ask(path, stream).await;
        assert_eq!((status, text.contains("data:")), (200, stream), "{text}");
        // The caller did not ask for a chunk with no choices, and may not expect one.
        assert!(!text.contains("\"choices\":[]"), "{text}");
        caller.ticket.close().await.unwrap();

        let sent = server.requests().pop().unwrap();
        assert_eq!((sent.path.as_str(), &sent.body["model"]), (format!("/v1/{path}").as_str(), &json!("scripted")));
        assert_eq!(sent.headers["authorization"], format!("Bearer {KEY}"));
        let [call] = &caller.ticket.calls()[..] else { panic!("{path} {stream}") };
        assert_eq!((call.input_tokens, call.cached_tokens, call.output_tokens, call.estimated), (100, 40, 10, false));
        assert!((call.cost_usd.unwrap() - 0.001).abs() < 1e-12);
        let step = caller.ticket.trajectory().steps.pop().unwrap();
        assert_eq!((step.message.text(), json!(step.tool_calls[0].arguments)), ("Grüße".into(), json!({"at": "é"})));
    }
}

#[tokio::test]
async fn a_caller_gets_only_its_own_models_with_only_its_own_token() {
    let server = Scripted::new(|_| Reply::text("hi"));
    let named = |name: &str| format!("{{provider: openai, model: {name}, base_url: '{}'}}", server.url);
    let gateway = gateway_of(&format!(
        "{{default: {}, proposer: {}, fast: {}}}",
        named("usual"),
        named("strong"),
        named("quick")
    ));
    let caller = Caller::new(&gateway).await;
    for (asked, given) in [("strong", "usual"), ("proposer", "usual"), ("fast", "quick"), ("quick", "quick")] {
        let tools = json!([{"type": "web_search_preview"}, {"type": "function", "name": "own"}]);
        caller.post("responses", json!({"model": asked, "tools": tools, "models": ["strong"]})).await;
        assert_eq!(server.requests().pop().unwrap().body, json!({"model": given, "tools": [tools[1]]}));
    }
    assert!(caller.ticket.calls().iter().all(|call| call.cost_usd.is_none()), "an unknown price is not zero");
    assert_eq!(caller.post("files", json!({})).await.status(), 404);
    assert_eq!(caller.post("responses", json!([])).await.status(), 400);
    let other =
        Caller { ticket: gateway.ticket(Role::Agent).unwrap(), url: caller.url.clone(), client: caller.client.clone() };
    assert_eq!(other.ask("responses", false).await.0, 401);
    assert_eq!(server.requests().len(), 4);
}

#[tokio::test]
async fn limits_and_server_errors_are_retried_after_the_pause_that_they_ask_for() {
    let limited = Reply { headers: vec![("retry-after", "1".into())], ..Reply::error(429, "slow down") };
    let dated =
        Reply { headers: vec![("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT".into())], ..Reply::error(503, "busy") };
    let server = in_turn(vec![limited, dated, Reply::text("at last")]);
    let (caller, began) = (Caller::of(&server).await, Instant::now());
    assert_eq!(caller.ask("messages", true).await.0, 200);
    assert!(began.elapsed() >= Duration::from_secs(1) && caller.ticket.delay() >= Duration::from_secs(1));
    caller.ticket.close().await.unwrap();
    assert_eq!((server.requests().len(), caller.ticket.calls().len()), (3, 1));
}

#[tokio::test]
async fn each_failure_is_laid_at_the_right_door() {
    for (status, requests, verdict) in
        [(400, 1, "caller"), (500, 5, "outage"), (401, 1, "problem"), (404, 1, "problem")]
    {
        let server = Scripted::new(move |_| Reply::error(status, &format!("no good: {KEY}")));
        let caller = Caller::of(&server).await;
        let (_, text) = caller.ask("chat/completions", false).await;
        let error = caller.ticket.close().await.err();
        let found = match &error {
            None => "caller",
            Some(error) if error.is::<Problem>() => "problem",
            Some(error) => matches!(error.downcast_ref(), Some(Fault::Outage(_))).then_some("outage").unwrap(),
        };
        assert_eq!((found, server.requests().len(), caller.ticket.calls().len()), (verdict, requests, 0));
        assert!(text.contains("no good") && !format!("{text} {error:?}").contains(KEY), "{text}");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_is_charged_and_is_an_outage_unless_the_caller_asks_again() {
    for path in PATHS {
        let server = in_turn(vec![Reply { breaks_after: Some(2), ..Reply::text("cut short") }, Reply::text("whole")]);
        let caller = Caller::of(&server).await;
        caller.ask(path, true).await;
        assert!(caller.ticket.check().unwrap_err().to_string().contains("broke off"));
        caller.ask(path, false).await;
        caller.ticket.close().await.unwrap();
        let calls = caller.ticket.calls();
        assert!(calls[0].estimated && calls[0].input_tokens > 0 && !calls[1].estimated, "{calls:?}");
    }
}

#[tokio::test]
async fn events_pass_as_they_come_and_a_caller_that_hangs_up_pays_in_full() {
    let server = Scripted::new(|_| Reply { pause: Duration::from_secs(2), ..Reply::text("slowly") });
    let caller = Caller::of(&server).await;
    let mut response = caller.post("messages", question(true)).await;
    assert!(response.chunk().await.unwrap().is_some() && caller.ticket.calls().is_empty());
    drop(response);
    caller.ticket.close().await.unwrap();
    assert_eq!(caller.ticket.calls()[0].output_tokens, 10);
}

#[tokio::test]
async fn calls_made_side_by_side_stay_within_the_budget() {
    let server = Scripted::new(|_| Reply { pause: Duration::from_millis(20), ..Reply::text("hi") });
    let gateway = gateway_of(&format!("default: {}", server.model("openai")));
    gateway.limit(&Budget { max_cost_usd: Some(0.0075), ..Budget::default() }, 0.002, 0.0);
    let caller = Caller::new(&gateway).await;
    futures::future::join_all((0..30).map(|_| caller.ask("chat/completions", false))).await;
    assert_eq!(server.requests().len(), 5);
    assert!(Fault::is_budget(&caller.ticket.close().await.unwrap_err()) && gateway.stopped().is_cancelled());
}

#[tokio::test]
async fn the_hosts_client_gets_json_that_fits_its_schema_in_every_format() {
    let schema = json!({"type": "object", "required": ["size"], "properties": {"size": {"type": "integer"}}});
    for provider in ["openai", "openai_resp", "anthropic"] {
        let server = in_turn(vec![Reply::text(json!({"size": "big"})), Reply::text("```json\n{\"size\": 3}\n```")]);
        let ticket = gateway_of(&format!("default: {}", server.model(provider))).ticket(Role::Analyst).unwrap();
        assert_eq!(ticket.chat().json::<Value>("Be brief.", "How big?", &schema).await.unwrap(), json!({"size": 3}));
        let second = &server.requests()[1];
        assert!(second.system() == "Be brief." && second.user().contains("the answer/size breaks"), "{second:?}");
        assert_eq!(ticket.calls().iter().map(|call| call.role).collect::<Vec<_>>(), [Role::Analyst; 2]);
    }
}

#[tokio::test]
async fn a_wait_for_the_budget_is_lost_time_even_if_the_caller_gives_up() {
    let server = Scripted::new(|_| Reply { pause: Duration::from_secs(300), ..Reply::text("hi") });
    let gateway = gateway_of(&format!("default: {}", server.model("openai")));
    gateway.limit(&Budget { max_cost_usd: Some(1.0), ..Budget::default() }, 0.0, 0.0);
    let (first, second) = (Caller::new(&gateway).await, Caller::new(&gateway).await);
    // Until a first call has ended its cost is unknown, so the next one waits.
    let _streaming = first.post("messages", question(true)).await;
    assert!(tokio::time::timeout(Duration::from_secs(3), second.ask("messages", false)).await.is_err());
    second.ticket.close().await.unwrap();
    assert!(second.ticket.delay() >= Duration::from_secs(1), "{:?}", second.ticket.delay());
    assert_eq!((server.requests().len(), second.ticket.calls().len()), (1, 0));
}

#[tokio::test]
async fn a_request_that_is_too_large_is_the_callers_fault() {
    let server = Scripted::new(|_| Reply::default());
    let ticket = gateway_of(&format!("default: {}", server.model("openai"))).ticket(Role::Agent).unwrap();
    let error = ticket.chat().text("", &"a".repeat(96 << 20)).await.unwrap_err();
    assert!(error.is::<trueup::model::Refused>(), "{error:#}");
    assert!(server.requests().is_empty());
}
