//! The server's own dry run, and what a plan shows of it.

use diffy::Patch;
use pawl_sdk::prelude::*;

use crate::recipe::Settings;
use crate::state::{content, digest, is_too_large};

/// Makes the recipe's dry run, if it has one, and binds the main change to the result. Returns that result as a note,
/// unless it has become the change's `after`.
pub fn apply(settings: &Settings, call: &mcp::Call, main: &mut Change) -> Result<Option<String>> {
    if settings.recipe.dry_run.is_none() {
        return Ok(None);
    }
    let refused = |why: String| Error::refused(format!("the server's dry run failed: {}", words::excerpt(&why)));
    let said = content(settings, &call.dry_run()?).map_err(refused)?;
    // Notes are outside the digest, so this is what binds the approval to them.
    main.fingerprint += &format!(" {}", digest(&said));
    let (said, before) =
        (readable(&said), main.before.as_ref().filter(|it| settings.recipe.patch && !is_too_large(it)));
    let Some(after) = before.and_then(|before| patched(before.as_str()?, &said)) else {
        return Ok(Some(format!("The server's dry run says:\n{}", said.trim_end())));
    };
    main.after = Some(after.into());
    Ok(None)
}

/// Text as it is, also where a server wraps it in an object of one field, and anything else as indented JSON.
fn readable(content: &Value) -> String {
    let only = content.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    only.unwrap_or(content).as_str().map_or_else(|| format!("{content:#}"), Into::into)
}

/// Applies a unified diff, which may stand among other text. Servers make theirs after turning CRLF into LF.
fn patched(before: &str, said: &str) -> Option<String> {
    let hunks = said.split_once("\n+++ ")?.1.split_once('\n')?.1;
    let patch = Patch::from_str(hunks).ok()?;
    diffy::apply(&before.replace("\r\n", "\n"), &patch).ok()
}

#[cfg(test)]
mod tests {
    use super::patched;

    #[test]
    fn a_diff_in_a_code_fence_gives_the_text_that_the_server_will_write() {
        let said = |hunks: &str| format!("```diff\nIndex: f\n===\n--- f\toriginal\n+++ f\tmodified\n{hunks}```\n\n");
        assert_eq!(patched("a\r\nb\r\n", &said("@@ -1,2 +1,2 @@\n-a\n+x\n b\n")).unwrap(), "x\nb\n");
        let unended = "@@ -1,1 +1,1 @@\n-a\n\\ No newline at end of file\n+x\n\\ No newline at end of file\n";
        assert_eq!(patched("a", &said(unended)).unwrap(), "x");
        assert_eq!(patched("a\n", &said("")).unwrap(), "a\n");
        assert_eq!(patched("other\n", &said("@@ -1 +1 @@\n-a\n+x\n")), None);
        assert_eq!(patched("a\n", "It would change one line."), None);
    }
}
