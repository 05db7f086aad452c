//! How the host asks the first process of a sandbox to do something.
//!
//! It sends four descriptors over the control socket: a socket that carries the request in and the exit status out,
//! then stdin, stdout and stderr.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, Serialize)]
pub enum Request {
    Spawn {
        argv: Vec<String>,
        env: BTreeMap<String, String>,
        workdir: String,
        sidecar: bool,
    },
    /// Files move inside the sandbox's own namespace, where a planted link leads nowhere.
    Unpack,
    Pack(String),
    KillMain,
}

pub fn send(control: impl AsFd, descriptors: [BorrowedFd<'_>; 4]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(control, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// `None` once the host has gone.
pub fn receive(control: impl AsFd) -> io::Result<Option<[OwnedFd; 4]>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    rustix::net::recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, flags)?;
    Ok(match ancillary.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect::<Vec<_>>().try_into().ok(),
        _ => None,
    })
}
