//! Each trial holds several connections and pipes, and the usual soft limit is 1,024 open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Not the hard limit: children inherit it, and some close every possible file. macOS may allow only the second.
const WANTED: [u64; 2] = [65_536, 10_240];

pub fn raise_limit() {
    for wanted in WANTED {
        let limit = getrlimit(Resource::Nofile);
        let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
        if limit.current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_limit_is_raised() {
        let limit = getrlimit(Resource::Nofile);
        let most = limit.maximum.unwrap_or(u64::MAX);
        setrlimit(Resource::Nofile, Rlimit { current: Some(most.min(1024)), ..limit }).unwrap();
        raise_limit();
        assert!(getrlimit(Resource::Nofile).current >= Some(most.min(10_240)));
    }
}
