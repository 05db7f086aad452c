use std::path::PathBuf;

use anyhow::Result;

use super::prepare::install_packs;
use super::terminal::{Exit, note, say};
use crate::doctor::host;
use crate::sandbox::docker::{DockerBackend, build_toolbox_image};
use crate::sandbox::toolbox::Pack;
use crate::spec::{Problem, TOOLBOX_IMAGE};

/// Installs FreeCAD and bubblewrap into your cache. Set TRUEUP_FREECAD to use a FreeCAD of your own
#[derive(clap::Args)]
#[command(after_help = "Example: trueup setup")]
pub struct Args {
    /// Build the self-contained image trueup/cad instead, for macOS, a remote engine or a cluster
    #[arg(long)]
    image: bool,
    /// The image to build on. It needs bash and glibc. Default: debian:stable-slim
    #[arg(long, requires = "image")]
    base: Option<String>,
    /// A checkout of trueup to compile into the image. Default: this program on Linux, else the working folder
    #[arg(long, requires = "image")]
    source: Option<PathBuf>,
    /// Install nothing but FreeCAD
    #[arg(long, conflicts_with = "image")]
    freecad_only: bool,
    /// Print nothing but FreeCAD's install prefix
    #[arg(long, conflicts_with = "image")]
    print_prefix: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    if args.image || cfg!(not(target_os = "linux")) {
        let source = args.source.or_else(|| cfg!(not(target_os = "linux")).then(|| ".".into()));
        if let Some(source) = source.as_ref().filter(|source| !source.join("verifier/Dockerfile").is_file()) {
            return Err(Problem::new("is not a checkout of trueup", "name one with --source").in_file(source).into());
        }
        let host = host([], []);
        let docker = DockerBackend::connect(host.clone()).await?;
        build_toolbox_image(&docker, args.base.as_deref(), source.as_deref(), &host.program, |line| note(line)).await?;
        say(format!("Built the image {TOOLBOX_IMAGE}."));
        return Ok(Exit::Done);
    }
    let packs: &[Pack] =
        if args.freecad_only { &[Pack::FreeCad] } else { &[Pack::Bubblewrap, Pack::Python, Pack::FreeCad] };
    install_packs(Pack::missing(packs)?).await?;
    if args.print_prefix {
        say(Pack::FreeCad.require()?.display().to_string());
        return Ok(Exit::Done);
    }
    for pack in packs {
        say(format!("{pack}: {}", pack.require()?.display()));
    }
    Ok(Exit::Done)
}
