//! The few XML-RPC calls that trueup itself makes to a live FreeCAD.

use std::time::Duration;

use anyhow::{Context, Result};
use minijinja::HtmlEscape;

use super::managed::DOCUMENTS;

const QUICK_LIMIT: Duration = Duration::from_secs(5);
const CODE_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Rpc {
    pub address: String,
    client: reqwest::Client,
}

impl Rpc {
    pub fn new(address: &str) -> Result<Self> {
        let client = crate::http::plain_client().pool_max_idle_per_host(0).build()?;
        Ok(Self { address: address.to_owned(), client })
    }

    pub fn post(&self, body: String) -> reqwest::RequestBuilder {
        self.client.post(format!("http://{}/RPC2", self.address)).header("content-type", "text/xml").body(body)
    }

    async fn call(&self, method: &str, argument: Option<&str>, limit: Duration) -> Result<String> {
        let param = argument.map(|text| format!("<param><value><string>{}</string></value></param>", HtmlEscape(text)));
        let params = param.unwrap_or_default();
        let body = format!(
            "<?xml version=\"1.0\"?><methodCall><methodName>{method}</methodName><params>{params}</params></methodCall>"
        );
        Ok(self.post(body).timeout(limit).send().await?.error_for_status()?.text().await?)
    }

    /// Fails, saying why, unless FreeCAD would take a call now.
    pub async fn check_health(&self) -> Result<()> {
        let reply = self.call("get_rpc_status", None, QUICK_LIMIT).await?;
        // An add-on that is too old to report a state is healthy if it answers at all.
        match member(&reply, "state")? {
            Some(state) if state != "healthy" => {
                anyhow::bail!("its GUI thread is {state}; close any open menu or dialog")
            }
            _ => Ok(()),
        }
    }

    pub async fn documents(&self) -> Result<Vec<String>> {
        let reply = self.call("list_documents", None, CODE_LIMIT).await?;
        let reply = roxmltree::Document::parse(&reply)?;
        let list =
            reply.descendants().find(|node| node.has_tag_name("data")).context("FreeCAD did not list its documents")?;
        Ok(list.children().filter(roxmltree::Node::is_element).map(text_of).collect())
    }

    /// Calls a function of `documents.py`, leaving no name behind in FreeCAD's shared globals.
    pub async fn documents_call(&self, call: &str) -> Result<()> {
        let code = format!("exec({}, {{}})", serde_json::to_string(&format!("{DOCUMENTS}\n{call}\n"))?);
        let reply = self.call("execute_code", Some(&code), CODE_LIMIT).await?;
        let succeeded = member(&reply, "success")?.as_deref() == Some("1");
        anyhow::ensure!(succeeded, "FreeCAD failed at {call}: {}", member(&reply, "error")?.unwrap_or(reply));
        Ok(())
    }
}

fn text_of(node: roxmltree::Node<'_, '_>) -> String {
    node.descendants()
        .filter(roxmltree::Node::is_text)
        .filter_map(|node| node.text())
        .collect::<String>()
        .trim()
        .to_owned()
}

/// The text of the first struct member with that name, at any depth.
fn member(reply: &str, name: &str) -> Result<Option<String>> {
    let reply = roxmltree::Document::parse(reply).context("the answer is not XML-RPC")?;
    let named = reply.descendants().find(|node| node.has_tag_name("name") && node.text() == Some(name));
    Ok(named.and_then(|node| node.next_sibling_element()).map(text_of))
}
