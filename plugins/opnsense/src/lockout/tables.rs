//! Resolving aliases, including nested ones, to addresses and ports. Each is read lazily, and at most once.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::rc::Rc;

use ipnet::{IpNet, IpSubnets, Ipv4Subnets, Ipv6Subnets};
use pawl_sdk::prelude::*;

use super::answer::Answer;
use crate::address::{self, Address};
use crate::alias::{self, Alias};

/// A cache of results by name, failures included.
struct Memo<T>(RefCell<BTreeMap<String, Result<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Memo<T> {
    fn get(&self, name: &str, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let known = self.0.borrow().get(name).cloned();
        known.unwrap_or_else(|| {
            let read = read();
            self.0.borrow_mut().insert(name.into(), read.clone());
            read
        })
    }
}

/// A pf table.
#[derive(Default)]
pub struct Table {
    /// Each network, and whether it is included rather than excluded with `!`.
    entries: BTreeSet<(IpNet, bool)>,
    /// An entry that only the firewall can resolve, such as a host name.
    opaque: Option<String>,
}

impl Table {
    /// An address, a network or a range, or one of those after `!`.
    pub fn literal(entry: &str) -> Option<Self> {
        let (text, included) = entry.strip_prefix('!').map_or((entry, true), |rest| (rest, false));
        let nets: Vec<_> = match text.split_once('-') {
            Some((from, to)) => match (address::parse(from)?, address::parse(to)?) {
                (IpNet::V4(from), IpNet::V4(to)) => IpSubnets::from(Ipv4Subnets::new(from.addr(), to.addr(), 0)),
                (IpNet::V6(from), IpNet::V6(to)) => IpSubnets::from(Ipv6Subnets::new(from.addr(), to.addr(), 0)),
                _ => return None,
            }
            .collect(),
            None => vec![address::parse(text)?],
        };
        Some(Self { entries: nets.into_iter().map(|net| (net, included)).collect(), opaque: None })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn add(&mut self, entry: &str) {
        match Self::literal(entry) {
            Some(literal) => self.entries.extend(literal.entries),
            None => self.opaque = Some(entry.into()),
        }
    }

    /// Whether it holds all of `net`. The most specific entry decides, as in pf.
    pub fn holds(&self, net: &IpNet) -> Answer {
        let around = self.entries.iter().filter(|(entry, _)| entry.contains(net));
        let decisive = around.max_by_key(|(entry, included)| (entry.prefix_len(), !included));
        let held = decisive.is_some_and(|(_, included)| *included);
        if self.entries.iter().any(|(entry, included)| *included != held && entry != net && net.contains(entry)) {
            return Answer::Unknown(format!("it covers only a part of {net}"));
        }
        match &self.opaque {
            Some(entry) if !held => Answer::Unknown(format!("only the firewall can resolve `{entry}`")),
            _ => held.into(),
        }
    }
}

#[derive(Default)]
pub struct Tables {
    aliases: Memo<Option<Rc<Alias>>>,
    saved: Memo<Rc<Table>>,
    live: Memo<Rc<Table>>,
    /// Whether `aliases` holds every alias, so that a name missing from it needs no request.
    complete: bool,
    /// Whether the live tables are about to be replaced by the saved ones.
    reloading: bool,
}

impl Tables {
    /// For a caller that has read every alias already.
    pub fn of(aliases: &[Rc<Alias>]) -> Self {
        let known = aliases.iter().map(|alias| (alias.name.clone(), Ok(Some(Rc::clone(alias)))));
        Self { aliases: Memo(RefCell::new(known.collect())), complete: true, ..Self::default() }
    }

    pub fn reloading(self) -> Self {
        Self { reloading: true, ..self }
    }

    pub fn alias(&self, name: &str) -> Result<Option<Rc<Alias>>> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Ok(None);
        }
        self.aliases.get(name, || Ok(if self.complete { None } else { Alias::find(name)?.map(Rc::new) }))
    }

    pub fn live(&self, name: &str) -> Result<Rc<Table>> {
        self.live.get(name, || {
            let mut table = Table::default();
            alias::table(name, "")?.iter().for_each(|entry| table.add(entry));
            Ok(table.into())
        })
    }

    /// `root` and every alias nested in it, each once, even if they form a loop.
    fn with_nested(&self, root: Rc<Alias>) -> Result<BTreeMap<String, Rc<Alias>>> {
        let (mut members, mut unvisited) = (BTreeMap::new(), vec![root]);
        while let Some(alias) = unvisited.pop() {
            let is_new = members.insert(alias.name.clone(), Rc::clone(&alias)).is_none();
            if is_new && alias.enabled && (alias.lists_addresses() || alias.kind == "port") {
                for entry in alias.entries().filter(|entry| port_range(entry).is_none()) {
                    unvisited.extend(self.alias(entry)?);
                }
            }
        }
        Ok(members)
    }

    /// The table that loading `root` would make.
    fn saved(&self, root: &Rc<Alias>) -> Result<Rc<Table>> {
        self.saved.get(&root.name, || {
            let (members, mut table) = (self.with_nested(Rc::clone(root))?, Table::default());
            for alias in members.values().filter(|alias| alias.enabled) {
                if alias.lists_addresses() {
                    for entry in alias.entries().filter(|&entry| !members.contains_key(entry)) {
                        if entry.starts_with('!') && Table::literal(entry).is_none() {
                            return Err(Error::failed(format!("only the firewall can resolve `{entry}`")));
                        }
                        table.add(entry);
                    }
                } else if alias.is_table_only() {
                    let live = self.live(&alias.name)?;
                    table.entries.extend(&live.entries);
                    table.opaque = table.opaque.or_else(|| live.opaque.clone());
                } else {
                    table.opaque = Some(alias.name.clone());
                }
            }
            Ok(table.into())
        })
    }

    /// Whether the alias holds `net`, whichever of its saved and live forms is in force.
    pub fn holds(&self, alias: &Rc<Alias>, net: &IpNet) -> Result<Answer> {
        let saved = self.saved(alias)?.holds(net);
        if self.reloading || matches!(saved, Answer::Unknown(_)) || self.live(&alias.name)?.holds(net) == saved {
            return Ok(saved);
        }
        Ok(Answer::Unknown(format!("the alias `{}` is saved otherwise than it is loaded", alias.name)))
    }

    /// Whether `word` is the alias `inner`, or has it nested.
    pub fn reaches(&self, word: &str, inner: &str) -> Result<bool> {
        let Some(outer) = self.alias(word)? else { return Ok(false) };
        // This fails if the alias excludes another by name (`!name`), which would invert the effect of the edit.
        self.saved(&outer)?;
        Ok(self.with_nested(outer)?.contains_key(inner))
    }

    /// The ports that a word of a rule stands for.
    pub fn ports(&self, word: &str) -> Result<Vec<RangeInclusive<u16>>> {
        let unreadable = |word: &str| Error::failed(format!("`{word}` is not a port that Pawl knows"));
        if let Some(range) = port_range(word) {
            return Ok(vec![range]);
        }
        let members = self.with_nested(self.alias(word)?.ok_or_else(|| unreadable(word))?)?;
        if let Some(odd) = members.values().find(|alias| alias.kind != "port" || !alias.enabled) {
            return Err(unreadable(&odd.name));
        }
        let entries = members.values().flat_map(|alias| alias.entries()).filter(|&entry| !members.contains_key(entry));
        entries.map(|entry| port_range(entry).ok_or_else(|| unreadable(entry))).collect()
    }

    /// How loading would change each table that is made of saved addresses alone. Other tables change by
    /// themselves, so they are skipped.
    pub fn unloaded_edits(&self, aliases: &[Rc<Alias>]) -> Result<Vec<String>> {
        let mut edits = Vec::new();
        for alias in aliases.iter().filter(|alias| alias.enabled && alias.lists_addresses()) {
            let members = self.with_nested(Rc::clone(alias))?;
            let is_fixed = |entry: &str| members.contains_key(entry) || Table::literal(entry).is_some();
            if !members.values().all(|member| member.lists_addresses() && member.entries().all(is_fixed)) {
                continue;
            }
            let (saved, live) = (self.saved(alias)?, self.live(&alias.name)?);
            for (verb, has, lacks) in [("gains", &saved, &live), ("loses", &live, &saved)] {
                edits.extend(has.entries.difference(&lacks.entries).map(|&(net, included)| {
                    format!("{} {verb} {}{}", alias.name, if included { "" } else { "!" }, Address(net))
                }));
            }
        }
        Ok(edits)
    }
}

fn port_range(word: &str) -> Option<RangeInclusive<u16>> {
    let port = |word: &str| match word {
        "ssh" => Some(22),
        "domain" => Some(53),
        "http" => Some(80),
        "https" => Some(443),
        number => number.parse().ok(),
    };
    let (from, to) = if word == "any" { ("0", "65535") } else { word.split_once([':', '-']).unwrap_or((word, word)) };
    Some(port(from)?..=port(to)?).filter(|range| !range.is_empty())
}
