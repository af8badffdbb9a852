//! The forms in which TrueNAS sends numbers, times and text.

use std::time::UNIX_EPOCH;

use pawl_sdk::prelude::*;

/// The end of the year 9999, where RFC 3339 stops.
const LAST_SECOND: u64 = 253_402_300_799;

/// A ZFS property. Only `rawvalue` is exact, and the same in every release.
#[derive(Deserialize)]
pub struct Property {
    pub rawvalue: Option<String>,
}

impl Property {
    /// The names that it lists. Each release has its own way to say that there are none.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rawvalue.iter().flat_map(|names| names.split(',')).filter(|name| !matches!(*name, "" | "none" | "-"))
    }
}

/// A ZFS property that must be a number.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Property")]
pub struct Number(pub u64);

impl TryFrom<Property> for Number {
    type Error = &'static str;

    fn try_from(property: Property) -> Result<Self, Self::Error> {
        property.rawvalue.and_then(|raw| raw.parse().ok()).map(Self).ok_or("a ZFS property is not a number")
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub struct Date {
    #[serde(rename = "$date")]
    milliseconds: u64,
}

impl Date {
    pub fn rfc3339(self) -> String {
        rfc3339(self.milliseconds / 1000)
    }
}

pub fn rfc3339(seconds: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.min(LAST_SECOND))).to_string()
}
