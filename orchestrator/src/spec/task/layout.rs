//! What each file of a task's folder is for.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileRole {
    /// The agent starts with it, or its image is built from it.
    Input,
    Tests,
    Solution,
    Example,
    Other,
}

impl FileRole {
    /// `path` starts at the task's folder. A step's files count as the task's own do.
    pub fn of(path: &str) -> Self {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["environment", _, ..] | ["steps", _, "workdir", _, ..] => Self::Input,
            ["tests", _, ..] | ["steps", _, "tests", _, ..] => Self::Tests,
            ["solution", _, ..] | ["steps", _, "solution", _, ..] => Self::Solution,
            ["examples", _, ..] => Self::Example,
            _ => Self::Other,
        }
    }
}
