//! The host's own client. It calls the gateway over loopback, so that it is metered and retried like any other.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use genai::Error::WebModelCall;
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatOptions, ChatRequest, ChatResponse, JsonSpec, StopReason};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget, webc};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpListener;

use super::adapt::adapt;
use super::forward::TAG_HEADER;
use super::transcript::model_step;
use super::wire::Reply;
use super::{Fault, Ticket, Wire, serve};
use crate::http::plain_client;
use crate::spec::single_spaced;
use crate::trace::{Step, ToolCall};

/// How often a model is shown what is wrong with its JSON.
const REPAIRS: usize = 2;

/// Of its errors, only `Refused` is the caller's fault.
#[derive(Clone)]
pub struct Chat {
    ticket: Ticket,
    model: String,
    pub options: ChatOptions,
}

pub struct Answer {
    pub response: ChatResponse,
    /// The same, for a trajectory.
    pub step: Step,
}

/// The provider works, but this request got no usable answer: it was too long, say.
#[derive(Debug, thiserror::Error)]
#[error("the model gave no usable answer: {0}")]
pub struct Refused(pub String);

/// Lies under a `Refused` if the model did answer: with a tool call that is not JSON, say.
#[derive(Debug, thiserror::Error)]
#[error("it could not be read")]
pub struct Unreadable(pub Box<Step>);

impl Chat {
    pub(super) fn new(ticket: Ticket) -> Self {
        Self { model: ticket.model().to_owned(), ticket, options: ChatOptions::default() }
    }

    /// Asks for another of the profile's models. A name that it does not list gets the role's own.
    pub fn with_model(self, name: &str) -> Self {
        Self { model: name.to_owned(), ..self }
    }

    pub async fn text(&self, system: &str, prompt: &str) -> Result<String> {
        Ok(self.send(ChatRequest::from_user(prompt).with_system(system)).await?.step.message.text())
    }

    /// An answer that fits `schema` and reads as a `T`. A wrong one goes back, with its fault, twice at most.
    pub async fn json<T: DeserializeOwned>(&self, system: &str, prompt: &str, schema: &Value) -> Result<T> {
        let mut request = ChatRequest::from_user(prompt).with_system(system);
        self.insist(&mut request, schema, |_| {}).await
    }

    /// `json`, for a conversation that has begun. `heard` is given each answer's step.
    pub async fn insist<T: DeserializeOwned>(
        &self,
        request: &mut ChatRequest,
        schema: &Value,
        mut heard: impl FnMut(Step),
    ) -> Result<T> {
        let options = self.options.clone().with_response_format(JsonSpec::new("answer", schema.clone()));
        let (mut chat, mut fault) = (Self { options, ..self.clone() }, String::new());
        for _ in 0..=REPAIRS {
            let mut answer = chat.send(request.clone()).await;
            // Each provider enforces only some schemas, and some none. Every model can read one.
            let is_refused = answer.as_ref().is_err_and(|error| error.is::<Refused>() && !error.is::<Unreadable>());
            if is_refused && chat.options.response_format.take().is_some() {
                request.messages.push(ChatMessage::user(format!("Answer with JSON alone, in this schema:\n{schema}")));
                answer = chat.send(request.clone()).await;
            }
            let step = answer?.step;
            let text = step.message.text();
            heard(step);
            fault = match super::schema::read(&text, schema) {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            let again = format!("That answer is wrong: {fault}. Answer with JSON alone, in this schema:\n{schema}");
            let said = if text.trim().is_empty() { "(nothing)".to_owned() } else { text };
            request.messages.extend([ChatMessage::assistant(said), ChatMessage::user(again)]);
        }
        Err(Refused(fault).into())
    }

    pub async fn send(&self, mut request: ChatRequest) -> Result<Answer> {
        let meter = &self.ticket.meter;
        let provider = meter.provider_for(&self.model);
        let kind = match provider.wire {
            Wire::Chat => AdapterKind::OpenAI,
            Wire::Responses => AdapterKind::OpenAIResp,
            Wire::Messages => AdapterKind::Anthropic,
        };
        let mut options = self.options.clone();
        let name = adapt(provider, &mut request, &mut options);
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(format!("http://{}/v1/", self.address().await?)),
            auth: AuthData::from_single(&meter.token),
            model: ModelIden::new(kind, name),
        };
        let tag = uuid::Uuid::new_v4().to_string();
        let options = options.with_extra_headers([(TAG_HEADER.to_owned(), tag.clone())]);
        let build = async || anyhow::Ok(genai::Client::builder().with_reqwest(plain_client().build()?).build()?);
        let client = meter.gateway.own_client.get_or_try_init(build).await?;
        let answered = client.exec_chat(target, request, Some(&options)).await;
        let call = meter.readings().tagged.remove(&tag);
        let response = answered.map_err(|error| match (meter.readings().fault.clone(), &call) {
            (Some(fault), _) => fault.into_error(),
            (None, _) if matches!(error, WebModelCall { webc_error: webc::Error::Reqwest(_), .. }) => {
                anyhow::anyhow!("the gateway did not answer: {}", brief(&error))
            }
            (None, Some(call)) => {
                anyhow::Error::from(Unreadable(Box::new(model_step(call, "")))).context(Refused(brief(&error)))
            }
            (None, None) => Refused(brief(&error)).into(),
        })?;
        let call = call.context("the gateway did not meter a call")?;
        let mut step = model_step(&call, &response.texts().join("\n"));
        step.reasoning_content = response.reasoning_content.clone().filter(|text| !text.is_empty());
        let calls = response.tool_calls().into_iter();
        // Anthropic makes whole JSON of the arguments that came before the cut.
        if calls.len() > 0 && matches!(response.stop_reason, Some(StopReason::MaxTokens(_))) {
            let cause = Refused("it met its limit of tokens within a tool call".into());
            return Err(anyhow::Error::from(Unreadable(Box::new(step))).context(cause));
        }
        step.tool_calls =
            calls.map(|call| ToolCall::new(&call.call_id, &call.fn_name, call.fn_arguments.clone())).collect();
        Ok(Answer { response, step })
    }

    pub fn wire(&self) -> Wire {
        self.ticket.meter.provider_for(&self.model).wire
    }

    /// Sends a request in the provider's own format, for what genai cannot say. `options` are the caller's to add.
    pub async fn post(&self, request: &Value, anthropic_beta: Option<&str>) -> Result<(Value, Step)> {
        let (meter, tag) = (&self.ticket.meter, uuid::Uuid::new_v4().to_string());
        let mut request = request.clone();
        request["model"] = self.model.as_str().into();
        let post = plain_client().build()?.post(format!("http://{}/v1/{}", self.address().await?, self.wire().path()));
        let post = anthropic_beta.into_iter().fold(post, |post, beta| post.header("anthropic-beta", beta));
        let response = post.bearer_auth(&meter.token).header(TAG_HEADER, &tag).json(&request).send().await?;
        let answer: Value = response.json().await.unwrap_or_default();
        let mut readings = meter.readings();
        let Some(call) = readings.tagged.remove(&tag) else {
            let refused = || Refused(answer["error"].to_string().chars().take(600).collect()).into();
            return Err(readings.fault.clone().map_or_else(refused, Fault::into_error));
        };
        let Reply { text, reasoning, calls, .. } = Reply::read(self.wire(), &answer);
        let reasoning_content = Some(reasoning).filter(|text| !text.is_empty());
        Ok((answer, Step { reasoning_content, tool_calls: calls, ..model_step(&call, &text) }))
    }

    async fn address(&self) -> Result<SocketAddr> {
        let listen = async || {
            let (listener, meter) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, self.ticket.meter.clone());
            let address = listener.local_addr();
            tokio::spawn(async move {
                while let Some(Ok((socket, _))) = meter.closed.run_until_cancelled(listener.accept()).await {
                    let _ = socket.set_nodelay(true);
                    tokio::spawn(serve::connection(meter.clone(), socket));
                }
            });
            address
        };
        Ok(*self.ticket.meter.address.get_or_try_init(listen).await?)
    }
}

fn brief(error: &genai::Error) -> String {
    single_spaced(&error.to_string()).chars().take(600).collect()
}
