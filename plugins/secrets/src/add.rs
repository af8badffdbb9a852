//! Adding a secret.

use pawl_sdk::prelude::*;

use crate::name::Name;
use crate::remove::Remove;
use crate::scope::Scope;

/// Stores a new secret. Refuses a name that exists: it never overwrites.
#[derive(Deserialize, JsonSchema)]
pub struct Add {
    /// The secret's name, such as `API_KEY`: no slash and no leading dot.
    name: Name,
    /// The secret itself. It is never shown, logged or returned.
    value: Secret,
    /// The scope to store it in, such as `workspace` or `global`.
    scope: String,
}

impl WriteTool for Add {
    const NAME: &str = "add";
    const RISK: Risk = Risk::Low;
    const REVERSIBLE: bool = true;
    type Found = Scope;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let scope = Scope::named(&self.scope)?;
        if scope.file(&self.name).stat()?.is_some() {
            let resource = scope.resource(&self.name);
            return Err(Error::refused(format!(
                "`{resource}` already exists; remove it first, or choose another name"
            )));
        }
        Ok(Preflight::Proceed(scope))
    }

    fn dry_run(&self, scope: Scope) -> Result<Plan> {
        Ok(Plan::new(format!("Add the secret {} to {}", self.name, self.scope))
            .change(Change::new("add", scope.resource(&self.name), "absent").after(json!({"value": "(hidden)"})))
            .effect(Effect::create_file(scope.file(&self.name), &self.value)))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let scope = Scope::named(&self.scope)?;
        run.fire_file()?;
        if scope.file(&self.name).stat()?.is_none() {
            return Err(Error::failed(format!("`{}` was written, but is not there", scope.resource(&self.name))));
        }
        Ok(Outcome::new(json!({"added": true, "name": self.name, "scope": self.scope}))
            .undo_with(Remove { name: self.name.clone(), scope: self.scope.clone() }))
    }
}
