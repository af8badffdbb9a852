//! Three-valued logic, so that a condition that cannot be evaluated is never treated as false.

use std::ops::Not;

use pawl_sdk::prelude::*;

#[derive(Clone, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// The condition could not be evaluated, for this reason.
    Unknown(String),
}

impl Answer {
    /// Short-circuits on `No`, since evaluating `other` may take a request.
    pub fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self == Self::No {
            return self;
        }
        match other() {
            Self::Yes => self,
            other => other,
        }
    }

    pub fn any(answers: impl IntoIterator<Item = Self>) -> Self {
        let mut so_far = Self::No;
        for answer in answers {
            match answer {
                Self::Yes => return answer,
                Self::Unknown(_) => so_far = answer,
                Self::No => {}
            }
        }
        so_far
    }

    pub fn negated_if(self, negated: bool) -> Self {
        if negated { !self } else { self }
    }

    /// The description of a danger, if the answer is `Yes` or `Unknown`.
    pub fn danger_unless_no(self, danger: impl FnOnce() -> String) -> Option<String> {
        match self {
            Self::Yes => Some(danger()),
            Self::No => None,
            Self::Unknown(why) => Some(format!("{}, for all that Pawl can tell ({why})", danger())),
        }
    }
}

impl Not for Answer {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            unknown @ Self::Unknown(_) => unknown,
        }
    }
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

impl From<Result<Self>> for Answer {
    fn from(read: Result<Self>) -> Self {
        read.unwrap_or_else(|error| Self::Unknown(error.to_string()))
    }
}
