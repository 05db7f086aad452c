//! These folders are embedded in the program, and cargo does not see that by itself.

fn main() {
    for folder in ["profiles", "datasets", "task-template"] {
        println!("cargo::rerun-if-changed=../{folder}");
    }
}
