//! A server's recipes: read from a file, held to the server's tools, and turned into the bundled guard's settings.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::recipe_checks::{
    Flaw, Tools, check_call, check_dry_run, drop_unusable_calls, flaw, placeholders, tool, tool_of,
};
use crate::catalog::Schema;
use crate::config::{Source, Use};
use crate::error::{Error, Result};
use crate::plan::Risk;

macro_rules! bundled {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("recipes/", $name, ".toml")))),*] };
}

const BUNDLED: [(&str, &str); 5] = bundled!["filesystem", "firewall-aiops", "git", "memory", "truenas-aiops"];
/// The keys of a recipe that describe its change to one resource.
const CHANGE_KEYS: [&str; 8] = ["resource", "action", "before", "bytes", "parent", "needs", "after", "removes"];
const MAX_BYTES: usize = 1 << 20;

/// A recipes file that has been read and not yet parsed.
pub struct RecipesFile {
    pub source: Source,
    /// A bundled recipe that does not fit this version of the server is left out. Anyone else's is an error.
    is_bundled: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    /// What the server that they are for calls itself.
    server: Option<String>,
    #[serde(default)]
    json: bool,
    error: Option<Value>,
    lost: Option<Value>,
    relative_to: Option<Value>,
    #[serde(default)]
    tools: BTreeMap<Spanned<String>, Map<String, Value>>,
}

/// One write tool's recipe.
#[derive(Default)]
pub struct Recipe {
    pub secrets: Vec<String>,
    pub dry_run: Map<String, Value>,
    pub has_before: bool,
    pub has_inverse: bool,
    /// Why its bundled recipe was left out.
    pub unfit: Option<String>,
    /// What the bundled guard is given.
    pub settings: Value,
}

impl Recipe {
    /// For each of its changes, what the resource always starts with.
    pub fn resource_starts(&self) -> Vec<String> {
        let recipe = &self.settings["recipe"];
        let paths = || recipe["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let start = |change: &Value| {
            let template = change.get("resource").unwrap_or(&self.settings["tool"]).as_str().unwrap_or_default();
            let is_path = paths().any(|name| template.starts_with(&format!("{{{name}}}")));
            if is_path { "/" } else { template.split('{').next().unwrap_or_default() }.to_owned()
        };
        recipe["changes"].as_array().into_iter().flatten().map(start).collect()
    }
}

/// The recipes of a server's write tools. Each has one, which may say nothing.
pub type Recipes = BTreeMap<String, Recipe>;

impl RecipesFile {
    /// `name` is `bundled:NAME` or a path. With none, there are no recipes.
    pub fn read(name: Option<&str>, home: &Path) -> Result<Self> {
        let (path, text, is_bundled) = match name.map(|name| (name, name.strip_prefix("bundled:"))) {
            None => (Default::default(), String::new(), false),
            Some((name, Some(bundled))) => {
                let names = || BUNDLED.map(|(name, _)| name).join(", ");
                let absent = || {
                    Error::new(format!("no recipes `{bundled}` are bundled"))
                        .help(format!("the bundled ones are: {}", names()))
                };
                (name.into(), BUNDLED.iter().find(|(name, _)| *name == bundled).ok_or_else(absent)?.1.into(), true)
            }
            Some((path, None)) => {
                let text = crate::text::read_file(&home.join(path));
                (home.join(path), text.map_err(|why| Error::new(why).help("correct `recipes`"))?, false)
            }
        };
        if text.len() > MAX_BYTES {
            return Err(Error::new(format!("{} is larger than 1 MiB", path.display())).help("shorten it"));
        }
        // An editor may have truncated it in the middle of saving.
        if name.is_some() && text.trim().is_empty() {
            let help = "put the recipes back, or take `recipes` out of pawl.toml";
            return Err(Error::new(format!("{} is empty", path.display())).help(help));
        }
        Ok(Self { source: Source::new(path, text), is_bundled })
    }

    /// The bundled recipes for the server that calls itself this.
    pub fn bundled_for(server: &str) -> Option<String> {
        let is_for = |text| toml::from_str::<Document>(text).is_ok_and(|it| it.server.as_deref() == Some(server));
        BUNDLED.iter().find(|(_, text)| is_for(text)).map(|(name, _)| format!("bundled:{name}"))
    }

    /// The tools that have a recipe, and so are writes, each with any risk that it proposes.
    pub fn proposals(&self) -> Result<BTreeMap<String, Option<Risk>>> {
        let tools = self.source.parse::<Document>()?.tools.into_iter();
        Ok(tools
            .map(|(name, table)| (name.into_inner(), table.get("risk").and_then(|it| Risk::deserialize(it).ok())))
            .collect())
    }

    /// `schema` is that of the bundled guard's settings.
    pub fn check(&self, tools: &Tools, schema: &Schema) -> Result<Recipes> {
        let (mut document, mut recipes) = (self.source.parse::<Document>()?, Recipes::new());
        let tables = std::mem::take(&mut document.tools);
        let is_for_another =
            self.is_bundled && !tables.is_empty() && !tables.keys().any(|it| tools.contains_key(&**it.get_ref()));
        let mut unfit = BTreeMap::new();
        document.relative_to.take_if(|read| self.is_bundled && tool_of(read, false, tools, "").is_err());
        for (name, mut table) in tables {
            if tools.get(&**name.get_ref()).is_some_and(|(accepted, _)| *accepted == Use::Off) {
                continue;
            }
            if self.is_bundled {
                drop_unusable_calls(&mut table, tools);
            }
            match document.recipe(name.get_ref(), table, tools, schema) {
                Ok(recipe) => _ = recipes.insert(name.into_inner(), recipe),
                Err((why, _)) if self.is_bundled && !is_for_another => _ = unfit.insert(name.into_inner(), why),
                Err((why, help)) => {
                    return Err(self.source.error(&name, format!("the recipe for `{name}` {why}")).help(help));
                }
            }
        }
        for name in tools.iter().filter(|(_, (accepted, _))| accepted.risk().is_some()).map(|(name, _)| *name) {
            let settings = document.settings(name, Map::from_iter([("changes".into(), json!([{}]))]));
            recipes.entry(name.into()).or_insert(Recipe { settings, unfit: unfit.remove(name), ..Recipe::default() });
        }
        Ok(recipes)
    }
}

impl Document {
    fn settings(&self, tool: &str, recipe: Map<String, Value>) -> Value {
        let mut settings = json!({ "tool": tool, "recipe": recipe, "json": self.json });
        self.error.iter().for_each(|error| settings["error"] = error.clone());
        self.lost.iter().for_each(|lost| settings["lost"] = lost.clone());
        self.relative_to.iter().for_each(|read| settings["relative_to"] = read.clone());
        settings
    }

    fn recipe(
        &self,
        name: &str,
        mut table: Map<String, Value>,
        tools: &Tools,
        schema: &Schema,
    ) -> Result<Recipe, Flaw> {
        let input = tool(name, true, tools, "is for")?;
        let mistyped = |key: &str, kind: &str| (format!("has a wrong `{key}`"), format!("make it {kind}"));
        table.remove("risk").map(Risk::deserialize).transpose().map_err(|_| mistyped("risk", "low, medium or high"))?;
        let secrets = table.remove("secrets").map(Vec::<String>::deserialize).transpose();
        let also = table.remove("also").map(Vec::<Value>::deserialize).transpose();
        let main: Map<_, _> = CHANGE_KEYS.iter().filter_map(|key| table.remove_entry(*key)).collect();
        let mut changes = vec![main.into()];
        changes.extend(also.map_err(|_| mistyped("also", "a list of tables"))?.unwrap_or_default());
        table.insert("changes".into(), changes.into());
        if let Some((_, inverse)) = table.get("inverse").and_then(|it| tools.get(it["tool"].as_str()?)) {
            table.insert("inverse_texts".into(), inverse.texts().into());
        }
        let settings = self.settings(name, table);
        schema.check(&settings).map_err(|why| {
            let why = why.replace("recipe/changes/0", "recipe").replace("recipe/", "");
            (format!("is wrong: {why}"), "correct it, as docs/recipes.md describes".to_owned())
        })?;
        let (recipe, none) = (&settings["recipe"], Vec::new());
        let changes = recipe["changes"].as_array().unwrap_or(&none);
        let checked = Recipe {
            secrets: secrets.map_err(|_| mistyped("secrets", "a list of arguments"))?.unwrap_or_default(),
            dry_run: recipe["dry_run"].as_object().cloned().unwrap_or_default(),
            has_before: changes.iter().any(|change| change["before"].is_object()),
            has_inverse: recipe["inverse"].is_object(),
            unfit: None,
            settings: settings.clone(),
        };
        let relative_to = recipe["paths"].is_array().then_some(&settings["relative_to"]);
        let reads = changes.iter().flat_map(|change| ["before", "bytes", "parent"].map(|key| &change[key]));
        let reads = reads.chain(relative_to);
        reads.filter(|read| read.is_object()).try_for_each(|read| check_call(read, false, tools, "reads with"))?;
        recipe.get("inverse").map_or(Ok(()), |inverse| check_call(inverse, true, tools, "undoes with"))?;
        if changes.iter().any(|it| it["before"].is_null() && it["needs"].is_string())
            || (recipe["read_back"] == true && !checked.has_before)
        {
            return flaw("has `needs` or `read_back`, and no `before` to check", "add `before`");
        }
        if recipe["patch"] == true && (checked.dry_run.is_empty() || !checked.has_before) {
            return flaw("has `patch`, which needs `before` and `dry_run`", "add them");
        }
        check_dry_run(recipe.get("dry_run").and_then(Value::as_object), input)?;
        let mut named: Vec<_> = recipe["paths"]
            .as_array()
            .unwrap_or(&none)
            .iter()
            .chain(recipe.get("each"))
            .filter_map(Value::as_str)
            .collect();
        named.extend(recipe["forbid"].as_object().into_iter().flat_map(Map::keys).map(String::as_str));
        if let Some(secret) = checked.secrets.iter().find(|secret| !input.lists(secret)) {
            let help =
                format!("only a whole argument can be a secret, and its arguments are: {}", input.names().join(", "));
            return flaw(format!("has `{secret}` in `secrets`, which is not an argument"), help);
        }
        placeholders(recipe, &mut named);
        let is_known = |name: &str| match name.split('.').next() {
            Some("$item") => recipe["each"].is_string(),
            Some("$before") => checked.has_before,
            root => input.lists(name) || root.is_some_and(|root| input.lists(root)),
        };
        match named.into_iter().find(|name| !is_known(name)) {
            Some(name) => flaw(
                format!("names `{name}`, which is not an argument"),
                format!("its arguments are: {}", input.names().join(", ")),
            ),
            None => Ok(checked),
        }
    }
}
