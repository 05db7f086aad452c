use anyhow::Result;

use super::terminal::Exit;

/// What trueup runs inside its own sandboxes
#[derive(clap::Subcommand)]
pub enum Args {
    #[cfg(target_os = "linux")]
    Init {
        memory_mb: u64,
        processes: u32,
    },
    /// Writes the copy of the program that an image may hold
    Copy {
        to: std::path::PathBuf,
    },
    Mcp {
        #[arg(long)]
        listen: bool,
    },
    #[cfg(target_os = "linux")]
    Desktop,
    Relay {
        ports: Vec<u16>,
    },
}

pub fn run(args: Args) -> Result<Exit> {
    // Other processes in the sandbox have the same user, and could otherwise read this one's program and descriptors.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = match args {
        #[cfg(target_os = "linux")]
        Args::Init { memory_mb, processes } => runtime.block_on(crate::sandbox::local::serve(memory_mb, processes)),
        Args::Copy { to } => crate::sandbox::toolbox::copy_blanked(&std::env::current_exe()?, &to),
        Args::Mcp { listen } => runtime.block_on(crate::agent::serve_bridge(listen)),
        #[cfg(target_os = "linux")]
        Args::Desktop => crate::session::desktop::serve(),
        Args::Relay { ports } => runtime.block_on(crate::sandbox::relay::serve(&ports)),
    };
    runtime.shutdown_background();
    served.map(|()| Exit::Done)
}
