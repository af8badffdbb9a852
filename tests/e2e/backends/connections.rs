//! The host's side of HTTP, seen through the vault plugin: trust, credentials, retries and failures.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tokio::net::TcpSocket;

use super::vault::mock::{TOKEN, absent, home, metadata, mounted, no_content, present, writable, writes};
use super::vault::{METADATA, REMOVE, at};
use crate::support::mock::{Certificate, HttpMock, Listener, Request, Response};
use crate::support::{Answer, Client, EntryPoint, Home, Revision, assert_mentions};

const TOKEN_HEADER: &str = "x-vault-token";

/// Makes two requests if all goes well: one for the mount, and one for the secret.
fn read(client: &Client) -> Answer {
    client.call(METADATA, at("db"))
}

/// One header of each request received since the mock's requests were last taken.
fn headers(mock: &HttpMock, name: &str) -> Vec<String> {
    mock.take_requests().iter().map(|request| request.header(name).unwrap_or_default().to_owned()).collect()
}

fn client_with(home: &Home, variables: &[(&str, &str)]) -> Client {
    let mut command = home.command(&["serve"]);
    command.envs(variables.iter().copied());
    Client::over_pipes(command, Revision::November2025)
}

/// The error with which a server refuses these keys. It gets no tool call, so it opens no connection.
#[track_caller]
fn refusal(home: &Home, keys: &str) -> String {
    home.write_config(&format!("[plugins.vault]\nsource = \"bundled:vault\"\n{keys}\n"));
    home.pawl(&["serve"]).refused().text()
}

/// Where [`refusal`] writes the first of its keys. On PostgreSQL, the `store` line moves it down by one.
fn first_key_line(home: &Home) -> String {
    format!("pawl.toml:{}", 3 + usize::from(home.is_on_postgres()))
}

/// Reads from `vault` once for each way of trusting `certificate`.
fn read_trusting(vault: &HttpMock, certificate: &Certificate) -> [Answer; 3] {
    let pairs: Vec<_> = hex::decode(&certificate.fingerprint).unwrap().iter().map(|it| format!("{it:02X}")).collect();
    let pinned = |fingerprint: &str| format!("fingerprint = {fingerprint:?}");
    ["ca_file = 'ca.pem'".into(), pinned(&certificate.fingerprint), pinned(&pairs.join(":"))].map(|trust| {
        let home = home(&vault.url, &trust);
        fs::write(home.join("ca.pem"), &certificate.pem).unwrap();
        read(&home.client())
    })
}

#[test]
fn a_certificate_is_trusted_by_file_or_by_fingerprint() {
    let certificate = Certificate::new();
    let vault = HttpMock::start(Some(&certificate), mounted(present));
    for answer in read_trusting(&vault, &certificate) {
        answer.is("ok");
    }
    assert_eq!(headers(&vault, TOKEN_HEADER), [TOKEN; 6]);
}

#[test]
fn a_listed_authority_may_serve_only_under_its_own_name_and_dates() {
    let served = |adjust: fn(&mut rcgen::CertificateParams)| {
        let certificate = Certificate::with(adjust);
        let vault = HttpMock::start(Some(&certificate), mounted(present));
        let home = home(&vault.url, "ca_file = 'ca.pem'");
        fs::write(home.join("ca.pem"), &certificate.pem).unwrap();
        read(&home.client());
        !vault.take_lines().is_empty()
    };
    assert!(served(|_| {}));
    assert!(!served(|params| params.not_after = rcgen::date_time_ymd(2001, 1, 1)));
    assert!(!served(|params| params.subject_alt_names.clear()));
}

#[test]
fn an_untrusted_server_gets_no_request() {
    let vault = HttpMock::start(Some(&Certificate::new()), mounted(present));
    let trusting_the_system = read(&home(&vault.url, "").client());
    for answer in read_trusting(&vault, &Certificate::new()).into_iter().chain([trusting_the_system]) {
        answer.is("failed").says("not trusted").says("`ca_file` or `fingerprint`");
    }
    assert_eq!(vault.listener.connections(), 4);
    assert!(vault.take_lines().is_empty());
}

#[test]
fn a_credential_comes_from_the_environment() {
    let vault = HttpMock::start(None, mounted(present));
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", &vault.url, &[], "credential = { env = 'PAWL_TEST_CREDENTIAL' }");
    read(&client_with(&home, &[("PAWL_TEST_CREDENTIAL", "hvs.from-env\n")])).is("ok");
    assert_eq!(headers(&vault, TOKEN_HEADER), ["hvs.from-env"; 2]);

    assert_mentions(&home.pawl(&["doctor"]).refused().text(), &["PAWL_TEST_CREDENTIAL", "holds no secret"]);
    assert!(vault.take_lines().is_empty());
}

#[test]
fn a_credential_file_is_read_afresh_however_it_was_saved() {
    let vault = HttpMock::start(None, mounted(present));
    let home = home(&vault.url, "");
    let client = home.client();
    for (number, (start, end)) in [("", ""), ("", "\n"), ("", "\r\n"), ("\u{feff}", "\r\n")].into_iter().enumerate() {
        let token = format!("hvs.rotated-{number}");
        fs::write(home.join("credential"), format!("{start}{token}{end}")).unwrap();
        read(&client).is("ok");
        assert_eq!(headers(&vault, TOKEN_HEADER), [token.as_str(); 2]);
    }
    for (contents, problem) in [("\n", "holds no secret"), ("hvs.a\r\nx-other: b", "line break")] {
        fs::write(home.join("credential"), contents).unwrap();
        read(&client).is("failed").says(problem);
    }
    assert!(vault.take_lines().is_empty());
}

#[test]
fn only_an_effect_carries_the_write_credential_and_every_request_the_headers() {
    let vault = writable(|_| no_content(), |_| absent());
    let home = Home::new();
    home.use_bundled_plugin(
        "vault",
        "vault",
        &vault.url,
        &[TOKEN, "hvs.write-token"],
        "headers = { X-Vault-Namespace = 'team' }",
    );
    home.set_lifetime("wait", "100ms");
    let client = home.client();
    client.redeem(&home.approved(&client, REMOVE, at("db"))).is("executed");

    let requests = vault.take_requests();
    assert_eq!(requests.iter().filter(|request| request.method == "DELETE").count(), 1);
    for request in requests {
        let token = if request.method == "GET" { TOKEN } else { "hvs.write-token" };
        assert_eq!([request.header(TOKEN_HEADER), request.header("x-vault-namespace")], [Some(token), Some("team")]);
    }
}

#[test]
fn a_credential_that_would_travel_in_clear_stops_the_configuration() {
    let home = Home::new();
    for url in ["http://vault.invalid", "http://localhost.invalid", "http://127.0.0.1.invalid", "ws://vault.invalid"] {
        let error = refusal(&home, &format!("url = {url:?}\ncredential = {{ file = 'token' }}"));
        assert_mentions(&error, &[&first_key_line(&home), "in clear", "https://"]);
    }
}

#[test]
fn a_credential_in_the_configuration_is_refused_and_not_repeated() {
    let home = Home::new();
    let cases = [
        ("credential = 'hunter2'", "where the secret is kept"),
        ("write_credential = { value = 'hunter2' }", "where the secret is kept"),
        ("credential = hunter2", "correct that line"),
        ("url = 'https://me:hunter2@vault.invalid'", "use `credential`"),
        ("url = 'https://hunter2@vault.invalid'", "use `credential`"),
        ("url = 'https://vault.invalid/?token=hunter2'", "query"),
        ("url = 'https://me:hunter2@vault.invalid:port'", "not a URL"),
    ];
    for (key, remedy) in cases {
        let error = refusal(&home, key);
        assert_mentions(&error, &[&first_key_line(&home), remedy]);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_credential_in_the_headers_is_refused_and_not_repeated() {
    let home = Home::new();
    for name in ["Authorization", "proxy-authorization", "COOKIE", "x-vault-token"] {
        let error = refusal(&home, &format!("headers = {{ {name} = 'hunter2' }}\nurl = 'https://vault.invalid'"));
        assert_mentions(&error, &[&first_key_line(&home), name, "`credential"]);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_credential_that_a_reply_holds_by_chance_fails_the_call() {
    let vault = HttpMock::start(None, mounted(present));
    for (key, tokens) in [("`credential`", ["destroyed", TOKEN]), ("`write_credential`", [TOKEN, "2024-05"])] {
        let home = Home::new();
        home.use_bundled_plugin("vault", "vault", &vault.url, &tokens, "");
        let answer = home.call(REMOVE, at("db")).is("failed").says(key).says("long random");
        assert!(!tokens.iter().any(|token| answer.to_string().contains(token)), "{answer:?}");
    }
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", &vault.url, &["root"], "");
    home.call(METADATA, at("db")).is("ok");
}

#[test]
fn calls_share_a_connection() {
    let vault = HttpMock::start(None, mounted(present));
    let home = home(&vault.url, "");
    let client = home.client();
    for _ in 0..10 {
        read(&client).is("ok");
    }
    assert_eq!(vault.take_lines().len(), 20);
    // A request can start just before the previous one's connection is back in the pool.
    assert!(vault.listener.connections() <= 3, "{} connections", vault.listener.connections());
}

#[test]
fn a_read_whose_reply_is_lost_is_tried_once_more() {
    let dropped = AtomicBool::new(false);
    let once = move |it: &Request| if dropped.swap(true, Ordering::SeqCst) { present(it) } else { Response::hang_up() };
    let once = HttpMock::start(None, mounted(once));
    let always = HttpMock::start(None, mounted(|_| Response::hang_up()));
    read(&home(&once.url, "").client()).is("ok");
    read(&home(&always.url, "").client()).is("failed").says("dropped the connection");
    for vault in [once, always] {
        assert_eq!(vault.take_lines()[1..], ["GET /v1/secret/metadata/db"; 2]);
    }
}

#[test]
fn an_effect_whose_reply_is_lost_is_not_sent_again() {
    let vault = writable(|_| Response::hang_up(), |_| Response::json(403, json!({})));
    let home = home(&vault.url, "");
    let client = home.client();
    let plan = home.approved(&client, REMOVE, at("db"));
    client.redeem(&plan).is("unknown");
    home.client().confirm(&plan).is("unknown");
    assert_eq!(writes(&vault), ["DELETE /v1/secret/metadata/db"]);
}

#[test]
fn a_backend_that_is_down_is_named_as_such() {
    // Bound, so that no other test gets the port, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    read(&home(&format!("http://{}", socket.local_addr().unwrap()), "").client()).is("failed").says("is down");
}

#[test]
fn a_backend_that_never_finishes_its_reply_is_named_as_slow() {
    let listener = Listener::start(None, |mut stream| {
        _ = stream.read(&mut [0; 4096]);
        _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n");
        while stream.write_all(b" ").is_ok() {
            sleep(Duration::from_millis(20));
        }
    });
    read(&home(&format!("http://{}", listener.address), "limits.time = '2s'").client()).is("failed").says("too slow");
    assert_eq!(listener.connections(), 1);
}

#[test]
fn each_bad_reply_is_named_for_what_it_is() {
    let respond = |request: &Request| match request.path().rsplit('/').next().unwrap() {
        "huge" => Response::Plain(200, " ".repeat(100_000)),
        "unsized" => Response::Raw(format!("HTTP/1.0 200 OK\r\n\r\n{}", " ".repeat(100_000))),
        "html" => Response::Plain(200, "<html>".into()),
        "ssh" => Response::Raw("SSH-2.0-OpenSSH_9.2\r\n".into()),
        "cut" => Response::Raw("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{".into()),
        status => Response::Plain(status.parse().unwrap(), String::new()),
    };
    let vault = HttpMock::start(None, mounted(respond));
    let home = home(&vault.url, "limits.reply = '64KiB'");
    let client = home.client();
    let cases = [
        ("huge", "larger than `limits.reply`"),
        ("unsized", "larger than `limits.reply`"),
        ("html", "nonsense"),
        ("ssh", "nonsense"),
        ("cut", "dropped the connection"),
        ("401", "unauthorized"),
        ("403", "unauthorized"),
        ("502", "unavailable"),
    ];
    for (path, problem) in cases {
        client.call(METADATA, at(path)).is("failed").says(problem);
    }
}

#[test]
fn neither_a_proxy_variable_nor_a_redirect_sends_a_request_elsewhere() {
    let elsewhere = HttpMock::start(None, mounted(present));
    let moved = format!("HTTP/1.0 307 Moved\r\nlocation: {}/v1/secret/metadata/db\r\n\r\n", elsewhere.url);
    let proxies = ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
    let mut variables = proxies.map(|name| (name, elsewhere.url.as_str())).to_vec();
    variables.extend([("NO_PROXY", ""), ("no_proxy", "")]);

    let vault = HttpMock::start(None, mounted(move |_| Response::Raw(moved.clone())));
    read(&client_with(&home(&vault.url, ""), &variables)).is("failed").says("redirects");
    assert_eq!((vault.take_lines().len(), elsewhere.listener.connections()), (2, 0));
}

/// A credential as it is, as three JSON encoders write it, and in base64.
fn spellings(token: &str) -> [String; 5] {
    let escaped = json!(token).to_string().trim_matches('"').to_owned();
    let by_code = token.chars().map(|it| format!("\\u{:04x}", u32::from(it))).collect();
    [token.into(), escaped.replace('/', "\\/"), escaped, by_code, STANDARD.encode(token)]
}

/// Repeats the request's credential, in the place that the secret's name asks for.
fn echo(request: &Request) -> Response {
    let [raw, slashed, escaped, by_code, base64] = spellings(request.header(TOKEN_HEADER).unwrap());
    let in_json = format!("\"{slashed} {escaped} {by_code} {base64}\"");
    match (request.method.as_str(), request.path().rsplit('/').next().unwrap()) {
        ("GET", "db") => {
            let labelled = format!("{{{in_json}: {in_json}}}");
            Response::Plain(200, metadata().to_string().replace("null", &labelled))
        }
        ("GET", "header") => Response::Raw(format!("HTTP/1.0 200 OK\r\ndate: {raw} {base64}\r\n\r\n{}", metadata())),
        ("GET", "page") => Response::Plain(500, format!("<p>{raw} {escaped} {base64}</p>")),
        _ => Response::Plain(400, format!("{{\"errors\": [{in_json}]}}")),
    }
}

#[test]
fn a_credential_that_the_backend_echoes_is_kept_nowhere() {
    let tokens = ["hvs.re/ad\"Zq81Lm", "hvs.wr/ite\"Xk47Tp"];
    let vault = HttpMock::start(None, mounted(echo));
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", &vault.url, &tokens, "");
    home.set_lifetime("wait", "100ms");
    let client = client_with(&home, &[("PAWL_LOG", "trace")]);

    assert_mentions(&read(&client).is("ok")["output"].to_string(), &["[redacted]"]);
    for path in ["header", "page", "error"] {
        client.call(REMOVE, at(path)).is("failed").says("[redacted]");
    }
    let plan = home.approved(&client, REMOVE, at("db"));
    assert_mentions(&plan.preview["notes"].to_string(), &["[redacted]"]);
    client.redeem(&plan).is("failed").says("[redacted]");
    // Killed, so that the write-ahead log is there to be searched.
    client.kill();

    let file = |name| String::from_utf8_lossy(&fs::read(home.join(name)).unwrap_or_default()).into_owned();
    let as_left = file("pawl.db") + &file("pawl.db-wal");
    home.pawl(&["store", "backup", home.join("backup").to_str().unwrap()]).ok();
    let store = as_left + &file("backup");
    assert_mentions(&store, &["[redacted]"]);
    let audit = json!(home.audit()).to_string();
    // A token's last six characters are alphanumeric, so they survive any escaping.
    let traces = tokens.map(spellings).concat().into_iter().chain(["Zq81Lm".into(), "Xk47Tp".into()]);
    let places = [("results", client.stdout()), ("log", client.stderr()), ("audit log", audit), ("store", store)];
    for trace in traces {
        for (place, text) in &places {
            assert!(!text.contains(&trace), "{trace} is in the {place}");
        }
    }
}
