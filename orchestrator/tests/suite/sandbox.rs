//! One contract, held against every back end.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use trueup::sandbox::relay::{Route, Routes};
use trueup::sandbox::toolbox::Host;
use trueup::sandbox::{Backend, Blueprint, Bundle, Ending, Exec, Finished, Limits, Mount, Oddity, Pod, find_backend};
use trueup::spec::{Image, Network, SandboxKind};

use crate::support::{Lab, PROGRAM, has_docker, wait_until};

const LIMIT: Duration = Duration::from_secs(120);
/// Stands for a dataset that lies under a mounted folder.
const HIDDEN: &str = "/usr/share/doc";

macro_rules! contract {
    ($($case:ident),*; with_cgroups: $limits:ident) => {
        contract!($($case,)* $limits);
        mod on_cluster {
            $(#[tokio::test] #[ignore = "runs inside the test cluster"] async fn $case() { super::check(super::SandboxKind::Kubernetes, super::$case).await })*
        }
    };
    ($($case:ident),*) => {
        mod local {
            $(#[tokio::test] async fn $case() { super::check(super::SandboxKind::Local, super::$case).await })*
        }
        mod docker {
            $(#[tokio::test] async fn $case() { super::check(super::SandboxKind::Docker, super::$case).await })*
        }
    };
}

contract!(
    commands_give_their_output_and_status,
    files_go_in_and_out,
    the_host_is_out_of_reach,
    a_time_out_kills_everything,
    a_background_process_lives_on_without_holding_the_command,
    the_relay_works_with_the_network_off,
    an_allowlist_admits_only_what_it_lists,
    the_sidecar_shares_loopback_and_workdir;
    // The test cluster has none. kubernetes.rs checks the limits that its pods are given.
    with_cgroups: limits_hold
);

async fn check(kind: SandboxKind, case: impl AsyncFnOnce(&dyn Backend)) {
    if kind == SandboxKind::Docker && !has_docker() {
        return;
    }
    let cluster = if kind == SandboxKind::Kubernetes { crate::cluster::contract_spec() } else { Default::default() };
    let backend =
        find_backend(Some(kind), Host { program: PROGRAM.into(), hidden: vec![HIDDEN.into()], cluster }).await.unwrap();
    case(backend.as_ref()).await;
    backend.settle().await;
}

async fn start(backend: &dyn Backend, change: impl FnOnce(&mut Blueprint)) -> Pod {
    let mut blueprint = Blueprint::toolbox(false);
    change(&mut blueprint);
    Pod::start(backend, blueprint, Routes::new()).await.unwrap()
}

async fn bash(pod: &Pod, script: &str) -> Finished {
    pod.run(&Exec::bash(script), LIMIT).await.unwrap()
}

async fn output(pod: &Pod, script: &str) -> String {
    bash(pod, script).await.check(script).unwrap().stdout.text()
}

/// A web server on the host's loopback that answers `hello`.
fn host_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello");
        }
    });
    port
}

async fn commands_give_their_output_and_status(backend: &dyn Backend) {
    let pod = start(backend, |blueprint| drop(blueprint.env.insert("OF_TASK".into(), "a b".into()))).await;
    let script = Exec::bash("echo $OF_TASK $OF_EXEC $PWD; echo oops >&2; cat; exit 3").env([("OF_EXEC", "é")]);
    let finished = pod.run(&script, LIMIT).await.unwrap();
    assert_eq!((finished.ending, finished.stdout.text().as_str()), (Ending::Exited(3), "a b é /app\n"));
    assert!(finished.log.text().contains("oops"));
    assert!(matches!(pod.run(&Exec::new(["no-such-program"]), LIMIT).await.unwrap().ending, Ending::Exited(126 | 127)));

    let flood = output(&pod, "echo first; head -c 30000000 /dev/zero; echo last").await;
    assert!(flood.starts_with("first") && flood.ends_with("last\n") && flood.len() < 3 << 20);

    let (mut connection, _) = pod.spawn(&Exec::new(["cat"])).await.unwrap().into_connection();
    connection.write_all(b"\x00\xff\x10\x11").await.unwrap();
    assert_eq!(connection.read_u32().await.unwrap(), 0x00ff_1011);
}

async fn files_go_in_and_out(backend: &dyn Backend) {
    let (pod, lab) = (start(backend, |_| {}).await, Lab::empty());
    let mut files = Bundle::default();
    files.file("/app/in/run me.sh", 0o755, b"#!/bin/bash\necho ran").unwrap();
    pod.put(files).await.unwrap();
    assert_eq!(
        output(&pod, "'in/run me.sh'; cd in; echo made > a; ln a b; ln -s /etc/passwd link; mkfifo pipe").await,
        "ran\n"
    );

    let fetched = pod.fetch("in", &lab.path("got"), 1 << 20, Default::default()).await.unwrap();
    assert_eq!((lab.read("got/a"), lab.read("got/b")), ("made\n".into(), "made\n".into()));
    assert_eq!(fetched.oddities, [Oddity::Symlink("link".into()), Oddity::Special("pipe".into())]);
    assert!(lab.path("got/link").symlink_metadata().is_err());
    for missing in ["/app/none", "/app/in/a/b", "/app/in/link"] {
        assert!(!pod.fetch(missing, &lab.path("none"), 1 << 20, Default::default()).await.unwrap().found, "{missing}");
    }
    assert!(pod.fetch("in", &lab.path("large"), 8, Default::default()).await.unwrap().too_large);
    assert!(!lab.path("large").exists());
}

async fn the_host_is_out_of_reach(backend: &dyn Backend) {
    let lab = Lab::empty();
    lab.write("mounted/file", "shown");
    lab.write("secret", "hidden");
    let pod = start(backend, |blueprint| {
        blueprint.mounts.push(Mount::new(lab.path("mounted"), "/agent"));
        blueprint.with_trueup = false;
    })
    .await;
    assert_eq!(output(&pod, "cat /agent/file").await, "shown");
    assert!(PathBuf::from(HIDDEN).read_dir().unwrap().count() > 0);
    assert_eq!(output(&pod, &format!("ls -A {HIDDEN}; env | grep CARGO; true")).await, "");
    let (secret, port) =
        (format!("cat '{}'", lab.path("secret").display()), format!("echo > /dev/tcp/127.0.0.1/{}", host_server()));
    for script in
        ["touch /agent/new", "mount -o remount,rw /agent", "type trueup", "/proc/1/exe inside", &secret, &port]
    {
        assert_ne!(bash(&pod, script).await.ending, Ending::Exited(0), "{script}");
    }
    // On a cluster /usr is the image's own, and a policy stands in for the lack of an interface.
    if backend.kind() == SandboxKind::Kubernetes {
        return;
    }
    assert_ne!(bash(&pod, "touch /usr/new").await.ending, Ending::Exited(0));
    assert_eq!(output(&pod, "grep -c '^ *\\(eth\\|en\\|wl\\|docker\\)' /proc/net/dev; true").await, "0\n");
}

async fn a_time_out_kills_everything(backend: &dyn Backend) {
    let pod = start(backend, |_| {}).await;
    output(&pod, "setsid sleep 600 >/dev/null 2>&1 &").await;
    let limit = Duration::from_millis(500);
    assert_eq!(pod.run(&Exec::bash("trap '' TERM; sleep 600"), limit).await.unwrap().ending, Ending::TimedOut(limit));
    output(&pod, "while grep -qs '^sleep' /proc/[0-9]*/cmdline; do :; done").await;
}

async fn a_background_process_lives_on_without_holding_the_command(backend: &dyn Backend) {
    let pod = start(backend, |_| {}).await;
    assert_eq!(output(&pod, "sleep 600 & echo $! > pid; echo done").await, "done\n");
    output(&pod, "kill -0 $(cat pid)").await;
}

async fn limits_hold(backend: &dyn Backend) {
    let pod = start(backend, |blueprint| {
        blueprint.limits = Limits { cpus: Some(1.0), memory_mb: 64, processes: 40, ..Limits::default() }
    })
    .await;
    let hog = Exec::new(["python3", "-c", "import time; held = b'x' * (300 << 20); time.sleep(100)"]);
    assert_eq!(pod.run(&hog, LIMIT).await.unwrap().ending, Ending::Exited(137));
    let threads = "import threading, time\nfor _ in range(120): threading.Thread(target=time.sleep, args=[100], daemon=True).start()\ntime.sleep(100)";
    assert!(matches!(
        pod.run(&Exec::new(["python3", "-c", threads]), LIMIT).await.unwrap().ending,
        Ending::Exited(1 | 137)
    ));
    // With a sidecar, Docker keeps the working directory in a volume.
    let small = start(backend, |blueprint| {
        (blueprint.limits.disk_mb, blueprint.sidecar) = (16, Some(Image::Toolbox { freecad: false }));
    })
    .await;
    assert!(matches!(bash(&small, "head -c 40M /dev/zero > large && sleep 600").await.ending, Ending::Exited(1 | 137)));
    let spawner =
        "import os, time\nfor _ in range(120): os.posix_spawnp('sleep', ['sleep', '100'], {})\ntime.sleep(100)";
    assert!(matches!(
        pod.run(&Exec::new(["python3", "-c", spawner]), LIMIT).await.unwrap().ending,
        Ending::Exited(1 | 137)
    ));
}

#[tokio::test]
async fn the_watchdog_counts_memory_that_is_not_mapped() {
    let hog = "import os, time
held = os.memfd_create('held')
for _ in range(200): os.write(held, bytes(1 << 20))
time.sleep(100)";
    check(SandboxKind::Local, async |backend| {
        let pod = start(backend, |blueprint| blueprint.limits.memory_mb = 64).await;
        assert_eq!(pod.run(&Exec::new(["python3", "-c", hog]), LIMIT).await.unwrap().ending, Ending::Exited(137));
    })
    .await;
}

/// The host echoes what is sent to port 4000.
async fn start_with_echo(backend: &dyn Backend) -> Pod {
    let echo: Route = Arc::new(|connection| {
        let (mut from, mut to) = tokio::io::split(connection);
        async move { drop((tokio::io::copy(&mut from, &mut to).await, to.shutdown().await)) }.boxed()
    });
    Pod::start(backend, Blueprint::toolbox(false), Routes::from([(4000, echo)])).await.unwrap()
}

#[tokio::test]
async fn the_relay_outlasts_a_shortage_of_files() {
    let client = r"
import glob, resource, socket, time
relay = next(int(file.split('/')[2]) for file in glob.glob('/proc/[0-9]*/cmdline') if b'\0relay\0' in open(file, 'rb').read())
usual = resource.prlimit(relay, resource.RLIMIT_NOFILE)
resource.prlimit(relay, resource.RLIMIT_NOFILE, (3, usual[1]))
link = socket.create_connection(('127.0.0.1', 4000))
time.sleep(1)
resource.prlimit(relay, resource.RLIMIT_NOFILE, usual)
link.sendall(b'x')
print(link.recv(1))";
    check(SandboxKind::Local, async |backend| {
        let pod = start_with_echo(backend).await;
        assert_eq!(pod.run(&Exec::new(["python3", "-c", client]), LIMIT).await.unwrap().log.text(), "b'x'\n");
    })
    .await;
}

async fn the_relay_works_with_the_network_off(backend: &dyn Backend) {
    let pod = start_with_echo(backend).await;
    let client = "
import os, socket, threading
from concurrent.futures import ThreadPoolExecutor
def echoed(size):
    sent, link = os.urandom(size), socket.create_connection(('127.0.0.1', 4000))
    threading.Thread(target=lambda: (link.sendall(sent), link.shutdown(socket.SHUT_WR))).start()
    return link.makefile('rb').read() == sent
print(all(ThreadPoolExecutor(8).map(echoed, [3_000_000] * 2 + [100] * 600)))";
    let finished = pod.run(&Exec::new(["python3", "-c", client]), LIMIT).await.unwrap();
    assert_eq!(finished.log.text(), "True\n");
    pod.kill_processes().await.unwrap();
    assert_eq!(output(&pod, "exec 3<>/dev/tcp/127.0.0.1/4000; echo again >&3; head -1 <&3").await, "again\n");
}

async fn an_allowlist_admits_only_what_it_lists(backend: &dyn Backend) {
    let port = host_server();
    let get = format!(
        "no_proxy= python3 -c \"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/').read())\""
    );
    let listed = start(backend, |blueprint| blueprint.network = Network::Allowlist(vec!["127.0.0.1".into()])).await;
    assert_eq!(output(&listed, &get).await, "b'hello'\n");
    for network in [Network::Allowlist(vec!["127.0.0.2".into()]), Network::Public] {
        let pod = start(backend, |blueprint| blueprint.network = network).await;
        assert_ne!(bash(&pod, &get).await.ending, Ending::Exited(0));
    }
}

async fn the_sidecar_shares_loopback_and_workdir(backend: &dyn Backend) {
    let pod = start(backend, |blueprint| blueprint.sidecar = Some(Image::Toolbox { freecad: false })).await;
    output(&pod, "echo shared > file").await;
    let server = "import socket; s = socket.create_server(('127.0.0.1', 4001)); print(flush=True); s.accept()[0].send(open('file', 'rb').read())";
    let (mut running, _) =
        pod.spawn(&Exec::new(["python3", "-c", server]).in_sidecar()).await.unwrap().into_connection();
    running.read_u8().await.unwrap();
    assert_eq!(output(&pod, "cat < /dev/tcp/127.0.0.1/4001").await, "shared\n");
}

pub fn containers(lab: &Lab, options: &str) -> usize {
    let listed = std::process::Command::new("docker")
        .args(["ps", options, "--format", "{{.Label \"trueup.owner\"}}"])
        .output()
        .unwrap();
    String::from_utf8_lossy(&listed.stdout)
        .lines()
        .filter(|owner| owner.starts_with(lab.path("").to_str().unwrap()))
        .count()
}

#[test]
fn containers_are_removed_and_orphans_are_stopped_then_swept() {
    if !has_docker() {
        return;
    }
    let lab = Lab::new();
    let start = |arguments| lab.command(arguments).env("TRUEUP_CACHE", lab.path("cache")).spawn().unwrap();
    let eval = "eval train/a --agent oracle --sandbox docker -o out";
    assert!(start(eval).wait().unwrap().success());
    assert_eq!(containers(&lab, "-a"), 0);

    lab.write("train/a/solution/solve.sh", "sleep 600");
    let mut run = start(eval);
    wait_until("the container runs", || containers(&lab, "--no-trunc") == 1);
    assert!(start("clean").wait().unwrap().success());
    assert_eq!(containers(&lab, "--no-trunc"), 1, "a live run's container is no orphan");
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the orphan stops by itself", || containers(&lab, "--no-trunc") == 0);
    assert!(start("clean").wait().unwrap().success());
    wait_until("the orphan is gone", || containers(&lab, "-a") == 0);
}
