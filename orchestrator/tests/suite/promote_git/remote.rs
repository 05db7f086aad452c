//! Fetching and pushing over git's smart HTTP, with a password, against `git http-backend`.

use std::io::Write;
use std::process::{Command, Stdio};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Response, Uri};
use base64::Engine;
use trueup::spec::Source;

use super::{branches, git, in_git};
use crate::support::{Lab, Ran};

const LOGIN: &str = "t0ken-name:pa55word";

/// Serves the lab's repositories, and gives the host and port.
fn serve(lab: &Lab, runtime: &tokio::runtime::Runtime) -> String {
    let root = lab.path("");
    let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let basic = |login| format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(login));
        if ![LOGIN, "t0ken-alone:", "trueup:pa55/%s w\\n"].map(basic).contains(&header("authorization").to_owned()) {
            let challenge = Response::builder().status(401).header("www-authenticate", "Basic realm=\"git\"");
            return challenge.body(axum::body::Body::empty()).unwrap();
        }
        let mut backend = Command::new("git");
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "t"),
            ("REQUEST_METHOD", method.as_str()),
            ("PATH_INFO", uri.path()),
            ("QUERY_STRING", uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
            ("HTTP_GIT_PROTOCOL", header("git-protocol")),
        ]);
        let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        backend.stdin.take().unwrap().write_all(&body).unwrap();
        let mut head = backend.wait_with_output().unwrap().stdout;
        let body = head.split_off(head.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(head).unwrap();
        let fields = head.lines().filter_map(|line| line.split_once(": "));
        let response = fields.fold(Response::builder(), |response, (name, value)| match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        });
        response.body(body.into()).unwrap()
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    address
}

/// With the lab's git config alone, and as if from a hook of another repository.
fn trueup(lab: &Lab, arguments: &str) -> Ran {
    let mut command = lab.command(arguments);
    command.env("GIT_CONFIG_GLOBAL", lab.path("gitconfig")).env("GIT_INDEX_FILE", lab.path("other-index"));
    command.env("GIT_TRACE", lab.path("commands"));
    Ran::of(command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("no_proxy", "127.0.0.1")]).spawn().unwrap())
}

#[test]
fn a_tag_with_a_submodule_is_fetched_and_a_winner_pushed_with_the_users_helper() {
    let (lab, runtime) = (Lab::new(), tokio::runtime::Runtime::new().unwrap());
    let host = serve(&lab, &runtime);
    in_git(&lab);
    git(
        &lab,
        "git init -qb trunk lib; cd lib; echo true > shared.sh; git add -A; git commit -qm lib
        git clone -q --bare . ../lib.git; cd ../work; git remote add origin ../origin.git
        git -c protocol.file.allow=always submodule -q add ../lib.git bot/lib
        git commit -qm lib; git tag -am first v1; git push -q origin trunk v1",
    );
    lab.edit("optimizer.yaml", "./origin.git", &format!("http://{host}/origin.git@v1"));
    lab.edit("optimizer.yaml", "[settings.env]", "[settings.env, 'lib/**']");
    lab.propose_each(&["echo SKILL=70 >> settings.env", "echo false > lib/shared.sh"]);
    lab.write("logins", &format!("http://{LOGIN}@{host}\n"));
    let helper = format!("store --file '{}'", lab.path("logins").display());
    lab.write("gitconfig", &format!("[core]\nautocrlf = true\n[credential]\nhelper = {helper}\nhelper = !true\n"));
    assert_eq!(trueup(&lab, "run --yes --json -o out").exits(0).json()["winner"], "agent-1");
    assert_eq!(lab.read("out/agents/agent-0/lib/shared.sh"), "true\n");

    lab.write("origin.git/hooks/pre-receive", "#!/bin/sh\necho not on Fridays; exit 1");
    git(&lab, "chmod +x origin.git/hooks/pre-receive");
    trueup(&lab, "promote out --yes --push").exits(2).says("not on Fridays");
    git(&lab, "rm origin.git/hooks/pre-receive");
    trueup(&lab, "promote out --yes --all").exits(2).says("bot/lib/shared.sh, which is in a submodule");
    trueup(&lab, "promote out --yes --push").exits(0);
    let branch = branches(&lab, "origin.git").remove(0);
    assert_eq!(git(&lab, &format!("git -C origin.git diff --name-only v1 {branch}")), "bot/settings.env");
    assert!(!lab.path("other-index").exists());
}

#[test]
fn a_login_in_the_url_fetches_and_pushes_and_is_on_no_command_line() {
    // The last has its password in the user's helper.
    for login in [LOGIN, "t0ken-alone", ":pa55%2F%25s%20w%5Cn", "t0ken-name"] {
        let (lab, runtime) = (Lab::new(), tokio::runtime::Runtime::new().unwrap());
        let host = serve(&lab, &runtime);
        in_git(&lab);
        lab.edit("optimizer.yaml", "./origin.git", &format!("http://{login}@{host}/origin.git"));
        let known = format!("http://{}@{host}\n", if login == "t0ken-name" { LOGIN } else { "other:wrong" });
        lab.write("logins", &known);
        lab.write("gitconfig", &format!("[credential]\nhelper = store --file '{}'\n", lab.path("logins").display()));
        trueup(&lab, "run --yes -o out").exits(0);
        trueup(&lab, "promote out --yes --push").exits(0);
        assert!(branches(&lab, "origin.git")[0].ends_with("agent-1"));
        let commands = lab.read("commands");
        assert!(
            commands.contains("remote-http") && !commands.contains("t0ken") && !commands.contains("pa55"),
            "{commands}"
        );
        assert!(!login.contains(':') || lab.read("logins") == known, "a password was stored");
    }
}

#[test]
fn a_source_that_cannot_be_had_whole_is_refused_and_no_message_holds_the_login() {
    let (lab, runtime) = (Lab::new(), tokio::runtime::Runtime::new().unwrap());
    let (host, profile) = (serve(&lab, &runtime), lab.read("optimizer.yaml"));
    in_git(&lab);
    lab.write("work/bot/weights.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n");
    git(&lab, "cd work; git add -A; git commit -qm large; git push -q ../origin.git HEAD:refs/pull/7/head");
    for (login, reference, cause) in [
        (LOGIN, "refs/pull/7/head", "keeps weights.bin in Git LFS"),
        (LOGIN, "nowhere", "cannot fetch"),
        ("t0ken-name", "trunk", "cannot fetch"),
        ("t0ken-name:pa55", "trunk", "cannot fetch"),
        ("t0ken-name:pa55/word", "trunk", "%2F"),
    ] {
        let source = format!("http://{login}@{host}/origin.git@{reference}#bot");
        lab.write("optimizer.yaml", &profile.replace("./agent", &source));
        let said = format!("{:?}", trueup(&lab, "doctor").exits(1).says(cause));
        assert!(!said.contains("t0ken") && !said.contains("pa55"), "{said}");
    }
}

#[test]
fn each_form_of_an_ssh_address_names_its_host() {
    for text in ["git@work:a/b", "me@work:a/b.git@main", "work:b.git#bot", "ssh://me:pa55@work:2222/b.git"] {
        let Ok(Source::Git(source)) = Source::parse(text, "/".as_ref()) else { panic!("{text}") };
        assert!(source.host() == "work" && !source.shown_url().contains("pa55"), "{source:?}");
    }
}
