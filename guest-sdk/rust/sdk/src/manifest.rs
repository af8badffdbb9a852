//! What a plugin needs from the host, and the macro that declares it.

use serde_json::Value;

use crate::host::wit;
use crate::http::Method;

/// Exports tools as a plugin. Use it once, at the root of a `cdylib` crate.
///
/// Every key is optional:
///
/// | Key | Value |
/// |---|---|
/// | `reads` | The [`ReadTool`](crate::ReadTool)s. |
/// | `writes` | The [`WriteTool`](crate::WriteTool)s. |
/// | `auth` | How the target takes its credential: an [`Auth`]. |
/// | `routes` | The [`Route`]s that the tools may read. Effects need none. |
/// | `settings` | The type that [`settings`](crate::settings) reads. It checks the configuration. |
///
/// ```
/// use pawl_sdk::prelude::*;
///
/// #[derive(Deserialize, JsonSchema)]
/// struct Settings {
///     /// Where the engine is mounted.
///     mount: String,
/// }
///
/// /// Shows the engine's configuration.
/// #[derive(Deserialize, JsonSchema)]
/// struct Config {}
///
/// impl ReadTool for Config {
///     const NAME: &str = "config";
///     type Output = Value;
///     fn query(self) -> Result<Value> {
///         let Settings { mount } = settings()?;
///         http::get(format!("/v1/{mount}/config")).send()?.json()
///     }
/// }
///
/// export! {
///     reads: [Config],
///     auth: Auth::Header("X-Vault-Token"),
///     routes: [Route::get("/v1/{mount}/config")],
///     settings: Settings,
/// }
/// ```
#[macro_export]
macro_rules! export {
    // There is one rule for each key. It sets that field of the definition and recurses on the remaining keys.
    (@ $plugin:ident $(,)?) => {};
    (@ $plugin:ident, reads: [$($tool:ty),* $(,)?] $($rest:tt)*) => {
        $plugin.reads = const { &[$($crate::__private::Read::of::<$tool>()),*] };
        $crate::export!(@ $plugin $($rest)*);
    };
    (@ $plugin:ident, writes: [$($tool:ty),* $(,)?] $($rest:tt)*) => {
        $plugin.writes = const { &[$($crate::__private::Write::of::<$tool>()),*] };
        $crate::export!(@ $plugin $($rest)*);
    };
    (@ $plugin:ident, auth: $auth:expr $(, $($rest:tt)*)?) => {
        $plugin.auth = || $auth;
        $crate::export!(@ $plugin $(, $($rest)*)?);
    };
    (@ $plugin:ident, routes: $routes:expr $(, $($rest:tt)*)?) => {
        $plugin.routes = || ::std::iter::FromIterator::from_iter($routes);
        $crate::export!(@ $plugin $(, $($rest)*)?);
    };
    (@ $plugin:ident, settings: $settings:ty $(, $($rest:tt)*)?) => {
        $plugin.settings = Some($crate::__private::settings_schema::<$settings>);
        $crate::export!(@ $plugin $(, $($rest)*)?);
    };
    (@ $plugin:ident $($rest:tt)*) => {
        ::std::compile_error!("the keys are `reads`, `writes`, `auth`, `routes` and `settings`");
    };
    ($($keys:tt)*) => {
        #[doc(hidden)]
        pub struct PawlPlugin;

        impl $crate::__private::Plugin for PawlPlugin {
            const DEFINITION: $crate::__private::Definition = {
                let mut plugin = $crate::__private::Definition::EMPTY;
                $crate::export!(@ plugin, $($keys)*);
                plugin
            };
        }

        // Native linkers reject the exports' names, and native builds are only for tests.
        #[cfg(target_arch = "wasm32")]
        $crate::__private::bindings::export_bindings!(
            PawlPlugin with_types_in $crate::__private::bindings
        );
    };
}

/// How the host presents the instance's credential to the target.
#[derive(Clone, Debug)]
pub enum Auth {
    /// The target takes no credential.
    None,
    /// `Authorization: Bearer <credential>`.
    Bearer,
    /// HTTP Basic, from a credential of the form `username:password`.
    Basic,
    /// The credential as the value of this header.
    Header(&'static str),
    /// The first of these logins whose [`Secret`](crate::Secret)s the credential has values for.
    RpcLogin(Vec<Login>),
}

impl Auth {
    pub(crate) fn into_wit(self) -> wit::Auth {
        match self {
            Self::None => wit::Auth::None,
            Self::Bearer => wit::Auth::Bearer,
            Self::Basic => wit::Auth::Basic,
            Self::Header(name) => wit::Auth::Header(name.into()),
            Self::RpcLogin(logins) => wit::Auth::RpcLogin(logins.into_iter().map(|login| login.0).collect()),
        }
    }
}

/// A JSON-RPC call that authenticates a connection.
///
/// ```
/// use pawl_sdk::prelude::*;
///
/// let user = json!([{"username": Secret::USERNAME, "api_key": Secret::PASSWORD}]);
/// Auth::RpcLogin(vec![
///     Login::new("auth.login_ex", user).success("/response_type", "SUCCESS"),
///     Login::new("auth.login_with_api_key", json!([Secret::CREDENTIAL])),
/// ]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Login(wit::Login);

impl Login {
    /// A login that has worked when its result is `true`.
    pub fn new(method: impl Into<String>, params: Value) -> Self {
        let (method, params) = (method.into(), params.to_string());
        Self(wit::Login { method, params, success_at: String::new(), success: "true".into() })
    }

    /// The login has worked, instead, when its result has `value` at this JSON Pointer.
    pub fn success(mut self, pointer: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.success_at = pointer.into();
        self.0.success = value.into().to_string();
        self
    }
}

/// Something that the plugin may read without approval. The admin accepts
/// these when pinning the plugin.
///
/// In a path, `*` stands for one segment, a final `**` for any number of them,
/// and `{name}` for the value of that setting.
#[derive(Clone, Debug)]
pub struct Route(pub(crate) wit::Route);

impl Route {
    /// `GET` requests for this path.
    pub fn get(path: impl Into<String>) -> Self {
        Self::http(Method::Get, path)
    }

    /// Requests with any method that only reads: some APIs search with `POST`.
    pub fn http(method: Method, path: impl Into<String>) -> Self {
        Self(wit::Route::Http(wit::HttpRoute { method, path: path.into() }))
    }

    /// A JSON-RPC method, by its exact name.
    pub fn rpc(method: impl Into<String>) -> Self {
        Self(wit::Route::Rpc(method.into()))
    }
}
