use std::path::PathBuf;

use anyhow::Result;

use super::prepare::install_packs;
use super::terminal::{Exit, note, say};
use crate::doctor::host;
use crate::sandbox::docker::{DockerBackend, build_toolbox_image};
use crate::sandbox::toolbox::Pack;
use crate::spec::{Problem, TOOLBOX_IMAGE};

/// Installs FreeCAD, bubblewrap and an X server into your cache. Set TRUEUP_FREECAD to use a FreeCAD of your own
#[derive(clap::Args)]
#[command(after_help = "Example: trueup setup")]
pub struct Args {
    /// Build the self-contained image trueup/cad instead, for macOS, a remote engine or a cluster
    #[arg(long)]
    image: bool,
    /// The image to build on. It needs bash, coreutils, glibc, libgcc and zlib. Default: debian:stable-slim
    #[arg(long, requires = "image")]
    base: Option<String>,
    /// A checkout of trueup to compile into the image. Default: this program on Linux, else the working folder
    #[arg(long, requires = "image")]
    source: Option<PathBuf>,
    /// Install nothing but FreeCAD
    #[arg(long, conflicts_with = "image")]
    freecad_only: bool,
    /// Install what the self-contained image holds
    #[arg(long, hide = true)]
    for_image: bool,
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
    let mut packs = if args.freecad_only || args.for_image { Vec::new() } else { vec![Pack::Bubblewrap, Pack::Python] };
    packs.push(Pack::FreeCad);
    // Elsewhere conda-forge may have no X server, which must not keep anyone from the rest.
    packs.extend((cfg!(target_arch = "x86_64") && !args.freecad_only).then_some(Pack::Desktop));
    install_packs(Pack::missing(&packs)?).await?;
    if args.print_prefix {
        say(Pack::FreeCad.require()?.display().to_string());
        return Ok(Exit::Done);
    }
    for pack in packs {
        say(format!("{pack}: {}", pack.require()?.display()));
    }
    Ok(Exit::Done)
}
