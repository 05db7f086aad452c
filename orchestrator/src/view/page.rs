//! The page's own HTML, script and style, and the policy that lets nothing else run.

use base64::Engine;
use sha2::{Digest, Sha256};

const STYLE: &str = include_str!("assets/page.css");
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("assets/dom.js"),
    include_str!("assets/data.js"),
    include_str!("assets/overview.js"),
    include_str!("assets/lists.js"),
    include_str!("assets/solids.js"),
    include_str!("assets/steps.js"),
    include_str!("assets/trial.js"),
    include_str!("assets/main.js"),
);

/// `origin` is where data may come from: `'self'`, or `data:` for a page that is one file.
pub fn policy(origin: &str) -> String {
    let [script, style] =
        [SCRIPT, STYLE].map(|text| base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; img-src {origin} data: blob:; \
         media-src {origin}; connect-src {origin}; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
}

/// `saved` is the data of a page that has no server, as elements.
pub fn html(origin: &str, saved: &str) -> String {
    format!(include_str!("assets/page.html"), policy = policy(origin), style = STYLE, saved = saved, script = SCRIPT)
}
