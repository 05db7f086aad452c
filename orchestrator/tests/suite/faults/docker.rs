//! The connection to Docker is cut, in a proxy of the test's own, and trueup is killed over its containers.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::RngExt;
use tempfile::TempDir;

use super::night::{Night, RUN, least_lab};
use super::{amount, seeded};
use crate::support::{Ran, has_docker, wait_until};

#[derive(Default)]
struct Proxy {
    /// Both ends of each connection. Unset while the proxy is down.
    open: Mutex<Option<Vec<Arc<UnixStream>>>>,
    /// How many commands have been started in containers.
    commands: AtomicUsize,
}

impl Proxy {
    fn serve(listener: UnixListener) -> Arc<Self> {
        let engine = std::env::var("DOCKER_HOST").unwrap_or("/var/run/docker.sock".into()).replace("unix://", "");
        let proxy = Arc::new(Self { open: Mutex::new(Some(Vec::new())), ..Self::default() });
        let served = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = served.open.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let [client, engine] = [client, UnixStream::connect(&engine).unwrap()].map(Arc::new);
                open.retain(|end| Arc::strong_count(end) > 1);
                open.extend([client.clone(), engine.clone()]);
                for (from, to) in [(client.clone(), engine.clone()), (engine, client)] {
                    let served = served.clone();
                    std::thread::spawn(move || served.carry(&from, &to));
                }
            }
        });
        proxy
    }

    fn carry(&self, mut from: &UnixStream, mut to: &UnixStream) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let start = String::from_utf8_lossy(&buffer[..length.min(30)]);
            self.commands.fetch_add((start.starts_with("POST") && start.contains("/exec/")).into(), Ordering::Relaxed);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    }

    fn cut(&self, outage: Duration) {
        self.open.lock().unwrap().take().iter().flatten().for_each(|end| drop(end.shutdown(Shutdown::Both)));
        std::thread::sleep(outage);
        *self.open.lock().unwrap() = Some(Vec::new());
    }

    /// Waits for some more commands to start, and says whether the run is still going.
    fn await_commands(&self, run: &mut Child, more: usize) -> bool {
        let goal = self.commands.load(Ordering::Relaxed) + more;
        wait_until("a command starts", || {
            self.commands.load(Ordering::Relaxed) >= goal || run.try_wait().unwrap().is_some()
        });
        run.try_wait().unwrap().is_none()
    }
}

#[test]
fn the_connection_is_cut_and_the_run_is_killed() {
    if !has_docker() {
        return;
    }
    let lab = least_lab();
    lab.edit("agent/run.sh", "RANDOM=$TRUEUP_SEED", "echo working; sleep 0.3; echo still; RANDOM=$TRUEUP_SEED");
    let (mut night, mut rng, dir) = (Night::of(lab), seeded(), TempDir::new().unwrap());
    night.lab.edit("optimizer.yaml", "sandbox: local", "sandbox: docker");
    let socket = dir.path().join("proxy");
    let proxy = Proxy::serve(UnixListener::bind(&socket).unwrap());
    let start =
        |night: &Night| night.command(RUN).env("DOCKER_HOST", format!("unix://{}", socket.display())).spawn().unwrap();

    let (mut cuts, mut kills, mut run) = (0, 0, start(&night));
    while cuts + kills < amount(4, 28) {
        if !proxy.await_commands(&mut run, rng.random_range(1..5)) {
            let ran = Ran::of(run);
            night.take_stock();
            // Three cuts in one trial stop the run, which then resumes.
            if ran.status == Some(0) {
                drop(night.finish())
            } else {
                drop(ran.exits(1).says("To resume"))
            }
            run = start(&night);
            continue;
        }
        std::thread::sleep(Duration::from_millis(rng.random_range(0..400)));
        if (cuts + kills) % 4 == 3 {
            run.kill().unwrap();
            run.wait().unwrap();
            night.take_stock();
            (kills, run) = (kills + 1, start(&night));
        } else {
            // The first outage is longer than all of a trial's pauses, and the run must sit it out.
            proxy.cut(Duration::from_millis(if cuts == 0 { 7000 } else { rng.random_range(0..2) * 500 }));
            assert!(cuts > 0 || proxy.await_commands(&mut run, 1), "{:?}", Ran::of(run));
            cuts += 1;
        }
    }
    Ran::of(run);
    night.finish();
    night.print(cuts, &format!("cuts of the connection to Docker and {kills} kills over containers"));
}
