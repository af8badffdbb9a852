//! Holding arguments to one spelling, so that the resource in a plan is the one that the server acts on.

use pawl_sdk::prelude::*;
use regex_lite::Regex;
use serde_json::Map;

use crate::recipe::Settings;

/// Makes the recipe's `paths` absolute, with no `.` or `..` in them, and then applies its `forbid`.
pub fn resolve(settings: &Settings, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
    for name in &settings.recipe.paths {
        let Some(Value::String(path)) = arguments.get_mut(name) else { continue };
        let relative = || Error::invalid(format!("`{name}` cannot be resolved; write it in full, from `/`"));
        // Some servers drop spaces and quotes around a path, and would then act on another file.
        if path.trim().trim_matches(['"', '\'']) != path {
            return Err(Error::invalid(format!("`{name}` starts or ends with a space or a quote")));
        } else if !path.starts_with('/') {
            let read = settings.relative_to.as_ref().filter(|_| !path.starts_with('~')).ok_or_else(relative)?;
            let listed = mcp::call(&read.tool, read.arguments.clone().into()).send()?.success()?.text();
            *path = format!("{}/{path}", listed.lines().find(|line| line.starts_with('/')).ok_or_else(relative)?);
        }
        *path = normalized(path);
    }
    for (name, pattern) in &settings.recipe.forbid {
        let broken = |why| Error::failed(format!("the recipe's `forbid.{name}` is not a regular expression: {why}"));
        let pattern = Regex::new(pattern).map_err(broken)?;
        if let Some(found) = arguments.get(name).and_then(Value::as_str).and_then(|text| pattern.find(text)) {
            let found = found.as_str().escape_default();
            return Err(Error::invalid(format!(
                "`{name}` holds `{found}`, which the server would not take as written"
            )));
        }
    }
    Ok(arguments)
}

fn normalized(absolute: &str) -> String {
    let mut names = Vec::new();
    for name in absolute.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop(),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn dots_and_doubled_slashes_go() {
        assert_eq!(super::normalized("/srv//tmp/./../../../hr/pay/"), "/hr/pay");
    }
}
