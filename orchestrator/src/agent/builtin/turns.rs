//! The tool loop.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use genai::chat::{ChatMessage, ChatRequest, ContentPart, Tool, ToolResponse};
use serde_json::{Value, json};

use super::computer::Computer;
use super::mcp::{Servers, plain_name};
use super::tools::{self, Outcome, Shell};
use crate::model::{Chat, Refused, Ticket, Unreadable, schema, tool_definition};
use crate::sandbox::{Ending, Pod};
use crate::trace::{Source, Step, SubagentRef, ToolCall, ToolResult, Trajectory};

pub(super) const TASK_TOOL: &str = "task";
/// A longer result loses its middle, so that one command cannot fill the model's context.
const MAX_RESULT_BYTES: usize = 40_000;
const UNREADABLE: &str = "Your last answer could not be read. A tool's arguments must be one whole JSON object.";

pub struct Brief<'a> {
    pub system: &'a str,
    pub prompt: &'a str,
    pub max_turns: u32,
    pub limit: Duration,
    /// For the commands that the model runs.
    pub env: BTreeMap<String, String>,
}

pub struct Worked {
    /// The last thing that the model said.
    pub text: String,
    pub trajectory: Trajectory,
    /// How it crashed or ran out of turns or time, to follow the words "the agent".
    pub failure: Option<String>,
}

/// Lets the ticket's model work in the sandbox, with a shell and file tools. The sandbox needs no route.
/// An error is the harness's: the sandbox's, or one that `Ticket::check` gives.
pub async fn tool_loop(pod: &Pod, ticket: &Ticket, brief: Brief<'_>) -> Result<Worked> {
    let shell = Shell { pod, user: None, env: brief.env, wrapper: Vec::new() };
    let crew = Crew {
        shell: &shell,
        servers: &Servers::default(),
        blocked: &[],
        subagents: &[],
        max_turns: brief.max_turns,
        history: &[],
        computer: None,
    };
    let lead = Member {
        name: "trueup".into(),
        description: String::new(),
        system: brief.system.into(),
        chat: ticket.chat(),
        schema: None,
    };
    let mut trajectory = Trajectory::new(&lead.name, env!("CARGO_PKG_VERSION"));
    let failure = within(brief.limit, pod, crew.work(&lead, brief.prompt, true, &mut trajectory)).await?;
    Ok(Worked { text: trajectory.final_text(), trajectory, failure })
}

/// How the work failed, if it did.
pub(super) async fn within<T>(
    limit: Duration,
    pod: &Pod,
    work: impl Future<Output = Result<Result<T, String>>>,
) -> Result<Option<String>> {
    match tokio::time::timeout(limit, work).await {
        Ok(ended) => Ok(ended?.err()),
        Err(_) => pod.kill_processes().await.map(|()| Ending::TimedOut(limit).failure()),
    }
}

/// The agent, or one of its subagents.
pub(super) struct Member {
    pub name: String,
    pub description: String,
    pub system: String,
    pub chat: Chat,
    /// What its last answer must fit.
    pub schema: Option<Value>,
}

/// What the agent and its subagents share.
pub(super) struct Crew<'a> {
    pub shell: &'a Shell<'a>,
    pub servers: &'a Servers,
    pub blocked: &'a [String],
    pub subagents: &'a [Member],
    pub max_turns: u32,
    /// The conversation that the lead carries on.
    pub history: &'a [ChatMessage],
    /// Its actions take the place of the shell and the file tools.
    pub computer: Option<Computer<'a>>,
}

/// The answer, or how the agent failed.
type Ended = Result<String, String>;

impl Crew<'_> {
    /// Adds to `trajectory` as it goes, so that a time-out loses nothing.
    pub fn work<'a>(
        &'a self,
        member: &'a Member,
        prompt: &'a str,
        leads: bool,
        trajectory: &'a mut Trajectory,
    ) -> BoxFuture<'a, Result<Ended>> {
        let turns = self.turns(member, prompt, leads, trajectory);
        turns
            .map(|ended| ended.or_else(|error| Ok(Err(format!("stopped, as {}", error.downcast::<Refused>()?)))))
            .boxed()
    }

    async fn turns(&self, member: &Member, prompt: &str, leads: bool, trajectory: &mut Trajectory) -> Result<Ended> {
        let tools = self.tools(leads);
        // A provider's own computer tool stands alone, and whole.
        let is_plain =
            self.subagents.is_empty() && self.blocked.is_empty() && self.servers.definitions().next().is_none();
        if let Some(computer) = self.computer.filter(|computer| is_plain && computer.is_native(member)) {
            return computer.work(member, prompt, self.max_turns, trajectory).await;
        }
        let listed = |tool: &Tool| tool_definition(tool.name.as_str(), json!(tool.description), json!(tool.schema));
        trajectory.agent.tool_definitions = tools.iter().map(listed).collect();
        let mut request = ChatRequest::from_user(prompt);
        request.messages.splice(..0, self.history.iter().filter(|_| leads).cloned());
        request.tools = Some(tools.clone()).filter(|tools| !tools.is_empty());
        request.system = Some(member.system.clone()).filter(|system| !system.is_empty());
        request.system.iter().for_each(|system| trajectory.push(Step::new(Source::System, system.as_str())));
        trajectory.push(Step::new(Source::User, prompt));
        for _ in 0..self.max_turns {
            let answer = match member.chat.send(request.clone()).await {
                Ok(answer) => answer,
                Err(error) => {
                    trajectory.push(*error.downcast::<Unreadable>()?.0);
                    trajectory.push(Step::new(Source::User, UNREADABLE));
                    request.messages.push(ChatMessage::user(UNREADABLE));
                    continue;
                }
            };
            let (text, calls) = (answer.step.message.text(), answer.step.tool_calls.clone());
            trajectory.agent.model_name.clone_from(&answer.step.model_name);
            trajectory.push(answer.step);
            let Some(said) = answer.response.into_assistant_message_for_tool_use() else {
                return self.conclude(member, text, request, trajectory).await.map(Ok);
            };
            request.messages.push(said);
            let (mut responses, mut pictures) = (Vec::new(), Vec::new());
            for call in &calls {
                let subagents = trajectory.subagent_trajectories.len();
                let outcome = self.call(call, &tools, trajectory).await?;
                let text = shortened(outcome.text);
                let mut result =
                    ToolResult::new(&call.tool_call_id, trajectory.content(&text, &outcome.images), outcome.is_error);
                let started = trajectory.subagent_trajectories[subagents..].iter();
                result.subagent_trajectory_ref = started
                    .map(|sub| SubagentRef { trajectory_id: sub.trajectory_id.clone(), trajectory_path: None })
                    .collect();
                trajectory.steps.last_mut().into_iter().for_each(|step| step.observe(result.clone()));
                responses.push(ToolResponse::new(&call.tool_call_id, text));
                pictures.extend(
                    outcome
                        .images
                        .into_iter()
                        .map(|image| ContentPart::from_binary_base64(image.media_type, image.base64, None)),
                );
            }
            request.messages.push(responses.into());
            // A tool's result can hold only text in OpenAI's chat format.
            if !pictures.is_empty() {
                pictures.insert(0, "The pictures that those tools returned:".into());
                request.messages.push(ChatMessage::user(pictures));
                self.computer.iter().for_each(|computer| computer.forget_old_screenshots(&mut request.messages));
            }
        }
        Ok(Err(format!("used all of its {} turns", self.max_turns)))
    }

    /// An answer that does not fit the member's schema is asked for again, this time with the schema enforced.
    async fn conclude(
        &self,
        member: &Member,
        text: String,
        mut request: ChatRequest,
        trajectory: &mut Trajectory,
    ) -> Result<String> {
        let Some(schema) = &member.schema else { return Ok(text) };
        if let Ok(answer) = schema::read::<Value>(&text, schema) {
            return Ok(answer.to_string());
        }
        let again = format!("Give your answer as JSON alone, in this schema:\n{schema}");
        trajectory.push(Step::new(Source::User, again.as_str()));
        request.messages.extend((!text.trim().is_empty()).then(|| ChatMessage::assistant(text)));
        request.messages.push(ChatMessage::user(again));
        request.tools = None;
        Ok(member.chat.insist::<Value>(&mut request, schema, |step| trajectory.push(step)).await?.to_string())
    }

    fn tools(&self, leads: bool) -> Vec<Tool> {
        let mut tools = if self.computer.is_some() { Computer::definitions() } else { tools::definitions() };
        if leads && !self.subagents.is_empty() {
            let list: String =
                self.subagents.iter().map(|sub| format!("\n- {}: {}", sub.name, sub.description)).collect();
            let description = format!(
                "Hands work to a subagent, which has your tools and sees only `description`. `subagent_type` is one of:{list}"
            );
            tools.push(tools::define(
                TASK_TOOL,
                &description,
                &[("subagent_type", "string"), ("description", "string")],
            ));
        }
        tools.extend(self.servers.definitions());
        tools.retain(|tool| !self.blocked.iter().any(|name| plain_name(name) == tool.name.as_str()));
        tools
    }

    async fn call(&self, call: &ToolCall, tools: &[Tool], trajectory: &mut Trajectory) -> Result<Outcome> {
        let name = call.function_name.as_str();
        let Some(tool) = tools.iter().find(|tool| tool.name.as_str() == name) else {
            let known: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            return Ok(Outcome::error(format!("there is no tool `{name}`; there are {}", known.join(", "))));
        };
        if let Some(outcome) = self.servers.call(call).await {
            return outcome;
        }
        if let Some(computer) = self.computer.filter(|_| name != TASK_TOOL) {
            return computer.call(call).await;
        }
        let mut arguments = call.arguments.clone();
        arguments.retain(|_, value| !value.is_null());
        let arguments: Value =
            match schema::read(&json!(arguments).to_string(), tool.schema.as_ref().unwrap_or(&Value::Null)) {
                Ok(arguments) => arguments,
                Err(fault) => return Ok(Outcome::error(fault.replacen("the answer", "the input", 1))),
            };
        if name != TASK_TOOL {
            return self.shell.call(name, &arguments).await;
        }
        let Some(subagent) = self.subagents.iter().find(|subagent| arguments["subagent_type"] == subagent.name) else {
            return Ok(Outcome::error(format!("there is no subagent {}", arguments["subagent_type"])));
        };
        let id = format!("{}-{}", subagent.name, trajectory.subagent_trajectories.len() + 1);
        let own = Trajectory { trajectory_id: Some(id), ..Trajectory::new(&subagent.name, &trajectory.agent.version) };
        let own = trajectory.subagent_trajectories.push_mut(own);
        let ended = self.work(subagent, arguments["description"].as_str().unwrap_or_default(), false, own).await?;
        Ok(ended.map_or_else(|failure| Outcome::error(format!("the subagent {failure}")), Outcome::said))
    }
}

fn shortened(text: String) -> String {
    if text.len() <= MAX_RESULT_BYTES {
        return text;
    }
    let (head, tail) =
        (text.floor_char_boundary(MAX_RESULT_BYTES / 2), text.ceil_char_boundary(text.len() - MAX_RESULT_BYTES / 2));
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}
