//! TOML.

use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::Change;

pub fn parse(text: &str) -> Result<Value, String> {
    // The error's own rendering quotes the line, which may hold a secret.
    let table: toml::Table = toml::from_str(text).map_err(|error| {
        let before = text.get(..error.span().unwrap_or_default().start).unwrap_or_default();
        format!("{} on line {}", error.message(), 1 + before.matches('\n').count())
    })?;
    serde_json::to_value(table).map_err(|error| error.to_string())
}

pub fn apply(text: &str, parents: &[&str], key: &str, change: Change) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let parent = descend(&mut document, parents)?;
    let is_inline = parent.is_inline_table();
    let parent = parent.as_table_like_mut()?;
    match change {
        Change::Set(value) => {
            let (mut value, slot) = (input(value)?, parent.entry(key).or_insert(Item::None));
            slot.as_value().into_iter().for_each(|old| *value.decor_mut() = old.decor().clone());
            *slot = value.into();
        }
        Change::Remove => {
            let above_key = parent.key(key)?.leaf_decor().prefix().cloned();
            let removed = parent.remove(key)?;
            let above = removed.as_table().and_then(|table| table.decor().prefix().cloned()).or(above_key);
            if let Some(comments) = above.as_ref().and_then(|it| it.as_str()).filter(|it| it.contains('#')) {
                keep_comments(&mut document, comments, removed.as_table().and_then(Table::position));
            }
        }
        Change::Push(element) => parent.entry(key).or_insert(Array::new().into()).as_array_mut()?.push(input(element)?),
        Change::Pull(element) => parent.get_mut(key)?.as_array_mut()?.retain(|it| it.as_str() != element.as_str()),
        Change::CopyFrom(source) => {
            let mut item = descend(&mut source.parse().ok()?, parents)?.get(key)?.clone();
            if let Some(table) = item.as_table_mut() {
                // The comments above it stayed in the file when it was removed.
                table.decor_mut().set_prefix("\n");
                each_table(table, &mut |table| table.set_position(None));
            }
            if is_inline {
                item.make_value();
            }
            *parent.entry(key).or_insert(Item::None) = item;
        }
    }
    Some(document.to_string())
}

fn descend<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> Option<&'a mut Item> {
    keys.iter().try_fold(document.as_item_mut(), |item, key| {
        let mut table = Table::new();
        table.set_implicit(true);
        let empty = if item.is_inline_table() { table.into_inline_table().into() } else { Item::Table(table) };
        Some(item.as_table_like_mut()?.entry(key).or_insert(empty))
    })
}

/// The comments above a removed table may be about something else, such as the whole file. They go above the table
/// that followed it, or else at the end.
fn keep_comments(document: &mut DocumentMut, comments: &str, position: Option<isize>) {
    let mut positions = Vec::new();
    each_table(document, &mut |table| positions.extend(table.position()));
    let Some(next) = position.and_then(|removed| positions.into_iter().filter(|it| *it > removed).min()) else {
        return document.set_trailing([comments, document.trailing().as_str().unwrap_or_default()].concat());
    };
    each_table(document, &mut |table| {
        if table.position() == Some(next) {
            let own = table.decor().prefix().and_then(|it| it.as_str()).unwrap_or("\n").to_owned();
            table.decor_mut().set_prefix([comments, &own].concat());
        }
    });
}

fn each_table(table: &mut Table, visit: &mut impl FnMut(&mut Table)) {
    visit(table);
    table.iter_mut().filter_map(|(_, item)| item.as_table_mut()).for_each(|inner| each_table(inner, visit));
}

fn input(value: &Value) -> Option<toml_edit::Value> {
    toml::Value::try_from(value).ok()?.to_string().parse().ok()
}
