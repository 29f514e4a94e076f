//! What only the Postgres store has: migrations, TLS, lost connections and its views.
//!
//! Those that need a server run only in `scripts/check-fleet`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolwright::model::{Reply, Usage};
use toolwright::postgres::PostgresStore;
use toolwright::store::{Filter, Recorder, RunState, Store, StoreErrorKind};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Run};

use crate::fleet::Fleet;
use crate::stores::Database;
use crate::support::*;

// Without a server

#[tokio::test]
async fn a_url_that_is_wrong_is_refused_without_showing_its_password() {
    let error = PostgresStore::connect("postgres://app:hunter2@127.0.0.1:1/app?sslmode=maybe").await.unwrap_err();
    assert_has(&error.to_string(), &["URL is wrong", "sslmode"]);
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_at_the_time_out() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://app@{}/app", silent.local_addr().unwrap());
    let error = PostgresStore::builder(&url).timeout(Duration::from_millis(50)).connect().await.unwrap_err();
    assert_has(&error.to_string(), &["did not answer in 50ms"]);
}

#[tokio::test]
async fn root_certificates_that_are_none_are_refused() {
    let builder = PostgresStore::builder("postgres://app@127.0.0.1:1/app").root_certificates("no PEM");
    assert_has(&builder.connect().await.unwrap_err().to_string(), &["not certificates in PEM"]);
}

// Migrations

#[tokio::test]
#[ignore = "needs a server"]
async fn replicas_that_start_together_migrate_once() {
    let database = Database::new().await;
    try_join_all((0..8).map(|_| database.builder().connect())).await.unwrap();
    assert_eq!(database.texts("SELECT version::text FROM toolwright.migrations").await, ["1"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn tables_from_a_newer_version_are_refused() {
    let database = Database::new().await;
    database.store().await;
    database.execute("INSERT INTO toolwright.migrations VALUES (2)").await;
    assert_eq!(database.builder().connect().await.unwrap_err().kind(), StoreErrorKind::Newer);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_role_that_can_create_nothing_uses_tables_that_are_up_to_date() {
    let database = Database::new().await;
    database.store().await;
    let role = format!("app_{:x}", fastrand::u64(..));
    let grants = format!(
        "CREATE ROLE {role}; GRANT USAGE ON SCHEMA toolwright TO {role};
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA toolwright TO {role}"
    );
    database.execute(&grants).await;
    let store = PostgresStore::connect(&format!("{}&options=-crole%3D{role}", database.url)).await.unwrap();
    assert_eq!(Fleet::on(store).begin().prompt("call write").await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
#[ignore = "needs a server"]
async fn one_append_wins_where_transactions_are_serializable_by_default() {
    let url = Database::new().await.url + "&options=-cdefault_transaction_isolation%3Dserializable";
    toolwright::testing::check_store(PostgresStore::connect(&url).await.unwrap()).await;
}

/// The fixture is a dump of one paused conversation. It must open, whole, for good, so never write it again.
#[tokio::test]
#[ignore = "needs a server"]
async fn a_database_of_version_1_still_opens_and_resumes() {
    let database = Database::new().await;
    database.execute(include_str!("fixtures/state/postgres-v1.sql")).await;
    let fleet = Fleet::on(database.store().await);
    assert_eq!(fleet.load().await.run(), &Run::from_json(include_str!("fixtures/state/run-v1-owner.json")).unwrap());
    assert_eq!(fleet.store.list(&Filter::new().owner("ada")).await.unwrap()[0].pending[0].call.name(), "pay");
    fleet.load().await.prompt("Never mind.").await.unwrap();
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_conversation_that_lacks_a_row_is_reported_as_damaged() {
    let database = Database::new().await;
    let fleet = Fleet::on(database.store().await);
    fleet.paused_on("write pay").await;
    database.execute(r#"DELETE FROM toolwright.entries WHERE entry LIKE '%"state":"started"%'"#).await;
    assert_eq!(Recorder::new(fleet.store).load("c").await.unwrap_err().kind(), StoreErrorKind::Damaged);
}

// What it cannot store

#[tokio::test]
#[ignore = "needs a server"]
async fn an_id_or_an_owner_that_postgres_cannot_hold_is_rejected() {
    let agent = Fleet::on(Database::new().await.store().await).replica();
    let too_long: String = std::iter::repeat_with(fastrand::alphanumeric).take(4_000).collect();
    for text in ["nul \0", &too_long] {
        for mut conversation in [agent.conversation_with_id(text), agent.conversation().with_owner(text)] {
            let error = conversation.prompt("Hello.").await.unwrap_err();
            assert_eq!(error.store_error().unwrap().kind(), StoreErrorKind::Rejected);
        }
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_database_in_another_encoding_is_rejected() {
    let database = Database::with("ENCODING LATIN1 TEMPLATE template0").await;
    assert_has(&database.builder().connect().await.unwrap_err().to_string(), &["LATIN1", "UTF8"]);
}

// TLS

fn authority() -> Vec<u8> {
    std::fs::read(std::env::var("TOOLWRIGHT_POSTGRES_CA").unwrap()).unwrap()
}

async fn url_with(mode: &str, host: &str) -> (Database, String) {
    let database = Database::new().await;
    let url = database.url.replace("sslmode=disable", &format!("sslmode={mode}")).replace("127.0.0.1", host);
    (database, url)
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_server_with_a_trusted_certificate_is_reached_over_tls() {
    for mode in ["prefer", "require", "verify-full"] {
        let (database, url) = url_with(mode, "localhost").await;
        let _store = PostgresStore::builder(&url).root_certificates(authority()).connect().await.unwrap();
        let sql = "SELECT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                   WHERE datname = current_database() AND pid != pg_backend_pid() AND usename IS NOT NULL";
        assert_eq!(database.texts(sql).await, ["true"], "{mode}");
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_certificate_from_an_unknown_authority_is_refused() {
    let error = PostgresStore::connect(&url_with("require", "localhost").await.1).await.unwrap_err();
    assert_has(&error.to_string(), &["certificate", "UnknownIssuer"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_certificate_for_another_name_is_refused() {
    let builder = PostgresStore::builder(&url_with("require", "127.0.0.1").await.1).root_certificates(authority());
    assert_has(&builder.connect().await.unwrap_err().to_string(), &["certificate not valid for name"]);
}

// Lost connections

#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Open,
    Cut,
    /// Once a statement that holds this text has reached the server, its answer is lost. Then the line is open again.
    LosesAnswerTo(&'static str),
}

/// A store that reaches its server through a relay, and the relay's switch.
async fn relayed(database: &Database, timeout: Duration) -> (PostgresStore, Arc<Mutex<Line>>) {
    let server = database.url.split(['@', '/']).find(|part| part.starts_with("127.0.0.1")).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = database.url.replace(&server, &listener.local_addr().unwrap().to_string());
    let line = Arc::<Mutex<Line>>::default();
    let switch = line.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(&server).await.unwrap(), line.clone()));
        }
    });
    (PostgresStore::builder(&url).timeout(timeout).connect().await.unwrap(), switch)
}

async fn relay(mut client: TcpStream, mut server: TcpStream, line: Arc<Mutex<Line>>) -> std::io::Result<()> {
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut up) => {
                let (sent, state) = (&up[..length?], *line.lock().unwrap());
                if sent.is_empty() || state == Line::Cut {
                    return Ok(());
                }
                server.write_all(sent).await?;
                if let Line::LosesAnswerTo(text) = state && String::from_utf8_lossy(sent).contains(text) {
                    *line.lock().unwrap() = Line::Open;
                    return server.read_u8().await.map(drop);
                }
            }
            length = server.read(&mut down) => match length? {
                0 => return Ok(()),
                length => client.write_all(&down[..length]).await?,
            },
        }
    }
}

const PATIENT: Duration = Duration::from_secs(60);
const IMPATIENT: Duration = Duration::from_secs(2);

#[tokio::test]
#[ignore = "needs a server"]
async fn a_call_whose_claim_was_stored_but_not_confirmed_runs_once() {
    let (store, line) = relayed(&Database::new().await, PATIENT).await;
    *line.lock().unwrap() = Line::LosesAnswerTo("started");
    let fleet = Fleet::on(store);
    assert_eq!(texts(fleet.begin().prompt("call write").await.unwrap().results()), ["{}"]);
    assert!(*line.lock().unwrap() == Line::Open, "no answer was lost");
    assert_eq!(fleet.trace.started(), ["0"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_turn_goes_on_when_the_server_has_closed_its_connections() {
    let database = Database::new().await;
    let fleet = Fleet::on(database.store().await);
    let close = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                 WHERE datname = current_database() AND pid != pg_backend_pid()";
    let (turn, ()) = fleet.during(fleet.begin().prompt("call slow write"), database.execute(close)).await;
    assert_eq!(texts(turn.unwrap().results()), ["slow and sure", "{}"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn in_an_outage_no_call_starts_and_after_it_the_last_result_is_stored() {
    let (store, line) = relayed(&Database::new().await, IMPATIENT).await;
    let fleet = Fleet::on(store);
    let cut = async { *line.lock().unwrap() = Line::Cut };
    fleet.during(fleet.begin().prompt("call slow write"), cut).await.0.unwrap_err();
    assert_eq!(fleet.trace.started(), ["0"]);

    *line.lock().unwrap() = Line::Open;
    fleet.until_state(RunState::Failed).await;
    let loaded = fleet.load().await;
    let results = texts(loaded.run().results());
    assert_eq!(results[0], "slow and sure");
    assert_has(results[1], &["did not run"]);
}

// The views

#[tokio::test]
#[ignore = "needs a server"]
async fn the_calls_view_shows_what_started_and_how_it_ended() {
    let database = Database::new().await;
    Fleet::on(database.store().await).paused_on("write nothing pay").await;
    let sql = "SELECT concat_ws(' ', id, tool, started_at IS NOT NULL, coalesce(error_kind, result))
               FROM toolwright.calls WHERE conversation_id = 'c' ORDER BY id";
    assert_eq!(database.texts(sql).await, ["0 write t {}", "1 nothing f not_found", "2 pay f"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_pending_calls_view_shows_what_waits_and_for_whom() {
    let database = Database::new().await;
    Fleet::on(database.store().await).begin().with_owner("ada").prompt("call pay").await.unwrap();
    let sql = "SELECT concat_ws(' ', conversation_id, owner, id, tool, arguments, need) FROM toolwright.pending_calls";
    assert_eq!(database.texts(sql).await, ["c ada 0 pay {} approval"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_messages_view_shows_any_text_with_its_tokens() {
    let database = Database::new().await;
    let model = ScriptedModel::new().reply(Reply::new("Hello.").with_usage(Usage::new(5, 6)));
    let agent = Agent::builder(model).store(database.store().await).build().unwrap();
    agent.run("A nul \0, and not one: \\u0000").await.unwrap();
    let sql =
        "SELECT concat_ws(' ', role, text, input_tokens, output_tokens) FROM toolwright.messages ORDER BY position";
    assert_eq!(database.texts(sql).await, ["user A nul \u{FFFD}, and not one: \\u0000", "assistant Hello. 5 6"]);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn deleting_leaves_nothing_of_a_conversation_but_its_id() {
    let database = Database::new().await;
    let fleet = Fleet::on(database.store().await);
    fleet.begin().with_owner("ada").prompt("call write pay").await.unwrap();
    fleet.store.delete("c").await.unwrap();
    assert_eq!(database.texts("SELECT entry FROM toolwright.entries").await, NOTHING);
    assert_eq!(database.texts("SELECT concat(id, owner, pending) FROM toolwright.conversations").await, ["c[]"]);
}
