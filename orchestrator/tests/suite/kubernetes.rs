//! What a cluster adds to the contract of sandbox.rs.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use trueup::sandbox::relay::Routes;
use trueup::sandbox::toolbox::Host;
use trueup::sandbox::{Blueprint, Ending, Exec, Mount, Pod, find_backend};
use trueup::spec::{Image, SandboxKind};

use crate::cluster::{Space, TASK_IMAGE, contract_spec, state};
use crate::scripted::{KEY, Reply, Scripted};
use crate::support::{Lab, PROGRAM, Ran, candidate, wait_until};
use crate::tools::succeed;

const EVAL: &str = "eval train/a --agent . --json --yes -o out";
const LIMIT: Duration = Duration::from_secs(120);
const WAITS: &str = "touch /tmp/working; until [ -e /tmp/go ]; do sleep 0.2; done\n";

/// One candidate wins, if its proposer is confined, and one fails the audit.
pub fn experiment() -> Lab {
    let lab = Lab::new();
    ["train/b", "validation/e"].iter().for_each(|task| std::fs::remove_dir_all(lab.path(task)).unwrap());
    let confined = "! type trueup && ! touch /evidence/new && ! ls /var/run/secrets";
    lab.propose_each(&[&format!("{confined} && echo SKILL=70 >> settings.env"), "echo exit >> run.sh"]);
    lab
}

fn lab_in(space: &Space) -> Lab {
    let lab = Lab::new();
    space.adopt(&lab);
    lab
}

/// For conditions that take a kubectl to test.
fn poll<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let mut found = None;
    wait_until(what, || {
        std::thread::sleep(Duration::from_millis(700));
        found = find();
        found.is_some()
    });
    found.unwrap()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// The pod of an agent that runs `WAITS`.
fn working_pod(space: &Space) -> Value {
    let is_working = |pod: &Value| {
        let test = format!("exec {} --container main -- ls /tmp/working", name(pod));
        pod["spec"]["volumes"].is_array()
            && pod["metadata"]["deletionTimestamp"].is_null()
            && space.admin(&test).output().unwrap().status.success()
    };
    poll("the agent works", || space.list("pods").into_iter().find(is_working))
}

/// Each attempt's outcome and reason, in order.
fn attempts(lab: &Lab) -> Vec<(String, String)> {
    let mut dirs: Vec<_> =
        lab.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|dir| dir.is_dir()).collect();
    dirs.sort();
    let read = |dir: &std::path::PathBuf| {
        let record: Value = serde_json::from_slice(&std::fs::read(dir.join("result.json")).unwrap()).unwrap();
        let text = |key: &str| record["trueup"][key].as_str().unwrap_or_default().to_owned();
        (text("outcome"), text("reason"))
    };
    dirs.iter().map(read).collect()
}

#[test]
fn a_profile_without_a_cluster_or_a_toolbox_image_is_told_so() {
    let lab = Lab::new();
    let doctor =
        || Ran::of(lab.command("doctor --sandbox kubernetes").env("KUBECONFIG", lab.path("config")).spawn().unwrap());
    doctor().exits(1).says("no toolbox image").says("trueup setup --image");
    lab.append("optimizer.yaml", "kubernetes: {image: cad, context: lab}\n");
    lab.write("config", "contexts: []\n");
    doctor().exits(1).says("no Kubernetes cluster answers").says("KUBECONFIG");
}

mod on_cluster {
    use super::*;

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn an_experiment_has_the_same_journal_and_verdicts_as_on_one_machine() {
        let (space, lab) = (Space::new("experiment"), experiment());
        for file in ["journal.jsonl", "result.json"] {
            lab.write(&format!("out/{file}"), &std::fs::read_to_string(state().join(file)).unwrap());
        }
        let local: Value = serde_json::from_str(&lab.read("out/result.json")).unwrap();
        space.adopt(&lab);
        let remote = space.trueup(&lab, "run --yes --json -o remote").exits(0).json();

        assert_eq!((&remote["winner"], &candidate(&remote, 2)["verdict"]), (&"agent-1".into(), &"rejected".into()));
        assert_eq!(remote["trials"], local["trials"]);
        for (kind, fields) in [
            ("trial_ended", &["/key", "/dir", "/result/outcome", "/result/rewards"][..]),
            ("proposed", &["/proposal", "/sha256"]),
            ("decided", &[""]),
            ("stopped", &["/status", "/standings"]),
        ] {
            let events = |dir| {
                let shown =
                    |event: &Value| fields.iter().map(|field| event.pointer(field).unwrap().to_string()).collect();
                let mut events: Vec<String> = lab.events(dir, kind).iter().map(shown).collect();
                events.sort();
                events
            };
            assert!(!events("out").is_empty(), "{kind}");
            assert_eq!(events("remote"), events("out"));
        }
        assert_eq!(space.list("jobs"), Vec::<Value>::new());
        poll("the pods are gone", || space.list("pods").is_empty().then_some(()));
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn an_agent_reaches_the_gateway_and_a_freecad_session() {
        let (space, model) = (Space::new("session"), Scripted::new(|_| Reply::text("7")));
        let lab = lab_in(&space);
        model.serve(&lab, "openai");
        lab.append("optimizer.yaml", "session: {app: freecad}\n");
        lab.write("agent/run.sh", "python3 /agent/main.py");
        lab.write(
            "agent/main.py",
            r#"
import json, os, urllib.request, xmlrpc.client
body = json.dumps({"model": "scripted", "messages": [{"role": "user", "content": "How long?"}]}).encode()
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
reply = json.load(urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)))
code = "d = App.newDocument('Part'); d.addObject('Part::Box', 'Box').Length = %s; d.recompute()" % reply["choices"][0]["message"]["content"]
assert xmlrpc.client.ServerProxy("http://127.0.0.1:9875").execute_code(code)["success"]
print(dict(os.environ))
"#,
        );
        lab.edit("train/a/task.toml", "/app/answer.json", "/app/Part.FCStd");
        let measure = "v = App.openDocument('/app/Part.FCStd').Box.Shape.Volume; __import__('pathlib').Path('/logs/verifier/reward.txt').write_text(str(round(v) / 1000))";
        lab.write("train/a/tests/test.sh", &format!("freecadcmd -c \"{measure}\"\n"));
        let result = space.trueup(&lab, EVAL).exits(0).json();
        assert_eq!(
            (&result["trials"][0]["rewards"]["reward"], &result["usage"]["tokens"]),
            (&0.7.into(), &110.into()),
            "{result}"
        );
        let found = Command::new("grep").args(["-r", KEY]).arg(lab.path("out")).status().unwrap();
        assert_eq!(found.code(), Some(1));
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn an_evicted_trial_is_the_harnesss_failure_and_runs_again() {
        let space = Space::new("eviction");
        let lab = lab_in(&space);
        lab.write("agent/run.sh", &(WAITS.to_owned() + &lab.read("agent/run.sh")));
        lab.edit(
            "train/a/task.toml",
            "[verifier]",
            "cpus = 0.1\nmemory_mb = 300\nstorage_mb = 200\nenv = {TOKEN = \"not-for-the-api\"}\n[verifier]",
        );
        let eval = space.command(&lab, EVAL).spawn().unwrap();

        let pod = working_pod(&space);
        let wanted = json!({"cpu": "100m", "memory": "300Mi", "ephemeral-storage": "200Mi"});
        assert_eq!(pod["spec"]["containers"][0]["resources"], json!({"limits": wanted, "requests": wanted}));
        assert_eq!(pod["metadata"]["labels"]["trueup/network"], "none");
        assert!(!pod.to_string().contains("not-for-the-api") && !pod.to_string().contains("serviceaccount"), "{pod}");
        assert!(space.list("jobs").iter().all(|job| job["spec"]["activeDeadlineSeconds"] == 86400));
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(&pod)}});
        lab.write("eviction.json", &eviction.to_string());
        let evict = format!("create --raw /api/v1/namespaces/{}/pods/{}/eviction --filename", space.name, name(&pod));
        succeed(space.admin(&evict).arg(lab.path("eviction.json")));

        space.kubectl(&format!("exec {} --container main -- touch /tmp/go", name(&working_pod(&space))));
        assert_eq!(Ran::of(eval).exits(0).json()["trials"][0]["rewards"]["reward"], 0.4);
        let [(first, reason), (second, _)] = &attempts(&lab)[..] else { panic!("{:?}", attempts(&lab)) };
        assert_eq!((first.as_str(), second.as_str()), ("harness_failed", "scored"));
        assert!(reason.contains("the pod was evicted"), "{reason}");
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn an_eviction_for_filling_its_own_disk_is_the_agents_failure() {
        let space = Space::new("disk");
        let lab = lab_in(&space);
        lab.write("agent/run.sh", "head -c 40000000 /dev/zero > /large; sleep 600");
        lab.edit("train/a/task.toml", "[verifier]", "storage_mb = 20\n[verifier]");
        let trial = &space.trueup(&lab, EVAL).exits(0).json()["trials"][0];
        assert!(trial["outcome"] == "agent_failed" && trial["reason"].to_string().contains("was killed"), "{trial}");
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn a_pod_that_fits_no_node_is_the_harnesss_failure_until_a_node_has_its_gpu() {
        let space = Space::new("placement");
        let lab = lab_in(&space);
        let resource = format!("trueup.test/{}", space.name);
        lab.edit(
            "optimizer.yaml",
            "kubernetes: {",
            &format!("kubernetes: {{schedule_timeout_sec: 1, gpu_resource: {resource}, "),
        );
        lab.edit("train/a/task.toml", "[verifier]\nenvironment_mode = \"separate\"", "gpus = 1");
        space.trueup(&lab, EVAL).exits(1);
        let failed = |(outcome, reason): &(String, String)| {
            outcome == "harness_failed" && reason.contains(&format!("Insufficient {resource}"))
        };
        assert!(attempts(&lab).len() == 3 && attempts(&lab).iter().all(failed), "{:?}", attempts(&lab));

        let offered = json!({"status": {"capacity": {&resource: "1"}, "allocatable": {&resource: "1"}}});
        space.kubectl(&format!("patch node localhost --subresource status --patch '{offered}'"));
        lab.edit("optimizer.yaml", "schedule_timeout_sec: 1, ", "");
        let result = space.trueup(&lab, "eval train/a --agent . --json").exits(0).json();
        assert_eq!(result["trials"][0]["outcome"], "scored");
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn a_killed_runs_pod_stops_and_only_its_own_machine_sweeps_it() {
        let space = Space::new("orphans");
        let lab = lab_in(&space);
        lab.write("agent/run.sh", WAITS);
        // Two machines with one name.
        let on = |machine: &str, arguments| {
            space.command(&lab, arguments).env("TRUEUP_CACHE", lab.path(machine)).spawn().unwrap()
        };
        let swept = |machine| Ran::of(on(machine, "clean --profile . --json")).exits(0).json()["containers"].clone();
        let mut eval = on("here", EVAL);
        working_pod(&space);
        assert_eq!([swept("here"), swept("there")], [0, 0]);
        eval.kill().and_then(|()| eval.wait()).unwrap();

        let has_ended = |pods: Vec<Value>| pods.iter().all(|pod| pod["status"]["phase"] == "Succeeded");
        poll("the pod stops by itself", || has_ended(space.list("pods")).then_some(()));
        assert_eq!([swept("there"), swept("here")], [0, 1]);
        assert_eq!(space.list("jobs"), Vec::<Value>::new());
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn an_open_network_is_refused_unless_allowed_and_a_closed_one_is_recognised() {
        let space = Space::new("network");
        let lab = lab_in(&space);
        space.trueup(&lab, "doctor").exits(0).says("NetworkPolicy is not enforced");
        lab.edit("optimizer.yaml", "\"allow_open_network\":true,", "");
        space.trueup(&lab, "run --yes").exits(1).says("NetworkPolicy is not enforced").says("Nothing was run");

        // Stands in for a network plugin: it unplugs each pod that the policy with no rules selects.
        let policies = space.list("networkpolicies");
        assert_eq!(policies.iter().map(name).collect::<Vec<_>>(), ["trueup-none", "trueup-probe", "trueup-public"]);
        let closed =
            json!({"podSelector": {"matchLabels": {"trueup/network": "none"}}, "policyTypes": ["Ingress", "Egress"]});
        assert_eq!(policies[0]["spec"], closed);
        let watch = r#"get pods --watch --selector trueup/network=none --output 'jsonpath={.status.podIP}{"\n"}'"#;
        let mut watching = space.admin(watch).stdout(Stdio::piped()).spawn().unwrap();
        let addresses = BufReader::new(watching.stdout.take().unwrap()).lines().map_while(Result::ok);
        let unplug = "for net in $(ls /run/netns); do ip -n $net address | grep -qF \" $0/\" && ip -n $net link set eth0 down; done";
        let plugin = std::thread::spawn(move || {
            addresses
                .filter(|it| !it.is_empty())
                .for_each(|it| drop(Command::new("bash").args(["-c", unplug, &it]).output()));
        });
        let report = space.trueup(&lab, "doctor");
        watching.kill().and_then(|()| watching.wait()).unwrap();
        plugin.join().unwrap();
        report.exits(0).says("ok: sandbox");
    }

    #[test]
    #[ignore = "runs inside the test cluster"]
    fn doctor_names_what_the_cluster_cannot_run_or_will_not_allow() {
        let space = Space::new("refusals");
        let lab = lab_in(&space);
        lab.write("train/a/environment/Dockerfile", "FROM scratch\n");
        lab.write("train/b/environment/docker-compose.yaml", "services: {main: {image: any}}\n");
        space.hold_to("restricted");
        let report = space.trueup(&lab, "doctor").exits(1).says("a cluster cannot build").says("Compose services");
        report.says("the cluster refuses the pod").says("PodSecurity");
        space.kubectl("delete rolebinding trueup");
        space.trueup(&lab, "doctor").exits(1).says("may not: create jobs, list jobs").says("deploy/kubernetes.yaml");
    }

    #[tokio::test]
    #[ignore = "runs inside the test cluster"]
    async fn a_tasks_own_image_keeps_its_user_and_files_beside_a_sidecar() {
        let host = Host { program: PROGRAM.into(), hidden: Vec::new(), cluster: contract_spec() };
        let (backend, lab) = (find_backend(Some(SandboxKind::Kubernetes), host).await.unwrap(), Lab::empty());
        lab.write("mounted/deep/file", "shown\n");
        std::os::unix::fs::symlink("deep/file", lab.path("mounted/link")).unwrap();
        let blueprint = Blueprint {
            image: Image::Named(TASK_IMAGE.into()),
            sidecar: Some(Image::Toolbox { freecad: false }),
            mounts: vec![Mount::new(lab.path("mounted"), "/agent")],
            ..Blueprint::toolbox(false)
        };
        let pod = Pod::start(backend.as_ref(), blueprint, Routes::new()).await.unwrap();
        let said = async |exec: Exec| pod.run(&exec, LIMIT).await.unwrap().log.text();
        let own = "id -un; echo $HOME $PWD; cat given /agent/link; echo made > made";
        assert_eq!(said(Exec::bash(own)).await, "agent\n/home/agent /srv/work\nfrom the image\nshown\n");
        assert_eq!(said(Exec::bash("cat made").in_sidecar()).await, "made\n");
        for (user, ids) in [("root", "0 0\n"), ("4321", "4321 0\n"), ("agent:root", "1000 0\n")] {
            assert_eq!(said(Exec::bash("echo $(id -u) $(id -g)").user(Some(user))).await, ids);
        }
        for exec in [Exec::bash("touch /agent/new").user(Some("0")), Exec::bash("touch /agent/new").in_sidecar()] {
            assert!(said(exec).await.contains("Read-only file system"));
        }
        let stranger = pod.run(&Exec::bash("true").user(Some("stranger")), LIMIT).await.unwrap_err();
        assert!(format!("{stranger:#}").contains("cannot run as `stranger`"), "{stranger:#}");

        // Killing itself, or all that it can, is an agent's own failure.
        for script in ["kill -9 $$", "kill -9 -1; kill -9 $$"] {
            assert_eq!(pod.run(&Exec::bash(script).user(Some("0")), LIMIT).await.unwrap().ending, Ending::Exited(137));
        }
        let odd = ["", "$(HOME) $$ a\nb", "é\\"];
        assert_eq!(
            said(Exec::new(["bash", "-c", "printf '%s|' \"$@\"", "bash"].into_iter().chain(odd))).await,
            odd.join("|") + "|"
        );
        let unknown = backend.prepare(&Image::Named("No Such Image".into())).await.unwrap_err();
        assert!(unknown.to_string().contains("cannot run the image No Such Image"), "{unknown:#}");
        drop(pod);
        backend.settle().await;
    }
}
