//! Any write: what it would change, the one call that does it, and how to undo that.

use std::collections::BTreeMap;

use pawl_sdk::prelude::*;
use serde_json::Map;
use unicode_normalization::UnicodeNormalization;

use crate::recipe::{Call, ChangeRecipe, Needs, OneOrMore, Settings};
use crate::state::{Reader, content, digest, holds_text, is_too_large};
use crate::template::Scope;
use crate::{arguments, dry_run};

/// What a read gives in place of bytes that are not text, and of a credential.
const NOT_THE_ORIGINAL: [&str; 2] = [NOT_TEXT, "[redacted]"];
const NOT_TEXT: &str = "\u{fffd}";

/// Calls one of the server's write tools.
#[derive(Deserialize, JsonSchema)]
pub struct Write {
    #[serde(flatten)]
    arguments: Map<String, Value>,
}

/// One resource that a call may change.
struct Subject<'a> {
    recipe: &'a ChangeRecipe,
    scope: Scope<'a>,
    /// Its position among the call's subjects, which starts its change's fingerprint.
    position: usize,
}

impl WriteTool for Write {
    const NAME: &str = "write";
    // The host raises and narrows these for each of the server's tools.
    const RISK: Risk = Risk::Low;
    const REVERSIBLE: bool = true;
    type Found = Plan;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let settings: Settings = settings()?;
        let mut arguments = arguments::resolve(&settings, self.arguments.clone())?;
        let (mut reader, mut changes, mut reasons) = (Reader::new(&settings), Vec::new(), Vec::new());
        let mut changed_items = BTreeMap::new();
        for subject in subjects(&settings, &arguments) {
            match subject.change(&settings, &mut reader)? {
                Ok(change) => {
                    let index = subject.position / settings.recipe.changes.len();
                    changed_items.extend(subject.scope.item.map(|item| (index, item.clone())));
                    changes.push(change);
                }
                Err(reason) => reasons.push(reason),
            }
        }
        if changes.is_empty() {
            let why = if reasons.is_empty() { "the list is empty".into() } else { words::few(reasons, 5).join("; ") };
            return Ok(Preflight::no_op(why, json!({})));
        }
        // An item that is not among the changes is judged by no rule, so the server must not be given it.
        if let Some(Value::Array(list)) = settings.recipe.each.as_ref().and_then(|name| arguments.get_mut(name)) {
            *list = changed_items.into_values().collect();
        }
        let call = mcp::call(&settings.tool, arguments.clone().into());
        let note = dry_run::apply(&settings, &call, &mut changes[0])?;
        if let [only] = &changes[..]
            && is_unchanged(only.before.as_ref(), only.after.as_ref())
        {
            return Ok(Preflight::no_op(format!("`{}` is already as asked", only.resource), json!({})));
        }
        let plan = note.into_iter().fold(plan(&settings, &arguments, changes), Plan::note);
        Ok(Preflight::Proceed(plan.effect(call)))
    }

    fn dry_run(&self, plan: Plan) -> Result<Plan> {
        Ok(plan)
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let settings: Settings = settings()?;
        let arguments = arguments::resolve(&settings, self.arguments.clone())?;
        let result = run.fire_mcp()?;
        if let (Some(_), Err(why)) = (&settings.error, content(&settings, &result)) {
            let is_lost = settings.lost.iter().flat_map(OneOrMore::all).any(|text| why.contains(text));
            let said = format!("the server said: {}", words::excerpt(&why));
            return Err(if is_lost { Error::unavailable(said) } else { Error::failed(said) });
        }
        let subjects = subjects(&settings, &arguments);
        let subject_of = |change: &Change| subjects.get(change.fingerprint.split(' ').next()?.parse::<usize>().ok()?);
        let changed: Vec<_> = run.changes().iter().filter_map(|change| Some((subject_of(change)?, change))).collect();
        if settings.recipe.read_back {
            let mut reader = Reader::for_read_back(&settings);
            changed.iter().try_for_each(|(subject, change)| subject.read_back(change, &mut reader))?;
        }
        // The host makes the server's own result the output.
        let outcome = Outcome::new(Value::Null);
        Ok(match &settings.recipe.inverse {
            Some(inverse) => outcome.undo_with_call(inverse_call(inverse, &settings, &changed)),
            None => outcome,
        })
    }
}

fn subjects<'a>(settings: &'a Settings, arguments: &'a Map<String, Value>) -> Vec<Subject<'a>> {
    let list = settings.recipe.each.as_ref().and_then(|name| arguments.get(name)?.as_array());
    let items: Vec<_> = list.map_or(vec![None], |list| list.iter().map(Some).collect());
    let pairs = items.into_iter().flat_map(|item| settings.recipe.changes.iter().map(move |recipe| (item, recipe)));
    let subject =
        |(position, (item, recipe))| Subject { recipe, scope: Scope { item, ..Scope::of(arguments) }, position };
    pairs.enumerate().map(subject).collect()
}

impl Subject<'_> {
    /// The inner error says why this resource needs no change.
    fn change(&self, settings: &Settings, reader: &mut Reader) -> Result<Result<Change, String>> {
        let Self { recipe, scope, position } = self;
        let resource = recipe.resource.as_ref().map_or_else(|| settings.tool.clone(), |it| scope.text(it));
        // Some servers and file systems take all canonically equivalent spellings of a name for the same one.
        let resource: String = resource.nfc().collect();
        if resource.is_empty() {
            return Err(Error::invalid("the arguments name no resource"));
        }
        let before = recipe.before.as_ref().map(|read| reader.state(read, *scope)).transpose()?.flatten();
        let is_part = recipe.before.as_ref().is_some_and(|read| read.matching.is_some());
        let (absent, exists) =
            if is_part { ("does not hold that", "holds that already") } else { ("does not exist", "exists already") };
        match (recipe.needs, &before) {
            (Some(Needs::Present), None) => return Ok(Err(format!("`{resource}` {absent}"))),
            (Some(Needs::Missing), Some(_)) => return Ok(Err(format!("`{resource}` {exists}"))),
            (Some(Needs::Existing), None) => return Err(Error::refused(format!("`{resource}` {absent}"))),
            (Some(Needs::Absent), Some(_)) => return Err(Error::refused(format!("`{resource}` {exists}"))),
            _ => {}
        }
        let scope = Scope { before: before.as_ref(), ..*scope };
        let after = match recipe.after.as_ref().and_then(|it| scope.value(it)) {
            after if is_unchanged(before.as_ref(), after.as_ref()) => {
                return Ok(Err(format!("`{resource}` is already as asked")));
            }
            None if recipe.removes.unwrap_or(recipe.needs == Some(Needs::Present)) => None,
            after => Some(after.unwrap_or_else(unknown)),
        };
        self.check_state_is_text(settings, scope, after.as_ref())?;
        let send = |read: &Call| mcp::call(&read.tool, scope.object(&read.arguments).into()).send();
        if let (Some(parent), None) = (&recipe.parent, &before) {
            let refused =
                |why: String| Error::refused(format!("`{resource}` cannot be made: {}", words::excerpt(&why)));
            content(settings, &send(parent)?).map_err(refused)?;
        }
        let mut fingerprint = position.to_string();
        if let Some(bytes) = recipe.bytes.as_ref().filter(|_| before.iter().any(|it| holds_text(it, NOT_TEXT))) {
            fingerprint += &format!(" {}", digest(send(bytes)?.success()?.json()));
        }
        let by_default = || if resource == settings.tool { "call".into() } else { settings.tool.clone() };
        let action = recipe.action.clone().unwrap_or_else(by_default);
        Ok(Ok(Change { action, resource, fingerprint, before, after }))
    }

    /// Fails if the recipe uses a structured state as text, since its inverse or its read-back could then not work.
    fn check_state_is_text(&self, settings: &Settings, scope: Scope, after: Option<&Value>) -> Result<()> {
        let recipe = &settings.recipe;
        let inverse = recipe.inverse.as_ref().filter(|_| self.is_main(settings)).map(|it| scope.object(&it.arguments));
        let is_structured = |value: Option<&Value>| value.is_some_and(|it| it.is_object() || it.is_array());
        if inverse.is_some_and(|given| recipe.inverse_texts.iter().any(|name| is_structured(given.get(name))))
            || (recipe.read_back && is_structured(scope.before) && after.is_some_and(Value::is_string))
        {
            return Err(Error::failed(
                "the recipe uses the result of `before` as text, and it is structured; point `at` to the text in it",
            ));
        }
        Ok(())
    }

    /// Whether it is the recipe's own change, and not one under `also`.
    fn is_main(&self, settings: &Settings) -> bool {
        self.position.is_multiple_of(settings.recipe.changes.len())
    }

    fn read_back(&self, change: &Change, reader: &mut Reader) -> Result<()> {
        let Some(read) = &self.recipe.before else { return Ok(()) };
        let is_expected = match (reader.state(read, self.scope)?, &change.after) {
            (Some(now), Some(after)) => now == *after || *after == unknown() || is_inexact(&now),
            (now, after) => now.is_none() && after.is_none(),
        };
        let differs = || format!("the server reported success, but `{}` is not as it was planned", change.resource);
        is_expected.then_some(()).ok_or_else(|| Error::failed(differs()))
    }
}

/// The host shows this as a state that was not previewed.
fn unknown() -> Value {
    json!({ "$unknown": true })
}

/// Whether a state may not be exactly what the server holds.
fn is_inexact(state: &Value) -> bool {
    NOT_THE_ORIGINAL.iter().any(|mark| holds_text(state, mark))
}

fn is_unchanged(before: Option<&Value>, after: Option<&Value>) -> bool {
    before == after && after.is_some_and(|after| !is_inexact(after))
}

fn plan(settings: &Settings, arguments: &Map<String, Value>, changes: Vec<Change>) -> Plan {
    let Settings { tool, recipe, .. } = settings;
    let mut plan = Plan::new(match (&recipe.summary, &changes[..]) {
        (Some(summary), _) => Scope::of(arguments).text(summary),
        (None, [only]) if only.resource == *tool => format!("Call {tool}"),
        (None, _) => format!("Call {tool} on {}", words::few(changes.iter().map(|it| &it.resource), 3).join(", ")),
    });
    let inverse_needs_before = recipe.inverse.as_ref().is_some_and(|it| holds_text(&json!(it.arguments), "{$before"));
    for mut change in changes {
        let too_large = change.before.as_ref().filter(|before| is_too_large(before));
        let is_lost = too_large.is_some() || change.before.as_ref().is_some_and(is_inexact);
        change.before = too_large.map(|before| json!({ "too_large_to_show": digest(before) })).or(change.before);
        if inverse_needs_before && is_lost {
            let resource = &change.resource;
            let note = format!(
                "`{resource}` cannot be read back exactly, so the write may alter more than is shown, and what it holds cannot be restored"
            );
            plan = plan.irreversible().risk(Risk::High).note(note);
        } else if inverse_needs_before && change.before.is_none() {
            plan = plan.irreversible();
        }
        plan = plan.change(change);
    }
    plan
}

/// It is filled from the main change. Under `each`, list arguments gather what every changed item gives.
fn inverse_call(inverse: &Call, settings: &Settings, changed: &[(&Subject, &Change)]) -> mcp::Call {
    let mut arguments = Map::new();
    for (subject, change) in changed.iter().filter(|(it, _)| it.is_main(settings)) {
        for (name, value) in (Scope { before: change.before.as_ref(), ..subject.scope }).object(&inverse.arguments) {
            match (arguments.get_mut(&name), value) {
                (Some(Value::Array(gathered)), Value::Array(more)) => gathered.extend(more),
                (_, value) => _ = arguments.insert(name, value),
            }
        }
    }
    mcp::call(&inverse.tool, arguments.into())
}
