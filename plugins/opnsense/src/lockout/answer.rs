//! Logic with a third value, so that what cannot be read is never taken for a no.

use std::ops::Not;

use pawl_sdk::prelude::*;

#[derive(Clone, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    /// With the reason.
    Unknown(String),
}

impl Answer {
    /// Asks `other` only if it matters, since asking may take a request.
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

    /// `danger`, unless the answer is a sure no.
    pub fn unless_no(self, danger: impl FnOnce() -> String) -> Option<String> {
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
