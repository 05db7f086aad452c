//! A real one-node Kubernetes cluster, and namespaces on it that have only the rights of deploy/kubernetes.yaml.
//!
//! The cluster can be reached only from inside its own Linux namespaces. So one test starts it, and runs this program
//! again in there, for the tests in modules named `on_cluster`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use trueup::spec::ClusterSpec;

use crate::support::{Lab, PROGRAM, Ran, freecad, repository, skip};
use crate::tools::{conda, installed_once, succeed};

const CONDA: [&str; 4] =
    ["kubernetes-server 1.34.3", "kubernetes-node 1.34.3", "kubernetes-client 1.34.3", "etcd 3.4.16"];
const DEBIAN: [&str; 3] = ["containerd", "runc", "containernetworking-plugins"];
/// The folder with the cluster's state and logs.
const STATE_VARIABLE: &str = "TEST_CLUSTER";
pub const TASK_IMAGE: &str = "trueup.test/task:1";

#[test]
fn the_tests_that_need_a_cluster_pass_on_one() {
    let Some(freecad) = freecad() else { return };
    if !rustix::process::geteuid().is_root() || which::which("apt-get").is_err() {
        return skip("the test cluster needs root, on Debian");
    }
    // Unpacked and not installed, so that no service starts.
    let debian = installed_once(&DEBIAN, |dir| {
        let script = "mkdir -p \"$0\"/lists/partial && cd \"$0\" && apt=\"apt-get -qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD\" \
            && $apt update && $apt download \"$@\" && for package in *.deb; do dpkg -x \"$package\" .; done && rm -rf lists *.deb *.bin";
        succeed(Command::new("bash").args(["-c", script]).arg(dir).args(DEBIAN));
    });
    let state = tempfile::TempDir::with_prefix("trueup-cluster-").unwrap();
    let (tools, folder) = (state.path().join("tools"), state.path().display());
    std::fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink(conda(&CONDA), tools.join("conda")).unwrap();
    std::os::unix::fs::symlink(debian, tools.join("debian")).unwrap();
    // The run that the cluster's is compared with. bubblewrap cannot start in there.
    let local = crate::kubernetes::experiment();
    local.run();
    for file in ["journal.jsonl", "result.json"] {
        std::fs::copy(local.path("out").join(file), state.path().join(file)).unwrap();
    }
    let mut node = Command::new("bash");
    node.arg(repository().join("orchestrator/tests/cluster/node.sh"))
        .arg(tools)
        .arg(state.path())
        .arg(PROGRAM)
        .arg(freecad);
    node.args(["env", &format!("{STATE_VARIABLE}={folder}"), &format!("KUBECONFIG={folder}/contract.kubeconfig")]);
    let said =
        succeed(node.arg(std::env::current_exe().unwrap()).args(["--ignored", "--test-threads", "4", "on_cluster::"]));
    assert!(said.contains("sandbox::on_cluster::") && said.contains("kubernetes::on_cluster::"), "{said}");
    println!("{said}");
}

pub fn state() -> PathBuf {
    std::env::var_os(STATE_VARIABLE).expect("cluster::the_tests_that_need_a_cluster_pass_on_one runs this test").into()
}

fn settings() -> Value {
    // This cluster has no plugin that enforces NetworkPolicy, and its one node is small.
    json!({"image": "trueup.test/toolbox:1", "allow_open_network": true, "request_cpus": 0.01, "request_memory_mb": 16})
}

/// For a back end in this process, whose KUBECONFIG names that namespace's account.
pub fn contract_spec() -> ClusterSpec {
    static SPACE: LazyLock<Space> = LazyLock::new(|| Space::new("contract"));
    LazyLock::force(&SPACE);
    serde_json::from_value(settings()).unwrap()
}

/// A namespace that holds pods to the `baseline` security standard, with the manifest's account.
pub struct Space {
    pub name: String,
    kubeconfig: PathBuf,
}

impl Space {
    pub fn new(purpose: &str) -> Self {
        let name = format!("{purpose}-{}", std::process::id());
        let space = Self { kubeconfig: state().join(format!("{purpose}.kubeconfig")), name };
        space.kubectl(&format!("create namespace {}", space.name));
        space.hold_to("baseline");
        succeed(space.admin("apply --filename").arg(repository().join("deploy/kubernetes.yaml")));
        let token = space.kubectl("create token trueup --duration 2h");
        let server = json!({"server": "https://127.0.0.1:6443", "certificate-authority": state().join("certificates/apiserver.crt")});
        let config = json!({
            "current-context": "own",
            "contexts": [{"name": "own", "context": {"cluster": "test", "user": "trueup", "namespace": space.name}}],
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "trueup", "user": {"token": token.trim()}}],
        });
        std::fs::write(&space.kubeconfig, config.to_string()).unwrap();
        space
    }

    pub fn hold_to(&self, standard: &str) {
        self.kubectl(&format!(
            "label --overwrite namespace {} pod-security.kubernetes.io/enforce={standard}",
            self.name
        ));
    }

    /// kubectl, as the cluster's administrator.
    pub fn admin(&self, arguments: &str) -> Command {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(state().join("admin.kubeconfig")).args(["--namespace", &self.name]);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &str) -> String {
        succeed(&mut self.admin(arguments))
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        let listed: Value = serde_json::from_str(&self.kubectl(&format!("get {kind} --output json"))).unwrap();
        listed["items"].as_array().unwrap().clone()
    }

    /// Makes the lab's profile run here.
    pub fn adopt(&self, lab: &Lab) {
        lab.edit("optimizer.yaml", "sandbox: local", &format!("sandbox: kubernetes\nkubernetes: {}", settings()));
    }

    pub fn command(&self, lab: &Lab, arguments: &str) -> Command {
        let mut command = lab.command(arguments);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn trueup(&self, lab: &Lab, arguments: &str) -> Ran {
        Ran::of(self.command(lab, arguments).spawn().unwrap())
    }
}
